-- The deliveries that prepared work or an instalment will settle stay in flight under a holder that is no consumer.
-- So nothing that befalls their consumer can return them before the verdict. A settlement is as in `flows/commit.lua`.
local Recall = require('flows.recall')
local Return = require('flows.return')
local Settle = require('flows.settle')
local Pieces = require('log.pieces')
local Run = require('log.run')
local Consumer = require('records.consumer')
local Mailbox = require('records.mailbox')
local Reservations = require('records.reservations')

local Pinning = {}

Pinning.HOLDER = 'prepared'

-- Returns when the first of their leases ends, if they have any.
local function pin(consumer, ranges)
  local lease_ends
  Settle.each_held(consumer, ranges, function(run, piece)
    if piece.dueAt then lease_ends = min(lease_ends or piece.dueAt, piece.dueAt) end
    piece.holder, piece.dueAt = Pinning.HOLDER, false
    Consumer.hold(consumer, -Pieces.size(piece))
    Run.edit(run)
  end)
  return lease_ends
end

-- `consumers` has that of each settlement.
function Pinning.pin(settlements, consumers)
  for index, settlement in ipairs(settlements) do
    settlement.serial, settlement.leaseEnds = consumers[index].mailbox.serial, pin(consumers[index], settlement[3])
  end
end

-- The reservation that keeps the mailboxes here, and the consumers' records in being.
function Pinning.need(settlements)
  local addresses = {}
  for index, settlement in ipairs(settlements) do
    addresses[2 * index - 1], addresses[2 * index] = settlement[1], Reservations.holder(settlement[2])
  end
  return { addresses, 0, 0 }
end

-- Gives the deliveries back to their consumer. Returns that, or a stand-in where it has gone meanwhile.
local function unpin(mailbox, settlement)
  local consumer = Consumer.edit(mailbox.address, settlement[2])
  Settle.each_held({ id = Pinning.HOLDER, mailbox = mailbox }, settlement[3], function(run, piece)
    piece.holder, piece.dueAt = settlement[2], settlement.leaseEnds or false
    if consumer then Consumer.hold(consumer, Pieces.size(piece)) end
    Run.edit(run)
  end)
  return consumer or { id = settlement[2], mailbox = mailbox, evicted = true }
end

local function settle(settlement)
  local mailbox, outcome = Mailbox.edit(settlement[1]), settlement[4]
  if not mailbox or mailbox.serial ~= settlement.serial then return end
  local consumer = unpin(mailbox, settlement)
  if outcome and consumer.evicted then outcome.recall = nil end
  Settle.apply(consumer, settlement[3], outcome)
end

-- With `attended`, the consumer's node knows that the work is off, and will return the deliveries itself.
local function undo(settlement, attended)
  local mailbox, ranges = Mailbox.edit(settlement[1]), {}
  if not mailbox or mailbox.serial ~= settlement.serial then return end
  local consumer = unpin(mailbox, settlement)
  if not consumer.evicted and (attended or consumer.leaseMs) then return end
  Settle.each_held(consumer, settlement[3], function(run, piece)
    local at = #ranges
    ranges[at + 1], ranges[at + 2], ranges[at + 3] = run.stream.priority, piece.from, piece.to
    Return.piece(run, piece, { seen = true })
  end)
  if not consumer.evicted then Recall.notify(consumer, ranges) end
end

-- `verdict` is as for `Spanning.finish`.
function Pinning.finish(settlements, verdict)
  for _, settlement in ipairs(settlements) do
    if verdict == 'commit' then settle(settlement) else undo(settlement, verdict == 'abort') end
  end
end

return Pinning
