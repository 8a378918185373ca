-- What prepared work has been promised at each address: the `count` and `bytes` of the messages that it will store.
-- `works` is above 0 while any prepared work touches the address. `Host.state.prepared` counts all in the partition.
local Key = require('base.keys')
local Host = require('records.host')

local Reservations = {}

-- The address that stands for the quota of retained values.
Reservations.RETAINED = 'retained'

local NOTHING = { works = 0, count = 0, bytes = 0 }

-- Those that this call has read. The subscriptions of one topic mostly have the same, so each text is decoded once.
local by_address, by_text
per_call(function() by_address, by_text = nil, nil end)

local function from_text(packed)
  if not packed then return NOTHING end
  by_text = by_text or {}
  by_text[packed] = by_text[packed] or unpacked(packed)
  return by_text[packed]
end

-- Reads them together, ahead of their use.
function Reservations.load(addresses)
  if not Host.state.prepared then return end
  by_address = by_address or {}
  for at, packed in ipairs(values_in(Key.reserved, addresses)) do by_address[addresses[at]] = from_text(packed) end
end

function Reservations.at(address)
  if not Host.state.prepared then return NOTHING end
  if not (by_address and by_address[address]) then Reservations.load({ address }) end
  return by_address[address]
end

-- The address that stands for a consumer, some of whose deliveries the work has pinned.
function Reservations.holder(id)
  return 'holder:' .. id
end

local function change(sign, addresses, count, bytes)
  local after, stored, removed = {}, {}, {}
  for index, packed in ipairs(values_in(Key.reserved, addresses)) do
    local before, at = from_text(packed), #stored
    if before.works + sign > 0 then
      after[before] = after[before] or pack({
        works = before.works + sign, count = before.count + sign * count, bytes = before.bytes + sign * bytes,
      })
      stored[at + 1], stored[at + 2] = addresses[index], after[before]
    else
      removed[#removed + 1] = addresses[index]
    end
  end
  call_over('HSET', Key.reserved, stored)
  call_over('HDEL', Key.reserved, removed)
end

-- A need is { addresses, count, bytes }, in which an address counts once. A `sign` of 1 reserves the needs, and one of
-- -1 gives them back.
function Reservations.change(needs, sign)
  for _, need in ipairs(needs) do change(sign, unpack(need)) end
  by_address = nil
  Host.tally('prepared', sign)
end

return Reservations
