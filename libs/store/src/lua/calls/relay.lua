-- Reads the caller's outbox, and turns its items into the events of `codec/events.ts`, with their bodies attached.
local Reply = require('base.reply')
local HandOut = require('flows.hand-out')
local Pieces = require('log.pieces')
local Run = require('log.run')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Node = require('records.node')
local Outbox = require('records.outbox')

local Relay = {}

local REPLY_BYTES, REPLY_EVENTS = 4 * 1024 * 1024, 1024
-- Lua copies and hashes every string that enters it. From this size on, the node fetches a body itself.
local LOCATED_FROM_BYTES = 128 * 1024

local events, bytes, kept_from, attached
per_call(function() events, bytes, kept_from, attached = {}, 0, math.huge, {} end)

-- A staged bundle's label is "<node> <ordinal>", and the node that staged it keeps it for a while.
local function kept_ordinal(run)
  if run.layout ~= run.header then return nil end
  local node, ordinal = run.value:match('^(.*) (%d+)$')
  return node == Node.caller.id and tonumber(ordinal) >= kept_from and tonumber(ordinal) or nil
end

-- Returns where the node finds the envelopes: the index of an attached body, or the negated ordinal of a bundle that it
-- keeps; and then the offset of the first. Returns nil where the run is gone.
local function source_of(run, from, to)
  local bundle = run.layout.bundle
  if not bundle then
    local body = Run.read(run, from, to)
    return body and Reply.attach(body), 0
  end
  local ordinal, start, finish = kept_ordinal(run), Run.extent(run, from, to)
  if ordinal then return -ordinal, start end
  -- The subscriptions of one topic often need the same part of a bundle.
  local part = format('%d %d %d %d', bundle, run.layout.offset or 0, start, finish)
  local read = finish - start < LOCATED_FROM_BYTES and Run.read or Run.locate
  attached[part] = attached[part] or Reply.attach(read(run, from, to))
  return attached[part], 0
end

-- `event` starts as a copy of the item, or as the item itself.
local function deliver(event, run, from, to)
  local source, offset = source_of(run, from, to)
  if not source then return 0, 0 end
  event[5], event[6], event[9], event[10] = from, to, source, offset
  -- Position 11 holds an item's notes, and becomes the event's traits, which include them.
  if run.header ~= NONE or event[11] then event[11] = Run.traits(run, from, to, event[11]) end
  events[#events + 1] = event
  return to - from + 1, Run.bytes(run, from, to)
end

local function run_of(item)
  local run = HandOut.runs[item]
  if run then return run end
  local mailbox = Mailbox.find(item[10]) or Host.state.departures and Mailbox.find('leaving:' .. item[10])
  local stream = mailbox and Mailbox.stream(mailbox, item[4])
  return stream and Run.with_id(stream, item[3])
end

local Expand = {}

-- Messages may have gone since they were handed out. The node is told, since they used the consumer's credit.
function Expand.deliver(item)
  local run, from, to, size = run_of(item), item[5], item[6], item[9]
  local pieces, count, found = run and run.pieces, 0, 0
  local only = pieces and not pieces[2] and pieces[1]
  if run and not pieces or only and only.from <= from and only.to >= to then
    count, found = deliver(item, run, from, to)
  elseif run then
    for _, piece in ipairs(Pieces.between(pieces, from, to)) do
      local more, more_bytes = deliver({ unpack(item) }, run, max(piece.from, from), min(piece.to, to))
      count, found = count + more, found + more_bytes
    end
  end
  if count <= to - from then events[#events + 1] = { 'gone', item[2], to - from + 1 - count, size - found } end
  bytes = bytes + found
end

-- These items have their body as their last value. The event has the index of the attached body there.
function Expand.give(item)
  local body = item[#item]
  item[#item], bytes, events[#events + 1] = Reply.attach(body), bytes + #body, item
end
Expand.publish = Expand.give

-- Gives `result` the `events` after the caller's cursor, the new `cursor`, and whether `more` are waiting.
function Relay.read(node, request, result)
  local cursor, position = request.cursor, Outbox.position(request.cursor)
  kept_from = request.keptFrom
  while position < node.logged and bytes < REPLY_BYTES and #events < REPLY_EVENTS do
    position = position + 1
    local items
    cursor, items = Outbox.read(node, position)
    for index = 1, #items do
      local item = items[index]
      if Expand[item[1]] then Expand[item[1]](item) else events[#events + 1] = item end
    end
  end
  result.events, result.cursor, result.more = events, cursor, position < node.logged or node.hasSkipped
end

return Relay
