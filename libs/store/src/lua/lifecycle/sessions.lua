-- A session begins, is left by its client, is resumed, and ends. It has a record only if it has a will or is `lasting`,
-- which means that it has a mailbox and notes.
-- A will must be routed, and mailboxes may lie elsewhere, so publishing the one and deleting the others are duties for
-- a node. One is told of them again and again until it reports them done. The will has a sequence number under a
-- producer of its own, so it is published once however many nodes try.
local Due = require('records.due')
local Host = require('records.host')
local Mail = require('records.mail')
local Node = require('records.node')
local Outbox = require('records.outbox')
local Producer = require('records.producer')
local Session = require('records.session')

local Sessions = {}

local RETRY_MS = 3000

local function has_ended(session)
  return session.endsAt ~= nil and session.endsAt <= NOW
end

local function due_will(session)
  local will = session.will
  return will and will.dueAt and will.dueAt <= NOW and will or nil
end

local function has_duties(session)
  return due_will(session) ~= nil or session.lasting and has_ended(session)
end

local function duties_of(session)
  local memberships = session.lasting and has_ended(session) and Session.memberships(session.name) or nil
  return { name = session.name, will = due_will(session), memberships = memberships }
end

local function tell_a_node(client_id)
  local node = Node.caller
  if not node or node.guest then
    local serving = {}
    for _, id in ipairs(Node.live_ids()) do
      if not Node.find(id).guest then serving[#serving + 1] = Node.find(id) end
    end
    node = serving[1] and serving[math.random(#serving)]
  end
  if node then Outbox.add(node.id, { 'duties', client_id }) end
end

-- Stores the record of a session whose client is away, and arranges for what must happen to it next.
local function arrange(client_id, session)
  local time
  if has_duties(session) then
    time = NOW + RETRY_MS
    tell_a_node(client_id)
  elseif session.will then
    time = session.will.dueAt
  elseif session.lasting then
    time = session.endsAt
  else
    session = nil
  end
  Session.put(client_id, session)
  Due.set('session', client_id, time)
end

local function end_within(session, ms)
  session.endsAt = min(session.endsAt or math.huge, NOW + ms)
  local will = session.will
  if will and not will.wasRefused then will.dueAt = min(will.dueAt, session.endsAt) end
end

-- The connection that had the session has closed, whether by itself, by a takeover or with its node.
function Sessions.leave(client_id)
  local session = Session.find(client_id)
  session.online = nil
  if session.will then session.will.dueAt = NOW + session.will.delayMs end
  if session.expiryMs then end_within(session, session.expiryMs) end
  arrange(client_id, session)
end

function Sessions.ring(client_id)
  local session = Session.find(client_id)
  if session and not session.online then arrange(client_id, session) end
end

-- A session does not outlast its mailbox.
function Sessions.lose_mailbox(client_id, name)
  local session = Session.find(client_id)
  if not session or session.name ~= name or has_ended(session) then return end
  if session.online then
    session.expiryMs = 0
    return Session.put(client_id, session)
  end
  end_within(session, 0)
  arrange(client_id, session)
end

-- Replies with the duties that must be done first, if there are any. Also returns whether it has stored a session.
function Sessions.begin(client_id, terms)
  local earlier = Session.find(client_id)
  if earlier and earlier.user and earlier.user ~= terms.user and not has_ended(earlier) then
    return refusal('other-session', client_id)
  end
  if earlier and terms.fresh then end_within(earlier, 0) end
  -- A will that waits for its next try was due already, so the client's return must not cancel it.
  if earlier and earlier.will and earlier.will.wasRefused then earlier.will.dueAt = NOW end
  if earlier and has_duties(earlier) then
    Session.put(client_id, earlier)
    Due.set('session', client_id, NOW + RETRY_MS)
    return { duties = duties_of(earlier) }
  end

  local resumed = earlier and earlier.lasting and earlier
  local name, will = resumed and resumed.name or terms.name, terms.will
  local lasting = resumed and true or terms.expiryMs ~= 0
  if will then will.sequence = Host.next('serial') end
  local session = (lasting or will) and {
    name = name, user = terms.user, producer = terms.producerPrefix .. name, lasting = lasting, online = true,
    expiryMs = terms.expiryMs, will = will,
  }
  if session or earlier then Session.put(client_id, session) end
  if earlier then Due.set('session', client_id, nil) end
  local notes = resumed and Session.notes(name) or NONE
  return { name = name, earlierProducer = resumed and resumed.producer or nil, notes = notes }, session and true
end

function Sessions.part(client_id, parting)
  local session = Session.find(client_id)
  if parting.dropsWill then session.will = nil end
  if parting.expiryMs ~= nil and session.expiryMs ~= 0 then session.expiryMs = parting.expiryMs or nil end
  Session.put(client_id, session)
end

function Sessions.duties(client_id)
  local session = Session.find(client_id)
  return session and has_duties(session) and duties_of(session)
end

-- Its outcomes are in whichever partitions it has sent to.
local function retire_producer(id, ms)
  Producer.expire(id, ms)
  Mail.broadcast({ kind = 'retired', producer = id, ms = ms }, true)
end

local function finish_will(session, refused)
  local will = session.will
  -- The refusal is remembered under the old number.
  if refused then
    will.sequence, will.dueAt, will.wasRefused = Host.next('serial'), NOW + RETRY_MS, true
    return
  end
  -- From now on its producer need outlast only the nodes that are still trying.
  retire_producer(will.producer, Host.defaults().duplicateWindowMs)
  session.will = nil
end

function Sessions.duties_done(client_id, done)
  local session = Session.find(client_id)
  if not session or session.name ~= done.name or session.online then return end
  if session.will and session.will.sequence == done.willSequence then finish_will(session, done.willRefused) end
  if done.cleared and session.lasting then
    Session.drop_notes(session.name)
    retire_producer(session.producer, 0)
    session.lasting = false
  end
  arrange(client_id, session)
end

return Sessions
