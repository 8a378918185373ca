-- Home decides in which partition each queue, topic and named subscription lies. A place is { at, ticket }.
local Queues = require('flows.queues')
local Grants = require('lifecycle.grants')
local Catalog = require('records.catalog')
local Host = require('records.host')
local Mail = require('records.mail')
local Mailbox = require('records.mailbox')
local Node = require('records.node')
local Partition = require('records.partition')
local Pins = require('records.pins')

local Places = {}

local HOME = Partition.HOME

-- Until it has said otherwise, a node that joined when there was one partition asks home for everything.
function Places.are_open()
  if Host.state.spreads then return true end
  for _, id in ipairs(Node.live_ids()) do
    if not Node.find(id).knowsPartitions then return false end
  end
  return Host.set('spreads', true)
end

function Places.get(address)
  return Catalog.get('place:' .. address)
end

function Places.set(address, place)
  local existed = Catalog.put('place:' .. address, place, address)
  if not address:find('^topic:') then
    Host.set('placedElsewhere', (Host.state.placedElsewhere or 0) + (place and 1 or 0) - (existed and 1 or 0))
  end
end

-- The partition of an address, or nil where it has none yet.
function Places.find(address)
  local place = Places.get(address)
  if place then return place.at end
  local granted = Partition.grant(address)
  if not granted and Mailbox.find(address) then Grants.give(address, 0) end
  return (granted or Mailbox.find(address)) and HOME or nil
end

-- Queues and topics each go round the partitions, leaving out those that the caller cannot reach.
local function next_in_turn(kind, avoided)
  local counter, count, at = kind .. 'Turn', Host.state.partitions, HOME
  for _ = 1, count do
    at = Host.set(counter, ((Host.state[counter] or 0) + 1) % count)
    if not avoided[digits(at)] then break end
  end
  return at
end

function Places.check_partition(partition)
  local count = Host.state.partitions or 1
  if partition and partition >= count then return refusal('no-partition', digits(partition), count) end
end

local function choose(address, wish)
  local kind, name = address:match('^([^:]*):(.*)$')
  if not Places.are_open() then return HOME end
  return Pins.of(kind, name, wish.partition) or wish.near or next_in_turn(kind, wish.avoid or NONE)
end

local function grant(address, at)
  local ticket, former = Host.next('serial'), Catalog.get('former:' .. address)
  if former then Grants.remember_former(address, nil) end
  if at == HOME then return Grants.give(address, ticket, former) end
  if address:find('^topic:') then former = Grants.former_with_this(former) end
  Places.set(address, { at = at, ticket = ticket })
  Mail.send(at, { kind = 'grant', address = address, ticket = ticket, former = former })
end

-- A topic that has no place lies at home. It stays there if it has data, or if the caller knows of `routes` from it.
function Places.of_topic(address, wish)
  local found = Places.find(address)
  if found or wish.routes or Grants.topic_has_data(address) then return found or HOME end
  local at = choose(address, wish)
  if at ~= HOME then grant(address, at) end
  return at
end

-- Places a queue or subscription, whatever the limits. A subscription lies with its `topic`, or else at home.
function Places.assign(address, wish)
  local found = Places.find(address)
  if found then return found end
  local at = address:find('^queue:') and choose(address, wish)
    or wish.topic and Places.of_topic(wish.topic, wish) or HOME
  grant(address, at)
  return at
end

-- Replies with the partition of an address, or with false where it has none and is not to be made.
-- `wish.makes` is 'always', or 'if-allowed' for a queue that is made on first use. A wish may name the `partition`, or
-- one to be `near`.
function Places.ask(address, wish)
  if address:find('^topic:') and wish.makes then return Places.of_topic(address, wish) end
  local found = Places.find(address)
  if found or not wish.makes or wish.makes == 'if-allowed' and not Queues.may_create(address) then return found end
  return Places.check_partition(wish.partition) or Queues.check_count(1) or Places.assign(address, wish)
end

function Places.released(address, ticket, former)
  if (Places.get(address) or NONE).ticket ~= ticket then return end
  Places.set(address, nil)
  Grants.remember_former(address, former)
end

return Places
