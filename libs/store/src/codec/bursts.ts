import { SHARED } from '../contract/constants.js';
import type { PackedBurst, PackedRun } from '../contract/operations.js';
import type { SendOptions, StoreSend } from '../contract/sends.js';
import { AT_ONCE } from './at-once.js';
import type { CallContents } from './bodies.js';

const { ENVELOPE_HEAD_BYTES, RUN_MESSAGES } = SHARED;
/** With the head of a Redis string, this fills a size class of jemalloc. */
const RUN_BYTES = 64 * 1024 - 16;

class RunBuilder {
  readonly envelopes: Uint8Array[] = [];
  private readonly ends: number[] = [];
  private readonly positions: number[] = [];
  private readonly expiries: number[] = [];
  private duplicates: PackedRun[5] = false;
  private length = 0;

  constructor(readonly priority: number) {}

  get expires(): boolean {
    return this.expiries.some((expiry) => expiry > 0);
  }

  hasRoomFor({ envelope }: StoreSend): boolean {
    return this.ends.length < RUN_MESSAGES && this.length + ENVELOPE_HEAD_BYTES + envelope.length <= RUN_BYTES;
  }

  add({ envelope, expiresAt, duplicate }: StoreSend, position: number): void {
    if (duplicate) this.duplicates ||= this.ends.map(() => false);
    if (this.duplicates) this.duplicates.push(duplicate ?? false);
    this.ends.push((this.length += ENVELOPE_HEAD_BYTES + envelope.length));
    this.envelopes.push(envelope);
    this.positions.push(position);
    this.expiries.push(expiresAt);
  }

  pack(): PackedRun {
    const { positions, expiries } = this;
    const [first = 0] = positions;
    const [expiry = 0] = expiries;
    return [
      this.priority,
      this.ends,
      0,
      positions.at(-1) === first + positions.length - 1 ? first : positions,
      expiries.every((each) => each === expiry) ? expiry > 0 && expiry : expiries,
      this.duplicates,
    ];
  }
}

interface Burst {
  readonly addresses: readonly string[];
  readonly options: SendOptions | undefined;
  readonly runs: RunBuilder[];
  /** Nothing more may join it. */
  readonly closed: boolean;
  /** The topic of each of its messages, once they differ. */
  topics?: (string | undefined)[];
  count: number;
}

function sameOptions(a: SendOptions | undefined, b: SendOptions | undefined, inCommit: boolean): boolean {
  if (a === b || !a || !b) return a === b;
  return (
    a.transient === b.transient &&
    a.group === b.group &&
    a.closes === b.closes &&
    a.deliverAt === b.deliverAt &&
    a.published === b.published &&
    // Many devices publish to a topic each, for the same subscriptions. The store need only check those topics.
    (a.topic === b.topic || (!inCommit && !!a.topic && !!b.topic && !a.retain && a.history === undefined)) &&
    a.missing === b.missing &&
    a.mandatory === b.mandatory &&
    a.replaces === b.replaces &&
    a.retain === b.retain &&
    a.history === b.history &&
    a.publisher === b.publisher &&
    a.origin === b.origin &&
    a.elsewhere === b.elsewhere &&
    a.copy === b.copy &&
    a.homeVersion === b.homeVersion &&
    a.limits?.maxDepth === b.limits?.maxDepth &&
    a.limits?.overflow === b.limits?.overflow &&
    (a.plain === b.plain || JSON.stringify(a.plain) === JSON.stringify(b.plain))
  );
}

function isLike(
  burst: Burst,
  addresses: readonly string[],
  options: SendOptions | undefined,
  inCommit: boolean,
): boolean {
  return (
    !burst.closed &&
    sameOptions(burst.options, options, inCommit) &&
    (burst.addresses === addresses ||
      (burst.addresses.length === addresses.length && burst.addresses.every((each, at) => each === addresses[at])))
  );
}

function runFor({ runs, options }: Burst, send: StoreSend, inOrder: boolean): RunBuilder {
  // A plain subscriber has no mailbox to sort out the priorities, so it gets them as they were sent.
  // The same order says which is the retained value, and is that of a history.
  const latest =
    inOrder || options?.plain || options?.retain || options?.history
      ? runs.at(-1)
      : runs.findLast(({ priority }) => priority === send.priority);
  if (latest?.priority === send.priority && latest.hasRoomFor(send)) return latest;
  const run = new RunBuilder(send.priority);
  runs.push(run);
  return run;
}

/**
 * Sorts sends into as few bursts and runs as keep the order that is promised: that of one priority in one mailbox.
 * So a send may join an earlier burst for its queue, but a publish only the latest publish, since any two topics may
 * share a subscription. In a commit a burst has one outcome, so a send with a duplicate key stands alone there.
 */
export function sortIntoBursts(sends: readonly StoreSend[], inCommit: boolean): Burst[] {
  const bursts: Burst[] = [];
  const latest = new Map<string | undefined, Burst>();
  sends.forEach((send, position) => {
    const { addresses, options } = send.route();
    const [queue, closed] = [options?.published ? undefined : addresses[0], inCommit && send.duplicate !== undefined];
    let burst = latest.get(queue);
    if (closed || !burst || !isLike(burst, addresses, options, inCommit)) {
      burst = { addresses, options, runs: [], closed, count: 0 };
      bursts.push(burst);
      latest.set(queue, burst);
    }
    const first = burst.options?.topic;
    if (options?.topic !== first) burst.topics ??= Array.from({ length: burst.count }, () => first);
    burst.topics?.push(options?.topic);
    burst.count++;
    runFor(burst, send, inCommit).add(send, position);
  });
  return bursts;
}

/** Outside a commit, a batch's weight already limits the runs that go to queues. */
function isWide(bursts: readonly Burst[], inCommit: boolean): boolean {
  let copies = 0;
  for (const { addresses, runs } of bursts)
    if (inCommit || addresses.length > 1) copies += addresses.length * runs.length;
  return copies > AT_ONCE.copies;
}

export function packBursts(sends: readonly StoreSend[], contents: CallContents, inCommit: boolean): PackedBurst[] {
  for (const { topic } of sends) if (topic !== undefined) contents.topics.add(topic);
  const bursts = sortIntoBursts(sends, inCommit);
  const wide = isWide(bursts, inCommit);
  return bursts.map(({ addresses, options: own, runs, topics }) => {
    const options = wide ? { ...own, wide } : own;
    const burst: PackedBurst = [addresses, topics ? { ...options, topics } : (options ?? false)];
    const copies = options?.plain || options?.retain ? 0 : addresses.length || (options?.history ? 1 : 0);
    for (const builder of runs) {
      const run = builder.pack();
      contents.addBody(run, builder.envelopes, copies);
      burst.push(run);
    }
    return burst;
  });
}

/** Gives each send the outcome of its burst. */
export function spreadOutcomes<Outcome>(bursts: readonly PackedBurst[], outcomes: readonly Outcome[]): Outcome[] {
  const spread: Outcome[] = [];
  for (const [index, outcome] of outcomes.entries()) {
    const [, , ...runs] = bursts[index] as PackedBurst;
    for (const [, ends, , positions] of runs) {
      ends.forEach(
        (_, at) => (spread[typeof positions === 'number' ? positions + at : (positions[at] ?? 0)] = outcome),
      );
    }
  }
  return spread;
}
