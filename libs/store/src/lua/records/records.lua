-- One hash holds the records of the host and of its nodes, mailboxes, consumers, runs and message groups.
-- So a call reads all that it needs with one command, and writes all that it changed with one.
local Key = require('base.keys')

local Records = {}

local known, changes
per_call(function() known, changes = {}, {} end)

-- Reads the records together, ahead of their use.
function Records.load(names)
  local missing = {}
  for index = 1, #names do
    if known[names[index]] == nil then missing[#missing + 1] = names[index] end
  end
  local values = values_in(Key.records, missing)
  for index = 1, #missing do known[missing[index]] = values[index] end
end

-- Returns false where there is no such record.
function Records.get(name)
  local packed = known[name]
  if packed == nil then
    packed = call('HGET', Key.records, name)
    known[name] = packed
  end
  return packed
end

-- Stores a record when the call ends, or removes it where `packed` is false.
function Records.put(name, packed)
  known[name], changes[name] = packed, packed
end

function Records.save()
  local stored, removed, count = {}, {}, 0
  for name, packed in pairs(changes) do
    if packed then
      stored[count + 1], stored[count + 2], count = name, packed, count + 2
    else
      removed[#removed + 1] = name
    end
  end
  call_over('HSET', Key.records, stored)
  call_over('HDEL', Key.records, removed)
end

return Records
