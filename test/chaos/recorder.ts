import type { History, Outcome, Receipt, Send, Transaction } from './history.js';
import type { Pace } from './pace.js';

export const BULK = 'bulk';

/** An application that consumes. */
export interface Reader {
  readonly name: string;
  readonly from: string;
  /** The one colour that its selector takes. */
  readonly colour?: number;
}

export interface Delivery {
  readonly body: string;
  readonly deliveryCount: number;
  readonly redelivered: boolean;
}

export const selectorOf = ({ colour }: Reader): string | undefined =>
  colour === undefined ? undefined : `colour = ${colour}`;

/** Whether a message is one of those that fail at first, some of them for long enough to back off. */
export const fails = ({ id, from, deliveryCount }: Receipt): boolean =>
  id % (from === BULK ? 4999 : 199) === 0 && deliveryCount <= 1 + (id % 3);

/** Sizes vary, so that some bodies lie in the streams, some share a bundle and some have their own. */
export const bodyOf = ({ id, to }: Pick<Send, 'id' | 'to'>): string =>
  to === BULK ? `${id} ${id}` : `${id} `.padEnd(id % 997 === 0 ? 20_000 : (id * 37) % 1400, `${id},`);

const { parseInt } = Number;

/** A damaged body counts as a message that was never sent. */
function idIn(body: string, to: string): number {
  const id = parseInt(body, 10);
  return body === bodyOf({ id, to }) ? id : -1;
}

/** Writes down what the applications of every protocol do and see. */
export class Recorder {
  readonly history: History = { sends: [], receipts: [], transactions: [], counted: {} };
  /** By code, the errors that the connections reported. */
  readonly errors = new Map<string, number>();
  /** By reader, the confirmed acknowledgements. */
  readonly progress = new Map<string, number>();
  confirmedInBulk = 0;

  constructor(private readonly pace: Pace) {}

  get nextId(): number {
    return this.history.sends.length;
  }

  send(to: string, { group, colour }: Pick<Send, 'group' | 'colour'> = {}): Send {
    const send: Send = { id: this.nextId, to, group, colour, outcome: 'unknown', fault: this.pace.surges };
    this.history.sends.push(send);
    return send;
  }

  receipt({ name: by, from, colour }: Reader, { body, deliveryCount, redelivered }: Delivery): Receipt {
    const [id, fault] = [idIn(body, from), this.pace.surges];
    const receipt: Receipt = { id, from, by, colour, deliveryCount, redelivered, acknowledgement: 'none', fault };
    this.history.receipts.push(receipt);
    return receipt;
  }

  acknowledgement(receipt: Receipt, outcome: Outcome): void {
    receipt.acknowledgement = outcome;
    if (outcome === 'confirmed') this.progress.set(receipt.by, (this.progress.get(receipt.by) ?? 0) + 1);
  }

  /** For each order, a transaction sends one message to `shipped` and one to `audit`. */
  relay(receipts: Receipt[]): Transaction {
    const transaction = { receipts, sends: receipts.flatMap(() => [this.send('shipped'), this.send('audit')]) };
    this.history.transactions.push(transaction);
    this.ending(transaction, 'unknown');
    return transaction;
  }

  ending({ sends, receipts }: Transaction, outcome: Outcome): void {
    for (const send of sends) send.outcome = outcome;
    for (const receipt of receipts) this.acknowledgement(receipt, outcome);
  }

  error(code: string): void {
    this.errors.set(code, (this.errors.get(code) ?? 0) + 1);
  }
}
