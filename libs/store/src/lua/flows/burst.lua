-- A burst is the messages of a call that go to the same mailboxes with the same options. It is checked and then stored.
-- It comes as { addresses, options, run, run, ... }, and each run as a list of:
--   1 priority
--   2 ends         as in `log/run.lua`
--   3 body         the index of an argument, or the label of a staged bundle
--   4 positions    of its messages among those of the operation, from 0; only the first where they are consecutive
--   5 expiries     one time for all, or a list with 0 for never; false where none expires
--   6 duplicates   { key, message id, longer ms } or false for each message; false where none has a key
-- Across partitions, a publish's own burst says how many mailboxes and routes it reaches `elsewhere`, and the others
-- are each a `copy`. One that has been prepared is `promised`, and is refused no more.
-- One that is `wide` leaves its mailboxes unopened where it can; see `records/owed.lua`.
local Key = require('base.keys')
local Append = require('flows.append')
local LastValue = require('flows.last-value')
local Limits = require('flows.limits')
local Overflow = require('flows.overflow')
local Plain = require('flows.plain')
local Queues = require('flows.queues')
local Recording = require('flows.recording')
local Retaining = require('flows.retaining')
local Duplicates = require('records.duplicates')
local Group = require('records.group')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Owed = require('records.owed')
local Records = require('records.records')
local Rules = require('records.rules')
local Settings = require('records.settings')

local Burst = {}

local FIRST_RUN = 3
-- About what Redis needs for a stream entry beyond its contents.
local ENTRY_OVERHEAD = 200

-- Non-durable subscriptions that are full; `lifecycle/upkeep.lua` ends them.
per_call(function() Burst.overflowed = {} end)

function Burst.position(run, index)
  return type(run[4]) == 'number' and run[4] + index - 1 or run[4][index]
end

-- Returns the bytes of a run, or the label of its staged bundle, or both.
function Burst.body(run)
  return run.bytes or ARGV[run[3]], type(run[3]) == 'string' and run[3] or nil
end

