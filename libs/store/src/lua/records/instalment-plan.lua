-- The record of a commit that settles in instalments; see `flows/instalments.lua`.
--   node, first    the node that commits, and the address and id of the first consumer
--   pinned, done   how many instalments have been pinned, and how many of those are over
--   freed          the bytes that their acknowledgements free
--   verdict        as for `Spanning.finish`, or 'prepared' while work that spans partitions has yet to give one
local Chores = require('records.chores')
local Records = require('records.records')

local InstalmentPlan = {}

function InstalmentPlan.find(id)
  return decoded(Records.get('instalments:' .. id))
end

function InstalmentPlan.put(id, plan)
  Records.put('instalments:' .. id, plan and pack(plan) or false)
end

-- `instalments` is the id and the count that a commit names. Returns the bytes that they free, if all are pinned.
function InstalmentPlan.freed_by(instalments)
  local plan = InstalmentPlan.find(instalments[1])
  return plan and not plan.verdict and plan.pinned == instalments[2] and plan.freed or nil
end

function InstalmentPlan.decide(instalments, verdict)
  local id = instalments[1]
  local plan = InstalmentPlan.find(id)
  plan.verdict = verdict
  InstalmentPlan.put(id, plan)
  if verdict ~= 'prepared' then Chores.add('instalments', id) end
end

return InstalmentPlan
