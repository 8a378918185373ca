-- A burst whose option `retain` is 'keep' or 'clear' changes its topic's retained value. The last message counts.
-- Such a burst has its runs in the order in which they were sent, and no staged body.
local Seeding = require('flows.seeding')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Pins = require('records.pins')
local PreparedPublishes = require('records.prepared-publishes')
local Reservations = require('records.reservations')
local Retained = require('records.retained')

local Retaining = {}

-- Returns the last run, and the offsets at which its last envelope starts and ends.
local function last_of(burst)
  local run = burst[#burst]
  local ends = run[2]
  return run, (ends[#ends - 1] or 0) + ENVELOPE_HEAD_BYTES, ends[#ends]
end

-- Whether the burst may reach a subscriber that a prepared publish to its topic has missed. That subscriber would be
-- left with this value, though the prepared one is retained after it.
local function would_overtake(burst)
  local options = burst[2]
  local version = PreparedPublishes.outdated_version(options.topic)
  if not version then return false end
  for _, address in ipairs(burst[1]) do
    local mailbox = Mailbox.find(address)
    if mailbox and (Mailbox.details(mailbox).routedFrom or 0) > version then return true end
  end
  return options.plain ~= nil or (options.elsewhere or 0) > 0
end

-- Returns the refusal, if the value must wait or would pass the quota, or else notes its `growth` in the `targets`.
-- `reserved` is as for `Burst.check`.
function Retaining.check(burst, targets, reserved)
  if would_overtake(burst) then return refusal('contested', burst[2].topic) end
  local options, _, start, finish = burst[2], last_of(burst)
  local topic, plan = options.topic, reserved and reserved[Retained] or { growth = 0, costs = {} }
  local cost = options.retain == 'keep' and Retained.cost_with(topic, finish - start, options.publisher) or 0
  local growth, limit = cost - (plan.costs[topic] or Retained.cost(topic)), Host.defaults().maxRetainedBytes
  local taken = (Host.state.retainedBytes or 0) + Reservations.at(Reservations.RETAINED).bytes + plan.growth
  if growth > 0 and limit and taken + growth > limit then return refusal('retained', nil, limit) end
  plan.costs[topic], plan.growth, targets.growth = cost, plan.growth + growth, max(growth, 0)
  targets.memory = targets.memory + targets.growth
  if reserved then reserved[Retained] = plan end
end

function Retaining.store(burst, mailboxes)
  local options, run, start, finish = burst[2], last_of(burst)
  Seeding.notice_update(mailboxes, options.topic)
  if options.copy then return end
  if options.retain == 'clear' then return Retained.remove(options.topic) end
  local expiry = type(run[5]) == 'table' and run[5][#run[2]] or run[5] or 0
  local envelope = (run.bytes or ARGV[run[3]]):sub(start + 1, finish)
  if Retained.put(options.topic, envelope, expiry, options.publisher) then Pins.notice_data(options.topic) end
end

return Retaining
