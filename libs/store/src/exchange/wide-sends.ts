import { AT_ONCE } from '../codec/at-once.js';
import type { OperationTraits } from '../codec/batch.js';
import type { ExchangeAnswer } from '../contract/commands.js';

/**
 * A wide publish is recorded far sooner than its copies are filed. So that those cannot pile up, each of a node's wide
 * operations waits for the chores that were due when the node first heard of owed copies after its last one.
 */
export class WideSends {
  private owedSince: number | undefined;
  private waits = false;

  answered({ owed, choresAt = Infinity, now }: ExchangeAnswer): void {
    this.owedSince = owed ? (this.owedSince ?? now) : undefined;
    this.waits = choresAt <= (this.owedSince ?? -Infinity);
  }

  /** Whether the operation may go with the next call, which it then must. */
  readonly admits = ({ copies = 0 }: OperationTraits): boolean => {
    if (copies <= AT_ONCE.copies) return true;
    if (!this.waits) this.owedSince = undefined;
    return !this.waits;
  };
}
