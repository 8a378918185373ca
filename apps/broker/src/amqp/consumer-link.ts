import { symbolMap, type Ending, type LinkFields, type Sender, type SenderHandler } from '#amqp';
import { deadLetterCopy, type Connection, type Consumer, type ConsumerOptions } from '#engine';
import type { ConsumerSink, Delivery } from '#engine';
import { Fifo, ignore, messageOf, type PenstockError } from '#model';
import type { Client } from './client.js';
import type { DepartingConsumer } from './departure.js';
import type { DynamicNode } from './dynamic-nodes.js';
import { rethrowAsAmqp } from './errors.js';
import { payloadsFor, tooLargeFor, type PayloadOf } from './outgoing.js';
import { Pace } from './pace.js';
import { Settler } from './settler.js';
import { consume } from './subscriptions.js';

export interface Consumption {
  readonly connection: Connection;
  readonly options: ConsumerOptions;
  /** Present if the link made its destination. */
  readonly node: DynamicNode | undefined;
}

/** Whether its messages wait for the client to come back through another node. */
const outlivesConnection = ({ destination, subscription }: ConsumerOptions): boolean =>
  destination.kind === 'queue' || subscription?.durable === true;

function withStart(reply: LinkFields, { start }: Consumer): LinkFields {
  if (!start) return reply;
  const notice = start.notice && { 'penstock:notice': start.notice };
  return { ...reply, properties: symbolMap({ 'penstock:started-at': start.at, ...notice }) };
}

/** A link on which the client consumes from a queue or a topic. */
export class ConsumerLink implements SenderHandler, ConsumerSink, DepartingConsumer {
  readonly keepsUnsettled: boolean;
  readonly returnsWithoutCause = true;
  private readonly payloadOf: PayloadOf;
  /** Qpid JMS accepts a message in its transaction as the application takes it, which shows the application's pace. */
  private readonly pace: Pace | undefined;
  /** Whether the pace, and not the link's credit, set the latest limit. */
  private paced = false;
  private consumer!: Consumer;
  private settler!: Settler;
  /** Messages that were already on their way from the store when the client lowered its credit. */
  private readonly early = new Fifo<{ delivery: Delivery; payload: Uint8Array }>();
  /** How many deliveries were sent to the client, or dead-lettered in place of that. */
  private passed = 0;
  /** Counts the client's flows, so that a drain notices a later one. */
  private flows = 0;
  private draining = false;
  /** Set once the node is stopping, and resolves when nothing more is on its way from the store. */
  private stopped: Promise<void> | undefined;
  private readonly resume = (): void => this.flowed();
  private readonly giveUp = (error: unknown): void => void this.link.fail(this.client.refusal(error));

  private constructor(
    private readonly link: Sender,
    private readonly client: Client,
    private readonly consumption: Consumption,
  ) {
    // Qpid JMS settles all that the application saw before it detaches, so its prefetch can go back at once.
    this.keepsUnsettled = !client.isQpidJms && !consumption.node?.endsOnDetach;
    this.payloadOf = payloadsFor(client, consumption.options.destination);
    const transacted = client.isQpidJms && client.transactions.isTransacted(link.session);
    this.pace = transacted && outlivesConnection(consumption.options) ? new Pace() : undefined;
  }

  static async attach(link: Sender, client: Client, consumption: Consumption, reply: LinkFields): Promise<void> {
    const self = new ConsumerLink(link, client, consumption);
    self.consumer = await consume(consumption.connection, consumption.options, self, client.logger);
    self.settler = new Settler(link, client, self.consumer, () => self.taken());
    if (!link.active) return self.detached({ cause: 'detach' });
    client.departure.consumers.add(self);
    if (client.departure.begun) self.stopDeliveries();
    link.attach(withStart(reply, self.consumer), self);
    self.flowed();
  }

  get settlesOneByOne(): boolean {
    return !this.client.isQpidJms;
  }

  /** A JMS session may acknowledge many messages at once, and its link does not say whether it will. */
  get maySettleInBatches(): boolean {
    return this.client.isQpidJms;
  }

  get hasWorkAhead(): boolean {
    const transacted = this.client.transactions.isTransacted(this.link.session);
    return transacted && this.stopped !== undefined && this.settler.awaitedCount > 0;
  }

  flowed(): void {
    this.flows++;
    this.client.onRelief.delete(this.resume);
    this.settler.flush();
    // After a pause of this node, another consumer may have had the messages that wait here.
    const { store } = this.consumption.connection.host;
    const address = this.consumer?.address;
    if (this.early.length > 0 && !store.leaseRuns(address))
      return void store.caughtUp(address).then(this.resume, this.giveUp);
    for (let next; this.link.credit > 0 && (next = this.early.shift());) this.send(next.delivery, next.payload);
    this.grant();
    this.reviewDrain();
  }

