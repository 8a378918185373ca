import { topic } from '#model';
import { DEFAULT_VHOST } from '#store';
import { numberOf } from '../store/numbered.js';
import { AMPLE, outcomeOf } from '../store/two-engines.js';
import { eventually } from '../support/fixture.js';
import { withPartitions } from './engines.js';

const RETAIN = { retain: true };
const [rate, cost, fee] = ['rate', 'cost', 'fee'].map((name) => topic(`price.${name}`));
const STOPS = [['prepare 2'], ['prepare 2', 'decide 0']];

withPartitions(
  'a retained publish',
  (on, { connect, subscribe, subscribeIn, queueIn, commit, contentsOf, comeToRest }) => {
    afterEach(() => Promise.all([rate, cost, fee].map(({ name }) => on.a.store.retained.delete(name))));

    async function retained({ name }) {
      const { values } = await on.a.connection.host.reader.retained({ prefix: name, exact: true, matches: () => true });
      return numberOf(values[0].envelope);
    }

    it.each(STOPS.map((done) => [done]))(
      'has one order everywhere, though its node stands still after %s',
      async (done) => {
        const [own, all] = [await subscribeIn(2, rate.name), await subscribe('all', 'price.*')];
        const [client, frozen] = [await connect(on.b), on.gates.freezeAfter(done)];
        const first = client.burst([1], RETAIN, rate);
        await frozen;
        await on.a.burst([2], RETAIN, rate);
        on.gates.open();
        expect(await first).toEqual(['stored']);
        const order = done.includes('decide 0') ? [1, 2] : [2, 1];
        expect([...(await contentsOf(own, all)), await retained(rate)]).toEqual([order, order, order[1]]);
      },
    );

    it('has one order everywhere in transactions that race, whichever partitions they begin in', async () => {
      const [rates, costs] = [await subscribeIn(2, rate.name), await subscribeIn(3, cost.name)];
      const [all, first, client] = [await subscribe('all', 'price.*'), await queueIn(1, 'first'), await connect(on.b)];
      const decided = on.gates.freezeAfter(['prepare 1', 'prepare 2', 'prepare 3', 'decide 0']);
      const slow = commit(client, [
        [first, 0],
        [rate, 1, RETAIN],
        [cost, 11, RETAIN],
      ]);
      await decided;
      await commit(on.a, [
        [cost, 12, RETAIN],
        [rate, 2, RETAIN],
      ]);
      on.gates.open();
      await slow;
      expect(await contentsOf(rates, costs, all)).toEqual([
        [1, 2],
        [11, 12],
        [1, 11, 12, 2],
      ]);
      expect([await retained(rate), await retained(cost)]).toEqual([2, 12]);
    });

    it('does not overtake one that a new subscription has missed', async () => {
      const [own, all] = [await subscribeIn(2, rate.name), await subscribe('all', 'price.*')];
      const [client, held] = [await connect(on.b), on.gates.hold('decide 0')];
      const older = client.burst([1], RETAIN, rate);
      await held;
      const late = await subscribe('late', rate.name);
      const [asked, newer] = [on.a.link.carried('prepare'), on.a.burst([2], RETAIN, rate)];
      await asked;
      await on.a.store.router.partitions.at(2).caughtUp();
      await on.a.store.router.home.caughtUp();
      on.gates.open();
      expect(await Promise.all([older, newer])).toEqual([['stored'], ['stored']]);
      expect([...(await contentsOf(own, all, late)), await retained(rate)]).toEqual([[1, 2], [1, 2], [2], 2]);
    });

    it('within one partition must be repeated, if it would overtake one that a new subscription has missed', async () => {
      const [first, own] = [await queueIn(1, 'first'), await subscribeIn(2, rate.name)];
      const [client, held] = [await connect(on.b), on.gates.hold('decide 1')];
      const committed = commit(client, [
        [first, 0],
        [rate, 1, RETAIN],
      ]);
      await held;
      await subscribeIn(2, cost.name);
      expect(await on.a.burst([2], RETAIN, rate)).toEqual(['stored']);
      const late = await subscribe('late', rate.name);
      expect(await on.a.burst([3], RETAIN, rate)).toEqual(['OUTCOME_UNKNOWN']);
      on.gates.open();
      await committed;
      expect(await on.a.burst([3], RETAIN, rate)).toEqual(['stored']);
      expect([...(await contentsOf(own, late)), await retained(rate)]).toEqual([[2, 1, 3], [3], 3]);
    });

    it('keeps the part of the quota that it was promised', async () => {
      const limitTo = (maxRetainedBytes) => on.a.engine.broker.store.configure(DEFAULT_VHOST, { maxRetainedBytes });
      for (const { name } of [rate, fee]) await subscribeIn(2, name);
      await subscribe('all', 'price.*');
      await limitTo(15_000);
      await comeToRest();
      const [client, held, shape] = [await connect(on.b), on.gates.hold('decide 0'), { ...RETAIN, size: 10_000 }];
      const first = client.burst([1], shape, rate);
      await held;
      const second = await on.a.burst([2], shape, fee);
      on.gates.open();
      await limitTo(AMPLE);
      expect([await first, second]).toEqual([['stored'], ['LIMIT_EXCEEDED']]);
    });

    it('that is prepared as a subscription begins gives it the retained value', async () => {
      const first = await queueIn(1, 'first');
      await subscribeIn(2, rate.name);
      const held = on.gates.hold('decide 1');
      const committed = commit(await connect(on.b), [
        [first, 1],
        [rate, 2, { retain: true }],
      ]);
      await held;
      const numbers = [];
      const sink = { deliver: (_, envelope) => numbers.push(numberOf(envelope)), ended() {} };
      const { connection } = await connect(on.a);
      const consumer = await connection.createConsumer({ destination: rate, acknowledge: 'explicit' }, sink);
      consumer.flow({ messages: 10, bytes: 10_000, taken: 0 });
      await on.a.store.caughtUp();
      on.gates.open();
      expect(await outcomeOf(committed)).toBe('stored');
      await eventually(() => expect(numbers).toEqual([2]));
    });
  },
);
