import { queue } from '#client';
import { Cluster, type RedisTopology } from '../../test/support/cluster.js';
import { RedisServer } from '../../test/support/redis-server.js';
import { RedisCluster } from '../../test/topology/support/redis-cluster.js';
import { CURRENT } from '../contenders/builds.js';
import { IN_FLIGHT, type Contender } from '../contenders/contender.js';
import { NativeShapes } from '../contenders/native-shapes.js';
import { sendingInTransactions } from '../contenders/shapes.js';
import { inTurn, times } from '../lists.js';
import { clockOf, clockOfRedis } from '../measure/cpu.js';
import { race, type Pace } from '../measure/race.js';
import { AS_SHIPPED, infoOf } from '../measure/redis.js';
import { relocateUnderLoad } from '../measure/relocating.js';
import { median, rangeOf, sum } from '../measure/statistics.js';
import { inWaves } from '../measure/waves.js';
import { oneQueue, type Workload } from '../measure/workloads.js';
import { eachAgainstFirst, formatted, type Row, type Table, type Target } from '../report/results.js';
import { scaled, type Scenario } from './scenario.js';

const SHARDS = 4;
const PARTITIONS = 4 * SHARDS;
const QUEUES = times(64, (index) => `spread-${index}`);
const WAVES = [16, 128];
const BACKLOG = 20_000;
/** It has ten entrants, so each gets this part of the usual time. */
const BREVITY = 0.3;
const TRANSACTIONS = [
  { size: 2, sessions: 32 },
  { size: 100, sessions: 3 },
];

/** A node and a scheduler on some Redis servers. Its `openQueue` uses all of `QUEUES`. */
interface Deployment extends Omit<Contender, 'name'> {
  readonly cluster: Cluster<RedisTopology>;
  readonly servers: readonly RedisServer[];
  readonly native: NativeShapes;
}

async function deploy(redis: RedisTopology, servers: readonly RedisServer[]): Promise<Deployment> {
  const cluster = await Cluster.on(redis, { nodes: 1 });
  const native = new NativeShapes(CURRENT.client, [cluster.node(0).url]);
  const shards = servers.map((server, index) => [`Redis ${index + 1}`, clockOfRedis(server)] as const);
  const clocks = { broker: await clockOf(cluster.node(0).process), ...Object.fromEntries(shards) };
  return {
    cluster,
    servers,
    native,
    clocks,
    fsynced: true,
    openQueue: (_, listener) => native.queues(QUEUES, listener),
  };
}

const redisCosts = ({ cpuUs = {} }: Row): number[] =>
  Object.entries(cpuUs).flatMap(([name, microseconds]) => (name.startsWith('Redis') ? microseconds : []));

async function callsTo({ servers }: Deployment): Promise<number> {
  return sum(await Promise.all(servers.map(async (server) => (await infoOf(server))('cmdstat_fcall.calls'))));
}

/** Races the same traffic on one Redis and on the shards, and compares the work and the batches that it makes. */
async function compare(
  { id, title, target }: { id: string; title: string; target?: Target },
  [single, sharded]: readonly [Deployment, Deployment],
  trafficOn: (entrant: Deployment & Contender) => Workload,
  pace: Pace,
): Promise<Table> {
  const entrants = [
    { ...single, name: 'One Redis' },
    { ...sharded, name: `${SHARDS} shards` },
  ].map((entrant) => ({ ...entrant, batches: [] as number[] }));
  const counting = (entrant: (typeof entrants)[number]): Workload => {
    const workload = trafficOn(entrant);
    return async (wanted) => {
      const before = await callsTo(entrant);
      const round = await workload(wanted);
      entrant.batches.push(round.deliveries / ((await callsTo(entrant)) - before));
      return round;
    };
  };
  const rates = await race(entrants, counting, pace);
  const work = rates.map((row) => ({ name: `${row.name}: work`, value: sum(redisCosts(row)), unit: 'µs a message' }));
  const batches = entrants.map(({ name, batches: all }) => {
    return { name: `${name}: batch`, value: median(all.slice(-pace.rounds)), unit: 'messages a call' };
  });
  const costs = redisCosts(rates[1] as Row);
  const share = { name: 'The busiest shard', value: (100 * Math.max(...costs)) / sum(costs), unit: '% of the work' };
  const rows: Row[] = [
    ...rates,
    // Larger batches would flatter the shards.
    ...eachAgainstFirst(batches, target && ['at most', 1.1]),
    ...eachAgainstFirst(work, target),
    { ...share, target: ['at most', 35] },
  ];
  return { id, title, unit: 'Messages/s', ratio: 'Of one Redis', rows };
}

/** The names of `QUEUES`, by the partition in which they have come to lie. */
async function groupsOn({ cluster }: Deployment): Promise<string[][]> {
  const places = await Promise.all(QUEUES.map((name) => cluster.node(0).rest(`GET /v1/queues/${name}`)));
  const groups = times(PARTITIONS, (at) => QUEUES.filter((_, index) => places[index]?.body['partition'] === at));
  return groups.filter((group) => group.length > 0);
}

