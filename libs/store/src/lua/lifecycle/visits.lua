-- A connection opens at home, and visits each other partition before it first uses it. The partition then has a record
-- of it as home does, which fences its earlier openings there.
local Key = require('base.keys')
local Connections = require('lifecycle.connections')
local Connection = require('records.connection')
local Due = require('records.due')
local Host = require('records.host')
local Node = require('records.node')
local Outbox = require('records.outbox')

local Visits = {}

-- Lists a connection here, unless an opening that is as new is or was. Returns whether this opening is the current one.
function Visits.register(id, connection)
  local earlier = Connection.find(id)
  local newest = earlier and (earlier.generation or earlier.fence) or 0
  if newest > connection.generation or Connection.is_current(id, connection.generation) then
    return newest == connection.generation
  end
  if earlier then Connections.supersede(id, earlier, NONE) end
  Connection.put(id, connection)
  call('SADD', Key.node_connections .. connection.node, id)
  return true
end

-- An opening that `has_kept` messages here may come after the client's next resume has taken them over in turn.
function Visits.begin(id, connection, generation, has_kept)
  local earlier = Connection.find(id)
  connection.node, connection.generation = Node.caller.id, generation
  if earlier and earlier.displaced and earlier.node == connection.node then
    Connection.put(id, connection)
    return true
  end
  if earlier and earlier.displaced and has_kept then
    earlier.displaced = { node = connection.node, generation = generation }
    Connection.put(id, earlier)
    return refusal('superseded')
  end
  return Visits.register(id, connection) or refusal('superseded')
end

-- Takes over what a client keeps, ahead of its opening at home. That would make the old node give it all back.
-- Until `begin`, the record has a generation between two whole ones. Replies as `Connections.take_over` does.
function Visits.keep(id, connection, kept)
  local earlier = Connection.find(id) or NONE
  local stale, spared = Connections.take_over(id, kept)
  connection.node, connection.generation = Node.caller.id, math.floor(earlier.generation or earlier.fence or 0) + 0.5
  connection.displaced = { node = earlier.node, generation = earlier.generation }
  if earlier ~= NONE then Connections.supersede(id, earlier, spared) end
  Connection.put(id, connection)
  call('SADD', Key.node_connections .. connection.node, id)
  return stale
end

-- With no `generation`, it ends whichever visit the calling node has. A resumed opening leaves its fence for a lease,
-- which is as long as the node of an earlier one can stay unaware of it.
function Visits.finish(id, generation, cause, linger_ms)
  local connection = Connection.find(id)
  if not connection or connection.node ~= Node.caller.id then return false end
  if generation and generation < connection.generation then return false end
  local displaced, fence = connection.displaced or NONE, connection.resumes and connection.generation
  if displaced.node and not generation then Outbox.add(displaced.node, { 'superseded', id, displaced.generation }) end
  Connections.close(id, cause, linger_ms)
  if fence then
    Connection.put(id, { fence = fence })
    Due.set('forget', id, NOW + Host.defaults().nodeLeaseMs)
  end
  return true
end

return Visits
