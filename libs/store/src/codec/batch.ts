import type { OperationCall } from '../contract/operations.js';
import type { CallContents } from './bodies.js';

export interface OperationTraits {
  /** What it costs the script, where storing or settling one run is 1. It is 1 where not given. */
  readonly weight?: number;
  readonly bytes?: number;
  /** The most copies that its sends can make. */
  readonly copies?: number;
  /** It stays queued through an outage, since dropping it would leave something held for good. */
  readonly essential?: boolean;
  /** It changes the catalog, so the sends that follow must be routed afterwards, in another call. */
  readonly endsBatch?: boolean;
  /** It makes no difference to a send whether it comes before or after, so it need not cut a run of sends in two. */
  readonly passesSends?: boolean;
  /** It may wait a moment for a send to share a call with; see `Hitchhiking`. */
  readonly unhurried?: boolean;
}

/**
 * Asked as a call leaves, and again if it is rerouted: whether something still belongs in this partition. If not, it is
 * left out of the call and gets no answer.
 */
export type Stays = (contents: CallContents) => boolean;

/** An operation that waits for a call, or for that call's answer. */
export interface Operation {
  readonly traits: OperationTraits;
  readonly stays?: Stays | undefined;
  /** Called as the batch leaves, and again if it is rerouted. */
  build(contents: CallContents): OperationCall;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** A call of this weight holds Redis for a few milliseconds. Meanwhile the node and its clients work on the next. */
export const MOST_WEIGHT = 128;
export const MOST_BYTES = 3 * 1024 * 1024;

/** A unit of weight is up to four copies of a run, and each has an entry of its own. */
const BYTES_PER_WEIGHT = 800;

/** About the most that a batch's sends add to Redis's memory. */
export function mostStoredBy(batch: readonly Operation[]): number {
  let total = 0;
  for (const { traits } of batch) if (traits.bytes) total += traits.bytes + BYTES_PER_WEIGHT * (traits.weight ?? 1);
  return total;
}
