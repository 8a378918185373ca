import type { PenstockError } from '#model';
import type { OperationTraits } from '../codec/batch.js';
import { inRangeOrder, packRanges, staleAmong } from '../codec/ranges.js';
import { refusalIn } from '../codec/refusals.js';
import type { PackedKept, PackedSettlement } from '../contract/operations.js';
import { HOME, type AwayPartition } from '../contract/partitions.js';
import type { Acknowledgement, ConnectionRecord, Held, Kept, LeavingCause } from '../contract/consuming.js';
import type { RouteFilter } from '../contract/routes.js';
import type { Death, HandedBackMessage, ProducerIdentity, SendOutcome, StoreSend } from '../contract/sends.js';
import type { HostDefaults } from '../contract/settings.js';
import type { Router } from '../partitions/router.js';
import { topicOf } from '../partitions/subjects.js';
import { AdminStore } from './admin-store.js';
import { BridgeStore } from './bridge-store.js';
import type { ColdHosts } from './cold/cold-hosts.js';
import type { NodeSide } from './cold/node-side.js';
import { ConsumerStore } from './consumer-store.js';
import { ReplayStore } from './replay-store.js';
import { SessionStore } from './session-store.js';
import { RetainedStore } from './retained-store.js';

const CHANGES_ROUTES: OperationTraits = { endsBatch: true };

const packKept = (kept: Kept): PackedKept => [kept.address, kept.consumer, kept.successor, packRanges(kept.deliveries)];

/** What a node does in a virtual host for its clients. Operations take effect in the order in which they are called. */
export class NodeStore {
  readonly admin: AdminStore;
  readonly bridge: BridgeStore;
  readonly consumers: ConsumerStore;
  readonly replays: ReplayStore;
  readonly sessions: SessionStore;
  readonly retained: RetainedStore;
  private readonly dropped = new Map<string, { count: number }>();

  /** `sides` has what it does about the cold store in each partition. */
  constructor(
    private readonly router: Router,
    cold: ColdHosts,
    private readonly sides: readonly NodeSide[],
  ) {
    [this.admin, this.bridge] = [new AdminStore(router, cold), new BridgeStore(router)];
    this.sessions = new SessionStore(router);
    this.replays = new ReplayStore(router);
    this.consumers = new ConsumerStore(router, cold, this.replays);
    this.retained = new RetainedStore(router);
  }

  /** This node's id in the virtual host. Each epoch has a new one. */
  get nodeId(): string {
    return this.router.home.epoch.node;
  }

  /** Why Redis cannot be used now, if it cannot. */
  get problem(): string | undefined {
    return this.router.home.problem;
  }

  /** Those that cannot be used now. It is empty where there is only one, of which `problem` tells. */
  get away(): AwayPartition[] {
    const { exchanges } = this.router.partitions;
    return exchanges.length > 1
      ? exchanges.flatMap(({ problem }, partition) => (problem ? { partition, problem } : []))
      : [];
  }

  get isDivided(): boolean {
    return this.router.isDivided;
  }

  /** The shard of home, and those of the partitions that answer, in a Redis Cluster. */
  get shards(): { home: string | undefined; answering: (string | undefined)[] } {
    const { home, exchanges } = this.router.partitions;
    return { home: home.shard, answering: exchanges.flatMap(({ shard, isSilent }) => (isSilent ? [] : shard)) };
  }

  /** The partition of a queue or topic, as far as this node knows. */
  placeOf(address: string): number | undefined {
    return this.router.isDivided ? this.router.layout.placeOf(address) : HOME;
  }

  /** The cluster-wide settings in force. */
  get defaults(): HostDefaults {
    return this.router.home.lease.defaults;
  }

  /** False when the node's lease may have lapsed, so that another node may have been given what it holds at an address. */
  leaseRuns(address: string | undefined): boolean {
    return this.router.exchangeOf(address).lease.runs;
  }

  /** When a scheduler last swept, on the store's clock. */
  get sweptAt(): number {
    return this.router.home.sweptAt;
  }

  /** The store's time, in milliseconds since 1970. */
  now(): number {
    return this.router.home.clock.now();
  }

  /**
   * Resolves once all that was asked before has taken effect, and the node has heard all that came of it. Given the
   * address of a mailbox or topic, it waits only for that partition. Given none, it passes over one that is away.
   */
  caughtUp(address?: string): Promise<void> {
    return this.router.caughtUp(address);
  }

  /** Resolves once the virtual host can serve clients, which after a restart of Redis takes some clearing up. */
  async ready(): Promise<void> {
    const { exchanges } = this.router.partitions;
    while (exchanges.some(({ discarding, isSilent }) => discarding && !isSilent)) await this.router.caughtUp();
  }

  /** Ends the epoch on this node, without a word to Redis. */
  end(error: PenstockError): void {
    this.router.partitions.end(error);
  }

