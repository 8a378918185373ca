import { setTimeout as sleep } from 'node:timers/promises';
import { ACCEPTED, AmqpError, type Incoming, type Outcome, type Receiver, type ReceiverHandler } from '#amqp';
import { deferred, hasCode, ignore, messageOf, toPenstockError, type Destination } from '#model';
import type { Crossing } from './crossing.js';
import { errorOf } from './provider.js';
import { inward } from './translation.js';

/** What may be on its way from the provider to the store. The window opens as the messages prove to be small. */
const [FIRST_WINDOW, WIDEST_WINDOW, WINDOW_BYTES] = [16, 1000, 32 * 1024 * 1024];
const RETRY_MS = 250;
const RELEASED: Outcome = { kind: 'released' };
/** Leaves the message with the provider, for its other consumers or its dead-letter policy. */
const NOT_HERE: Outcome = { kind: 'modified', deliveryFailed: true, undeliverableHere: true };
/** Leaves the message unsettled, so the provider takes it back when the link ends. */
const HELD = undefined;

export interface InflowOptions {
  readonly remote: Destination;
  readonly local: Destination;
  /** Subscribes durably at the provider, for the durable subscriptions to `local`. */
  readonly durable?: boolean;
  /** How many more messages the clients would take. */
  readonly credit: () => number;
  readonly stored?: () => void;
  /** The provider ended the link, after it had opened. */
  readonly ended?: (error: AmqpError) => void;
}

/** Carries one of the provider's destinations into the store. A message is accepted only once it is stored. */
export class Inflow {
  /** Rejects if the provider refuses. */
  readonly opened: Promise<void>;
  private readonly link: Receiver;
  /** Oldest first. */
  private readonly unsettled = new Set<Incoming>();
  private readonly attempts = new Set<Promise<void>>();
  /** Set while the store cannot take a message. Later ones wait behind that, so as not to overtake it. */
  private retrying: Promise<void> | undefined;
  private readonly left = deferred<boolean>();
  private window = FIRST_WINDOW;
  private state: 'opening' | 'open' | 'closing' = 'opening';
  private adjusting = false;

  constructor(
    private readonly crossing: Crossing,
    private readonly options: InflowOptions,
  ) {
    const { promise, resolve, reject } = deferred();
    this.opened = promise;
    const handler: ReceiverHandler = {
      attached: ({ source }) => {
        if (!source || this.state !== 'opening') return;
        this.state = 'open';
        this.adjustCredit();
        resolve();
      },
      message: (incoming) => this.onMessage(incoming),
      detached: (ending) => {
        this.left.resolve(false);
        if (this.state === 'open') options.ended?.(errorOf(ending));
        else reject(errorOf(ending));
      },
      left: (error) => this.left.resolve(!error),
    };
    this.link = crossing.provider.receiver(options.remote, handler, options.durable ? options.local.name : undefined);
  }

  /** Whether it has messages that are not stored yet. */
  get isBusy(): boolean {
    return this.unsettled.size > 0;
  }

  /** Whether the provider keeps what is not accepted, and delivers it again. */
  private get keepsMessages(): boolean {
    return this.options.remote.kind === 'queue' || this.options.durable === true;
  }

  /** Waits a turn, by when the sends that the latest report of demand counts have all been answered. */
  adjustCredit(): void {
    if (this.adjusting) return;
    this.adjusting = true;
    setImmediate(() => {
      this.adjusting = false;
      const room = this.retrying ? 0 : Math.min(this.options.credit(), this.window);
      const credit = Math.max(room - this.unsettled.size, 0);
      if (this.state === 'open' && credit !== this.link.credit) this.link.flow(credit);
    });
  }

  /** A durable subscription stays at the provider. */
  async close(): Promise<void> {
    await this.finish();
    this.link.detach({ closed: !this.options.durable });
  }

  /** Ends a durable subscription at the provider. Resolves with whether the provider has confirmed that. */
  async unsubscribe(): Promise<boolean> {
    await this.finish();
    this.link.detach();
    return Promise.race([this.left.promise, this.crossing.provider.lost.then(() => false)]);
  }

  /** Settles what is being stored, or the provider would give that to another consumer as well. */
  private async finish(): Promise<void> {
    this.state = 'closing';
    this.link.flow(0);
    await Promise.all(this.attempts);
    await this.retrying;
  }

  private onMessage(incoming: Incoming): void {
    if (this.state !== 'open') return this.link.settle(incoming, RELEASED);
    const fitting = Math.ceil(WINDOW_BYTES / (incoming.payload.length + 1));
    this.window = Math.min(this.window + 1, fitting, WIDEST_WINDOW);
    this.unsettled.add(incoming);
    if (!this.retrying) void this.attempt(incoming);
  }

  private attempt(incoming: Incoming): Promise<void> {
    const attempt = this.store(incoming).then((result) => {
      this.attempts.delete(attempt);
      if (result instanceof Error) this.retrying ??= this.retry(result);
      else this.settle(incoming, result);
    });
    this.attempts.add(attempt);
    return attempt;
  }

  /** Resolves with the outcome, or with a failure that may pass. */
  private async store({ payload, problem }: Incoming): Promise<Outcome | typeof HELD | Error> {
    const { crossing } = this;
    const { local, durable = false, stored = ignore } = this.options;
    try {
      if (problem) throw problem;
      await crossing.owner.put(inward(crossing, payload, local, this.keepsMessages), durable);
      crossing.counts.received++;
      stored();
      return ACCEPTED;
    } catch (thrown) {
      const error = toPenstockError(thrown);
      return error.retryable || error.code === 'OUTCOME_UNKNOWN' ? error : this.refuse(thrown);
    }
  }

  private async retry({ message }: Error): Promise<void> {
    this.crossing.logger.warn({ name: this.options.local.name }, `Messages from the provider must wait: ${message}`);
    await Promise.all([sleep(RETRY_MS), ...this.attempts]);
    for (const incoming of this.unsettled) {
      while (this.unsettled.has(incoming)) {
        if (this.state === 'open' && this.link.active) await this.attempt(incoming);
        else this.settle(incoming, RELEASED);
        if (this.unsettled.has(incoming)) await sleep(RETRY_MS);
      }
    }
    this.retrying = undefined;
    this.adjustCredit();
  }

  private settle(incoming: Incoming, outcome: Outcome | typeof HELD): void {
    this.unsettled.delete(incoming);
    if (outcome !== HELD && this.link.active) this.link.settle(incoming, outcome);
    this.adjustCredit();
  }

  /** Nobody else reads the bridge's own non-durable subscription or temporary queue, so there the message is rejected. */
  private refuse(error: unknown): Outcome | typeof HELD {
    const { local } = this.options;
    this.crossing.counts.refused++;
    this.crossing.logger.warn({ name: local.name }, `Cannot store a message from the provider: ${messageOf(error)}`);
    if (this.keepsMessages) return this.crossing.provider.dialect.keepsUndeliverable ? NOT_HERE : HELD;
    const requesterHasGone = local.kind.startsWith('temporary-') && hasCode(error, 'NOT_FOUND');
    if (requesterHasGone) return ACCEPTED;
    const problem = `The Penstock bridge cannot store it: ${messageOf(error)}`;
    return { kind: 'rejected', error: new AmqpError('amqp:precondition-failed', problem) };
  }
}
