-- An administrator makes mailboxes and rules: one at a time, or a whole file of definitions at once.
local Key = require('base.keys')
local Elsewhere = require('flows.elsewhere')
local Queues = require('flows.queues')
local Places = require('lifecycle.places')
local Rounds = require('lifecycle.rounds')
local Subscriptions = require('lifecycle.subscriptions')
local Catalog = require('records.catalog')
local Chores = require('records.chores')
local History = require('records.history')
local Host = require('records.host')
local Mail = require('records.mail')
local Mailbox = require('records.mailbox')
local Partition = require('records.partition')
local Routes = require('records.routes')
local Rules = require('records.rules')
local Schedules = require('records.schedules')
local Settings = require('records.settings')

local Definitions = {}

-- Makes a mailbox with no consumer, and replies whether it is new. `own` replaces its own settings.
function Definitions.declare(address, own, definition, on_change)
  local existed = Mailbox.find(address) ~= nil
  local mailbox, refused
  if definition then
    mailbox, refused = Subscriptions.use(address, definition, on_change)
  else
    refused = not existed and Queues.check_count(1)
    mailbox = not refused and Queues.named(address:match('^queue:(.*)$'))
  end
  if not mailbox then return refused end
  -- An administrator's mailbox must not go with the consumer that happened to make it first.
  mailbox.disposable, Mailbox.edit_details(mailbox).disposeAfterMs = false, nil
  if own then Settings.change(mailbox, 'own', own) end
  return not existed
end

-- As `declare`, for a mailbox of a file. The file was counted against `maxDestinations` as a whole.
function Definitions.declare_counted(wanted)
  local definition = wanted.definition
  if definition then
    definition.terms = definition.terms or {}
    definition.terms.counted = true
  else
    Queues.named(wanted.address:match('^queue:(.*)$'))
  end
  Definitions.declare(wanted.address, wanted.own, definition, wanted.onChange)
end

-- Stores a rule, or removes it where `rule` is nil. Replies whether there was one.
function Definitions.set_rule(key, rule)
  Rounds.start('reviewing')
  History.notice_rule(key, rule)
  local existed = Rules.put(key, rule)
  Mail.broadcast({ kind = 'rule', key = key, rule = rule })
  if key:find('^topic:') then Routes.fence('topic:') end
  return existed
end

-- Each makes one change of a file, by its section. They are made in this order.
local SECTIONS = { 'rules', 'mailboxes', 'schedules', 'entries', 'records' }
local Changes = {}

function Changes.rules(rule)
  Definitions.set_rule(rule.key, rule.value)
end

-- Where the mailbox lies in another partition, a letter makes it.
function Changes.mailboxes(wanted)
  if wanted.isNew then Host.tally('definedAhead', -1) end
  spend(5 + #Rules.all() / 10)
  if Partition.is_one_of_several() and Places.assign(wanted.address, wanted.wish) ~= Partition.HOME then
    wanted.kind = 'declare'
    return Elsewhere.forward(wanted)
  end
  Definitions.declare_counted(wanted)
end

function Changes.schedules(schedule)
  Schedules.put(schedule.name, schedule.wanted)
end

function Changes.entries(entry)
  Catalog.put(entry.key, entry.value)
end

function Changes.records(record)
  local stored = Catalog.get(record.key)
  Catalog.revise(record.key, { revision = (stored and stored.revision or 0) + 1, json = record.json })
end

local function make(section, change)
  Changes[section](change)
  spend(2)
end

-- Marks the mailboxes that are new. Returns the refusal, or else nil and how many those are.
local function check_mailboxes(changes)
  local addresses, added = {}, 0
  for index, wanted in ipairs(changes.mailboxes) do addresses[index] = wanted.address end
  for index, record in ipairs(values_in(Key.records, addresses)) do
    local wanted = changes.mailboxes[index]
    if not record then
      local refused = (wanted.definition or NONE).from and History.check_kept(wanted.definition, changes.rules)
      if refused then return refused end
      wanted.isNew = not (Host.state.partitions and Places.get(wanted.address)) or nil
      added = added + (wanted.isNew and 1 or 0)
    end
  end
  spend(#addresses)
  return added > 0 and Queues.check_count(added) or nil, added
end

-- Everything is checked first. A chore then makes what one call cannot, so a file is applied whole or not at all.
-- `changes` has `mailboxes`, each { address, own, definition, onChange, wish }; `rules` and `entries`, each
-- { key, value }; `records`, each { key, json }; and `schedules`, each { name, wanted, isNew }.
function Definitions.apply(changes)
  local refused, added = check_mailboxes(changes)
  refused = refused or Schedules.check_added(changes.schedules)
  if refused then return refused end
  -- Those that are yet to be made count against `maxDestinations` already.
  Host.tally('definedAhead', added)

  local later = {}
  for _, section in ipairs(SECTIONS) do
    for _, change in ipairs(changes[section]) do
      local waits = exhausted() or Host.state.defining
      if waits then later[#later + 1] = pack({ section, change }) else make(section, change) end
    end
  end
  if not later[1] then return true end
  call_over('RPUSH', Key.defining, later)
  Chores.add('define', '')
  Host.set('defining', Host.state.defining or NOW)
  return true
end

-- The chore. Returns whether it has finished.
function Definitions.continue()
  local done = Chores.work_through(Key.defining, function(packed) make(unpack(unpacked(packed))) end)
  if done then Host.set('defining', nil) end
  return done
end

return Definitions
