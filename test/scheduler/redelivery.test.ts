import { once } from 'node:events';
import { queue, topic, type Consumer } from '#client';
import { passTime } from '../support/clock.js';
import { bodies, eventually, next, queueInfo, sendAll, sessionOn, take } from '../support/fixture.js';
import { takeReady, useCluster } from '../support/fixture.js';

const on = useCluster({ nodes: 1 });
const [work, deadLetters] = [queue('work'), queue('DLQ.work')];
const [MINUTE_MS, HOUR_MS] = [60_000, 3_600_000];

const pass = (ms: number) => passTime(on.cluster, ms);
const configure = (settings: object) => on.a.rest('PUT /v1/queues/work', { settings });
const consume = async (destination = work, prefetch = 10) =>
  (await sessionOn(on.a, 'individual')).createConsumer(destination, { prefetch });

/** Fails the next message, and gives the number that are scheduled just before `leastMs` and at `mostMs`. */
async function scheduledAround(consumer: Consumer, leastMs: number, mostMs: number): Promise<unknown[]> {
  await (await next(consumer)).nack();
  await pass(leastMs - MINUTE_MS);
  const before = await queueInfo(on.a, 'work');
  await pass(mostMs - leastMs + MINUTE_MS);
  return [before.scheduled, (await queueInfo(on.a, 'work')).scheduled];
}

describe('a failed message', () => {
  it('by default comes back three times at once and in its place, and then after a second', async () => {
    await sendAll(on.a, work, ['bad', 'good']);
    const consumer = await consume(work, 1);
    let failedAt: number;
    for (const deliveryCount of [1, 2, 3, 4]) {
      const message = await next(consumer);
      expect(message).toMatchObject({ body: 'bad', deliveryCount, redelivered: deliveryCount > 1 });
      failedAt = Date.now();
      await message.nack();
    }
    // Backing off, it uses none of the consumer's one credit.
    const good = await next(consumer);
    expect(good.body).toBe('good');
    await good.acknowledge();
    expect(await next(consumer)).toMatchObject({ body: 'bad', deliveryCount: 5 });
    expect(Date.now() - failedAt).toBeGreaterThanOrEqual(1000);
  });

  it("backs off by its queue's settings, doubling each time", async () => {
    await configure({ immediateRetries: 0, retryDelayMs: HOUR_MS, maxRetryDelayMs: 10 * HOUR_MS });
    await sendAll(on.a, work, ['bad']);
    const consumer = await consume();
    for (const hours of [1, 2, 4]) {
      expect(await scheduledAround(consumer, hours * HOUR_MS, 1.2 * hours * HOUR_MS)).toEqual([1, 0]);
    }
  });

  it('waits no longer than the longest backoff', async () => {
    await configure({ immediateRetries: 0, retryDelayMs: 10 * HOUR_MS, maxRetryDelayMs: HOUR_MS });
    await sendAll(on.a, work, ['bad']);
    const consumer = await consume();
    for (let failures = 0; failures < 2; failures++) {
      expect(await scheduledAround(consumer, HOUR_MS, HOUR_MS)).toEqual([1, 0]);
    }
  });

  it('waits as long as nack() says instead', async () => {
    await sendAll(on.a, work, ['bad']);
    await (await next(await consume())).nack({ delayMs: HOUR_MS });
    expect(await queueInfo(on.a, 'work')).toMatchObject({ ready: 0, inFlight: 0, scheduled: 1 });
  });

  it('holds back the rest of its group while other groups flow', async () => {
    await configure({ immediateRetries: 0, retryDelayMs: MINUTE_MS });
    await sendAll(on.a, work, ['a1', 'a2', 'a3'], { groupId: 'a' });
    await sendAll(on.a, work, ['b1', 'b2'], { groupId: 'b' });
    const consumer = await consume();
    await consumer.receiveNoWait().then((message) => message.nack());
    const seen = [];
    while (seen.length < 6) {
      const message = await next(consumer);
      seen.push(`${message.body}#${message.deliveryCount}`);
      await (message.body === 'a1' && message.deliveryCount < 3 ? message.nack() : message.acknowledge());
      if (['b2#1', 'a1#2'].includes(seen.at(-1))) await pass(3 * MINUTE_MS);
    }
    expect(seen).toEqual(['b1#1', 'b2#1', 'a1#2', 'a1#3', 'a2#1', 'a3#1']);
  });
});

