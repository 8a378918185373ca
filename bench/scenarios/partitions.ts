import { setTimeout as sleep } from 'node:timers/promises';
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
const BREVITY = 0.25;
/** A whole number of the periods of renewals and of sweeps. */
const IDLE_MS = 2000;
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

/** Counts the calls of the script, less the renewals and sweeps that it would have had with no traffic. */
async function counterOfCalls(servers: readonly RedisServer[]): Promise<() => Promise<number>> {
  const calls = async (): Promise<number> =>
    sum(await Promise.all(servers.map(async (server) => (await infoOf(server))('cmdstat_fcall.calls'))));
  const [before, start] = [await calls(), performance.now()];
  await sleep(IDLE_MS);
  const idlePerMs = ((await calls()) - before) / (performance.now() - start);
  return async () => (await calls()) - idlePerMs * performance.now();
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

/** One of its clocks reads `calls`, so that those which open and close a round are left out. */
type Counted = Deployment & Contender;

async function counted(name: string, deployment: Deployment): Promise<Counted> {
  return { ...deployment, name, clocks: { ...deployment.clocks, calls: await counterOfCalls(deployment.servers) } };
}

/** Races the same traffic on one Redis and on the shards, and compares the work and the batches that it makes. */
async function compare(
  { id, title, target }: { id: string; title: string; target?: Target },
  entrants: readonly Counted[],
  trafficOn: (entrant: Counted) => Workload,
  pace: Pace,
): Promise<Table> {
  const rates = (await race(entrants, trafficOn, pace)).map(({ cpuUs: { calls = 0, ...cpuUs } = {}, ...row }) => {
    return { ...row, cpuUs, batch: 1 / calls };
  });
  const work = rates.map((row) => ({ name: `${row.name}: work`, value: sum(redisCosts(row)), unit: 'µs a message' }));
  const batches = rates.map(({ name, batch }) => ({ name: `${name}: batch`, value: batch, unit: 'messages a call' }));
  const [least, most] = rangeOf(rates.map(({ batch }) => batch)) ?? [1, 1];
  const gap = { name: 'The batches differ by', value: 100 * (1 - least / most), unit: '%' };
  const costs = redisCosts(rates[1] as Row);
  const share = { name: 'The busiest shard', value: (100 * Math.max(...costs)) / sum(costs), unit: '% of the work' };
  const rows: Row[] = [
    ...rates,
    ...batches,
    { ...gap, target: target && ['at most', 10] },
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
async function spreadTables(single: Deployment, sharded: Deployment, pace: Pace, coldPace: Pace): Promise<Table[]> {
  // Starting makes calls of its own.
  await sleep(IDLE_MS);
  const both = await Promise.all([counted('One Redis', single), counted(`${SHARDS} shards`, sharded)]);
  const free = { id: 'partitions', title: `${QUEUES.length} busy queues, with ${IN_FLIGHT} sends in flight` };
  const tables = [await compare(free, both, oneQueue, coldPace)];
  const groups = await groupsOn(sharded);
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
    const tables = await spreadTables(single, sharded, pace, { ...pace, warmUpSeconds: 1.5 * warmUpSeconds });
    for (const { size, sessions } of TRANSACTIONS) tables.push(await transactionTable(sharded, size, sessions, pace));
    return [...tables, await relocationTable(sharded, [0, scaled(context, BACKLOG)], pace)];
  } finally {
    await Promise.all([single.cluster.stop(), sharded.cluster.stop()]);
  }
};
