-- The setting `partition` pins a queue or topic. A topic lies at home until it is subscribed to, and one that is pinned
-- elsewhere goes there once it has data.
local Chores = require('records.chores')
local Host = require('records.host')
local Partition = require('records.partition')
local Rules = require('records.rules')

local Pins = {}

-- At home: the partition that its `own` setting or else a rule gives, if there is such a partition.
function Pins.of(kind, name, own)
  local pinned = own or Rules.settings_for({ [kind] = name }).partition
  return pinned and pinned < Host.state.partitions and pinned or nil
end

-- To be called as a topic gets a retained value or a history that it did not have.
function Pins.notice_data(topic)
  local pinned = Host.state.partitions and Pins.of('topic', topic)
  if pinned and pinned ~= Partition.HOME then Chores.add('pin', topic) end
end

return Pins
