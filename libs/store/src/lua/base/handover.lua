-- A call often reads the very record that the call before it had, and unpacking is much of the cost of a small call.
-- So the last table of each kind outlasts its call here, and is given out for exactly the same text.
local Handover = {}

local texts, records = {}, {}

-- As `pack`. Nobody may change the record afterwards.
function Handover.pack(kind, record)
  texts[kind], records[kind] = pack(record), record
  return texts[kind]
end

-- As `decoded`, for a record that the caller may change.
function Handover.take(kind, packed)
  if not packed or packed ~= texts[kind] then return decoded(packed) end
  texts[kind] = nil
  return records[kind]
end

-- As `decoded`, for a record that nobody changes.
function Handover.read(kind, packed)
  if packed ~= texts[kind] then texts[kind], records[kind] = packed, decoded(packed) end
  return records[kind]
end

return Handover
