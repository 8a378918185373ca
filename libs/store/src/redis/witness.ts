import type { Redis } from 'ioredis';

/** What those who decide on failovers say of one server. */
export interface Testimony {
  /** `master` and `replaced` need their majority. One voice is enough for `changing`, which means a failover. */
  readonly standing: 'master' | 'changing' | 'replaced' | 'unsure';
  /** The replicas that could be promoted, by address. */
  readonly replicas: readonly { readonly address: string; readonly down: boolean }[];
  /** Why a missing replica is still waited for, and what an operator can do about it. */
  readonly holdup?: string | undefined;
}

/**
 * Asks about the server that has this `run_id`, which the `newcomers` have begun to follow since the last answer. It
 * rejects where nobody answers.
 */
export type Witness = (runId: string, newcomers: readonly string[]) => Promise<Testimony>;

/** A member is flagged `fail` only by a majority of the masters, and a master cut off from them takes no writes. */
export function clusterWitness(server: Redis): Witness {
  return async () => {
    const members = String(await server.cluster('NODES'))
      .trim()
      .split('\n');
    const rows = members.map((line) => {
      const [id, address = '', flags = '', master] = line.split(' ');
      return { id, address: address.replace(/@.*/, ''), flags: flags.split(','), master };
    });
    const self = rows.find(({ flags }) => flags.includes('myself'));
    return {
      standing: self?.flags.includes('master') ? 'master' : 'changing',
      replicas: rows
        .filter(({ master, flags }) => master === self?.id && !flags.includes('nofailover'))
        .map(({ address, flags }) => ({ address, down: flags.includes('fail') })),
    };
  };
}
