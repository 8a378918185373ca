import { setTimeout as sleep } from 'node:timers/promises';
import { queue, topic } from '#client';
import { ignore } from '#model';
import { bodyOf } from '../../cold/support/backlog.js';
import { eventually, range } from '../../support/fixture.js';

export const [ORDERS, INVOICES] = [queue('orders'), topic('invoices')];
/** The durable subscriptions to the invoices, with the numbers that each must get. */
export const LEDGERS = {
  all: { acknowledge: 'individual', selector: undefined, wants: () => true },
  even: { acknowledge: 'auto', selector: 'number % 2 = 0', wants: (number: number) => number % 2 === 0 },
};
const [SENDERS, COMMIT_SENDS, RELAY_BATCH, BACKLOG_BATCH] = [8, 5, 25, 1000];
const REST_MS = 50;

const textOf = (number: number) => bodyOf(number, number % 499 === 0 ? 20_000 : (number * 37) % 600);

/** Messages differ in all that decides how they are stored. */
const optionsOf = (number: number) => ({
  properties: { number },
  groupId: number % 5 === 0 ? `group ${number % 100}` : undefined,
  priority: number % 5 === 1 ? 7 : 4,
  delayMs: number % 50 === 2 ? 500 : undefined,
  ttlMs: number % 5 === 3 ? 3_600_000 : undefined,
});

/**
 * Numbered orders go to a queue, alone and in transactions. Transacted relays turn each into an invoice on a topic,
 * which two subscriptions read. So an order that is lost, stored twice or relayed twice shows at the end.
 */
export class Pipeline {
  /** Each send or commit, with its numbers and what its caller was told. */
  readonly attempts: { numbers: number[]; told: 'stored' | 'refused' | 'unknown' }[] = [];
  /** For each subscription, the id of the invoice for each number, in the order of arrival. */
  readonly arrived = { all: new Map<number, string>(), even: new Map<number, string>() };
  /** What happened that never may. */
  readonly faults: string[] = [];
  /** How often each stage has succeeded, and each error has come. */
  readonly counts: Record<string, number> = {};
  private readonly sending: Promise<void>[] = [];
  private readonly relaying: Promise<void>[] = [];
  private state: 'running' | 'draining' | 'stopped' = 'running';
  private lastNumber = 0;
  /** Orders that were stored since the backlog, less those relayed. The relays wait for more, so the backlog stays. */
  private surplus = 0;

  /** `connect` gives a new connection, which starts on the node with that index. */
  constructor(private readonly connect: (node: number) => Promise<unknown>) {}

  /** One producer sends it, so each group must stay in order. */
  async storeBacklog(count: number): Promise<void> {
    const [producer, numbers] = [(await this.session(0)).createProducer(ORDERS), this.nextNumbers(count)];
    for (let at = 0; at < count; at += BACKLOG_BATCH) {
      const batch = numbers.slice(at, at + BACKLOG_BATCH);
      await Promise.all(batch.map((number) => producer.send(textOf(number), optionsOf(number))));
    }
    this.attempts.push({ numbers, told: 'stored' });
  }

  async start(): Promise<void> {
    await Promise.all([this.read('all', 0), this.read('even', 1)]);
    for (const node of [0, 1]) {
      const producer = (await this.session(node)).createProducer(ORDERS);
      this.sending.push(...range(SENDERS / 2).map(() => this.keepSending(producer)));
      this.sending.push(this.keepCommitting(await this.session(node, 'transacted')));
      this.relaying.push(this.keepRelaying(await this.session(node, 'transacted')));
    }
  }

  /** Resolves once every stage has succeeded more often than it could have been under way. */
  async flows(): Promise<void> {
    const stages = ['send', 'commit', 'relay'];
    const before = { ...this.counts };
    await eventually(() => {
      expect(stages.filter((stage) => (this.counts[stage] ?? 0) <= (before[stage] ?? 0) + SENDERS)).toEqual([]);
    });
  }

