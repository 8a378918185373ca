import { deferred } from '#model';
import { MOST_BYTES } from '../codec/batch.js';
import type { CallContents } from '../codec/bodies.js';
import type { PackedSettlement } from '../contract/operations.js';
import { HOME } from '../contract/partitions.js';
import type { ProducerIdentity, SendOutcome, StoreSend } from '../contract/sends.js';
import { submitCommit } from '../exchange/commit.js';
import type { Context } from './context.js';
import { SPANS, TOPICS, type Job, type Lane, type Step } from './lane.js';
import { placeSend, shapeOf, type Placed, type Unplaced } from './placing.js';
import type { Visitor } from './visitors.js';

/** A batch that spans partitions has up to about this many messages. */
const BATCH_MESSAGES = 512;

export interface WorkRequest {
  readonly connection: string;
  readonly sends: readonly StoreSend[];
  /** Absent for a send that is no part of a transaction. */
  readonly settlements?: readonly PackedSettlement[];
  readonly identity: ProducerIdentity | undefined;
}

export interface Plan {
  readonly sends: readonly Placed[];
  /** The partition of each settlement. */
  readonly settlements: readonly number[];
}

const keyOf = (send: StoreSend): string => (send.topic === undefined ? (send.route().addresses[0] ?? '') : TOPICS);

const shapeOfPlan = ({ sends, settlements }: Plan): string => [...sends.map(shapeOf), ...settlements].join();

/** One send or commit in a virtual host with several partitions. */
export class Work implements Job {
  readonly keys: readonly string[];
  readonly weight: number;
  readonly result = deferred<SendOutcome[]>();
  readonly visitor: Visitor | undefined;
  /** By the index of a send, the outcome of the earlier one that has its duplicate key. */
  duplicates: Map<number, SendOutcome> | undefined;
  plan!: Plan;
  private plannedAt = -1;
  private isReshaped = false;
  private homeless: Set<string> | undefined;

  constructor(
    private readonly context: Context,
    readonly serial: number,
    readonly request: WorkRequest,
  ) {
    const { sends, settlements = [], identity } = request;
    const keys = [...sends.map(keyOf), ...settlements.map(([address]) => address)];
    this.keys = keys.length > 1 ? [...new Set(keys)] : keys;
    const bytes = sends.reduce((sum, { envelope }) => sum + envelope.length, 0);
    const copies = sends.reduce((sum, { fanOut = 0 }) => sum + 1 + fanOut / 16, settlements.length);
    this.weight = Math.max(bytes / MOST_BYTES, copies / BATCH_MESSAGES);
    this.visitor = identity && context.visitors.find(identity.connection, identity.generation);
  }

  /** The address and the partition that keep the outcome of its identity. */
  get anchor(): { readonly address: string; readonly partition: number } {
    const { sends, settlements } = this.plan;
    return sends[0] ?? { address: this.request.settlements?.[0]?.[0] ?? '', partition: settlements[0] ?? HOME };
  }

  /** Whether a retained publish goes to other partitions too, which must apply it in its order among the topic's values. */
  get copiesRetained(): boolean {
    return this.plan.sends.some(({ own, copies }) => copies !== undefined && own.options?.retain !== undefined);
  }

  /** What it must wait for, where earlier work of its connection is in doubt. */
  doubtAhead(partitions = this.partitions()): Promise<void> | undefined {
    return this.context.doubts.ahead(this.request.connection, this.keys, partitions);
  }

  next(lane: Lane): Step {
    const { locator, visitors } = this.context;
    [this.isReshaped, this.duplicates] = [false, undefined];
    const lacks = this.makePlan();
    if (lacks) return { wait: Promise.all(lacks.map((each) => this.findOut(each, locator))) };
    const partitions = this.partitions();
    const former = this.formerPlaces();
    const visits = this.visitor
      ? [...partitions, ...former].flatMap((at) => visitors.ready(this.visitor, at) ?? [])
      : [];
    if (visits.length > 0) return { wait: Promise.all(visits) };
    const doubt = this.doubtAhead(partitions);
    if (doubt) return { wait: doubt };
    if (partitions.length > 1 || former.length > 0) return SPANS;
    return { run: () => this.runIn(this.anchor.partition, lane).then(this.result.resolve, this.result.reject) };
  }

  fail(error: unknown): boolean {
    this.result.reject(error);
    return true;
  }

