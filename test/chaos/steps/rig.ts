import assert from 'node:assert/strict';
import { hostKeys } from '../../../libs/store/src/redis/keys.js';
import { moveClock } from '../../support/clock.js';
import { Cluster, type Node } from '../../support/cluster.js';
import { eventually, leftoverKeys, range } from '../../support/fixture.js';
import type { Process } from '../../support/processes.js';
import type { RedisServer } from '../../support/redis-server.js';
import { untilReady } from '../../topology/support/checks.js';
import { RedisCluster } from '../../topology/support/redis-cluster.js';
import { gateOf, GATED_PENSTOCK } from './gate.js';

const LEASE_MS = 120_000;
const PARTITIONS = 4;
const SETTINGS = { partitions: PARTITIONS, nodeLeaseMs: LEASE_MS, storeTimeoutMs: 60_000, drainTimeoutMs: 0 };
const CONFIG = { 'cluster-require-full-coverage': 'no' };

export const keyIn = (partition: number, name = 'records'): string =>
  hostKeys('penstock', 'default', partition).records.replace(/records$/, name);

const runs = (process?: Process): boolean => process?.child.exitCode === null && process.child.signalCode === null;

/** Three masters with a replica each, two nodes and a scheduler. Partitions 1, 2 and 3 each have a master of their own. */
export class Rig {
  /** The node that commits. */
  node!: Node;
  scheduler!: Process;
  private nodeName = '';

  private constructor(readonly cluster: Cluster<RedisCluster>) {}

  static async start(): Promise<Rig> {
    const redis = await RedisCluster.start({ shards: 3, replicated: true, redis: async () => CONFIG });
    const masters = await Promise.all([1, 2, 3].map((partition) => redis.masterOf(keyIn(partition))));
    assert.equal(new Set(masters).size, 3);
    const options = { nodes: 1, schedulers: 0, settings: SETTINGS, program: GATED_PENSTOCK };
    const rig = new Rig(await Cluster.on(redis, options));
    await rig.repair();
    return rig;
  }

  get redis(): RedisCluster {
    return this.cluster.redis;
  }

  /** The node that nothing befalls. */
  get spare(): Node {
    return this.cluster.node(0);
  }

  /** Starts the node that commits and the scheduler, unless they run. */
  async repair(): Promise<void> {
    const { cluster } = this;
    const startNode = () => cluster.addNode({ nodeName: (this.nodeName = `node-${cluster.nodes.length}-commits`) });
    [this.node, this.scheduler] = await Promise.all([
      runs(this.node?.process) ? this.node : startNode(),
      runs(this.scheduler) ? this.scheduler : cluster.addScheduler(),
    ]);
    await untilReady(this.node);
  }

  /** The gates of the processes that run. */
  gates() {
    return [this.node.process, this.spare.process, this.scheduler].filter(runs).map(gateOf);
  }

  /** Runs a command on the master of its first key or channel. */
  readonly call = async (command: string, ...args) => {
    const key = args.find((each) => /^penstock:/.test(each));
    return (await this.redis.masterOf(key)).call(command, ...args);
  };

  passTime(ms: number, deadNode?: string): Promise<number> {
    return moveClock(this as never, ms, deadNode);
  }

  async preparedPartitions(): Promise<number[]> {
    const counts = await Promise.all(range(PARTITIONS).map((at) => this.call('HLEN', keyIn(at, 'prepared'))));
    return range(PARTITIONS).filter((at) => counts[at] !== 0);
  }

  /** Moves the clock until every partition has ended the epoch of the node that commits. */
  async endLease(): Promise<void> {
    const overview = async () => (await this.spare.rest('GET /v1/overview')).body;
    const ids = await this.call('ZRANGE', keyIn(0, 'leases'), 0, -1);
    const records = await this.call('HMGET', keyIn(0), ...ids.map((id) => `node:${id}`));
    const id = ids[records.findIndex((record) => record?.includes(this.nodeName))] ?? assert.fail('It has no lease');
    const leases = () => Promise.all(range(PARTITIONS).map((at) => this.call('ZSCORE', keyIn(at, 'leases'), id)));
    // One long jump would look like an outage of Redis, after which every lease has a grace period.
    while ((await leases()).some(Boolean)) {
      const now = await this.passTime(LEASE_MS / 3, id);
      await eventually(async () => {
        for (const { sweptAt } of (await overview()).partitions) expect(sweptAt).toBeGreaterThanOrEqual(now);
      });
    }
  }

  /** Resolves once no work is prepared, and no letter waits. */
  comeToRest(): Promise<void> {
    return eventually(async () => {
      const { partitions } = (await this.spare.rest('GET /v1/overview')).body;
      expect(partitions.map(({ prepared, letters }) => prepared + letters)).toEqual([0, 0, 0, 0]);
    });
  }

  async leftoverKeys(): Promise<string[]> {
    const masters = await Promise.all([1, 2, 3].map((partition) => this.redis.masterOf(keyIn(partition))));
    return (await Promise.all(masters.map((redis) => leftoverKeys({ redis } as never)))).flat();
  }

  /**
   * Has the replica of a partition take over while `strike` keeps its master down, and runs `meanwhile`. `strike`
   * resolves with what brings that master back. An election would need timeouts that a busy machine can also pass.
   */
  async failOver(
    partition: number,
    strike: (master: RedisServer, replica: RedisServer) => Promise<() => unknown>,
    meanwhile: () => Promise<unknown>,
  ) {
    const [{ redis }, key] = [this, keyIn(partition)];
    const [former, replica] = [await redis.masterOf(key), await redis.replicaOf(key)];
    const revive = await strike(former, replica);
    try {
      await replica.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
      await meanwhile();
    } finally {
      await revive();
    }
    await redis.become('patient');
    await eventually(async () => expect(await former.call('INFO', 'replication')).toContain('master_link_status:up'));
  }
}
