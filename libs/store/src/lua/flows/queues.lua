-- Queues are made on first use, where the settings allow that and the virtual host has room.
local Key = require('base.keys')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Partition = require('records.partition')
local Rules = require('records.rules')

local Queues = {}

-- For changing. It makes the queue whatever the settings say.
function Queues.named(name)
  return Mailbox.edit('queue:' .. name) or Mailbox.create('queue:' .. name, { queue = name })
end

function Queues.may_create(address)
  local name = address:match('^queue:(.*)$')
  return name ~= nil and Rules.may_create('queue', name)
end

-- Returns the refusal, if the virtual host cannot take `added` more destinations of any kind.
function Queues.check_count(added)
  local limit, state = Host.defaults().maxDestinations, Host.state
  local count = call('ZCARD', Key.mailboxes) + (state.temporaryTopics or 0) + (state.placedElsewhere or 0)
    + (state.definedAhead or 0)
  if limit and count + added > limit then return refusal('destinations', nil, limit) end
end

-- The mailbox at an address, for changing. With nil may come a refusal.
function Queues.use(address)
  local mailbox = Mailbox.edit(address)
  if mailbox or not (Queues.may_create(address) and Partition.owns(address)) then return mailbox end
  local refused = Queues.check_count(1)
  if refused then return nil, refused end
  return Queues.named(address:sub(#'queue:' + 1))
end

return Queues
