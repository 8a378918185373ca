-- A commit with more settlements than one call can make has them in instalments, each a list of settlements.
-- Its node first has each one checked and pinned, after which nothing can make it stale. The commit only gives the
-- verdict. The node then unpins each, which settles it or gives it back, and a chore does so too in case the node dies.
local Commit = require('flows.commit')
local Pinning = require('flows.pinning')
local Chores = require('records.chores')
local Consumer = require('records.consumer')
local InstalmentPlan = require('records.instalment-plan')
local Node = require('records.node')
local Records = require('records.records')
local Reservations = require('records.reservations')

local Instalments = {}

-- How often the chore looks whether a verdict can still come.
local POLL_MS = 250

local function name_of(id, index)
  return format('instalment:%s:%d', id, index)
end

local function begin(id, settlement)
  Chores.add('instalments', id, NOW + POLL_MS)
  return { node = Node.caller.id, first = { settlement[1], settlement[2] }, pinned = 0, done = 0, freed = 0 }
end

-- They are numbered from 0. Replies false where a delivery is stale, or an earlier instalment is missing.
function Instalments.pin(id, index, settlements)
  local freed, consumers = Commit.freed_by(settlements)
  local plan = freed and (index == 0 and begin(id, settlements[1]) or InstalmentPlan.find(id))
  if not plan or plan.verdict or plan.pinned ~= index then return false end
  Pinning.pin(settlements, consumers)
  Reservations.change({ Pinning.need(settlements) }, 1)
  Records.put(name_of(id, index), pack(settlements))
  plan.pinned, plan.freed = index + 1, plan.freed + freed
  InstalmentPlan.put(id, plan)
  return true
end

-- Returns whether that was the last one.
local function unpin_next(id, plan)
  local name = name_of(id, plan.done)
  local settlements = unpacked(Records.get(name))
  Pinning.finish(settlements, plan.verdict)
  Reservations.change({ Pinning.need(settlements) }, -1)
  Records.put(name, false)
  for _, settlement in ipairs(settlements) do spend(#settlement[3]) end
  plan.done = plan.done + 1
  InstalmentPlan.put(id, plan.done < plan.pinned and plan)
  return plan.done == plan.pinned
end

-- It comes after the commit, so with no verdict that was refused or never made.
function Instalments.unpin(id)
  local plan = InstalmentPlan.find(id)
  if not plan or plan.verdict == 'prepared' then return true end
  plan.verdict = plan.verdict or 'abort'
  if unpin_next(id, plan) then Chores.cancel('instalments', id) end
  return true
end

-- A client that resumes on another node evicts its consumers, well before the lease of a dead node has lapsed.
local function is_attended(plan)
  local consumer = Consumer.edit(unpack(plan.first))
  return Node.find(plan.node) and consumer and not consumer.evicted
end

-- The chore. Returns whether it has finished, or the time at which to go on.
function Instalments.continue(id)
  local plan = InstalmentPlan.find(id)
  if not plan or plan.verdict == 'prepared' then return true end
  if not plan.verdict and is_attended(plan) then return NOW + POLL_MS end
  plan.verdict = plan.verdict or 'given-up'
  repeat
    if unpin_next(id, plan) then return true end
  until exhausted()
  return false
end

return Instalments
