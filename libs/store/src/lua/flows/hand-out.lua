-- A consumer is given ready messages, and its node's outbox is told.
local Groups = require('flows.groups')
local State = require('flows.state')
local Pieces = require('log.pieces')
local Run = require('log.run')
local Consumer = require('records.consumer')
local Mailbox = require('records.mailbox')
local Outbox = require('records.outbox')

local HandOut = {}

-- Maps each outbox item of this call to its run, so that `calls/relay.lua` need not read the run again.
per_call(function() HandOut.runs = {} end)

function HandOut.is_avoided(piece, consumer)
  return piece.avoids and piece.avoids:find(' ' .. consumer.id .. ' ', 1, true) ~= nil
end

-- The message that uses up the byte credit is the last one.
local function last_within_credit(run, piece, consumer, most)
  local from, room = piece.from, consumer.byteLimit - consumer.sentBytes
  local to = min(piece.to, from + most - 1)
  if to == from or Run.bytes(run, from, to - 1) < room then return to end
  to = from
  while Run.bytes(run, from, to) < room do to = to + 1 end
  return to
end

-- Tells the consumer's node of messages that it now holds.
function HandOut.announce(run, consumer, from, to, token, deliveries, bytes, notes)
  local item = {
    'deliver', consumer.id, run.id, run.stream.priority, from, to, token, deliveries, bytes, run.mailbox.address,
  }
  if notes then item[11] = notes end
  HandOut.runs[item] = run
  Outbox.add(consumer.node, item)
end

-- Gives up to `most` messages from the start of a ready piece to a consumer that has credit for them.
-- Returns how many it gave, and the piece with the rest.
function HandOut.give(run, piece, consumer, most)
  local mailbox, from, to = run.mailbox, piece.from, last_within_credit(run, piece, consumer, most)
  local rest = to < piece.to and Pieces.split(run.pieces, piece, to) or nil
  local count, bytes, deliveries = to - from + 1, Run.bytes(run, from, to), piece.deliveries + 1
  Consumer.charge(consumer, count, bytes)
  if deliveries > 1 then Mailbox.count(mailbox, 'redelivered', count) end
  if run.header.group then Groups.hold(run, consumer, count) end
  spend(1, bytes)

  if consumer.preAcknowledged then
    local traits = Run.traits(run, from, to, piece.notes)
    local item = { 'give', consumer.id, count, deliveries, traits, Run.read(run, from, to) }
    Outbox.add(consumer.node, item, bytes)
    State.remove(run, piece, 'acknowledged')
    return count, rest
  end
  piece.holder, piece.since, piece.token = consumer.id, NOW, piece.token + 1
  consumer.held = consumer.held + count
  State.change(run, piece, 'inFlight', consumer.leaseMs and NOW + consumer.leaseMs)
  HandOut.announce(run, consumer, from, to, piece.token, deliveries, bytes, piece.notes)
  return count, rest
end

return HandOut
