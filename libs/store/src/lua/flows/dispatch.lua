-- Ready messages go to consumers with credit: highest priority first, and oldest first within one.
local Choosy = require('flows.choosy')
local Cold = require('flows.cold')
local Expiry = require('flows.expiry')
local HandOut = require('flows.hand-out')
local Lone = require('flows.lone')
local Pool = require('flows.pool')
local Throttle = require('flows.throttle')
local Watch = require('flows.watch')
local Reading = require('log.reading')
local Run = require('log.run')
local Stubs = require('log.stubs')
local Thaws = require('log.thaws')
local Chores = require('records.chores')
local Consumer = require('records.consumer')
local Mailbox = require('records.mailbox')
local Replay = require('records.replay')
local Settings = require('records.settings')

local Dispatch = {}

-- A run may hold one message or many, so each read takes twice as many as the one before, up to this.
local MOST_RUNS = 64

local function can_deal(pool)
  return pool[1] and pool.allowance > 0 and budget.bytes > 0
end

-- A deck is a flat list, { run, piece, run, piece, ... }, of ready pieces that any consumer may have. `top` is the
-- index of the next run, and `left` counts the messages. The pool has the consumers with credit.
local function give_from(deck, pool, consumer, most)
  local given = 0
  while given < most and deck.left > 0 and consumer.sentBytes < consumer.byteLimit do
    local count, rest = HandOut.give(deck[deck.top], deck[deck.top + 1], consumer, most - given)
    if rest then deck[deck.top + 1] = rest else deck.top = deck.top + 2 end
    given, deck.left = given + count, deck.left - count
  end
  pool.allowance = pool.allowance - given
  return given
end

local function deal_deck(deck, pool)
  while deck.left > 0 and can_deal(pool) do
    local count = min(deck.left, pool.allowance)
    if pool[2] and count > 1 and pool.policy == 'least-loaded' then
      Pool.share(pool, count, function(consumer, share) give_from(deck, pool, consumer, share) end)
    else
      local consumer = Pool.next(pool)
      local share = pool[2] and 1 or min(count, Consumer.credit(consumer))
      Pool.served(pool, consumer, give_from(deck, pool, consumer, share))
    end
  end
end

local function look_at(run, deck, pool)
  Run.open(run)
  if run.header.expiry or run.header.transient then Expiry.clean(run) end
  local pieces, at = Run.pieces(run), 1
  while pieces[at] do
    local piece = pieces[at]
    if piece.state == 'ready' and (run.header.group or piece.avoids) then
      deal_deck(deck, pool)
      Choosy.deal(pool, run, piece)
      while pieces[at] ~= piece do at = at + 1 end
    elseif piece.state == 'ready' then
      local size = #deck
      deck[size + 1], deck[size + 2], deck.left = run, piece, deck.left + piece.to - piece.from + 1
    end
    at = at + 1
  end
end

-- Deals from the runs, and returns the number of the last message that it has looked at. Messages with a number above
-- `gate` are left until a consumer with a selector has had its turn; see `Watch.gate`.
local function deal_runs(runs, pool, gate)
  local deck, mailbox, reached = { false, false, top = 3, left = 0 }, runs[1].mailbox, 0
  for index = 1, #runs do
    local run = runs[index]
    if run.last > gate then
      pool.gated, reached = true, math.huge
      break
    end
    look_at(run, deck, pool)
    reached = run.last
    if deck.left >= min(pool.credit, pool.allowance) or mailbox.rewound or exhausted() then break end
  end
  deal_deck(deck, pool)
  return reached
end

local function before(stub, runs)
  local earlier = {}
  for index = 1, #runs do earlier[index] = runs[index].last < stub.from and runs[index] or nil end
  return earlier
end

-- Returns false where the call's budget of work ran out first. To keep the order, it stops at a stub with ready
-- messages, and asks for them to be brought back from the cold store.
local function deal_stream(stream, pool, gate)
  local mailbox, after = stream.mailbox, 0
  local count, stub = stream.fresh and MOST_RUNS or 2, stream.frozen and Stubs.next(stream, 0, 'offers')
  while after < stream.last and mailbox.ready > 0 and pool[1] and pool.allowance > 0 do
    if exhausted() then return false end
    local runs = Reading.for_dispatch(stream, after, count)
    if stub then runs = before(stub, runs) end
    if #runs == 0 then break end
    after, count = deal_runs(runs, pool, gate), min(2 * count, MOST_RUNS)
    if mailbox.rewound then after, count, mailbox.rewound = 0, 2, nil end
  end
  if stub and pool[1] and pool.allowance > 0 then
    Thaws.need(stub)
    mailbox.awaitsThaw, after = true, stub.from
  end
  if stub and after > 0 then Cold.read_ahead(stub, after) end
  return budget.bytes > 0
end

local function deal(mailbox, pool, gate)
  local streams = Replay.open_streams(mailbox)
  repeat
    local woken = mailbox.blockedGroups > 0 and Choosy.wake_blocked(pool)
    if mailbox.rewound then mailbox.rewound = nil end
    if mailbox.awaitsThaw then mailbox.awaitsThaw = nil end
    for index = 1, #streams do
      if not deal_stream(streams[index], pool, gate) then return false end
      if mailbox.awaitsThaw then break end
    end
  until not (woken and can_deal(pool))
  -- A partial pool has only some of the consumers. The others may have credit, so dispatch is not done.
  return not (pool.partial and not pool[1] and mailbox.ready > 0 and pool.allowance > 0)
end

-- Returns false where more could be dispatched in another call. With `at_once`, no message is held back for a
-- consumer with a selector.
function Dispatch.run(mailbox, at_once)
  if mailbox.ready == 0 or mailbox.consumers == 0 or mailbox.paused then return true end
  if exhausted() then return false end
  spend(1)
  local settings = Settings.of(Mailbox.touch(mailbox))
  local allowance, limited = Throttle.allowance(mailbox, settings)
  if mailbox.ready == 1 and not limited and Lone.hand_over(mailbox) then return true end
  if mailbox.watched and allowance > 0 then Throttle.notice_allowance(mailbox) end
  if mailbox.watched then Watch.notify(mailbox) end

  local pool, gate, gate_ends = Pool.open(mailbox, settings.dispatch), math.huge, nil
  pool.allowance = allowance
  if mailbox.watched and pool[1] and not at_once then gate, gate_ends = Watch.gate(mailbox, pool[1]) end
  local done = deal(mailbox, pool, gate)
  if pool.gated then Chores.add('dispatch', mailbox.address, gate_ends) end
  if limited then Throttle.charge(mailbox, settings, allowance - pool.allowance) end
  if mailbox.watched then Watch.notify(mailbox) end
  -- Pre-acknowledged messages use up the allowance and are never in flight, so no settlement will renew it.
  local renewed = limited and pool.allowance == 0 and pool[1] and Throttle.allowance(mailbox, settings) > 0
  if renewed and done then return Dispatch.run(mailbox, at_once) end
  return done
end

return Dispatch
