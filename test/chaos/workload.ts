import { setTimeout as sleep } from 'node:timers/promises';
import { connect, queue, topic, type Connection, type Consumer, type Message, type Producer } from '#client';
import type { AcknowledgeMode, SendOptions, Session } from '#client';
import { hasCode, ignore, toPenstockError } from '#model';
import { eventually, range } from '../support/fixture.js';
import type { Outcome, Receipt, Send } from './history.js';
import type { Pace, Rate } from './pace.js';
import { bodyOf, BULK, fails, selectorOf, type Reader, type Recorder } from './recorder.js';
import { stretched } from '../support/stretch.js';

const STEADY = { perSurge: 120, perBeat: 4, wave: 40 };
/** How many waves of sends a producer has in flight. */
const WAVES = 2;
const BULK_WAVE = 2000;
/** Less than a surge, which therefore leaves a backlog. */
const PREFETCH = 20;
const GROUPS = 24;
const COLOURS = 4;
const PAUSE_MS = stretched(200);
const AUDIT = topic('audit');

/**
 * Applications that use the native client as real ones do:
 *   jobs      sent, some delayed, and repeated where the outcome is unknown; competing consumers
 *   grouped   message groups; competing consumers
 *   orders    moved by transactions, each to the queue `shipped` and a durable subscription `audit`
 *   picked    of four colours, one of which is selected here and the others over the other protocols
 *   bulk      small messages with thousands in flight; competing consumers
 */
export class Workload {
  private readonly connections: Connection[] = [];
  private readonly producing: Promise<void>[] = [];
  private readonly relaying: Promise<void>[] = [];
  private stopped = false;

  constructor(
    private readonly nodes: readonly string[],
    private readonly pace: Pace,
    private readonly record: Recorder,
  ) {}

  async start(bulkPerSurge: number): Promise<void> {
    for (const from of ['jobs', 'jobs', 'grouped', 'grouped', 'shipped', 'audit', 'audit', BULK, BULK])
      await this.listen({ name: from, from });
    await this.listen({ name: 'picked', from: 'picked', colour: 0 });
    for (const clientId of ['relay-1', 'relay-2']) await this.startRelay(clientId);
    await this.produce('jobs', STEADY, (id) => ({ delayMs: id % 50 === 0 ? id % 400 : 0, priority: 4 + (id % 2) }));
    await this.produce('grouped', STEADY, (id) => ({ groupId: `group-${id % GROUPS}` }));
    await this.produce('orders', STEADY, () => ({}));
    await this.produce('picked', STEADY, (id) => ({ properties: { colour: id % COLOURS } }));
    await this.produce(BULK, { ...STEADY, perSurge: bulkPerSurge, wave: BULK_WAVE }, () => ({}));
  }

  /** Resolves once the pace has ended, and every send has its outcome. */
  async produced(): Promise<void> {
    await Promise.all(this.producing);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(this.connections.map((connection) => connection.close()));
    await Promise.all([...this.producing, ...this.relaying]);
  }

  /** Connections start on different nodes. The timeouts are so short that a busy machine can fail a first try. */
  async openSession(acknowledge: AcknowledgeMode, clientId?: string): Promise<Session> {
    const first = this.connections.length % this.nodes.length;
    const nodes = [...this.nodes.slice(first), ...this.nodes.slice(0, first)];
    const options = {
      clientId,
      randomize: false,
      connectTimeoutMs: stretched(3000),
      requestTimeoutMs: stretched(8000),
    };
    const connection = await eventually(() => connect(nodes, options));
    connection.on('error', ({ code }) => this.record.error(code));
    this.connections.push(connection);
    return connection.createSession({ acknowledge });
  }

