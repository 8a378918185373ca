import type { Redis } from 'ioredis';
import type { Fields } from './server-info.js';

export interface KnownReplica {
  /** The `master_replid` under which it last followed. */
  readonly history: string;
  /** Whether a node has found it at its address, so that a refused connection there means that it has stopped. */
  readonly reached: boolean;
}

/** The record lapses once no node renews it, so a restored backup does not wait for the replicas of its original. */
const KEPT_MS = 300_000;

/** The replicas that a master has had. It lies on that master, so it outlasts a restart of Redis or of the nodes. */
export class ReplicaRecord {
  readonly replicas = new Map<string, KnownReplica>();

  private constructor(
    private readonly server: Redis,
    private readonly key: string,
    private readonly stored: Readonly<Record<string, string>>,
  ) {}

  /** A promoted replica inherits the record of its former master, which is left out. */
  static async read(server: Redis, key: string, info: Fields): Promise<ReplicaRecord> {
    const record = new ReplicaRecord(server, key, await server.hgetall(key));
    for (const address of Object.keys(record.stored).toSorted()) {
      const replica = JSON.parse(record.stored[address] as string) as KnownReplica;
      if (replica.history !== info['master_replid2']) record.replicas.set(address, replica);
    }
    return record;
  }

  /** Writes only what has changed, so that it undoes no removal by an operator or by another node. */
  async save(): Promise<void> {
    const { server, key, stored, replicas } = this;
    const entries = Array.from(replicas, ([address, replica]) => [address, JSON.stringify(replica)] as const);
    const changed = entries.filter(([address, text]) => stored[address] !== text);
    const removed = Object.keys(stored).filter((address) => !replicas.has(address));
    await Promise.all([
      removed.length > 0 && server.hdel(key, ...removed),
      changed.length > 0 && server.hset(key, Object.fromEntries(changed)),
      replicas.size > 0 && server.pexpire(key, KEPT_MS),
    ]);
  }
}
