-- Sends that are no part of a transaction. Each message has an outcome of its own, though most share one.
local Burst = require('flows.burst')
local Connection = require('records.connection')
local Producer = require('records.producer')
local Server = require('records.server')

local Send = {}

local function send_one(single)
  local targets, outcome = Burst.check(single)
  return outcome or Server.admit(targets.memory) or Burst.store(single, targets)
end

local function sequence_at(identity, position)
  return identity[2] + (identity[7] and identity[7][position + 1] or position)
end

-- Sends a burst message by message, where only some of them fit or some are repeats. It fills in `outcomes`.
local function send_singly(burst, identity, outcomes)
  for _, single in ipairs(Burst.singles(burst)) do
    local earlier = identity and Producer.outcome(identity[1], sequence_at(identity, single.position))
    outcomes[single.position + 1] = earlier and { repeated = earlier } or attempt(send_one, single)
  end
end

local function spread(bursts, outcomes)
  for _, burst in ipairs(bursts) do
    for at = 3, burst.outcome and #burst or 0 do
      for index = 1, #burst[at][2] do outcomes[Burst.position(burst[at], index) + 1] = burst.outcome end
    end
  end
  return outcomes
end

local function send_whole(burst)
  local targets = Burst.check(burst)
  if not targets or Burst.hides_age(burst, targets) or Server.admit(targets.memory) then return nil end
  return Burst.store(burst, targets)
end

-- Sends `count` messages. With an `identity` (see `records/producer.lua`), they are numbered from its sequence on. If
-- some numbers went to other partitions, `identity[7]` lists each message's distance from the first number.
-- Returns one outcome if all share it, and otherwise a list with that of each.
function Send.bursts(identity, count, bursts)
  if identity and not Connection.is_current(identity[4], identity[5]) then return refusal('superseded') end
  local is_new, outcomes, alike = not identity or Producer.is_new(identity), {}, true
  for index = 1, #bursts do
    local burst = bursts[index]
    burst.outcome = is_new and attempt(send_whole, burst)
    if not burst.outcome then send_singly(burst, identity, outcomes) end
    alike = alike and type(burst.outcome) == 'number' and burst.outcome == bursts[1].outcome
  end
  if alike and not (identity and identity[7]) then
    if identity then Producer.record(identity, identity[2], identity[2] + count - 1, bursts[1].outcome) end
    return bursts[1].outcome
  end
  for position, outcome in ipairs(spread(bursts, outcomes)) do
    local is_repeat = type(outcome) == 'table' and outcome.repeated
    local sequence = identity and not is_repeat and sequence_at(identity, position - 1)
    if sequence then Producer.record(identity, sequence, sequence, outcome) end
  end
  return alike and outcomes[1] or outcomes
end

return Send