  stopDeliveries(): void {
    if (outlivesConnection(this.consumption.options)) this.stopped = this.consumer.withdraw().catch(ignore);
  }

  /**
   * A stopping node leaves an idle consumer's drain unanswered. The client then waits inside its receive call, and
   * repeats that on another node, where an answer would have led to a commit that the close could interrupt.
   */
  reviewDrain(): void {
    const { link, client } = this;
    if (!link.draining || this.draining || (link.credit > 0 && this.early.length > 0)) return;
    if (this.stopped && this.settler.awaitedCount === 0 && !client.transactions.busyOn(link.session)) return;
    this.drain().catch(this.giveUp);
  }

  deliver(delivery: Delivery, envelope: Uint8Array): void {
    // The link is closing, and the consumer will give this back with the rest.
    if (!this.link.active) return;
    let payload: Uint8Array;
    try {
      payload = this.payloadOf(envelope, delivery);
    } catch (error) {
      // A native client can store a body that cannot be read, such as a damaged map.
      if (!this.consumer.hasMailbox) return this.giveUp(error);
      return this.deadLetter(delivery, envelope, `it cannot be put in AMQP's terms: ${messageOf(error)}`);
    }
    const tooLarge = tooLargeFor(this.link, payload);
    // Ending the link would return no pre-acknowledged message, and would lose those behind this one too.
    if (tooLarge && this.consumer.presettled && this.consumer.hasMailbox) {
      this.deadLetter(delivery, envelope, `its ${payload.length} bytes are over an AMQP link's max-message-size`);
    } else if (tooLarge) void this.link.fail(tooLarge);
    else if (this.link.credit > 0 && this.early.length === 0) this.send(delivery, payload);
    else this.early.push({ delivery, payload });
  }

  revoked(): void {
    this.settler.giveBack().catch(ignore);
  }

  ended(error: PenstockError): void {
    const suspended = !this.link.active && this.link.unsettledIds.size > 0;
    this.unregister();
    this.link.detach({ error: this.client.refusal(error) });
    if (suspended) this.settler.giveBack().catch(ignore);
  }

  async detached(ending: Ending): Promise<void> {
    this.unregister();
    this.settler.flush();
    if (ending.cause !== 'lost') await this.leave(ending).catch(rethrowAsAmqp);
  }

  private unregister(): void {
    this.client.onRelief.delete(this.resume);
    this.client.departure.consumers.delete(this);
  }

  private async leave(ending: Ending): Promise<void> {
    const { connection, options, node } = this.consumption;
    await this.settler.leave();
    if (node) await this.client.nodes.linkEnded(this.link, node, ending);
    // A client that closes its link over an error has not asked for the subscription to be deleted.
    const forGood = ending.closed === true && !ending.error;
    if (forGood && options.subscription?.durable) await connection.unsubscribe(options.subscription.name);
  }

  private send(delivery: Delivery, payload: Uint8Array): void {
    this.passed++;
    this.link.send(payload, this.consumer.presettled ? undefined : this.settler.expect(delivery));
  }

  private grant(): void {
    const { passed, link } = this;
    if (this.stopped) return;
    const room = this.pace ? Math.max(this.pace.window - this.settler.awaitedCount, 0) : Infinity;
    this.paced = room < link.credit;
    const messages = passed + Math.min(link.credit, room);
    this.consumer.flow({ messages, bytes: Number.MAX_SAFE_INTEGER, taken: passed });
  }

  private taken(): void {
    this.pace?.noteTaken();
    if (this.paced && this.link.active) this.grant();
  }

  /** Answers only once nothing more can come, since an early answer reads as an empty queue. */
  private async drain(): Promise<void> {
    const { link, consumer, flows } = this;
    if (link.credit > 0 && this.consumption.connection.congested) return void this.client.onRelief.add(this.resume);
    this.draining = true;
    if (link.credit > 0) await (this.stopped ?? consumer.drain());
    if (link.credit > 0 && flows === this.flows) await (this.stopped ?? consumer.withdraw());
    if (this.stopped) this.client.departure.noteActivity();
    this.draining = false;
    if (!link.active) return;
    if (flows === this.flows) link.drained();
    else this.flowed();
  }

  /** A pre-acknowledged message has left its mailbox, so the node's copy is stored. */
  private deadLetter(delivery: Delivery, envelope: Uint8Array, reason: string): void {
    const { consumer } = this;
    const { host } = this.consumption.connection;
    if (consumer.presettled) deadLetterCopy(host, envelope, reason, consumer.address).catch(this.giveUp);
    else consumer.settle([delivery], { kind: 'dead-letter', reason }).catch(ignore);
    this.passed++;
    this.flowed();
  }
}
