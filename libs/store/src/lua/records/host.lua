-- The virtual host's own records: its counters and what is known of the server, and the cluster-wide settings.
local Handover = require('base.handover')
local Key = require('base.keys')
local Records = require('records.records')

local Host = {}

local defaults
per_call(function() defaults, Host.state, Host.changed = nil, nil, false end)

function Host.open()
  Host.state = Handover.take('host', Records.get('host'))
end

-- A node of format 1 that finds no hash under `meta` fails each call before it writes. It turns unready, and its
-- clients move when it is stopped. One that read a higher format number would close them for good.
function Host.shut_out_format_1()
  call('SET', Key.meta, 'The data of this virtual host is newer than format 1')
end

-- `dataId` tells this data from whatever is made after it has been lost.
function Host.create(data_id)
  Host.state = {
    dataId = data_id, restarts = 0, serial = 0, lastNumber = 0, staleThrough = 0,
    catalogVersion = 0, rulesVersion = 0, seenAt = NOW, graceUntil = 0, counts = {},
  }
  Host.changed = true
  Host.shut_out_format_1()
  Records.put('format', digits(FORMAT))
end

function Host.save()
  if Host.changed then Records.put('host', Handover.pack('host', Host.state)) end
end

function Host.set(field, value)
  Host.state[field], Host.changed = value, true
  return value
end

function Host.next(counter, step)
  return Host.set(counter, Host.state[counter] + (step or 1))
end

-- Changes a counter that is absent at 0.
function Host.tally(counter, step)
  local count = (Host.state[counter] or 0) + step
  Host.set(counter, count > 0 and count or nil)
end

function Host.count(event, amount)
  local counts = Host.state.counts
  counts[event], Host.changed = (counts[event] or 0) + amount, true
end

function Host.defaults()
  defaults = defaults or Handover.read('defaults', Records.get('defaults'))
  return defaults
end

function Host.set_defaults(settings)
  defaults = settings
  Records.put('defaults', pack(settings))
end

-- Silence from every node and scheduler means that Redis was away, not that they all died.
function Host.mark_seen()
  local lease = Host.defaults().nodeLeaseMs
  if NOW - Host.state.seenAt > lease / 2 then Host.set('graceUntil', max(NOW + lease, Host.state.graceUntil)) end
  Host.set('seenAt', NOW)
end

return Host
