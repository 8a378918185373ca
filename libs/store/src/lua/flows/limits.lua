-- How much a mailbox may hold. Under `reject` the limits are on all its messages. Under `discard-oldest` they are on
-- those that wait, so that a consumer which holds many and settles none costs nobody else anything.
local Warmth = require('flows.warmth')
local Run = require('log.run')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Reservations = require('records.reservations')
local Settings = require('records.settings')

local Limits = {}

-- Returns the most messages, the most bytes, whether it discards, and the most bytes in Redis if there is a cold store.
-- A sender's policy may give its `own` limits.
function Limits.of(mailbox, own)
  local settings = Settings.of(mailbox)
  local depth = own and own.maxDepth or settings.maxDepth
  return depth > 0 and depth or math.huge, settings.maxBytes,
    (own and own.overflow or settings.overflow) == 'discard-oldest', settings.maxMemoryBytes
end

-- Returns the refusal, if the mailbox cannot take that many more messages and bytes. Else it says whether it discards.
function Limits.check(mailbox, count, bytes, own)
  local max_depth, max_bytes, discards, max_warm = Limits.of(mailbox, own)
  if Host.state.prepared and not discards then
    local reserved = Reservations.at(mailbox.address)
    count, bytes = count + reserved.count, bytes + reserved.bytes
  end
  if not discards and Mailbox.depth(mailbox) + count > max_depth then
    return refusal('depth', mailbox.address, max_depth)
  end
  if (discards and 0 or mailbox.bytes) + bytes > max_bytes then return refusal('bytes', mailbox.address, max_bytes) end
  return max_warm and not discards and 2 * mailbox.bytes >= max_warm and Warmth.check(mailbox, bytes) or nil, discards
end

-- The messages and bytes that an operator can move into a mailbox. A move never makes it discard others.
function Limits.room(mailbox)
  local reserved, max_depth, max_bytes = Reservations.at(mailbox.address), Limits.of(mailbox)
  return min(max_depth, 2 ^ 50) - Mailbox.depth(mailbox) - reserved.count, max_bytes - mailbox.bytes - reserved.bytes
end

-- How many messages of a piece fit into `target`. The room of one that is elsewhere is taken up by them.
function Limits.fitting(target, run, piece)
  local room = target.room or { Limits.room(target) }
  local count = max(min(piece.to - piece.from + 1, room[1]), 0)
  while count > 0 and Run.bytes(run, piece.from, piece.from + count - 1) > room[2] do count = count - 1 end
  if count > 0 then room[1], room[2] = room[1] - count, room[2] - Run.bytes(run, piece.from, piece.from + count - 1) end
  return count
end

return Limits
