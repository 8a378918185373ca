import { decodeEnvelope, LONGEST_TIMER_MS, Fifo, type DeliveryState } from '#model';
import { NO_REF, type Credit, type Seed } from '#store';
import { NO_CREDIT, slowConsumer, type ConsumerOwner } from './consumer-owner.js';
import { RetainedFeed } from './retained-feed.js';
import type { Consumer, ConsumerSink, Delivery, RetainedFilter } from '../contracts/types.js';

export interface PlainMessage extends Pick<DeliveryState, 'retention'> {
  readonly envelope: Uint8Array;
  readonly priority: number;
  readonly expiresAt: number;
  readonly deliverAt: number;
}

/** What holding a message costs beyond its bytes. */
const MESSAGE_OVERHEAD = 200;

/**
 * An unshared, non-durable subscriber that acknowledges as it goes. It has no mailbox: what it has
 * no credit for waits on this node, up to a limit, past which it is ended with an error.
 */
export class PlainSubscriber implements Consumer {
  readonly hasMailbox = false;
  readonly presettled = true;
  /** By priority. */
  private readonly waiting: (Fifo<PlainMessage> | undefined)[] = [];
  private timers: Set<NodeJS.Timeout> | undefined;
  private waitingBytes = 0;
  private credit = NO_CREDIT;
  private sent = 0;
  private sentBytes = 0;
  private feed: RetainedFeed | undefined;
  /** While it is sent retained values, the topics whose updates it has been offered. */
  private updated: Set<string> | undefined;
  /** Publishes wait until it has had the retained values. */
  private heldBack = false;
  private closed = false;

  constructor(
    private readonly owner: ConsumerOwner,
    readonly address: string,
    private readonly sink: ConsumerSink,
    /** The connection whose publishes it skips. */
    readonly skips: string | undefined,
    private readonly leave: (subscriber: PlainSubscriber) => void,
  ) {}

  /** `kept` gives a copy that pins no larger buffer, for a message that has to wait. */
  offer(message: PlainMessage, kept: () => PlainMessage): void {
    if (message.retention) this.updated?.add(decodeEnvelope(message.envelope).destination.name);
    const mayPass = this.waitingBytes === 0 && message.deliverAt === 0 && !this.heldBack;
    if (mayPass && this.hasCredit()) return this.deliver(message);
    this.waitingBytes += message.envelope.length + MESSAGE_OVERHEAD;
    if (this.waitingBytes > this.owner.host.settings.subscriberBufferBytes) return this.overflow(1);
    this.enqueueWhenDue(kept());
  }

  /** Ends it, and counts what waits for it as discarded, with the `refused` messages that had no room. */
  overflow(refused = 0): void {
    const waiting = this.waiting.reduce((sum, messages) => sum + (messages?.length ?? 0), this.timers?.size ?? 0);
    if (waiting + refused > 0) this.owner.host.store.countDropped('discarded', waiting + refused);
    this.discard();
    this.sink.ended(slowConsumer());
  }

  flow(credit: Credit): void {
    this.credit = credit;
    this.pushCredit();
  }

  pushCredit(): void {
    this.feed?.wake();
    if (this.heldBack) return;
    for (let priority = this.waiting.length - 1; priority >= 0; priority--) {
      for (let message; this.hasCredit() && (message = this.waiting[priority]?.shift());) {
        this.waitingBytes -= message.envelope.length + MESSAGE_OVERHEAD;
        this.deliver(message);
      }
    }
  }

  async drain(): Promise<void> {
    await Promise.all([this.feed?.drain(), this.owner.host.store.caughtUp(this.address)]);
  }

  /** For a new subscriber, whose route is `stored`. Resolves once it has found the first value, or that there is none. */
  async sendRetainedFirst(filter: RetainedFilter, stored: Promise<unknown>): Promise<void> {
    [this.heldBack, this.updated] = [true, new Set()];
    await stored;
    this.sendRetained(filter);
    await this.feed?.drain();
  }

  sendRetained(filter: RetainedFilter): void {
    if (this.closed) return;
    this.feed ??= new RetainedFeed(this.owner.host, {
      room: () => (this.hasCredit() ? this.credit.messages - this.sent : 0),
      begin: () => (this.updated ??= new Set()),
      take: (seeds) => this.take(seeds),
      finish: () => {
        [this.heldBack, this.updated] = [false, undefined];
        this.pushCredit();
      },
    });
    this.feed.add(filter);
  }

  async withdraw(): Promise<void> {
    this.credit = NO_CREDIT;
  }

  held(): undefined {
    return undefined;
  }

  allHeld(): Delivery[] {
    return [];
  }

  async settle(): Promise<void> {}

  extend(): void {}

  async close(): Promise<void> {
    this.discard();
    await this.owner.host.store.caughtUp(this.address);
  }

  retire(): Promise<void> {
    return this.close();
  }

  discard(): void {
    if (this.closed) return;
    this.closed = true;
    this.waiting.length = 0;
    this.timers?.forEach(clearTimeout);
    this.feed?.stop();
    this.leave(this);
    this.owner.forget(this);
  }

  private hasCredit(): boolean {
    const { messages, bytes } = this.credit;
    return !this.closed && !this.owner.congested && this.sent < messages && this.sentBytes < bytes;
  }

  private take(seeds: readonly Seed[]): number {
    for (const [index, seed] of seeds.entries()) {
      if (!this.hasCredit()) return index;
      if (!this.updated?.has(seed.topic)) this.deliver({ ...seed, deliverAt: 0, retention: 'stored' });
    }
    return seeds.length;
  }

  private enqueueWhenDue(message: PlainMessage): void {
    const delayMs = message.deliverAt - this.owner.host.now();
    if (delayMs <= 0) {
      (this.waiting[message.priority] ??= new Fifo()).push(message);
      return this.pushCredit();
    }
    const timers = (this.timers ??= new Set());
    const timer = setTimeout(
      () => {
        timers.delete(timer);
        this.enqueueWhenDue(message);
      },
      Math.min(delayMs, LONGEST_TIMER_MS),
    );
    timers.add(timer);
  }

  private deliver({ envelope, expiresAt, retention }: PlainMessage): void {
    if (expiresAt !== 0 && expiresAt <= this.owner.host.now()) return this.owner.host.store.countDropped('expired', 1);
    this.sentBytes += envelope.length;
    this.sink.deliver({ ref: NO_REF, tag: ++this.sent, deliveryCount: 1, expiresAt, retention }, envelope);
  }
}
