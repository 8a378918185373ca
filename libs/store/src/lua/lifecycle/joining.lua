-- A consumer joins a mailbox: afresh, or to take over messages that its client held before it resumed.
local Key = require('base.keys')
local Groups = require('flows.groups')
local Queues = require('flows.queues')
local Seeding = require('flows.seeding')
local Settle = require('flows.settle')
local Forsaking = require('lifecycle.forsaking')
local Leaving = require('lifecycle.leaving')
local Subscriptions = require('lifecycle.subscriptions')
local Pieces = require('log.pieces')
local Run = require('log.run')
local Connection = require('records.connection')
local Consumer = require('records.consumer')
local Mailbox = require('records.mailbox')
local Node = require('records.node')

local Joining = {}

local function add(mailbox, wanted)
  Mailbox.edit_details(mailbox).usedAt = NOW
  call('HSET', Key.connection_consumers .. wanted.connection, wanted.id, mailbox.address)
  return Consumer.create(mailbox, wanted, Node.caller.id)
end

-- `wanted` is as for `Consumer.create`. With `disposeAfterMs`, a queue or durable subscription that this makes is
-- deleted with its messages once it has had no consumer for that long.
function Joining.attach(address, wanted, generation, definition, on_change)
  if not Connection.is_current(wanted.connection, generation) then return refusal('superseded') end
  Forsaking.continue(address)
  local existing = Mailbox.find(address)
  local exclusive = existing and (Mailbox.details(existing).definition or NONE).shared == false
  if exclusive and existing.consumers > 0 then return refusal('in-use', address) end
  local mailbox, refused
  if definition then
    mailbox, refused = Subscriptions.use(address, definition, on_change)
  else
    mailbox, refused = Queues.use(address)
  end
  if not mailbox then return refused or refusal('missing', address) end
  local details = Mailbox.edit_details(mailbox)
  if details.owner and details.owner ~= wanted.connection then return refusal('not-owner', address) end

  if wanted.disposeAfterMs and not existing and (not definition or definition.durable) then
    mailbox.disposable, details.disposeAfterMs = true, wanted.disposeAfterMs
  end
  details.awaitedUntil = nil
  -- A poll over REST comes and goes, and is no reason for groups to move.
  if not wanted.leaseMs then mailbox.joins = mailbox.joins + 1 end
  return Seeding.attach(add(mailbox, wanted), wanted) or mailbox.starts and 'replays' or true
end

-- Moves the `ranges` that the consumer `from` of a connection still holds to a new consumer `to`, which can only settle
-- them. Returns the positions of the stale ones, or false where there is no such consumer.
function Joining.take_over(connection, address, from, to, ranges)
  local old = Consumer.edit(address, from)
  if not old or old.leaseMs or old.evicted or Consumer.about(old).connection ~= connection then return false end
  local new = add(old.mailbox, { id = to, connection = connection })
  local stale = Settle.each_held(old, ranges, function(run, piece)
    local count = Pieces.size(piece)
    piece.holder, new.sent = new.id, new.sent + count
    Consumer.hold(new, count)
    Consumer.hold(old, -count)
    if run.header.group then Groups.hand_over(run, new) end
    Run.edit(run)
  end)
  Leaving.retire(new)
  Leaving.remove_if_done(new)
  return stale
end

return Joining
