import {
  checkInteger,
  checkOptionNames,
  hasCode,
  ignore,
  isBrokerTrouble,
  isQueue,
  PenstockError,
  toPenstockError,
  type DeadLetter,
  type Operation,
  type ReplayStart,
  type Source,
} from '#model';
import type { Channel } from '../transport/channel.js';
import { Chain } from './chain.js';
import { Delivery, taken, type Holder } from './delivery.js';
import { Inbox } from './inbox.js';
import type { NackOptions } from '../api/message.js';
import type { ReceiverSession } from './owner.js';
import { PlainFailures, reportDropped, rest } from './plain-failures.js';
import { requeue, settleEach, Settler, tagsOf, type Settling } from './settler.js';

const LAZY_ACK_MS = 100;
const DONE = Promise.resolve();

/** A consumer's dealings with the broker: attaching, and the fate of each message that it is sent. */
export class Receiver implements Holder {
  readonly handle: number;
  readonly inbox: Inbox;
  /** What the application has been given and has not settled, oldest first. */
  readonly unsettled = new Chain<Delivery>();
  closed = false;
  /** That of its consumer on the present channel. Messages that were kept from an earlier one have their own. */
  private settler: Settler | undefined;
  /** Whether the broker needs no settlement: pre-acknowledge, or a plain subscriber. */
  presettled = false;
  attachedBefore = false;
  start: ReplayStart | undefined;
  private failures: PlainFailures | undefined;
  private lazyAcks: Delivery[] = [];
  private lazyTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    readonly session: ReceiverSession,
    readonly source: Source,
    private readonly prefetch: number,
    prefetchBytes: number,
  ) {
    this.handle = session.core.newHandle();
    const admit = (delivery: Delivery): boolean => this.admit(delivery);
    this.inbox = new Inbox({ handle: this.handle, prefetch, prefetchBytes, batched: session.batched, admit });
  }

  async attach(channel: Channel): Promise<void> {
    const { mode, core } = this.session;
    const acknowledge = mode === 'pre' ? 'pre' : this.session.automatic ? 'automatic' : 'explicit';
    const { subscription, destination } = this.source;
    // Others may have changed the subscription since, and a reconnection must not undo that.
    const again = this.attachedBefore &&
      subscription && { subscription: { ...subscription, onChange: 'keep' as const } };
    const source = { ...this.source, ...again, retained: channel.welcome.retains && this.source.retained };
    const keepable = (mode !== 'transacted' && core.options.reconnect && channel.welcome.maxKept > 0) || undefined;
    const request = { consumer: this.handle, source, acknowledge, keepable } as const;
    const { presettled, holder, start } = await channel.request('attach', request);
    if (this.closed) return channel.request('detach', { consumer: this.handle });
    if (!this.attachedBefore) this.start = start;
    else if (start) core.status({ type: 'restarted', destination });
    else if (!this.start && !isQueue(destination) && !subscription?.durable) core.status({ type: 'gap', destination });
    this.settler = new Settler(core.keeper.unanswered, this.source, channel, this.handle, holder);
    [this.presettled, this.attachedBefore] = [presettled, true];
    this.inbox.use(channel, presettled, this.unsettled.size);
    this.inbox.setRunning(core.running);
  }

  /** Resolves once all that is ready on the broker, as far as credit goes, is in the inbox. */
  async drain(): Promise<void> {
    await this.session.core.link.insist(async (channel) => {
      if (!this.closed) await channel.request('drain', { consumer: this.handle });
    });
  }

  onDeliver(operation: Operation<'deliver'>): void {
    const { tag, key = 0, token = 0, envelope, deliveryCount, expiresAt, deadLetter, retained } = operation;
    if (this.closed || !this.settler) return;
    const retention = retained ? ('stored' as const) : undefined;
    const state = { deliveryCount, expiresAt, deadLetter: deadLetter as DeadLetter | undefined, retention };
    this.inbox.add(new Delivery(this, this.settler, { tag, key, token }, envelope, state));
  }

  onRevoke({ consumer, tags, reason }: Operation<'revoke'>): void {
    const why =
      reason === 'timeout' ? 'it was not acknowledged in time' : 'an earlier one failed, or an operator took it';
    const revoked = new Set(tags);
    const seen = this.heldUnder(consumer).filter(({ tag }) => revoked.has(tag));
    if (reason === 'timeout' && consumer === this.handle) this.inbox.stall();
    this.revoke(seen, taken(why));
    if (consumer === this.handle) this.inbox.discard(revoked);
  }

  heldUnder(handle: number): Delivery[] {
    return [...this.unsettled].filter(({ settler }) => settler.consumer === handle);
  }

  /**
   * Prefetched messages go back to the broker, except presettled ones. The broker has no copy of those, so they are
   * still handed out. What the application has is left to the keeper, if it can be kept.
   */
  onLost(): void {
    this.flushLazyAcks();
    this.settler = undefined;
    const lost = [...this.unsettled].filter(({ settler }) => settler.holder === undefined);
    this.revoke(lost, taken('the connection was lost'));
    this.inbox.use(undefined, this.presettled, this.unsettled.size);
    if (this.closed && this.unsettled.size === 0) this.session.forget(this.handle);
  }

  /** For a consumer that the broker has already let go of. */
  end(error: PenstockError | undefined): void {
    this.closed = true;
    this.flushLazyAcks();
    this.inbox.close(error);
    // The broker still counts kept messages as held.
    const kept = [...this.unsettled].filter(({ settler }) => settler !== this.settler);
    if (!this.presettled) void requeue(kept);
    this.settler = undefined;
    this.revoke([...this.unsettled], error ?? taken('its session closed'));
    this.session.forget(this.handle);
  }

  /** Prefetched messages go back unseen. What the application holds can still be settled. */
  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    this.inbox.close();
    this.flushLazyAcks();
    if (this.presettled || this.unsettled.size === 0) this.session.forget(this.handle);
    await this.detach();
  }

  /** Ends its consumer on the present channel, which keeps only what the application has. */
  async detach(): Promise<void> {
    const channel = this.settler?.channel;
    const keepTags = this.presettled ? [] : tagsOf(this.heldUnder(this.handle));
    const resuming = (!this.closed && this.source.startAt !== undefined) || undefined;
    await channel?.request('detach', { consumer: this.handle, keepTags, resuming }).catch((error: unknown) => {
      if (!channel.closedWith) throw error;
    });
  }

  /** The session's own acknowledgement, once the application is done with a message. */
  complete(delivery: Delivery): void {
    const { mode, automatic } = this.session;
    if ((!automatic && mode !== 'pre') || !this.letGo(delivery)) return;
    delivery.settled = DONE;
    if (this.presettled) return;
    if (mode === 'auto') return void delivery.settler.acknowledge(delivery.reference, this.reportUnlessLost);
    if (this.lazyAcks.push(delivery) * 2 >= this.prefetch || this.closed) return this.flushLazyAcks();
    this.lazyTimer ??= setTimeout(() => this.flushLazyAcks(), LAZY_ACK_MS);
  }

  acknowledge(delivery: Delivery): Promise<void> {
    const { mode } = this.session;
    if (mode !== 'client' && mode !== 'individual') return DONE;
    const gone = delivery.revokedWith ?? delivery.returnedWith;
    if (gone) return Promise.reject(gone);
    if (mode === 'client') return this.session.acknowledgeAll();
    if (this.letGo(delivery)) delivery.settled = delivery.settler.acknowledge(delivery.reference);
    return delivery.settled ?? DONE;
  }

  async nack(delivery: Delivery, options: NackOptions): Promise<void> {
    checkOptionNames('nack()', options, ['delayMs', 'reason', 'cause']);
    if (options.delayMs !== undefined) checkInteger('delayMs', options.delayMs, 0);
    const { cause, ...details } = options;
    await this.giveBack(
      delivery,
      isBrokerTrouble(cause) ? { settlement: 'postpone' } : { settlement: 'retry', details },
    );
  }

  async deadLetter(delivery: Delivery, reason: string): Promise<void> {
    await this.giveBack(delivery, {
      settlement: 'dead-letter',
      details: { reason: String(reason ?? 'no reason given') },
    });
  }

  async extend(delivery: Delivery): Promise<void> {
    if (!delivery.revokedWith && !this.presettled) {
      await this.session.core.link.insist((channel) => {
        const handles = new Set([this.handle, ...Array.from(this.unsettled, ({ settler }) => settler.consumer)]);
        return Promise.all(Array.from(handles, (consumer) => channel.request('extend', { consumer })));
      });
    }
    if (delivery.revokedWith) throw delivery.revokedWith;
  }

  /** Settles all that the application holds. */
  settleAll(settling: Settling): Promise<void> {
    this.flushLazyAcks();
    const deliveries = [...this.unsettled].filter((delivery) => delivery.seen && this.letGo(delivery));
    if (deliveries.length === 0) return DONE;
    const stored = this.presettled ? DONE : settleEach(deliveries, settling, this.settler);
    const returned = settling.settlement === 'acknowledge' ? undefined : taken('its session was recovered');
    for (const delivery of deliveries) [delivery.settled, delivery.returnedWith] = [stored, returned];
    if (settling.recall) this.inbox.holdDuring(stored);
    return stored;
  }

  /** Returns the messages that the application still holds. They are flagged as redelivered, and lose no attempt. */
  surrender(): Promise<void> {
    this.flushLazyAcks();
    const held = [...this.unsettled];
    this.revoke(held, taken('its session closed or moved to another node'));
    return this.presettled ? DONE : requeue(held);
  }

  flushLazyAcks(): void {
    clearTimeout(this.lazyTimer);
    const done = this.lazyAcks;
    [this.lazyAcks, this.lazyTimer] = [[], undefined];
    if (done.length > 0) settleEach(done, { settlement: 'acknowledge' }).catch(this.reportUnlessLost);
  }

  readonly reportUnlessLost = (error: unknown): void => {
    const wentWithConnection = hasCode(error, 'STALE_DELIVERY') && error.cause !== undefined;
    if (!wentWithConnection && !hasCode(error, 'CONNECTION_LOST', 'SHUTTING_DOWN', 'ILLEGAL_STATE'))
      this.session.core.report(toPenstockError(error));
  };

  private admit(delivery: Delivery): boolean {
    const { expiresAt, deliveryCount } = delivery.state;
    if (expiresAt !== 0 && expiresAt <= this.session.core.link.latest.now()) {
      // The broker removes an expired message as it comes back.
      if (this.presettled) reportDropped(this.session.core.link, 'expired');
      else delivery.settler.settle([delivery], { settlement: 'release' }).catch(ignore);
      return false;
    }
    // This message may have crashed the process before. Earlier acknowledgements go out first, so that another crash
    // costs only this message an attempt.
    if (deliveryCount > 1) {
      this.flushLazyAcks();
      this.settler?.channel?.batcher.flush();
    }
    this.unsettled.add(delivery);
    return true;
  }

  private letGo(delivery: Delivery): boolean {
    if (!this.unsettled.delete(delivery)) return false;
    this.inbox.finish(1);
    if (this.closed && this.unsettled.size === 0) this.session.forget(this.handle);
    this.session.core.noteProgress();
    return true;
  }

  /** The broker has no copy of a presettled message, so that stays with the application, which may yet fail it. */
  revoke(deliveries: readonly Delivery[], error: PenstockError): void {
    if (this.presettled) return;
    for (const delivery of deliveries) {
      this.letGo(delivery);
      delivery.revoke(error);
    }
    if (deliveries.some(({ seen }) => seen)) this.session.transaction?.fail(error);
  }

  private giveBack(delivery: Delivery, settling: Settling): Promise<void> {
    const { mode } = this.session;
    if (delivery.revokedWith) throw delivery.revokedWith;
    const comesBack = settling.settlement !== 'dead-letter';
    const needsRollback = mode === 'transacted' && comesBack;
    if (needsRollback || mode === 'pre' || !this.letGo(delivery)) {
      const why = needsRollback ? 'roll back the transaction instead' : 'it is already settled';
      throw new PenstockError('ILLEGAL_STATE', `This message cannot be returned: ${why}`);
    }
    if (this.presettled) return this.retryLocally(delivery, settling);

    this.flushLazyAcks();
    const recall = comesBack ? this.recallFor(delivery) : 'none';
    const stored = settleEach([delivery], { ...settling, recall }, this.settler);
    // The broker answers late where a consumer keeps postponing, which slows that consumer down.
    if (recall !== 'none' || settling.settlement === 'postpone') this.inbox.holdDuring(stored);
    delivery.returnedWith = taken('it was returned');
    return stored;
  }

  /** An automatic session that works on one message at a time keeps the whole order; others keep each group's. */
  private recallFor({ message }: Delivery): NonNullable<Settling['recall']> {
    if (this.session.automatic && this.unsettled.size === 0) return 'all';
    if (message.groupId === undefined) return 'none';
    return [...this.unsettled].some((other) => other.message.groupId === message.groupId) ? 'seen-group' : 'group';
  }

  private retryLocally(delivery: Delivery, settling: Settling): Promise<void> {
    const { core } = this.session;
    const failures = (this.failures ??= new PlainFailures(core.link, this.source.destination, this.reportUnlessLost));
    if (!failures.note(delivery, settling) || this.closed) {
      this.session.unfinishedWork++;
      const stored = failures.handBack(delivery, settling).finally(() => {
        this.session.unfinishedWork--;
        this.session.core.noteProgress();
      });
      // Otherwise the messages that wait to be handed back could pile up without bound.
      this.inbox.holdDuring(stored);
      return stored;
    }
    if (settling.settlement === 'postpone') this.inbox.holdDuring(rest());
    const { settler, reference, envelope, state } = delivery;
    this.inbox.finish(-1);
    this.inbox.putBack(
      new Delivery(this, settler, reference, envelope, { ...state, deliveryCount: state.deliveryCount + 1 }),
    );
    return DONE;
  }
}
