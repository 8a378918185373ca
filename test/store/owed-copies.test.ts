import { deferred, topic } from '#model';
import { eventually, range } from '../support/fixture.js';
import { numbered } from './numbered.js';
import { fieldsOf, inSmallSteps } from './stepping.js';
import { outcomeOf, withTwoEngines, work } from './two-engines.js';

const news = topic('news');
const NAMES = ['first', 'second', 'third'];
const mailboxOf = (name) => ({ kind: 'subscription', name });

withTwoEngines('a publish with more copies than one call files', (on) => {
  const stopAfter = inSmallSteps(on, { copies: 2 });
  const subscribe = (name, settings = {}) =>
    on.a.administration.declareSubscription({ name, topic: 'news', shared: true, settings });
  const consume = (name) => on.b.consume({ destination: news, subscription: { name, shared: true, durable: true } });
  const contents = () => Promise.all(NAMES.map((name) => on.b.contents(mailboxOf(name))));
  const commit = (sends) => outcomeOf(on.a.engine.broker.leases(on.a.connection.access).commit(sends));

  const owed = () => fieldsOf(on, 'owed');

  async function dropChores() {
    for (const key of await on.redis.call('KEYS', '*}:owing:*')) {
      const [, partition, list] = /^(.*):owing:(.*)$/.exec(key);
      await on.redis.call('ZREM', `${partition}:chores`, `owed ${list}`);
      await on.redis.call('DEL', key);
    }
  }

  /** A rule's round takes several calls to get past these queues, to the subscriptions. */
  async function lengthenRounds() {
    const addresses = range(1500).map((number) => `queue:${number}`);
    await Promise.all(addresses.map((address) => on.a.store.admin.declare(address, undefined)));
    return () => Promise.all(addresses.map((address) => on.a.store.admin.delete(address, { ifUnused: false })));
  }

  /** No chore files its copies, so each mailbox gets them only as something opens it. */
  async function leaveOwed(operation, act) {
    const stopped = stopAfter(on.a, operation, dropChores);
    const done = act();
    (await stopped)();
    return done;
  }
  const publishOwed = (number, shape) => leaveOwed('send', () => on.a.burst([number], shape, news));

  beforeEach(async () => {
    for (const name of NAMES) await subscribe(name);
  });

  it('is in every subscription for whoever looks first, and ahead of what comes later', async () => {
    await publishOwed(1, { size: 9000 });
    await publishOwed(2, { delayMs: 60_000, ttlMs: 120_000 });
    expect(await owed()).toHaveLength(3);

    const report = await on.b.administration.describe(mailboxOf('first'));
    expect(report).toMatchObject({ ready: 1, scheduled: 1, counts: { sent: 2 } });
    expect(await owed()).toHaveLength(2);
    await on.b.administration.delete(mailboxOf('third'));
    await on.b.burst([3], {}, news);
    await subscribe('third');
    expect(await contents()).toEqual([[1, 2, 3], [1, 2, 3], []]);
  });

  it.each([100, 9000])('replaces by lastValueKey, also in a subscription that is full, at %d bytes', async (size) => {
    await subscribe('first', { lastValueKey: 'JMSXGroupID' });
    await subscribe('second', { lastValueKey: 'JMSXGroupID', maxDepth: 2 });
    for (const [number, groupId] of ['a', 'b', 'a'].entries()) await publishOwed(number, { groupId, size });
    expect(await owed()).toHaveLength(2);
    expect(await publishOwed(3, { groupId: 'c', size })).toEqual(['MAILBOX_FULL']);
    expect(await contents()).toEqual([
      [1, 2],
      [1, 2],
      [0, 1, 2],
    ]);

    await publishOwed(4, { groupId: 'b', size });
    expect(await (await consume('first')).received()).toEqual([2, 4]);
    expect(await on.b.administration.describe(mailboxOf('first'))).toMatchObject({ counts: { sent: 4, replaced: 2 } });
  });

  it('is owed even to a subscription that its consumer has only just made', async () => {
    const { received } = await consume('fourth');
    const owedAtOnce = deferred();
    const stopped = stopAfter(on.a, 'send', async () => owedAtOnce.resolve(await owed()));
    const published = on.a.burst([1], {}, news);
    (await stopped)();
    expect([await published, (await owedAtOnce.promise).length, await received()]).toEqual([['stored'], 4, [1]]);
  });

  it('reaches no subscription where one is full of what it is owed', async () => {
    await subscribe('second', { maxDepth: 2 });
    const outcomes = [await publishOwed(1), await publishOwed(2), await publishOwed(3)];
    expect(outcomes.flat()).toEqual(['stored', 'stored', 'MAILBOX_FULL']);
    expect(await owed()).toHaveLength(3);
    expect(await contents()).toEqual(NAMES.map(() => [1, 2]));
  });

  it('is delivered and trimmed unasked, while its own node stands still', async () => {
    await subscribe('third', { maxDepth: 1, overflow: 'discard-oldest' });
    const consumers = [await consume('first'), await consume('second')];
    const stopped = stopAfter(on.a, 'commit');
    const committed = commit(range(3).map((number) => numbered(news, number, { groupId: `${number}` })));
    const resume = await stopped;
    await eventually(() => expect(consumers.map(({ deliveries }) => deliveries.length)).toEqual([3, 3]));
    await eventually(async () => expect(await on.b.contents(mailboxOf('third'))).toEqual([2]));
    resume();
    expect(await committed).toBe('stored');
  });

  it('waits for the copies of the one before, so that they cannot pile up', async () => {
    // Filing so many takes a call for each subscription.
    const delayed = range(300).map((number) => numbered(news, number, { groupId: `${number}`, delayMs: 60_000 }));
    const stopped = stopAfter(on.a, 'commit');
    const first = commit(delayed);
    const resume = await stopped;
    let streams;
    const next = stopAfter(on.a, 'send', async () => (streams = await on.redis.call('KEYS', '*}:runs:*')));
    const second = on.a.burst([300], {}, news);
    resume();
    (await next)();
    expect([await first, await second, streams.length]).toEqual(['stored', ['stored'], 3]);
  });

  it('is not owed to a subscription that an earlier one in the same call has ended', async () => {
    const rule = { kind: 'subscription', pattern: 'live', settings: { maxDepth: 1 } };
    await on.a.administration.setRule(rule);
    await on.a.consume({ destination: news, subscription: { name: 'live', shared: true, durable: false } }, 0);
    const outcomes = await Promise.all([commit([1, 2].map((n) => numbered(news, n))), commit([numbered(news, 3)])]);
    expect([outcomes, await contents()]).toEqual([['stored', 'stored'], NAMES.map(() => [1, 2, 3])]);
    expect(await owed()).toEqual([]);
    await on.a.administration.deleteRule(rule);
  });

  it('obeys a rule from the moment that the rule is confirmed', async () => {
    const deleteQueues = await lengthenRounds();
    await on.a.burst([1], {}, news);
    const rule = { kind: 'subscription', pattern: 'third', settings: { maxDepth: 1 } };
    await on.a.administration.setRule(rule);
    expect(await on.b.burst([2], {}, news)).toEqual(['MAILBOX_FULL']);
    await on.a.administration.deleteRule(rule);
    expect(await on.b.burst([3], {}, news)).toEqual(['stored']);
    await deleteQueues();
  });

  it('is refused by a full subscription whose lastValueKey is just being removed', async () => {
    const deleteQueues = await lengthenRounds();
    await subscribe('third', { maxDepth: 1 });
    const rule = { kind: 'subscription', pattern: 'third', settings: { lastValueKey: 'JMSXGroupID' } };
    await on.a.administration.setRule(rule);
    await on.a.burst([1], { groupId: 'a' }, news);

    const published = deferred();
    const stopped = stopAfter(
      on.a,
      'set_rule',
      () => void on.b.burst([2], { groupId: 'a' }, news).then(published.resolve),
    );
    const removed = on.a.administration.deleteRule(rule);
    const resume = await stopped;
    expect(await published.promise).toEqual(['MAILBOX_FULL']);
    resume();
    await removed;
    await deleteQueues();
  });

  it('may be a commit to a queue that it makes', async () => {
    // So many weigh too much to share a call with the making of the queue.
    const sends = range(130).map((number) => numbered(work, number, { groupId: `${number}` }));
    expect(await leaveOwed('commit', () => commit(sends))).toBe('stored');
    expect(await owed()).toEqual(['queue:work']);
    await on.b.burst([130]);
    expect(await (await on.b.consume()).received()).toEqual(range(131));
  });
});
