import { ignore, isBrokerTrouble, isQueue, PenstockError, type Destination, type Operation } from '#model';
import type { ResolvedOptions } from '../api/options.js';
import type { AcknowledgeMode, RollbackOptions } from '../api/session.js';
import type { Delivery } from '../receiving/delivery.js';
import type { ReceiverConnection, ReceiverSession } from '../receiving/owner.js';
import type { Receiver } from '../receiving/receiver.js';
import { Transaction, type TransactionConnection } from './transaction.js';

/** The connection, as its sessions see it. */
export interface SessionConnection extends ReceiverConnection, TransactionConnection {
  readonly options: ResolvedOptions;
  readonly domain: 'queue' | 'topic' | undefined;
  readonly sessions: Set<SessionState>;
  readonly receivers: Map<number, Receiver>;
  readonly pages: Map<number, Operation<'deliver'>[]>;
  checkOpen(): void;
  noteListenerEnded(): void;
  until(condition: () => boolean, timeoutMs: number): Promise<void>;
}

/** What a session's consumers and producers have in common: its mode, and its unit of work. */
export class SessionState implements ReceiverSession {
  readonly automatic: boolean;
  /** Whether it settles many messages with one call. Its listeners then run one at a time. */
  readonly batched: boolean;
  /** The open transaction of a transacted session. */
  transaction: Transaction | undefined;
  readonly receivers = new Set<Receiver>();
  unfinishedWork = 0;
  private turn: Promise<void> = Promise.resolve();
  /** The commits and rollbacks under way. */
  private ending: Promise<void> | undefined;
  private closing: Promise<void> | undefined;
  private closed = false;

  constructor(
    readonly core: SessionConnection,
    readonly mode: AcknowledgeMode,
  ) {
    this.automatic = mode === 'auto' || mode === 'dups-ok';
    this.batched = mode === 'client' || mode === 'transacted';
    this.transaction = mode === 'transacted' ? new Transaction(core) : undefined;
    core.sessions.add(this);
  }

  /** Whether the connection could move now without undoing a transaction. */
  get idle(): boolean {
    if (!this.transaction) return true;
    const holdsNothing = [...this.receivers].every(({ unsettled }) => unsettled.size === 0);
    return this.unfinishedWork === 0 && !this.transaction.hasSends && holdsNothing;
  }

  checkOpen(): void {
    this.core.checkOpen();
    if (this.closed) throw new PenstockError('ILLEGAL_STATE', 'The session is closed');
  }

  checkDomain(destination: Destination): void {
    const { domain } = this.core;
    if (domain === undefined || isQueue(destination) === (domain === 'queue')) return;
    throw new PenstockError(
      'ILLEGAL_STATE',
      `This connection came from a ${domain} factory, so it is only for ${domain}s`,
    );
  }

  add(receiver: Receiver): void {
    this.receivers.add(receiver);
    this.core.receivers.set(receiver.handle, receiver);
  }

  forget(handle: number): void {
    const receiver = this.core.receivers.get(handle);
    if (receiver) this.receivers.delete(receiver);
    this.core.receivers.delete(handle);
  }

  /** Calls a listener, after the others where they run one at a time. */
  inTurn(delivery: Delivery, call: (delivery: Delivery) => Promise<void> | void): Promise<void> | void {
    if (!this.batched) return call(delivery);
    return (this.turn = this.turn.then(() => (delivery.revokedWith ? undefined : call(delivery))));
  }

  onLost(): void {
    if (this.transaction?.hasSends)
      this.transaction.fail(new PenstockError('CONNECTION_LOST', 'The connection was lost'));
  }

  async acknowledgeAll(): Promise<void> {
    this.checkOpen();
    await Promise.all(Array.from(this.receivers, (receiver) => receiver.settleAll({ settlement: 'acknowledge' })));
  }

  async recover(): Promise<void> {
    const settling = { settlement: 'retry', recall: 'all', details: { reason: 'its session was recovered' } } as const;
    await Promise.all(Array.from(this.receivers, (receiver) => receiver.settleAll(settling)));
  }

  commit(): Promise<void> {
    return this.endTransaction((transaction) => transaction.commit(this.core.link.channel));
  }

  async rollback({ reason, cause }: RollbackOptions = {}): Promise<void> {
    // Messages that are returned first are no part of the rollback, which would charge them an attempt.
    const spared = isBrokerTrouble(cause) ? [...this.receivers] : [];
    const postponed = spared.map((receiver) =>
      receiver.settleAll({ settlement: 'postpone', recall: 'all' }).catch(ignore),
    );
    await Promise.all([this.endTransaction((transaction) => transaction.rollback(reason)), ...postponed]);
  }

  /** Waits for running listeners, rolls back an open transaction, and returns what is unacknowledged. */
  close(): Promise<void> {
    return (this.closing ??= this.closeOnce());
  }

  /** The next transaction starts at once, so what is done from now on is no part of this one. */
  private async endTransaction(end: (transaction: Transaction) => Promise<void>): Promise<void> {
    const { transaction } = this;
    if (!transaction) return;
    this.transaction = new Transaction(this.core);
    const receivers = [...this.receivers];
    for (const receiver of receivers)
      void receiver.settleAll({ settlement: 'acknowledge', transaction: transaction.handle });
    const ended = end(transaction);
    for (const { inbox } of receivers) inbox.holdDuring(ended);
    this.ending = Promise.allSettled([this.ending, ended]).then(() => this.core.noteProgress());
    await ended;
  }

  private async closeOnce(): Promise<void> {
    const receivers = [...this.receivers];
    const detached = receivers.map((receiver) => receiver.close());
    const stopped = Promise.allSettled(detached);
    await this.core.until(() => this.unfinishedWork === 0, this.core.options.closeTimeoutMs);
    this.closed = true;
    await this.ending;
    const returned = receivers.map((receiver) => receiver.surrender());
    await this.rollback().catch(ignore);
    await Promise.allSettled([stopped, ...returned, this.core.sends.settled()]);
    for (const receiver of receivers) receiver.end(undefined);
    this.core.sessions.delete(this);
  }
}
