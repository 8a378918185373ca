import { ignore } from '#model';
import { AT_ONCE } from '../codec/at-once.js';
import { sliceRanges, weightOfRanges } from '../codec/ranges.js';
import type { PackedInstalments, PackedSettlement } from '../contract/operations.js';
import type { Exchange } from './exchange.js';

export interface Instalments {
  /** Stands for the settlements in the commit. */
  readonly packed: PackedInstalments;
  /**
   * To be called once the commit has been submitted or given up. Resolves when the deliveries are settled, or back with
   * their consumers. If Redis is away it resolves sooner, since a chore does the rest.
   */
  unpin(): Promise<unknown>;
}

let lastNumber = 0;

function cut(settlements: readonly PackedSettlement[]): PackedSettlement[][] {
  const instalments: PackedSettlement[][] = [];
  let room = 0;
  for (const [address, consumer, ranges, outcome] of settlements) {
    for (let at = 0, count; at < weightOfRanges(ranges); at += count, room -= count) {
      if (room === 0) [instalments[instalments.length], room] = [[], AT_ONCE.instalment];
      count = Math.min(room, weightOfRanges(ranges) - at);
      instalments.at(-1)?.push([address, consumer, sliceRanges(ranges, at, at + count), outcome]);
    }
  }
  return instalments;
}

/** Pins the deliveries ahead of their commit, if they are too many for one call; see `lua/flows/instalments.lua`. */
export function pinAhead(exchange: Exchange, settlements: readonly PackedSettlement[]): Instalments | undefined {
  if (settlements.reduce((sum, [, , ranges]) => sum + weightOfRanges(ranges), 0) <= AT_ONCE.ranges) return undefined;
  const [id, instalments, weight] = [`${exchange.epoch.node} ${++lastNumber}`, cut(settlements), AT_ONCE.instalment];
  // One that fails leaves the commit short of an instalment, which refuses it.
  instalments.forEach((each, index) => void exchange.submit(['pin', id, index, each], { weight }).catch(ignore));
  const unpinOne = (): Promise<unknown> => exchange.submit(['unpin', id], { weight, essential: true });
  return { packed: [id, instalments.length], unpin: () => Promise.allSettled(instalments.map(unpinOne)) };
}
