import type { Redis } from 'ioredis';
import type { Fields } from './server-info.js';

export interface KnownReplica {
  /** The `master_replid` under which it last followed. */
  readonly history: string;
  /** When a node first missed it, in milliseconds since 1970. */
  readonly missingSince?: number;
}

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
    if (removed.length > 0) await server.hdel(key, ...removed);
    if (changed.length > 0) await server.hset(key, Object.fromEntries(changed));
  }
}
