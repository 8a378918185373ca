import { queue, topic } from '#client';
import { storedBytes } from '../../bench/measure/redis.js';
import { bodyOf } from '../cold/support/backlog.js';
import { Cluster } from '../support/cluster.js';
import { bodies, eventually, leftoverKeys, next, range, sessionOn, take } from '../support/fixture.js';
import { takeReady } from '../support/fixture.js';
import { BUILD_MS, loadRelease } from './support/release.js';

// These run the last release itself, which is built from its commit.

let release;
/** The release's processes, and ours on the same Redis. */
let old: Cluster, current: Cluster;
let connections;

beforeAll(() => void (release = loadRelease()), BUILD_MS);

async function startRelease(options) {
  old = await Cluster.start({ ...options, program: release.program });
  current = await Cluster.on(old.redis, { nodes: 0, schedulers: 0 });
  connections = [];
}

afterEach(async () => {
  await Promise.all(connections.map((connection) => connection.close()));
  await Promise.all([current.stop(), old.stop()]);
});

async function connectReleased(urls: string[]) {
  const connection = await release.client.connect(urls, { randomize: false });
  connections.push(connection);
  return connection;
}

const stopRelease = () =>
  Promise.all([...old.nodes.map(({ process }) => process), ...old.schedulers].map((each) => each.kill('SIGTERM')));

const textOf = (number: number) => bodyOf(number, 1000);

/** Sends without waiting in between, so that the release stores the bodies in bundles. */
async function store(destination, count: number, optionsOf = (_number: number) => ({})) {
  const connection = await release.client.connect(old.node(0).url);
  const producer = (await connection.createSession()).createProducer(destination);
  await Promise.all(range(count).map((number) => producer.send(textOf(number), optionsOf(number))));
  await connection.close();
}

function sumOverKeys(pattern: string, measure: string): Promise<number> {
  const script = `local bytes = 0
    for _, key in ipairs(redis.call('KEYS', ARGV[1])) do bytes = bytes + redis.call(${measure}) end
    return bytes`;
  return old.redis.call('EVAL', script, 0, pattern);
}

const bundleBytes = () => sumOverKeys('*:body:*', "'STRLEN', key");
/** Unlike `used_memory`, it leaves out the scripts and the clients' buffers, which do not grow with the data. */
const keyBytes = () => sumOverKeys('*', "'MEMORY', 'USAGE', key, 'SAMPLES', 0");

describe('a node that starts beside the running release', () => {
  it("deals nothing to the release's consumers, which could not receive it", async () => {
    await startRelease({ nodes: 1, schedulers: 0 });
    const session = await (await connectReleased([old.node(0).url])).createSession({ acknowledge: 'pre' });
    const stranded = await session.createConsumer(queue('work'));
    await store(queue('work'), 1);
    await next(stranded);

    const sender = await sessionOn(await current.addNode());
    await sender.createProducer(queue('work')).send('after');
    expect(bodies(await takeReady(await sender.createConsumer(queue('work'))))).toEqual(['after']);
    await old.node(0).process.kill();
  });
});

describe('the conversion', () => {
  beforeEach(() => startRelease({ nodes: 1, schedulers: 0 }));

  it('keeps one copy of bodies that subscriptions share, with two nodes at it on a Redis that is 80% full', async () => {
    const [names, count] = [['a', 'b', 'c'], 4000];
    const priorityOf = (number: number) => (number % 7 < 4 ? 2 : number % 7);
    for (const name of names) await old.node(0).rest(`PUT /v1/subscriptions/${name}`, { topic: 'news' });
    await store(topic('news'), count, (number) => ({ priority: priorityOf(number), ttlMs: 3_600_000 }));
    await old.node(0).rest('POST /v1/subscriptions/b/receive?max=100&acknowledge=pre');
    await stopRelease();
    const [used, keyed, bundled] = [await storedBytes(old.redis), await keyBytes(), await bundleBytes()];
    await old.redis.call('CONFIG', 'SET', 'maxmemory', Math.ceil(used / 0.8));

    const [node] = await Promise.all([current.addNode(), current.addNode()]);
    expect(await bundleBytes()).toBe(bundled);
    expect(await keyBytes()).toBeLessThan(keyed / 0.8);
    const inOrder = range(count).sort((a, b) => priorityOf(b) - priorityOf(a));
    for (const name of names) {
      const expected = inOrder.slice(name === 'b' ? 100 : 0).map(textOf);
      const consumer = await (await sessionOn(node, 'pre')).createSharedDurableConsumer(topic('news'), name);
      expect(bodies(await take(consumer, expected.length))).toEqual(expected);
      expect(await takeReady(consumer)).toEqual([]);
    }
    await node.closeConnections();
    for (const name of names) await node.rest(`DELETE /v1/subscriptions/${name}`);
    await eventually(async () => expect(await leftoverKeys(current)).toEqual([]));
  });

  it('frees the bundles in which a selector left a few messages behind', async () => {
    const left = range(640).filter((number) => number % 20 === 0);
    await store(queue('work'), 640, (number) => ({ properties: { wanted: !left.includes(number) } }));
    const connection = await connectReleased([old.node(0).url]);
    const session = await connection.createSession({ acknowledge: 'pre' });
    await take(await session.createConsumer(queue('work'), { selector: 'wanted' }), 640 - left.length);
    await connection.close();
    await stopRelease();
    expect(await bundleBytes()).toBeGreaterThan(10 * left.length * 1000);

    const node = await current.addNode();
    expect(await bundleBytes()).toBeLessThan(2 * left.length * 1000);
    const consumer = await (await sessionOn(node)).createConsumer(queue('work'));
    expect(bodies(await takeReady(consumer))).toEqual(left.map(textOf));
  });

  it('keeps non-persistent messages, since Redis has not restarted', async () => {
    await store(queue('work'), 3, () => ({ deliveryMode: 'non-persistent' }));
    await stopRelease();
    const consumer = await (await sessionOn(await current.addNode())).createConsumer(queue('work'));
    expect(bodies(await takeReady(consumer))).toEqual(range(3).map(textOf));
  });
});
