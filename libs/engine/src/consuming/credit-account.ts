import type { Credit } from '#store';
import { NO_CREDIT } from './consumer-owner.js';

/** How far the store may run ahead of what the node has passed on, whatever credit the client gives. */
const WINDOW_BYTES = 2 * 1024 * 1024;
/** A consumer of large messages gets room for several, or it could not keep up with their producer. */
const [WINDOW_MESSAGES, WIDEST_WINDOW_BYTES] = [8, 8 * 1024 * 1024];

interface Amount {
  readonly messages: number;
  readonly bytes: number;
}

const NOTHING: Amount = { messages: 0, bytes: 0 };

/** Turns the credit that a client gives into the credit that the store is told. Every figure is a running total. */
export class CreditAccount {
  given = NO_CREDIT;
  /** After a timeout a consumer gets nothing until it shows life, or the message would go straight back to it. */
  stalled = false;
  /** All that the store has charged, and the part of that which never reached the sink. */
  private readonly charged = { messages: 0, bytes: 0 };
  private readonly skipped = { messages: 0, bytes: 0 };
  private windowBytes = WINDOW_BYTES;
  private windowEnd = 0;

  /** The messages that the store has charged, and that the client has not yet said it has taken. */
  get untaken(): number {
    return this.charged.messages - this.given.taken;
  }

  get isWindowHalfUsed(): boolean {
    return this.windowEnd - this.charged.bytes < this.windowBytes / 2;
  }

  /** Counts a delivery, and returns its tag. */
  charge(bytes: number): number {
    this.charged.bytes += bytes;
    return ++this.charged.messages - this.skipped.messages;
  }

  /** Counts messages that the store charged for, and that will never come. */
  skip(count: number, bytes: number): void {
    for (const total of [this.charged, this.skipped]) {
      total.messages += count;
      total.bytes += bytes;
    }
  }

  fitWindow(messageBytes: number): void {
    this.windowBytes = Math.min(Math.max(WINDOW_MESSAGES * messageBytes, WINDOW_BYTES), WIDEST_WINDOW_BYTES);
  }

  /** What still waits on the node counts against the window. */
  moveWindow(waitingBytes: number): void {
    this.windowEnd = this.charged.bytes + this.windowBytes - waitingBytes;
  }

  /** `unsent` was charged and has not reached the client, so it has used none of the client's credit. */
  forStore(unsent = NOTHING): Credit {
    const { given, skipped } = this;
    return {
      messages: this.stalled || given.messages === 0 ? 0 : given.messages + skipped.messages + unsent.messages,
      bytes: Math.min(given.bytes + skipped.bytes + unsent.bytes, this.windowEnd),
      taken: given.taken,
    };
  }

  messagesLeft(unsent = NOTHING): number {
    const { messages, bytes } = this.forStore(unsent);
    return bytes > this.charged.bytes ? Math.max(messages - this.charged.messages, 0) : 0;
  }
}
