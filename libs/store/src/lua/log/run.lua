-- A run is one entry of a stream: up to RUN_MESSAGES messages with consecutive numbers, sent together.
-- Its body is their envelopes, each after ENVELOPE_HEAD_BYTES that give its length.
-- The entry's one field is named by the header, in MessagePack, and holds the body or the label of its bundle.
--   ends               where each envelope ends in the body
--   bundle, offset     where the body lies, if not in the entry
--   expiry, expiries   the earliest time at which one expires, and each one's time (0 for never) if they differ
--   transient          whether they are non-persistent
--   group, closes      the key of their message group, and whether they close it
--   kept               in a history; see `records/history.lua`
--   priority           their own, where they lie in the stream PAST
--   death              why and where they were dead-lettered
--   keys               under `lastValueKey`, a digest of each one's key, or false
--   retention          'published' with `retain`, or 'stored' for a retained value that the mailbox was seeded with
-- The id is <last number>-0. A lone message with none of these traits has no header, and the id <number>-<size>,
-- so that it is acknowledged without being read.
--
-- Most runs are unread, or in flight whole for the first time, and the stream says all about them. Any other run has a
-- record with its pieces; see `log/filing.lua`.
local Pieces = require('log.pieces')
local Stream = require('log.stream')
local Bundle = require('records.bundle')
local Mailbox = require('records.mailbox')
local Records = require('records.records')

local Run = {}

-- The copies of a publish have the same header, so each is decoded once. Nobody may change one.
local headers
per_call(function() headers = { [''] = NONE } end)

function Run.header(packed)
  headers[packed] = headers[packed] or unpacked(packed)
  return headers[packed]
end

function Run.record_name(run)
  return format('run:%s:%d', run.mailbox.serial, run.last)
end

function Run.new(stream, id, last, header, size, value)
  local ends = header.ends
  local run = {
    stream = stream, mailbox = stream.mailbox, id = id, first = ends and last - #ends + 1 or last, last = last,
    header = header, size = size, value = value, layout = header, pieces = nil, owner = nil, edited = false,
    recorded = false, alarm = nil, offered = nil, holders = nil,
  }
  local runs = stream.runs
  if runs then runs[last] = run else stream.runs = { [last] = run } end
  return run
end

local function read_record(run)
  local record = decoded(Records.get(Run.record_name(run)))
  if not record then return end
  run.pieces, run.recorded, run.holders = Pieces.from_flat(record[1], run.first), true, {}
  run.owner, run.alarm, run.parked, run.repackAt = record[2] or nil, record[3] or nil, record[4], record[5] or nil
  run.layout = record[6] or run.header
  for _, piece in ipairs(run.pieces) do
    if piece.holder then run.holders[piece.holder] = true end
    if piece.lined then run.lined = true end
  end
end

-- The run with a stream id, of which the caller may have read the `row`. Nil where it is known to be gone.
function Run.with_id(stream, id, row)
  local last, size = id:match('^(%d+)-(%d+)$')
  last, size = tonumber(last), tonumber(size)
  local run = stream.runs and stream.runs[last]
  if run then return run end
  if size == 0 then row = row or Stream.entry(stream, id) end
  if size == 0 and not row then return nil end
  local packed = row and row[2][1] or ''
  run = Run.new(stream, id, last, headers[packed] or Run.header(packed), size, row and row[2][2])
  if stream.recorded > 0 then read_record(run) end
  return run
end

-- The run that has or had a message, if it is still there.
function Run.with_message(mailbox, priority, number)
  local stream = Mailbox.stream(mailbox, priority)
  if not stream then return nil end
  local run = stream.lastFound
  if not run or number < run.first or number > run.last then
    local row = Stream.entries(stream, number, 1)[1]
    run = row and Run.with_id(stream, row[1], row)
    stream.lastFound = run
  end
  return run and run.first <= number and run or nil
end

function Run.pieces(run)
  if run.pieces then return run.pieces end
  if run.last > run.stream.cursor then
    run.pieces, run.alarm = { Pieces.unread(run.first, run.last) }, run.header.expiry
  else
    local row = Stream.pending_row(run.stream, run.id)
    run.pieces, run.owner = { row and Pieces.first_delivery(run.first, run.last, row[2], NOW - row[3]) }, row and row[2]
  end
  return run.pieces
end

-- All its pieces, in a new list that later splits leave alone.
function Run.each_piece(run)
  return ipairs(Pieces.between(Run.pieces(run), run.first, run.last))
end

-- Has the changes to the run filed.
function Run.edit(run)
  if run.edited then return end
  local mailbox = Mailbox.touch(run.mailbox)
  local edits = mailbox.editedRuns
  if edits then edits[#edits + 1] = run else mailbox.editedRuns = { run } end
  run.edited = true
end

-- Moves the cursor past the run, which must be the next unread one or an earlier one.
function Run.open(run)
  local stream = run.stream
  if run.last <= stream.cursor then return end
  Run.pieces(run)
  stream.cursor, stream.cursorId = run.last, run.id
  Run.edit(run)
end

-- Where the envelopes of some messages, none of which is gone, start and end in the body.
function Run.extent(run, from, to)
  local ends = run.layout.ends
  if not ends then return 0, run.size + ENVELOPE_HEAD_BYTES end
  return ends[from - run.first] or 0, ends[to - run.first + 1]
end

function Run.bytes(run, from, to)
  if run.size > 0 then return run.size end
  local start, finish = Run.extent(run, from, to)
  return finish - start - ENVELOPE_HEAD_BYTES * (to - from + 1)
end

-- The part of the body that holds some messages, or its first `most` bytes. Nil where the run is gone.
function Run.read(run, from, to, most)
  local start, finish = Run.extent(run, from, to)
  if most then finish = min(finish, start + most) end
  local bundle, offset = run.layout.bundle, run.layout.offset or 0
  if bundle then return Bundle.read(bundle, offset + start, offset + finish) end
  if not run.value then
    local row = Stream.entry(run.stream, run.id)
    if not row then return nil end
    run.value = row[2][2]
  end
  return finish - start == #run.value and run.value or run.value:sub(start + 1, finish)
end

-- Where some messages lie in the run's bundle; see `Bundle.locate`.
function Run.locate(run, from, to)
  local offset, start, finish = run.layout.offset or 0, Run.extent(run, from, to)
  return Bundle.locate(run.layout.bundle, offset + start, offset + finish)
end

-- When a message expires; 0 for never.
function Run.expiry(run, number)
  local header = run.header
  return header.expiries and header.expiries[number - run.first + 1] or header.expiry or 0
end

-- What a node must know of some messages beside their envelopes, or false where there is nothing.
function Run.traits(run, from, to, notes)
  local header = run.header
  if not (header.expiry or header.group or header.death or header.retention or notes) then return false end
  local expiries = header.expiries and { unpack(header.expiries, from - run.first + 1, to - run.first + 1) }
  return {
    expiries = expiries or header.expiry, group = header.group, death = header.death, retention = header.retention,
    notes = notes or nil,
  }
end

return Run