  private async produce(to: string, rate: Rate & { wave: number }, optionsFor: (id: number) => SendOptions) {
    const producer = (await this.openSession('auto', `${to}-producer`)).createProducer(queue(to));
    const tap = this.pace.tap(rate);
    const sendOne = (): Promise<Outcome> => {
      const options = optionsFor(this.record.nextId);
      const send = this.record.send(to, { group: options.groupId, colour: options.properties?.['colour'] as number });
      return this.send(producer, send, options);
    };
    const lane = async (): Promise<void> => {
      for (let count; (count = await tap(rate.wave));) {
        // New messages take the place of those that were refused.
        for (; this.pace.producing; await sleep(PAUSE_MS)) {
          count = (await Promise.all(range(count).map(sendOne))).filter((outcome) => outcome === 'refused').length;
          if (count === 0) break;
        }
      }
    };
    this.producing.push(...range(WAVES).map(lane));
  }

  private async send(producer: Producer, send: Send, options: SendOptions): Promise<Outcome> {
    for (let retryOf: string | undefined; ; await sleep(PAUSE_MS)) {
      try {
        await producer.send(bodyOf(send), retryOf ? { ...options, retryOf } : options);
        if (send.to === BULK) this.record.confirmedInBulk++;
        return (send.outcome = 'confirmed');
      } catch (error) {
        retryOf ??= toPenstockError(error).identity;
        if (retryOf === undefined) return (send.outcome = 'refused');
        // A repeat could rightly land behind the later messages of its group.
        if (send.group !== undefined || !this.pace.producing) return 'unknown';
      }
    }
  }

  private async listen(reader: Reader): Promise<void> {
    const { from } = reader;
    const session = await this.openSession('individual');
    const options = { selector: selectorOf(reader), prefetch: from === BULK ? BULK_WAVE : PREFETCH };
    const consumer = await eventually(() =>
      from === AUDIT.name
        ? session.createSharedDurableConsumer<string>(AUDIT, from, options)
        : session.createConsumer<string>(queue(from), options),
    );
    consumer.onMessage((message) => {
      const receipt = this.record.receipt(reader, message);
      if (fails(receipt)) message.nack().catch(ignore);
      else this.acknowledge(message, receipt);
    });
  }

  private acknowledge(message: Message, receipt: Receipt): void {
    this.record.acknowledgement(receipt, 'unknown');
    message.acknowledge().then(
      () => this.record.acknowledgement(receipt, 'confirmed'),
      (error) => hasCode(error, 'STALE_DELIVERY') && this.record.acknowledgement(receipt, 'refused'),
    );
  }

  private async startRelay(clientId: string): Promise<void> {
    const session = await this.openSession('transacted', clientId);
    const consumer = await eventually(() => session.createConsumer<string>(queue('orders')));
    const producer = session.createProducer();
    const relay = async (): Promise<void> => {
      while (!this.stopped) await this.relayOnce(session, consumer, producer);
    };
    this.relaying.push(relay());
  }

  private async relayOnce(session: Session, consumer: Consumer<string>, producer: Producer): Promise<void> {
    const receipts: Receipt[] = [];
    for (const size = 1 + (this.record.history.transactions.length % 40); receipts.length < size;) {
      const message = await consumer.receive(receipts.length > 0 ? 20 : 1000);
      if (!message) break;
      receipts.push(this.record.receipt({ name: 'orders', from: 'orders' }, message));
    }
    if (receipts.length === 0) return;
    const transaction = this.record.relay(receipts);
    for (const send of transaction.sends)
      producer.send(bodyOf(send), { destination: send.to === AUDIT.name ? AUDIT : queue(send.to) }).catch(ignore);
    this.record.ending(transaction, await endTransaction(session, receipts.some(fails)));
  }
}

async function endTransaction(session: Session, failed: boolean): Promise<Outcome> {
  try {
    await (failed ? session.rollback() : session.commit());
    return failed ? 'refused' : 'confirmed';
  } catch (error) {
    return failed || hasCode(error, 'TRANSACTION_ROLLED_BACK') ? 'refused' : 'unknown';
  }
}
