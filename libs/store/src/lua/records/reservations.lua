-- What prepared work has been promised at each address: the `count` and `bytes` of the messages that it will store.
-- `works` counts the prepared works that touch the address at all. `Host.state.prepared` counts all in the partition.
local Host = require('records.host')
local Records = require('records.records')

local Reservations = {}

-- The address that stands for the quota of retained values.
Reservations.RETAINED = 'retained'

local NOTHING = { works = 0, count = 0, bytes = 0 }

function Reservations.at(address)
  return Host.state.prepared and decoded(Records.get('reserved:' .. address)) or NOTHING
end

-- The address that stands for a consumer, some of whose deliveries the work has pinned.
function Reservations.holder(id)
  return 'holder:' .. id
end

-- `needs` maps addresses to { count, bytes }. A `sign` of 1 reserves them, and one of -1 gives them back.
function Reservations.change(needs, sign)
  for address, need in pairs(needs) do
    local before = Reservations.at(address)
    Records.put('reserved:' .. address, before.works + sign > 0 and pack({
      works = before.works + sign, count = before.count + sign * need[1], bytes = before.bytes + sign * need[2],
    }))
  end
  local prepared = (Host.state.prepared or 0) + sign
  Host.set('prepared', prepared > 0 and prepared or nil)
end

return Reservations
