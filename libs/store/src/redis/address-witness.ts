import type { Redis } from 'ioredis';
import type { Logger } from '../contract/listener.js';
import { replicasKey } from './keys.js';
import { visit } from './redis.js';
import { ReplicaProbes, type Fate } from './replica-probes.js';
import { ReplicaRecord } from './replica-record.js';
import { linksIn, serverInfo, type Fields } from './server-info.js';
import type { Testimony } from './witness.js';

export interface AddressSettings {
  readonly redisPrefix: string;
  readonly forgetReplicaAfterMs?: number | undefined;
}

/**
 * With one address there is nobody to ask. So a new connection shows where the address leads now, the master keeps a
 * record of its replicas, and a missing one is waited for until it is known that it cannot be promoted.
 */
export class AddressWitness {
  private readonly key: string;
  private readonly probes: ReplicaProbes;
  /** The fates of the replicas that are waited for, as of the last review. */
  private missing = new Map<string, Fate>();
  /** Replicas that a full Redis has refused to record. */
  private unsaved: readonly string[] = [];

  constructor(
    private readonly server: Redis,
    private readonly settings: AddressSettings,
    logger: Logger,
  ) {
    this.key = replicasKey(settings.redisPrefix);
    this.probes = new ReplicaProbes(server, logger);
  }

  /** See `Witness`. */
  testify(runId: string, newcomers: readonly string[]): Promise<Testimony> {
    return visit(this.server, {}, async (visited) => {
      const master = await serverInfo(visited);
      const isReplaced = (master['run_id'] ?? '') !== runId || master['role'] === 'slave';
      if (isReplaced) return { standing: 'replaced', replicas: [] };
      const record = await ReplicaRecord.read(visited, this.key, master);
      await this.review(record, master, newcomers);
      const [defector] = this.having('defected');
      return {
        standing: defector === undefined ? 'master' : 'changing',
        replicas: [...record.replicas.keys()].map((address) => ({ address, down: false })),
        holdup: this.holdup(defector),
      };
    });
  }

  private async review(record: ReplicaRecord, master: Fields, newcomers: readonly string[]): Promise<void> {
    const { replicas } = record;
    const present = linksIn(master).flatMap(({ address, answering }) => (answering ? [address] : []));
    const successors = present.filter((address) => !replicas.has(address) && !this.unsaved.includes(address));
    const arrivals = [...new Set([...present, ...newcomers, ...this.unsaved])];
    for (const address of arrivals) replicas.set(address, { history: master['master_replid'] ?? '' });
    // Confirms do not wait for this, since a replica that is out of reach costs it a second each time.
    for (const address of present) void this.probes.find(address, master);

    await this.trace(record, present, master);
    // A new replica takes the place of one that cannot be asked, since a master that is being left is given none.
    for (const address of this.having('unknown').slice(0, successors.length)) this.missing.set(address, 'gone');
    for (const address of this.having('gone')) {
      replicas.delete(address);
      this.missing.delete(address);
    }
    this.unsaved = await record.save().then(
      () => [],
      () => arrivals.filter((address) => replicas.has(address)),
    );
  }

  /** Finds the fates of the replicas that are not `present`. */
  private async trace({ replicas }: ReplicaRecord, present: readonly string[], master: Fields): Promise<void> {
    const [now, patienceMs] = [Date.now(), this.settings.forgetReplicaAfterMs ?? Infinity];
    const absent = [...replicas].filter(([address]) => !present.includes(address));
    const traced = absent.map(async ([address, replica]): Promise<[string, Fate]> => {
      const { missingSince = now } = replica;
      replicas.set(address, { ...replica, missingSince });
      const fate = await this.probes.fateOf(address, replica, master);
      const hasDefected = fate === 'defected' || (fate === 'unknown' && this.missing.get(address) === 'defected');
      if (hasDefected) return [address, 'defected'];
      return [address, now - missingSince >= patienceMs ? 'gone' : fate];
    });
    this.missing = new Map(await Promise.all(traced));
  }

  private having(fate: Fate): string[] {
    return [...this.missing.keys()].filter((address) => this.missing.get(address) === fate);
  }

  private holdup(defector: string | undefined): string | undefined {
    if (defector !== undefined) {
      const remedy = 'point the address at the new master, or stop that server, or make it a replica of this one again';
      return `its replica ${defector} has been promoted or follows another master; ${remedy}`;
    }
    const [address, fate] = [...this.missing][0] ?? [];
    if (address === undefined) return undefined;
    const problem = fate === 'unknown' ? 'cannot be asked whether it has been promoted' : 'could be promoted';
    const remedy = `if it has gone for good, run HDEL ${this.key} ${address} on the master`;
    return `its replica ${address} is missing, and ${problem}; ${remedy}`;
  }
}
