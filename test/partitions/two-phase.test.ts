import { topic } from '#model';
import { numbered } from '../store/numbered.js';
import { outcomeOf } from '../store/two-engines.js';
import { eventually } from '../support/fixture.js';
import { LEASE_MS, withPartitions } from './engines.js';
import { INQUIRY_MS, STOPS } from './steps.js';

const [UNDONE, DONE] = [
  [[1], [], []],
  [[], [2], [3]],
];

withPartitions('a transaction over three partitions', (on, { connect, queueIn, commit, contentsOf, ...help }) => {
  /** The second node takes a message, and stands still while it commits that with two sends. */
  async function beginUntil(done) {
    const queues = [await queueIn(3, 'in'), await queueIn(1, 'left'), await queueIn(2, 'right')];
    const client = await connect(on.b);
    await on.a.burst([1], {}, queues[0]);
    const taken = await client.consume({ destination: queues[0] });
    const sends = [
      [queues[1], 2],
      [queues[2], 3, { size: 50_000, dedupeId: expect.getState().currentTestName.slice(-120) }],
    ];
    const frozen = on.gates.freezeAfter(done);
    const outcome = outcomeOf(commit(client, sends, taken, 1));
    await frozen;
    return { queues, client, sends, outcome };
  }

  it('leaves a lease as it was where it is refused', async () => {
    const [input, full] = [await queueIn(2, 'in'), await queueIn(1, 'full', { maxDepth: 1 })];
    await Promise.all([on.a.burst([1], {}, input), on.a.burst([2], {}, full)]);
    const leases = on.b.engine.broker.leases(on.b.connection.access);
    const options = { max: 1, waitMs: 10_000, leaseMs: 600_000, signal: new AbortController().signal };
    const [{ lease }] = await leases.receive(input, options);
    expect(await outcomeOf(leases.commit([numbered(full, 3)], [lease]))).toBe('MAILBOX_FULL');
    await leases.commit([numbered(await queueIn(3, 'out'), 3)], [lease]);
    expect(await contentsOf(input, full)).toEqual([[], [2]]);
  });

  it.each(STOPS)('is whole or undone where its node dies after $after', async ({ done, isDecided }) => {
    const { queues, client, outcome } = await beginUntil(done);
    const node = client.store.nodeId;
    // One long jump would look like an outage of Redis, after which every lease has a grace period.
    await eventually(async () => expect(await help.pass(LEASE_MS / 3, node)).toEqual([node]));
    await help.comeToRest();
    expect(await contentsOf(...queues)).toEqual(isDecided ? DONE : UNDONE);
    const heir = await (await connect(on.a)).consume({ destination: queues[0] });
    await heir.received();
    expect(heir.deliveries).toMatchObject(isDecided ? [] : [{ deliveryCount: 2 }]);

    on.gates.open();
    expect(await outcome).toMatch(isDecided ? /stored|OUTCOME_UNKNOWN/ : /TRANSACTION_ROLLED_BACK|OUTCOME_UNKNOWN/);
    await eventually(async () => expect((await connect(on.b)).store.nodeId).not.toBe(node));
    expect(await contentsOf(...queues)).toEqual(isDecided ? DONE : UNDONE);
  });

  it.each(STOPS)('is settled without a node that freezes after $after, which then says so', async ({ done }) => {
    const { queues, outcome } = await beginUntil(done);
    await help.pass(INQUIRY_MS);
    await help.comeToRest();
    expect(await contentsOf(...queues)).toEqual(done.includes('decide 1') ? DONE : UNDONE);

    on.gates.open();
    // It goes on unless it has been made to give its message back.
    const isLost = done.includes('prepare 3') && !done.includes('decide 1');
    expect(await outcome).toBe(isLost ? 'TRANSACTION_ROLLED_BACK' : 'stored');
    expect(await contentsOf(...queues)).toEqual(isLost ? UNDONE : DONE);
  });

  it.each(STOPS)('has a definite outcome for a client that resumes after $after', async ({ done, isDecided }) => {
    const { queues, client, sends, outcome } = await beginUntil(done);
    const resumed = await connect(on.a, { resumeToken: client.connection.opening.resumeToken });
    expect(await resumed.connection.tookEffect(1)).toBe(isDecided);
    await eventually(async () => expect(await contentsOf(...queues)).toEqual(isDecided ? DONE : UNDONE));

    on.gates.open();
    await outcome;
    await help.comeToRest();
    expect(await resumed.connection.tookEffect(1)).toBe(isDecided);
    expect(await contentsOf(...queues)).toEqual(isDecided ? DONE : UNDONE);
    const taken = await resumed.consume({ destination: queues[0] });
    expect(await taken.received()).toEqual(isDecided ? [] : [1]);
    await commit(resumed, sends, taken, isDecided ? 1 : 2);
    expect(await contentsOf(...queues)).toEqual(DONE);
  });

  it('keeps the room that it was promised, and gives it back where it is given up', async () => {
    const [left, right] = [await queueIn(1, 'left'), await queueIn(2, 'right', { maxDepth: 1 })];
    const frozen = on.gates.freezeAfter(['prepare 2']);
    const outcome = outcomeOf(
      commit(await connect(on.b), [
        [left, 1],
        [right, 2],
      ]),
    );
    await frozen;
    expect(await on.a.burst([3], {}, right)).toEqual(['MAILBOX_FULL']);
    await help.pass(INQUIRY_MS);
    await help.comeToRest();
    expect(await on.a.burst([4], {}, right)).toEqual(['stored']);
    on.gates.open();
    expect(await outcome).toBe('TRANSACTION_ROLLED_BACK');
    expect(await contentsOf(left, right)).toEqual([[], [4]]);
  });

  it('keeps a subscription that it will send to from expiring as idle', async () => {
    const [left, idle] = [await queueIn(1, 'left'), await help.subscribeIn(2, 'idle', { idleExpiryMs: LEASE_MS / 4 })];
    const frozen = on.gates.freezeAfter(['prepare 2', 'decide 1']);
    const committed = commit(await connect(on.b), [
      [left, 1],
      [topic('idle'), 2],
    ]);
    await frozen;
    await help.pass(LEASE_MS / 3);
    on.gates.open();
    await committed;
    expect(await contentsOf(left, idle)).toEqual([[1], [2]]);
  });

  it('is not overtaken by the rest of its batch where its outcome is in doubt', async () => {
    await help.subscribeIn(1, 'batch.one');
    await help.subscribeIn(2, 'batch.full', { maxDepth: 1 });
    const [all, client] = [await help.subscribe('all', 'batch.*'), await connect(on.b)];
    const { partitions } = client.store.router;
    const topics = ['full', 'one', 'two'].map((name) => topic(`batch.${name}`));
    // The node then knows where each lies, so the next three leave together.
    for (const each of topics) await client.burst([0], {}, each);
    const held = on.gates.hold('decide 1');
    // The first is refused, so each is then tried by itself.
    const sends = topics.map((each, at) => client.burst([at], {}, each));
    await held;
    partitions.at(1).giveUpWaiting();
    expect(await sends[1]).toEqual(['OUTCOME_UNKNOWN']);
    await partitions.home.caughtUp();
    on.gates.open();
    expect(await Promise.all(sends)).toEqual([['MAILBOX_FULL'], ['OUTCOME_UNKNOWN'], ['stored']]);
    expect(await contentsOf(all)).toEqual([[0, 0, 0, 1, 2]]);
  });

  it('is applied whole, though it has waited so long that another send has taken one of its duplicate keys', async () => {
    const [left, right] = [await queueIn(1, 'left'), await queueIn(2, 'right')];
    const [client, held] = [await connect(on.b), on.gates.hold('decide 1')];
    const committed = commit(client, [
      [left, 1],
      [right, 2, { dedupeId: 'lapsed' }],
      [right, 3],
    ]);
    await held;
    // Redis ends a key by its own clock, which tests cannot move.
    await on.redis.call('DEL', ...(await on.redis.call('KEYS', '*:duplicate:*')));
    expect(await on.a.burst([4], { dedupeId: 'lapsed' }, right)).toEqual(['stored']);
    on.gates.open();
    await committed;
    expect(await contentsOf(left, right)).toEqual([[1], [4, 2, 3]]);
  });

  it('has another send with one of its duplicate keys repeated, which then finds the outcome', async () => {
    const [left, right, shape] = [await queueIn(1, 'left'), await queueIn(2, 'right'), { dedupeId: 'contested' }];
    const [first, second] = [await connect(on.b), await connect(on.a)];
    const held = on.gates.hold('decide 1');
    const committed = commit(first, [
      [left, 1],
      [right, 2, shape],
    ]);
    await held;
    const send = () => second.burst([3], shape, right, () => ({ sequence: 1, floor: 1 }));
    expect(await send()).toEqual(['OUTCOME_UNKNOWN']);
    const waiting = commit(second, [
      [left, 4],
      [right, 5, shape],
    ]);
    on.gates.open();
    await Promise.all([committed, waiting]);
    expect(await send()).toEqual(['stored']);
    expect(await contentsOf(left, right)).toEqual([[1, 4], [2]]);
  });
});

