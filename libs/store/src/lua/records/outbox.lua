-- Each node's outbox: one stream entry for each call that had news for it, as a list of items.
-- An entry's id is <count>-<bytes owned so far>, so passing it frees its bytes without a read.
-- `calls/relay.lua` adds the bodies to the items `deliver`, `give` and `publish`. The others go as they are.
local Key = require('base.keys')
local Node = require('records.node')

local Outbox = {}

local OWNED_BYTES_LIMIT = 256 * 1024 * 1024
local TRIMMED_TOGETHER = 16

local unwritten
per_call(function() unwritten = {} end)

-- `owned_bytes` are those of the bodies that the item holds itself.
function Outbox.add(node_id, item, owned_bytes)
  local node = Node.find(node_id)
  if not node then return end
  node.ownedBytes, node.changed = node.ownedBytes + (owned_bytes or 0), true
  local items = unwritten[node_id]
  if items then items[#items + 1] = item else unwritten[node_id] = { item } end
end

function Outbox.has_room(node, bytes)
  return node.ownedBytes - node.releasedBytes + bytes <= OWNED_BYTES_LIMIT
end

-- Makes the node call soon, if it is listening.
function Outbox.wake(node_id)
  call('SPUBLISH', Key.wake .. node_id, '')
end

local function entry_id(node)
  return format('%d-%d', node.logged, node.ownedBytes)
end

function Outbox.save()
  for id, items in pairs(unwritten) do
    local node = Node.find(id)
    if node then
      call('XADD', Key.outbox .. id, format('%d-%d', node.logged + 1, node.ownedBytes), 'items', pack(items))
      node.logged = node.logged + 1
      if node ~= Node.caller then Outbox.wake(id) end
    end
  end
end

function Outbox.position(cursor)
  local count, bytes = cursor:match('^(%d+)-(%d+)$')
  return tonumber(count), tonumber(bytes)
end

-- Removes what the node has read. Unless that is wanted `now`, a few entries with no bodies wait for a later call.
function Outbox.trim(node, cursor, now)
  local count, bytes = Outbox.position(cursor)
  if count <= node.trimmed + ((now or bytes > node.releasedBytes) and 0 or TRIMMED_TOGETHER) then return end
  call('XTRIM', Key.outbox .. node.id, 'MINID', digits(count + 1))
  node.trimmed, node.releasedBytes, node.changed = count, bytes, true
end

-- Returns the id and the items of an entry. To be called after `save`.
function Outbox.read(node, position)
  if position == node.logged and unwritten[node.id] then return entry_id(node), unwritten[node.id] end
  local row = call('XRANGE', Key.outbox .. node.id, digits(position), digits(position))[1]
  return row[1], unpacked(row[2][2])
end

return Outbox