  /** Brings the plan up to date. Returns whether it has had the same partitions and copies ever since `next`. */
  keepsItsShape(): boolean {
    if (!this.isReshaped && this.plannedAt !== this.context.layout.stamp) {
      const before = shapeOfPlan(this.plan);
      this.isReshaped = this.makePlan() !== undefined || shapeOfPlan(this.plan) !== before;
    }
    return !this.isReshaped;
  }

  /** Has the partition refuse the call if its catalog has changed for any of the addresses. */
  listAddresses({ topics }: CallContents): void {
    for (const { address } of this.plan.sends) topics.add(address);
    for (const [address] of this.request.settlements ?? []) topics.add(address);
  }

  /** Where an address lay not long ago, and its identity or a duplicate key may have an outcome. */
  formerPlaces(): number[] {
    const { layout, partitions } = this.context;
    const { sends, identity } = this.request;
    const formerOf = (address: string): readonly number[] =>
      layout.formerPlaces(address, () => partitions.home.clock.now());
    const { address, partition } = this.anchor;
    // An outcome that is kept for long outlasts the record of where its address lay.
    const others = identity?.keepMs
      ? partitions.exchanges.flatMap(({ isSilent }, at) => (isSilent || at === partition ? [] : at))
      : [];
    const places = identity ? [...formerOf(address), ...others].filter((at) => this.mayBeRecordedIn(at, identity)) : [];
    sends.forEach(({ duplicate }, at) => duplicate && places.push(...formerOf(this.plan.sends[at]?.address ?? '')));
    return places;
  }

  private mayBeRecordedIn(partition: number, { producer, sequence }: ProducerIdentity): boolean {
    const highest = this.visitor?.highest;
    if (highest?.version !== this.context.layout.version) return true;
    return sequence <= (highest.numbers.get(`${partition} ${producer}`) ?? Infinity);
  }

  private partitions(): number[] {
    const { sends, settlements } = this.plan;
    if (sends.length === 1 && settlements.length === 0 && !sends[0]?.copies) return [this.anchor.partition];
    const reached = sends.flatMap(({ partition, copies }) => [partition, ...(copies?.keys() ?? [])]);
    return [...new Set([this.anchor.partition, ...reached, ...settlements])];
  }

  private readonly placeOf = (address: string): number | undefined => {
    const { layout } = this.context;
    return layout.placeOf(address) ?? (this.homeless?.has(address) && !layout.isPlaced(address) ? HOME : undefined);
  };

  /** Returns what must be found out first, if anything. */
  private makePlan(): Unplaced[] | undefined {
    const { layout } = this.context;
    const lacks: Unplaced[] = [];
    const sends = this.request.sends.map((send) => placeSend(layout, send, this.placeOf));
    for (const placed of sends) if (!('partition' in placed)) lacks.push(placed);
    const settlements = (this.request.settlements ?? []).map(([address]) => {
      return this.placeOf(address) ?? (lacks.push({ unknown: address }) && HOME);
    });
    if (lacks.length > 0) return lacks;
    [this.plan, this.plannedAt] = [{ sends: sends as Placed[], settlements }, layout.stamp];
    return undefined;
  }

  private async findOut(lack: Unplaced, locator: Context['locator']): Promise<void> {
    if ('routesOf' in lack) return locator.readFarRoutes(lack.routesOf);
    await locator.locate(lack.unknown, lack.unknown.startsWith('queue:') ? { makes: 'if-allowed' } : {});
    (this.homeless ??= new Set()).add(lack.unknown);
  }

  private async runIn(partition: number, lane: Lane): Promise<SendOutcome[]> {
    const { sends, settlements, identity } = this.request;
    const exchange = this.context.partitions.at(partition);
    const stays = (contents: CallContents): boolean => {
      const holds = !lane.turnsBack && this.keepsItsShape();
      if (holds) this.listAddresses(contents);
      else lane.sendBack(this);
      return holds;
    };
    const placed = sends.map((send, index) => ({ ...send, route: () => (this.plan.sends[index] as Placed).own }));
    if (!settlements) return [await exchange.send(placed[0] as StoreSend, identity, stays)];
    const outcomes = await submitCommit(exchange, placed, settlements, identity, stays);
    if (settlements.some(([, , , outcome]) => outcome)) await this.context.partitions.mailCarried(partition);
    return outcomes;
  }
}
