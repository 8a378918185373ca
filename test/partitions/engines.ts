import { ignore, queue } from '#model';
import { addressOf } from '#store';
import { Exchange } from '../../libs/store/src/exchange/exchange.js';
import { hostKeys } from '../../libs/store/src/redis/keys.js';
import { numbered } from '../store/numbered.js';
import { Peer, withTwoEngines } from '../store/two-engines.js';
import { moveClock } from '../support/clock.js';
import { sweepAll } from '../support/engine.js';
import { eventually, range } from '../support/fixture.js';
import { Gates } from './gates.js';

export const PARTITIONS = 4;
export const LEASE_MS = 120_000;
export const SILENT = { deliver: ignore, move: ignore, ended: ignore };
export const subscription = (name: string) => ({ kind: 'subscription', name });

/** The partition that has a mailbox's record. */
export async function partitionOf(redis, mailbox, partitions = PARTITIONS): Promise<number> {
  const has = (at: number) => redis.call('HEXISTS', hostKeys('penstock', 'default', at).records, addressOf(mailbox));
  return (await Promise.all(range(partitions).map(has))).indexOf(1);
}

/** Placing passes over a partition that seems to be away, as any may on a busy machine. */
export function takeNoneForAway(): void {
  beforeEach(() => void jest.spyOn(Exchange.prototype, 'isSilent', 'get').mockReturnValue(false));
  afterEach(() => void jest.restoreAllMocks());
}

export function helpersFor(on) {
  const clients = [];
  const helpers = {
    /** A further connection to a peer's engine, which is closed with the test. */
    async connect({ link, engine }, options = {}) {
      const connection = await eventually(() => engine.broker.connect({ protocol: 'test', ...options }, SILENT));
      clients.push(connection);
      return new Peer(link, engine, connection);
    },
    closeAll: () => Promise.allSettled(clients.splice(0).map((connection) => connection.close('unseen'))),
    async queueIn(partition: number, name: string, settings = {}) {
      await on.a.administration.declareQueue(name, { partition, ...settings });
      return queue(name);
    },
    /** A topic gets its place from its first subscription, which is returned. */
    async subscribeIn(partition: number, topic: string, settings = {}, topicSettings = {}) {
      await on.a.administration.setRule({ kind: 'topic', pattern: topic, settings: { partition, ...topicSettings } });
      return helpers.subscribe(topic, topic, { settings });
    },
    async subscribe(name: string, topic: string, options = {}) {
      await on.a.administration.declareSubscription({ name, topic, shared: true, ...options });
      return subscription(name);
    },
    /** `sends` has a destination, a number and options for each. `taken` is what `Peer.consume` resolved with. */
    commit({ connection }, sends, taken?, sequence?: number) {
      const transaction = connection.transaction();
      for (const send of sends) transaction.send(numbered(...send));
      if (taken) transaction.acknowledge(taken.consumer, taken.deliveries);
      return transaction.commit(sequence && { sequence, floor: 1 });
    },
    contentsOf: (...mailboxes) => Promise.all(mailboxes.map((mailbox) => on.a.contents(mailbox))),
    /** Moves the clock and sweeps. The lease of `deadNode` does not move with it. */
    async pass(ms: number, deadNode?: string) {
      await moveClock(on.redis, ms, deadNode);
      return sweepAll(on.a.engine);
    },
    /** Sweeps until no work is prepared, and no letter waits. */
    comeToRest: () =>
      eventually(async () => {
        await sweepAll(on.a.engine);
        const { partitions } = await on.a.connection.host.reader.overview();
        expect(partitions.map(({ prepared, letters }) => prepared + letters)).toEqual([0, 0, 0, 0]);
      }),
  };
  return helpers;
}

/** As `withTwoEngines`, on four partitions. `on.gates` holds up the second engine, and `on.gatesOfA` the first. */
export function withPartitions(title, tests, flags = {}) {
  const inner = (on) =>
    describe('with no scheduler,', () => {
      const helpers = helpersFor(on);
      beforeAll(() => void ([on.gatesOfA, on.gates] = [on.a, on.b].map(({ engine }) => new Gates(engine, PARTITIONS))));
      afterEach(async () => {
        for (const gates of [on.gatesOfA, on.gates]) gates.open();
        await helpers.closeAll();
        for (const rule of await on.a.administration.rules()) await on.a.administration.deleteRule(rule);
        await eventually(async () => expect(await on.a.connection.host.reader.list('history:', 1)).toEqual([]));
        await helpers.comeToRest();
      });
      tests(on, helpers);
    });
  withTwoEngines(title, inner, { partitions: PARTITIONS, nodeLeaseMs: LEASE_MS, ...flags });
}
