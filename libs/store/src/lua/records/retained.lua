-- Each topic's retained value: its expiry (0 for never), when it was stored, its publisher, and then its envelope.
-- `Host.state.retainedBytes` is what they all count against the quota, and is nil where there are none.
local Key = require('base.keys')
local Due = require('records.due')
local Host = require('records.host')

local Retained = {}

local HEAD = '<dds'
-- About what Redis needs for a value beyond its record. So the quota bounds their number too.
local OVERHEAD = 200

local function cost_of(topic, length)
  return length > 0 and length + 2 * #topic + OVERHEAD or 0
end

local function charge(bytes)
  local total = (Host.state.retainedBytes or 0) + bytes
  Host.set('retainedBytes', total > 0 and total or nil)
end

function Retained.any()
  return Host.state.retainedBytes ~= nil
end

-- What a topic's value counts against the quota; 0 where it has none.
function Retained.cost(topic)
  return cost_of(topic, call('HSTRLEN', Key.retained, topic))
end

-- What a value with an envelope of this length would count.
function Retained.cost_with(topic, length, publisher)
  return cost_of(topic, #struct.pack(HEAD, 0, 0, publisher) + length)
end

-- Returns whether the topic had none.
function Retained.put(topic, envelope, expiry, publisher, stored_at)
  charge(Retained.cost_with(topic, #envelope, publisher) - Retained.cost(topic))
  local record = struct.pack(HEAD, expiry, stored_at or NOW, publisher) .. envelope
  local is_first = call('HSET', Key.retained, topic, record) == 1
  if is_first then call('ZADD', Key.retained_topics, 0, topic) end
  Due.set('retained', topic, expiry > 0 and expiry or nil)
  return is_first
end

-- Returns whether there was one.
function Retained.remove(topic)
  local cost = Retained.cost(topic)
  if cost == 0 then return false end
  charge(-cost)
  call('HDEL', Key.retained, topic)
  call('ZREM', Key.retained_topics, topic)
  Due.set('retained', topic, nil)
  return true
end

function Retained.expire(topic)
  if Retained.remove(topic) then Host.count('expired', 1) end
end

-- Returns the envelope, expiry, time and publisher, unless there is no value or it has expired.
function Retained.read(topic)
  local record = call('HGET', Key.retained, topic)
  if not record then return nil end
  local expiry, stored_at, publisher, at = struct.unpack(HEAD, record)
  spend(0, #record)
  if expiry > 0 and expiry <= NOW then return nil end
  return record:sub(at), expiry, stored_at, publisher
end

-- Up to `count` of the topics that start with `prefix`, in order, after the topic `after`.
function Retained.topics(prefix, after, count)
  local first, last = after and '(' .. after or '[' .. prefix, '(' .. prefix .. '\255'
  return call('ZRANGE', Key.retained_topics, first, last, 'BYLEX', 'LIMIT', 0, digits(count))
end

return Retained
