-- A queue, or a topic with its subscriptions and its history, leaves this partition. It is a chore in stages, so any
-- caller goes on with it after any crash, and it is never undone. Its record has
--   to, ticket      its new partition, and the ticket of its new place
--   mailboxes       their addresses, and `plain` the keys of a topic's plain routes
--   stage, at       the stage and the mailbox that it has reached, with a `step` and a `position` in that
--   unread          for each node, the last outbox entry that may have deliveries from these mailboxes
local Key = require('base.keys')
local Grants = require('lifecycle.grants')
local Packing = require('lifecycle.packing')
local Filing = require('log.filing')
local Catalog = require('records.catalog')
local Chores = require('records.chores')
local Connection = require('records.connection')
local Due = require('records.due')
local History = require('records.history')
local Host = require('records.host')
local Mail = require('records.mail')
local Mailbox = require('records.mailbox')
local Node = require('records.node')
local Outbox = require('records.outbox')
local Partition = require('records.partition')
local Records = require('records.records')
local Replay = require('records.replay')
local Reservations = require('records.reservations')
local Retained = require('records.retained')
local Routes = require('records.routes')

local Departure = {}

local POLL_MS = 5
local MOST_LETTERS_AHEAD = 32
-- These must be done before a mailbox is packed, since nothing but the chore says that they are due.
local UNFINISHED = { evict = true, forsake = true, recall = true, unblock = true, trim = true }

local function topic_in(departure)
  return departure.address:match('^topic:(.*)$')
end

-- Each stage does a little, and returns true once it is over, or else the time to go on if that is not now.

local function list_members(departure)
  local topic = topic_in(departure)
  if not departure.position then
    departure.mailboxes, departure.plain = { topic and History.PREFIX .. topic or departure.address }, {}
  end
  if not topic then return true end
  local seen = {}
  for _, list in ipairs({ departure.mailboxes, departure.plain }) do
    for _, key in ipairs(list) do seen[key] = true end
  end
  departure.position = Catalog.scan(departure.position or '0', 'route:', function(key, route)
    local is_its_own = route.scope == departure.address and route.topic == topic and not (route.far or route.filters)
    if is_its_own and not seen[key] then table.insert(route.node and departure.plain or departure.mailboxes, key) end
  end)
  return not departure.position
end

-- Makes a stage of a function that gets each address in turn, and returns as a stage does.
local function for_each_mailbox(act)
  return function(departure)
    local address = departure.mailboxes[departure.at]
    if not address then return true end
    local done = act(departure, address)
    if done ~= true then return done end
    departure.at, departure.position, departure.step = departure.at + 1, nil, nil
    spend(1)
    return false
  end
end

local function when_mail_allows(act)
  return function(departure, address)
    if Mail.waiting(departure.to) > MOST_LETTERS_AHEAD then return NOW + POLL_MS end
    return act(departure, address)
  end
end

local function send_ahead(departure, address)
  local mailbox = Mailbox.find(address)
  departure.position = mailbox and Packing.bundles(departure, mailbox, departure.position)
  return not departure.position
end

local function mark_leaving(departure, address)
  local grant = Partition.grant(address) or { ticket = 0 }
  grant.leaving = departure.to
  Partition.set_grant(address, grant)
  return true
end

-- From here on no node can use it, so that a topic gets no further subscriptions.
local function close(departure)
  Host.set('departures', (Host.state.departures or 0) + 1)
  return mark_leaving(departure, departure.address)
end

local function close_subscription(departure, address)
  return not address:find('subscription:') or not Mailbox.find(address) or mark_leaving(departure, address)
end

