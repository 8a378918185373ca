import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { eventually } from '../support/fixture.js';
import type { Process } from '../support/processes.js';
import type { RedisServer } from '../support/redis-server.js';
import { SentinelGroup } from '../support/sentinel.js';
import { NODE_LEASE_MS, NODES, SCHEDULERS, type Deployment, type NodeSlot } from './deployment.js';
import { DISK_FAULTS } from './disk/faults.js';
import { CLUSTER_PARTITIONS, type Setup } from './setups.js';
import { SHARD_FAULTS } from './shard-faults.js';

export interface Fault {
  readonly kind: string;
  /** Chooses among the nodes or the schedulers. */
  readonly pick: number;
  readonly durationMs: number;
}

interface FaultKind {
  /** Two faults run at a time, but never on one target. */
  readonly target: 'node' | 'scheduler' | 'cold store' | 'redis' | 'shard';
  /** Where it applies only with a replica, or only without. */
  readonly replicated?: boolean;
  /** Resolves once the fault is over and repaired. */
  inject(on: Deployment, fault: Fault): Promise<unknown>;
}

async function freeze(process: Process, durationMs: number): Promise<void> {
  process.signal('SIGSTOP');
  await sleep(durationMs);
  process.signal('SIGCONT');
}

const slotOf = (on: Deployment, { pick }: Fault) => on.slots[pick % NODES];
const groupOf = (on: Deployment) => on.redis as SentinelGroup;
const masterOf = async ({ redis }: Deployment): Promise<RedisServer> =>
  redis instanceof SentinelGroup ? redis.master() : redis;
const replicaOf = async (on: Deployment, { pick }: Fault): Promise<RedisServer> => {
  const replicas = await groupOf(on).replicas();
  return replicas[pick % replicas.length];
};

/** Resolves once a node confirms without some replica. */
function replicaExcused({ slots }: Deployment): Promise<unknown> {
  const reports = ({ node }: NodeSlot) => node.rest('GET /readyz').then(({ body }) => assert(body['replicasBehind']));
  return eventually(() => Promise.any(slots.map(reports)));
}

function restartNode(signal: NodeJS.Signals): FaultKind['inject'] {
  return async (on, fault) => {
    await slotOf(on, fault).node.process.kill(signal);
    await on.replaceNode(slotOf(on, fault));
  };
}

const RELOCATED = [
  ['queues/orders', 'queues/shipped', 'topics/audit', 'queues/grouped'],
  ['queues/jobs', 'queues/picked', 'queues/for-stomp', 'queues/for-amqp', 'queues/for-rest', 'queues/bulk'],
];

/** Moves what the transactions use, or else all the rest. A call that a fault cuts short is repeated. */
async function relocateAll({ slots }: Deployment, { pick, durationMs }: Fault): Promise<void> {
  for (const [step, path] of RELOCATED[durationMs % 2].entries()) {
    const wish = { partition: (pick + step) % CLUSTER_PARTITIONS };
    await eventually(async () => {
      expect(await slots[pick % NODES].node.rest(`POST /v1/${path}/relocate`, wish)).toMatchObject({ status: 200 });
    });
  }
}

const onShard = ([kind, befall]): [string, FaultKind] => [
  kind,
  { target: 'shard', inject: (on, fault) => befall(on.redis, fault) },
];

const onDisk = ([kind, befall]): [string, FaultKind] => [
  kind,
  { target: 'redis', replicated: false, inject: (on, fault) => befall(on.redis, on.disk, fault) },
];

