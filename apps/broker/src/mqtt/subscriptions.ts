import type { ISubscribePacket, ISubscription } from 'mqtt-packet';
import { checkPathFilter, joinGroup, leaveGroup, openMailbox, permitFilter, refilter } from '#engine';
import { sendRetained, subscribePlainly, type Consumer, type ConsumerSink, type Delivery, type Session } from '#engine';
import { isQueue } from '#model';
import type { PathFilter } from '#store';
import { isShared, targetOf, type Target } from './addresses.js';
import { Feed } from './feed.js';
import { FilterSet, pathOf, termsFor, usesMailbox, type Options, type Subscription } from './filter-set.js';
import type { Outgoing } from './message-output.js';
import type { Outflow } from './outflow.js';
import { protocolError, REASON, subscribeRefusal } from './reasons.js';

/** The notes of a session's subscriptions, by filter. */
const SUBSCRIBED = 'subscribed:';
const [RETAINED_ALWAYS, RETAINED_IF_NEW] = [0, 1];
/** A message that may have been sent is finished even after its filter has gone. */
const UNSUBSCRIBED: readonly Options[] = [{ qos: 1 }];

export interface Granted {
  readonly codes: number[];
  /** The first refusal. */
  readonly problem: unknown;
}

/** Makes and ends a session's subscriptions. Its caller makes one change at a time. */
export class Subscriptions {
  readonly filters: FilterSet;
  private mailbox: Feed | undefined;
  private nextRefilter: { readonly added: PathFilter[]; readonly done: Promise<void> } | undefined;
  private lastRefilter: Promise<unknown> | undefined;
  private serial = 0;

  constructor(
    private readonly session: Session,
    private readonly outflow: Outflow,
  ) {
    this.filters = new FilterSet(session.connection.id);
  }

  get feeds(): Feed[] {
    return [this.mailbox, ...Array.from(this.filters.byText.values(), ({ feed }) => feed)].filter((feed) => !!feed);
  }

  /** Makes again those that the session had. They get nothing until their feeds flow. */
  async restore(notes: ReadonlyMap<string, unknown>): Promise<void> {
    for (const [note, options] of notes) {
      if (!note.startsWith(SUBSCRIBED)) continue;
      const text = note.slice(SUBSCRIBED.length);
      const target = this.targetOf(text);
      this.filters.put(text, { ...(options as Options), text, target, serial: ++this.serial, active: true });
    }
    const apart = [...this.filters.byText.values()].filter((each) => !usesMailbox(each));
    await Promise.all([
      this.session.notes && this.openMailbox(this.filters.mailboxFilters),
      ...apart.map(async (each) => (each.feed = await this.openFeed(each, false))),
    ]);
  }

  /** Resolves once the mailbox has given all that is ready, as far as the client's window goes. */
  async drainMailbox(): Promise<void> {
    await this.mailbox?.consumer.drain();
  }

  async subscribe({ subscriptions, properties }: ISubscribePacket): Promise<Granted> {
    if (subscriptions.some(({ topic, nl }) => nl && isShared(topic))) {
      throw protocolError('A shared subscription cannot have the option No Local');
    }
    const latest = new Map<string, Promise<unknown>>();
    const outcomes = await Promise.allSettled(
      subscriptions.map((request) => {
        const add = (): Promise<number> => this.add(request, properties?.subscriptionIdentifier);
        const added = latest.get(request.topic)?.then(add, add) ?? add();
        latest.set(request.topic, added);
        return added;
      }),
    );
    let problem: unknown;
    const codes = outcomes.map((outcome) => {
      if (outcome.status === 'fulfilled') return outcome.value;
      const code = subscribeRefusal(outcome.reason);
      if (code === undefined) throw outcome.reason;
      problem ??= outcome.reason;
      return code;
    });
    return { codes, problem };
  }

  unsubscribe(texts: readonly string[]): Promise<number[]> {
    return Promise.all(
      texts.map(async (text) => {
        const subscription = this.filters.byText.get(text);
        if (!subscription) return REASON.noSubscription;
        this.filters.put(text, undefined);
        await this.end(subscription);
        await this.note(text, undefined);
        return REASON.success;
      }),
    );
  }

  /** Resolves with the QoS that is granted. */
  private async add(request: ISubscription, id: number | undefined): Promise<number> {
    const { topic: text, rh = RETAINED_ALWAYS } = request;
    const earlier = this.filters.byText.get(text);
    const next = this.plan(request, id, earlier);
    const keepsFeed = earlier?.feed && !usesMailbox(next) && !earlier.narrow === !next.narrow;
    if (keepsFeed && !earlier.noLocal === !next.noLocal) next.feed = earlier.feed;
    await this.note(text, next);
    try {
      this.filters.put(text, next);
      if (usesMailbox(next)) await this.refilter(pathOf(next));
      else next.feed ??= await this.openFeed(next, !earlier);
    } catch (error) {
      this.filters.put(text, earlier);
      await this.note(text, earlier);
      throw error;
    }
    next.active = true;
    next.feed?.flow();
    if (earlier?.feed && earlier.feed !== next.feed) await this.closeFeed(earlier.feed);
    else if (earlier && usesMailbox(earlier) && !usesMailbox(next)) await this.refilter();
    if (next.target.kind === 'filter' && (rh === RETAINED_ALWAYS || (rh === RETAINED_IF_NEW && !earlier))) {
      sendRetained(this.session, ((next.feed ?? this.mailbox) as Feed).consumer, pathOf(next));
    }
    return next.qos;
  }

