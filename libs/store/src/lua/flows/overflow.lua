-- The overflow policy `discard-oldest`. It runs after dispatch, so a consumer that has credit misses nothing.
local Cold = require('flows.cold')
local Limits = require('flows.limits')
local State = require('flows.state')
local Warmth = require('flows.warmth')
local Pieces = require('log.pieces')
local Reading = require('log.reading')
local Run = require('log.run')
local Thaws = require('log.thaws')
local Mailbox = require('records.mailbox')

local Overflow = {}

local WAITING = { ready = true, scheduled = true }

-- Discards from the start of a piece at least one message, and up to `count` messages and `bytes`, whichever is more.
local function discard(run, piece, count, bytes)
  local to = min(piece.from + max(count, 1) - 1, piece.to)
  while to < piece.to and Run.bytes(run, piece.from, to) < bytes do to = to + 1 end
  Pieces.split(run.pieces, piece, to)
  State.remove(run, piece, 'discarded')
  spend(2)
end

-- Returns false where the oldest messages are cold, and must come back before some of them can go.
local function discard_oldest(mailbox, count, bytes)
  local run, piece = Reading.oldest(mailbox, WAITING, math.huge)
  local warm_from, stub, others_from = piece and piece.from or math.huge, Cold.oldest(mailbox)
  if not stub or warm_from < stub.from then
    discard(run, piece, count, bytes)
  elseif (count >= stub.ready + stub.scheduled or bytes >= stub.bytes) and stub.to < min(warm_from, others_from) then
    Cold.drop(stub, 'discarded')
  else
    Thaws.need(stub)
    return false
  end
  return true
end

-- Discards the oldest waiting messages until the mailbox is within its limits. Returns false where the budget ran out
-- first. `own` is as for `Limits.of`.
function Overflow.trim(mailbox, own)
  local max_depth, max_bytes, discards, max_warm = Limits.of(mailbox, own)
  while discards do
    local count, bytes = mailbox.ready + mailbox.scheduled - max_depth, mailbox.bytes - mailbox.heldBytes - max_bytes
    if count <= 0 and bytes <= 0 then break end
    if exhausted() then return false end
    -- A consumer that waits for cold messages gets its share of them first.
    if mailbox.awaitsThaw or not discard_oldest(mailbox, count, bytes) then
      Mailbox.edit_details(mailbox).trimTo = own
      break
    end
  end
  -- Where the cold store takes nothing, the oldest messages in Redis go, so that no publisher is refused.
  while discards and max_warm and 2 * mailbox.bytes >= max_warm do
    local bytes = Warmth.bytes(mailbox) - mailbox.heldBytes - Warmth.ceiling(mailbox)
    if bytes <= 0 or mailbox.ready + mailbox.scheduled <= 1 then break end
    if exhausted() then return false end
    local run, piece = Reading.oldest(mailbox, WAITING, math.huge)
    discard(run, piece, 0, bytes)
  end
  return true
end

-- The subject of the chore `trim`.
function Overflow.subject(address, own)
  return format('%s %s %s', own.maxDepth and digits(own.maxDepth) or '', own.overflow or '', address)
end

return Overflow
