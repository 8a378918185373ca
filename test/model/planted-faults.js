/** For `scripts/plant-faults.js`. Each replaces `from`, which must occur once in that Lua file, with `to`. */
export const FAULTS = [
  {
    name: 'a stale token can settle',
    file: 'flows/settle.lua',
    from: ' and piece.token == token',
    to: '',
  },
  {
    name: 'a repeated call is applied again',
    file: 'calls/exchange.lua',
    from: 'local is_repeat = request.sequence == node.sequence',
    to: 'local is_repeat = request.sequence == node.sequence and #request.operations == 0',
  },
  {
    name: 'settling part of a run settles the messages after it too',
    file: 'log/pieces.lua',
    from: '  Pieces.split(pieces, piece, to)\n',
    to: '',
  },
  {
    name: 'a busy group goes to a second consumer',
    file: 'flows/groups.lua',
    from: 'taker = Consumer.find(mailbox, group.owner)',
    to: 'taker = candidate',
  },
  {
    name: 'a group does not wait for its backoff',
    file: 'flows/return.lua',
    from: 'if delay > 0 then Groups.hold_back(run, NOW + delay) end',
    to: '',
  },
  {
    name: 'dispatch hands out expired messages',
    file: 'flows/dispatch.lua',
    from: 'if run.header.expiry or run.header.transient then',
    to: 'if run.header.transient then',
  },
  {
    name: 'load does not decide the turn',
    file: 'records/consumer.lua',
    from: 'min(Consumer.load(consumer), HIGHEST_LOAD) * TURNS + consumer.turn',
    to: 'consumer.turn',
  },
  {
    name: 'overflow discards from the wrong priority',
    file: 'log/reading.lua',
    from: 'piece.from < oldest.from',
    to: 'piece.from > oldest.from',
  },
  {
    name: "a dead node's messages come back unflagged",
    file: 'lifecycle/leaving.lua',
    from: 'failover = { seen = true, dropTransient = true }',
    to: 'failover = { dropTransient = true }',
  },
  {
    name: 'a selector is not told of returned messages',
    file: 'records/mailbox.lua',
    from: 'mailbox.returns = mailbox.returns + 1',
    to: '',
  },
  {
    name: "a commit's sends do not add up against the limit",
    file: 'flows/burst.lua',
    from: 'count + (counts[address] or 0)',
    to: 'count',
  },
  {
    name: 'a shared body goes with its first copy',
    file: 'flows/append.lua',
    from: 'Bundle.refer(header.bundle, #mailboxes)',
    to: 'Bundle.refer(header.bundle, 1)',
  },
  {
    name: 'a full store refuses a commit that frees more than it adds',
    file: 'flows/commit.lua',
    from: 'bytes < freed + (also_freed or 0) and 0 or memory',
    to: 'memory',
  },
  {
    name: 'delivery does not go on when the rate next allows',
    file: 'flows/throttle.lua',
    from: 'details.tokens < 1 and mailbox.ready > 0',
    to: 'false',
  },
  {
    name: 'a queue that is to be disposed of stays while it has messages',
    file: 'lifecycle/idle.lua',
    from: 'mailbox.disposable and mailbox.holders == 0',
    to: 'mailbox.disposable and mailbox.holders + mailbox.ready == 0',
  },
  {
    name: 'idle groups do not move to a consumer that joins',
    file: 'flows/groups.lua',
    from: 'tonumber(joins) ~= mailbox.joins or ',
    to: '',
  },
];
