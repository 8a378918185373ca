-- The operations that a node needs only in a virtual host with several partitions.
local Commit = require('flows.commit')
local Spanning = require('flows.spanning')
local Places = require('lifecycle.places')
local Relocation = require('lifecycle.relocation')
local Visits = require('lifecycle.visits')
local Duplicates = require('records.duplicates')
local Node = require('records.node')
local Producer = require('records.producer')

local Operations = {}

Operations.place, Operations.relocate = Places.ask, Relocation.start
Operations.visit, Operations.keep, Operations.end_visit = Visits.begin, Visits.keep, Visits.finish
Operations.prepare, Operations.decide, Operations.finish = Spanning.prepare, Spanning.decide, Spanning.finish
Operations.hasten = Spanning.hasten

-- It comes after all that the node asked while it knew of one partition.
function Operations.know_partitions()
  Node.caller.knowsPartitions, Node.caller.changed = true, true
  return true
end

-- Records that a send or commit was refused in another partition. Replies with the outcome that stands.
function Operations.refuse(identity, refused)
  local earlier = Producer.outcome(identity[1], identity[2])
  if earlier then return { repeated = earlier } end
  Producer.record(identity, identity[2], identity[2], refused)
  return refused
end

-- Replies with the outcome here of each identity and of each duplicate key, or false, and with the highest sequence
-- number that each identity's producer has here.
function Operations.earlier(identities, keys)
  local outcomes, highest = {}, {}
  for index, identity in ipairs(identities) do
    outcomes[index], highest[index] = Producer.outcome(identity[1], identity[2]) or false, Producer.highest(identity[1])
  end
  for index, key in ipairs(keys) do keys[index] = Duplicates.first_outcome(key) or false end
  return { outcomes = outcomes, highest = highest, duplicates = keys }
end

function Operations.weigh(settlements)
  return Commit.freed_by(settlements) or 0
end

return Operations
