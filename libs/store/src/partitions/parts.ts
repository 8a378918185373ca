import { AT_ONCE } from '../codec/at-once.js';
import type { CallContents } from '../codec/bodies.js';
import { packBursts, spreadOutcomes } from '../codec/bursts.js';
import { weigh } from '../codec/commit-weight.js';
import { weightOfRanges } from '../codec/ranges.js';
import { packIdentity, SendsLoad } from '../codec/sends.js';
import type { PackedBurst, PackedIdentity, PackedPart, PackedSettlement } from '../contract/operations.js';
import { HOME } from '../contract/partitions.js';
import type { SendOutcome, StoreSend } from '../contract/sends.js';
import type { Instalments } from '../exchange/instalments.js';
import type { Placed } from './placing.js';
import type { Work } from './work.js';

/** What a batch of work does in one partition; see `lua/flows/spanning.lua`. */
export class Part {
  readonly traits = new SendsLoad();
  readonly settlements: PackedSettlement[] = [];
  /** The copies that it makes in its own partition. `traits` counts those of a publish in all partitions. */
  copies = 0;
  /** The bytes that the other parts free on the same server, once that matters. */
  freed: number | undefined;
  /** Set where its settlements have been pinned ahead. */
  instalments: Instalments | undefined;
  readonly sends: StoreSend[] = [];
  /** The work of each send, and its index there. */
  private readonly origins: [Work, number][] = [];
  private readonly anchored: Work[] = [];
  private bursts: PackedBurst[] = [];

  /** Cuts a batch into its parts. The first is that of the partition that should decide. */
  static allOf(works: readonly Work[]): Map<number, Part> {
    const parts = new Map<number, Part>();
    const partAt = (partition: number): Part =>
      parts.get(partition) ?? (parts.set(partition, new Part()).get(partition) as Part);
    const atHome = works.some((work) => work.copiesRetained);
    if (atHome) partAt(HOME);
    for (const work of works) {
      partAt(work.anchor.partition).anchored.push(work);
      work.plan.sends.forEach(({ partition, copies }, index) => {
        if (work.duplicates?.has(index)) return;
        const send = work.request.sends[index] as StoreSend;
        partAt(partition).add({ ...send, route: () => (work.plan.sends[index] as Placed).own }, work, index);
        for (const [at, copy] of copies ?? [])
          partAt(at).add({ ...send, duplicate: undefined, route: () => copy }, work, index);
      });
      work.request.settlements?.forEach((settlement, index) => {
        const part = partAt(work.plan.settlements[index] as number);
        part.settlements.push(settlement);
        part.traits.weight += 2 * weightOfRanges(settlement[2]);
      });
    }
    return atHome ? parts : heaviestFirst(parts);
  }

  pack(contents: CallContents): PackedPart {
    this.bursts = packBursts(this.sends, contents, true);
    const [settlements, instalments] = this.instalments ? [[], this.instalments.packed] : [this.settlements];
    return { bursts: this.bursts, settlements, instalments, outcomes: this.outcomes(), freed: this.freed };
  }

  /** Tells each work which of its sends were found to be duplicates, given the outcomes by burst. */
  noteDuplicates(duplicates: readonly (readonly [burst: number, outcome: SendOutcome])[]): void {
    const bursts = duplicates.map(([index]) => this.bursts[index] as PackedBurst);
    const outcomes = duplicates.map(([, outcome]) => outcome);
    spreadOutcomes(bursts, outcomes).forEach((outcome, position) => {
      const [work, index] = this.origins[position] as [Work, number];
      (work.duplicates ??= new Map()).set(index, outcome);
    });
  }

  add(send: StoreSend, work: Work, index: number): void {
    this.sends.push(send);
    this.origins.push([work, index]);
    this.traits.add(send);
    this.copies += send.route().addresses.length;
  }

  private outcomes(): PackedPart['outcomes'] {
    const ranges: PackedPart['outcomes'] = [];
    for (const { request, plan, duplicates } of this.anchored) {
      const { identity, settlements } = request;
      if (!identity) continue;
      const [outcome, last] = [settlements ? [] : (duplicates?.get(0) ?? plan.sends[0]?.matched), ranges.at(-1)];
      if (last?.[0][0] === identity.producer && last[1] === identity.sequence - 1 && last[2] === outcome) last[1]++;
      else ranges.push([packIdentity(identity) as PackedIdentity, identity.sequence, outcome]);
    }
    return ranges;
  }
}

/** Preparing a part and finishing it hold Redis for longer than deciding it, which matters where one is wide. */
function heaviestFirst(parts: Map<number, Part>): Map<number, Part> {
  if ([...parts.values()].every(({ copies }) => copies <= AT_ONCE.copies)) return parts;
  const weighed = Array.from(parts, (entry) => ({ entry, weight: weigh(entry[1].sends).weight }));
  return new Map(weighed.sort((a, b) => b.weight - a.weight).map(({ entry }) => entry));
}
