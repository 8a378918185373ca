import assert from 'node:assert/strict';
import { eventually } from '../../support/eventually.js';
import { freePort } from '../../support/processes.js';
import { RedisServer, type RedisConfig } from '../../support/redis-server.js';

const SLOTS = 16_384;
/** Members gossip, and give up on each other, by this timeout. A busy machine must not pass for a failure. */
const NODE_TIMEOUT_MS = { brisk: 2000, patient: 60_000 };
const CLUSTERED = {
  'cluster-enabled': 'yes',
  'cluster-node-timeout': NODE_TIMEOUT_MS.brisk,
  'repl-diskless-sync-delay': 0,
};

const idOf = async (server: RedisServer): Promise<string> => String(await server.call('CLUSTER', 'MYID'));
const replication = async (server: RedisServer): Promise<string> => String(await server.call('INFO', 'replication'));

export interface RedisClusterOptions {
  readonly shards: number;
  /** Whether each master has a replica. */
  readonly replicated?: boolean;
  readonly redis?: () => Promise<RedisConfig>;
}

/** A Redis Cluster of real processes. */
export class RedisCluster {
  private constructor(readonly servers: RedisServer[]) {}

  static async start({ shards, replicated, redis }: RedisClusterOptions): Promise<RedisCluster> {
    const busPorts = await Promise.all(Array.from({ length: replicated ? 2 * shards : shards }, freePort));
    const servers = await Promise.all(
      busPorts.map(async (port) => RedisServer.start({ ...CLUSTERED, 'cluster-port': port, ...(await redis?.()) })),
    );
    for (const [index, server] of servers.entries()) {
      await server.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
      const [first = 0, next = 0] = [index, index + 1].map((shard) => Math.round((shard * SLOTS) / shards));
      if (index < shards) await server.call('CLUSTER', 'ADDSLOTSRANGE', first, next - 1);
    }
    for (const [index, server] of servers.entries()) {
      for (const other of servers.slice(0, index)) {
        await other.call('CLUSTER', 'MEET', '127.0.0.1', server.port, busPorts[index] as number);
      }
    }
    for (const [index, replica] of servers.slice(shards).entries()) {
      await eventually(async () => replica.call('CLUSTER', 'REPLICATE', await idOf(servers[index] as RedisServer)));
    }
    const cluster = new RedisCluster(servers);
    await cluster.settled(servers.length - shards);
    await cluster.become('patient');
    return cluster;
  }

  get url(): string {
    return `redis+cluster://${this.servers.map(({ port }) => `127.0.0.1:${port}`).join(',')}`;
  }

  /** Starts a server that has yet to meet the others. */
  async addServer(): Promise<RedisServer> {
    const config = { ...CLUSTERED, 'cluster-port': await freePort(), 'cluster-node-timeout': NODE_TIMEOUT_MS.patient };
    const server = await RedisServer.start(config);
    this.servers.push(server);
    return server;
  }

  async become(pace: keyof typeof NODE_TIMEOUT_MS, absent?: RedisServer): Promise<void> {
    for (const server of this.servers.filter((each) => each !== absent))
      await server.call('CONFIG', 'SET', 'cluster-node-timeout', NODE_TIMEOUT_MS[pace]);
  }

  async slotOf(key: string): Promise<number> {
    return Number(await this.first.call('CLUSTER', 'KEYSLOT', key));
  }

  /** The master that serves a key, as `witness` sees it. */
  async masterOf(key: string, witness = this.first): Promise<RedisServer> {
    const slot = Number(await witness.call('CLUSTER', 'KEYSLOT', key));
    const ranges = (await witness.call('CLUSTER', 'SLOTS')) as [number, number, [string, number]][];
    const [, , [, port]] = ranges.find(([first, last]) => slot >= first && slot <= last) ?? assert.fail('No owner');
    return this.servers.find((server) => server.port === port) ?? assert.fail('An unknown owner');
  }

  async replicaOf(key: string): Promise<RedisServer> {
    const master = await this.masterOf(key);
    const follows = await Promise.all(this.servers.map(replication));
    const replica = this.servers.find((_, index) => follows[index]?.includes(`master_port:${master.port}\r`));
    return replica ?? assert.fail('No replica');
  }

  /** Moves a key's slot to another master, as `redis-cli --cluster reshard` does. `halfway` runs while it is split. */
  async migrate(key: string, halfway: () => Promise<unknown>, to?: RedisServer): Promise<void> {
    const [slot, source, masters] = await Promise.all([this.slotOf(key), this.masterOf(key), this.masters()]);
    const target = to ?? masters.find((master) => master !== source) ?? assert.fail('There is one master');
    const moveSome = async (count: number): Promise<boolean> => {
      const keys = (await source.call('CLUSTER', 'GETKEYSINSLOT', slot, count)) as string[];
      if (keys.length > 0) await source.call('MIGRATE', '127.0.0.1', target.port, '', 0, 10_000, 'KEYS', ...keys);
      return keys.length > 0;
    };
    await target.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', await idOf(source));
    await source.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', await idOf(target));
    await moveSome(3);
    await halfway();
    for (let count = 1; await moveSome(count);) count++;
    for (const master of new Set([target, source, ...masters])) {
      await master.call('CLUSTER', 'SETSLOT', slot, 'NODE', await idOf(target));
    }
    for (const witness of this.servers) {
      await eventually(async () => assert((await this.masterOf(key, witness)) === target));
    }
  }

  /** Resolves once every server calls the cluster whole, and knows of `replicas` that are in step. */
  async settled(replicas: number): Promise<void> {
    await eventually(async () => {
      for (const server of this.servers) {
        assert.match(String(await server.call('CLUSTER', 'INFO')), /cluster_state:ok/);
        const members = String(await server.call('CLUSTER', 'NODES'));
        assert.equal(members.match(/\b(?:master|slave)\b/g)?.length, this.servers.length);
        assert.equal(members.match(/\bslave /g)?.length ?? 0, replicas);
        assert.match(await replication(server), /role:master|master_link_status:up/);
      }
    });
  }

  async stop(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.stop()));
  }

  private get first(): RedisServer {
    return this.servers[0] as RedisServer;
  }

  private async masters(): Promise<RedisServer[]> {
    const roles = await Promise.all(this.servers.map(replication));
    return this.servers.filter((_, index) => roles[index]?.includes('role:master'));
  }
}