withPartitions(
  'a publish whose decider does not answer in time',
  (on, { connect, queueIn, subscribe, subscribeIn, contentsOf }) => {
    it('is overtaken by no later one, and holds up nothing else', async () => {
      const [own, all] = [await subscribeIn(1, 'slow.one'), await subscribe('all', 'slow.*')];
      const [aside, client] = [await queueIn(2, 'aside'), await connect(on.b)];
      const sendUntilStored = (number, to) =>
        eventually(async () => {
          const [outcome] = await client.burst([number], { dedupeId: `${number}` }, to);
          expect(outcome).toBe('stored');
        });
      await sendUntilStored(0, topic('slow.one'));
      void on.gates.hold('decide 1');
      await eventually(async () => expect(await client.burst([1], {}, topic('slow.one'))).toEqual(['OUTCOME_UNKNOWN']));
      expect(await client.burst([2], {}, topic('slow.two'))).toEqual(['STORE_UNAVAILABLE']);
      await sendUntilStored(3, aside);
      on.gates.open();
      await sendUntilStored(4, topic('slow.two'));
      const [inOwn, inAll] = await contentsOf(own, all);
      expect(inAll).toEqual([...inOwn, 4]);
    });
  },
  { storeTimeoutMs: 1000, nodeLeaseMs: 2000 },
);
