import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { encodeEnvelope, LAST_OF_GROUP, queue, topic } from '#model';
import { AT_ONCE } from '../../libs/store/src/codec/at-once.js';
import { numbered } from '../store/numbered.js';
import { leftoverKeys } from '../support/fixture.js';
import { PARTITIONS } from '../support/processes.js';
import { BrokerModel } from './broker-model.js';
import { collectAll, goCold } from './cold.js';
import { compareContents, expectedFigures, expectedHeaders, figuresIn, headersIn, reportsFrom } from './contents.js';
import { DEALING_CHECKS, deliveriesOwed, faultsOfDelivery } from './dealing.js';
import { DESTINATIONS, MAILBOXES, REDELIVERY, selectorFor, waitMs } from './settings.js';

/** What an operation returns where it found nothing to act on, so that there is nothing new to compare. */
export const IDLE = Symbol('idle');

const USUALLY_AT_ONCE = { ...AT_ONCE };
const RULES = ['queue', 'topic'].map((kind) => ({ kind, pattern: '#', settings: REDELIVERY }));
/** Patience is counted in calls that bring nothing, so it grows on a busy machine. It outlasts the store's timers. */
const [IDLE_ROUNDS, IDLE_PAUSE_MS] = [100, 20];

function sourceOf({ mailbox: name, colour, preAcknowledged, disposeAfterDays }) {
  const { kind, topic: pattern, colour: subscribed } = MAILBOXES[name];
  const acknowledge = preAcknowledged ? 'pre' : 'explicit';
  const disposeAfterMs = waitMs(disposeAfterDays);
  if (kind === 'queue') return { destination: queue(name), selector: selectorFor(colour), acknowledge, disposeAfterMs };
  const subscription = { name, shared: true, durable: kind === 'subscription' };
  return { destination: topic(pattern), selector: selectorFor(subscribed), subscription, acknowledge };
}

/** One scenario, applied to the real store and to the model. */
export class Run {
  /** The open consumers, by their index in the set-up. */
  consumers = new Map();
  /** Set by a step whose messages become ready over several calls, so that only groups are sure of their order. */
  gradual = false;
  /** The latest sends, for as long as the store must recognise a repeat. */
  repeatable;
  /** Set once the model cannot know what the store should hold, after which no step is taken. */
  isOver = false;
  private arrivals = [];
  private lastNumber = 0;
  private steps = 0;

  constructor(
    readonly nodes,
    readonly setUp,
  ) {
    this.model = new BrokerModel(setUp.settings);
    this.rules = [...RULES, { kind: 'subscription', pattern: 'live', settings: setUp.settings.live }];
  }

  async open() {
    Object.assign(AT_ONCE, USUALLY_AT_ONCE, this.setUp.atOnce);
    await Promise.all(this.nodes.all.map((node) => node.connect()));
    const { administration } = this.nodes.all[0];
    await Promise.all(this.rules.map((rule) => administration.setRule(rule)));
    for (const mailbox of this.model.mailboxes.values()) await this.declare(mailbox);
  }

  async declare({ name, settings }) {
    const [{ administration }, { kind, topic, colour }] = [this.nodes.all[0], MAILBOXES[name]];
    if (kind === 'queue') return administration.declareQueue(name, settings);
    return administration.declareSubscription({ name, topic, selector: selectorFor(colour), shared: true, settings });
  }

  /** Deletes everything, after which no key may be left. */
  async close() {
    const { administration } = this.nodes.all[0];
    await Promise.all([...this.consumers.values()].map(({ real }) => real.close('unseen')));
    for (const { mailbox } of await reportsFrom(this.nodes.all[0])) await administration.delete(mailbox);
    await Promise.all(this.rules.map((rule) => administration.deleteRule(rule)));
    await Promise.all(this.nodes.all.map(({ connection }) => connection.close('unseen')));
    if (this.setUp.cold) expect(await collectAll(this.nodes)).toEqual([]);
    let left = await leftoverKeys(this.nodes);
    for (let round = 0; left.length > 0 && round < IDLE_ROUNDS; round++) {
      await this.nodes.sweep();
      await sleep(IDLE_PAUSE_MS);
      left = await leftoverKeys(this.nodes);
    }
    expect(left).toEqual([]);
  }

  /** The consumer that the set-up has at this index, opened if it is not. */
  async consumer(index) {
    if (this.consumers.has(index)) return this.consumers.get(index);
    const plan = this.setUp.consumers[index];
    const consumer = {
      name: `consumer ${index}`,
      node: this.nodes.all[plan.node],
      colour: MAILBOXES[plan.mailbox].kind === 'queue' ? plan.colour : undefined,
      preAcknowledged: plan.preAcknowledged,
      credit: 0,
      received: 0,
      taken: 0,
    };
    const deliver = (delivery, envelope) => this.arrivals.push({ consumer, delivery, envelope });
    const ended = ({ code }) => (consumer.endedWith = code);
    consumer.real = await consumer.node.connection.createConsumer(sourceOf(plan), { deliver, ended });
    this.model.attach(consumer, plan.mailbox, plan.disposeAfterDays);
    this.consumers.set(index, consumer);
    return consumer;
  }

