import { queue, topic } from '#client';
import { infoOf } from '../../bench/measure/redis.js';
import { bodyOf } from '../cold/support/backlog.js';
import { passTime } from '../support/clock.js';
import { bodies, eventually, queueInfo, range, sessionOn, take, takeReady, useCluster } from '../support/fixture.js';

const on = useCluster({ nodes: 1 });
const work = queue('work');
const textOf = (number: number) => bodyOf(number, 1000);

async function store(count: number, optionsOf: (number: number) => object) {
  const producer = (await sessionOn(on.a)).createProducer(work);
  await Promise.all(range(count).map((number) => producer.send(textOf(number), optionsOf(number))));
  return producer;
}

/** Gives how many commands each call of the script ran during `act`, of those named `command`. */
async function commandsInEachCall(command: string, act: () => Promise<void>): Promise<number[]> {
  const { redis } = on.cluster;
  // Redis logs a script after the commands that it ran.
  await redis.call('CONFIG', 'SET', 'slowlog-log-slower-than', 0, 'slowlog-max-len', 1_000_000);
  await redis.call('SLOWLOG', 'RESET');
  await act();
  await redis.call('CONFIG', 'SET', 'slowlog-log-slower-than', -1);
  const counts = [0];
  for (const [, , , [name]] of await redis.call('SLOWLOG', 'GET', -1)) {
    if (/^(eval|fcall)/i.test(name)) counts.push(0);
    if (name === command) counts[counts.length - 1]++;
  }
  return counts.filter((count) => count > 0);
}

describe('work goes in chunks', () => {
  it('where maxDepth is lowered on a backlog that discards its oldest', async () => {
    // A group of its own makes each message a run.
    const producer = await store(3000, (number) => ({ groupId: `${number}` }));
    const calls = await commandsInEachCall('XDEL', async () => {
      await on.a.rest('PUT /v1/queues/work', { settings: { maxDepth: 2, overflow: 'discard-oldest' } });
      await producer.send('newest');
      await eventually(async () => expect(await queueInfo(on.a, 'work')).toMatchObject({ ready: 2 }));
    });
    expect(calls.length).toBeGreaterThanOrEqual(6);
    expect(Math.max(...calls)).toBeLessThanOrEqual(500);
    const consumer = await (await sessionOn(on.a)).createConsumer(work);
    expect(bodies(await takeReady(consumer))).toEqual([textOf(2999), 'newest']);
  });

  it.each([
    ['a few', 3, (number) => `${number}`],
    ['many', 600, (number) => `${number % 7}`],
  ])('where a rollback of %s messages recalls a large prefetch', async (_, seen, groupOf) => {
    const count = 1200;
    await store(count, (number) => ({ groupId: groupOf(number) }));
    const session = await sessionOn(on.a, 'transacted');
    const consumer = await session.createConsumer(work, { prefetch: count });
    await take(consumer, seen);
    await eventually(async () => expect(await queueInfo(on.a, 'work')).toMatchObject({ inFlight: count }));
    const calls = await commandsInEachCall('XPENDING', () => session.rollback());
    expect(Math.max(...calls)).toBeLessThanOrEqual(500);

    const again = (await take(consumer, count)).map(({ body, redelivered }) => [parseInt(body), redelivered]);
    const byGroup = (list) => list.toSorted(([a], [b]) => groupOf(a) - groupOf(b));
    expect(byGroup(again)).toEqual(byGroup(range(count).map((number) => [number, number < seen])));
  });

  it('where a publish reaches more consumers than one call can serve', async () => {
    const session = await sessionOn(on.a, 'individual');
    const consumers = await Promise.all(range(700).map(() => session.createConsumer(topic('wide'))));
    const calls = await commandsInEachCall('XCLAIM', async () => {
      await session.createProducer(topic('wide')).send('hello', { ttlMs: 600_000 });
      const received = await Promise.all(consumers.map((consumer) => take(consumer, 1)));
      expect(bodies(received.flat())).toEqual(consumers.map(() => 'hello'));
    });
    expect(Math.max(...calls)).toBeLessThanOrEqual(600);
  });

  it('where a connection closes with thousands of temporary queues', async () => {
    const session = await sessionOn(on.a);
    await Promise.all(range(2000).map(() => session.createTemporaryQueue()));
    const calls = await commandsInEachCall('SPOP', async () => {
      await on.a.closeConnections();
      await eventually(async () => expect((await on.a.rest('GET /v1/mailboxes?limit=1')).body.items).toEqual([]));
    });
    expect(calls.length).toBeGreaterThanOrEqual(4);
    expect(Math.max(...calls)).toBeLessThanOrEqual(500);
  });
});

it('reads a backlog once, however many REST polls have the same selector', async () => {
  const producer = await store(2000, () => ({ properties: { wanted: false } }));
  const sentByRedis = async () => (await infoOf(on.cluster.redis))('total_net_output_bytes');
  async function poll() {
    const before = await sentByRedis();
    const { body } = await on.a.rest('POST /v1/queues/work/receive?selector=wanted&acknowledge=pre');
    return { received: bodies(body.messages), bytes: (await sentByRedis()) - before };
  }

  const first = await poll();
  await producer.send('match', { properties: { wanted: true } });
  const [second, third] = [await poll(), await poll()];
  expect([first.received, second.received, third.received]).toEqual([[], ['match'], []]);
  expect(first.bytes).toBeGreaterThan(2000 * 1000);
  expect(Math.max(second.bytes, third.bytes)).toBeLessThan(first.bytes / 20);
});

it('comes to keep at most twice the bytes that a selector leaves behind, and a fixed amount for each', async () => {
  const [count, fixedBytes] = [58 * 50, 1024];
  const left = range(count).filter((number) => number % 58 === 0);
  const memoryOfKeys = `local bytes = 0
    for _, key in ipairs(redis.call('KEYS', 'penstock:{default}:*')) do
      bytes = bytes + redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0)
    end
    return bytes`;
  const memory = () => on.cluster.redis.call('EVAL', memoryOfKeys, 0);
  const empty = await memory();
  await store(count, (number) => ({ properties: { wanted: number % 58 > 0 } }));
  const selective = await (await sessionOn(on.a)).createConsumer(work, { selector: 'wanted' });
  await take(selective, count - left.length);
  await on.a.closeConnections();

  await passTime(on.cluster, 6000);
  const { bytes } = await queueInfo(on.a, 'work');
  await eventually(async () => expect((await memory()) - empty).toBeLessThan(2 * bytes + fixedBytes * left.length));
  const consumer = await (await sessionOn(on.a)).createConsumer(work);
  expect(bodies(await takeReady(consumer))).toEqual(left.map(textOf));
});
