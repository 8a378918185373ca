import { ignore, messageOf, PenstockError } from '#model';
import type { Attached, ConsumerRecord, Credit, LeavingCause, MessageKey, ReturnOutcome, StoredDelivery } from '#store';
import type { ConsumerOwner } from './consumer-owner.js';
import { CreditAccount } from './credit-account.js';
import { GroupGate } from './group-gate.js';
import { Holdings, type Holding } from './holdings.js';
import { mailboxTaker, RetainedFeed } from './retained-feed.js';
import { retainedFilterOf } from './retained-filter.js';
import type { NamedSelector, SelectorScan } from './selector-scan.js';
import { restAfterPostponing, returnOutcome, staleDelivery } from './settlements.js';
import type { Consumer, ConsumerSink, Delivery, RetainedFilter, Settlement } from '../contracts/types.js';
import type { VirtualHost } from '../host/virtual-host.js';

/** A consumer of a queue or of a subscription with a mailbox. The store decides what it gets. */
export class MailboxConsumer implements Consumer {
  readonly hasMailbox = true;
  readonly presettled: boolean;
  holder: string | undefined;
  private readonly host: VirtualHost;
  private readonly holdings = new Holdings();
  private readonly account = new CreditAccount();
  private readonly scan: SelectorScan | undefined;
  private readonly gate: GroupGate<Holding> | undefined;
  /** Resolves once the groups that were stopped for the last returned messages may be delivered again. */
  private reopened: Promise<void> | undefined;
  private recalling: Set<MessageKey> | undefined;
  private feed: RetainedFeed | undefined;
  private flowQueued = false;
  private state: 'open' | 'retiring' | 'retired' | 'closed' = 'open';

  constructor(
    private readonly owner: ConsumerOwner,
    readonly address: string,
    readonly record: ConsumerRecord,
    private readonly sink: ConsumerSink,
    selector?: NamedSelector,
  ) {
    this.host = owner.host;
    this.presettled = record.preAcknowledged === true;
    if (!this.presettled) this.gate = GroupGate.before(sink, this.host, address, () => this.pushCredit());
    owner.registry.byId.set(record.id, this);
    this.scan = selector && owner.registry.scanOf(address);
    if (selector) this.scan?.add(this, selector);
  }

  /** How many more messages the store may give it, as far as this node knows. */
  get creditLeft(): number {
    return this.state === 'open' ? this.account.messagesLeft(this.gate?.unsent) : 0;
  }

  get load(): number {
    return this.presettled ? this.account.untaken : this.holdings.size;
  }

  flow(credit: Credit): void {
    [this.account.given, this.account.stalled] = [credit, false];
    this.pushCredit();
  }

  /** Tells the store the consumer's credit, with room for more bytes unless its socket is congested. */
  pushCredit(): void {
    if (this.state !== 'open') return;
    if (!this.owner.congested) this.account.moveWindow(this.gate?.bytes ?? 0);
    if (!this.flowQueued) {
      this.flowQueued = true;
      this.host.store.consumers.flow(this.address, this.record.id, () => {
        this.flowQueued = false;
        return this.account.forStore(this.gate?.unsent);
      });
    }
    this.scan?.wake();
    this.feed?.wake();
  }

  async drain(): Promise<void> {
    if (this.state !== 'open') return;
    this.gate?.askedForMore();
    if (this.reopened) await this.reopened;
    if (this.feed) await this.feed.drain();
    await (this.scan ? this.scan.pass() : this.host.store.consumers.drain(this.address, this.record.id));
  }

  /** Takes the store's answer to the consumer's attaching. */
  onAttached(answer: Attached): void {
    if (typeof answer === 'object') this.sendRetained(retainedFilterOf(answer.definition), answer.cursor);
  }

  sendRetained(filter: RetainedFilter, cursor?: string): void {
    if (this.state !== 'open') return;
    const { host, address, record } = this;
    this.feed ??= new RetainedFeed(
      host,
      mailboxTaker(host, address, record.id, () => this.creditLeft),
    );
    this.feed.add(filter, cursor);
  }

  awaitClient(): void {
    this.host.store.replays.awaitClient(this.address, this.record.id);
  }

  async withdraw(): Promise<void> {
    this.flow({ ...this.account.given, messages: 0 });
    await this.host.store.caughtUp(this.address);
  }

  held(tag: number): Delivery | undefined {
    return this.holdings.get(tag);
  }

