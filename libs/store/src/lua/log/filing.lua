-- Writes down what has happened to the runs of a mailbox. The flows change only a run's pieces; its record, its owner
-- in the pending list, its holders' index and its alarm all follow from those, here.
local Key = require('base.keys')
local Pieces = require('log.pieces')
local Run = require('log.run')
local Stream = require('log.stream')
local Bundle = require('records.bundle')
local Due = require('records.due')
local Records = require('records.records')

local Filing = {}

-- How long a bundle may stay mostly dead before its run is given a smaller one. Most are finished by then.
local REPACK_AFTER_MS = 5000
local READY, WAITING, SPLIT = Stream.READY, Stream.WAITING, Stream.SPLIT

-- Neighbouring runs that go to the same owner, or to none, share one command.
local batch_stream, batch_owner, batch_ids, batch_pending
per_call(function() batch_stream, batch_owner, batch_ids, batch_pending = nil, nil, nil, nil end)

local function send_batch()
  local stream, ids = batch_stream, batch_ids
  batch_stream, batch_ids = nil, nil
  if batch_owner then Stream.assign(stream, batch_owner, ids) else Stream.remove(stream, ids, batch_pending) end
end

-- With no `owner`, the run leaves the stream.
local function move(run, owner)
  local stream = run.stream
  if batch_ids and (stream ~= batch_stream or owner ~= batch_owner or #batch_ids == 1000) then send_batch() end
  if batch_ids then
    batch_ids[#batch_ids + 1], batch_pending = run.id, batch_pending or run.owner
  else
    batch_stream, batch_owner, batch_ids, batch_pending = stream, owner, { run.id }, run.owner
  end
  stream.offered = stream.offered + (owner == READY and 1 or 0) - (run.owner == READY and 1 or 0)
  run.owner = owner
end

-- A member of `holdings` sorts by holder and then by age.
function Filing.holding(holder, run)
  return format('%s %016d %d', holder, run.last, run.stream.priority)
end

-- The members to add to the mailbox's `holdings`, each after its score, and those to remove.
local gained, lost
per_call(function() gained, lost = {}, {} end)

local function index_holders(run, holders)
  local before = run.holders or NONE
  if before == holders then return end
  for holder in pairs(holders) do
    if not before[holder] then
      local at = #gained
      gained[at + 1], gained[at + 2] = '0', Filing.holding(holder, run)
    end
  end
  for holder in pairs(before) do
    if not holders[holder] then lost[#lost + 1] = Filing.holding(holder, run) end
  end
  run.holders = holders
end

-- An unread run has no record and is not pending, so callers may set the alarm for its expiry directly.
function Filing.set_alarm(stream, id, time)
  Due.set('run', format('%s %d %s', stream.mailbox.serial, stream.priority, id), time)
end

local function set_alarm(run, time)
  if time == run.alarm then return end
  Filing.set_alarm(run.stream, run.id, time)
  run.alarm = time
end

local function set_record(run, record)
  run.stream.recorded = run.stream.recorded + (record and 1 or 0) - (run.recorded and 1 or 0)
  Records.put(Run.record_name(run), record and pack(record))
  run.recorded = record and true
end

local function earliest_expiry(run, piece, time)
  if not run.header.expiries then return min(time, run.header.expiry) end
  for number = piece.from, piece.to do
    local expiry = Run.expiry(run, number)
    if expiry > 0 and expiry < time then time = expiry end
  end
  return time
end

local function is_mostly_dead(run)
  local ends, live = run.layout.ends, 0
  if not run.layout.bundle then return false end
  for _, piece in ipairs(run.pieces) do
    local start, finish = Run.extent(run, piece.from, piece.to)
    live = live + finish - start
  end
  return 2 * live < ends[#ends]
end

local function file_with_record(run)
  local holders, ready, waiting, time = NONE, false, false, math.huge
  for _, piece in ipairs(run.pieces) do
    if piece.holder and holders == NONE then holders = {} end
    if piece.holder then holders[piece.holder] = true else waiting = true end
    if piece.state == 'ready' then ready = true end
    if piece.dueAt then time = min(time, piece.dueAt) end
    if run.header.expiry and not piece.holder then time = earliest_expiry(run, piece, time) end
  end
  if run.owner or run.offered or run.last <= run.stream.cursor then
    local owner = ready and not run.parked and READY or waiting and WAITING or SPLIT
    if owner ~= run.owner then move(run, owner) end
  end
  run.repackAt = waiting and is_mostly_dead(run) and (run.repackAt or NOW + REPACK_AFTER_MS) or nil
  time = min(time, run.repackAt or time)
  set_alarm(run, time < math.huge and time or nil)
  index_holders(run, holders)
  set_record(run, {
    Pieces.flatten(run.pieces, run.first), run.owner or false, run.alarm or false, run.parked or false,
    run.repackAt or false, run.layout ~= run.header and run.layout,
  })
end

-- Whether a run with just this piece needs no record, since the stream shows its whole state.
local function is_plain(run, piece)
  if piece.from ~= run.first or piece.to ~= run.last or run.layout ~= run.header then return false end
  if piece.deliveries > 0 or piece.dueAt or piece.lined or piece.avoids then return false end
  if run.last <= run.stream.cursor then return piece.state == 'inFlight' and piece.token == 1 end
  return piece.token == 0 and not run.owner and not run.offered
end

local function file_without_record(run, piece)
  if not piece then
    move(run, nil)
    if run.layout.bundle then Bundle.refer(run.layout.bundle, -1) end
  elseif piece.holder and piece.holder ~= run.owner then
    move(run, piece.holder)
  end
  local expiry = piece and not piece.holder and run.header.expiry or nil
  if expiry or run.alarm then set_alarm(run, expiry) end
  if run.recorded then
    index_holders(run, NONE)
    set_record(run, false)
  end
end

-- To be called before the pending list or the holdings are read, and when the call ends.
-- It joins pieces, so the caller must keep none.
function Filing.flush(mailbox)
  local runs = mailbox.editedRuns
  if not runs then return end
  mailbox.editedRuns = nil
  for at = 1, #runs do
    local run = runs[at]
    local pieces = run.pieces
    run.edited = false
    Pieces.join(pieces)
    if #pieces == 0 or #pieces == 1 and is_plain(run, pieces[1]) then
      file_without_record(run, pieces[1])
    else
      file_with_record(run)
    end
  end
  if batch_ids then send_batch() end
  if gained[1] or lost[1] then
    local added, removed = gained, lost
    gained, lost = {}, {}
    call_over('ZADD', Key.holdings .. mailbox.serial, added)
    call_over('ZREM', Key.holdings .. mailbox.serial, removed)
  end
end

return Filing
