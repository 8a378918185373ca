-- A connection opens, moves to another node, and closes. It owns a client id, consumers, plain routes and temporary
-- destinations.
local Key = require('base.keys')
local Forsaking = require('lifecycle.forsaking')
local Joining = require('lifecycle.joining')
local Sessions = require('lifecycle.sessions')
local Temporaries = require('lifecycle.temporaries')
local Connection = require('records.connection')
local Due = require('records.due')
local Host = require('records.host')
local Node = require('records.node')
local Outbox = require('records.outbox')
local Routes = require('records.routes')
local Rules = require('records.rules')

local Connections = {}

-- How many of a connection's consumers, or of its routes, one call removes.
local AT_ONCE = 256

-- Adds or, with no `route`, removes a route to the plain subscribers of a node. It is listed among the connection's
-- consumers, with no address, so that it goes with the node.
function Connections.route(id, key, route)
  local refused = route and Rules.check_route(route)
  if refused then return refused end
  if not route then
    call('HDEL', Key.connection_consumers .. id, key)
  elseif call('HSET', Key.connection_consumers .. id, key, '') == 0 then
    Routes.annotate(key, 'subscribers', route.subscribers)
    return true
  else
    route.node, route.connection = Node.caller.id, id
  end
  return Routes.put(key, route)
end

-- Gives up all but the temporary destinations, and the consumers whose ids are in `spared`.
local function disconnect(id, connection, cause, spared, may_resume)
  local consumers, later, detached = call('HGETALL', Key.connection_consumers .. id), {}, 0
  for index = 1, #consumers, 2 do
    local consumer, address = consumers[index], consumers[index + 1]
    if address == '' then
      Connections.route(id, consumer, nil)
    elseif not spared[consumer] and detached < AT_ONCE then
      Forsaking.detach(address, consumer, cause, may_resume)
      detached = detached + 1
    elseif not spared[consumer] then
      later[#later + 1], later[#later + 2] = consumer, address
    end
  end
  if later[1] then Forsaking.put_off(later, cause, may_resume) end
  if connection.node then
    call('SREM', Key.node_connections .. connection.node, id)
    if connection.clientId then call('HDEL', Key.client_ids, connection.clientId) end
    if connection.hasSession then Sessions.leave(connection.clientId) end
  end
  connection.node, connection.generation = nil, nil
end

function Connections.forget(id)
  Temporaries.delete_all(id)
  Connection.put(id, nil)
end

-- Returns whether the connection had so many routes that only some were removed.
local function shed_routes(id)
  local key, removed = Key.connection_consumers .. id, false
  local some = call('HLEN', key) > AT_ONCE and call('HRANDFIELD', key, AT_ONCE, 'WITHVALUES') or NONE
  for index = 1, #some, 2 do
    if some[index + 1] == '' then
      Connections.route(id, some[index], nil)
      removed = true
      spend(3)
    end
  end
  return removed
end

-- For a connection whose node has died. Returns false where it must be called again.
function Connections.abandon(id)
  local connection = Connection.find(id)
  if not connection then return true end
  if shed_routes(id) then return false end
  disconnect(id, connection, 'failover', NONE, true)
  Connections.forget(id)
  return true
end

-- `kept` lists what the client still works on, each as { address, consumer, new consumer, ranges }.
-- Returns the result of `Joining.take_over` for each, and the set of the new consumers.
function Connections.take_over(id, kept)
  local stale, spared = {}, {}
  for index, held in ipairs(kept) do
    stale[index], spared[held[3]] = Joining.take_over(id, unpack(held)), true
  end
  return stale, spared
end

-- Ends an `earlier` opening, for the one that is about to be recorded.
function Connections.supersede(id, earlier, spared)
  disconnect(id, earlier, 'failover', spared, true)
  Due.set('forget', id, nil)
end

-- Replies with the generation, whether an earlier opening's temporary destinations are still there, and which of the
-- `kept` deliveries are stale.
function Connections.open(id, connection, kept)
  local holder = connection.clientId and call('HGET', Key.client_ids, connection.clientId)
  if holder and holder ~= id then return refusal('client-id', connection.clientId) end
  local earlier, stale, spared = Connection.find(id), Connections.take_over(id, kept)
  if earlier then
    if earlier.node then Outbox.add(earlier.node, { 'superseded', id, earlier.generation }) end
    Connections.supersede(id, earlier, spared)
  end
  connection.node, connection.generation, connection.since = Node.caller.id, Host.next('serial'), NOW
  Connection.put(id, connection)
  call('SADD', Key.node_connections .. connection.node, id)
  if connection.clientId then call('HSET', Key.client_ids, connection.clientId, id) end
  return { generation = connection.generation, resumed = earlier ~= nil, stale = stale }
end

-- `linger_ms` keeps the temporary destinations for a client that may resume.
function Connections.close(id, cause, linger_ms)
  local connection = Connection.find(id)
  disconnect(id, connection, cause, NONE, linger_ms)
  if linger_ms and call('EXISTS', Key.connection_temporaries .. id) == 1 then
    Connection.put(id, connection)
    Due.set('forget', id, NOW + linger_ms)
  else
    Connections.forget(id)
  end
  return true
end

return Connections
