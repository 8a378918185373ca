-- A publish enters its topic's history. Its option `history` is the version of the catalog that routed it.
local Append = require('flows.append')
local Limits = require('flows.limits')
local Queues = require('flows.queues')
local Warmth = require('flows.warmth')
local Catalog = require('records.catalog')
local History = require('records.history')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Partition = require('records.partition')
local Pins = require('records.pins')
local Reservations = require('records.reservations')

local Recording = {}

-- About what Redis needs for a run of a history beside its body.
local HEADER_BYTES = 300

-- A history that is limited by age alone has the default size of a mailbox.
function Recording.most_bytes(history, limits)
  return limits.bytes or (select(2, Limits.of(history)))
end

-- Marks the `targets` of a burst as `kept`, if its topic keeps a history. Returns the refusal, if there is one.
function Recording.check(topic, targets)
  if not History.limits(topic) then return nil end
  targets.kept, targets.memory = true, targets.memory + targets.bytes + HEADER_BYTES
  local history = History.find(topic)
  if history then return Warmth.check(history, targets.bytes) end
  return Queues.check_count(1)
end

-- `run` is as in a burst. Its body is the `bundle` that the subscriptions have it in, or else `bytes` or `label`.
function Recording.append(options, run, bundle, bytes, label)
  local history = Mailbox.touch(History.find(options.topic) or Mailbox.create(History.PREFIX .. options.topic, {}))
  local at = Host.set('keptAt', max(Host.state.keptAt or 0, NOW))
  local kept = { at = at, version = options.history, publisher = options.publisher, expiries = run[5] or nil }
  kept.homeVersion, kept.overtakes = options.homeVersion, Reservations.at('topic:' .. options.topic).works > 0 or nil
  if not Partition.is_home() then kept.homeFloor = Catalog.get('fence').version end
  if bundle then bytes, label = nil, nil end
  local is_first = history.ready == 0
  Append.run({ history }, 0, run[2], { kept = kept, bundle = bundle }, bytes, label)
  if is_first then Pins.notice_data(options.topic) end
  if is_first or history.bytes > Recording.most_bytes(history, History.limits(options.topic)) then
    History.want_trim(history)
  end
end

return Recording
