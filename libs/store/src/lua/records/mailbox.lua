-- A mailbox is a queue or a subscription. Each of its messages is in one state: ready, inFlight or scheduled.
-- It has two records. The first, under its address, has what every message changes, in a fixed layout that is quick
-- to read. The second, its details, has all the rest and is read only when needed.
local Key = require('base.keys')
local Host = require('records.host')
local Records = require('records.records')

local Mailbox = {}

local LAYOUT, STREAM_LAYOUT = '<ddddddddddi4i4ddi4i4BBBssI4c0', '<BBddI4I4'

-- `edited` lists the mailboxes that this call has changed, and `to_dispatch` those that may have something to dispatch.
local loaded, all_details, edited, to_dispatch, catch_up
per_call(function()
  loaded, all_details, edited, to_dispatch, catch_up = {}, {}, {}, {}, nil
  Mailbox.edited, Mailbox.to_dispatch = edited, to_dispatch
end)

-- `log/stream.lua` explains these.
local function stream_from(mailbox, priority, flags, cursor, last, offered, recorded, next_at)
  return {
    mailbox = mailbox, priority = priority, cursor = cursor, last = last,
    hasGroup = flags % 2 == 1, frozen = flags % 4 >= 2, thawed = flags >= 4,
    offered = offered, recorded = recorded, key = nil, runs = nil, fresh = nil, freshAfter = nil, cursorId = nil,
  }, next_at
end

local function decode(address, packed)
  local ready, in_flight, scheduled, bytes, held_bytes, transient, sent, acknowledged, last_number, returns,
    consumers, holders, joins, turn, rules_version, blocked, paused, watched, disposable, serial, sole, overrides, at =
    struct.unpack(LAYOUT, packed)
  local streams = {}
  local mailbox = {
    address = address, serial = serial, streams = streams,
    ready = ready, inFlight = in_flight, scheduled = scheduled, bytes = bytes, heldBytes = held_bytes,
    transient = transient, sent = sent, acknowledged = acknowledged, lastNumber = last_number,
    -- Rises whenever a message may have become ready behind a selector's position.
    returns = returns,
    -- A holder is a consumer, or one that has left and still holds messages. `sole` is the id of the only one.
    consumers = consumers, holders = holders, sole = sole, joins = joins, turn = turn, blockedGroups = blocked,
    paused = paused == 1, watched = watched == 1, disposable = disposable == 1,
    rulesVersion = rules_version, overrides = overrides,
    -- These last for one call. They are named here so that the table need not grow.
    changed = false, dispatching = false, known = nil, editedRuns = nil, bytesBefore = bytes,
  }
  while at <= #packed do streams[#streams + 1], at = stream_from(mailbox, struct.unpack(STREAM_LAYOUT, packed, at)) end
  return mailbox
end