local function has_unfinished_chore(address)
  local due = Chores.due()
  spend(#due / 10)
  for _, member in ipairs(due) do
    if UNFINISHED[member:match('^%S+')] and member:sub(-#address - 1) == ' ' .. address then return true end
  end
  return false
end

local function await_prepared(departure)
  return Reservations.at(departure.address).works == 0 or NOW + POLL_MS
end

local function await_reading(departure, node_id)
  local node = Node.find(node_id)
  -- This call may add one more entry.
  if node then departure.unread[node_id] = node.logged + 1 end
  Outbox.add(node_id, { 'mark', 0 })
end

local function freeze(departure, address)
  local mailbox = Mailbox.edit(address)
  if not mailbox then return true end
  if Reservations.at(address).works > 0 or has_unfinished_chore(address) or mailbox.dispatching then
    return NOW + POLL_MS
  end
  Filing.flush(mailbox)
  local replay = Replay.of(mailbox)
  if replay then Replay.unlist(mailbox, replay) end
  for node in pairs(Packing.head(departure, mailbox)) do await_reading(departure, node) end
  for _, chore in ipairs({ 'dispatch', 'history', 'replay' }) do Chores.cancel(chore, address) end
  call('ZREM', Key.mailboxes, address)
  call('ZREM', Key.heavy, address)
  Due.set('idle', mailbox.serial, nil)
  Mailbox.rename(mailbox, 'leaving:' .. address)
  mailbox.hidden, departure.packed[#departure.packed + 1] = true, address
  return true
end

local function await_nodes(departure)
  for _, key in ipairs(not departure.position and departure.plain or NONE) do
    local route = Catalog.get('route:' .. key)
    if route then await_reading(departure, route.node) end
  end
  departure.position = true
  for id, entry in pairs(departure.unread) do
    local node = Node.find(id)
    if node and node.trimmed < entry then
      Outbox.wake(id)
      return NOW + POLL_MS
    end
  end
  return true
end

local function send_contents(departure, address)
  local mailbox, step = Mailbox.edit('leaving:' .. address), departure.step or 1
  if not mailbox then return true end
  mailbox.hidden, departure.current = true, address
  departure.position = Packing.STEPS[step](departure, mailbox, departure.position)
  departure.step = departure.position and step or step + 1
  return not Packing.STEPS[departure.step]
end

local function plain_routes(departure)
  local routes = {}
  for _, key in ipairs(departure.plain) do
    local route = Catalog.get('route:' .. key)
    if route then
      routes[#routes + 1] = { key = key, route = route, connection = Connection.find(route.connection) }
      call('HDEL', Key.connection_consumers .. route.connection, key)
    end
  end
  return routes
end

local function send_last_letter(departure)
  local topic, state = topic_in(departure), Host.state
  Mail.send(departure.to, {
    kind = 'arrival', address = departure.address, ticket = departure.ticket, mailboxes = departure.packed,
    listed = departure.mailboxes, plain = plain_routes(departure), retained = topic and { Retained.read(topic) },
    former = Grants.former_with_this(Partition.grant(departure.address).former),
    catalogVersion = state.catalogVersion, keptAt = state.keptAt,
  })
  if topic then Retained.remove(topic) end
  call('UNLINK', Key.relocated .. digits(departure.ticket))
  return true
end

local STAGES = {
  list_members, for_each_mailbox(when_mail_allows(send_ahead)),
  close, list_members, for_each_mailbox(close_subscription), await_prepared, for_each_mailbox(freeze), await_nodes,
  for_each_mailbox(when_mail_allows(send_contents)), send_last_letter,
}

function Departure.begin(address, to, ticket)
  local departure = { address = address, to = to, ticket = ticket, stage = 1, at = 1, unread = {}, packed = {} }
  Records.put('departure:' .. address, pack(departure))
  Chores.add('depart', address)
end

-- Returns whether it has finished, or when to go on.
function Departure.continue(address)
  local departure, progress = unpacked(Records.get('departure:' .. address)), false
  while STAGES[departure.stage] and type(progress) ~= 'number' and not exhausted() do
    progress = STAGES[departure.stage](departure)
    if progress == true then departure.stage, departure.at, departure.position = departure.stage + 1, 1, nil end
  end
  local is_over = not STAGES[departure.stage]
  Records.put('departure:' .. address, not is_over and pack(departure))
  return is_over or type(progress) == 'number' and progress
end

-- Its routes and grants stay until home knows of its new place, so that no node takes it for deleted meanwhile.
-- A subscription that was deleted before it could leave has not `arrived`, and is released as usual.
function Departure.forget(address, listed, plain, arrived)
  for _, key in ipairs(plain) do Routes.put(key, nil) end
  Partition.set_grant(address, nil)
  for _, each in ipairs(listed) do
    local grant = Partition.grant(each)
    if arrived[each] then
      Routes.put(each, nil)
      Partition.set_grant(each, nil)
    elseif grant and grant.leaving then
      Grants.give(each, grant.ticket)
      Chores.add('release', each)
    end
  end
  Host.set('departures', Host.state.departures > 1 and Host.state.departures - 1 or nil)
end

return Departure
