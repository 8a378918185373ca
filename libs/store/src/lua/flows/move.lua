-- Messages move to another mailbox. They are new there, and have neither their expiry nor their counts.
local Append = require('flows.append')
local Elsewhere = require('flows.elsewhere')
local State = require('flows.state')
local Run = require('log.run')
local Mailbox = require('records.mailbox')
local Settings = require('records.settings')

local Move = {}

-- Appends a run, with its `priority`, `ends`, `traits` and `bytes`, to a mailbox here or sends it to one elsewhere.
function Move.into(target, run)
  if not target.elsewhere then return Append.run({ target }, run.priority, run.ends, run.traits, run.bytes) end
  run.kind, run.address = 'messages', target.address
  Elsewhere.forward(run)
end

-- Counts them under `event`, and returns how many they are. A dead letter keeps its `death` until it is back at its
-- origin, and once `moved` it can be dead-lettered again.
function Move.across(run, piece, target, event, death)
  local header, ends, bytes = run.header, {}, nil
  local traits = { transient = header.transient, group = header.group, closes = header.closes, death = death }
  if not death and header.death and header.death.origin ~= target.address then
    traits.death, traits.moved = header.death, true
  end
  for number = piece.from, piece.to do
    local start, finish = Run.extent(run, piece.from, number)
    ends[#ends + 1] = finish - start
  end
  if run.layout.bundle and piece.from == run.first and piece.to == run.last and not target.elsewhere then
    traits.bundle, traits.offset = run.layout.bundle, run.layout.offset
  else
    bytes = Run.read(run, piece.from, piece.to)
  end
  Move.into(target, {
    priority = header.priority or run.stream.priority, ends = ends, traits = traits, bytes = bytes,
    source = run.mailbox.address, death = header.death,
  })
  spend(3, bytes and #bytes)
  return State.remove(run, piece, event)
end

local function death_of(run, piece, reason)
  return {
    reason = reason, origin = run.mailbox.address, deliveries = piece.deliveries, attempts = piece.attempts, at = NOW,
  }
end

function Move.to_dead_letters(run, piece, reason)
  local mailbox, details = run.mailbox, Mailbox.details(run.mailbox)
  local name = Settings.of(mailbox).deadLetterQueue or details.deadLetterQueue or 'DLQ.' .. details.names.queue
  Move.across(run, piece, Elsewhere.queue(name), 'deadLettered', death_of(run, piece, reason))
end

function Move.expire(run, piece)
  local name = Settings.of(run.mailbox).expiryQueue
  if not name then return State.remove(run, piece, 'expired') end
  Move.across(run, piece, Elsewhere.queue(name), 'expired', death_of(run, piece, 'expired'))
end

return Move
