-- A consumer leaves. It first retires, which ends its credit. Its record goes once it holds nothing.
local Key = require('base.keys')
local GroupLine = require('flows.group-line')
local Recall = require('flows.recall')
local Return = require('flows.return')
local Watch = require('flows.watch')
local Deletion = require('lifecycle.deletion')
local Idle = require('lifecycle.idle')
local Filing = require('log.filing')
local Pieces = require('log.pieces')
local Reading = require('log.reading')
local Run = require('log.run')
local Stream = require('log.stream')
local Chores = require('records.chores')
local Consumer = require('records.consumer')
local Mailbox = require('records.mailbox')
local Reservations = require('records.reservations')

local Leaving = {}

-- What becomes of the messages that it holds, by the cause of its leaving.
local ON_LEAVING = {
  unseen = {},
  seen = { seen = true },
  lost = { seen = true },
  failover = { seen = true, dropTransient = true },
}

local function unlist(consumer)
  call('HDEL', Key.connection_consumers .. Consumer.about(consumer).connection, consumer.id)
end

function Leaving.retire(consumer)
  if consumer.retired then return end
  local mailbox = consumer.mailbox
  consumer.retired, mailbox.consumers, Mailbox.edit_details(mailbox).usedAt = true, mailbox.consumers - 1, NOW
  -- Leases outlive the request, the connection and the node that they were taken through.
  if consumer.leaseMs then unlist(consumer) end
end

function Leaving.remove_if_done(consumer)
  if not consumer.retired or consumer.held > 0 or consumer.removed then return end
  -- It gets its deliveries back if the work that has pinned them is called off.
  if not consumer.evicted and Reservations.at(Reservations.holder(consumer.id)).works > 0 then return end
  local mailbox = consumer.mailbox
  if consumer.recalling then Recall.finish(consumer, NONE) end
  if consumer.blockedGroups > 0 then GroupLine.unblock(mailbox, consumer.id) end
  Filing.flush(mailbox)
  for _, stream in ipairs(mailbox.streams) do Stream.forget_consumer(stream, consumer.id) end
  unlist(consumer)
  Consumer.remove(consumer)
  spend(3)
  -- A group's message may have been left on offer for it.
  if mailbox.holders > 0 then return Mailbox.want_second_look(mailbox) end

  Watch.end_all(mailbox)
  call('UNLINK', Key.turns .. mailbox.serial, Key.group_homes .. mailbox.serial)
  local details = Mailbox.details(mailbox)
  if (details.definition or NONE).durable == false then
    if (details.awaitedUntil or 0) <= NOW then return Deletion.delete(mailbox) end
    mailbox.disposable, details.disposeAfterMs = true, details.awaitedUntil - NOW
  end
  if mailbox.disposable then Idle.dispose(mailbox) end
end

-- Returns what the consumer holds, as far as the budget allows. Says whether that was all.
function Leaving.evict(consumer, cause)
  while consumer.held > 0 and not exhausted() do
    spend(1)
    for _, run in ipairs(Reading.held_by(consumer, 64)) do
      for _, piece in Run.each_piece(run) do
        if piece.holder == consumer.id then Return.piece(run, piece, ON_LEAVING[cause]) end
      end
    end
  end
  Leaving.remove_if_done(consumer)
  return consumer.held == 0
end

-- The oldest message is the likeliest to have killed the client, and its neighbours are not blamed.
local function blame_oldest(consumer)
  local run = Reading.held_by(consumer, 1)[1]
  for _, piece in ipairs(run and Run.pieces(run) or NONE) do
    if piece.holder == consumer.id then
      Pieces.split(run.pieces, piece, piece.from)
      return Return.piece(run, piece, { seen = true, attempt = true, reason = 'its consumer lost the connection' })
    end
  end
end

-- With no `cause` the consumer only retires, and keeps what it holds until that is settled.
function Leaving.detach(address, id, cause)
  local consumer = Consumer.edit(address, id)
  if not consumer then return false end
  Leaving.retire(consumer)
  if not cause or consumer.leaseMs or consumer.evicted then
    Leaving.remove_if_done(consumer)
    return true
  end
  consumer.evicted = true
  if cause == 'lost' then blame_oldest(consumer) end
  if not Leaving.evict(consumer, cause) then Chores.add('evict', cause .. ' ' .. id .. ' ' .. address) end
  return true
end

return Leaving
