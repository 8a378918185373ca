-- Work too large for one call. It is recorded here so that any node or scheduler can continue it.
-- A member of the sorted set reads "<chore> <subject>"; `lifecycle/chore-list.lua` says what each chore does.
local Key = require('base.keys')
local Host = require('records.host')

local Chores = {}

local AFTER_FAILURE_MS = 10000

function Chores.add_all(chore, subjects, time)
  local score, members = digits(time), {}
  for index = 1, #subjects do members[2 * index - 1], members[2 * index] = score, chore .. ' ' .. subjects[index] end
  for at = 1, #members, 1000 do call('ZADD', Key.chores, 'LT', unpack(members, at, min(at + 999, #members))) end
  Host.set('choresAt', min(Host.state.choresAt or time, time))
end

function Chores.add(chore, subject, time)
  Chores.add_all(chore, { subject }, time or NOW)
end

function Chores.cancel(chore, subject)
  call('ZREM', Key.chores, chore .. ' ' .. subject)
end

function Chores.due()
  return call('ZRANGE', Key.chores, '-inf', digits(NOW), 'BYSCORE')
end

-- For a chore whose items wait in a list. Returns whether all are gone. Each is taken out before `act` gets it, so one
-- that fails does not block the rest.
function Chores.work_through(key, act)
  while not exhausted() do
    local item = call('LPOP', key)
    if not item then return true end
    act(item)
    spend(1)
  end
  return false
end

-- Calls `work` with each chore whose time has come, its subject and that time, as far as the budget allows.
-- A chore stays recorded unless `work` returns true. It may return the time at which to go on.
function Chores.continue(work)
  local due = call('ZRANGE', Key.chores, '-inf', digits(NOW), 'BYSCORE', 'LIMIT', 0, 256, 'WITHSCORES')
  for at = 1, #due, 2 do
    if exhausted() then break end
    local member = due[at]
    local chore, subject = member:match('^(%S+) (.*)$')
    -- Should it fail, it is neither lost nor tried again by every call.
    call('ZADD', Key.chores, digits(NOW + AFTER_FAILURE_MS), member)
    local done = work(chore, subject, tonumber(due[at + 1]))
    if done == true then call('ZREM', Key.chores, member) else call('ZADD', Key.chores, digits(done or NOW), member) end
    spend(1)
  end
  Host.set('choresAt', tonumber(call('ZRANGE', Key.chores, 0, 0, 'WITHSCORES')[2]))
end

return Chores
