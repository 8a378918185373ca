import { queue, topic } from '#model';
import { DEFAULT_VHOST } from '#store';
import { numbered } from '../store/numbered.js';
import { withTwoEngines } from '../store/two-engines.js';
import { eventually, range } from '../support/fixture.js';
import { helpersFor, partitionOf, takeNoneForAway } from './engines.js';
import { Gates } from './gates.js';
import { INQUIRY_MS } from './steps.js';

takeNoneForAway();

// Each test goes on from the one before.
withTwoEngines(
  'raising the number of partitions',
  (on) => {
    it.each([
      [1, 3],
      [3, 5],
    ])('from %d to %d under load loses and reorders nothing, and spreads what is new', async (from, to) => {
      const [old, { store }] = [queue('old'), on.a.engine.broker];
      await on.a.administration.declareSubscription({ name: 'all', topic: 'news.*', shared: true });
      const all = { destination: topic('news.*'), subscription: { name: 'all', durable: true, shared: true } };
      const [fromOld, fromAll] = [await on.a.consume({ destination: old }), await on.b.consume(all)];
      const fresh = range(to).map((at) => topic(`news.${to}-${at}`));
      let [sent, isOver] = [0, false];
      const sender = async () => {
        while (!isOver) {
          const number = sent++;
          const destinations = [old, fresh[number % to]];
          await Promise.all(destinations.map((each) => on.b.connection.send(numbered(each, number))));
        }
      };
      const sending = Promise.all(range(4).map(sender));

      expect(await store.raisePartitions(DEFAULT_VHOST, to)).toBe(from);
      const queues = [];
      for (const { name } of fresh) {
        await on.b.burst([0], {}, queue(name));
        await on.a.administration.declareSubscription({ name, topic: name, shared: true });
        queues.push(await partitionOf(on.redis, queue(name), to));
      }
      isOver = true;
      await sending;

      // The topics spread too, but one that has a prepared publish at home just then stays there.
      expect(queues.sort()).toEqual(range(to));
      for (const { received } of [fromOld, fromAll]) {
        await eventually(async () => expect(await received()).toEqual(range(sent)));
      }
      const transaction = on.a.connection.transaction();
      transaction.acknowledge(fromOld.consumer, fromOld.deliveries.slice(0, 2));
      for (const { name } of fresh) transaction.send(numbered(queue(name), 1));
      await transaction.commit();
      for (const { name } of fresh) expect(await on.b.contents(queue(name))).toEqual([0, 1]);
      await expect(store.raisePartitions(DEFAULT_VHOST, from)).rejects.toThrow('cannot be lowered');
    });

    it('tears no transaction whose decider is a partition that the node has yet to join', async () => {
      const [gates, { queueIn, commit, contentsOf, pass }] = [new Gates(on.b.engine, 6), helpersFor(on)];
      const [joining, { router }] = [gates.hold('join'), on.b.store];
      await Promise.all([on.a.engine.broker.store.raisePartitions(DEFAULT_VHOST, 6), joining]);
      const queues = [await queueIn(5, 'decider'), await queueIn(1, 'other')];
      await router.locator.locate('queue:other');
      // A node hears of a place only from its partition, so this one is told.
      router.layout.apply(5, { version: 0, whole: false, entries: [['here:queue:decider', { ticket: 0 }]] });
      const committed = commit(
        on.b,
        queues.map((each) => [each, 1]),
      );
      for (let calls = 0; calls < 2; calls++) await router.partitions.at(1).caughtUp();
      await pass(INQUIRY_MS);
      gates.open();
      await committed;
      expect(await contentsOf(...queues)).toEqual([[1], [1]]);
    });
  },
  { partitions: 1 },
);
