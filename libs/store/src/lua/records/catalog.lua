-- The versioned table that every node mirrors: routes, temporary topics, the directory, users and policies.
local Key = require('base.keys')
local Feeders = require('records.feeders')
local Host = require('records.host')
local Node = require('records.node')
local Outbox = require('records.outbox')

local Catalog = {}

local LOG_LENGTH = 1000

function Catalog.get(key)
  return decoded(call('HGET', Key.catalog, key))
end

-- Calls `visit` with some of the entries under a prefix, and the rest of their keys. Returns the next cursor, if any.
function Catalog.scan(cursor, prefix, visit)
  local page = call('HSCAN', Key.catalog, cursor, 'MATCH', prefix .. '*', 'COUNT', 256)
  for at = 1, #page[2], 2 do visit(page[2][at]:sub(#prefix + 1), unpacked(page[2][at + 1])) end
  spend(50 + #page[2] / 2)
  return page[1] ~= '0' and page[1] or nil
end

-- Stores a value, or removes it where `value` is nil. Replies whether there was one.
-- A change bears on publishes to the topic addresses that start with `scope`.
function Catalog.put(key, value, scope)
  local existed = call('HDEL', Key.catalog, key) == 1
  if value then call('HSET', Key.catalog, key, pack(value)) end
  if value or existed then
    local version = digits(Host.next('catalogVersion'))
    call('XADD', Key.catalog_log, 'MAXLEN', '~', LOG_LENGTH, version .. '-0', key, scope or '')
    -- A new route is news to the bridge that feeds its topic.
    local feeder = scope and Host.state.feeders and Feeders.of(scope)
    if feeder then Outbox.wake(feeder) end
  end
  return existed
end

-- As `put`, if the stored value is of the revision before. Replies whether it was.
function Catalog.revise(key, value)
  local stored = Catalog.get(key)
  if value and value.revision ~= (stored and stored.revision or 0) + 1 then return false end
  -- Every answer brings a node's catalog up to date, so each node is given something to fetch.
  for _, node in ipairs(Node.live_ids()) do Outbox.add(node, { 'mark', 0 }) end
  return Catalog.put(key, value) or value ~= nil
end

-- The log after `version`, or nil where it no longer reaches back that far.
local function log_since(version)
  local first = digits(version + 1)
  local rows = call('XRANGE', Key.catalog_log, first, '+')
  return rows[1] and rows[1][1] == first .. '-0' and rows or nil
end

-- Whether a node that knows the older `version` could have routed a publish to any of `topics` wrongly.
function Catalog.outdates(version, topics)
  local rows = log_since(version)
  if not rows then return true end
  for _, row in ipairs(rows) do
    local scope = row[2][2]
    for _, topic in ipairs(scope ~= '' and topics or NONE) do
      if topic:sub(1, #scope) == scope then return true end
    end
  end
  return false
end

-- The set of the keys under a prefix that have changed since the older `version`, without the prefix. Nil where the
-- log no longer says.
function Catalog.keys_since(version, prefix)
  local rows, keys = log_since(version), {}
  for _, row in ipairs(rows or NONE) do
    if row[2][1]:sub(1, #prefix) == prefix then keys[row[2][1]:sub(#prefix + 1)] = true end
  end
  return rows and keys
end

function Catalog.changes_since(version)
  local rows, entries = log_since(version), {}
  if rows then
    for index, row in ipairs(rows) do entries[index] = { row[2][1], Catalog.get(row[2][1]) } end
  else
    local all = call('HGETALL', Key.catalog)
    for index = 1, #all, 2 do entries[#entries + 1] = { all[index], unpacked(all[index + 1]) } end
  end
  return { version = Host.state.catalogVersion, whole = not rows, entries = entries }
end

return Catalog