describe('a dead letter', () => {
  it('is made after 20 attempts, and keeps its reason, origin, counts and exact values', async () => {
    await configure({ retryDelayMs: 1, maxRetryDelayMs: 1 });
    const properties = { big: 2n ** 63n - 1n };
    await sendAll(on.a, work, [[]], { properties, delayMs: 10, ttlMs: HOUR_MS, priority: 7 });
    const consumer = await consume();
    for (let attempt = 0; attempt < 20; attempt++) await (await next(consumer)).nack({ reason: 'no such customer' });

    expect(await next(await consume(deadLetters))).toMatchObject({
      body: [],
      properties,
      priority: 7,
      expiration: 0,
      deadLettered: {
        reason: 'gave up after 20 attempts: no such customer',
        origin: { kind: 'queue', name: 'work' },
        deliveries: 20,
        attempts: 20,
      },
    });
    expect(await queueInfo(on.a, 'work')).toMatchObject({ bytes: 0, counts: { deadLettered: 1 } });
  });

  it('is never refused for depth, nor dead-lettered again', async () => {
    await on.a.rest('PUT /v1/queues/DLQ.work', { settings: { maxDepth: 1, maxAttempts: 1 } });
    await sendAll(on.a, work, ['one', 'two']);
    for (const message of await take(await consume(), 2)) await message.deadLetter('malformed');
    const consumer = await consume(deadLetters);
    const [one, two] = await take(consumer, 2);
    await Promise.all([one.nack(), two.deadLetter('still malformed')]);
    expect((await take(consumer, 2)).map(({ deadLettered }) => deadLettered.reason)).toEqual([
      'malformed',
      'malformed',
    ]);
  });

  it('is replayed to its origin with a clean record, from a queue that several share', async () => {
    await on.a.rest('PUT /v1/settings/queue/%23', { deadLetterQueue: 'failed' });
    const consumers = [await consume(work), await consume(queue('other'))];
    for (const consumer of consumers) {
      await sendAll(on.a, consumer.destination, [consumer.destination.name]);
      await (await next(consumer)).deadLetter('a bug');
    }
    expect((await on.a.rest('POST /v1/queues/failed/replay')).body).toEqual({ replayed: 2, skipped: 0 });
    for (const consumer of consumers) {
      const body = consumer.destination.name;
      expect(await next(consumer)).toMatchObject({ body, deliveryCount: 1, deadLettered: undefined });
    }
  });

  it('of a subscription is replayed to that subscription alone', async () => {
    const session = await sessionOn(on.a, 'individual', { clientId: 'till' });
    const failing = await session.createDurableConsumer(topic('prices'), 'failing');
    const healthy = await session.createDurableConsumer(topic('prices'), 'healthy');
    await sendAll(on.a, topic('prices'), ['9.99']);
    await (await next(healthy)).acknowledge();
    await (await next(failing)).deadLetter('a bug');

    expect((await on.a.rest('POST /v1/queues/DLQ.sub.till.failing/replay')).body).toMatchObject({ replayed: 1 });
    expect((await next(failing)).body).toBe('9.99');
    expect(await takeReady(healthy)).toEqual([]);
  });
});

describe('the acknowledgement timeout', () => {
  const ACK_TIMEOUT_MS = 30 * MINUTE_MS;
  const aborted = async ({ signal }) => signal.aborted || once(signal, 'abort');

  it("aborts the handler's signal, and a stale acknowledgement cannot settle the next holder's copy", async () => {
    await sendAll(on.a, work, ['slow']);
    const stale = await next(await consume(work, 1));
    await pass(ACK_TIMEOUT_MS);
    await aborted(stale);
    expect(stale.signal.reason).toMatchObject({ code: 'STALE_DELIVERY', message: expect.stringMatching(/in time/) });

    // The consumer that is stuck is not given it again, though it is the only one.
    await eventually(async () => expect(await queueInfo(on.a, 'work')).toMatchObject({ ready: 1 }));
    const fresh = await (await consume()).receiveNoWait();
    expect(fresh).toMatchObject({ body: 'slow', redelivered: true });
    await expect(stale.acknowledge()).rejects.toMatchObject({ code: 'STALE_DELIVERY' });
    expect(await queueInfo(on.a, 'work')).toMatchObject({ inFlight: 1 });
    await fresh.acknowledge();
  });

  it('ends at the limit of attempts, and blames only the message that was being handled', async () => {
    await configure({ maxAttempts: 1 });
    await sendAll(on.a, work, ['hangs', 'waits', 'waits too']);
    const consumer = await consume(work);
    const hanging = await next(consumer);
    await pass(ACK_TIMEOUT_MS);
    await aborted(hanging);
    await eventually(async () => expect(await queueInfo(on.a, 'work')).toMatchObject({ ready: 2 }));
    expect(await takeReady(await consume(deadLetters))).toMatchObject([
      { body: 'hangs', deadLettered: { reason: 'gave up after 1 attempt: it was not acknowledged in time' } },
    ]);
    expect(bodies(await take(consumer, 2))).toEqual(['waits', 'waits too']);
  });

  it('passes a group on whole and in order, with its messages that were not yet overdue', async () => {
    const consumer = await consume(work);
    await sendAll(on.a, work, ['first'], { groupId: 'g' });
    const first = await next(consumer);
    await pass(ACK_TIMEOUT_MS / 2);
    await sendAll(on.a, work, ['second'], { groupId: 'g' });
    await pass(ACK_TIMEOUT_MS / 2);
    await aborted(first);
    await eventually(async () => expect(await queueInfo(on.a, 'work')).toMatchObject({ ready: 2 }));
    expect(bodies(await take(await consume(), 2))).toEqual(['first', 'second']);
  });

  it('is put off by a handler that extends it', async () => {
    await sendAll(on.a, work, ['long', 'neglected']);
    const [extended, neglected] = [await next(await consume(work, 1)), await next(await consume(work, 1))];
    await pass(0.75 * ACK_TIMEOUT_MS);
    await extended.extend();
    await pass(0.75 * ACK_TIMEOUT_MS);
    // The node looks at all of its consumers at once, so this shows that it has looked.
    await aborted(neglected);
    await extended.acknowledge();
    expect(extended.signal.aborted).toBe(false);
  });
});
