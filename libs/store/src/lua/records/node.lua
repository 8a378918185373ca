-- A node's record for one epoch. A node that rejoins does so under a new id.
local Handover = require('base.handover')
local Key = require('base.keys')
local Host = require('records.host')
local Records = require('records.records')

local Node = {}

local loaded
per_call(function() loaded, Node.caller = {}, nil end)

function Node.record_name(id)
  return 'node:' .. id
end

-- Nil once the epoch has ended. The record is saved only if `changed` is set.
function Node.find(id)
  if loaded[id] == nil then
    local node = Handover.take('node', Records.get(Node.record_name(id)))
    -- `horizon` is what the outbox held when this server took over. A node that has read further knows of lost data.
    if node and node.restarts ~= Host.state.restarts then
      node.restarts, node.horizon, node.changed = Host.state.restarts, node.logged, true
    end
    loaded[id] = node or false
  end
  return loaded[id] or nil
end

function Node.create(id, name, guest)
  loaded[id] = {
    id = id, name = name, guest = guest, startedAt = NOW, restarts = Host.state.restarts,
    sequence = 0, logged = 0, trimmed = 0, ownedBytes = 0, releasedBytes = 0, changed = true,
  }
end

function Node.remove(id)
  Records.put(Node.record_name(id), false)
  Records.put('results:' .. id, false)
  loaded[id] = false
end

-- Notes the node whose call this is, as `Node.caller`.
function Node.called(node)
  Node.caller = node
end

function Node.live_ids()
  return call('ZRANGE', Key.leases, 0, -1)
end

function Node.renew(id)
  Host.mark_seen()
  call('ZADD', Key.leases, digits(NOW + Host.defaults().nodeLeaseMs), id)
end

-- The results of the node's last batch, which it gets again if it repeats the call.
function Node.results(node)
  return unpacked(Records.get('results:' .. node.id))
end

function Node.set_results(node, results)
  Records.put('results:' .. node.id, pack(results))
end

function Node.save()
  for id, node in pairs(loaded) do
    if node and node.changed then
      node.changed = nil
      Records.put(Node.record_name(id), Handover.pack('node', node))
    end
  end
end

return Node
