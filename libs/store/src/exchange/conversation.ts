import { setTimeout as sleep } from 'node:timers/promises';
import { PenstockError } from '#model';
import type { CallContents, KeptBundles } from '../codec/bodies.js';
import { refusalIn } from '../codec/refusals.js';
import type { CommandRequest, CommandResult, ExchangeAnswer, Joined } from '../contract/commands.js';
import type { HostDefaults } from '../contract/settings.js';
import type { HostScript, ScriptReply } from '../script/script.js';
import type { StoreClock } from './clock.js';
import type { Moment, NodeLease } from './node-lease.js';
import { reasonOf } from './run-command.js';

export interface Epoch {
  readonly node: string;
  readonly defaults: HostDefaults;
  /** A function joins the partition, and is tried until it has. */
  readonly joined: Joined | (() => Promise<Joined>);
}

export type Reply = ScriptReply<CommandResult<'exchange'>>;

const RETRY_MS = 50;
const SILENT_MS = 1000;

/** The error that ends an epoch, if the reply is not an answer. Clients take any but DATA_LOST as a reason to resume. */
export function endingOf(result: Reply['result']): PenstockError | undefined {
  if ('now' in result) return undefined;
  if (result.status === 'lost') {
    return new PenstockError(
      'DATA_LOST',
      'Redis has lost data that it had confirmed: it was flushed, restored or failed over',
    );
  }
  const why = refusalIn(result)?.message ?? "The node's lease lapsed, so what it held was given to others";
  return new PenstockError('CONNECTION_LOST', why);
}

/**
 * A node's calls to one partition, for one epoch. It repeats the very same call until that is answered: the
 * sequence number makes the repeat harmless, and the outbox cursor repairs a lost reply.
 */
export class Conversation {
  /** Whether the call had waited too long at the last `checkWait`, and still waits. */
  isOverdue = false;
  private membership: Joined | undefined;
  private sequence = 0;
  private cursor = '0-0';
  private catalogVersion = 0;
  private restarts = 0;
  private waitingSince: number | undefined;
  private failure: string | undefined;
  private endedWith: PenstockError | undefined;

  constructor(
    private readonly script: HostScript,
    private readonly epoch: Epoch,
    private readonly lease: NodeLease,
    private readonly clock: StoreClock,
    private readonly kept: KeptBundles,
  ) {
    if (typeof epoch.joined !== 'function') this.enter(epoch.joined);
  }

  get hasJoined(): boolean {
    return this.membership !== undefined;
  }

  get problem(): string | undefined {
    const problem = this.failure ?? (this.isOverdue ? 'it does not answer' : undefined);
    return problem && this.script.naming(problem);
  }

  get isSilent(): boolean {
    return this.failure !== undefined || performance.now() - (this.waitingSince ?? Infinity) > SILENT_MS;
  }

  checkWait(timeoutMs: number): void {
    this.isOverdue = performance.now() - (this.waitingSince ?? Infinity) > timeoutMs;
  }

  /** Tries until the node has joined the partition, which must be before the first call. */
  async join(): Promise<void> {
    this.waitingSince = performance.now();
    while (!this.endedWith) {
      try {
        return this.enter(await (this.epoch.joined as () => Promise<Joined>)());
      } catch (error) {
        await this.rest(error);
      }
    }
    throw this.endedWith;
  }

  /** `bytes` is the most that the operations may store. */
  async callUntilAnswered(
    operations: CommandRequest<'exchange'>['operations'],
    contents: CallContents,
    bytes: number,
  ): Promise<Reply> {
    const { dataId, joinedAt } = this.membership as Joined;
    this.waitingSince = performance.now();
    while (!this.endedWith) {
      const request = {
        node: this.epoch.node,
        dataId,
        joinedAt,
        restarts: this.restarts,
        sequence: this.sequence + (operations.length > 0 ? 1 : 0),
        cursor: this.cursor,
        catalogVersion: this.catalogVersion,
        topics: [...contents.topics],
        keptFrom: this.kept.from,
        renew: this.lease.isDue,
        operations,
      };
      const askedAt: Moment = [performance.now(), Date.now()];
      try {
        const reply = await this.script.exchange(request, contents, bytes);
        if ('now' in reply.result) {
          this.clock.observe(reply.result.now, askedAt[0]);
          if (reply.result.defaults) this.lease.renew(askedAt, reply.result.defaults);
        }
        [this.waitingSince, this.failure, this.isOverdue] = [undefined, undefined, false];
        return reply;
      } catch (error) {
        await this.rest(error);
      }
    }
    throw this.endedWith;
  }

  /** Moves past an answer. Unless its events were taken, the next call reads them again. */
  advance(answer: ExchangeAnswer, eventsTaken: boolean): void {
    if (eventsTaken) this.cursor = answer.cursor;
    if (answer.results) this.sequence++;
    if (answer.catalog) this.catalogVersion = answer.catalog.version;
    this.restarts = answer.restarts;
  }

  /** A call is not repeated from now on. */
  end(error: PenstockError): void {
    this.endedWith = error;
  }

  private enter(joined: Joined): void {
    [this.membership, this.restarts] = [joined, joined.restarts];
  }

  private rest(error: unknown): Promise<void> {
    this.failure = reasonOf(error);
    return sleep(RETRY_MS);
  }
}
