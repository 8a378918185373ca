-- Finds or makes a subscription. The node decides a user's `terms` from its copy of the catalog, which may be behind,
-- so they are checked here against the subscription as it is.
local Key = require('base.keys')
local Queues = require('flows.queues')
local Seeding = require('flows.seeding')
local Deletion = require('lifecycle.deletion')
local Seeking = require('lifecycle.seeking')
local History = require('records.history')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Partition = require('records.partition')
local Replay = require('records.replay')
local Routes = require('records.routes')
local Rules = require('records.rules')
local Settings = require('records.settings')

local Subscriptions = {}

-- How many messages went with the subscription that this operation replaced, if it replaced one.
local replaced
per_call(function() replaced = nil end)

-- Whoever gave the selector decided whether it converts strings, so that alone is no difference.
-- Path filters are only ever kept or updated, so they are not compared.
local function differs(a, b)
  return a.topic ~= b.topic or a.selector ~= b.selector or a.noLocal ~= b.noLocal or (a.filters or b.filters) ~= nil
end

local function define(mailbox, definition)
  local details = Mailbox.edit_details(mailbox)
  details.definition, details.deadLetterQueue = definition, definition.deadLetterQueue
  Settings.change(mailbox, 'names', { topic = definition.topic, subscription = definition.name })
  Routes.put(mailbox.address, definition)
  return mailbox
end

-- One that starts in the past, `from` a time, needs no retained values. `mailbox.starts` tells the caller that it does.
local function create(address, definition, from)
  -- Home places every other mailbox.
  if Partition.is_one_of_several() and not definition.name then Partition.set_grant(address, { ticket = 0 }) end
  local mailbox = define(Mailbox.create(address), definition)
  Mailbox.details(mailbox).routedFrom = Host.state.catalogVersion
  if from then
    Seeking.start(mailbox, from)
    mailbox.starts, Mailbox.details(mailbox).resumable = true, not definition.durable or nil
  else
    Seeding.prepare(mailbox, definition)
  end
  return mailbox
end

local function reconcile(mailbox, address, definition, on_change, from, terms)
  if not mailbox then return create(address, definition, from) end
  local stored = Mailbox.details(mailbox).definition
  definition.owner = stored.owner
  if stored.shared ~= definition.shared then return nil, refusal('sharing', address) end
  -- Whoever asks for it as an ordinary durable subscription counts on its outlasting the members.
  local stays = stored.keptBy == 'members' and not definition.keptBy and not differs(stored, definition)
  if stays and not terms.joinOnly then
    call('UNLINK', Key.members .. mailbox.serial)
    return define(mailbox, definition)
  end
  if on_change == 'keep' or not differs(stored, definition) then return mailbox end
  if on_change == 'update' then return define(mailbox, definition) end
  if mailbox.holders > 0 then return nil, refusal('changed-in-use', address) end
  local is_empty = Mailbox.depth(mailbox) == 0 and not Replay.of(mailbox)
  if on_change == 'update-if-empty' and is_empty then return define(mailbox, definition) end
  if on_change ~= 'replace' then return nil, refusal('changed', address) end
  replaced = Mailbox.depth(mailbox)
  Deletion.delete(mailbox)
  return create(address, definition, from)
end

-- Returns the refusal, if there is one. `changes` says that the definition is to be stored.
local function check_terms(terms, address, stored, definition, changes)
  if terms.joinOnly and changes then return refusal('no-control', address) end
  if not stored then return nil end
  if terms.owner and stored.owner and stored.owner ~= terms.owner then return refusal('other-user', address) end
  local checked = stored.topic == terms.checkedTopic or stored.topic == definition.topic
  if terms.checkedTopic and not checked then return refusal('unchecked', address) end
end

-- The first user of a private subscription owns it. Whoever may control one gives it their policy's limits.
local function apply_terms(terms, mailbox)
  local details = Mailbox.edit_details(mailbox)
  if terms.owner and not details.definition.owner then
    details.definition.owner = terms.owner
    Routes.annotate(mailbox.address, 'owner', terms.owner)
  end
  local renews = details.definition.durable or not details.definition.shared or not details.policyLimits
  if terms.limits and not terms.joinOnly and renews then
    Settings.change(mailbox, 'policyLimits', terms.limits)
  end
  return mailbox
end

-- Returns the mailbox, or else nil and the refusal. `on_change` says what to do where the stored definition differs:
-- refuse, replace (dropping the backlog), update (keeping it), update-if-empty, or keep the stored definition.
function Subscriptions.use(address, definition, on_change)
  local mailbox, terms = Mailbox.edit(address), definition.terms or NONE
  local stored = mailbox and Mailbox.details(mailbox).definition
  local unlike, from = not stored or differs(stored, definition), definition.from
  local starts = from and (not stored or unlike and on_change == 'replace')
  local refused = check_terms(terms, address, stored, definition, not stored or (unlike and on_change ~= 'keep'))
    or (unlike and not terms.anyTopic and Rules.check_route(definition))
    or (starts and not terms.anyTopic and History.check_kept(definition))
    or (not mailbox and not terms.counted and Queues.check_count(1))
  if refused then return nil, refused end
  definition.terms, definition.from = nil, nil
  mailbox, refused = reconcile(mailbox, address, definition, on_change, from, terms)
  return mailbox and apply_terms(terms, mailbox), refused
end

-- Returns the result of an operation that called `use`, with the number of messages that it discarded, if any.
function Subscriptions.tell_replaced(result)
  local count = replaced
  replaced = nil
  return count and { replaced = count, result = result } or result
end

return Subscriptions
