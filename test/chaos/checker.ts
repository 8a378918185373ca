import type { History, Receipt, Send, Transaction } from './history.js';

/** The ids of the messages that break each promise. */
export interface Violations {
  /** Confirmed, and gone without an acknowledgement. */
  readonly lost: number[];
  /** Never sent, sent elsewhere, or reported as refused. */
  readonly invented: number[];
  /** Handed to a consumer whose selector does not take it. */
  readonly unselected: number[];
  /** Handed over again with no flag, or with no higher delivery count. */
  readonly unflagged: number[];
  /** Delivered or acknowledged again after a confirmed acknowledgement. */
  readonly resurrected: number[];
  /** Of a transaction that took effect in part. */
  readonly torn: number[];
  /** Ahead of an earlier message of its group. */
  readonly overtaking: number[];
}

export const NO_VIOLATIONS: Violations = {
  lost: [],
  invented: [],
  unselected: [],
  unflagged: [],
  resurrected: [],
  torn: [],
  overtaking: [],
};

const isAcknowledged = ({ acknowledgement }: Receipt): boolean => acknowledgement === 'confirmed';
const mayBeAcknowledged = (receipt: Receipt): boolean =>
  isAcknowledged(receipt) || receipt.acknowledgement === 'unknown';

function isUnflagged(receipts: readonly Receipt[]): boolean {
  if (receipts.length < 2) return false;
  const counts = new Set(receipts.map(({ deliveryCount }) => deliveryCount));
  return counts.size < receipts.length || receipts.filter(({ redelivered }) => !redelivered).length > 1;
}

/** Counts decide, not time: a holder that is cut off may still hand out an older copy that it had prefetched. */
function cameBackAfter(settled: Receipt, receipts: readonly Receipt[]): boolean {
  return receipts.some(
    (other) => other !== settled && (other.deliveryCount > settled.deliveryCount || isAcknowledged(other)),
  );
}

class Checker {
  private readonly receiptsById = new Map<number, Receipt[]>();

  constructor(private readonly history: History) {
    for (const receipt of history.receipts) this.receiptsById.set(receipt.id, [...this.receiptsOf(receipt), receipt]);
  }

  violations(): Violations {
    const { sends, receipts, transactions } = this.history;
    const ids = (found: readonly { id: number }[]): number[] => [...new Set(found.map(({ id }) => id))];
    return {
      lost: ids([...sends.filter((send) => this.isLost(send)), ...this.neverCounted()]),
      invented: ids(receipts.filter(({ id, from }) => sends[id]?.to !== from || sends[id].outcome === 'refused')),
      unselected: ids(receipts.filter(({ id, colour }) => colour !== undefined && sends[id]?.colour !== colour)),
      unflagged: ids(sends.filter((send) => isUnflagged(this.receiptsOf(send)))),
      resurrected: ids(receipts.filter((each) => isAcknowledged(each) && cameBackAfter(each, this.receiptsOf(each)))),
      torn: ids(transactions.filter((each) => this.isTorn(each)).flatMap((each) => each.sends)),
      overtaking: ids(this.overtaking()),
    };
  }

  private receiptsOf({ id }: { id: number }): Receipt[] {
    return this.receiptsById.get(id) ?? [];
  }

  /** A send whose outcome was unknown counts as stored once it has been seen. */
  private isLost(send: Send): boolean {
    const receipts = this.receiptsOf(send);
    return (send.outcome === 'confirmed' || receipts.length > 0) && !receipts.some(mayBeAcknowledged);
  }

  /**
   * An acknowledgement that was never answered looks like a loss. But the broker counts one as it removes the message,
   * so the count falls short where any of them was lost. Returns all the suspects of such a mailbox.
   */
  private neverCounted(): Send[] {
    return Object.entries(this.history.counted).flatMap(([mailbox, count]) => {
      const gone = this.history.sends.filter(
        (send) => send.to === mailbox && this.receiptsOf(send).some(mayBeAcknowledged),
      );
      return count < gone.length ? gone.filter((send) => !this.receiptsOf(send).some(isAcknowledged)) : [];
    });
  }

  /** Its effects are that each send appears, and that each message that it received never comes back. */
  private isTorn({ sends, receipts }: Transaction): boolean {
    const effects = [
      ...sends.map((send) => this.receiptsOf(send).length > 0),
      ...receipts.map((receipt) => !cameBackAfter(receipt, this.receiptsOf(receipt))),
    ];
    return effects.includes(true) && effects.includes(false);
  }

  /** A message may be handed over only once the one before it was handled, and not be acknowledged before it. */
  private overtaking(): Receipt[] {
    const [before, latest] = [new Map<number, Send>(), new Map<string, Send>()];
    for (const send of this.history.sends) {
      if (send.group === undefined || this.receiptsOf(send).length === 0) continue;
      const previous = latest.get(send.group);
      if (previous) before.set(send.id, previous);
      latest.set(send.group, send);
    }
    const handled = new Set<Receipt>();
    return this.history.receipts.filter((receipt) => {
      const previous = before.get(receipt.id);
      if (this.history.sends[receipt.id]?.group !== undefined && receipt.acknowledgement !== 'none')
        handled.add(receipt);
      if (!previous) return false;
      const earlier = this.receiptsOf(previous);
      const acknowledgedLater = earlier.some((each) => isAcknowledged(each) && !handled.has(each));
      return !earlier.some((each) => handled.has(each)) || (isAcknowledged(receipt) && acknowledgedLater);
    });
  }
}

/** Accounts for every message of a complete history. */
export function check(history: History): Violations {
  return new Checker(history).violations();
}