  send(send: StoreSend, identity?: ProducerIdentity): Promise<SendOutcome> {
    return this.paced(this.router.send(send, identity), [send]);
  }

  /** Confirms at once the sends that wait for the cold store to catch up, and all later ones. */
  stopPacing(): void {
    for (const { pacing } of this.sides) pacing.end();
  }

  /** With an identity, the sends' outcomes are not returned. */
  commit(
    connection: string,
    sends: readonly StoreSend[],
    acknowledgements: readonly Acknowledgement[],
    identity?: ProducerIdentity,
  ): Promise<SendOutcome[]> {
    const settlements = acknowledgements.map(({ address, consumer, deliveries, outcome }): PackedSettlement => [
      address,
      consumer,
      packRanges(inRangeOrder(deliveries)),
      outcome,
    ]);
    return this.paced(this.router.commit(connection, sends, settlements, identity), sends, true);
  }

  /** Whether a send or commit took effect. Definite once the producer's old connection is fenced. */
  async tookEffect(connection: string, producer: string, sequence: number): Promise<boolean> {
    const outcome = await this.router.outcome(connection, producer, sequence);
    const refusal = refusalIn(outcome);
    if (refusal?.code === 'OUTCOME_UNKNOWN') throw refusal;
    return outcome !== undefined && !refusal;
  }

  /** `stale` has, for each of `kept`, the deliveries that the connection no longer held. The rest pass to `successor`. */
  async open<Delivery extends Held>(
    id: string,
    record: ConnectionRecord,
    kept: readonly Kept<Delivery>[] = [],
  ): Promise<{ generation: number; resumed: boolean; stale: Delivery[][] }> {
    const weight = kept.reduce((sum, { deliveries }) => sum + deliveries.length, 1);
    const opened = await this.router.visitors.open(id, record, kept.map(packKept), weight);
    return { ...opened, stale: kept.map(({ deliveries }, at) => staleAmong(deliveries, opened.stale[at] ?? false)) };
  }

  /** To be called after `open`. Once what it returns has resolved, the catalog says who owns a client id's subscriptions. */
  readOwners(clientId: string): Promise<unknown> | undefined {
    const { layout, partitions } = this.router;
    const places = layout.placesWithUnknownOwners(clientId);
    return places.length > 0 ? Promise.all(places.map((place) => partitions.at(place).caughtUp())) : undefined;
  }

  close(id: string, generation: number | undefined, cause: LeavingCause, lingerMs?: number): Promise<unknown> {
    return this.router.afterAllOf(id, () => this.router.visitors.close(id, generation, cause, lingerMs));
  }

  /** Stores a message that is in no mailbox, in the dead-letter queue of its topic's rules or else the usual one. */
  deadLetter(topic: string | undefined, usualQueue: string, message: HandedBackMessage, death: Death): Promise<number> {
    const { envelope, ...rest } = message;
    return this.router.home.submitLate(
      (contents) => ['dead_letter', topic, usualQueue, { ...rest, body: contents.addEnvelope(envelope) }, death],
      { bytes: envelope.length },
    );
  }

  /** Counts messages that a plain subscriber will never get. One operation stands for all until the call leaves. */
  countDropped(event: 'discarded' | 'expired', count: number): void {
    const queued = this.dropped.get(event);
    if (queued) return void (queued.count += count);
    const tally = { count };
    this.dropped.set(event, tally);
    this.router.home.post(() => {
      if (this.dropped.get(event) === tally) this.dropped.delete(event);
      return ['dropped', event, tally.count];
    });
  }

  /** Adds or renews a route to this node's plain subscribers. It keeps its order with what `subscriber` does next. */
  route(connection: string, key: string, filter: RouteFilter, subscriber = key): Promise<unknown> {
    const about = { address: topicOf(filter), visitor: this.router.visitors.find(connection), route: key };
    return this.router.submitLate(
      { ...about, lane: subscriber, follower: key },
      () => ['route', connection, key, filter],
      CHANGES_ROUTES,
    );
  }

  removeRoute(connection: string, key: string, filter: RouteFilter): Promise<unknown> {
    return this.router.submitLate({ address: topicOf(filter), lane: key }, () => ['route', connection, key], {
      essential: true,
    });
  }

  createTemporary(connection: string, generation: number, address: string): Promise<unknown> {
    return this.router.submit(['create_temporary', connection, generation, address], CHANGES_ROUTES);
  }

  /** Resolves with the number of messages deleted. */
  deleteTemporary(connection: string, address: string): Promise<number> {
    return this.router.submit(['delete_temporary', connection, address], CHANGES_ROUTES);
  }

  /** A lone send is looked at only while a mailbox has lately been crowded. */
  private paced<Outcome>(stored: Promise<Outcome>, sends: readonly StoreSend[], always = false): Promise<Outcome> {
    let confirmed = stored;
    for (const { pacing } of this.sides) if (always || pacing.isWatching) confirmed = pacing.confirm(confirmed, sends);
    return confirmed;
  }
}
