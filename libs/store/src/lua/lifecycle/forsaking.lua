-- A connection may end with more consumers than one call can detach. Each of their mailboxes then gets a record of who
-- is to leave it, by id and with the cause, and a chore. A consumer that attaches there first does that chore, so a
-- client that resumes finds its subscription free and its messages in order.
local Leaving = require('lifecycle.leaving')
local Seeking = require('lifecycle.seeking')
local Chores = require('records.chores')
local Records = require('records.records')

local Forsaking = {}

local PREFIX = 'forsaken:'
-- So many leave a mailbox whatever the budget, and a consumer that had it to itself always does.
local LEAST = 64

-- `consumers` lists ids, each followed by the address of its mailbox.
function Forsaking.put_off(consumers, cause, may_resume)
  local names, addresses = {}, {}
  for index = 1, #consumers / 2 do
    addresses[index] = consumers[2 * index]
    names[index] = PREFIX .. addresses[index]
  end
  Records.load(names)
  local by_name = {}
  for index, name in ipairs(names) do
    by_name[name] = by_name[name] or decoded(Records.get(name)) or {}
    by_name[name][consumers[2 * index - 1]] = { cause, may_resume and true or false }
  end
  for name, leavers in pairs(by_name) do Records.put(name, pack(leavers)) end
  Chores.add_all('forsake', addresses, NOW)
end

function Forsaking.detach(address, id, cause, may_resume)
  if may_resume then Seeking.await_client(address) end
  Leaving.detach(address, id, cause)
end

-- Detaches those that are to leave a mailbox, as far as the budget allows. Returns whether all have left.
function Forsaking.continue(address)
  local leavers, count = decoded(Records.get(PREFIX .. address)), 0
  if not leavers then return true end
  for id, leaving in pairs(leavers) do
    if count >= LEAST and exhausted() then break end
    leavers[id], count = nil, count + 1
    Forsaking.detach(address, id, unpack(leaving))
    spend(2)
  end
  Records.put(PREFIX .. address, next(leavers) and pack(leavers) or false)
  return not next(leavers)
end

return Forsaking
