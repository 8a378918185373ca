import { Administration, browse } from '#engine';
import { queue } from '#model';
import { startEngine } from '../support/engine.js';
import { FaultyLink } from '../support/faulty-link.js';
import { eventually, leftoverKeys, PATIENCE_MS } from '../support/fixture.js';
import { RedisServer } from '../support/redis-server.js';
import { numbered, numberOf } from './numbered.js';

export const work = queue('work');
export const AMPLE = 2 ** 40;

/** One connection to an engine in this process, which reaches Redis through a link of its own. */
export class Peer {
  private consumers = [];

  static async start(redis, flags) {
    const link = await FaultyLink.to(redis.url);
    const engine = await startEngine(link.url, { storeTimeoutMs: PATIENCE_MS, ...flags });
    return new Peer(link, engine, await engine.broker.connect({ protocol: 'test' }, { move() {}, ended() {} }));
  }

  constructor(
    readonly link,
    readonly engine,
    readonly connection,
  ) {}

  get store() {
    return this.connection.host.store;
  }

  get administration() {
    return new Administration(this.connection.access);
  }

  /** Sends in one call, and resolves with each outcome. `shape` may depend on the number. */
  burst(numbers, shape, destination = work, identify = () => undefined) {
    const send = (number) =>
      this.connection.send(
        numbered(destination, number, typeof shape === 'function' ? shape(number) : shape),
        identify(number),
      );
    return Promise.all(numbers.map((number) => outcomeOf(send(number))));
  }

  async consume(source = {}, messages = AMPLE, bytes = AMPLE) {
    const [numbers, deliveries] = [[], []];
    const deliver = (delivery, envelope) => {
      numbers.push(numberOf(envelope));
      deliveries.push(delivery);
    };
    const options = { destination: work, acknowledge: 'explicit', ...source };
    const consumer = await this.connection.createConsumer(options, { deliver, ended() {} });
    this.consumers.push(consumer);
    consumer.flow({ messages, bytes, taken: 0 });
    await this.store.caughtUp();
    /** All that it has been given, once nothing more is ready for it. */
    const received = async () => {
      await consumer.drain();
      await this.store.caughtUp();
      return numbers;
    };
    return { consumer, deliveries, received };
  }

  async contents(mailbox = work, options = {}) {
    const states = ['ready', 'inFlight', 'scheduled'];
    const { messages } = await browse(this.connection.access, mailbox, { limit: 1000, states, ...options });
    return messages.map(({ envelope }) => numberOf(envelope));
  }

  /** Keeps this node from Redis while `act` runs. */
  async whileAway(act) {
    this.link.down = true;
    this.link.cut();
    try {
      await act();
    } finally {
      this.link.down = false;
    }
    await this.store.caughtUp();
    await eventually(() => this.connection.host.reader.overview());
  }

  closeConsumers() {
    return Promise.all(this.consumers.splice(0).map((consumer) => consumer.close('unseen')));
  }
}

export const outcomeOf = (promise) =>
  promise.then(
    () => 'stored',
    ({ code }) => code,
  );

/** A subscription whose consumer has closed may go by itself between the listing and the deletion. */
export async function deleteMailboxes(peer) {
  for (const { address } of await peer.connection.host.reader.list('', 1000)) {
    const outcome = await outcomeOf(peer.store.admin.delete(address, { ifUnused: false }));
    expect(['stored', 'NOT_FOUND']).toContain(outcome);
  }
}

/** Runs `tests` with one Redis and two nodes. No test may leave a key once its mailboxes are deleted. */
export function withTwoEngines(title, tests, flags = {}) {
  describe(title, () => {
    const on = {};
    beforeAll(async () => {
      on.redis = await RedisServer.start();
      [on.a, on.b] = [await Peer.start(on.redis, flags), await Peer.start(on.redis, flags)];
    });
    afterEach(async () => {
      await Promise.all([on.a.closeConsumers(), on.b.closeConsumers()]);
      await deleteMailboxes(on.a);
      await eventually(async () => expect(await leftoverKeys(on)).toEqual([]));
    });
    afterAll(async () => {
      for (const { engine, link } of [on.a, on.b]) await engine.stop().finally(() => link.close());
      await on.redis.stop();
    });
    tests(on);
  });
}
