import { browse, Directory, HandBacks, seekNamed, staleDelivery } from '#engine';
import type { Connection, Consumer, ConsumerSink, Delivery, Settlement, Transaction } from '#engine';
import { decodeEnvelope, PenstockError, RECALLS, SEND_FLAGS, SETTLEMENTS, toPenstockError } from '#model';
import type { DeliveryState, Method, Operation, Params, Receipt, Result, ScheduleMethod } from '#model';
import { NO_REF } from '#store';
import { validated } from '../core/validation.js';
import type { KeptConsumer } from './kept-consumer.js';
import { HAND_BACK_DETAILS, SETTLE_DETAILS } from './request-schemas.js';

type Handlers = {
  [Name in Exclude<Method, 'open' | ScheduleMethod>]: (params: Params<Name>) => Promise<Result<Name> | void>;
};

function settlementOf(operation: Operation<'settle'>): Settlement {
  const [kind, scope] = [SETTLEMENTS[operation.settlement], RECALLS[operation.recall]];
  if (!kind || !scope) throw new PenstockError('PROTOCOL_ERROR', 'A settle has an unknown settlement or recall');
  const recall = scope === 'none' ? undefined : scope;
  if (kind !== 'retry' && kind !== 'dead-letter') return { kind, recall };
  const details = validated('the details of a settle', SETTLE_DETAILS, operation.details ?? {});
  return kind === 'retry'
    ? { kind, recall, ...details }
    : { kind, recall, reason: details.reason ?? 'no reason given' };
}

function heldBy(consumer: Consumer | undefined, tags: readonly number[]): Delivery[] {
  const held: Delivery[] = [];
  for (const tag of tags) {
    const delivery = consumer?.held(tag);
    if (delivery) held.push(delivery);
  }
  return held;
}

/** The native protocol's operations on an open connection. Clients number their own consumers and transactions. */
export class NativeSession implements Handlers {
  private readonly consumers = new Map<number, Consumer>();
  private readonly attaching = new Set<number>();
  private readonly retired = new WeakSet<Consumer>();
  private readonly transactions = new Map<number, Transaction>();
  private readonly handBacks: HandBacks;

  constructor(
    readonly connection: Connection,
    private readonly emit: (operation: Operation) => void,
    kept: readonly KeptConsumer[],
  ) {
    this.handBacks = new HandBacks(connection.access);
    for (const { handle, consumer } of kept) {
      if (!consumer) continue;
      this.consumers.set(handle, consumer);
      this.retired.add(consumer);
    }
  }

  send(operation: Operation<'send'>): Promise<Receipt | undefined> {
    const { transaction, sequence, floor, producer, flags, ttlMs, delayMs, envelope: encoded } = operation;
    let enlisted: Transaction | undefined;
    try {
      enlisted = transaction === 0 ? undefined : this.transaction(transaction);
      const envelope = decodeEnvelope(encoded, this.connection.host.settings.maxProperties);
      const dedupeId = operation.dedupeId || undefined;
      const [mandatory, retain] = [(flags & SEND_FLAGS.mandatory) !== 0, (flags & SEND_FLAGS.retain) !== 0];
      const request = { envelope, encoded, ttlMs, delayMs, dedupeId, mandatory, retain };
      if (enlisted) return Promise.resolve({ id: envelope.id, duplicate: false, matched: enlisted.send(request) });
      return this.connection.send(
        request,
        sequence === 0 ? undefined : { sequence, floor, producer: producer || undefined },
      );
    } catch (error) {
      enlisted?.fail(toPenstockError(error));
      return Promise.reject(error);
    }
  }

  async settle(operation: Operation<'settle'>): Promise<void> {
    const settlement = settlementOf(operation);
    const consumer = this.consumers.get(operation.consumer);
    const held = heldBy(consumer, operation.tags);
    const complete = held.length === operation.tags.length;
    if (operation.transaction !== 0) {
      const transaction = this.transaction(operation.transaction);
      if (consumer) transaction.acknowledge(consumer, held);
      if (!complete || settlement.kind !== 'acknowledge') transaction.fail(staleDelivery());
      return;
    }
    const stored = consumer?.settle(held, settlement);
    this.forgetIfDone(operation.consumer);
    await stored;
    if (!complete) throw staleDelivery();
  }

  async handBack({ details, envelope }: Operation<'handBack'>): Promise<void> {
    await this.handBacks.take(validated('the details of a hand-back', HAND_BACK_DETAILS, details), envelope);
  }

  flow({ consumer, messages, bytes, taken }: Operation<'flow'>): void {
    this.consumers.get(consumer)?.flow({ messages, bytes, taken });
  }

  close({ resuming }: Params<'close'>): Promise<void> {
    return this.connection.close('unseen', { resuming: resuming === true });
  }

