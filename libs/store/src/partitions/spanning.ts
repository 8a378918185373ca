import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '#model';
import type { CallContents } from '../codec/bodies.js';
import { packIdentity, sendOutcome } from '../codec/sends.js';
import type { PackedIdentity, RawOutcome } from '../contract/operations.js';
import { stillUndecided, UNDECIDED_POLL_MS } from './behind-prepared.js';
import type { Context } from './context.js';
import { findEarlier } from './earlier.js';
import type { Lane } from './lane.js';
import { Part } from './parts.js';
import { AGAIN, TwoPhase, type Verdict } from './two-phase.js';
import type { Work } from './work.js';

const isRefusal = (failure: object | undefined, code: string): boolean =>
  failure !== undefined && 'refused' in failure && failure.refused === code;

/** Gives a work the outcome that its identity has, which may be a refusal. */
function conclude({ request, result }: Work, outcome: unknown): void {
  try {
    const found = sendOutcome(outcome as RawOutcome);
    result.resolve(request.settlements ? [] : [found]);
  } catch (error) {
    result.reject(error);
  }
}

/** Does the sends and commits that span partitions. A batch is one transaction, unless any of it fails. */
export class Spanning {
  private readonly twoPhase: TwoPhase;

  constructor(
    private readonly context: Context,
    private readonly timeoutMs: number,
  ) {
    this.twoPhase = new TwoPhase(context, timeoutMs);
  }

  /** Resolves once each work has an outcome, is being applied, or is back in its lane. */
  async run(batch: readonly Work[], lane: Lane): Promise<void> {
    const works: Work[] = [];
    for (const [work, found] of await findEarlier(this.context, batch)) {
      if (!found) works.push(work);
      else if ('error' in found) work.fail(found.error);
      else conclude(work, found.outcome);
    }
    if (works.length > 1 && (await this.runTogether(works, lane))) return;
    for (const work of works) await this.runAlone(work, lane).catch((error: unknown) => work.fail(error));
  }

  /** Returns false where nothing has happened, and the works must be tried one by one to tell whose fault that is. */
  private async runTogether(works: readonly Work[], lane: Lane): Promise<boolean> {
    try {
      return !(await this.attempt(works, lane));
    } catch (error) {
      if (!hasCode(error, 'OUTCOME_UNKNOWN')) return false;
      for (const work of works) work.fail(error);
      return true;
    }
  }

  private async runAlone(work: Work, lane: Lane): Promise<void> {
    // The work before it in its batch may have ended in doubt.
    for (let doubt; (doubt = work.doubtAhead());) await doubt;
    const deadline = performance.now() + this.timeoutMs;
    let failure = await this.attempt([work], lane);
    while (isRefusal(failure, 'contested')) {
      if (performance.now() > deadline) throw stillUndecided('An earlier send');
      // Two works can each hold a key that the other needs, so they must not keep in step.
      await sleep(UNDECIDED_POLL_MS * Math.random());
      failure = await this.attempt([work], lane);
    }
    if (failure && (await this.hasFurtherDuplicates(work))) failure = await this.attempt([work], lane);
    if (isRefusal(failure, 'memory')) failure = await this.attempt([work], lane, await this.weigh(Part.allOf([work])));
    if (failure) await this.refuse(work, failure);
  }

  /** One partition can refuse a send before another has said that it is a duplicate, which needs no room. */
  private async hasFurtherDuplicates(work: Work): Promise<boolean> {
    const known = work.duplicates?.size ?? 0;
    const places = work.plan.sends.flatMap(({ partition }, at) => (work.request.sends[at]?.duplicate ? partition : []));
    await findEarlier(this.context, [work], () => places);
    return (work.duplicates?.size ?? 0) > known;
  }

  /** Confirms the works, or sends them back. Or else it returns the refusal, and nothing has happened. */
  private async attempt(
    works: readonly Work[],
    lane: Lane,
    freed?: ReadonlyMap<number, number>,
  ): Promise<object | undefined> {
    // A send that repeats the key of another in the batch is a duplicate only if that one is stored.
    const known = works.map(({ duplicates }) => duplicates && new Map(duplicates));
    try {
      for (;;) {
        const verdict = await this.propose(works, lane, freed);
        if ('again' in verdict) for (const work of works) lane.sendBack(work);
        else if ('applied' in verdict) for (const work of works) this.confirm(work, verdict.applied);
        else if (verdict.failure) return verdict.failure;
        else continue;
        return undefined;
      }
    } finally {
      works.forEach((work, index) => (work.duplicates = known[index]));
    }
  }

  private async propose(works: readonly Work[], lane: Lane, freed?: ReadonlyMap<number, number>): Promise<Verdict> {
    const holds = (contents?: CallContents): boolean => {
      if (lane.turnsBack || !works.every((work) => work.keepsItsShape())) return false;
      if (contents) for (const work of works) work.listAddresses(contents);
      return true;
    };
    if (!holds()) return AGAIN;
    const [parts, { connection }] = [Part.allOf(works), (works[0] as Work).request];
    for (const [partition, part] of parts) part.freed = freed?.get(partition);
    // A will is sent for its client, by the node's own connection.
    const generation = works.every(({ visitor }) => visitor?.id === connection)
      ? works[0]?.visitor?.generation
      : undefined;
    const [keys, byLetter] = [works.flatMap((work) => work.keys), works.some((work) => work.copiesRetained)];
    return this.twoPhase.run({ parts, connection, generation, keys, byLetter, holds });
  }

  private confirm({ plan, duplicates, result }: Work, applied: Promise<unknown>): void {
    const outcomes = plan.sends.map(({ matched }, index) => duplicates?.get(index) ?? { matched });
    applied.then(() => result.resolve(outcomes), result.reject);
  }

  /** What each part's server is freed of by the other parts, less what those store there. */
  private async weigh(parts: ReadonlyMap<number, Part>): Promise<Map<number, number>> {
    const { partitions } = this.context;
    const gains = await Promise.all(
      Array.from(parts, async ([partition, { settlements, traits }]) => {
        const exchange = partitions.at(partition);
        const freed = settlements.length > 0 ? await exchange.submit(['weigh', settlements]) : 0;
        return { partition, shard: exchange.shard, bytes: freed - traits.bytes };
      }),
    );
    const besides = ({ partition, shard }: (typeof gains)[number]): number =>
      gains.reduce((sum, gain) => sum + (gain.partition !== partition && gain.shard === shard ? gain.bytes : 0), 0);
    return new Map(gains.map((gain) => [gain.partition, besides(gain)]));
  }

  /** A repeat must get the same refusal, and a repeat that was refused only now must get its first outcome. */
  private async refuse(work: Work, failure: object): Promise<void> {
    const { identity } = work.request;
    if (!identity || isRefusal(failure, 'superseded')) return conclude(work, failure);
    const exchange = this.context.partitions.at(work.anchor.partition);
    conclude(work, await exchange.submit(['refuse', packIdentity(identity) as PackedIdentity, failure]));
  }
}
