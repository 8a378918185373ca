-- The work that follows from a call's operations: dispatch, chores, and the removal of what has come to its end.
local Burst = require('flows.burst')
local Dispatch = require('flows.dispatch')
local Filling = require('flows.filling')
local Overflow = require('flows.overflow')
local Warmth = require('flows.warmth')
local ChoreList = require('lifecycle.chore-list')
local Deletion = require('lifecycle.deletion')
local Demand = require('lifecycle.demand')
local HistoryTrim = require('lifecycle.history-trim')
local Idle = require('lifecycle.idle')
local Leaving = require('lifecycle.leaving')
local Chores = require('records.chores')
local Consumer = require('records.consumer')
local History = require('records.history')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Records = require('records.records')
local Replay = require('records.replay')
local Settings = require('records.settings')

local Upkeep = {}

-- Dispatch has a budget of its own, of which one mailbox gets only a part, so that none can starve the others.
-- Chores always get a little, so that they end however busy the nodes are.
local DISPATCH_UNITS, MAILBOX_UNITS, CHORE_UNITS = 1000, 300, 150

local STEP = Warmth.STEP

local function grant(units)
  budget.units, budget.bytes = max(budget.units, units), max(budget.bytes, 4 * 1024 * 1024)
end

-- Flows cannot reach up to remove consumers and mailboxes, so they list them. To be called after each operation.
function Upkeep.remove_finished()
  local finishing = Consumer.finishing
  while finishing[1] do Leaving.remove_if_done(table.remove(finishing)) end
  while Burst.overflowed[1] do
    local mailbox = table.remove(Burst.overflowed)
    if not mailbox.deleted then Deletion.delete(mailbox, true) end
  end
end

local function serve(mailbox)
  local spared, trim_to = max(budget.units - MAILBOX_UNITS, 0), mailbox.trimTo
  budget.units = budget.units - spared
  local started = not exhausted()
  -- One that got no turn keeps its place in the line of chores.
  local place = not started and (mailbox.waitingSince or NOW - 1)
  if not Dispatch.run(mailbox) then Chores.add('dispatch', mailbox.address, place) end
  if trim_to then
    if started then budget.units = max(budget.units, MAILBOX_UNITS / 2) end
    if not Overflow.trim(mailbox, trim_to) then Chores.add('trim', Overflow.subject(mailbox.address, trim_to)) end
    mailbox.trimTo = nil
  end
  budget.units, mailbox.dispatching = budget.units + spared, false
end

local served
per_call(function() served = 0 end)

local function dispatch_wanted()
  local wanted, names = Mailbox.to_dispatch, {}
  for index = served + 1, min(#wanted, served + DISPATCH_UNITS) do
    local mailbox = wanted[index]
    if mailbox.sole ~= '' and not mailbox.known then names[#names + 1] = 'consumer:' .. mailbox.sole end
  end
  if #names > 1 then Records.load(names) end
  local put_off = {}
  while wanted[served + 1] do
    served = served + 1
    local mailbox = wanted[served]
    if exhausted() and mailbox.ready > 0 and mailbox.consumers > 0 and not (mailbox.trimTo or mailbox.waitingSince) then
      put_off[#put_off + 1], mailbox.dispatching = mailbox.address, false
    else
      serve(mailbox)
    end
  end
  if put_off[1] then Chores.add_all('dispatch', put_off, NOW - 1) end
end

-- A mailbox that is between two partitions is `hidden`, and is left out.
local function review(mailbox)
  -- A wide publish would have to open each mailbox whose settings are not yet worked out.
  if mailbox.rulesVersion < 0 and not mailbox.deleted then Settings.of(mailbox) end
  if Replay.stream(mailbox) and not mailbox.deleted then Filling.review(mailbox) end
  if mailbox.holders == 0 and mailbox.bytes == 0 then Idle.notice_change(mailbox) end
  if mailbox.bytes - mailbox.bytes % STEP > mailbox.bytesBefore then Warmth.notice_growth(mailbox) end
  if Host.state.feeders then Demand.report(mailbox) end
end

-- Every call that can change messages ends with this.
function Upkeep.finish()
  Upkeep.remove_finished()
  local chores_due, left = (Host.state.choresAt or math.huge) <= NOW, budget.units
  if Mailbox.to_dispatch[1] then
    grant(DISPATCH_UNITS)
    dispatch_wanted()
  end
  if chores_due then
    budget.units = min(budget.units, left)
    grant(CHORE_UNITS)
    Chores.continue(ChoreList.work)
    Upkeep.remove_finished()
    grant(MAILBOX_UNITS)
    dispatch_wanted()
  end
  if History.untrimmed[1] then
    grant(MAILBOX_UNITS)
    for _, history in ipairs(History.untrimmed) do HistoryTrim.run(history) end
  end
  for _, mailbox in ipairs(Mailbox.edited) do
    if not mailbox.hidden then review(mailbox) end
  end
end

return Upkeep
