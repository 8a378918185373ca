import type { Outcome, Send } from '../history.js';
import type { Delivery } from '../recorder.js';

/** How many messages a consumer may hold. */
export const PREFETCH = 50;

/** One connection, in terms that STOMP, AMQP and REST share. Whatever it gets no answer to is `unknown`. */
export interface Peer<Held extends Delivery = Delivery> {
  readonly open: boolean;
  /** With `repeatable`, each has a duplicate key. Resolves with an outcome for each. */
  send(sends: readonly Send[], repeatable: boolean): Promise<Outcome[]>;
  /** Resolves with what waits for the next messages. That gives none if the connection has ended. */
  subscribe(queue: string, selector: string | undefined): Promise<() => Promise<Held[]>>;
  acknowledge(deliveries: readonly Held[]): Promise<Outcome[]>;
  /** Returns them as failed. */
  fail(deliveries: readonly Held[]): void;
  /** Acknowledges and sends in one transaction. */
  commit(deliveries: readonly Held[], sends: readonly Send[]): Promise<Outcome>;
  close(): void;
}

/** An error with any code but one says that nothing was stored. */
export const outcomeOf = (code: string | undefined): Outcome =>
  code === undefined || code === 'OUTCOME_UNKNOWN' ? 'unknown' : 'refused';

/** Where messages that are pushed wait to be taken. */
export class Inbox<Held> {
  private readonly held: Held[] = [];
  private ended = false;
  private wake: (() => void) | undefined;

  constructor(closed: Promise<unknown>) {
    void closed.then(() => {
      this.ended = true;
      this.wake?.();
    });
  }

  add(delivery: Held): void {
    this.held.push(delivery);
    this.wake?.();
  }

  readonly take = async (): Promise<Held[]> => {
    if (this.held.length === 0 && !this.ended) await new Promise<void>((wake) => (this.wake = wake));
    return this.held.splice(0);
  };
}
