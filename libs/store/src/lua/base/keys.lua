-- Spells every key of a virtual host. Users' text only ever comes last, so it cannot forge a key.
-- A name that ends in a colon is a family of keys, to which the caller adds an id.
local Key = {}

local function spell()
  local base = KEYS[1]:sub(1, -#'records' - 1)

  Key.base = base
  Key.records = KEYS[1] -- hash: see `records/records.lua`
  Key.meta = base .. 'meta' -- string: shuts out the nodes of format 1, which need a hash here
  Key.due = base .. 'due' -- sorted set: alarms, by time
  Key.chores = base .. 'chores' -- sorted set: work that any call continues, by time
  Key.owed = base .. 'owed' -- hash: address to the copies that its mailbox has yet to file
  Key.owing = base .. 'owing:' -- list, by a serial number: the mailboxes that one call has left owed
  Key.rules = base .. 'rules' -- hash: destination settings by pattern
  Key.defining = base .. 'defining' -- list: the changes of a file of definitions that have yet to be made
  Key.catalog = base .. 'catalog' -- hash: the table that every node mirrors
  Key.catalog_log = base .. 'catalog-log' -- stream: its latest changes
  Key.leases = base .. 'leases' -- sorted set: live nodes, by the end of their lease
  Key.mailboxes = base .. 'mailboxes' -- sorted set: addresses, in order of name
  Key.connections = base .. 'connections' -- hash: id to record
  Key.client_ids = base .. 'client-ids' -- hash: client id to connection
  Key.sessions = base .. 'sessions' -- hash: client id to the record of its session
  Key.references = base .. 'references' -- hash: how many runs refer to each bundle
  Key.retained = base .. 'retained' -- hash: topic to its retained value
  Key.retained_topics = base .. 'retained-topics' -- sorted set: those topics, in order of name
  Key.schedules = base .. 'schedules' -- sorted set: their names, in order
  Key.audit = base .. 'audit' -- sorted set: the latest administrative changes, by number
  Key.replays = base .. 'replays' -- sorted set: the subscriptions that replay, by the time that they have reached
  Key.heavy = base .. 'heavy' -- sorted set: addresses, by the bytes that could go to the cold store
  Key.thaws_needed = base .. 'thaws-needed' -- sorted set: stubs whose runs consumers wait for
  Key.thaws_wanted = base .. 'thaws-wanted' -- sorted set: stubs whose time has come
  Key.segments_intended = base .. 'segments-intended' -- sorted set: segments that may be on their way out
  Key.segments_released = base .. 'segments-released' -- sorted set: segments to delete after their grace
  Key.offload = base .. 'offload' -- channel: a mailbox has outgrown its allowance
  Key.prepared = base .. 'prepared' -- hash: work that spans partitions, and waits here for its decision
  Key.reserved = base .. 'reserved' -- hash: address to the room that such work has been promised
  Key.mail = base .. 'mail:' -- stream: the letters to each other partition
  Key.alarm = base .. 'alarm' -- channel: something falls due soon

  -- By the id of a node.
  Key.node_connections = base .. 'node-connections:' -- set
  Key.skipped = base .. 'skipped:' -- set: its consumers that were passed over while it was silent
  Key.given_up = base .. 'given-up:' -- sorted set: its works that may no longer be decided
  Key.outbox = base .. 'outbox:' -- stream
  Key.wake = base .. 'wake:' -- channel: the outbox has news

  -- By the id of a connection or producer, or by a sender's duplicate key.
  Key.connection_consumers = base .. 'connection-consumers:' -- hash: consumer to address
  Key.connection_temporaries = base .. 'connection-temporaries:' -- set of addresses
  Key.producer = base .. 'producer:' -- string: recent outcomes by sequence number
  Key.duplicate = base .. 'duplicate:' -- string: the first outcome under the key

  Key.session_notes = base .. 'session-notes:' -- hash, by the name of a session

  -- By the serial number of a mailbox.
  Key.members = base .. 'members:' -- set: the sessions for which a shared subscription is kept
  Key.runs = base .. 'runs:' -- stream: one for each priority
  Key.stubs = base .. 'stubs:' -- sorted sets: for each priority, what stands for the runs in the cold store
  Key.thawed = base .. 'thawed:' -- sorted set: for each priority, the ids of the runs that have come back from there
  Key.thawed_runs = base .. 'thawed-runs:' -- hash: their entries and owners
  Key.thawed_pending = base .. 'thawed-pending:' -- sorted set: their ids by owner
  Key.holders = base .. 'holders:' -- set: the ids of its consumers
  Key.turns = base .. 'turns:' -- sorted set: those with credit, next in turn first
  Key.holdings = base .. 'holdings:' -- sorted set: who holds a part of which run
  Key.group_lines = base .. 'group-lines:' -- sorted set: each message group's waiting runs, in order
  Key.group_blocks = base .. 'group-blocks:' -- sorted set: the groups that wait for each consumer's credit
  Key.group_homes = base .. 'group-homes:' -- hash: the consumer that last had each group
  Key.newest = base .. 'newest:' -- hash: under `lastValueKey`, the newest message with each key
  Key.updated = base .. 'updated:' -- set: the topics that were updated while it is seeded with retained values

  Key.relocated = base .. 'relocated:' -- set or hash, by a relocation's ticket: the bundles that have gone or come
  Key.body = base .. 'body:' -- string: a bundle, by its number
  Key.staged = base .. 'staged:' -- string, gone when the call ends: a bundle that came with it
end

per_call(function()
  if Key.records ~= KEYS[1] then spell() end
end)

return Key
