-- The setting `lastValueKey`: a message that is sent to such a mailbox replaces the waiting one with the same key.
-- Only the store knows a mailbox's settings, so it reads the keys from the envelopes. Runs are as in `flows/burst.lua`.
local Envelope = require('base.envelope')
local Key = require('base.keys')
local Append = require('flows.append')
local Dispatch = require('flows.dispatch')
local Limits = require('flows.limits')
local State = require('flows.state')
local Pieces = require('log.pieces')
local Run = require('log.run')
local Newest = require('records.newest')
local Settings = require('records.settings')

local LastValue = {}

local ARTEMIS_KEY = '_AMQ_LVQ_NAME'
local KEY_LENGTH = 24

local function body_of(run)
  run.bytes = run.bytes or type(run[3]) == 'number' and ARGV[run[3]] or call('GET', Key.staged .. run[3])
  return run.bytes
end

-- A digest of each message's key, or false where it has none. The setting is part of it, since that may change.
local function keys_in(run, setting)
  run.keys = run.keys or {}
  if run.keys[setting] then return run.keys[setting] end
  local keys, ends = {}, run[2]
  for index = 1, #ends do
    local properties = Envelope.properties(body_of(run), (ends[index - 1] or 0) + ENVELOPE_HEAD_BYTES + 1)
    local value = properties[setting] or properties[ARTEMIS_KEY]
    keys[index] = value and redis.sha1hex(setting .. '\n' .. value):sub(1, KEY_LENGTH) or false
  end
  run.keys[setting] = keys
  return keys
end

-- The run and the piece that have a message, if it is ready or scheduled.
local function waiting(mailbox, priority, number)
  local run = Run.with_message(mailbox, priority, number)
  local piece = run and Pieces.between(Run.pieces(run), number, number)[1]
  if piece and not piece.holder then return run, piece end
end

local function replace(mailbox, priority, number)
  local run, piece = waiting(mailbox, priority, number)
  if run then State.remove(run, Pieces.narrow(run.pieces, piece, number, number), 'replaced') end
end

local function message_at(place)
  return place % 10, math.floor(place / 10)
end

local function waiting_bytes(mailbox, key)
  local place = Newest.places(mailbox, { key })[1]
  if not place then return nil end
  local priority, number = message_at(place)
  local run = waiting(mailbox, priority, number)
  return run and Run.bytes(run, number, number)
end

-- How many messages, and how many bytes, the runs would replace.
function LastValue.room_made(mailbox, runs)
  local count, bytes, sizes = 0, 0, {}
  for _, run in ipairs(runs) do
    for index, key in ipairs(keys_in(run, Settings.of(mailbox).lastValueKey)) do
      local size = key and (sizes[key] or waiting_bytes(mailbox, key))
      if size then count, bytes = count + 1, bytes + size end
      if key then sizes[key] = run[2][index] - (run[2][index - 1] or 0) - ENVELOPE_HEAD_BYTES end
    end
  end
  return count, bytes
end

-- Records the messages of the run just appended as the newest, and returns the places of those that were.
local function take_places(mailbox, priority, keys)
  local given, changes, latest, outdated = {}, {}, {}, {}
  for index, key in ipairs(keys) do
    if key then
      local place = Newest.place(priority, mailbox.lastNumber - #keys + index)
      if latest[key] then outdated[#outdated + 1] = latest[key] else given[#given + 1] = key end
      latest[key], changes[#changes + 1], changes[#changes + 2] = place, key, place
    end
  end
  for _, place in ipairs(Newest.places(mailbox, given)) do outdated[#outdated + 1] = place or nil end
  Newest.set(mailbox, changes)
  return outdated
end

-- Appends a run, with its own `traits`, and removes what it replaces. `own_limits` are as for `Limits.of`.
function LastValue.append(mailbox, run, traits, deliver_at, own_limits)
  traits.keys = keys_in(run, Settings.of(mailbox).lastValueKey)
  Append.run({ mailbox }, run[1], run[2], traits, body_of(run), nil, deliver_at)
  local outdated = take_places(mailbox, run[1], traits.keys)
  -- A consumer that has credit misses nothing, unless the mailbox has room only for the replacements.
  if outdated[1] and not Limits.check(mailbox, 0, 0, own_limits) then Dispatch.run(mailbox) end
  for _, place in ipairs(outdated) do replace(mailbox, message_at(place)) end
end

-- As `append`, for the `summaries` of mailboxes with one `setting`. They are owed the run, and replace as they take it.
function LastValue.owe(summaries, setting, run, traits, deliver_at)
  traits.keys = keys_in(run, setting)
  Append.run(summaries, run[1], run[2], traits, body_of(run), nil, deliver_at)
end

-- Removes what the mailbox's latest run, which has these keys, replaces.
function LastValue.replace_earlier(mailbox, priority, keys)
  local outdated = take_places(mailbox, priority, keys)
  for _, place in ipairs(outdated) do replace(mailbox, message_at(place)) end
  spend(1 + 2 * #outdated)
end

-- To be called for messages that have come back from a consumer, which must not follow newer ones.
function LastValue.drop_outdated(run, from, to)
  if not Settings.of(run.mailbox).lastValueKey then return end
  local _, outdated = Newest.sort_out(run, from, to)
  for _, number in ipairs(outdated) do replace(run.mailbox, run.stream.priority, number) end
end

return LastValue
