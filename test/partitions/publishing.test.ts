import { topic } from '#model';
import { hostKeys } from '../../libs/store/src/redis/keys.js';
import { numbered } from '../store/numbered.js';
import { eventually, range } from '../support/fixture.js';
import { partitionOf, subscription, withPartitions } from './engines.js';

const HISTORY = { historyMs: 3_600_000 };
const identify = (sequence: number) => ({ sequence, floor: 1 });

withPartitions('a publish', (on, { connect, subscribe, subscribeIn, commit, contentsOf }) => {
  const receivedBy = async ({ name }, from: string) =>
    (await connect(on.a)).consume({ destination: topic(from), subscription: { name, durable: true, shared: true } });

  it.each(['own', 'wildcard'])('that the full %s subscription refuses reaches none', async (full) => {
    const limit = (which: string) => (which === full ? { maxDepth: 2 } : {});
    const own = await subscribeIn(2, `${full}.a`, limit('own'));
    const all = await subscribe('all', `${full}.*`, { settings: limit('wildcard') });
    expect([await partitionOf(on.redis, own), await partitionOf(on.redis, all)]).toEqual([2, 0]);
    const outcomes = await on.b.burst(range(4), {}, topic(`${full}.a`));
    expect(outcomes).toEqual(['stored', 'stored', 'MAILBOX_FULL', 'MAILBOX_FULL']);
    expect(await contentsOf(own, all)).toEqual([range(2), range(2)]);
  });

  it('is a duplicate only of one that was stored, and is one even where there is no room', async () => {
    const own = await subscribeIn(1, 'keyed.a', { maxDepth: 1 });
    const publish = (...keys) => on.b.burst(range(keys.length), (at) => ({ dedupeId: keys[at] }), topic('keyed.a'));
    const all = await subscribe('all', 'keyed.*');
    expect(await publish('x', 'y', 'y', 'x')).toEqual(['stored', 'MAILBOX_FULL', 'MAILBOX_FULL', 'stored']);
    await subscribe('all', 'keyed.*', { settings: { maxDepth: 1 } });
    expect(await publish('x')).toEqual(['stored']);
    expect(await contentsOf(own, all)).toEqual([[0], [0]]);
  });

  it('takes effect once where it is repeated before its first try has left', async () => {
    const [own, all] = [await subscribeIn(1, 'twice.a'), await subscribe('all', 'twice.*')];
    const outcomes = await (await connect(on.b)).burst([1, 2, 1, 2, 3], {}, topic('twice.a'), identify);
    expect(new Set(outcomes)).toEqual(new Set(['stored']));
    expect(await contentsOf(own, all)).toEqual([
      [1, 2, 3],
      [1, 2, 3],
    ]);
  });

  it("keeps its producer's order in wildcard subscriptions, also in those that are being made", async () => {
    const topics = range(5).map((at) => topic(`order.${at}`));
    for (const at of range(4)) await subscribeIn(at, topics[at].name);
    const [client, made] = [await connect(on.b), []];
    let [sent, isOver] = [0, false];
    const sender = async () => {
      while (!isOver) await client.connection.send(numbered(topics[((sent * sent) % 7) % 5], sent), identify(++sent));
    };
    const sending = Promise.all(range(8).map(sender));
    for (const name of ['first', 'second', 'third']) {
      made.push({ mailbox: await subscribe(name, 'order.*'), confirmedAt: sent });
      await client.store.caughtUp();
    }
    isOver = true;
    await sending;
    await client.connection.send(numbered(topics[1], sent), identify(++sent));
    for (const { mailbox, confirmedAt } of made) {
      const numbers = await (await receivedBy(mailbox, 'order.*')).received();
      // Those that were under way as it was made may have passed it by.
      expect(numbers).toEqual(numbers.toSorted((a, b) => a - b));
      expect(numbers.filter((number) => number >= confirmedAt)).toEqual(range(sent).slice(confirmedAt));
    }
  });

  it('is recognised as a repeat, by its number or its key, after its topic has got a place', async () => {
    const [all, placed, client] = [await subscribe('all', 'later.*'), topic('later.a'), await connect(on.b)];
    await client.burst([1], {}, placed, identify);
    await client.burst([2], { dedupeId: 'key' }, placed, identify);
    const own = await subscribeIn(3, placed.name);
    const resumed = await connect(on.a, { resumeToken: client.connection.opening.resumeToken });
    expect(await resumed.burst([1, 3], {}, placed, identify)).toEqual(['stored', 'stored']);
    const receipt = await on.b.connection.send(numbered(placed, 4, { dedupeId: 'key' }));
    expect(receipt).toMatchObject({ id: 'ID:2', duplicate: true });
    expect(await contentsOf(all, own)).toEqual([[1, 2, 3], [3]]);
  });

  it.each(['past.b', 'past.*'])('that is prepared as a replay of %s begins is part of its past', async (pattern) => {
    const [first, second] = [topic('past.a'), topic('past.b')];
    for (const [at, { name }] of [first, second].entries()) await subscribeIn(at + 1, name, {}, HISTORY);
    const held = on.gates.hold('finish 2');
    const committed = commit(await connect(on.b), [
      [first, 1],
      [second, 2],
    ]);
    await held;
    const replaying = subscribe('replaying', pattern, { startAt: 'earliest' });
    await eventually(() => on.a.administration.describe(subscription('replaying')));
    await on.a.store.caughtUp();
    await on.a.burst([3], {}, second);
    on.gates.open();
    await committed;
    const { received } = await receivedBy(await replaying, pattern);
    await eventually(async () => expect(await received()).toEqual(pattern === 'past.b' ? [2, 3] : [1, 2, 3]));
  });

  it.each([
    ['history', HISTORY, {}, { startAt: 'earliest' }, [1, 2]],
    ['retained', {}, { retain: true }, {}, [2]],
  ])(
    'takes the %s of a pinned topic that has no subscriber to its partition',
    async (name, settings, shape, from, all) => {
      const pinned = topic(`pinned.${name}`);
      const catalog = hostKeys('penstock', 'default', 3).records.replace('records', 'catalog');
      await on.a.administration.setRule({
        kind: 'topic',
        pattern: 'pinned.*',
        settings: { partition: 3, ...settings },
      });
      for (const number of [1, 2]) expect(await on.b.burst([number], shape, pinned)).toEqual(['stored']);
      await eventually(async () =>
        expect(await on.redis.call('HEXISTS', catalog, `here:topic:${pinned.name}`)).toBe(1),
      );
      expect(await (await on.a.consume({ destination: pinned, ...from })).received()).toEqual(all);
      await on.a.store.retained.delete(pinned.name);
    },
  );
});
