import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '#model';
import type { OperationResult, PackedKept, Stale } from '../contract/operations.js';
import { HOME } from '../contract/partitions.js';
import type { ConnectionRecord, LeavingCause } from '../contract/consuming.js';
import { stillUndecided, UNDECIDED_POLL_MS } from './behind-prepared.js';
import type { Locator } from './locator.js';
import type { Partitions } from './partitions.js';
import { withinPatience } from './patience.js';

const ENDING = { essential: true, weight: 4 };

/** One opening of a connection on this node. */
export interface Visitor {
  readonly id: string;
  readonly generation: number;
  readonly record: ConnectionRecord;
  /** The partitions that have passed on to it what its client keeps. */
  readonly keptIn: readonly number[];
  /** The partitions that have a record of it. A promise is there while work of an earlier opening may be undecided. */
  visits?: Map<number, Promise<void> | 'known' | 'ready'>;
  /** By producer and partition, the highest sequence number there, for the layout of this `version`. */
  highest?: { readonly version: number; readonly numbers: Map<string, number> };
}

/** This node's connections, and the partitions that each has used; see `lua/lifecycle/visits.lua`. */
export class Visitors {
  private readonly visitors = new Map<string, Visitor>();

  constructor(
    private readonly partitions: Partitions,
    private readonly locator: Locator,
    private readonly timeoutMs: number,
  ) {}

  find(id: string, generation?: number): Visitor | undefined {
    const visitor = this.visitors.get(id);
    return generation === undefined || visitor?.generation === generation ? visitor : undefined;
  }

  /** Opens a connection at home, once each partition has passed on what its client keeps there. */
  async open(
    id: string,
    record: ConnectionRecord,
    kept: PackedKept[],
    weight: number,
  ): Promise<OperationResult<'open'>> {
    const { layout, home } = this.partitions;
    const unknown = layout.count > 1 ? kept.filter(([address]) => layout.placeOf(address) === undefined) : [];
    if (unknown.length > 0) await withinPatience(Promise.all(unknown.map(([address]) => this.locator.locate(address))));
    const places = kept.map(([address]) => (layout.count > 1 ? (layout.placeOf(address) ?? HOME) : HOME));
    const keptAt = (partition: number): PackedKept[] => kept.filter((_, index) => places[index] === partition);
    const [away, stale] = [[...new Set(places)].filter((partition) => partition !== HOME), new Map<number, Stale[]>()];
    const keep = async (partition: number): Promise<void> => {
      const exchange = this.partitions.at(partition);
      if (exchange.isSilent) return;
      try {
        stale.set(partition, await exchange.submit(['keep', id, record, keptAt(partition)], { weight }));
      } catch {
        // The client is told that it no longer holds them, though the partition may yet pass them on.
        for (const [address, , successor] of keptAt(partition))
          exchange.post(() => ['detach', address, successor, 'seen']);
      }
    };
    try {
      if (away.length > 0) await Promise.all(away.map(keep));
      const opened = await home.submit(['open', id, record, keptAt(HOME)], { weight });
      const visitor = { id, record, generation: opened.generation, keptIn: [...stale.keys()] };
      void this.endVisits(this.find(id), 'failover', home.lease.defaults.nodeLeaseMs);
      this.visitors.set(id, visitor);
      stale.set(HOME, opened.stale);
      for (const partition of away) this.ready(visitor, partition)?.catch(ignore);
      return { ...opened, stale: places.map((partition) => stale.get(partition)?.shift() ?? false) };
    } catch (error) {
      for (const partition of away) this.endVisit(partition, id, undefined, 'seen').catch(ignore);
      throw error;
    }
  }

  /** Where it returns a promise, the connection may ask nothing of the partition before that resolves. */
  ready(visitor: Visitor | undefined, partition: number): Promise<void> | undefined {
    const state = visitor?.visits?.get(partition);
    if (!visitor || state === 'ready') return undefined;
    if (state !== undefined && state !== 'known') return state;
    const { id, record, generation, keptIn } = visitor;
    const visits = (visitor.visits ??= new Map());
    if (partition !== HOME)
      this.partitions.at(partition).post(() => ['visit', id, record, generation, keptIn.includes(partition)]);
    if (!record.resumes) return void visits.set(partition, 'ready');
    const decided = this.earlierWorkDecided(id, partition).then(
      () => void visits.set(partition, 'ready'),
      (error: unknown) => {
        visits.set(partition, 'known');
        throw error;
      },
    );
    visits.set(partition, decided);
    return decided;
  }

  /** Home is last, so that whoever takes over the client id there finds its subscriptions free. */
  async close(id: string, generation: number | undefined, cause: LeavingCause, lingerMs?: number): Promise<boolean> {
    const ending = this.endVisits(this.find(id, generation), cause, lingerMs);
    if (ending.length > 0) await withinPatience(Promise.all(ending));
    return this.partitions.home.submit(['close', id, generation, cause, lingerMs], ENDING);
  }

  /** For a connection that home has let go of. */
  dismiss(generation: number, cause: LeavingCause | 'failover', id?: string): void {
    const visitor = id
      ? this.find(id, generation)
      : [...this.visitors.values()].find((each) => each.generation === generation);
    void this.endVisits(visitor, cause, this.partitions.home.lease.defaults.nodeLeaseMs);
  }

  /** A connection that closed while its consumer was between partitions is closed in the new one too. */
  arrived(partition: number, id: string, generation: number): void {
    const visitor = this.find(id, generation);
    if (!visitor) return void this.endVisit(partition, id, generation, 'seen').catch(ignore);
    if (!visitor.visits?.has(partition)) (visitor.visits ??= new Map()).set(partition, 'known');
  }

  private endVisits(
    visitor: Visitor | undefined,
    cause: LeavingCause | 'failover',
    lingerMs?: number,
  ): Promise<unknown>[] {
    if (!visitor) return [];
    this.visitors.delete(visitor.id);
    const away = [...(visitor.visits?.keys() ?? [])].filter((partition) => partition !== HOME);
    return away.map(async (partition) => {
      await this.endVisit(partition, visitor.id, visitor.generation, cause, lingerMs).catch(ignore);
      await this.partitions.mailCarried(partition);
    });
  }

  private endVisit(
    partition: number,
    id: string,
    generation: number | undefined,
    cause: LeavingCause | 'failover',
    lingerMs?: number,
  ): Promise<unknown> {
    return this.partitions.at(partition).submit(['end_visit', id, generation, cause, lingerMs], ENDING);
  }

  private async earlierWorkDecided(id: string, partition: number): Promise<void> {
    const deadline = performance.now() + this.timeoutMs;
    while (await this.partitions.at(partition).submit(['hasten', id])) {
      if (performance.now() > deadline) throw stillUndecided('Earlier work of this connection');
      await (this.partitions.mailCarried(partition) ?? sleep(UNDECIDED_POLL_MS));
    }
  }
}
