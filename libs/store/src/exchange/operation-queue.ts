import { Fifo } from '#model';
import { MOST_BYTES, MOST_WEIGHT, type Operation, type OperationTraits, type Stays } from '../codec/batch.js';
import { Sends } from '../codec/sends.js';
import type { ProducerIdentity, SendOutcome, StoreSend } from '../contract/sends.js';

/** The operations that wait for a call, in order. */
export class OperationQueue {
  private readonly queue = new Fifo<Operation>();
  /** The latest sends, which come after all in `queue`, and which more may still join. */
  private sends: Sends | undefined;
  private hurried = false;

  /** Whether anything but unhurried operations has come since the queue was last empty. */
  get isHurried(): boolean {
    return this.hurried;
  }

  get isEmpty(): boolean {
    return this.queue.length === 0 && !this.sends;
  }

  push(operation: Operation): void {
    if (!operation.traits.passesSends) this.closeSends();
    this.hurried ||= !operation.traits.unhurried;
    this.queue.push(operation);
  }

  send(send: StoreSend, identity: ProducerIdentity | undefined, stays: Stays | undefined): Promise<SendOutcome> {
    if (!this.sends?.takes(send, identity, stays !== undefined)) this.closeSends();
    this.hurried = true;
    return (this.sends ??= new Sends(identity)).add(send, identity, stays);
  }

  /** Takes the operations of the next call, up to the first that is not admitted. One too large for a batch runs alone. */
  takeBatch(admits: (traits: OperationTraits) => boolean): Operation[] {
    this.closeSends();
    const batch: Operation[] = [];
    let [weight, bytes, changesRoutes] = [0, 0, false];
    for (let next = this.queue.peek(); next; next = this.queue.peek()) {
      weight += next.traits.weight ?? 1;
      bytes += next.traits.bytes ?? 0;
      if (batch.length > 0 && (weight > MOST_WEIGHT || bytes > MOST_BYTES)) break;
      if ((changesRoutes && next.traits.bytes) || !admits(next.traits)) break;
      batch.push(next);
      this.queue.shift();
      changesRoutes ||= next.traits.endsBatch === true;
    }
    this.hurried = !this.isEmpty;
    return batch;
  }

  /** Takes out those that pass the test, or all, and returns them. */
  remove(test?: (operation: Operation) => boolean): Operation[] {
    this.closeSends();
    return this.queue.remove(test);
  }

  private closeSends(): void {
    if (this.sends) this.queue.push(this.sends);
    this.sends = undefined;
  }
}
