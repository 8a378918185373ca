import { PenstockError, type DeliveryState } from '#model';
import type { Message, NackOptions } from '../api/message.js';
import type { Linked } from './chain.js';
import { MessageView } from './message-view.js';
import type { Reference, Settler } from './settler.js';

export const taken = (why: string, cause?: PenstockError): PenstockError =>
  new PenstockError('STALE_DELIVERY', `The message went back to the broker, because ${why}`, { cause });

/** What a message asks of the consumer that received it. */
export interface Holder {
  readonly presettled: boolean;
  acknowledge(delivery: Delivery): Promise<void>;
  nack(delivery: Delivery, options: NackOptions): Promise<void>;
  deadLetter(delivery: Delivery, reason: string): Promise<void>;
  extend(delivery: Delivery): Promise<void>;
  revoke(deliveries: readonly Delivery[], error: PenstockError): void;
}

class ReceivedMessage extends MessageView implements Message {
  readonly #delivery: Delivery;

  constructor(delivery: Delivery) {
    super(delivery.envelope, delivery.state);
    this.#delivery = delivery;
  }

  get signal(): AbortSignal {
    return this.#delivery.signal;
  }

  acknowledge(): Promise<void> {
    return this.#delivery.holder.acknowledge(this.#delivery);
  }

  nack(options: NackOptions = {}): Promise<void> {
    return this.#delivery.holder.nack(this.#delivery, options);
  }

  deadLetter(reason: string): Promise<void> {
    return this.#delivery.holder.deadLetter(this.#delivery, reason);
  }

  extend(): Promise<void> {
    return this.#delivery.holder.extend(this.#delivery);
  }
}

/** One hand-over of a message, as the client tracks it. */
export class Delivery implements Linked<Delivery> {
  /** True once the application has it. Until then, a call that settles the whole session must leave it out. */
  seen = false;
  /** Set once the application or the session has settled it. */
  settled: Promise<void> | undefined;
  /** Set once the application has returned it. */
  returnedWith: PenstockError | undefined;
  /** Set once it has been taken back. */
  revokedWith: PenstockError | undefined;
  links: Linked<Delivery>['links'];
  private decoded: Message | undefined;
  private aborter: AbortController | undefined;

  constructor(
    readonly holder: Holder,
    readonly settler: Settler,
    readonly reference: Reference,
    readonly envelope: Uint8Array,
    readonly state: DeliveryState,
  ) {}

  get tag(): number {
    return this.reference.tag;
  }

  /** Made when first needed, so that a prefetched message is little work for the garbage collector. */
  get message(): Message {
    return (this.decoded ??= new ReceivedMessage(this));
  }

  get signal(): AbortSignal {
    this.aborter ??= new AbortController();
    if (this.revokedWith) this.aborter.abort(this.revokedWith);
    return this.aborter.signal;
  }

  handOver(): Message {
    this.seen = true;
    return this.message;
  }

  revoke(error: PenstockError): void {
    this.revokedWith ??= error;
    this.aborter?.abort(error);
  }
}
