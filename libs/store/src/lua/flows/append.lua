-- A run enters mailboxes. Nothing here refuses: callers check the limits first.
local State = require('flows.state')
local Filing = require('log.filing')
local Run = require('log.run')
local Stream = require('log.stream')
local Bundle = require('records.bundle')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Owed = require('records.owed')

local Append = {}

-- One call dispatches from no more mailboxes than this, so the further copies of a publish are read back later.
local MOST_FRESH = 500

-- Dispatch takes a run from `stream.fresh` in the call that appended it, with no need to read it back.
local function keep_fresh(stream, run, after)
  local fresh = stream.fresh
  if fresh then fresh[#fresh + 1] = run else stream.fresh, stream.freshAfter = { run }, after end
end

local function prepare(run, after, deliver_at)
  local piece = Run.pieces(run)[1]
  if run.header.expiry then
    run.alarm = nil
    Run.edit(run)
  end
  if not deliver_at then return end
  State.change(run, piece, 'scheduled', deliver_at)
  -- Otherwise dispatch would have to pass it on the way to the next message.
  if run.stream.cursor >= after then Run.open(run) end
end

local function add_copies(mailboxes, header, priority, id, last, packed, value, count, size, deliver_at)
  if deliver_at and deliver_at <= NOW then deliver_at = nil end
  for index = 1, #mailboxes do
    local mailbox = mailboxes[index]
    local stream = Mailbox.stream(mailbox, priority) or Mailbox.add_stream(mailbox, priority)
    local after = stream.last
    Stream.append(stream, id, last, packed, value)
    mailbox.ready, mailbox.bytes, mailbox.sent = mailbox.ready + count, mailbox.bytes + size, mailbox.sent + count
    mailbox.lastNumber = last
    if header.transient then mailbox.transient = mailbox.transient + count end
    if mailbox.consumers > 0 then Mailbox.want_dispatch(mailbox) end
    if mailbox.consumers > 0 and index <= MOST_FRESH or stream.fresh or deliver_at then
      local run = Run.new(stream, id, last, header, header == NONE and size or 0, value)
      keep_fresh(stream, run, after)
      if deliver_at or header.expiry then prepare(run, after, deliver_at) end
    elseif header.expiry then
      Filing.set_alarm(stream, id, header.expiry)
    end
  end
end

-- Files a copy that the mailbox is owed, and returns its header, unless a call that failed halfway has done so.
function Append.owed(mailbox, priority, id, last, packed, value, count, size, deliver_at)
  local stream, header = Mailbox.stream(mailbox, priority), Run.header(packed)
  if stream and stream.last >= last then return nil end
  add_copies({ Mailbox.touch(mailbox) }, header, priority, id, last, packed, value, count, size, deliver_at)
  spend(deliver_at and 3 or 1)
  return header
end

-- Appends a run to each of the mailboxes. `ends` and `traits` make its header; see `log/run.lua`. Its body is `bytes`,
-- or the bundle that was staged under `label`, or the one that `traits` names. Returns its bundle, if any.
-- A list that is marked `wide` may have summaries among its mailboxes; see `records/owed.lua`.
function Append.run(mailboxes, priority, ends, traits, bytes, label, deliver_at)
  local count = #ends
  local last, size = Host.next('lastNumber', count), ends[count] - ENVELOPE_HEAD_BYTES * count
  if label or bytes and #bytes * #mailboxes >= BUNDLE_FROM_BYTES then
    if label then Bundle.adopt(last, label) else Bundle.write(last, bytes) end
    traits, bytes = traits or {}, nil
    traits.bundle = last
  end
  local header = traits or count > 1 and {} or NONE
  if header ~= NONE then header.ends = ends end
  if header.bundle then Bundle.refer(header.bundle, #mailboxes) end

  local id = format('%d-%d', last, header == NONE and size or 0)
  local packed, value = header == NONE and '' or pack(header), bytes or label or ''
  local opened = mailboxes.wide and Owed.add(mailboxes, { priority, id, last, packed, value, count, size, deliver_at })
  add_copies(opened or mailboxes, header, priority, id, last, packed, value, count, size, deliver_at)
  if not header.kept then Host.count('sent', count * #mailboxes) end
  return header.bundle
end

return Append
