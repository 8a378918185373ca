import { deferred, hasCode, ignore, messageOf, PenstockError } from '#model';
import type { CallContents } from '../codec/bodies.js';
import type { OperationCall, PackedPart, PartReply } from '../contract/operations.js';
import { makeQueuesAhead } from '../exchange/commit.js';
import { pinAhead } from '../exchange/instalments.js';
import { stillUndecided } from './behind-prepared.js';
import type { Context } from './context.js';
import type { Part } from './parts.js';
import { succeedsSoon } from './patience.js';

/** Nothing has happened, for a reason that may pass if the work is planned again. */
export const AGAIN = { again: true } as const;

export type Verdict =
  | typeof AGAIN
  /** It is decided, and `applied` resolves once every partition has applied it. */
  | { readonly applied: Promise<unknown> }
  /** Nothing has happened. Some of its sends are duplicates, as the parts have told their works, or it is refused. */
  | { readonly failure?: object | undefined };

/** The sends and commits of one connection that are decided together. */
export interface Proposal {
  /** The first is that of the partition that decides. */
  readonly parts: ReadonlyMap<number, Part>;
  readonly connection: string;
  /** Of the connection's opening, where that has visited every partition. */
  readonly generation: number | undefined;
  readonly keys: readonly string[];
  /** Whether only the decider's letters may apply it, since they keep the order of deciding. */
  readonly byLetter: boolean;
  /** Says, as each part leaves, whether the plan still holds. */
  readonly holds: (contents: CallContents) => boolean;
}

const FINISHING = { essential: true, weight: 8 };

/** Runs the two phases of `lua/flows/spanning.lua`. */
export class TwoPhase {
  private count = 0;
  /** The numbers of the works that may still ask for a decision, lowest first. */
  private readonly undecided = new Set<number>();

  constructor(
    private readonly context: Context,
    private readonly timeoutMs: number,
  ) {}

  /** Rejects with OUTCOME_UNKNOWN only in doubt. */
  async run(proposal: Proposal): Promise<Verdict> {
    const [{ partitions }, number] = [this.context, ++this.count];
    this.undecided.add(number);
    for (const [at, part] of proposal.parts) {
      makeQueuesAhead(partitions.at(at), part.sends);
      part.instalments = pinAhead(partitions.at(at), part.settlements);
    }
    let verdict: Verdict;
    let unpinned: Promise<unknown>[];
    try {
      verdict = await this.decide(`${partitions.home.epoch.node} ${number}`, proposal);
    } finally {
      this.undecided.delete(number);
      unpinned = [...proposal.parts.values()].flatMap(({ instalments }) => instalments?.unpin() ?? []);
    }
    return 'applied' in verdict ? { applied: Promise.all([verdict.applied, ...unpinned]) } : verdict;
  }

  private async decide(id: string, proposal: Proposal): Promise<Verdict> {
    const [{ partitions, doubts }, { parts, connection, generation, keys }] = [this.context, proposal];
    const [decider = 0, ...others] = parts.keys();
    const prepare = (other: number) =>
      this.ask(other, proposal, (part) => ['prepare', id, part, decider, connection, generation]);
    const abort = (): void => {
      for (const other of others) partitions.at(other).submit(['finish', id, 'abort'], FINISHING).catch(ignore);
    };

    let objection: Verdict | undefined;
    try {
      // What is prepared waits for the decider, which can give the work up only for a node that has joined it.
      await partitions.at(decider).reachable();
      objection = (await Promise.all(others.map(prepare))).find(Boolean);
    } catch (error) {
      abort();
      throw hasCode(error, 'OUTCOME_UNKNOWN') ? neverDecided(error) : error;
    }
    try {
      const [floor = 0] = this.undecided;
      objection ??= await this.ask(decider, proposal, (part) => [
        'decide',
        id,
        part,
        others,
        floor,
        connection,
        generation,
      ]);
      if (!objection && proposal.byLetter)
        await Promise.all(others.map((other) => this.carry(decider, other))).catch(halfApplied);
    } catch (error) {
      if (hasCode(error, 'OUTCOME_UNKNOWN')) void doubts.add({ id, connection, keys, decider, others });
      else abort();
      throw error;
    }
    if (objection) abort();
    return (
      objection ?? { applied: Promise.all(others.map((other) => this.apply(other, id, parts.get(other) as Part))) }
    );
  }

  /** Resolves with the partition's objection, if it has one. */
  private async ask(
    partition: number,
    { parts, holds }: Proposal,
    callFor: (part: PackedPart) => OperationCall<'prepare' | 'decide'>,
  ): Promise<Verdict | undefined> {
    const [part, withdrawn] = [parts.get(partition) as Part, deferred<typeof AGAIN>()];
    const stays = (contents: CallContents): boolean => {
      if (holds(contents)) return true;
      withdrawn.resolve(AGAIN);
      return false;
    };
    const exchange = this.context.partitions.at(partition);
    const answered = exchange.submitLate((contents) => callFor(part.pack(contents)), part.traits, stays);
    return objectionIn(await Promise.race([answered, withdrawn.promise]), part);
  }

  private async carry(decider: number, other: number): Promise<void> {
    const [{ partitions }, deadline] = [this.context, performance.now() + this.timeoutMs];
    while (!(await succeedsSoon(partitions.courier.carry(decider, other)))) {
      // These wait for a partition that is away, and name it if it stays away.
      await Promise.all([decider, other].map((partition) => partitions.at(partition).caughtUp()));
      if (performance.now() > deadline) throw stillUndecided('Its decision');
    }
  }

  private apply(partition: number, id: string, { traits: { weight } }: Part): Promise<unknown> {
    const exchange = this.context.partitions.at(partition);
    return exchange.submit(['finish', id, 'commit'], { essential: true, weight }).catch(halfApplied);
  }
}

function halfApplied(cause: unknown): never {
  const problem = `It will take effect in full once every partition is back. ${messageOf(cause)}`;
  throw new PenstockError('OUTCOME_UNKNOWN', problem, { cause });
}

function objectionIn(reply: PartReply | typeof AGAIN, part: Part): Verdict | undefined {
  if (reply === true) return undefined;
  if ('again' in reply || reply.failure?.refused === 'given-up') return AGAIN;
  if (reply.duplicates) part.noteDuplicates(reply.duplicates);
  return { failure: reply.failure };
}

function neverDecided(cause: unknown): PenstockError {
  const why = messageOf(cause).replace(/, so the outcome is unknown$|^The outcome is unknown: /, '');
  return new PenstockError('STORE_UNAVAILABLE', `${why}, so nothing was stored. Try again once it is back`, { cause });
}
