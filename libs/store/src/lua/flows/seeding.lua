-- An unshared subscription is seeded with retained values. Its consumer's node reads them, and brings as many as the
-- consumer has credit for. From then on they are ordinary messages of the mailbox.
--
-- Reading and seeding are separate calls, so a topic may be updated in between. While it is seeded, a mailbox therefore
-- keeps a set of the topics whose updates it got, and takes no retained value of those. So none follows a newer one.
--
-- A new subscription gets them ahead of all else: its consumer counts as `selective`, which dispatch passes over, and
-- claims each value as it comes. `details.seedAfter` is the node's cursor, from which the next consumer would go on.
local Key = require('base.keys')
local Append = require('flows.append')
local Claim = require('flows.claim')
local Limits = require('flows.limits')
local Throttle = require('flows.throttle')
local Consumer = require('records.consumer')
local Group = require('records.group')
local Mailbox = require('records.mailbox')
local PreparedPublishes = require('records.prepared-publishes')
local Retained = require('records.retained')
local Routes = require('records.routes')
local Settings = require('records.settings')

local Seeding = {}

local RUN_BYTES = 64 * 1024

local function updated_in(mailbox)
  return Key.updated .. mailbox.serial
end

function Seeding.begin(mailbox)
  -- A consumer that left while it was sent values again has left its set behind.
  if not Mailbox.details(mailbox).seedAfter then call('UNLINK', updated_in(mailbox)) end
  -- No topic has the empty name, which only makes the set exist.
  call('SADD', updated_in(mailbox), '')
end

function Seeding.notice_update(mailboxes, topic)
  for first = 1, #mailboxes, 100 do
    local keys = {}
    for index = first, min(first + 99, #mailboxes) do keys[#keys + 1] = updated_in(mailboxes[index]) end
    for _, key in ipairs(call('EXISTS', unpack(keys)) > 0 and keys or NONE) do
      if call('EXISTS', key) == 1 then call('SADD', key, topic) end
    end
  end
end

-- To be called as a subscription is made.
function Seeding.prepare(mailbox, definition)
  if definition.shared or definition.temporary then return end
  if not (Retained.any() or PreparedPublishes.any() or Routes.is_far(definition)) then return end
  Mailbox.edit_details(mailbox).seedAfter = ''
  Seeding.begin(mailbox)
end

function Seeding.finish(mailbox, consumer)
  call('UNLINK', updated_in(mailbox))
  if not Mailbox.details(mailbox).seedAfter then return end
  Mailbox.edit_details(mailbox).seedAfter = nil
  if consumer then consumer.selective, consumer.changed = nil, true end
  Mailbox.want_dispatch(mailbox)
end

-- To be called as a consumer attaches. Returns what its node needs to seed the mailbox, if it is to.
function Seeding.attach(consumer, wanted)
  local details = Mailbox.details(consumer.mailbox)
  if not details.seedAfter or consumer.selective then return nil end
  if wanted.retained == false then return Seeding.finish(consumer.mailbox) end
  consumer.selective = true
  return { cursor = details.seedAfter ~= '' and details.seedAfter or nil, definition = details.definition }
end

-- How many more messages and bytes it may be seeded with now. Values in flight take at most half of the mailbox's
-- limits, which leaves the rest for what is published meanwhile.
local function room_of(consumer)
  local mailbox = consumer.mailbox
  local max_depth, max_bytes = Limits.of(mailbox)
  local allowance = mailbox.paused and 0 or Throttle.allowance(mailbox, Settings.of(mailbox))
  return min(allowance, Consumer.credit(consumer), math.ceil(max_depth / 2) - mailbox.inFlight),
    min(consumer.byteLimit - consumer.sentBytes, max_bytes / 2 - mailbox.heldBytes)
end

local function joins(run, value)
  return run and run.priority == value.priority and run.expiry == value.expiry and run.group == value.group
    and #run.ends < RUN_MESSAGES and run.ends[#run.ends] < RUN_BYTES
end

local function add_to(runs, value, body)
  local run = runs[#runs]
  if not joins(run, value) then
    run = { priority = value.priority, expiry = value.expiry, group = value.group, ends = {}, bodies = {} }
    runs[#runs + 1] = run
  end
  local at = #run.ends
  run.ends[at + 1], run.bodies[at + 1] = (run.ends[at] or 0) + #body, body
end

local function append(consumer, run)
  local mailbox, numbers = consumer.mailbox, {}
  local traits = { retention = 'stored', expiry = run.expiry, group = run.group and Group.key_of(run.group) }
  Append.run({ mailbox }, run.priority, run.ends, traits, table.concat(run.bodies))
  for index = 1, #run.ends do numbers[index] = mailbox.lastNumber - #run.ends + index end
  if consumer.selective then Claim.messages(consumer, run.priority, numbers) end
end

-- `PackedSeed` says what each of the values has. Returns how many it has dealt with.
function Seeding.give(consumer, values)
  -- A seek has ended the seeding.
  if call('EXISTS', updated_in(consumer.mailbox)) == 0 then return #values end
  local mailbox, runs, dealt, count, bytes = consumer.mailbox, {}, 0, room_of(consumer)
  while dealt < #values and count > 0 and bytes > 0 do
    dealt = dealt + 1
    local value = values[dealt]
    if call('SISMEMBER', updated_in(mailbox), value.topic) == 0 then
      add_to(runs, value, ARGV[value.body])
      count, bytes = count - 1, bytes - #ARGV[value.body] + ENVELOPE_HEAD_BYTES
    end
  end
  for _, run in ipairs(runs) do append(consumer, run) end
  if consumer.selective and dealt > 0 then Mailbox.edit_details(mailbox).seedAfter = values[dealt].cursor end
  return dealt
end

return Seeding
