-- A wide publish or commit does not open its mailboxes. It checks their summaries, and records the copies that each is
-- owed. A mailbox takes those before anything else can read or change it, and a chore opens each one soon.
-- A copy is a list of priority, id, last number, packed header, value, count, bytes and time of delivery.
-- `Host.state.owed` counts the mailboxes that have such a record.
local Chores = require('records.chores')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Records = require('records.records')

local Owed = {}

-- A debt is its latest `copy` and the debt `before` that, so the mailboxes that are owed the same copies share one.
local NOTHING = { count = 0, bytes = 0 }

-- By address, this call's `summaries`, `debts` and the subjects of its `trims`.
-- Where earlier calls have left any, the `stored` debts by their text.
local seen
per_call(function() seen = nil end)

local function begin()
  seen = seen or { summaries = {}, debts = {}, trims = {}, stored = Host.state.owed and {} }
end

local function extended(debt, copy)
  return { before = debt, copy = copy, count = debt.count + copy[6], bytes = debt.bytes + copy[7] }
end

local function debt_of(address)
  if seen.debts[address] then return seen.debts[address] end
  local packed = seen.stored and Records.get('owed:' .. address)
  if not packed then return NOTHING end
  if not seen.stored[packed] then
    local debt = NOTHING
    for _, copy in ipairs(unpacked(packed)) do debt = extended(debt, copy) end
    seen.stored[packed] = debt
  end
  return seen.stored[packed]
end

local function copies_in(debt)
  local copies = {}
  while debt.copy do copies[#copies + 1], debt = debt.copy, debt.before end
  for low = 1, #copies / 2 do
    local high = #copies + 1 - low
    copies[low], copies[high] = copies[high], copies[low]
  end
  return copies
end

local function count_mailboxes(change)
  local owed = (Host.state.owed or 0) + change
  Host.set('owed', owed > 0 and owed or nil)
end

-- As `Mailbox.summary`, with what the mailbox is owed counted as ready. Nil where this call has opened it.
function Owed.summary(address)
  if Mailbox.opened(address) ~= nil then return nil end
  begin()
  local summary = seen.summaries[address]
  if summary then return summary end
  summary = Mailbox.summary(address)
  if not summary then return nil end
  local debt = debt_of(address)
  summary.ready, summary.bytes = summary.ready + debt.count, summary.bytes + debt.bytes
  seen.summaries[address] = summary
  return summary
end

-- Owes the copy to each of the `mailboxes` that is still only a summary. Returns the others, opened.
function Owed.add(mailboxes, copy)
  local opened, after, first_debts = {}, {}, 0
  for index = 1, #mailboxes do
    local summary = mailboxes[index]
    local address = summary.address
    local mailbox = Mailbox.opened(address)
    if mailbox then
      opened[#opened + 1] = Mailbox.touch(mailbox)
    else
      local debt = debt_of(address)
      after[debt] = after[debt] or extended(debt, copy)
      seen.debts[address], summary.ready, summary.bytes = after[debt], summary.ready + copy[6], summary.bytes + copy[7]
      if debt == NOTHING then first_debts = first_debts + 1 end
    end
  end
  if first_debts > 0 then count_mailboxes(first_debts) end
  return opened
end

-- Makes the chore that opens the mailbox a `trim`, with this subject.
function Owed.trim_with(address, subject)
  seen.trims[address] = subject
end

-- Calls `take` with the mailbox and each copy that it is owed, oldest first. They stay owed if that fails.
function Owed.pay(mailbox, take)
  begin()
  local address = mailbox.address
  local debt = debt_of(address)
  if debt == NOTHING then return end
  for _, copy in ipairs(copies_in(debt)) do take(mailbox, unpack(copy)) end
  seen.debts[address] = nil
  Records.put('owed:' .. address, false)
  count_mailboxes(-1)
end

function Owed.save()
  if not seen then return end
  local dispatches, trims = {}, {}
  for address, debt in pairs(seen.debts) do
    debt.packed = debt.packed or pack(copies_in(debt))
    Records.put('owed:' .. address, debt.packed)
    if not seen.trims[address] then dispatches[#dispatches + 1] = address end
  end
  for _, subject in pairs(seen.trims) do trims[#trims + 1] = subject end
  if dispatches[1] then Chores.add_all('dispatch', dispatches, NOW) end
  if trims[1] then Chores.add_all('trim', trims, NOW) end
end

return Owed