  async attach({ consumer: handle, source, acknowledge, keepable }: Params<'attach'>): Promise<Result<'attach'>> {
    if (this.consumers.has(handle) || this.attaching.has(handle)) {
      throw new PenstockError('INVALID_ARGUMENT', `Consumer ${handle} exists already`);
    }
    this.attaching.add(handle);
    try {
      const sink = this.sinkFor(handle, keepable === true);
      // A client that does not ask for retained values may not know their opcode.
      const retained = source.retained === true;
      const consumer = await this.connection.createConsumer(
        { ...source, acknowledge, retained, resumeKey: handle },
        sink,
      );
      this.consumers.set(handle, consumer);
      return { presettled: consumer.presettled, holder: keepable ? consumer.holder : undefined, start: consumer.start };
    } finally {
      this.attaching.delete(handle);
    }
  }

  async detach({ consumer: handle, keepTags = [], resuming }: Params<'detach'>): Promise<void> {
    const consumer = this.consumers.get(handle);
    if (!consumer) return;
    this.retired.add(consumer);
    if (resuming) consumer.awaitClient?.();
    await consumer.retire(heldBy(consumer, keepTags)).finally(() => this.forgetIfDone(handle));
  }

  async drain({ consumer }: Params<'drain'>): Promise<void> {
    await this.consumers.get(consumer)?.drain();
  }

  async extend({ consumer }: Params<'extend'>): Promise<void> {
    this.consumers.get(consumer)?.extend();
  }

  async dropped({ as }: Params<'dropped'>): Promise<void> {
    this.connection.host.store.countDropped(as, 1);
  }

  commit({ transaction, sequence, floor }: Params<'commit'>): Promise<void> {
    return this.endTransaction(transaction, (open) => open.commit(sequence === 0 ? undefined : { sequence, floor }));
  }

  rollback({ transaction, reason }: Params<'rollback'>): Promise<void> {
    return this.endTransaction(transaction, (open) => open.rollback(reason));
  }

  async outcome({ sequence }: Params<'outcome'>): Promise<Result<'outcome'>> {
    return { committed: await this.connection.tookEffect(sequence) };
  }

  unsubscribe({ name }: Params<'unsubscribe'>): Promise<void> {
    return this.connection.unsubscribe(name);
  }

  seek({ name, to }: Params<'seek'>): Promise<Result<'seek'>> {
    return seekNamed(this.connection.access, name, to);
  }

  createTemporary({ kind }: Params<'createTemporary'>): Promise<Result<'createTemporary'>> {
    return this.connection.createTemporary(kind);
  }

  deleteTemporary({ destination }: Params<'deleteTemporary'>): Promise<void> {
    return this.connection.deleteTemporary(destination);
  }

  async browse({ consumer, queue, ...options }: Params<'browse'>): Promise<Result<'browse'>> {
    const { messages, cursor } = await browse(this.connection.access, queue, options);
    for (const message of messages) this.deliver(consumer, 0, message, message.envelope, NO_REF);
    return { cursor };
  }

  lookup({ name }: Params<'lookup'>): Promise<Result<'lookup'>> {
    return new Directory(this.connection.host).lookUp(name);
  }

  private deliver(
    consumer: number,
    tag: number,
    state: DeliveryState,
    envelope: Uint8Array,
    { key, token }: Delivery['ref'],
  ): void {
    const { deliveryCount, expiresAt, deadLetter } = state;
    const retained = state.retention === 'stored';
    this.emit({ op: 'deliver', consumer, tag, deliveryCount, expiresAt, deadLetter, key, token, retained, envelope });
  }

  private sinkFor(consumer: number, keepable: boolean): ConsumerSink {
    return {
      deliver: (delivery, envelope) => {
        if (delivery.ref === NO_REF) this.handBacks.sent(envelope.length);
        this.deliver(consumer, delivery.tag, delivery, envelope, keepable ? delivery.ref : NO_REF);
      },
      revoked: (deliveries, reason) =>
        this.emit({ op: 'revoke', consumer, reason, tags: deliveries.map(({ tag }) => tag) }),
      ended: ({ code, message }) => {
        this.consumers.delete(consumer);
        this.emit({ op: 'end', consumer, code, message });
      },
    };
  }

  private transaction(handle: number): Transaction {
    const { maxSessions } = this.connection.host.settings;
    if (this.transactions.size >= maxSessions && !this.transactions.has(handle)) {
      // The connection is ended, since otherwise a later commit could succeed without the work that was refused here.
      const error = new PenstockError(
        'LIMIT_EXCEEDED',
        `A connection may have at most ${maxSessions} open transactions`,
      );
      this.connection.dismiss(error);
      throw error;
    }
    const transaction = this.transactions.get(handle) ?? this.connection.transaction({ recall: true });
    this.transactions.set(handle, transaction);
    return transaction;
  }

  private async endTransaction(handle: number, end: (transaction: Transaction) => Promise<void>): Promise<void> {
    const transaction = this.transaction(handle);
    this.transactions.delete(handle);
    await end(transaction).finally(() => this.consumers.forEach((_, consumer) => this.forgetIfDone(consumer)));
  }

  private forgetIfDone(handle: number): void {
    const consumer = this.consumers.get(handle);
    if (consumer && this.retired.has(consumer) && consumer.allHeld().length === 0) this.consumers.delete(handle);
  }
}