  allHeld(): Delivery[] {
    return this.holdings.values();
  }

  async settle(deliveries: readonly Delivery[], settlement: Settlement): Promise<void> {
    if (this.presettled) return;
    // Its leaving returns all that it held. A recall could reach the store before that, and take it all for unseen.
    if (this.state === 'closed') {
      if (deliveries.length > 0) throw staleDelivery();
      return;
    }
    const outcome = this.outcomeFor(deliveries, settlement);
    const held = this.letGo(deliveries);
    const stored = this.host.store.consumers.settle(this.address, this.record.id, held, outcome);
    const done = outcome?.recall ? this.afterRecall(stored) : stored;
    this.advanceGroups(held, () => done);
    const stale = await done;
    if (outcome?.postpone) await restAfterPostponing(held);
    if (stale.length > 0 || held.length < deliveries.length) throw staleDelivery();
  }

  /** Tells how the store is to settle the deliveries. Returning them also stops their groups, to keep the order. */
  outcomeFor(deliveries: readonly Delivery[], asked: Settlement): ReturnOutcome | undefined {
    if (asked.kind === 'acknowledge') return undefined;
    const { count } = this.owner.refusals;
    const metTrouble = ({ tag }: Delivery): boolean => (this.holdings.get(tag)?.refusals ?? count) < count;
    const spared = asked.kind === 'retry' && this.sink.returnsWithoutCause && deliveries.some(metTrouble);
    const outcome = returnOutcome(spared ? { ...asked, kind: 'postpone' } : asked);
    return this.gate?.stopFor(deliveries) ? { ...outcome, recall: 'group' } : outcome;
  }

  committed(deliveries: readonly Delivery[]): void {
    this.advanceGroups(this.letGo(deliveries), () => this.afterRecall(Promise.resolve()));
  }

  /** Stops tracking the deliveries, and returns those that it held. */
  private letGo(deliveries: readonly Delivery[]): Delivery[] {
    this.gate?.observe(deliveries);
    if (this.account.stalled) this.flow(this.account.given);
    return this.takeAway(deliveries);
  }

  /** As `letGo`, where the client did not ask for it. So a consumer that has timed out still gets no more messages. */
  private takeAway(deliveries: readonly Delivery[]): Delivery[] {
    const held = this.holdings.takeAway(deliveries);
    this.gate?.remove(held);
    if (this.state === 'retired' && this.holdings.size === 0) this.discard();
    return held;
  }

  /** Groups that were stopped for a return go on only once `recall` is over. */
  private advanceGroups(finished: readonly Delivery[], recall: () => Promise<unknown>): void {
    const { gate } = this;
    if (!gate) return;
    if (finished.some((each) => gate.isReturning(each)))
      this.reopened = recall().then(() => gate.advance(finished), ignore);
    else gate.advance(finished);
  }

  extend(): void {
    this.holdings.extend(this.host.now());
  }

  markSeen(deliveries: readonly Delivery[]): void {
    for (const { tag } of deliveries) {
      const holding = this.holdings.get(tag);
      if (holding) holding.seen = true;
    }
    this.gate?.enlist(deliveries);
  }

  /**
   * Returns the messages that the application has seen, flagged as redelivered. Call it before the others go back
   * unflagged. The store applies it after any commit in flight, so it does nothing if that commit succeeds.
   */
  requeueSeen(): void {
    const seen = this.holdings.values().filter((holding) => holding.seen);
    if (seen.length > 0) this.settle(seen, { kind: 'requeue' }).catch(ignore);
  }

  async close(cause: LeavingCause): Promise<void> {
    if (this.state === 'closed') return;
    if (cause === 'unseen') this.requeueSeen();
    this.discard();
    await this.host.store.consumers.detach(this.address, this.record.id, cause);
  }

  async retire(keep: readonly Delivery[]): Promise<void> {
    if (keep.length === 0) return this.close('unseen');
    const kept = new Set(keep);
    await this.finishDelivering();
    await this.settle(
      this.allHeld().filter((delivery) => !kept.has(delivery)),
      { kind: 'release' },
    );
  }

  /** Takes no more messages. Those already on their way still reach the sink. */
  async finishDelivering(): Promise<void> {
    if (this.state !== 'open') return;
    this.state = 'retiring';
    this.scan?.remove(this);
    this.feed?.stop();
    const { store } = this.host;
    try {
      await Promise.all([store.consumers.detach(this.address, this.record.id), store.caughtUp(this.address)]);
    } finally {
      if (this.state === 'retiring') this.state = 'retired';
    }
  }

