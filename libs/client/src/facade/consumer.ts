import {
  LONGEST_TIMER_MS,
  checkInteger,
  checkOptionNames,
  hasCode,
  messageOf,
  PenstockError,
  type Destination,
  type ReplayStart,
} from '#model';
import type { Delivery } from '../receiving/delivery.js';
import { AsyncCloseable } from './disposal.js';
import type { Consumer, MessageListener } from '../api/consumer.js';
import type { Message, NackOptions } from '../api/message.js';
import { MOST_PREFETCH } from '../api/options.js';
import type { Receiver } from '../receiving/receiver.js';
import type { SessionState } from '../runtime/session-state.js';
import { spansOf } from './tracing.js';

export class ClientConsumer extends AsyncCloseable implements Consumer {
  readonly destination: Destination;
  readonly start: ReplayStart | undefined;
  readonly #session: SessionState;
  readonly #receiver: Receiver;
  #listening = false;

  constructor(session: SessionState, receiver: Receiver) {
    super();
    this.#session = session;
    this.#receiver = receiver;
    this.destination = receiver.source.destination;
    this.start = receiver.start;
  }

  async receive(timeoutMs?: number, options: { signal?: AbortSignal | undefined } = {}): Promise<Message | null> {
    checkOptionNames('receive()', options, ['signal']);
    if (timeoutMs !== undefined) checkInteger('timeoutMs', timeoutMs, 0, LONGEST_TIMER_MS);
    const { signal } = options;
    signal?.throwIfAborted();
    if (timeoutMs === 0) return this.receiveNoWait();
    let [timer, stop]: [ReturnType<typeof setTimeout>?, (() => void)?] = [];
    try {
      const message = await this.#take((giveUp) => {
        signal?.addEventListener('abort', (stop = giveUp));
        if (timeoutMs !== undefined) timer = setTimeout(giveUp, timeoutMs);
      });
      if (!message) signal?.throwIfAborted();
      return message;
    } finally {
      clearTimeout(timer);
      if (stop) signal?.removeEventListener('abort', stop);
    }
  }

  async receiveNoWait(): Promise<Message | null> {
    const receiver = this.#receiver;
    let failure: unknown;
    const message = await this.#take((giveUp) => {
      if (!receiver.inbox.hasTakers) return;
      void receiver
        .drain()
        .catch((error: unknown) => (failure = error))
        .then(giveUp);
    });
    if (!message && failure) throw failure;
    return message;
  }

  onMessage(listener: MessageListener, options: { concurrency?: number | undefined } = {}): void {
    checkOptionNames('onMessage()', options, ['concurrency']);
    const { concurrency = 1 } = options;
    checkInteger('concurrency', concurrency, 1, this.#receiver.session.batched ? 1 : MOST_PREFETCH);
    this.#checkUsable();
    this.#listening = true;
    for (let worker = 0; worker < concurrency; worker++) void this.#listen(listener);
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Message> {
    this.#checkUsable();
    const receiver = this.#receiver;
    for (let delivery; (delivery = await receiver.inbox.take(false));) {
      let askedForNext = false;
      try {
        spansOf(this.#session.core)?.iterated(receiver.source, delivery.message);
        yield delivery.handOver();
        askedForNext = true;
      } finally {
        if (askedForNext || !receiver.session.automatic) receiver.complete(delivery);
        else this.#return(delivery, { reason: 'the loop over its consumer was left' });
      }
    }
  }

  close(): Promise<void> {
    return this.#receiver.close();
  }

  #checkUsable(): void {
    if (this.#listening)
      throw new PenstockError('ILLEGAL_STATE', 'This consumer has a listener, which gets all its messages');
    if (this.#receiver.closed)
      throw this.#receiver.inbox.failure ?? new PenstockError('ILLEGAL_STATE', 'The consumer is closed');
  }

  #take(giveUp: (stop: () => void) => void): Promise<Message | null> {
    const take = (): Promise<Message | null> => this.#takeNext(giveUp);
    return spansOf(this.#session.core)?.receive(this.#receiver.source, take) ?? take();
  }

  async #takeNext(giveUp: (stop: () => void) => void): Promise<Message | null> {
    this.#checkUsable();
    const delivery = await this.#receiver.inbox.take(true, giveUp);
    if (delivery) this.#receiver.complete(delivery);
    return delivery?.handOver() ?? null;
  }

  async #listen(listener: MessageListener): Promise<void> {
    const { inbox } = this.#receiver;
    const session = this.#session;
    const call = (delivery: Delivery): Promise<void> | void => this.#call(listener, delivery);
    // The connection reports what ends a consumer, so here that only ends the loop.
    const next = (): Promise<Delivery | undefined> => inbox.take(false).catch(() => undefined);
    for (let delivery; (delivery = inbox.takeBuffered() ?? (await next()));) {
      session.unfinishedWork++;
      await session.inTurn(delivery, call);
      session.unfinishedWork--;
      session.core.noteProgress();
    }
    session.core.noteListenerEnded();
  }

  /** A listener that returns nothing costs no promise. */
  #call(listener: MessageListener, delivery: Delivery): Promise<void> | void {
    const receiver = this.#receiver;
    try {
      const message = delivery.handOver();
      const work = spansOf(this.#session.core)?.process(receiver.source, message, listener) ?? listener(message);
      if (work === undefined) return receiver.complete(delivery);
      return Promise.resolve(work).then(
        () => receiver.complete(delivery),
        (cause: unknown) => this.#failed(delivery, cause),
      );
    } catch (cause) {
      this.#failed(delivery, cause);
    }
  }

  #failed(delivery: Delivery, cause: unknown): void {
    const { mode, batched, core } = this.#session;
    // As in JMS, a session that settles in batches leaves the choice to the application.
    if (batched || mode === 'pre') this.#receiver.complete(delivery);
    else this.#return(delivery, { reason: messageOf(cause), cause });
    if (hasCode(cause, 'STALE_DELIVERY')) return core.report(cause);
    core.report(new PenstockError('LISTENER_FAILED', `A message listener failed: ${messageOf(cause)}`, { cause }));
  }

  #return(delivery: Delivery, options: NackOptions): void {
    const receiver = this.#receiver;
    if (receiver.unsettled.has(delivery)) receiver.nack(delivery, options).catch(receiver.reportUnlessLost);
  }
}
