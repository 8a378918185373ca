import type { Redis, RedisOptions } from 'ioredis';
import { messageOf } from '#model';
import { serverInfo, type Fields } from './server-info.js';

/** What those who decide on failovers say of one server. */
export interface Testimony {
  /** `master` and `replaced` need their majority. One voice is enough for `changing`, which means a failover. */
  readonly standing: 'master' | 'changing' | 'replaced' | 'unsure';
  /** The replicas that could be promoted, by address. */
  readonly replicas: readonly { readonly address: string; readonly down: boolean }[];
  /** A former replica that has gone over to a new master, or become one. */
  readonly defector?: string | undefined;
}

/**
 * Asks about the server that has this `run_id`, and the replicas that have gone `missing` from it. It rejects where
 * nobody answers.
 */
export type Witness = (runId: string, missing: readonly string[]) => Promise<Testimony>;

const REPLICA_ANSWER_MS = 1000;

async function infoOver(server: Redis, options: RedisOptions = {}): Promise<Fields> {
  let cause: unknown;
  const probe = server.duplicate({ ...options, enableOfflineQueue: true, retryStrategy: null });
  probe.on('error', (error) => (cause = error));
  return serverInfo(probe)
    .catch((error: unknown) => Promise.reject(cause ?? error))
    .finally(() => probe.disconnect());
}

function infoOfReplica(server: Redis, address: string): Promise<Fields> {
  const colon = address.lastIndexOf(':');
  return infoOver(server, {
    host: address.slice(0, colon),
    port: Number(address.slice(colon + 1)),
    path: undefined,
    enableReadyCheck: false,
    connectTimeout: REPLICA_ANSWER_MS,
    commandTimeout: REPLICA_ANSWER_MS,
  });
}

/**
 * With one address there is nobody to ask. So a new connection shows where the address leads now, and a missing replica
 * itself shows whether it has been promoted, or follows one that was.
 */
export function addressWitness(server: Redis): Witness {
  let defectors: readonly string[] = [];
  return async (runId, missing) => {
    const answers = await Promise.allSettled(missing.map((address) => infoOfReplica(server, address)));
    const info = await infoOver(server);
    if ((info['run_id'] ?? '') !== runId || info['role'] === 'slave') return { standing: 'replaced', replicas: [] };
    defectors = missing.filter((address, at) => {
      const [answer, had] = [answers[at] as PromiseSettledResult<Fields>, defectors.includes(address)];
      // One that has defected is forgiven only once it has surely stopped, or has no other master any more.
      if (answer.status === 'rejected') return had && !messageOf(answer.reason).includes('ECONNREFUSED');
      const { role, master_link_status, master_replid2 } = answer.value;
      return (had || master_replid2 === info['master_replid']) && (role === 'master' || master_link_status === 'up');
    });
    return { standing: defectors.length > 0 ? 'changing' : 'master', replicas: [], defector: defectors[0] };
  };
}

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
