import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster, type Redis } from 'ioredis';
import { ignore, messageOf } from '#model';
import type { Logger } from '../contract/listener.js';
import { AddressWitness, type AddressSettings } from './address-witness.js';
import type { DurabilitySettings } from './durability.js';
import { slotOf } from './keys.js';
import type { RedisClient } from './redis.js';
import { Replication, Unconfirmed, type MinReplicas } from './replication.js';
import { Sampler } from './sampler.js';
import { sentinelWitness } from './sentinel-witness.js';
import { addressOf, Silence } from './silence.js';
import { clusterWitness, type Witness } from './witness.js';

export interface MasterSettings extends DurabilitySettings, AddressSettings {
  readonly minReplicas: MinReplicas;
  readonly storeTimeoutMs: number;
}

/** What a call is told of the server on which it runs. */
export interface ServerView {
  /** Changes when Redis restarts or another server takes over. */
  readonly runId: string;
  /** The bytes that sends may still take. */
  readonly room: number;
  /** Why sends must be refused, if they must. */
  readonly unsafe: string | undefined;
  /** The call must write something, since WAIT covers only what precedes the socket's last write. */
  readonly replicated: boolean;
}

/** It must send all of its commands before it returns its promise, so that they go on the socket that `view` is of. */
export type Call<Result> = (server: Redis, view: ServerView) => Promise<Result>;

/** What is wrong with the Redis servers in use, short of an outage. */
export interface RedisCondition {
  /** Why sends are refused. */
  readonly unsafe: string | undefined;
  /** Replicas that could be promoted and are not waited for. */
  readonly replicasBehind: readonly string[];
}

interface Watch {
  readonly sampler: Sampler;
  readonly replication: Replication;
}

const RETRY_MS = 50;

function inOneWrite<Result>({ stream }: Redis, send: () => Result): Result {
  stream.cork();
  try {
    return send();
  } finally {
    stream.uncork();
  }
}

/** The masters behind one client, and what is known of each. */
export class Masters {
  private readonly watches = new WeakMap<Redis, Watch>();
  private readonly silence: Silence | undefined;

  constructor(
    readonly client: RedisClient,
    readonly settings: MasterSettings,
    private readonly logger: Logger,
  ) {
    this.silence = client instanceof Cluster ? new Silence(client) : undefined;
  }

  get isCluster(): boolean {
    return this.client instanceof Cluster;
  }

  /** The master that holds `key`, whichever server that is at the time. */
  of(key: string): Master {
    return new Master(this, key);
  }

  /** By address, how many slots each master of a Redis Cluster has. */
  slotCounts(): Map<string, number> {
    const counts = new Map<string, number>();
    for (const [master] of this.client instanceof Cluster ? this.client.slots.filter(Boolean) : []) {
      if (master) counts.set(master, (counts.get(master) ?? 0) + 1);
    }
    return counts;
  }

  /** For work that must not wait for a shard that has gone silent. It may still take effect after a rejection. */
  promptly<Result>(shard: string | undefined, work: () => Promise<Result>): Promise<Result> {
    return this.silence && shard ? this.silence.unlessSilent(shard, work) : work();
  }

  /** Resolves once any master answers. */
  async ping(): Promise<void> {
    const pings = this.servers().map((server) => this.promptly(addressOf(server), () => server.ping()));
    await Promise.any(pings).catch(({ errors }: AggregateError) =>
      Promise.reject(errors[0] ?? new Error('not connected')),
    );
  }

  close(): void {
    this.silence?.end();
    this.client.disconnect();
  }

  condition(): RedisCondition {
    const watches = this.servers().flatMap((server) => this.watches.get(server) ?? []);
    return {
      unsafe: watches.map(({ sampler }) => sampler.latest?.unsafe).find(Boolean),
      replicasBehind: watches.flatMap(({ replication }) => replication.behind),
    };
  }

  watch(server: Redis): Watch {
    const { settings, logger } = this;
    const watch = this.watches.get(server) ?? {
      sampler: new Sampler(server, settings, logger),
      replication: new Replication(server, settings.minReplicas, this.witnessOf(server), logger),
    };
    this.watches.set(server, watch);
    return watch;
  }

  private servers(): Redis[] {
    return this.client instanceof Cluster ? this.client.nodes('master') : [this.client];
  }