local function encode(m)
  local packed = struct.pack(LAYOUT, m.ready, m.inFlight, m.scheduled, m.bytes, m.heldBytes, m.transient, m.sent,
    m.acknowledged, m.lastNumber, m.returns, m.consumers, m.holders, m.joins, m.turn, m.rulesVersion, m.blockedGroups,
    m.paused and 1 or 0, m.watched and 1 or 0, m.disposable and 1 or 0, m.serial, m.sole, #m.overrides, m.overrides)
  for index = 1, #m.streams do
    local s = m.streams[index]
    local flags = (s.hasGroup and 1 or 0) + (s.frozen and 2 or 0) + (s.thawed and 4 or 0)
    packed = packed .. struct.pack(STREAM_LAYOUT, s.priority, flags, s.cursor, s.last, s.offered, s.recorded)
  end
  return packed
end

-- For reading.
function Mailbox.find(address)
  local mailbox = loaded[address]
  if mailbox == nil then
    local packed = Records.get(address)
    mailbox = packed and decode(address, packed)
    loaded[address] = mailbox
    if mailbox and catch_up and Host.state.owed then catch_up(mailbox) end
  end
  return mailbox or nil
end

-- Names what gives a mailbox the copies that it is owed, as it is opened; see `records/owed.lua`.
function Mailbox.catch_up_with(act)
  catch_up = act
end

-- The mailbox, if this call has opened it already. False where it has found it gone, or deleted it.
function Mailbox.opened(address)
  return loaded[address]
end

-- As much of a mailbox as its limits are checked by, which costs far less than opening it. It has no `streams`.
-- A new rule counts once its round has reached the mailbox, which is before the rule is confirmed.
-- Nil where there is no such mailbox, or its settings have never been worked out.
function Mailbox.summary(address, packed)
  if not packed then return nil end
  local ready, in_flight, scheduled, bytes, _, _, _, _, _, _, _, _, _, _, rules_version, _, _, _, _, serial, _,
    overrides = struct.unpack(LAYOUT, packed)
  local state = Host.state
  return (rules_version == state.rulesVersion or state.reviewing and rules_version >= 0) and {
    address = address, serial = serial, depth = ready + in_flight + scheduled, bytes = bytes,
    rulesVersion = state.rulesVersion, overrides = overrides, debt = false,
  } or nil
end

-- Has the record saved when the call ends.
function Mailbox.touch(mailbox)
  if not mailbox.changed then mailbox.changed, edited[#edited + 1] = true, mailbox end
  return mailbox
end

function Mailbox.edit(address)
  local mailbox = Mailbox.find(address)
  return mailbox and Mailbox.touch(mailbox)
end

local function details_of(serial)
  all_details[serial] = all_details[serial] or decoded(Records.get('details:' .. serial))
  return all_details[serial]
end

function Mailbox.details(mailbox)
  return details_of(mailbox.serial)
end

function Mailbox.edit_details(mailbox)
  Mailbox.touch(mailbox).detailsChanged = true
  return details_of(mailbox.serial)
end

-- Nil where it is gone, or is being cleared away.
function Mailbox.with_serial(serial)
  local details = details_of(serial)
  local mailbox = details and Mailbox.find(details.address)
  return mailbox and mailbox.serial == serial and mailbox or nil
end

Mailbox.packed = encode

-- Makes the records of a mailbox: from the `packed` one of another partition, or with no messages and no consumers.
function Mailbox.add(address, serial, details, packed)
  packed = packed or struct.pack(LAYOUT, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, 0, 0, 0, 0, serial, '', 0, '')
  loaded[address], all_details[serial] = decode(address, packed), details
  loaded[address].serial = serial
  Mailbox.edit_details(loaded[address])
  return loaded[address]
end

-- `names` maps each kind of rule that bears on it (queue, topic, subscription) to the name that the rule must match.
function Mailbox.create(address, names)
  call('ZADD', Key.mailboxes, 0, address)
  return Mailbox.add(address, digits(Host.next('serial')), {
    address = address, names = names, createdAt = NOW, counts = {},
  })
end

-- Stores the first record under another name. With no name, both records are removed.
function Mailbox.rename(mailbox, name)
  Records.put(mailbox.address, false)
  loaded[mailbox.address], mailbox.address = false, name
  if name then loaded[name] = mailbox else Records.put('details:' .. mailbox.serial, false) end
end

-- The stream of a priority, if the mailbox has ever had such a message.
function Mailbox.stream(mailbox, priority)
  local streams = mailbox.streams
  for index = 1, #streams do
    if streams[index].priority == priority then return streams[index] end
  end
end

-- The streams stay in order, highest priority first.
function Mailbox.add_stream(mailbox, priority)
  local streams, at = mailbox.streams, 1
  while streams[at] and streams[at].priority > priority do at = at + 1 end
  table.insert(streams, at, (stream_from(mailbox, priority, 0, 0, 0, 0, 0)))
  return streams[at]
end

function Mailbox.count(mailbox, event, amount)
  local counts = (event == 'sent' or event == 'acknowledged') and mailbox or Mailbox.edit_details(mailbox).counts
  counts[event] = (counts[event] or 0) + amount
  Host.count(event, amount)
end

-- Its non-persistent messages up to this number are from before Redis restarted. One that has been relocated has its
-- numbers from another partition, and so its own limit until the next restart here.
function Mailbox.stale_through(mailbox)
  local state = Host.state
  local stale = state.arrivedAt == state.restarts and details_of(mailbox.serial).stale or NONE
  return stale.restarts == state.restarts and stale.through or state.staleThrough
end

function Mailbox.keep_stale_through(mailbox, number)
  Mailbox.edit_details(mailbox).stale = { through = number, restarts = Host.set('arrivedAt', Host.state.restarts) }
end

-- Whether the mailbox with this serial number is still on its way from another partition.
function Mailbox.is_arriving(serial)
  return (details_of(serial) or NONE).arriving ~= nil
end

-- Of a mailbox or a summary.
function Mailbox.depth(mailbox)
  return mailbox.depth or mailbox.ready + mailbox.inFlight + mailbox.scheduled
end

function Mailbox.want_dispatch(mailbox)
  if not mailbox.dispatching then mailbox.dispatching, to_dispatch[#to_dispatch + 1] = true, mailbox end
end

-- As `want_dispatch`, where a message that selectors have passed may have become available.
function Mailbox.want_second_look(mailbox)
  mailbox.returns = mailbox.returns + 1
  Mailbox.want_dispatch(mailbox)
end

-- A mailbox that is opened after this could not be saved, so it stays owed its copies.
function Mailbox.save()
  catch_up = nil
  for index = 1, #edited do
    local mailbox = edited[index]
    if mailbox.address then
      Records.put(mailbox.address, encode(mailbox))
      if mailbox.detailsChanged then Records.put('details:' .. mailbox.serial, pack(all_details[mailbox.serial])) end
    end
  end
end

return Mailbox
