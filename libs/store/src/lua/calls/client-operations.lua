-- The operations by which connections and consumers come and go, and the rarer ones of their daily work.
local Claim = require('flows.claim')
local Dispatch = require('flows.dispatch')
local HandingBack = require('flows.handing-back')
local Seeding = require('flows.seeding')
local Filling = require('flows.filling')
local Settle = require('flows.settle')
local Watch = require('flows.watch')
local Connections = require('lifecycle.connections')
local Joining = require('lifecycle.joining')
local Leaving = require('lifecycle.leaving')
local Subscriptions = require('lifecycle.subscriptions')
local Temporaries = require('lifecycle.temporaries')
local Scan = require('calls.scan')
local Stubs = require('log.stubs')
local Connection = require('records.connection')
local Consumer = require('records.consumer')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Node = require('records.node')
local Producer = require('records.producer')

local Operations = {}

function Operations.open(id, connection, kept)
  return Connections.open(id, connection, kept)
end

-- With no `generation`, it closes whichever opening the calling node has.
function Operations.close(id, generation, cause, linger_ms)
  local connection = Connection.find(id)
  if not connection or connection.node ~= Node.caller.id then return false end
  if generation and generation ~= connection.generation then return false end
  return Connections.close(id, cause, linger_ms)
end

function Operations.route(connection, key, route)
  return Connections.route(connection, key, route)
end

function Operations.create_temporary(connection, generation, address)
  if not Connection.is_current(connection, generation) then return refusal('superseded') end
  return Temporaries.create(connection, address)
end

function Operations.delete_temporary(connection, address)
  return Temporaries.delete(connection, address)
end

function Operations.attach(address, consumer, generation, definition, on_change)
  return Subscriptions.tell_replaced(Joining.attach(address, consumer, generation, definition, on_change))
end

function Operations.detach(address, id, cause)
  return Leaving.detach(address, id, cause)
end

-- Dispatches now. Replies true once the consumer has all that it can get, false to be asked again, 'filling' to be
-- asked again after the next fill of a replay, and 'cold' where more is on its way back from the cold store.
function Operations.drain(address, id)
  local consumer = Consumer.edit(address, id)
  if not consumer then return true end
  if consumer.recalling then return false end
  local mailbox, done = consumer.mailbox, Dispatch.run(consumer.mailbox, true)
  if Consumer.credit(consumer) == 0 then return true end
  if done and mailbox.awaitsThaw and not Mailbox.details(mailbox).coldFault then return 'cold' end
  return done and (not Filling.is_awaited(mailbox) or 'filling')
end

-- Replies true once no recall of the consumer's messages is under way, and false to be asked again.
function Operations.recalled(address, id)
  local consumer = Consumer.edit(address, id)
  return not (consumer and consumer.recalling)
end

function Operations.extend(address, id, ranges, lease_ms)
  local consumer = Consumer.edit(address, id)
  return consumer ~= nil and consumer.leaseMs ~= nil and Settle.extend(consumer, ranges, NOW + lease_ms)
end

function Operations.claim(address, id, priority, numbers, numbering)
  local consumer = Consumer.edit(address, id)
  if not consumer or numbering ~= Scan.numbering(consumer.mailbox) then return { dealt = 0 } end
  local dealt, stub = Claim.messages(consumer, priority, numbers)
  return { dealt = dealt, stub = stub and Stubs.report(stub) or nil }
end

local function on_consumer(act)
  return function(address, id, ...)
    local consumer = Consumer.edit(address, id)
    return consumer and not consumer.retired and act(consumer, ...) or 0
  end
end

Operations.begin_seeding = on_consumer(function(consumer) Seeding.begin(consumer.mailbox) end)
Operations.seed = on_consumer(Seeding.give)
Operations.finish_seeding = on_consumer(function(consumer) Seeding.finish(consumer.mailbox, consumer) end)

function Operations.watch(address, watcher)
  local mailbox = Mailbox.edit(address)
  if not mailbox then return false end
  Watch.set(mailbox, Node.caller.id, watcher)
  Mailbox.want_dispatch(mailbox)
  return true
end

function Operations.outcome(producer, sequence)
  return { outcome = Producer.outcome(producer, sequence) }
end

Operations.dead_letter = HandingBack.dead_letter

-- Counts what the caller's plain subscribers have dropped, since they have no mailbox to count it in.
function Operations.dropped(event, count)
  Host.count(event, count)
  return true
end

return Operations
