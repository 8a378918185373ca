-- Work that spans partitions happens all or not at all, in two phases. Each partition has a part of it, with
--   bursts, settlements   as in a commit
--   instalments           in place of many settlements; see `flows/instalments.lua`
--   outcomes              { identity, last sequence number, outcome } for the sends and commits that are recorded here
--   freed                 the bytes that its other parts free on this server, if it has been refused for memory
-- All but one `prepare` their parts, after which nothing can stop them. The last one `decide`s: it writes its own part
-- and a letter to each of the others in one call. The node tells those to `finish` sooner than the letters would.
-- Work that takes a retained publish to another partition is decided at home and finished by letter alone, so that all
-- partitions apply such work in one order.
-- A partition that hears nothing asks the decider, which then makes sure that the work can never be decided.
-- The id of a work is that of its node, a space and a number.
local Key = require('base.keys')
local Burst = require('flows.burst')
local Commit = require('flows.commit')
local Pinning = require('flows.pinning')
local Catalog = require('records.catalog')
local Chores = require('records.chores')
local Connection = require('records.connection')
local Duplicates = require('records.duplicates')
local Host = require('records.host')
local InstalmentPlan = require('records.instalment-plan')
local Mail = require('records.mail')
local Mailbox = require('records.mailbox')
local Node = require('records.node')
local PreparedPublishes = require('records.prepared-publishes')
local Producer = require('records.producer')
local Records = require('records.records')
local Reservations = require('records.reservations')

local Spanning = {}

local PATIENCE_MS = 3000

-- A part whose numbers do not rise may repeat one of its own, so its works must come one by one.
local function check_identities(outcomes)
  local reached = {}
  for _, recorded in ipairs(outcomes) do
    local identity = recorded[1]
    if identity[2] <= (reached[identity[1]] or -1) then return refusal('repeat') end
    reached[identity[1]] = recorded[2]
    if not Connection.is_current(identity[4], identity[5]) then return refusal('superseded') end
    for sequence = identity[2], Producer.is_new(identity) and 0 or recorded[2] do
      if Producer.outcome(identity[1], sequence) then return refusal('repeat') end
    end
  end
end

