-- A wide publish or commit does not open its mailboxes. It checks their summaries, and records the copies that each is
-- owed. A mailbox takes those before anything else can read or change it, and a chore opens each one soon.
-- A copy is a list of priority, id, last number, packed header, value, count, bytes and time of delivery.
-- `Host.state.owed` counts the mailboxes that are owed any.
local Key = require('base.keys')
local Chores = require('records.chores')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Records = require('records.records')
local Reservations = require('records.reservations')

local Owed = {}

-- A debt is its latest `copy` and the debt `before` that, so the mailboxes that are owed the same copies share one.
-- It is `stored` if an earlier call left it.
local NOTHING = { count = 0, bytes = 0, stored = true }

-- This call's `summaries` and the subjects of its `trims`, by address. `debtors` lists the summaries whose debts have
-- grown, and `paid` the addresses that have none left. Where earlier calls have left debts, `stored` has them by text.
local seen
per_call(function() seen = nil end)

local function begin()
  seen = seen or { summaries = {}, trims = {}, debtors = {}, paid = {}, stored = Host.state.owed and {} }
end

local function extended(debt, copy)
  return { before = debt, copy = copy, count = debt.count + copy[6], bytes = debt.bytes + copy[7] }
end

local function debt_from(packed)
  if not packed then return NOTHING end
  if not seen.stored[packed] then
    local debt = NOTHING
    for _, copy in ipairs(unpacked(packed)) do debt = extended(debt, copy) end
    seen.stored[packed], debt.stored = debt, true
  end
  return seen.stored[packed]
end

local function copies_in(debt)
  local copies = { debt.copy }
  while debt.before.copy do copies[#copies + 1], debt = debt.before.copy, debt.before end
  for low = 1, #copies / 2 do
    local high = #copies + 1 - low
    copies[low], copies[high] = copies[high], copies[low]
  end
  return copies
end

-- Reads the summaries of those mailboxes that this call has not looked at, with what each is owed counted in.
function Owed.summarize(addresses)
  begin()
  local summaries, unread = seen.summaries, {}
  for index = 1, #addresses do
    local address = addresses[index]
    if not summaries[address] and Mailbox.opened(address) == nil then unread[#unread + 1] = address end
  end
  local records = #unread == 1 and { Records.get(unread[1]) } or values_in(Key.records, unread)
  local debts = seen.stored and values_in(Key.owed, unread) or NONE
  Reservations.load(unread)
  for index = 1, #unread do
    local summary, debt = Mailbox.summary(unread[index], records[index]), debt_from(debts[index])
    if summary then
      summary.debt, summary.depth, summary.bytes = debt, summary.depth + debt.count, summary.bytes + debt.bytes
      summaries[unread[index]] = summary
    end
  end
end

-- To be called after `summarize`. Nil where the mailbox has been opened, or must be.
function Owed.summary(address)
  return Mailbox.opened(address) == nil and seen.summaries[address] or nil
end

-- Owes the copy to each of the `mailboxes` that is still only a summary. Returns the others, opened.
function Owed.add(mailboxes, copy)
  local opened, after, debtors, first_debts = {}, {}, seen.debtors, 0
  for index = 1, #mailboxes do
    local summary = mailboxes[index]
    local mailbox, debt = Mailbox.opened(summary.address), summary.debt
    if mailbox then
      opened[#opened + 1] = Mailbox.touch(mailbox)
    else
      after[debt] = after[debt] or extended(debt, copy)
      summary.debt, summary.depth, summary.bytes = after[debt], summary.depth + copy[6], summary.bytes + copy[7]
      if debt.stored then debtors[#debtors + 1] = summary end
      if debt == NOTHING then first_debts = first_debts + 1 end
    end
  end
  if first_debts > 0 then Host.tally('owed', first_debts) end
  return opened
end

-- Has the mailbox opened by the chore `trim`, with this subject.
function Owed.trim_with(address, subject)
  seen.trims[address] = subject
end

-- Calls `take` with the mailbox and each copy that it is owed, oldest first. They stay owed if that fails.
function Owed.pay(mailbox, take)
  begin()
  local address = mailbox.address
  local summary = seen.summaries[address]
  local debt = summary and summary.debt or debt_from(seen.stored and call('HGET', Key.owed, address))
  if debt == NOTHING then return end
  for _, copy in ipairs(copies_in(debt)) do take(mailbox, unpack(copy)) end
  if summary then summary.debt = NOTHING end
  table.insert(seen.paid, address)
  Host.tally('owed', -1)
end

-- The chore. It calls `open` with some of the addresses on one call's list, and returns whether none is left.
function Owed.continue(list, open)
  return Chores.work_through(Key.owing .. list, open)
end

function Owed.save()
  if not seen then return end
  local stored, untrimmed, trims, count = {}, {}, {}, 0
  for _, summary in ipairs(seen.debtors) do
    local address, debt = summary.address, summary.debt
    if debt ~= NOTHING then
      debt.packed = debt.packed or pack(copies_in(debt))
      stored[count + 1], stored[count + 2], count = address, debt.packed, count + 2
      if not seen.trims[address] then untrimmed[#untrimmed + 1] = address end
    end
  end
  call_over('HDEL', Key.owed, seen.paid)
  call_over('HSET', Key.owed, stored)
  if untrimmed[1] then
    local list = digits(Host.next('serial'))
    call_over('RPUSH', Key.owing .. list, untrimmed)
    Chores.add('owed', list)
  end
  for _, subject in pairs(seen.trims) do trims[#trims + 1] = subject end
  if trims[1] then Chores.add_all('trim', trims, NOW) end
end

return Owed
