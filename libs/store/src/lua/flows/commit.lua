-- A transaction's sends and settlements: everything is checked, then written.
-- A settlement is { address, consumer, ranges, outcome }; see `flows/settle.lua`.
-- Many come as `instalments` instead; see `flows/instalments.lua`.
local Burst = require('flows.burst')
local Settle = require('flows.settle')
local Run = require('log.run')
local Connection = require('records.connection')
local Consumer = require('records.consumer')
local InstalmentPlan = require('records.instalment-plan')
local Producer = require('records.producer')
local Server = require('records.server')

local Commit = {}

-- Returns the bytes that the acknowledgements free, and the consumer of each settlement. Or nil, where any delivery is
-- stale.
function Commit.freed_by(settlements)
  local freed, consumers = 0, {}
  for index, settlement in ipairs(settlements) do
    local function count(run, piece)
      if not settlement[4] then freed = freed + Run.bytes(run, piece.from, piece.to) end
    end
    local consumer = Consumer.edit(settlement[1], settlement[2])
    if not consumer or #Settle.each_held(consumer, settlement[3], count) > 0 then return nil end
    consumers[index] = consumer
  end
  return freed, consumers
end

-- Returns the `consumers`, and for each burst its `targets` or, for a duplicate, its `outcomes`. Or else nil and the
-- refusal. `also_freed` is what the rest of the transaction frees on this server.
function Commit.check(bursts, settlements, instalments, also_freed)
  local freed, consumers = Commit.freed_by(settlements)
  if instalments then freed = InstalmentPlan.freed_by(instalments) end
  if not freed then return nil, refusal('stale') end
  local targets, outcomes, copies, bytes, memory = {}, {}, 0, 0, 0
  local reserved = { counts = {}, bytes = {}, keys = {}, last = bursts[#bursts] }
  for index, burst in ipairs(bursts) do
    local found, outcome = Burst.check(burst, reserved)
    if outcome and outcome.refused then return nil, outcome end
    targets[index], outcomes[index] = found, outcome
    if found then
      local fan_out = #found + (found.kept and 1 or 0)
      copies, bytes, memory = copies + #found * found.count, bytes + fan_out * found.bytes, memory + found.memory
    end
    if copies > MOST_COPIES then return nil, refusal('copies', nil, MOST_COPIES) end
  end
  -- A worker that sends less than it acknowledges must be able to drain a full Redis.
  local refused = #bursts > 0 and Server.admit(bytes < freed + (also_freed or 0) and 0 or memory)
  if refused then return nil, refused end
  return { targets = targets, outcomes = outcomes, consumers = consumers, instalments = instalments }
end

function Commit.write(checked, bursts, settlements)
  local outcomes = checked.outcomes
  for index, burst in ipairs(bursts) do
    outcomes[index] = outcomes[index] or Burst.store(burst, checked.targets[index])
    if type(outcomes[index]) == 'table' and outcomes[index].refused then return outcomes[index] end
  end
  for index, settlement in ipairs(settlements) do
    Settle.apply(checked.consumers[index], settlement[3], settlement[4])
  end
  if checked.instalments then InstalmentPlan.decide(checked.instalments, 'commit') end
  return outcomes
end

local function commit(bursts, settlements, instalments)
  local checked, refused = Commit.check(bursts, settlements, instalments)
  return refused or Commit.write(checked, bursts, settlements)
end

-- Returns the outcome of each burst. With an identity the outcome is remembered, and so leaves out that list.
function Commit.apply(identity, bursts, settlements, instalments)
  if not identity then return commit(bursts, settlements, instalments) end
  if not Connection.is_current(identity[4], identity[5]) then return refusal('superseded') end
  local earlier = Producer.outcome(identity[1], identity[2])
  if earlier then return { repeated = earlier } end
  local outcome = attempt(commit, bursts, settlements, instalments)
  outcome = outcome.refused and outcome or NONE
  Producer.record(identity, identity[2], identity[2], outcome)
  return outcome
end

return Commit
