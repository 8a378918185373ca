import type { Redis, RedisOptions } from 'ioredis';
import { ignore, messageOf } from '#model';
import type { Logger } from '../contract/listener.js';
import { replicasKey } from './keys.js';
import { ReplicaRecord, type KnownReplica } from './replica-record.js';
import { linksIn, serverInfo, type Fields } from './server-info.js';
import type { Testimony } from './witness.js';

export interface AddressSettings {
  readonly redisPrefix: string;
  readonly forgetReplicaAfterMs?: number | undefined;
}

/** What has become of a replica that does not answer its master. Only one that is `gone` cannot be promoted. */
type Fate = 'gone' | 'defected' | 'cut-off' | 'unknown';

const REPLICA_ANSWER_MS = 1000;

/** Runs `use` on a new connection with the options of `server`. */
async function visit<Result>(
  server: Redis,
  options: RedisOptions,
  use: (visited: Redis) => Promise<Result>,
): Promise<Result> {
  let cause: unknown;
  const visited = server.duplicate({ ...options, enableOfflineQueue: true, retryStrategy: null });
  visited.on('error', (error) => (cause = error));
  return use(visited)
    .catch((error: unknown) => Promise.reject(cause ?? error))
    .finally(() => visited.disconnect());
}

function infoOfReplica(server: Redis, address: string): Promise<Fields> {
  const colon = address.lastIndexOf(':');
  const options = {
    host: address.slice(0, colon),
    port: Number(address.slice(colon + 1)),
    path: undefined,
    enableReadyCheck: false,
    connectTimeout: REPLICA_ANSWER_MS,
    commandTimeout: REPLICA_ANSWER_MS,
  };
  return visit(server, options, serverInfo);
}

function fateBy(answer: Fields, { history }: KnownReplica, master: Fields): Fate {
  if (answer['run_id'] === master['run_id']) return 'gone';
  if (answer['role'] === 'master') return 'defected';
  if (answer['master_link_status'] !== 'up' || answer['master_replid'] === master['master_replid']) return 'cut-off';
  return answer['master_replid2'] === history ? 'defected' : 'gone';
}

/**
 * With one address there is nobody to ask. So a new connection shows where the address leads now, the master keeps a
 * record of its replicas, and a missing one is waited for until it is known that it cannot be promoted.
 */
export class AddressWitness {
  private readonly key: string;
  private missingSince = new Map<string, number>();
  private defectors = new Set<string>();

  constructor(
    private readonly server: Redis,
    private readonly settings: AddressSettings,
    private readonly logger: Logger,
  ) {
    this.key = replicasKey(settings.redisPrefix);
  }

  /** See `Witness`. */
  testify(runId: string, newcomers: readonly string[]): Promise<Testimony> {
    return visit(this.server, {}, async (visited) => {
      const master = await serverInfo(visited);
      if ((master['run_id'] ?? '') !== runId || master['role'] === 'slave')
        return { standing: 'replaced', replicas: [] };
      const record = await ReplicaRecord.read(visited, this.key, master);
      const present = linksIn(master).flatMap(({ address, answering }) => (answering ? [address] : []));
      const arrivals = [...new Set([...present, ...newcomers])];
      const successors = arrivals.filter((address) => !record.replicas.has(address)).length;
      await Promise.all(arrivals.map((address) => this.enrol(record, address, master, newcomers.includes(address))));
      const missing = await this.trace(record, present, master, successors);
      // A full Redis refuses the record, and the next review tries again.
      await record.save().catch(ignore);
      return {
        standing: this.defectors.size > 0 ? 'changing' : 'master',
        replicas: [...record.replicas.keys()].map((address) => ({ address, down: false })),
        holdup: this.holdupBy(missing),
      };
    });
  }

  private async enrol(record: ReplicaRecord, address: string, master: Fields, isNew: boolean): Promise<void> {
    const [known, history] = [record.replicas.get(address), master['master_replid'] ?? ''];
    const reached = known?.reached || ((isNew || !known) && (await this.reaches(address, history)));
    record.replicas.set(address, { history, reached });
  }

  /** Behind address translation, the address that the master shows may lead nowhere, or to another server. */
  private async reaches(address: string, history: string): Promise<boolean> {
    const problem = await infoOfReplica(this.server, address).then(
      (info) => ([info['master_replid'], info['master_replid2']].includes(history) ? '' : 'another server answers'),
      messageOf,
    );
    const result = 'Should it leave, nothing is confirmed until it is back, replaced or forgotten';
    if (problem) this.logger.warn({}, `The replica ${address} of Redis cannot be reached: ${problem}. ${result}`);
    return !problem;
  }

  /** Forgets the replicas that need not be waited for, and returns the fates of the other missing ones. */
  private async trace(
    record: ReplicaRecord,
    present: readonly string[],
    master: Fields,
    successors: number,
  ): Promise<Map<string, Fate>> {
    const absent = [...record.replicas].filter(([address]) => !present.includes(address));
    const fates = new Map(
      await Promise.all(absent.map(async ([at, replica]) => [at, await this.fateOf(at, replica, master)] as const)),
    );
    const [now, patienceMs] = [performance.now(), this.settings.forgetReplicaAfterMs ?? Infinity];
    this.missingSince = new Map(absent.map(([address]) => [address, this.missingSince.get(address) ?? now]));
    this.defectors = new Set([...fates.keys()].filter((address) => fates.get(address) === 'defected'));
    // Nobody gives a master a new replica while failing over from it.
    const replaced = [...fates.keys()].filter((address) => fates.get(address) === 'unknown').slice(0, successors);
    for (const [address, since] of this.missingSince) {
      const overdue = now - since >= patienceMs && !this.defectors.has(address);
      if (fates.get(address) !== 'gone' && !replaced.includes(address) && !overdue) continue;
      record.replicas.delete(address);
      fates.delete(address);
    }
    return fates;
  }

  private async fateOf(address: string, replica: KnownReplica, master: Fields): Promise<Fate> {
    if (!replica.reached) return 'unknown';
    try {
      return fateBy(await infoOfReplica(this.server, address), replica, master);
    } catch (error) {
      if (messageOf(error).includes('ECONNREFUSED')) return 'gone';
      return this.defectors.has(address) ? 'defected' : 'unknown';
    }
  }

  private holdupBy(missing: ReadonlyMap<string, Fate>): string | undefined {
    const [defector] = this.defectors;
    if (defector !== undefined) {
      const remedy = 'point the address at the new master, or stop that server, or make it a replica of this one again';
      return `its replica ${defector} has been promoted or follows another master; ${remedy}`;
    }
    const [address] = [...missing].find(([, fate]) => fate === 'unknown') ?? [];
    if (address === undefined) return undefined;
    const remedy = `if it has gone for good, run HDEL ${this.key} ${address} on the master`;
    return `its replica ${address} is missing, and cannot be asked whether it has been promoted; ${remedy}`;
  }
}