  /** Takes over the deliveries that a client kept when it resumed. It can settle them, and is given no others. */
  inherit(deliveries: readonly Pick<Delivery, 'tag' | 'ref'>[]): void {
    const unknown = { group: undefined, refusals: 0, deliveryCount: 1, expiresAt: 0, deadLetter: undefined };
    this.state = 'retired';
    for (const { tag, ref } of deliveries)
      if (!this.holdings.get(tag)) this.holdings.add(tag, { ...unknown, ref, tag, since: this.host.now(), seen: true });
  }

  /** Forgets the consumer on this node, without telling the store. */
  discard(): void {
    this.state = 'closed';
    this.holdings.takeAway(this.allHeld());
    this.gate?.clear();
    this.scan?.remove(this);
    this.feed?.stop();
    this.owner.registry.byId.delete(this.record.id);
    this.owner.forget(this);
  }

  onDelivered(deliveries: readonly StoredDelivery[]): void {
    const [since, refusals] = [this.host.now(), this.owner.refusals.count];
    for (const { ref, group, deliveryCount, expiresAt, deadLetter, notes, retention, envelope } of deliveries) {
      const tag = this.account.charge(envelope.length);
      if (this.state === 'closed') continue;
      const holding = {
        ref,
        group,
        tag,
        deliveryCount,
        expiresAt,
        deadLetter,
        notes,
        retention,
        since,
        seen: false,
        refusals,
      };
      if (!this.presettled) this.holdings.add(tag, holding);
      if (this.gate) this.gate.offer(holding, envelope);
      else this.sink.deliver(holding, envelope);
    }
    this.account.fitWindow(deliveries.at(-1)?.envelope.length ?? 0);
    if (this.account.isWindowHalfUsed && !this.owner.congested) this.pushCredit();
  }

  onMissed(count: number, bytes: number): void {
    this.account.skip(count, bytes);
    this.pushCredit();
  }

  /** A recall may come in parts. It is applied whole, or a group could go on with a message of a later part. */
  onRecalled(keys: readonly MessageKey[], more: boolean): void {
    const all = this.recalling ?? new Set();
    for (const key of keys) all.add(key);
    this.recalling = more ? all : undefined;
    if (more || all.size === 0) return;
    const recalled = this.allHeld().filter(({ ref }) => all.has(ref.key));
    const sent = recalled.filter((each) => !this.gate?.isWaiting(each));
    this.takeAway(recalled);
    if (sent.length > 0 || !this.gate) this.sink.revoked?.(sent, 'recalled');
    this.gate?.advance(sent);
    if (sent.length < recalled.length) this.pushCredit();
  }

  /** For a consumer that the store has already let go of. */
  end(error: PenstockError): void {
    this.discard();
    this.sink.ended(error);
  }

  /** Returns what has been held since before `deadline`. Only the oldest is blamed: the rest waited behind it. */
  timeOut(deadline: number): void {
    const overdue = this.holdings.overdue(deadline, this.host.now());
    if (overdue.length === 0 || this.record.leaseMs) return;
    this.gate?.stopFor(overdue);
    const taken = this.takeAway(overdue);
    this.account.stalled = true;
    this.pushCredit();
    const returned = { seen: true, disown: true, recall: 'seen-group' } as const;
    const blamed = { ...returned, attempt: true, reason: 'it was not acknowledged in time' };
    const giveBack = (deliveries: Delivery[], outcome: ReturnOutcome): void => {
      if (deliveries.length > 0)
        this.host.store.consumers.settle(this.address, this.record.id, deliveries, outcome).catch(ignore);
    };
    giveBack(taken.slice(0, 1), blamed);
    giveBack(taken.slice(1), returned);
    this.sink.revoked?.(taken, 'timeout');
    this.advanceGroups(taken, () => this.afterRecall(Promise.resolve()));
  }

  /** Also waits for the recall. Otherwise the client could use a message that is about to go back unflagged. */
  private async afterRecall<Result>(stored: Promise<Result>): Promise<Result> {
    try {
      return (await Promise.all([stored, this.host.store.consumers.recalled(this.address, this.record.id)]))[0];
    } catch (cause) {
      const problem = `Prefetched messages could not be recalled: ${messageOf(cause)}`;
      this.owner.dismiss(new PenstockError('CONNECTION_LOST', problem, { cause }));
      throw cause;
    }
  }
}