const KINDS: Readonly<Record<string, FaultKind>> = {
  ...Object.fromEntries(Object.entries(SHARD_FAULTS).map(onShard)),
  relocate: { target: 'shard', inject: relocateAll },
  ...Object.fromEntries(Object.entries(DISK_FAULTS).map(onDisk)),
  'kill-node': { target: 'node', inject: restartNode('SIGKILL') },
  'terminate-node': { target: 'node', inject: restartNode('SIGTERM') },
  'freeze-node': { target: 'node', inject: (on, fault) => freeze(slotOf(on, fault).node.process, fault.durationMs) },
  'cut-clients': { target: 'node', inject: async (on) => on.fronts.forEach((front) => front.cut()) },
  'strand-clients': { target: 'node', inject: async (on) => on.fronts.forEach((front) => front.strand()) },
  'drop-client-replies': {
    target: 'node',
    async inject(on, { durationMs }) {
      for (const front of on.fronts) front.drop('replies');
      await sleep(durationMs / 4);
      for (const front of on.fronts) front.cut();
    },
  },
  'kill-scheduler': {
    target: 'scheduler',
    async inject(on, { pick }) {
      await on.schedulers[pick % SCHEDULERS].kill();
      await on.replaceScheduler(pick % SCHEDULERS);
    },
  },
  'freeze-schedulers': {
    target: 'scheduler',
    inject: (on, { durationMs }) => Promise.all(on.schedulers.map((each) => freeze(each, durationMs))),
  },
  'unmount-cold-store': {
    target: 'cold store',
    async inject({ coldFolder: { path } }, { durationMs }) {
      renameSync(path, `${path}.away`);
      await sleep(durationMs / 2);
      renameSync(`${path}.away`, path);
    },
  },
  'kill-redis': { target: 'redis', inject: async (on) => (await masterOf(on)).restart() },
  'freeze-redis': {
    target: 'redis',
    inject: async (on, { durationMs }) => freeze((await masterOf(on)).process, durationMs),
  },
  'cut-redis': { target: 'redis', inject: (on) => on.redis.call('CLIENT', 'KILL', 'TYPE', 'normal') },
  'drop-redis-replies': {
    target: 'redis',
    replicated: false,
    async inject({ redisLink }, { durationMs }) {
      redisLink.drop('replies');
      await sleep(durationMs / 2);
      redisLink.cut();
    },
  },
  'freeze-replica': {
    target: 'redis',
    replicated: true,
    inject: async (on, fault) => freeze((await replicaOf(on, fault)).process, fault.durationMs),
  },
  'kill-replica': {
    target: 'redis',
    replicated: true,
    async inject(on, fault) {
      const replica = await replicaOf(on, fault);
      await replica.process.kill();
      await replicaExcused(on);
      await sleep(fault.durationMs / 4);
      await groupOf(on).rejoin(replica);
    },
  },
  'freeze-sentinel': {
    target: 'redis',
    replicated: true,
    inject(on, { pick, durationMs }) {
      const { sentinels } = groupOf(on);
      return freeze(sentinels[pick % sentinels.length].process, durationMs);
    },
  },
  /** The former master stays up, and takes writes until the sentinels make it a replica. */
  'planned-failover': { target: 'redis', replicated: true, inject: (on) => groupOf(on).switchOver() },
  'failover-after-kill': {
    target: 'redis',
    replicated: true,
    inject: async (on) => groupOf(on).rejoin((await groupOf(on).failOver('SIGKILL')).former),
  },
  /** The former master wakes up believing that it still is one. */
  'failover-after-freeze': {
    target: 'redis',
    replicated: true,
    async inject(on, { durationMs }) {
      const { former } = await groupOf(on).failOver('SIGSTOP');
      former.process.signal('SIGCONT');
      await sleep(durationMs / 4);
      await groupOf(on).rejoin(former);
    },
  },
  /** The replicas are cut off and fall behind, and one is then promoted. */
  'failover-to-stale-replica': {
    target: 'redis',
    replicated: true,
    async inject(on, { durationMs }) {
      const master = await masterOf(on);
      await master.call('ACL', 'SETUSER', 'default', '-psync', '-sync');
      await master.call('CLIENT', 'KILL', 'TYPE', 'replica');
      await sleep(durationMs / 4);
      await groupOf(on).rejoin((await groupOf(on).failOver('SIGKILL')).former);
    },
  },
};

/** Those that apply to a setup, or else all. */
export function faultKinds(setup?: Setup): string[] {
  const applies = ({ target, replicated }: FaultKind, { shards, replicas }: Setup): boolean =>
    target !== (shards ? 'redis' : 'shard') && replicated !== (replicas === 0);
  return Object.keys(KINDS).filter((kind) => !setup || applies(KINDS[kind], setup));
}

/** An endless schedule that the seed decides. Each round has every kind once, in a new order. */
export function* scheduleOf(kinds: readonly string[], seed: number): Generator<Fault> {
  const shuffled = fc.shuffledSubarray([...kinds], { minLength: kinds.length });
  const details = fc.record({
    pick: fc.nat(NODES * SCHEDULERS - 1),
    durationMs: fc.integer({ min: 200, max: 2 * NODE_LEASE_MS }),
  });
  const rounds = fc.tuple(shuffled, fc.array(details, { minLength: kinds.length, maxLength: kinds.length }));
  for (let round = 0; ; round++) {
    const [[order, each]] = fc.sample(fc.noBias(rounds), { seed: seed * 1000 + round, numRuns: 1 });
    yield* order.map((kind, index) => ({ kind, ...each[index] }));
  }
}

export function targetOf({ kind, pick }: Fault): string {
  const { target } = KINDS[kind];
  return target === 'node' ? `node ${pick % NODES}` : target;
}

export async function inject(on: Deployment, fault: Fault): Promise<void> {
  await KINDS[fault.kind].inject(on, fault);
  if (KINDS[fault.kind].target === 'redis' && on.redis instanceof SentinelGroup) await on.redis.settled();
}
