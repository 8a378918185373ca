import { Cluster } from '../support/cluster.js';
import { eventually, next } from '../support/fixture.js';
import { freePort } from '../support/processes.js';
import { health } from './support/checks.js';
import { LEDGERS, Pipeline } from './support/pipeline.js';
import { BUILD_MS, loadRelease } from './support/release.js';

const BACKLOG = Number(process.env.UPGRADE_BACKLOG ?? 3000);
const TIMEOUT_MS = 180_000 + 10 * BACKLOG;

let release, pipeline: Pipeline;
/** The release's processes, and ours on the same Redis. */
let old: Cluster, current: Cluster;
const connections = [];

beforeAll(() => void (release = loadRelease()), BUILD_MS);

afterAll(async () => {
  await Promise.all([pipeline.stop(), ...connections.map((connection) => connection.close())]);
  await Promise.all([current.stop(), old.stop()]);
});

/** Those that hold a message, in any state. A dead letter would show here too. */
async function mailboxesInUse(): Promise<object[]> {
  const { items } = (await current.node(0).rest('GET /v1/mailboxes?limit=100')).body;
  return items.filter(({ ready, inFlight, scheduled }) => ready + inFlight + scheduled > 0);
}

/** What was confirmed must have arrived, what was refused must not, and any other commit must be whole or absent. */
function brokenPromises(name: string): object[] {
  const { wants } = LEDGERS[name];
  return pipeline.attempts.flatMap(({ numbers, told }) => {
    const stored = told === 'unknown' ? pipeline.arrived.all.has(numbers[0]) : told === 'stored';
    const wrong = numbers.filter((number) => pipeline.arrived[name].has(number) !== (stored && wants(number)));
    return wrong.length > 0 ? { name, told, wrong } : [];
  });
}

it(
  'takes over from the running release, whose clients send, receive and commit all the while',
  async () => {
    old = await Cluster.start({ program: release.program, nodes: 1 });
    // This node fails its clients' sends before it is stopped, while the other keeps them waiting.
    await old.addNode({ storeTimeoutMs: 4000 });
    current = await Cluster.on(old.redis, { nodes: 0, schedulers: 0 });
    const ports = [await freePort(), await freePort()];
    const connect = async (node: number) => {
      const urls = [old.node(node).url, `http://127.0.0.1:${ports[node]}`];
      connections.push(await release.client.connect(urls, { randomize: false }));
      return connections.at(-1);
    };
    const session = await (await connect(0)).createSession();
    const replies = await session.createTemporaryQueue();
    await session.createProducer(replies).send('from before');
    pipeline = new Pipeline(connect);
    await pipeline.storeBacklog(BACKLOG);
    await pipeline.start();
    await pipeline.flows();

    const first = await current.addNode({ httpPort: ports[0] });
    const [, converted] = /Converted the stored data to format \d+: ([\d,]+)/.exec(first.process.stderr);
    expect(Number(converted.replaceAll(',', ''))).toBeGreaterThan(BACKLOG / 2);
    await Promise.all([current.addNode({ httpPort: ports[1] }), current.addScheduler()]);
    for (const node of old.nodes) {
      await eventually(async () => expect(await health(node)).toMatchObject({ ready: false }));
    }
    await eventually(() =>
      expect(Object.keys(pipeline.counts).join()).toMatch(/send (OUTCOME_UNKNOWN|STORE_UNAVAILABLE)/),
    );
    const stopped = [old.node(0).process, ...old.schedulers].map((process) => process.kill('SIGTERM'));
    await Promise.all([...stopped, old.node(1).process.kill('SIGKILL')]);

    await pipeline.flows();
    expect((await next(await session.createConsumer(replies))).body).toBe('from before');
    await pipeline.drain(async () => (await mailboxesInUse()).length === 0);

    expect(pipeline.faults).toEqual([]);
    expect(Object.keys(LEDGERS).flatMap(brokenPromises)).toEqual([]);
    const grouped = [...pipeline.arrived.all.keys()].filter((number) => number <= BACKLOG && number % 5 === 0);
    for (let group = 0; group < 100; group += 5) {
      const numbers = grouped.filter((number) => number % 100 === group);
      expect(numbers).toEqual(numbers.toSorted((a, b) => a - b));
    }
  },
  TIMEOUT_MS,
);