-- Each message of a burst as a burst of its own, with its `position`, in the order in which they were sent.
function Burst.singles(burst)
  local singles = {}
  for at = FIRST_RUN, #burst do
    local run, ends = burst[at], burst[at][2]
    local bytes = type(run[3]) == 'number' and ARGV[run[3]] or call('GET', Key.staged .. run[3])
    for index = 1, #ends do
      local start, expiry = ends[index - 1] or 0, type(run[5]) == 'table' and run[5][index] or run[5]
      local single = { run[1], { ends[index] - start }, false, 0, expiry ~= 0 and expiry, run[6] and { run[6][index] } }
      single.bytes = bytes:sub(start + 1, ends[index])
      singles[#singles + 1] = { burst[1], burst[2], single, position = Burst.position(run, index) }
    end
  end
  table.sort(singles, function(a, b) return a.position < b.position end)
  for index, topic in ipairs((burst[2] or NONE).topics or NONE) do
    local options = {}
    for name, value in pairs(burst[2]) do options[name] = value end
    singles[index][2], options.topic, options.topics = options, topic, nil
  end
  return singles
end

function Burst.each_duplicate(burst, visit)
  for at = FIRST_RUN, #burst do
    for _, duplicate in ipairs(burst[at][6] or NONE) do
      if duplicate then visit(duplicate) end
    end
  end
end

-- Makes the bodies outlast the call: in the burst itself, or still staged, under a label that no node claims.
function Burst.keep_bodies(burst)
  for at = FIRST_RUN, #burst do
    local run = burst[at]
    if type(run[3]) == 'number' then
      run.bytes = ARGV[run[3]]
    else
      call('RENAME', Key.staged .. run[3], Key.staged .. 'kept ' .. run[3])
      run[3] = 'kept ' .. run[3]
    end
  end
end

function Burst.drop_bodies(burst)
  for at = FIRST_RUN, #burst do
    if type(burst[at][3]) == 'string' then call('DEL', Key.staged .. burst[at][3]) end
  end
end

local function first_outcome(duplicates, seen)
  for _, duplicate in ipairs(duplicates) do
    local first = duplicate and (seen[duplicate[1]] or Duplicates.first_outcome(duplicate[1]))
    if first then return first end
    if duplicate then seen[duplicate[1]] = { firstId = duplicate[2], matched = 0 } end
  end
end

local function check_publish(burst, targets, reserved)
  local options = burst[2]
  if options.copy or options.promised then return nil end
  if options.missing then return refusal('missing', options.missing) end
  if options.topic and not Rules.may_create('topic', options.topic) then
    return refusal('missing', 'topic:' .. options.topic)
  end
  -- With no rules, what holds for one topic holds for all.
  for _, topic in ipairs(Host.state.rulesVersion > 0 and options.topics or NONE) do
    if not Rules.may_create('topic', topic) then return refusal('missing', 'topic:' .. topic) end
  end
  return options.retain and Retaining.check(burst, targets, reserved)
end

local function list_in(targets, list, mailbox)
  targets[list] = targets[list] or {}
  table.insert(targets[list], mailbox)
end

-- Returns the refusal, if there is one. `reserved` has the `counts` and `bytes` that the transaction's earlier bursts
-- need, by address, and its `last` burst.
local function add_target(targets, mailbox, burst, reserved)
  local options, count, bytes = burst[2] or NONE, targets.count, targets.bytes
  local keyed = Settings.of(mailbox).lastValueKey
  if options.replaces and not (keyed or options.promised) then return refusal('not-last-value', mailbox.address) end
  if reserved then
    count, bytes = count + (reserved.counts[mailbox.address] or 0), bytes + (reserved.bytes[mailbox.address] or 0)
  end
  -- A summary is opened only if it lacks room for the burst without its replacements.
  if keyed and (reserved and mailbox.streams or Limits.check(mailbox, count, bytes, options.limits)) then
    mailbox = Mailbox.edit(mailbox.address)
    -- A summary may have had the settings from before a new rule.
    keyed = Settings.of(mailbox).lastValueKey
    local fewer, fewer_bytes = LastValue.room_made(mailbox, keyed and { unpack(burst, FIRST_RUN) } or NONE)
    count, bytes = count - fewer, bytes - fewer_bytes
  end
  if reserved and burst ~= reserved.last then
    reserved.counts[mailbox.address], reserved.bytes[mailbox.address] = count, bytes
  end
  local refused, discards = Limits.check(mailbox, count, bytes, options.limits)
  -- A subscription that would not outlive its consumers must not hold up the publisher.
  local overflows = refused and (Mailbox.details(mailbox).definition or NONE).durable == false
  if not refused or options.promised and not overflows then
    targets[#targets + 1] = mailbox
    if discards then list_in(targets, 'discarding', mailbox) end
    if keyed then targets.keyed = true end
    -- Such a mailbox has a copy of its own, unless it is owed one.
    if keyed and mailbox.streams then targets.memory = targets.memory + targets.bytes end
    return nil
  end
  if not overflows then return refused end
  list_in(targets, 'overflowed', Mailbox.edit(mailbox.address))
end

-- Returns the mailboxes that will take the burst, with its `count`, `bytes` and the `memory` that it needs.
-- Or else it returns nil and the outcome: a refusal, or that of an earlier message with one of its duplicate keys.
function Burst.check(burst, reserved)
  local addresses, options, seen = burst[1], burst[2] or NONE, reserved and reserved.keys
  -- The `nil` makes room for the first mailbox, so that the table need not grow.
  local targets = { nil, count = 0, bytes = 0, memory = 0, wide = options.wide }
  for at = FIRST_RUN, #burst do
    local ends, duplicates = burst[at][2], burst[at][6]
    local length = ends[#ends]
    targets.count, targets.bytes = targets.count + #ends, targets.bytes + length - ENVELOPE_HEAD_BYTES * #ends
    local stored = min(length * #addresses, max(length, BUNDLE_FROM_BYTES))
    targets.memory = targets.memory + stored + ENTRY_OVERHEAD * #addresses
    if options.plain then
      for _ in pairs(options.plain) do targets.memory = targets.memory + length + ENTRY_OVERHEAD end
    end
    if duplicates then seen, targets.keys = seen or {}, true end
    local first = duplicates and first_outcome(duplicates, seen)
    if first then return nil, first end
  end
  local refused = options.published and check_publish(burst, targets, reserved)
    or options.history and Recording.check(options.topic, targets)
  if refused and not options.promised then return nil, refused end

  if options.wide then Owed.summarize(addresses) elseif #addresses > 1 then Records.load(addresses) end
  for index = 1, #addresses do
    local mailbox, too_many = options.wide and Owed.summary(addresses[index]), nil
    if not mailbox then mailbox, too_many = Queues.use(addresses[index]) end
    refused = mailbox and add_target(targets, mailbox, burst, reserved)
      or not mailbox and not options.published and (too_many or refusal('missing', addresses[index]))
    if refused then return nil, refused end
  end
  if options.promised then return targets end
  if options.mandatory and #targets == 0 and not options.plain then return nil, refusal('unmatched') end
  if #targets * targets.count > MOST_COPIES then return nil, refusal('copies', nil, MOST_COPIES) end
  return targets
end

-- Whether storing the runs as they are would make a mailbox that discards or replaces take an older message for a
-- newer one.
function Burst.hides_age(burst, targets)
  for at = FIRST_RUN + 1, (targets.discarding or targets.keyed) and #burst or 0 do
    if burst[at][1] ~= burst[FIRST_RUN][1] then return true end
  end
  return false
end

function Burst.traits(options, expiries)
  if not (expiries or options.transient or options.group or options.retain) then return nil end
  local traits = { transient = options.transient, group = options.group and Group.key_of(options.group) }
  traits.closes, traits.retention = options.closes, options.retain and 'published'
  if type(expiries) ~= 'table' then
    traits.expiry = expiries or nil
    return traits
  end
  traits.expiry, traits.expiries = math.huge, expiries
  for _, expiry in ipairs(expiries) do
    if expiry > 0 and expiry < traits.expiry then traits.expiry = expiry end
  end
  return traits
end

-- Appends a run to the mailboxes that have a `lastValueKey`, and returns the others.
local function append_keyed(targets, run, options)
  local others, opened, by_setting = { wide = targets.wide }, {}, {}
  for _, target in ipairs(targets) do
    local mailbox = Mailbox.opened(target.address) or target
    local setting, list = Settings.of(mailbox).lastValueKey, others
    if setting and mailbox.streams then
      list = opened
    elseif setting then
      by_setting[setting] = by_setting[setting] or { wide = true }
      list = by_setting[setting]
    end
    list[#list + 1] = mailbox
  end
  for setting, summaries in pairs(by_setting) do
    LastValue.owe(summaries, setting, run, Burst.traits(options, run[5]) or {}, options.deliverAt)
  end
  for _, mailbox in ipairs(opened) do
    local traits = Burst.traits(options, run[5]) or {}
    LastValue.append(Mailbox.edit(mailbox.address), run, traits, options.deliverAt, options.limits)
  end
  return others
end

local function write(burst, targets)
  local options, matched = burst[2] or NONE, #targets
  for at = FIRST_RUN, #burst do
    local run = burst[at]
    local bytes, label = Burst.body(run)
    local mailboxes = targets.keyed and append_keyed(targets, run, options) or targets
    local bundle = #mailboxes > 0
      and Append.run(mailboxes, run[1], run[2], Burst.traits(options, run[5]), bytes, label, options.deliverAt)
    if targets.kept then Recording.append(options, run, bundle or nil, bytes, label) end
    if options.plain then matched = #targets + Plain.publish(options, #run[2], run[5], bytes) end
  end
  if options.retain then Retaining.store(burst, targets) end
  for _, mailbox in ipairs(targets.discarding or NONE) do
    if mailbox.streams then
      mailbox.trimTo = options.limits or NONE
      Mailbox.want_dispatch(mailbox)
    else
      Owed.trim_with(mailbox.address, Overflow.subject(mailbox.address, options.limits or NONE))
    end
  end
  for _, mailbox in ipairs(targets.overflowed or NONE) do
    Mailbox.count(mailbox, 'discarded', targets.count)
    table.insert(Burst.overflowed, mailbox)
  end
  if options.copy then return matched end
  matched = matched + (options.elsewhere or 0)
  local unmatched = matched == 0 and not targets.kept
  Host.count(not options.published and 'queued' or unmatched and 'unmatched' or 'published', targets.count)
  return matched
end

-- Stores a burst that has been checked. Returns how many queues or subscriptions it reached, or the refusal that says
-- that the outcome is unknown.
function Burst.store(burst, targets)
  local outcome = attempt(write, burst, targets)
  if targets.keys then
    Burst.each_duplicate(burst, function(duplicate)
      local first = type(outcome) == 'table' and outcome or { firstId = duplicate[2], matched = outcome }
      Duplicates.remember(duplicate[1], first, duplicate[3])
    end)
  end
  return outcome
end

return Burst
