-- Messages come back from a consumer: to their place, into backoff, or to the dead-letter queue.
local Expiry = require('flows.expiry')
local Groups = require('flows.groups')
local LastValue = require('flows.last-value')
local Move = require('flows.move')
local State = require('flows.state')
local Consumer = require('records.consumer')
local Settings = require('records.settings')

local Return = {}

local JITTER = 0.2

local function backoff_ms(settings, attempts)
  local step = attempts - settings.immediateRetries - 1
  if step < 0 then return 0 end
  local delay = settings.retryDelayMs * 2 ^ min(step, 40) * (1 + JITTER * math.random())
  return math.floor(min(delay, settings.maxRetryDelayMs))
end

-- Consumers that have gone are dropped from the list, so it cannot outgrow the mailbox's consumers.
local function avoid_holder(run, piece)
  local avoids = ' ' .. piece.holder .. ' '
  for id in (piece.avoids or ''):gmatch('%S+') do
    if Consumer.find(run.mailbox, id) then avoids = avoids .. id .. ' ' end
  end
  piece.avoids = avoids
end

local function all_avoid(mailbox, piece)
  local avoiding = 0
  for id in piece.avoids:gmatch('%S+') do
    if not Consumer.find(mailbox, id).retired then avoiding = avoiding + 1 end
  end
  return avoiding >= mailbox.consumers
end

local function give_back(run, piece, outcome)
  local header, settings, delay = run.header, Settings.of(run.mailbox), 0
  local may_die = header.moved or not header.death
  if outcome.avoid then avoid_holder(run, piece) end
  if outcome.deadLetterIfAllAvoid and may_die and all_avoid(run.mailbox, piece) then
    return Move.to_dead_letters(run, piece, outcome.deadLetterIfAllAvoid)
  end
  piece.notes = outcome.notes or piece.notes
  if outcome.seen then
    piece.deliveries, piece.attempts = piece.deliveries + 1, piece.attempts + (outcome.attempt and 1 or 0)
    local given_up = outcome.deadLetter or (outcome.attempt and piece.attempts >= settings.maxAttempts)
    if given_up and may_die then
      local attempts = piece.attempts == 1 and '1 attempt' or piece.attempts .. ' attempts'
      return Move.to_dead_letters(run, piece, outcome.deadLetter
        or ('gave up after ' .. attempts .. (outcome.reason and ': ' .. outcome.reason or '')))
    end
    delay = outcome.delayMs or (outcome.attempt and backoff_ms(settings, piece.attempts))
      or (outcome.postpone and backoff_ms(settings, piece.deliveries)) or 0
  end
  if delay > 0 and not header.group then return State.change(run, piece, 'scheduled', NOW + delay) end
  if delay > 0 then Groups.hold_back(run, NOW + delay) end
  State.change(run, piece, 'ready')
end

-- `outcome` may say: seen (counts a delivery), attempt (counts one, and applies the retry policy), delayMs, reason (of
-- the failure), deadLetter (the reason to give up now), dropTransient, disown (its group is free to go to another
-- consumer), avoid (this consumer must not get it again), deadLetterIfAllAvoid (the reason to give up if that leaves
-- no consumer), postpone (backs off by its deliveries, with no attempt) and notes (which replace the piece's).
function Return.piece(run, piece, outcome)
  spend(2)
  if run.header.transient and outcome.dropTransient then return State.remove(run, piece, 'discarded') end
  if run.header.group and (outcome.disown or outcome.avoid) then Groups.forget_home(run) end
  local from, to = piece.from, piece.to
  for _, left in ipairs(Expiry.survivors(run, piece)) do give_back(run, left, outcome) end
  if run.header.keys then LastValue.drop_outdated(run, from, to) end
end

return Return
