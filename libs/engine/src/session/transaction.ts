import { hasCode, isBrokerTrouble, PenstockError, toPenstockError, type Destination } from '#model';
import { addressOf, excessiveWeight, type ProducerIdentity, type StoreSend } from '#store';
import { MailboxConsumer } from '../consuming/mailbox-consumer.js';
import type { VirtualHost } from '../host/virtual-host.js';
import { prepareSend, type Sender } from '../producing/sending.js';
import type { Access } from '../security/access.js';
import type { Refusals } from '../consuming/refusals.js';
import { staleDelivery } from '../consuming/settlements.js';
import type { Consumer, Delivery, SendRequest, Sequenced, Settlement } from '../contracts/types.js';

/** How many transactions of the largest size a connection may have at once, open or being committed. */
const FULL_TRANSACTIONS = 4;
const ACKNOWLEDGE: Settlement = { kind: 'acknowledge' };

/** The connection, as its transactions see it. */
export interface TransactionOwner extends Sender {
  readonly access: Access;
  readonly refusals: Refusals;
  identify(sequenced: Sequenced | undefined): ProducerIdentity | undefined;
}

/** What each connection's transactions hold together. */
const heldBytes = new WeakMap<TransactionOwner, number>();

/** The deliveries of one consumer that a commit will settle alike. */
interface Enlisted {
  readonly consumer: MailboxConsumer;
  readonly settlement: Settlement;
  readonly deliveries: Delivery[];
}

export interface TransactionOptions {
  /** On rollback, also takes back what the consumers have prefetched, so that redelivery keeps its order. */
  readonly recall?: boolean;
}

/**
 * Sends and settlements that happen all or not at all. They wait on the node until the commit,
 * so a lost connection or node undoes them. After a commit or rollback it starts afresh.
 */
export class Transaction {
  private sends: StoreSend[] = [];
  private consumed = new Map<MailboxConsumer, Map<Delivery, Settlement>>();
  /** Checked again at the commit, since a right may have been taken away by then. */
  private destinations = new Map<string, Destination>();
  private size = 0;
  private bytes = 0;
  private failure: PenstockError | undefined;

  constructor(
    private readonly connection: TransactionOwner,
    private readonly options: TransactionOptions = {},
  ) {}

  /** Returns how many mailboxes or routes it may reach. A refusal is thrown, and makes the transaction rollback-only. */
  send(request: SendRequest): number {
    try {
      const send = prepareSend(this.connection.access, this.connection, request);
      this.grow(1, send.envelope.length);
      this.sends.push(send);
      this.destinations.set(addressOf(request.envelope.destination), request.envelope.destination);
      return send.fanOut ?? 1;
    } catch (error) {
      this.fail(toPenstockError(error));
      throw error;
    }
  }

  acknowledge(consumer: Consumer, deliveries: readonly Delivery[]): void {
    this.settle(consumer, deliveries, ACKNOWLEDGE);
  }

  /** A problem here is reported by the commit. Deliveries given the same `settlement` object are stored as one list. */
  settle(consumer: Consumer, deliveries: readonly Delivery[], settlement: Settlement): void {
    if (consumer.presettled || !(consumer instanceof MailboxConsumer)) return;
    const consumed = this.consumed.get(consumer) ?? new Map<Delivery, Settlement>();
    for (const delivery of deliveries) consumed.set(delivery, settlement);
    this.consumed.set(consumer, consumed);
    consumer.markSeen(deliveries);
    try {
      this.grow(deliveries.length, 0);
    } catch (error) {
      this.fail(toPenstockError(error));
    }
  }

  /** Makes the transaction rollback-only. */
  fail(cause: PenstockError): void {
    this.failure ??= cause;
    this.sends = [];
  }

