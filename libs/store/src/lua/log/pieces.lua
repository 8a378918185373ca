-- A piece is a range of a run's messages that are all in the same condition. A run's pieces are in order, and a message
-- that is in none of them is gone. A run has few messages, so its list of pieces is short however it is cut.
--   from, to               message numbers
--   state                  ready, inFlight or scheduled; nil once they are gone
--   token                  rises each time that they are handed out, so that an earlier delivery can settle nothing
--   deliveries, attempts   how often an application may have seen them, and how often they failed
--   holder, since          the consumer that has them in flight, and since when
--   dueAt                  the end of their delay, backoff or lease
--   lined                  whether they wait in their group's line
--   avoids                 the ids of the consumers that must not get them again, each between spaces
--   notes                  what a consumer left for those that get them next
local Pieces = {}

local STATES, CODES = { 'ready', 'inFlight', 'scheduled' }, { ready = 1, inFlight = 2, scheduled = 3 }
local FIELDS = 12

local function new(from, to, state, token, deliveries, attempts, holder, since, due_at, lined, avoids, notes)
  return {
    from = from, to = to, state = state, token = token, deliveries = deliveries, attempts = attempts,
    holder = holder, since = since, dueAt = due_at, lined = lined, avoids = avoids, notes = notes or false,
  }
end

function Pieces.unread(from, to)
  return new(from, to, 'ready', 0, 0, 0, false, false, false, false, false)
end

function Pieces.first_delivery(from, to, holder, since)
  return new(from, to, 'inFlight', 1, 0, 0, holder, since, false, false, false)
end

function Pieces.size(piece)
  return piece.to - piece.from + 1
end

-- Ends the piece at the message `to`, and returns the piece that has the rest, if there is any.
function Pieces.split(pieces, p, to)
  if to >= p.to then return nil end
  local rest = new(to + 1, p.to, p.state, p.token, p.deliveries, p.attempts, p.holder, p.since, p.dueAt, p.lined,
    p.avoids, p.notes)
  local at = #pieces
  while pieces[at] ~= p do pieces[at + 1], at = pieces[at], at - 1 end
  pieces[at + 1], p.to = rest, to
  return rest
end

-- Returns the part of a piece that lies between two messages, as a piece of its own.
function Pieces.narrow(pieces, piece, from, to)
  if from > piece.from then piece = Pieces.split(pieces, piece, from - 1) end
  Pieces.split(pieces, piece, to)
  return piece
end

-- The pieces that have a message between two numbers, in a new list that later splits leave alone.
function Pieces.between(pieces, from, to)
  local found, low, high = {}, 1, #pieces
  while high - low > 2 do
    local middle = math.floor((low + high) / 2)
    if pieces[middle].to < from then low = middle else high = middle end
  end
  for index = low, #pieces do
    local piece = pieces[index]
    if piece.from > to then break end
    if piece.to >= from and piece.state then found[#found + 1] = piece end
  end
  return found
end

local function continues(a, b)
  return a.to + 1 == b.from and a.state == b.state and a.holder == b.holder and a.token == b.token
    and a.deliveries == b.deliveries and a.attempts == b.attempts and a.since == b.since and a.dueAt == b.dueAt
    and a.lined == b.lined and a.avoids == b.avoids and a.notes == b.notes
end

-- Drops the pieces that are gone, and joins neighbours that are alike.
function Pieces.join(pieces)
  local kept = 0
  for index = 1, #pieces do
    local piece = pieces[index]
    pieces[index] = nil
    if piece.state and kept > 0 and continues(pieces[kept], piece) then
      pieces[kept].to = piece.to
    elseif piece.state then
      kept = kept + 1
      pieces[kept] = piece
    end
  end
end

-- One flat list, with the numbers counted from `first`, packs smaller and quicker than a list of tables.
function Pieces.flatten(pieces, first)
  -- A list that starts with room for one piece need not grow five times to hold it.
  local flat, at = pieces[1] and { 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 } or {}, 0
  for index = 1, #pieces do
    local p = pieces[index]
    flat[at + 1], flat[at + 2], flat[at + 3], flat[at + 4] = p.from - first, p.to - first, CODES[p.state], p.token
    flat[at + 5], flat[at + 6], flat[at + 7], flat[at + 8] = p.deliveries, p.attempts, p.holder, p.since
    flat[at + 9], flat[at + 10], flat[at + 11], flat[at + 12], at = p.dueAt, p.lined, p.avoids, p.notes, at + FIELDS
  end
  return flat
end

function Pieces.from_flat(flat, first)
  local pieces = {}
  for at = 1, #flat, FIELDS do
    pieces[#pieces + 1] =
      new(flat[at] + first, flat[at + 1] + first, STATES[flat[at + 2]], unpack(flat, at + 3, at + FIELDS - 1))
  end
  return pieces
end

return Pieces
