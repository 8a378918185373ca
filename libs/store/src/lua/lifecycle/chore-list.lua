-- What each chore does. It gets the chore's subject, does what the budget allows, and returns whether it has finished.
local GroupLine = require('flows.group-line')
local Instalments = require('flows.instalments')
local Recall = require('flows.recall')
local Spanning = require('flows.spanning')
local Definitions = require('lifecycle.definitions')
local Deletion = require('lifecycle.deletion')
local Departure = require('lifecycle.departure')
local Forsaking = require('lifecycle.forsaking')
local Grants = require('lifecycle.grants')
local Leaving = require('lifecycle.leaving')
local Nodes = require('lifecycle.nodes')
local Partitioning = require('lifecycle.partitioning')
local Relocation = require('lifecycle.relocation')
local Rounds = require('lifecycle.rounds')
local Seeking = require('lifecycle.seeking')
local Temporaries = require('lifecycle.temporaries')
local Unpacking = require('lifecycle.unpacking')
local Catalog = require('records.catalog')
local Consumer = require('records.consumer')
local History = require('records.history')
local Mailbox = require('records.mailbox')
local Owed = require('records.owed')
local Pins = require('records.pins')

local ChoreList = {}

local Chore = {}

local PIN_RETRY_MS = 1000

function Chore.dispatch(address, due_at)
  local mailbox = Mailbox.find(address)
  if not mailbox then return true end
  mailbox.waitingSince = due_at
  Mailbox.want_dispatch(mailbox)
  return true
end

-- It keeps its place in the line of chores, by which nodes know when to send their next wide publish.
function Chore.owed(list, due_at)
  return Owed.continue(list, function(address) Chore.dispatch(address, due_at) end) or due_at
end

-- The subject has the maxDepth and overflow of the sender's policy, each of which may be empty, and the address.
function Chore.trim(subject)
  local depth, overflow, address = subject:match('^(%d*) (%S*) (.*)$')
  local mailbox = Mailbox.edit(address)
  if mailbox then mailbox.trimTo = { maxDepth = tonumber(depth), overflow = overflow ~= '' and overflow or nil } end
  return Chore.dispatch(address)
end

function Chore.evict(subject)
  local cause, id, address = subject:match('^(%S+) (%S+) (.*)$')
  local consumer = Consumer.edit(address, id)
  return not consumer or Leaving.evict(consumer, cause)
end

function Chore.recall(subject)
  local id, address = subject:match('^(%S+) (.*)$')
  local consumer = Consumer.edit(address, id)
  return not consumer or Recall.continue(consumer)
end

-- These two are done as the call ends, by `lifecycle/upkeep.lua`, which records them again if there is more to do.
function Chore.history(address)
  local history = Mailbox.find(address)
  if history then History.want_trim(history) end
  return true
end

function Chore.replay(address)
  local mailbox = Mailbox.edit(address)
  if mailbox then Seeking.continue(mailbox) end
  return true
end

function Chore.unblock(subject)
  local id, address = subject:match('^(%S+) (.*)$')
  local mailbox, consumer = Mailbox.edit(address), Consumer.edit(address, id)
  return not mailbox or consumer and Consumer.load(consumer) > 0 or GroupLine.unblock(mailbox, id)
end

Chore['forget-former'] = function(address)
  Catalog.put('former:' .. address, nil)
  return true
end

-- It is refused while the topic is on its way elsewhere, or a node has yet to hear of the partitions.
function Chore.pin(topic)
  local partition = Pins.of('topic', topic)
  local is_refused = partition and type(Relocation.start('topic:' .. topic, partition)) == 'table'
  return not is_refused or NOW + PIN_RETRY_MS
end

function Chore.define() return Definitions.continue() end
function Chore.depart(address) return Departure.continue(address) end
function Chore.unpacked(ticket) return Unpacking.release_bundles(ticket) end
function Chore.instalments(id) return Instalments.continue(id) end
function Chore.inquire(work) return Spanning.inquire(work) end
function Chore.regrant(partition) return Partitioning.regrant(partition) end
function Chore.release(address) return Grants.release(address) or true end
function Chore.clear(name) return Deletion.clear(name) end
function Chore.temporaries(set) return Temporaries.clear(set) end
function Chore.forsake(address) return Forsaking.continue(address) end
function Chore.bury(node) return Nodes.bury(node) end
function Chore.round(name) return Rounds.continue(name) end

function ChoreList.work(chore, subject, due_at)
  return Chore[chore](subject, due_at)
end

return ChoreList