/** A node has a call in flight for each partition, so the same sends in flight make smaller batches on the shards. */
async function spreadTables(both: readonly [Deployment, Deployment], pace: Pace, coldPace: Pace): Promise<Table[]> {
  const free = { id: 'partitions', title: `${QUEUES.length} busy queues, with ${IN_FLIGHT} sends in flight` };
  const tables = [await compare(free, both, (each) => oneQueue(each), coldPace)];
  const groups = await groupsOn(both[1]);
  for (const size of WAVES) {
    const title = `${QUEUES.length} busy queues, in waves of ${size} sends to the queues of one partition`;
    const traffic = ({ cluster, clocks }: Deployment) => inWaves(cluster.node(0), clocks, groups, size);
    tables.push(
      await compare({ id: `partitions-waves-${size}`, title, target: ['at most', 1.5] }, both, traffic, pace),
    );
  }
  return tables;
}

/** Each transaction sends to two queues in turn, which are pinned to these partitions. */
function transacting(
  { cluster, native }: Deployment,
  pins: number[],
  size: number,
  sessions: number,
): Contender['openQueue'] {
  const [node, names] = [cluster.node(0), pins.map((pin, index) => `pinned-${pin}-${index}`)];
  return async (_, listener) => {
    await Promise.all(
      names.map((name, at) => node.rest(`PUT /v1/queues/${name}`, { settings: { partition: pins[at] } })),
    );
    const [receiving, sending] = [await native.queues(names, listener), await node.connect()];
    const senders = times(sessions, async () => {
      const session = await sending.createSession({ acknowledge: 'transacted' });
      const producer = session.createProducer();
      let sent = 0;
      const send = (body: string) => producer.send(body, { destination: queue(inTurn(names, sent++)) });
      return { send, commit: () => session.commit() };
    });
    return {
      send: sendingInTransactions(await Promise.all(senders), size),
      acknowledged: () => receiving.acknowledged(),
      close: () => Promise.all([receiving.close(), node.closeConnections()]),
    };
  };
}

async function transactionTable(sharded: Deployment, size: number, sessions: number, pace: Pace): Promise<Table> {
  const entrants = [
    { ...sharded, name: 'Within one partition', openQueue: transacting(sharded, [1, 1], size, sessions) },
    { ...sharded, name: 'Across two shards', openQueue: transacting(sharded, [1, 2], size, sessions) },
  ];
  const rows = await race(entrants, (entrant) => oneQueue(entrant, { inFlight: size * sessions, step: size }), pace);
  return {
    id: `partitions-transactions-${size}`,
    title: `Transactions of ${size} sends to two queues, in ${sessions} sessions`,
    unit: 'Messages/s',
    ratio: 'Of a local one',
    rows: eachAgainstFirst(rows, ['at least', 0.333]),
  };
}

async function relocationTable({ cluster }: Deployment, backlogs: readonly number[], { rounds }: Pace): Promise<Table> {
  const rows: Row[] = [];
  const rowOf = (name: string, values: number[]): Row => ({ name, value: median(values), range: rangeOf(values) });
  for (const backlog of backlogs) {
    // The first only brings it to a known place, from where each of the others takes it to another shard.
    const places = times(rounds + 1, (round) => 1 + (round % 2));
    const [, ...moves] = await relocateUnderLoad(cluster.node(0), backlog, places);
    const waiting = `${formatted(backlog)} messages waiting`;
    rows.push(
      rowOf(
        `The pause, with ${waiting}`,
        moves.map(({ pauseMs }) => pauseMs),
      ),
    );
    rows.push(
      rowOf(
        `The whole, with ${waiting}`,
        moves.map(({ wholeMs }) => wholeMs),
      ),
    );
  }
  return { id: 'partitions-relocation', title: 'Relocating a busy queue to another shard', unit: 'Milliseconds', rows };
}

export const partitions: Scenario = async (context) => {
  const { roundSeconds, warmUpSeconds, rounds } = context.pace;
  const pace = { rounds, roundSeconds: BREVITY * roundSeconds, warmUpSeconds: BREVITY * warmUpSeconds };
  const [one, many] = await Promise.all([
    RedisServer.start(AS_SHIPPED),
    RedisCluster.start({ shards: SHARDS, redis: () => Promise.resolve(AS_SHIPPED) }),
  ]);
  const [single, sharded] = await Promise.all([deploy(one, [one]), deploy(many, many.servers)]);
  try {
    // Both nodes start cold.
    const tables = await spreadTables([single, sharded], pace, { ...pace, warmUpSeconds: 1.5 * warmUpSeconds });
    for (const { size, sessions } of TRANSACTIONS) tables.push(await transactionTable(sharded, size, sessions, pace));
    return [...tables, await relocationTable(sharded, [0, scaled(context, BACKLOG)], pace)];
  } finally {
    await Promise.all([single.cluster.stop(), sharded.cluster.stop()]);
  }
};
