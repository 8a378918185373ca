-- Chores that go through every mailbox, in order of address. Each keeps its place in the host's record.
local Key = require('base.keys')
local Cold = require('flows.cold')
local Expiry = require('flows.expiry')
local Warmth = require('flows.warmth')
local Walk = require('log.walk')
local Chores = require('records.chores')
local History = require('records.history')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Records = require('records.records')
local Settings = require('records.settings')

local Rounds = {}

-- Each gets a mailbox and its position there, and returns the position to continue from, if there is more to do.
local Visits = {}

-- After Redis has restarted, discards the non-persistent messages from before.
function Visits.discarding(mailbox, position)
  if mailbox.transient == 0 then return nil end
  return Walk.over(mailbox, position or Walk.start(mailbox), Expiry.clean, Cold.discard_outdated)
end

-- After a change of settings, a mailbox may be throttled less than before, have an idle expiry, or have to go cold.
-- A history may have other limits.
function Visits.reviewing(mailbox)
  if History.topic_of(mailbox) then return History.want_trim(mailbox) end
  local before = mailbox.overrides
  Settings.of(mailbox)
  if mailbox.overrides ~= before then Mailbox.want_second_look(Mailbox.touch(mailbox)) end
  -- After the round, a wide publish would have to open each mailbox that has an older version of the rules.
  Records.put(mailbox.address, Mailbox.packed(mailbox))
  if mailbox.bytes >= Warmth.STEP then Warmth.weigh(mailbox) end
end

-- One that is under way is finished first, and then made `again`, so that frequent changes cannot starve the last
-- mailboxes. `since` is the time of the oldest change that has yet to reach them all.
function Rounds.start(name)
  local progress = Host.set(name, Host.state[name] or { after = '-', since = NOW })
  if progress.address then progress.again = progress.again or NOW end
  Chores.add('round', name)
end

-- Returns whether the round has finished.
function Rounds.continue(name)
  local progress = Host.set(name, Host.state[name])
  while not exhausted() do
    local address = call('ZRANGE', Key.mailboxes, progress.after, '+', 'BYLEX', 'LIMIT', 0, 1)[1]
    if not address then return not Host.set(name, progress.again and { after = '-', since = progress.again }) end
    progress.position = Visits[name](Mailbox.find(address), progress.address == address and progress.position or nil)
    progress.address = address
    if not progress.position then progress.after = '(' .. address end
    spend(2)
  end
  return false
end

return Rounds
