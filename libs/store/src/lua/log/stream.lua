-- The commands on a mailbox's streams. It has one for each priority, and each entry is a run of messages.
-- The consumer group's cursor has passed every run that dispatch has looked at. Each of those is in the pending list,
-- under the consumer that holds all of it, or else under READY, WAITING or SPLIT.
--   cursor, last   the numbers of the last message that dispatch has looked at, and of the last one in the stream
--   offered        how many runs are pending under READY
--   recorded       how many runs have a record
--   frozen         whether it has stubs, whose runs none of these functions sees; see `log/stubs.lua`
--   thawed         whether it has runs that have come back from the cold store, which they see like any other
local Key = require('base.keys')
local Thawed = require('log.thawed')

local Stream = {}

local GROUP = 'penstock'

-- It has messages that dispatch should look at.
Stream.READY = 'ready'
-- It has messages that are scheduled, or that wait behind their group.
Stream.WAITING = 'waiting'
-- All its messages are in flight, and its record says with whom.
Stream.SPLIT = 'split'

local PRIORITIES = { [0] = ':0', ':1', ':2', ':3', ':4', ':5', ':6', ':7', ':8', ':9', ':past' }

local function key_of(stream)
  local key = stream.key
  if not key then
    key = Key.runs .. stream.mailbox.serial .. PRIORITIES[stream.priority]
    stream.key = key
  end
  return key
end

function Stream.append(stream, id, last, header, value)
  call('XADD', key_of(stream), id, header, value)
  stream.last = last
end

-- Up to `count` entries, from the one that holds the message `number`.
function Stream.entries(stream, number, count)
  if not stream.thawed then return call('XRANGE', key_of(stream), digits(number), '+', 'COUNT', digits(count)) end
  local thawed = Thawed.entries(stream, number, count)
  local last = thawed[count] and thawed[count][1] or '+'
  return Thawed.merge(thawed, call('XRANGE', key_of(stream), digits(number), last, 'COUNT', digits(count)), count)
end

function Stream.entry(stream, id)
  return stream.thawed and Thawed.entry(stream, id) or call('XRANGE', key_of(stream), id, id)[1]
end

-- The row of id, owner and idle time of a pending entry.
function Stream.pending_row(stream, id)
  return stream.thawed and Thawed.pending_row(stream, id)
    or stream.hasGroup and call('XPENDING', key_of(stream), GROUP, id, id, '1')[1] or nil
end

-- Such rows for up to `count` of an owner's entries, between two message numbers.
function Stream.pending_rows(stream, owner, first, last, count)
  if first > last then return NONE end
  local rows = stream.hasGroup
    and call('XPENDING', key_of(stream), GROUP, digits(first), digits(last), digits(count), owner)
  if not stream.thawed then return rows or NONE end
  return Thawed.merge(Thawed.pending_rows(stream, owner, first, last, count), rows or NONE, count)
end

-- Puts up to a thousand entries in the pending list, under `owner`, and brings the group's cursor up to date.
function Stream.assign(stream, owner, ids)
  if stream.thawed then ids = Thawed.assign(stream, owner, ids) end
  if not ids[1] then return end
  local key, cursor, at = key_of(stream), stream.cursorId or '0', #ids
  if not stream.hasGroup then
    call('XGROUP', 'CREATE', key, GROUP, '0')
    stream.hasGroup = true
  end
  if at == 1 then return call('XCLAIM', key, GROUP, owner, '0', ids[1], 'FORCE', 'JUSTID', 'LASTID', cursor) end
  ids[at + 1], ids[at + 2], ids[at + 3], ids[at + 4] = 'FORCE', 'JUSTID', 'LASTID', cursor
  call('XCLAIM', key, GROUP, owner, '0', unpack(ids))
end

-- Removes up to a thousand entries.
function Stream.remove(stream, ids, any_pending)
  if stream.thawed then ids = Thawed.remove(stream, ids) end
  if not ids[1] then return end
  if any_pending then call('XACK', key_of(stream), GROUP, unpack(ids)) end
  call('XDEL', key_of(stream), unpack(ids))
end

-- Returns whether it was pending. Not for a stream that has thawed runs.
function Stream.remove_if_pending(stream, id)
  local key = key_of(stream)
  return call('XACK', key, GROUP, id) == 1 and call('XDEL', key, id) == 1
end

function Stream.forget_consumer(stream, id)
  if stream.hasGroup then call('XGROUP', 'DELCONSUMER', key_of(stream), GROUP, id) end
end

function Stream.delete(stream)
  call('UNLINK', key_of(stream))
  if stream.thawed then Thawed.delete(stream) end
end

return Stream
