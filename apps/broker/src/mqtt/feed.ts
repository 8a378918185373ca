import type { Consumer, ConsumerSink, Delivery, Settlement } from '#engine';
import { hasCode, PenstockError } from '#model';
import { Outgoing } from './message-output.js';

/** The most messages that one client has on the way, and so the most that it can keep from a group's other members. */
export const LARGEST_WINDOW = 256;
const NO_LIMIT = Number.MAX_SAFE_INTEGER;

export interface FeedOwner {
  readonly window: number;
  fail(error: unknown): void;
}

/** One of a client's consumers. It gets credit for each message that it is done with. */
export class Feed implements ConsumerSink {
  /** Set by `open`. */
  consumer!: Consumer;
  closed = false;
  private done = 0;
  private acknowledged: Delivery[] = [];
  private flushing = false;

  constructor(
    private readonly owner: FeedOwner,
    private readonly take: (feed: Feed, delivery: Delivery, message: Outgoing) => void,
    /** Whether other consumers may get what it gives back. */
    readonly isShared = false,
  ) {}

  async open(create: (sink: ConsumerSink) => Promise<Consumer>): Promise<this> {
    this.consumer = await create(this);
    return this;
  }

  /** Nothing comes before the first call. */
  flow(): void {
    const { consumer, done, owner } = this;
    consumer.flow({ messages: consumer.presettled ? NO_LIMIT : done + owner.window, bytes: NO_LIMIT, taken: done });
  }

  deliver(delivery: Delivery, envelope: Uint8Array): void {
    if (!this.closed) this.take(this, delivery, Outgoing.of(envelope));
  }

  /** MQTT sends a message again only on a new connection. */
  revoked(_deliveries: readonly Delivery[], reason: 'recalled' | 'timeout'): void {
    if (reason === 'timeout') this.ended(new PenstockError('TIMEOUT', 'A message was not acknowledged in time'));
  }

  ended(error: PenstockError): void {
    this.owner.fail(error);
  }

  /** Whether a delivery that has waited may still be sent. */
  holds({ tag }: Delivery): boolean {
    return !this.closed && (this.consumer.presettled || this.consumer.held(tag) !== undefined);
  }

  /** Counts a message as done with, and acknowledges its delivery unless that is settled already. */
  finish(delivery?: Delivery): void {
    if (this.consumer.presettled) return;
    this.done++;
    if (delivery) this.acknowledged.push(delivery);
    if (!this.flushing) process.nextTick(() => this.flush());
    this.flushing = true;
  }

  flush(): void {
    if (!this.flushing) return;
    const deliveries = this.acknowledged;
    [this.acknowledged, this.flushing] = [[], false];
    if (deliveries.length > 0) this.acknowledge(deliveries).catch((error: unknown) => this.owner.fail(error));
    if (!this.closed) this.flow();
  }

  /** Counts a message as done with, and returns it to the store unsent. */
  giveBack(delivery: Delivery, settlement: Settlement): void {
    this.settle([delivery], settlement).catch((error: unknown) => this.owner.fail(error));
    this.finish();
  }

  acknowledge(deliveries: readonly Delivery[]): Promise<void> {
    return this.settle(deliveries, { kind: 'acknowledge' });
  }

  /** A message that an operator has taken away meanwhile is no error. */
  private async settle(deliveries: readonly Delivery[], settlement: Settlement): Promise<void> {
    await this.consumer.settle(deliveries, settlement).catch((error: unknown) => {
      if (!hasCode(error, 'STALE_DELIVERY')) throw error;
    });
  }
}
