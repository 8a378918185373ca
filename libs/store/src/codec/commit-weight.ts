import type { StoreSend } from '../contract/sends.js';
import { sortIntoBursts } from './bursts.js';

/** What each thing costs Redis, in units of about five microseconds. A copy is one run in one mailbox. */
const WEIGHTS = { burst: 5, duplicateKey: 2, run: 1, mailbox: 2, copy: 1, expiringCopy: 1, delayedCopy: 3 };
/**
 * A part that is prepared costs up to this many times as much. The heaviest part decides and is not prepared, unless a
 * retained publish makes home decide.
 */
const PREPARED = 2;
const HEAVIEST_SEND = WEIGHTS.burst + WEIGHTS.duplicateKey + WEIGHTS.run;
const HEAVIEST_COPY = WEIGHTS.mailbox + WEIGHTS.copy + WEIGHTS.expiringCopy + WEIGHTS.delayedCopy;

/** `runs` counts all of them. `retains` says that one is retained. */
export function weigh(sends: readonly StoreSend[]): { weight: number; runs: number; retains: boolean } {
  const mailboxes = new Set<string>();
  let [weight, allRuns, retains] = [0, 0, false];
  for (const { addresses, options, runs, closed } of sortIntoBursts(sends, true)) {
    for (const address of addresses) mailboxes.add(address);
    weight += WEIGHTS.burst + (closed ? WEIGHTS.duplicateKey : 0);
    const copy = WEIGHTS.copy + (options?.deliverAt ? WEIGHTS.delayedCopy : 0);
    for (const { expires } of runs)
      weight += WEIGHTS.run + addresses.length * (copy + (expires ? WEIGHTS.expiringCopy : 0));
    allRuns += runs.length;
    retains ||= options?.retain !== undefined;
  }
  return { weight: weight + WEIGHTS.mailbox * mailboxes.size, runs: allRuns, retains };
}

/**
 * The weight of a commit's sends, if that is over `most`. Sends that make one run pass whatever they weigh, since the
 * first of them alone would weigh as much.
 */
export function excessiveWeight(sends: readonly StoreSend[], most: number, isDivided: boolean): number | undefined {
  // Most commits are too small to be worth routing twice.
  const bound = sends.reduce((sum, { fanOut = 1 }) => sum + HEAVIEST_SEND + HEAVIEST_COPY * fanOut, 0);
  if (PREPARED * bound <= most) return undefined;
  const { weight, runs, retains } = weigh(sends);
  const total = isDivided && retains ? PREPARED * weight : weight;
  return total > most && runs > 1 ? total : undefined;
}
