-- The operations on the path of every message. `contract/operations.ts` has the arguments and results of all.
local Commit = require('flows.commit')
local GroupLine = require('flows.group-line')
local Instalments = require('flows.instalments')
local Limits = require('flows.limits')
local Lone = require('flows.lone')
local Queues = require('flows.queues')
local Send = require('flows.send')
local Settle = require('flows.settle')
local Consumer = require('records.consumer')
local Mailbox = require('records.mailbox')
local Node = require('records.node')
local Outbox = require('records.outbox')

local Operations = {}

function Operations.send(identity, count, bursts)
  return Send.bursts(identity, count, bursts)
end

Operations.commit, Operations.pin, Operations.unpin = Commit.apply, Instalments.pin, Instalments.unpin

function Operations.settle(address, id, ranges, outcome)
  local consumer = Consumer.edit(address, id)
  if not consumer then return false end
  if not outcome and Lone.acknowledge(consumer, ranges) then return NONE end
  return Settle.apply(consumer, ranges, outcome)
end

function Operations.flow(address, id, limit, byte_limit, taken)
  local consumer = Consumer.edit(address, id)
  if not consumer then return false end
  consumer.limit, consumer.byteLimit, consumer.taken = limit, byte_limit, taken
  -- Groups wait for a consumer that pre-acknowledges only until its application has taken what it was given.
  if consumer.blockedGroups > 0 and Consumer.load(consumer) + Consumer.credit(consumer) == 0 then
    GroupLine.unblock(consumer.mailbox, id)
  end
  Mailbox.want_dispatch(consumer.mailbox)
  return true
end

-- Replies with the messages and bytes for which a mailbox has room, or with false where there is none.
function Operations.room(address)
  local mailbox = Queues.use(address)
  return mailbox and { Limits.room(mailbox) }
end

-- Tells the caller when it has read everything that was logged for it up to now.
function Operations.mark(mark)
  Outbox.add(Node.caller.id, { 'mark', mark })
  return true
end

return Operations