  private plan(request: ISubscription, id: number | undefined, earlier: Subscription | undefined): Subscription {
    const { topic: text, nl, rap: keepsRetain } = request;
    const { connection, notes } = this.session;
    const target = this.targetOf(text);
    let [qos, narrow, noLocal]: [Options['qos'], boolean | undefined, boolean | undefined] = [request.qos, false, nl];
    if (target.kind !== 'destination') {
      checkPathFilter(target.filter);
      ({ narrow } = permitFilter(connection.access, target.filter));
    } else if (isQueue(connection.host.catalog.mounts.resolve(target).destination)) {
      noLocal = false;
    } else if (notes) {
      // A provider's topic is read only while the client is there, which a higher QoS would hide.
      qos = 0;
    }
    const active = earlier !== undefined && usesMailbox(earlier) === usesMailbox({ ...earlier, qos });
    return { text, target, qos, narrow, noLocal, keepsRetain, id, active, serial: earlier?.serial ?? ++this.serial };
  }

  private targetOf(text: string): Target {
    const { mounts } = this.session.connection.host.catalog;
    return targetOf(text, (name) => mounts.over({ kind: 'topic', name }) !== undefined);
  }

  private note(text: string, subscription: Subscription | undefined): Promise<void> | undefined {
    const { notes } = this.session;
    if (!subscription) return notes?.remove(SUBSCRIBED + text);
    const { qos, narrow, noLocal, keepsRetain, id } = subscription;
    return notes?.set(SUBSCRIBED + text, { qos, narrow, noLocal, keepsRetain, id } satisfies Options);
  }

  private async end({ feed, target }: Subscription): Promise<void> {
    if (!feed) return this.refilter();
    if (target.kind === 'group') await leaveGroup(this.session, feed.consumer);
    await this.closeFeed(feed);
  }

  /** What the client has been sent can still be acknowledged, and the rest goes back. */
  private closeFeed(feed: Feed): Promise<void> {
    feed.flush();
    feed.closed = true;
    return feed.consumer.retire(this.outflow.flights.deliveriesOf(feed));
  }

  private openFeed(subscription: Subscription, isNew: boolean): Promise<Feed> {
    const [{ session }, { text, target, noLocal }] = [this, subscription];
    const create = (sink: ConsumerSink): Promise<Consumer> => {
      if (target.kind === 'filter') return subscribePlainly(session, pathOf(subscription), sink);
      if (target.kind === 'group') return joinGroup(session, target.name, pathOf(subscription), sink, isNew);
      return session.connection.createConsumer(
        { destination: target.destination, noLocal, acknowledge: 'explicit' },
        sink,
      );
    };
    const take = (feed: Feed, delivery: Delivery, message: Outgoing): void => {
      const terms = this.filters.termsThrough(this.filters.byText.get(text) ?? subscription, message, delivery);
      if (terms) this.outflow.add(feed, delivery, message, terms);
    };
    const isShared = target.kind === 'group' || (target.kind === 'destination' && isQueue(target.destination));
    return new Feed(this.outflow, take, isShared).open(create);
  }

  private async openMailbox(filters: readonly PathFilter[]): Promise<Feed> {
    const take = (feed: Feed, delivery: Delivery, message: Outgoing): void => {
      const matches = this.filters.matching(message);
      if (matches.length === 0 && delivery.deliveryCount === 1) return feed.finish(delivery);
      this.outflow.add(feed, delivery, message, termsFor(matches[0] ? matches : UNSUBSCRIBED, message, delivery));
    };
    return (this.mailbox = await new Feed(this.outflow, take).open((sink) => openMailbox(this.session, filters, sink)));
  }

  /** Gives the mailbox the filters as they will be at the end of this tick, so a packet's filters share one change. */
  private refilter(added?: PathFilter): Promise<void> {
    if (!this.nextRefilter) {
      const all: PathFilter[] = [];
      const done = Promise.allSettled([this.lastRefilter, new Promise((go) => process.nextTick(go))]).then(async () => {
        this.nextRefilter = undefined;
        const filters = this.filters.mailboxFilters;
        if (!this.mailbox) (await this.openMailbox([])).flow();
        await refilter(this.session, (this.mailbox as Feed).consumer, filters, all);
      });
      [this.nextRefilter, this.lastRefilter] = [{ added: all, done }, done];
    }
    if (added) this.nextRefilter.added.push(added);
    return this.nextRefilter.done;
  }
}
