import { renameSync } from 'node:fs';
import { queue, topic } from '#client';
import { moveClock } from '../support/clock.js';
import { Cluster } from '../support/cluster.js';
import { ColdFolder } from '../support/cold.js';
import { eventually, leftoverKeys, next, queueInfo, range, sessionOn, take } from '../support/fixture.js';
import {
  allCollected,
  bodyOf,
  countFor,
  drain,
  fill,
  goneCold,
  MIB,
  run,
  SMALL_LIMIT,
  work,
} from './support/backlog.js';

let folder, cluster, node;

async function start(settings, redis) {
  folder = new ColdFolder();
  const all = { coldStoreUrl: folder.url, coldGraceMs: 0, coldStoreMinFreeBytes: 0, ...settings };
  cluster = await Cluster.start({ nodes: 1, settings: all, redis });
  node = cluster.node(0);
}

afterEach(async () => {
  await cluster.stop();
  folder.remove();
});

const overview = async () => (await node.rest('GET /v1/overview')).body;
const metrics = async () => (await fetch(`${node.url}/metrics?scope=cluster`)).text();

it('slows a producer that would fill Redis several times over, and drains with no scheduler', async () => {
  await start({}, { maxmemory: '48mb' });
  const count = countFor(120);
  // Its window alone is most of Redis.
  await fill(node, count, work, countFor(30));
  const { cold, bytes } = await queueInfo(node, work.name);
  expect(bytes - cold.bytes).toBeLessThan(41 * MIB);
  expect(await metrics()).toMatch(/^penstock_cold_store_up\S* 1$/m);

  await cluster.schedulers[0].kill();
  await drain(node, count);
  await cluster.addScheduler();
  await node.rest('DELETE /v1/queues/work');
  await allCollected(cluster, async () => [...folder.segments(), ...(await leftoverKeys(cluster))]);
});

it('keeps many middling backlogs that together exceed Redis', async () => {
  await start({}, { maxmemory: '32mb' });
  const [queues, count] = [range(16).map((index) => queue(`q${index}`)), countFor(3)];
  await Promise.all(queues.map((each) => fill(node, count, each, 8)));
  await Promise.all(queues.map((each) => drain(node, count, each)));
  expect((await overview()).counts).toMatchObject({ sent: 16 * count, discarded: 0 });
});

it('keeps under 1 MiB in Redis for each cold GiB of messages that were sent one at a time', async () => {
  await start(SMALL_LIMIT);
  // A commit of one message is a run of its own, however many are on their way.
  const sessions = await Promise.all(range(32).map(() => sessionOn(node, 'transacted')));
  const lane = async (session) => {
    const producer = session.createProducer(work);
    for (const number of range(300)) await producer.send(bodyOf(number, 1024)).then(() => session.commit());
  };
  await Promise.all(sessions.map(lane));
  await goneCold(node);
  const { cold } = await queueInfo(node, work.name);
  const keys = await cluster.redis.call('KEYS', '*:stubs:*');
  const sizes = await Promise.all(keys.map((key) => cluster.redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0)));
  expect(sizes.reduce((a, b) => a + b) / cold.bytes).toBeLessThan(1 / 1024);
  const [stream] = await cluster.redis.call('KEYS', '*:runs:*');
  await eventually(async () => {
    const [{ ready, cold: now }, entries] = [
      await queueInfo(node, work.name),
      await cluster.redis.call('XLEN', stream),
    ];
    expect(entries).toBe(ready - now.messages);
  });
});

it('loses nothing and leaves no orphan where the scheduler is killed again and again', async () => {
  await start(SMALL_LIMIT);
  const count = countFor(12);
  for (const round of range(3)) {
    const before = folder.segments().length;
    const filled = fill(node, count, queue(`q${round}`));
    await eventually(() => expect(folder.segments().length).toBeGreaterThan(before));
    await cluster.schedulers.at(-1).kill();
    await Promise.all([filled, moveClock(cluster.redis, 3000), cluster.addScheduler()]);
  }
  for (const round of range(3)) await drain(node, count, queue(`q${round}`));
  await allCollected(cluster, () => folder.segments());
});

it('serves a healthy subscription and a selector beside cold backlogs', async () => {
  await start(SMALL_LIMIT);
  const [news, session, count] = [topic('news'), await sessionOn(node, 'dups-ok'), countFor(24)];
  await (await session.createSharedDurableConsumer(news, 'stalled')).close();
  const healthy = take(await session.createSharedDurableConsumer(news, 'healthy'), count);
  await fill(node, count, news);
  expect((await healthy).at(-1).body).toBe(bodyOf(count - 1));
  expect((await node.rest('GET /v1/subscriptions/stalled')).body).toMatchObject({ ready: count, cold: {} });

  const producer = session.createProducer(work);
  await fill(node, countFor(5));
  await producer.send('needle', { properties: { wanted: true } });
  await fill(node, countFor(15));
  expect((await next(await session.createConsumer(work, { selector: 'wanted' }))).body).toBe('needle');
});

it('says so while the store is away or full, and keeps a mailbox to its limit in Redis', async () => {
  await start(SMALL_LIMIT);
  renameSync(folder.path, `${folder.path}.away`);
  await expect(fill(node, countFor(20), work, 16)).rejects.toMatchObject({ code: 'MAILBOX_FULL' });
  const { ready } = await queueInfo(node, work.name);
  await node.rest('PUT /v1/queues/ring', { settings: { overflow: 'discard-oldest' } });
  await fill(node, countFor(16), queue('ring'));
  expect((await queueInfo(node, 'ring')).bytes).toBeLessThanOrEqual(16 * MIB);
  await node.rest('DELETE /v1/queues/ring');

  const { findings } = (await node.rest('GET /v1/queues/work/status')).body;
  expect(findings.map(({ code }) => code)).toContain('cold-store-trouble');
  expect(await metrics()).toMatch(/^penstock_cold_store_up\S* 0$/m);
  const doctor = await run(['doctor', '--url', node.url]);
  expect(doctor).toEqual({
    code: 1,
    // The first failed write words it in one way, and the probes that follow in another.
    output: expect.stringMatching(
      /round trip +ok[^]*cold store +failed +.*file:.* (?:cannot be used|is not the cold store)/,
    ),
  });

  await cluster.schedulers[0].kill();
  renameSync(`${folder.path}.away`, folder.path);
  await Promise.all([moveClock(cluster.redis, 3000), cluster.addScheduler({ coldStoreMinFreeBytes: 2 ** 52 })]);
  await eventually(async () => expect((await overview()).coldStore).toMatchObject({ state: 'full', segments: 0 }));
  await cluster.schedulers[1].kill();
  await Promise.all([moveClock(cluster.redis, 3000), cluster.addScheduler()]);
  await goneCold(node);
  await drain(node, ready);
});
