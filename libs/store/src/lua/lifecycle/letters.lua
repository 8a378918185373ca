-- What each kind of letter from another partition does. It gets the letter and the partition that sent it.
local Append = require('flows.append')
local Elsewhere = require('flows.elsewhere')
local Queues = require('flows.queues')
local Spanning = require('flows.spanning')
local Definitions = require('lifecycle.definitions')
local Grants = require('lifecycle.grants')
local Partitioning = require('lifecycle.partitioning')
local Places = require('lifecycle.places')
local Relocation = require('lifecycle.relocation')
local Seeking = require('lifecycle.seeking')
local Catalog = require('records.catalog')
local Holds = require('records.holds')
local Mail = require('records.mail')
local Mailbox = require('records.mailbox')
local Partition = require('records.partition')
local Replay = require('records.replay')
local Producer = require('records.producer')
local Routes = require('records.routes')

local Letters = {}

local Kinds = {}

function Kinds.welcome(_, from) Partitioning.welcome(from) end
function Kinds.defaults(letter) Partitioning.set_defaults(letter.defaults) end
function Kinds.rule(letter) Definitions.set_rule(letter.key, letter.rule) end
function Kinds.grant(letter) Grants.give(letter.address, letter.ticket, letter.former) end
function Kinds.released(letter) Places.released(letter.address, letter.ticket, letter.former) end
function Kinds.route(letter, from) Routes.copy(from, letter.key, letter.route) end
function Kinds.copied(letter) Seeking.notice_copy(letter.key, letter.original, letter.since) end
function Kinds.hold(letter) Holds.receive(letter) end
function Kinds.missed(letter) Replay.count_missed(letter.serial, letter.count) end
function Kinds.annotate(letter) Routes.annotate(letter.key, letter.field, letter.value) end
function Kinds.fence(letter) Catalog.put('fence', { version = letter.version }, letter.scope) end
function Kinds.retired(letter) Producer.expire(letter.producer, letter.ms) end
function Kinds.decided(letter) Spanning.finish(letter.id, 'commit') end
function Kinds.inquiry(letter, from) Spanning.answer(from, letter.id) end
Kinds['given-up'] = function(letter) Spanning.finish(letter.id, 'given-up') end

-- These are about the mailbox at their `address`, and are passed on until they reach its partition.
local ForMailbox = {}

ForMailbox.declare = Definitions.declare_counted

-- Replayed messages whose subscription has gone meanwhile go back to their `source`, with their `death`.
function ForMailbox.messages(letter)
  local queue = letter.address:match('^queue:(.*)$')
  local mailbox = queue and Queues.named(queue) or Mailbox.edit(letter.address)
  spend(3, #letter.bytes)
  if mailbox then return Append.run({ mailbox }, letter.priority, letter.ends, letter.traits, letter.bytes) end
  letter.address, letter.traits.death = letter.source, letter.death
  Elsewhere.forward(letter)
end

-- For a letter that `Elsewhere.forward` was given, here or in another partition.
function Letters.pass_on(letter)
  local address, is_home = letter.address, Partition.is_home()
  local at = is_home
    and (address:find('^queue:') and Places.assign(address, { near = letter.near }) or Places.find(address))
  if Mailbox.find(address) or Partition.owns(address) then return ForMailbox[letter.kind](letter) end
  if not is_home then return Elsewhere.forward(letter) end
  -- A letter to a mailbox that is between two partitions goes round until that has arrived.
  Mail.send(at == Partition.HOME and Partition.grant(address).leaving or at, letter)
end

function Letters.read(letter, from)
  spend(2)
  if ForMailbox[letter.kind] then return Letters.pass_on(letter) end
  local read = Kinds[letter.kind] or Relocation.Kinds[letter.kind]
  read(letter, from)
end

return Letters
