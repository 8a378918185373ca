import type { Redis } from 'ioredis';
import { messageOf } from '#model';
import type { Logger } from '../contract/listener.js';
import { visit } from './redis.js';
import type { KnownReplica } from './replica-record.js';
import { serverInfo, type Fields } from './server-info.js';

/** What has become of a replica that does not answer its master. Only one that is `gone` cannot be promoted. */
export type Fate = 'gone' | 'defected' | 'cut-off' | 'unknown';

const ANSWER_MS = 1000;

/** Where a name has several addresses, the error for them all has a code and no message. */
const causeOf = (error: unknown): string => (error as NodeJS.ErrnoException).code ?? messageOf(error);

function fateBy(answer: Fields, { history }: KnownReplica, master: Fields): Fate {
  if (answer['run_id'] === master['run_id']) return 'gone';
  if (answer['role'] === 'master') return 'defected';
  const followsOurs = [history, master['master_replid']].includes(answer['master_replid']);
  if (followsOurs || answer['master_link_status'] !== 'up') return 'cut-off';
  return answer['master_replid2'] === history ? 'defected' : 'gone';
}

/**
 * Asks a master's replicas directly. Behind address translation, the address that the master shows may lead nowhere or
 * to another server, so an answer or a refusal counts only where this process has found the replica before.
 */
export class ReplicaProbes {
  private readonly reached = new Set<string>();
  private readonly reported = new Set<string>();

  constructor(
    private readonly server: Redis,
    private readonly logger: Logger,
  ) {}

  /** Looks for a replica that answers its master. It never rejects. */
  async find(address: string, master: Fields): Promise<void> {
    if (this.reached.has(address)) return;
    try {
      const info = await this.ask(address);
      const follows = [info['master_replid'], info['master_replid2']].includes(master['master_replid']);
      if (!follows || info['run_id'] === master['run_id']) throw new Error('another server answers');
      this.reached.add(address);
    } catch (error) {
      if (this.reported.has(address)) return;
      this.reported.add(address);
      const result = 'Should it leave, nothing is confirmed until it is back, replaced or forgotten';
      this.logger.warn({}, `The replica ${address} of Redis cannot be reached: ${causeOf(error)}. ${result}`);
    }
  }

  async fateOf(address: string, replica: KnownReplica, master: Fields): Promise<Fate> {
    if (!this.reached.has(address)) return 'unknown';
    try {
      return fateBy(await this.ask(address), replica, master);
    } catch (error) {
      return causeOf(error) === 'ECONNREFUSED' ? 'gone' : 'unknown';
    }
  }

  private ask(address: string): Promise<Fields> {
    const colon = address.lastIndexOf(':');
    const [host, port] = [address.slice(0, colon), Number(address.slice(colon + 1))];
    const limits = { connectTimeout: ANSWER_MS, commandTimeout: ANSWER_MS };
    return visit(this.server, { host, port, path: undefined, enableReadyCheck: false, ...limits }, serverInfo);
  }
}
