-- Temporary queues and topics, which last as long as the connection that made them.
local Key = require('base.keys')
local Queues = require('flows.queues')
local Deletion = require('lifecycle.deletion')
local Catalog = require('records.catalog')
local Chores = require('records.chores')
local Host = require('records.host')
local Mailbox = require('records.mailbox')

local Temporaries = {}

function Temporaries.create(connection, address)
  local refused = Queues.check_count(1)
  if refused then return refused end
  call('SADD', Key.connection_temporaries .. connection, address)
  if address:find('^temporary%-topic:') then
    Catalog.put(address, { owner = connection }, address)
    Host.tally('temporaryTopics', 1)
  else
    local details = Mailbox.details(Mailbox.create(address, {}))
    details.owner, details.deadLetterQueue = connection, 'DLQ.temporary'
  end
  return true
end

-- A bridge lists its own catalog entries among the temporaries, so that they go with its connection.
local function drop(address)
  local mailbox = Mailbox.edit(address)
  if mailbox then return Deletion.delete(mailbox) end
  if Catalog.put(address, nil, address) and address:find('^temporary%-topic:') then
    Host.tally('temporaryTopics', -1)
  end
  spend(2)
end

-- Replies with the number of messages deleted.
function Temporaries.delete(connection, address)
  local key, mailbox = Key.connection_temporaries .. connection, Mailbox.find(address)
  if call('SISMEMBER', key, address) == 0 then return refusal('not-owner', address) end
  if mailbox and mailbox.consumers > 0 then return refusal('in-use', address) end
  local depth = mailbox and Mailbox.depth(mailbox) or 0
  call('SREM', key, address)
  drop(address)
  return depth
end

-- The chore that deletes the temporaries of a set. Returns whether it has finished.
function Temporaries.clear(set)
  while not exhausted() do
    local address = call('SPOP', Key.connection_temporaries .. set)
    if not address then return true end
    drop(address)
  end
  return false
end

function Temporaries.delete_all(connection)
  local key = Key.connection_temporaries .. connection
  if Temporaries.clear(connection) or call('EXISTS', key) == 0 then return end
  -- The rest get a set of their own, since the client may come back and make more.
  local set = connection .. ':' .. digits(Host.next('serial'))
  call('RENAME', key, Key.connection_temporaries .. set)
  Chores.add('temporaries', set)
end

return Temporaries
