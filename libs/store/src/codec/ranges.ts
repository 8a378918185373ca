import type { PackedRanges, Stale } from '../contract/operations.js';
import { keyOf, numberIn, priorityIn, type DeliveryRef, type MessageKey } from '../contract/reference.js';
import type { Held } from '../contract/consuming.js';

const NEXT_KEY = keyOf(0, 1);
const RANGE_VALUES = 5;

/** In the order in which they make the fewest ranges. */
export function inRangeOrder<Delivery extends Held>(deliveries: readonly Delivery[]): readonly Delivery[] {
  const isSorted = deliveries.every(({ ref }, at) => at === 0 || ref.key > (deliveries[at - 1] as Held).ref.key);
  return isSorted ? deliveries : deliveries.toSorted((a, b) => a.ref.key - b.ref.key);
}

/** A range lies within one run, so a delivery whose run is not known is a range of its own. */
export function packRanges(deliveries: readonly Held[]): PackedRanges {
  const ranges: PackedRanges = [];
  let last: DeliveryRef | undefined;
  for (const { ref } of deliveries) {
    if (
      last?.run !== undefined &&
      ref.key === last.key + NEXT_KEY &&
      ref.run === last.run &&
      ref.token === last.token
    ) {
      ranges[ranges.length - 2] = numberIn(ref.key);
    } else {
      ranges.push(ref.run ?? false, priorityIn(ref.key), numberIn(ref.key), numberIn(ref.key), ref.token);
    }
    last = ref;
  }
  return ranges;
}

/** What settling the ranges costs the script, in the units of a batch's weight. */
export function weightOfRanges(ranges: PackedRanges): number {
  return ranges.length / RANGE_VALUES;
}

export function sliceRanges(ranges: PackedRanges, start: number, end: number): PackedRanges {
  return ranges.slice(start * RANGE_VALUES, end * RANGE_VALUES);
}

export function staleAmong<Delivery>(deliveries: readonly Delivery[], stale: Stale): Delivery[] {
  return stale ? stale.map((position) => deliveries[position] as Delivery) : [...deliveries];
}

/** Reads a flat list of priority, from, to, priority, from, to, and so on. */
export function keysIn(ranges: readonly number[]): MessageKey[] {
  const keys: MessageKey[] = [];
  for (let at = 0; at < ranges.length; at += 3) {
    const [priority = 0, from = 0, to = 0] = ranges.slice(at, at + 3);
    for (let number = from; number <= to; number++) keys.push(keyOf(priority, number));
  }
  return keys;
}
