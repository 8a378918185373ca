-- A node's epoch ends: because it has left or rejoined, or because its lease has lapsed.
local Key = require('base.keys')
local Connections = require('lifecycle.connections')
local Chores = require('records.chores')
local Node = require('records.node')

local Nodes = {}

-- The epoch ends first, so that the node can settle nothing while its messages go back.
function Nodes.fence(id)
  if call('ZREM', Key.leases, id) == 0 then return end
  call('UNLINK', Key.outbox .. id, Key.skipped .. id, Key.given_up .. id)
  Node.remove(id)
  Chores.add('bury', id)
end

-- The chore that closes a fenced node's connections. Returns whether it has finished.
function Nodes.bury(id)
  while not exhausted() do
    local connection = call('SPOP', Key.node_connections .. id)
    if not connection then return true end
    if not Connections.abandon(connection) then call('SADD', Key.node_connections .. id, connection) end
    spend(6)
  end
  return false
end

return Nodes