  /** Stops sending, and relays until `isEmpty`. A long backlog may take any time, as long as invoices keep coming. */
  async drain(isEmpty: () => Promise<boolean>): Promise<void> {
    this.state = 'draining';
    await Promise.all(this.sending);
    while (!(await isEmpty())) {
      const { size } = this.arrived.all;
      await sleep(REST_MS);
      await eventually(async () => expect(this.arrived.all.size > size || (await isEmpty())).toBe(true));
    }
  }

  async stop(): Promise<void> {
    this.state = 'stopped';
    await Promise.all(this.relaying);
  }

  private async session(node: number, acknowledge?: string) {
    const connection = await this.connect(node);
    connection.on('error', ignore);
    return connection.createSession({ acknowledge });
  }

  private nextNumbers(count: number): number[] {
    return range(count).map(() => ++this.lastNumber);
  }

  private record(numbers: number[], told): void {
    this.attempts.push({ numbers, told });
    if (told === 'stored') this.surplus += numbers.length;
  }

  private count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  private async attempt(stage: string, work: () => Promise<unknown>) {
    try {
      await work();
      this.count(stage);
      return { told: 'stored' };
    } catch (error) {
      this.count(`${stage} ${error.code}`);
      await sleep(REST_MS);
      return { told: error.code === 'OUTCOME_UNKNOWN' ? 'unknown' : 'refused', identity: error.identity };
    }
  }

  /** A send whose outcome is unknown is repeated under its identity, until that is known. */
  private async keepSending(producer): Promise<void> {
    while (this.state === 'running') {
      const [number] = this.nextNumbers(1);
      const send = (retryOf?) =>
        this.attempt('send', () => producer.send(textOf(number), { ...optionsOf(number), retryOf }));
      let outcome = await send();
      while (outcome.told === 'unknown' && this.state !== 'stopped') outcome = await send(outcome.identity);
      this.record([number], outcome.told);
    }
  }

  private async keepCommitting(session): Promise<void> {
    const producer = session.createProducer(ORDERS);
    while (this.state === 'running') {
      const numbers = this.nextNumbers(COMMIT_SENDS);
      // A send that fails makes the commit fail.
      await Promise.allSettled(numbers.map((number) => producer.send(textOf(number), optionsOf(number))));
      this.record(numbers, (await this.attempt('commit', () => session.commit())).told);
    }
  }

  private async keepRelaying(session): Promise<void> {
    const [consumer, producer] = [await session.createConsumer(ORDERS), session.createProducer(INVOICES)];
    const commit = () => this.attempt('relay', () => session.commit());
    while (this.state !== 'stopped') {
      const sends = [];
      for (let order; sends.length < RELAY_BATCH && (order = await consumer.receive(REST_MS).catch(ignore));) {
        const { body, properties, groupId } = order;
        sends.push(producer.send(body, { properties: { number: properties.number }, groupId }).catch(ignore));
      }
      while (this.state === 'running' && this.surplus <= 0) await sleep(REST_MS);
      if (sends.length === 0) await sleep(REST_MS);
      else if ((await Promise.all(sends).then(commit)).told === 'stored') this.surplus -= sends.length;
    }
  }

  private async read(name: keyof typeof LEDGERS, node: number): Promise<void> {
    const [{ acknowledge, selector }, arrived, acknowledged] = [LEDGERS[name], this.arrived[name], new Set()];
    const session = await this.session(node, acknowledge);
    (await session.createSharedDurableConsumer(INVOICES, name, { selector })).onMessage((invoice) => {
      const { number } = invoice.properties;
      const fault = (what: string) => this.faults.push(`${number} came to "${name}" ${what}`);
      if (invoice.body !== textOf(number)) fault('with another body');
      if (acknowledged.has(number)) fault('after its acknowledgement was confirmed');
      if (!arrived.has(number)) arrived.set(number, invoice.id);
      else if (arrived.get(number) !== invoice.id) fault('in two invoices');
      else if (!invoice.redelivered) fault('twice without the flag');
      else this.count('redelivered');
      if (acknowledge === 'individual') invoice.acknowledge().then(() => acknowledged.add(number), ignore);
    });
  }
}