  /** The sends of a burst, each with its `request`. The shapes take turns, `stretch` messages at a time. */
  compose(node, { to, count, stretch, shapes }) {
    if (!this.model.mailboxes.has(DESTINATIONS[to].reaches[0])) return [];
    // A burst that spans partitions, and is refused in part, is stored one message at a time.
    this.gradual ||= PARTITIONS > 1;
    const since = node.connection.host.now();
    return Array.from({ length: count }, (_, index) => {
      const { size, ttlDays, delayDays, ...traits } = shapes[Math.floor(index / stretch) % shapes.length];
      const content = { ...traits, number: ++this.lastNumber };
      const { number, priority, groupId, colour, persistent, closes } = content;
      // Neighbours expire at slightly different times, as they do when clients send them.
      const times = { since, ttlMs: ttlDays && waitMs(ttlDays) + (index % 3), delayMs: waitMs(delayDays) };
      const request = numbered(DESTINATIONS[to].destination, number, { size, priority, groupId, ...times });
      request.envelope.properties.set('colour', { type: 'string', value: colour });
      request.envelope.persistent = persistent;
      if (closes) request.envelope.groupSequence = LAST_OF_GROUP;
      const bytes = encodeEnvelope({ ...request.envelope, deliveryTime: delayDays ? since : undefined }).length;
      return { to, content, bytes, ttlDays, delayDays, expiresAt: times.ttlMs && since + times.ttlMs, request };
    });
  }

  async whileFull(act) {
    await this.nodes.limitMemory(1);
    this.model.storeFull = true;
    const result = await act();
    this.model.storeFull = false;
    await this.nodes.limitMemory(0);
    return result;
  }

  async step(act) {
    if (this.isOver) return;
    this.model.beginStep();
    this.gradual = false;
    for (const node of this.nodes.all) node.wasPassedOver = false;
    if ((await act()) === IDLE) return;
    await this.dropTooSlow();
    this.isOver = await this.mayHaveDiscardedMore();
    if (this.isOver) return;
    const observer = this.nodes.all[++this.steps % this.nodes.all.length];
    const { dealt, reports } = await this.comeToRest(observer);
    const mailboxes = [...this.model.mailboxes.values()];
    await this.nodes.hearWhoWasPassedOver();
    for (const mailbox of mailboxes) {
      const step = { dealt: dealt.filter(({ consumer }) => consumer.mailbox === mailbox), gradual: this.gradual };
      expect(DEALING_CHECKS.flatMap((check) => [...check(mailbox, step)])).toEqual([]);
    }
    const expected = expectedFigures(this.model);
    expect(figuresIn(reports, expected)).toEqual(expected);
    for (const consumer of this.consumers.values()) {
      const tags = consumer.mailbox.heldBy(consumer).map(({ delivery }) => delivery.tag);
      expect(consumer.real.allHeld().map(({ tag }) => tag)).toEqual(tags.sort((a, b) => a - b));
    }
    if (this.setUp.cold) await goCold(this, this.setUp.cold);
    const reportOn = ({ name }) => reports.find(({ mailbox }) => mailbox.name === name);
    const used = mailboxes.filter(({ counts }) => counts.sent > 0);
    await Promise.all(used.map((mailbox) => compareContents(observer, mailbox, reportOn(mailbox))));
  }

  /** A busy machine can make any node seem silent, and a mailbox then discards what its consumers would have taken. */
  private async mayHaveDiscardedMore() {
    const discarding = [...this.model.mailboxes.values()].filter(({ discards, grown }) => discards && grown);
    if (discarding.length > 0) await this.nodes.hearWhoWasPassedOver();
    return discarding.some(({ consumers }) => [...consumers].some(({ node }) => node.wasPassedOver));
  }

  /** Nobody else may have been ended. */
  private async dropTooSlow() {
    await this.nodes.caughtUp();
    const tooSlow = this.model.tooSlow.splice(0);
    for (const [index, consumer] of this.consumers) {
      expect(consumer.endedWith).toBe(tooSlow.includes(consumer) ? 'SLOW_CONSUMER' : undefined);
      if (consumer.endedWith) this.consumers.delete(index);
    }
  }

  /** Waits until the store has done what the model expects and delivers no more, or until patience ends. */
  private async comeToRest(observer) {
    const dealt = [];
    for (let idleRounds = 0; ;) {
      await this.nodes.caughtUp();
      dealt.push(...this.takeArrivals());
      for (const mailbox of this.model.mailboxes.values()) mailbox.discardOverflow();
      const owing = [...this.model.mailboxes.values()].some((mailbox) => !deliveriesOwed(mailbox).next().done);
      // Draining any sooner would hide a store that forgets to deliver unasked.
      const selective = [...this.consumers.values()].filter(({ colour, credit }) => colour && credit > 0);
      if (!owing) await Promise.all(selective.map(({ real }) => real.drain()));
      await this.nodes.caughtUp();
      const [reports, expected] = [await reportsFrom(observer), expectedFigures(this.model)];
      if (this.arrivals.length > 0) continue;
      const done = !owing && isDeepStrictEqual(figuresIn(reports, expected), expected);
      if (done || ++idleRounds > IDLE_ROUNDS) return { dealt, reports };
      if (idleRounds > 2) await sleep(IDLE_PAUSE_MS);
    }
  }

  private takeArrivals() {
    return this.arrivals.splice(0).map(({ consumer, delivery, envelope }) => {
      const [{ mailbox }, headers] = [consumer, headersIn(envelope, delivery)];
      const message = mailbox.messages.find(({ label }) => label === headers.label);
      if (!message) throw new Error(`${consumer.name} got ${headers.label}, which ${mailbox.name} does not hold`);
      expect([...faultsOfDelivery(consumer, message)]).toEqual([]);
      expect({ ...headers, tag: delivery.tag }).toEqual({ ...expectedHeaders(message), tag: ++consumer.received });
      const free = mailbox.isFree(message);
      mailbox.handOut(Object.assign(message, { delivery, bytes: envelope.length }), consumer);
      return { consumer, message, free };
    });
  }
}
