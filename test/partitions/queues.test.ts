import { Inspection } from '#engine';
import { queue } from '#model';
import { DEFAULT_VHOST } from '#store';
import { hostKeys } from '../../libs/store/src/redis/keys.js';
import { HostScript } from '../../libs/store/src/script/script.js';
import { outcomeOf } from '../store/two-engines.js';
import { moveClock } from '../support/clock.js';
import { eventually, range } from '../support/fixture.js';
import { partitionOf, SILENT, takeNoneForAway, withPartitions } from './engines.js';

const DEAD_LETTER = { kind: 'dead-letter', reason: 'test' };
/** After this a chore looks at a new queue's place, so a call then has chores to do. */
const UNUSED_MS = 60_000;

takeNoneForAway();

withPartitions('queues', (on, { connect, queueIn, subscribe, subscribeIn, commit, contentsOf, comeToRest }) => {
  const placesOf = (mailboxes) => Promise.all(mailboxes.map((mailbox) => partitionOf(on.redis, mailbox)));

  it('spread evenly by themselves, whichever node makes them, and so do topics', async () => {
    const queues = range(12).map((at) => queue(`spread.${at}`));
    await Promise.all(queues.map((each, at) => [on.a, on.b][at % 2].burst([at], {}, each)));
    expect((await placesOf(queues)).sort()).toEqual([0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]);
    const subscriptions = await Promise.all(range(4).map((at) => subscribe(`spread${at}`, `spread.${at}`)));
    expect((await placesOf(subscriptions)).sort()).toEqual(range(4));
  });

  it('lie where their own setting or a rule pins them, if there is such a partition', async () => {
    await on.a.administration.setRule({ kind: 'queue', pattern: 'pinned.#', settings: { partition: 2 } });
    const ruled = range(3).map((at) => queue(`pinned.${at}`));
    for (const each of ruled) await on.b.burst([0], {}, each);
    const others = [await queueIn(3, 'pinned.own'), await queueIn(0, 'pinned.home'), await subscribeIn(1, 'pinned')];
    expect(await placesOf([...ruled, ...others])).toEqual([2, 2, 2, 3, 0, 1]);
    await expect(queueIn(4, 'nowhere')).rejects.toThrow('There is no partition 4');
  });

  it('have their own dead-letter queues beside them', async () => {
    for (const at of range(4)) {
      const failing = await queueIn(at, `failing.${at}`);
      await on.a.burst([at], {}, failing);
      const { consumer, deliveries } = await on.b.consume({ destination: failing });
      await consumer.settle(deliveries, DEAD_LETTER);
    }
    await comeToRest();
    const letters = range(4).map((at) => queue(`DLQ.failing.${at}`));
    expect(await placesOf(letters)).toEqual(range(4));
    expect(await contentsOf(...letters)).toEqual([[0], [1], [2], [3]]);
  });

  it.each([
    ['collect', 1],
    ['deliver', 1],
    ['collect', 0],
    ['deliver', 0],
  ])(
    'forward dead letters once and in order, though the first carrier stands still before it can %s them in partition %i',
    async (command, from) => {
      const [dead, failing] = [await queueIn(2, 'dead'), await queueIn(from, 'failing', { deadLetterQueue: 'dead' })];
      await on.a.burst(range(20), (number) => ({ size: number * 1000 }), failing);
      const { consumer, deliveries } = await on.b.consume({ destination: failing });
      await comeToRest();
      const held = on.gates.hold(command);
      const settled = consumer.settle(deliveries, DEAD_LETTER);
      await held;
      await comeToRest();
      expect(await contentsOf(failing, dead)).toEqual([[], range(20)]);
      on.gates.open();
      await settled;
      await on.b.store.router.partitions.courier.carry(from, 0);
      await comeToRest();
      expect(await contentsOf(failing, dead)).toEqual([[], range(20)]);
    },
  );

  it('forward an expired message from home, though the call that takes it out fails as it ends', async () => {
    const [expired, brief] = [await queueIn(2, 'expired'), await queueIn(0, 'brief', { expiryQueue: 'expired' })];
    const { store } = on.a.engine.broker;
    const chores = hostKeys('penstock', DEFAULT_VHOST).records.replace(/records$/, 'chores');
    await on.a.burst([1], { ttlMs: UNUSED_MS }, brief);
    // A node whose own call failed would end its epoch.
    await on.b.whileAway(async () => {
      on.gatesOfA.freeze();
      await store.ping();
      await on.redis.call('ZADD', chores, 0, 'no-such-chore x');
      await moveClock(on.redis, UNUSED_MS + 1);
      const swept = await HostScript.prototype.runViewing.call(
        store.host(DEFAULT_VHOST).scripts.home,
        'sweep',
        {},
        'unconfirmed',
      );
      await on.redis.call('ZREM', chores, 'no-such-chore x');
      on.gatesOfA.open();
      expect(swept.result).toMatchObject({ refused: 'internal' });
    });
    await comeToRest();
    expect(await contentsOf(brief, expired)).toEqual([[], [1]]);
  });

  it('take as many replayed and moved messages from another partition as they have room for', async () => {
    const dead = await queueIn(2, 'dead');
    const [origin, other] = [
      await queueIn(1, 'origin', { deadLetterQueue: 'dead' }),
      await queueIn(3, 'other', { maxDepth: 2 }),
    ];
    await on.a.burst(range(6), {}, origin);
    const { consumer, deliveries } = await on.b.consume({ destination: origin });
    await consumer.settle(deliveries, DEAD_LETTER);
    await consumer.close('unseen');
    await comeToRest();
    await queueIn(1, 'origin', { maxDepth: 3 });
    expect(await on.b.administration.replay('dead')).toEqual({ done: 3, skipped: 3 });
    const inspection = new Inspection(on.a.connection.access, on.a.engine.broker.store.survey(DEFAULT_VHOST), dead);
    const choice = { states: ['ready'], limit: 3 };
    const moved = await inspection.actOnMany({ action: 'move', to: 'other' }, choice, new AbortController().signal);
    expect(moved).toMatchObject({ done: 2 });
    await comeToRest();
    expect(await contentsOf(origin, other, dead)).toEqual([[0, 1, 2], [3, 4], [5]]);
  });

  it.each(['a', 'b'])('leave a client the messages that it keeps as it resumes on node %s', async (node) => {
    const queues = await Promise.all(range(4).map((at) => queueIn(at, `kept.${node}.${at}`)));
    const [client, kept, heirs] = [await connect(on.b), [], []];
    for (const destination of queues) {
      await on.a.burst([1, 2], {}, destination);
      const { consumer, deliveries } = await client.consume({ destination });
      const adopted = (heir) => heirs.push(heir);
      kept.push({
        source: { destination },
        holder: consumer.holder,
        deliveries: [deliveries[0]],
        sink: SILENT,
        adopted,
      });
    }
    const resumed = await connect(on[node], { resumeToken: client.connection.opening.resumeToken, kept });
    for (const destination of queues) {
      const { received } = await on.a.consume({ destination });
      await eventually(async () => expect(await received()).toEqual([2]));
    }
    const transaction = resumed.connection.transaction();
    for (const heir of heirs) transaction.acknowledge(heir, heir.allHeld());
    await transaction.commit({ sequence: 1, floor: 1 });
    expect(await contentsOf(...queues)).toEqual([[2], [2], [2], [2]]);
  });

  it('leave it those messages where it resumes again before its first resume has reached their partition', async () => {
    const [destination, client] = [await queueIn(2, 'kept.twice'), await connect(on.a)];
    await on.a.burst([1], {}, destination);
    const taken = await client.consume({ destination });
    let heir = taken.consumer;
    const resumeOn = (peer) => {
      const [{ holder }, { deliveries }, adopted] = [heir, taken, (next) => (heir = next)];
      const kept = [{ source: { destination }, holder, deliveries, sink: SILENT, adopted }];
      return connect(peer, { resumeToken: client.connection.opening.resumeToken, kept });
    };
    const late = on.gates.hold('visit 2');
    await Promise.all([resumeOn(on.b), late]);
    // The second has kept them, and has yet to visit, as the visit of the first arrives.
    const later = on.gatesOfA.hold('visit 2');
    const [resumed] = await Promise.all([resumeOn(on.a), later]);
    on.gates.open();
    await on.b.store.router.partitions.at(2).caughtUp();
    on.gatesOfA.open();
    await commit(resumed, [], { consumer: heir, deliveries: taken.deliveries }, 1);
    expect(await contentsOf(destination)).toEqual([[]]);
  });

  it('can be drained in a full Redis by a worker that sends less than it acknowledges', async () => {
    const [source, target] = [await queueIn(1, 'source'), await queueIn(2, 'target')];
    const limitMemory = async (bytes: number) => {
      await on.redis.call('CONFIG', 'SET', 'maxmemory', bytes);
      const { masters } = on.b.engine.broker.store;
      for (let times = 0; times < 2; times++) await masters.watch(masters.client).sampler.refresh();
    };
    await on.a.burst([1], { size: 20_000 }, source);
    const taken = await on.b.consume({ destination: source });
    await limitMemory(1);
    try {
      expect(
        await outcomeOf(
          commit(on.b, [
            [target, 2],
            [source, 3],
          ]),
        ),
      ).toBe('TRANSACTION_ROLLED_BACK');
      await commit(on.b, [[target, 4, { size: 10_000 }]], taken);
    } finally {
      await limitMemory(0);
    }
    expect(await contentsOf(source, target)).toEqual([[], [4]]);
  });
});