  /** Rejects with `TRANSACTION_ROLLED_BACK`, which names the cause, or with `OUTCOME_UNKNOWN`. */
  async commit(sequenced?: Sequenced): Promise<void> {
    const { sends, failure, destinations, bytes } = this;
    const enlisted = this.reset();
    try {
      if (failure) throw failure;
      for (const destination of destinations.values()) this.connection.access.permitSend(destination);
      checkWeight(sends, this.connection.access.host);
      const settlements = enlisted.map(({ consumer, settlement, deliveries }) => {
        if (deliveries.some(({ tag }) => !consumer.held(tag))) throw staleDelivery();
        const { address, record } = consumer;
        return { address, consumer: record.id, deliveries, outcome: consumer.outcomeFor(deliveries, settlement) };
      });
      await this.connection.access.host.store.commit(
        this.connection.id,
        sends,
        settlements,
        this.connection.identify(sequenced),
      );
      for (const { consumer, deliveries } of enlisted) consumer.committed(deliveries);
    } catch (error) {
      this.connection.refusals.note(error);
      // If the commit did happen, these deliveries are no longer held, and returning them does nothing.
      await this.redeliver(enlisted, error);
      if (hasCode(error, 'OUTCOME_UNKNOWN')) throw error;
      const { message } = toPenstockError(error);
      throw new PenstockError('TRANSACTION_ROLLED_BACK', `The transaction was rolled back. ${message}`, {
        cause: error,
      });
    } finally {
      this.hold(-bytes);
    }
  }

  rollback(reason?: string): Promise<void> {
    this.hold(-this.bytes);
    const { failure } = this;
    return this.redeliver(this.reset(), failure, reason);
  }

  /** As `rollback`, but the consumers go on holding their messages. */
  abandon(): void {
    this.hold(-this.bytes);
    this.reset();
  }

  private reset(): Enlisted[] {
    const enlisted = [...this.consumed].flatMap(([consumer, verdicts]) => {
      const groups = new Map<Settlement, Enlisted>();
      for (const [delivery, settlement] of verdicts) {
        const group = groups.get(settlement) ?? { consumer, settlement, deliveries: [] };
        group.deliveries.push(delivery);
        groups.set(settlement, group);
      }
      return [...groups.values()];
    });
    [this.sends, this.consumed, this.size, this.bytes, this.failure] = [[], new Map(), 0, 0, undefined];
    this.destinations = new Map();
    return enlisted;
  }

  /** Failures are ignored: either the messages are no longer held, or their return stays queued until Redis is back. */
  private async redeliver(
    enlisted: readonly Enlisted[],
    cause: unknown,
    reason = 'its transaction was rolled back',
  ): Promise<void> {
    const recall = this.options.recall ? 'all' : undefined;
    const settlement: Settlement = isBrokerTrouble(cause)
      ? { kind: 'postpone', recall }
      : { kind: 'retry', reason, recall };
    await Promise.allSettled(enlisted.map(({ consumer, deliveries }) => consumer.settle(deliveries, settlement)));
  }

  private grow(messages: number, bytes: number): void {
    const { settings } = this.connection.access.host;
    const { maxTransactionMessages, maxTransactionBytes } = settings;
    this.size += messages;
    if (this.size > maxTransactionMessages || this.bytes + bytes > maxTransactionBytes) {
      throw transactionTooLarge(settings);
    }
    const most = FULL_TRANSACTIONS * maxTransactionBytes;
    if ((heldBytes.get(this.connection) ?? 0) + bytes > most) {
      throw new PenstockError('LIMIT_EXCEEDED', `A connection's transactions may together hold at most ${most} bytes`);
    }
    this.bytes += bytes;
    this.hold(bytes);
  }

  private hold(bytes: number): void {
    heldBytes.set(this.connection, (heldBytes.get(this.connection) ?? 0) + bytes);
  }
}

export function checkWeight(sends: readonly StoreSend[], { settings, store }: VirtualHost): void {
  const { maxTransactionWeight } = settings;
  const weight = excessiveWeight(sends, maxTransactionWeight, store.isDivided);
  if (weight === undefined) return;
  throw new PenstockError(
    'LIMIT_EXCEEDED',
    `The sends would hold Redis for too long: they weigh ${weight}, and maxTransactionWeight is ` +
      `${maxTransactionWeight}. Commit fewer at a time. A send weighs more with a group, delay or duplicate key of ` +
      'its own, and with each subscription that it reaches',
  );
}

export function transactionTooLarge(limits: {
  maxTransactionMessages: number;
  maxTransactionBytes: number;
}): PenstockError {
  return new PenstockError(
    'LIMIT_EXCEEDED',
    `A transaction may send and acknowledge at most ${limits.maxTransactionMessages} messages, ` +
      `and send at most ${limits.maxTransactionBytes} bytes; commit more often`,
  );
}
