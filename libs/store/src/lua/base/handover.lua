-- A call often reads the very record that the call before it wrote, and unpacking is much of the cost of a small call.
-- A handover keeps the table that was packed last, and gives it out once, for exactly the same text.
local Handover = {}

-- Returns two functions that stand for `pack` and `decoded`. Nobody may change a table after packing it.
function Handover.new()
  local text, value
  local function give(record)
    text, value = pack(record), record
    return text
  end
  local function take(packed)
    if not text or packed ~= text then return decoded(packed) end
    text = nil
    return value
  end
  return give, take
end

return Handover