-- Returns what `Commit.check` does. Or else nil and the reply, which has a `failure` or the `duplicates` by burst.
-- With a `generation`, a later opening of the connection shuts the work out, so that it cannot follow that one's own.
local function check(part, connection, generation)
  local is_superseded = generation and not Connection.is_current(connection, generation)
  local refused, checked = is_superseded and refusal('superseded') or check_identities(part.outcomes), nil
  if not refused then checked, refused = Commit.check(part.bursts, part.settlements, part.instalments, part.freed) end
  if refused then return nil, { failure = refused } end
  local duplicates = {}
  for index, outcome in pairs(checked.outcomes) do duplicates[#duplicates + 1] = { index - 1, outcome } end
  if duplicates[1] then return nil, { duplicates = duplicates } end
  return checked
end

-- With `instead`, that is recorded in place of each outcome. False is none.
local function record(part, instead)
  for _, recorded in ipairs(part.outcomes) do
    local identity = recorded[1]
    Producer.record(identity, identity[2], recorded[2], instead == nil and recorded[3] or instead)
  end
end

local function each_key(part, visit)
  for _, burst in ipairs(part.bursts) do Burst.each_duplicate(burst, function(duplicate) visit(duplicate[1]) end) end
end

local function needs_of(part, checked)
  local needs = { Pinning.need(part.settlements) }
  for index, targets in ipairs(checked.targets) do
    local options, addresses = part.bursts[index][2] or NONE, {}
    if options.topic and not options.copy then needs[#needs + 1] = { { 'topic:' .. options.topic }, 0, 0 } end
    if targets.growth then needs[#needs + 1] = { { Reservations.RETAINED }, 0, targets.growth } end
    for at = 1, #targets do addresses[at] = targets[at].address end
    needs[#needs + 1] = { addresses, targets.count, targets.bytes }
  end
  return needs
end

local function list_for(connection, id, is_listed)
  local listed = decoded(Records.get('prepared:' .. connection)) or {}
  listed[id] = is_listed or nil
  Records.put('prepared:' .. connection, next(listed) and pack(listed) or false)
end

function Spanning.prepare(id, part, decider, connection, generation)
  local checked, reply = check(part, connection, generation)
  if not checked then return reply end
  part.needs, part.decider, part.connection = needs_of(part, checked), decider, connection
  part.version, part.since = Host.state.catalogVersion, NOW
  for _, burst in ipairs(part.bursts) do Burst.keep_bodies(burst) end
  Pinning.pin(part.settlements, checked.consumers)
  if part.instalments then InstalmentPlan.decide(part.instalments, 'prepared') end
  Reservations.change(part.needs, 1)
  record(part, refusal('undecided'))
  each_key(part, function(key) Duplicates.remember(key, refusal('contested')) end)
  list_for(connection, id, true)
  PreparedPublishes.add(id, part.bursts)
  call('HSET', Key.prepared, id, pack(part))
  Chores.add('inquire', id, NOW + PATIENCE_MS)
  return true
end

-- The node has asked for the decision of all its works below `floor`, or never will, so those can be forgotten.
local function is_given_up(id, floor)
  local key = Key.given_up .. Node.caller.id
  if call('EXISTS', key) == 0 then return false end
  local found = call('ZREM', key, id) == 1
  call('ZREMRANGEBYSCORE', key, '-inf', '(' .. digits(floor))
  return found
end

function Spanning.decide(id, part, others, floor, connection, generation)
  if is_given_up(id, floor) then return { failure = refusal('given-up') } end
  local checked, reply = check(part, connection, generation)
  if not checked then return reply end
  for _, other in ipairs(others) do Mail.send(other, { kind = 'decided', id = id }, true) end
  local outcome = attempt(Commit.write, checked, part.bursts, part.settlements)
  record(part, outcome.refused and outcome or nil)
  return outcome.refused and outcome or true
end

-- A subscription that has been deleted since `version` takes these messages with it, and so does a seek. Either is
-- among the `changed` routes, where those are known. A queue is made again, as for any send.
local function still_routed(addresses, version, changed)
  local left = {}
  for _, address in ipairs(addresses) do
    local is_routed = changed and not changed[address]
    local mailbox = not is_routed and Mailbox.find(address)
    if is_routed or mailbox and (Mailbox.details(mailbox).routedFrom or 0) <= version then left[#left + 1] = address end
  end
  return left
end

local function apply(part)
  local is_outdated = part.version < Host.state.catalogVersion
  local changed = is_outdated and Catalog.keys_since(part.version, 'route:')
  for _, burst in ipairs(part.bursts) do
    if is_outdated then burst[1] = still_routed(burst[1], part.version, changed) end
    burst[2] = burst[2] or {}
    burst[2].promised = true
    local targets = Burst.check(burst)
    if targets then Burst.store(burst, targets) end
  end
end

-- `verdict` is 'commit', 'abort' from a node that will return the deliveries itself, or 'given-up'.
-- Only the first one counts.
function Spanning.finish(id, verdict)
  local part = decoded(call('HGET', Key.prepared, id))
  if not part then return true end
  call('HDEL', Key.prepared, id)
  Chores.cancel('inquire', id)
  list_for(part.connection, id, false)
  PreparedPublishes.remove(id)
  Reservations.change(part.needs, -1)
  each_key(part, Duplicates.forget)
  if verdict == 'commit' then apply(part) end
  Pinning.finish(part.settlements, verdict)
  if part.instalments then InstalmentPlan.decide(part.instalments, verdict) end
  if verdict == 'commit' then record(part) else record(part, false) end
  for _, burst in ipairs(part.bursts) do Burst.drop_bodies(burst) end
  spend(5)
  return true
end

function Spanning.inquire(id)
  local part = decoded(call('HGET', Key.prepared, id))
  if part then Mail.send(part.decider, { kind = 'inquiry', id = id }) end
  return true
end

-- Where the work has been decided, that letter is ahead of this one. A node joins the decider before it prepares
-- anything, so one that is unknown here has ended its epoch, and decides nothing.
function Spanning.answer(from, id)
  local node, number = id:match('^(%S+) (%d+)$')
  if Node.find(node) then call('ZADD', Key.given_up .. node, number, id) end
  Mail.send(from, { kind = 'given-up', id = id })
end

-- Has all that is prepared for a connection settled now. Replies whether there is any.
function Spanning.hasten(connection)
  local listed = decoded(Records.get('prepared:' .. connection))
  for id in pairs(listed or NONE) do Spanning.inquire(id) end
  return listed ~= nil
end

-- How long the oldest prepared work has waited, judged by a sample where there is much.
function Spanning.longest_wait()
  local sample, oldest = call('HRANDFIELD', Key.prepared, 50, 'WITHVALUES'), NOW
  for index = 2, #sample, 2 do oldest = min(oldest, unpacked(sample[index]).since) end
  return NOW - oldest
end

return Spanning