  private witnessOf(server: Redis): Witness {
    if (this.client instanceof Cluster) return clusterWitness(server);
    if (server.options.sentinels) return sentinelWitness(server);
    const witness = new AddressWitness(server, this.settings, this.logger);
    return (runId, newcomers) => witness.testify(runId, newcomers);
  }
}

/** Runs calls on the master of one key. A redirection is a failure, since WAIT speaks only for its own socket. */
export class Master {
  private readonly slot: number;

  constructor(
    private readonly masters: Masters,
    private readonly key: string,
  ) {
    this.slot = slotOf(key);
  }

  /** Its address, in a Redis Cluster. */
  get shard(): string | undefined {
    const { client } = this.masters;
    return client instanceof Cluster ? client.slots[this.slot]?.[0] : undefined;
  }

  /** Says of a problem on which shard it is, if there are shards. */
  naming(problem: string): string {
    return this.shard === undefined ? problem : `the shard ${this.shard}: ${problem}`;
  }

  /** See `Masters.promptly`. */
  promptly<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.masters.promptly(this.shard, work);
  }

  /**
   * Runs the call once, and resolves when every replica that could be promoted has what it wrote and read. After
   * a rejection the call may have taken effect. `bytes` is the most that it may add to Redis's memory.
   */
  confirmed<Result>(call: Call<Result>, bytes = 0): Promise<Result> {
    return this.attempt(call, bytes, true);
  }

  /** For a call that a failover may undo unnoticed. */
  unconfirmed<Result>(call: Call<Result>, bytes = 0): Promise<Result> {
    return this.attempt(call, bytes, false);
  }

  hasReserveFor(bytes: number): boolean {
    const server = this.findServer();
    return !server || this.masters.watch(server).sampler.hasReserveFor(bytes);
  }

  /** Whether Redis was at its limit for sends when it was last sampled. */
  get full(): boolean {
    const server = this.findServer();
    return server !== undefined && this.masters.watch(server).sampler.latest?.full === true;
  }

  /** The bytes in use, and those that sends could still take, when Redis was last sampled. */
  get memory(): { readonly used: number; readonly room: number } {
    const server = this.findServer();
    const { info, room = 0 } = (server && this.masters.watch(server).sampler.latest) ?? {};
    return { used: Number(info?.['used_memory'] ?? 0), room };
  }

  /** Repeats work that is safe to repeat, for up to `storeTimeoutMs`, while it fails for a reason that passes. */
  async patiently<Result>(work: () => Promise<Result>): Promise<Result> {
    const deadline = performance.now() + this.masters.settings.storeTimeoutMs;
    for (;;) {
      try {
        return await work();
      } catch (error) {
        const passes = error instanceof Unconfirmed || /^(?:MOVED|TRYAGAIN|ASK) /.test(messageOf(error));
        if (!passes || performance.now() > deadline) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  private async attempt<Result>(call: Call<Result>, bytes: number, confirming: boolean): Promise<Result> {
    try {
      const server = this.server();
      const { sampler, replication } = this.masters.watch(server);
      if (sampler.isDue(bytes)) await sampler.refresh();
      const hearing = confirming ? replication.prepare(sampler.current()) : undefined;
      if (hearing) await hearing;

      const sample = sampler.current();
      if (confirming) replication.prepare(sample)?.catch(ignore);
      const replicated = confirming && replication.active;
      const view = {
        runId: sample.info['run_id'] ?? '',
        room: sampler.spend(bytes),
        unsafe: sample.unsafe,
        replicated,
      };
      if (!replicated) return await call(server, view);
      const [result] = await inOneWrite(server, () => Promise.all([call(server, view), replication.confirm()]));
      return result;
    } catch (error) {
      await this.findMaster(messageOf(error));
      throw error;
    }
  }

  private server(): Redis {
    const server = this.findServer();
    if (!server) throw new Error('no master serves its slot');
    return server;
  }

  private findServer(): Redis | undefined {
    const { client } = this.masters;
    if (!(client instanceof Cluster)) return client;
    const address = this.shard;
    return client.nodes('master').find((server) => addressOf(server) === address);
  }

  /** A routed command learns a moved slot's owner from the redirection. While the slot migrates it has no new owner. */
  private async findMaster(failure: string): Promise<void> {
    const { client } = this.masters;
    if (!(client instanceof Cluster)) return;
    if (failure.startsWith('MOVED')) await client.exists(this.key).catch(ignore);
    else if (client.status === 'ready' && !/^(?:TRYAGAIN|ASK) /.test(failure)) client.refreshSlotsCache();
  }
}
