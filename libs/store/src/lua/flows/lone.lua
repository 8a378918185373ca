-- Where traffic is thin, a message comes alone, goes straight to its mailbox's only consumer, and is acknowledged
-- alone. If it has no header, the stream says all about it throughout, so these short cuts make no pieces and file
-- nothing. Each leaves the same state as the usual way would, and returns false where that way must be taken.
local HandOut = require('flows.hand-out')
local Presence = require('flows.presence')
local Stream = require('log.stream')
local Consumer = require('records.consumer')
local Host = require('records.host')
local Mailbox = require('records.mailbox')

local Lone = {}

per_call(function() Lone.handedOver = nil end)

-- For a mailbox with one ready message. If that has just come, there is nothing to read or to choose.
function Lone.hand_over(mailbox)
  local stream = mailbox.streams[1]
  local run = mailbox.sole ~= '' and stream.fresh and stream.fresh[1]
  if not run or mailbox.watched or run.header ~= NONE or run.pieces or stream.cursor < stream.freshAfter then
    return false
  end
  local consumer, size = Consumer.find(mailbox, mailbox.sole), run.size
  Presence.check(consumer)
  if not Consumer.awaits_dispatch(consumer) then return true end
  Lone.handedOver = true
  if consumer.preAcknowledged or consumer.leaseMs then return false end

  stream.cursor, stream.cursorId = run.last, run.id
  Stream.assign(stream, consumer.id, { run.id })
  mailbox.ready, mailbox.inFlight, mailbox.heldBytes = 0, mailbox.inFlight + 1, mailbox.heldBytes + size
  Consumer.charge(consumer, 1, size)
  consumer.held = consumer.held + 1
  HandOut.announce(run, consumer, run.last, run.last, 1, 1, size)
  spend(1, size)
  return true
end

-- `ranges` are as in `flows/settle.lua`.
function Lone.acknowledge(consumer, ranges)
  local mailbox, id = consumer.mailbox, ranges[1]
  local size = id and not ranges[6] and ranges[5] == 1 and tonumber(id:match('-(%d+)$')) or 0
  local stream = size > 0 and Mailbox.stream(mailbox, ranges[2])
  if not stream or stream.recorded > 0 or stream.runs and stream.runs[ranges[3]] then return false end
  -- All that is pending with no record is in flight, so a sole holder need not ask who has it, unless it may be pinned.
  local holds_all = mailbox.sole == consumer.id and not Host.state.prepared
  if not holds_all or stream.thawed or not Stream.remove_if_pending(stream, id) then
    local row = Stream.pending_row(stream, id)
    if not row or row[2] ~= consumer.id then return false end
    Stream.remove(stream, { id }, true)
  end

  mailbox.inFlight, mailbox.acknowledged = mailbox.inFlight - 1, mailbox.acknowledged + 1
  mailbox.bytes, mailbox.heldBytes = mailbox.bytes - size, mailbox.heldBytes - size
  Host.count('acknowledged', 1)
  Consumer.hold(consumer, -1)
  if mailbox.ready > 0 then Mailbox.want_dispatch(mailbox) end
  return true
end

return Lone
