import { topic } from '#model';
import { AT_ONCE } from '../../libs/store/src/codec/at-once.js';
import { numbered } from '../store/numbered.js';
import { outcomeOf } from '../store/two-engines.js';
import { range } from '../support/fixture.js';
import { withPartitions } from './engines.js';

withPartitions(
  'wide work that spans partitions',
  (on, { connect, queueIn, subscribe, subscribeIn, commit, contentsOf }) => {
    beforeEach(() => void jest.replaceProperty(AT_ONCE, 'copies', 2));
    afterEach(() => void jest.restoreAllMocks());

    const wildcards = (pattern) => Promise.all(range(4).map((number) => subscribe(`all-${number}`, pattern)));

    it('is decided where most of it lies, and a repeat takes no effect', async () => {
      const [own, all] = [await subscribeIn(2, 'heavy.a'), await wildcards('heavy.*')];
      const publish = () => on.b.burst([1], {}, topic('heavy.a'), () => ({ sequence: 1, floor: 1 }));
      const frozen = on.gates.freezeAfter(['prepare 2', 'decide 0']);
      const published = publish();
      await frozen;
      expect(await contentsOf(own, ...all)).toEqual([[], [1], [1], [1], [1]]);
      on.gates.open();
      expect([await published, await publish()]).toEqual([['stored'], ['stored']]);
      expect(await contentsOf(own, ...all)).toEqual(Array(5).fill([1]));
    });

    it('is not decided once its client has resumed elsewhere and sent to that partition', async () => {
      const [light, heavy, client] = [await queueIn(1, 'light'), await queueIn(2, 'heavy'), await connect(on.b)];
      const frozen = on.gates.freezeAfter(['prepare 1']);
      const committed = outcomeOf(
        commit(
          client,
          [[light, 1], ...[2, 3, 4].map((number) => [heavy, number, { groupId: `${number}` }])],
          undefined,
          1,
        ),
      );
      await frozen;
      const resumed = await connect(on.a, { resumeToken: client.connection.opening.resumeToken });
      await resumed.burst([5], {}, heavy, () => ({ sequence: 2, floor: 1 }));
      on.gates.open();
      expect(await committed).not.toBe('stored');
      expect(await contentsOf(light, heavy)).toEqual([[], [5]]);
    });

    it('keeps its room while it is prepared, and passes over a subscription that is made anew meanwhile', async () => {
      const own = await subscribeIn(2, 'kept.a', { maxDepth: 1 });
      const [anew, other] = [await subscribe('anew', 'kept.a'), await subscribe('other', 'kept.a')];
      await subscribe('all', 'kept.*');
      const frozen = on.gates.freezeAfter(['prepare 2']);
      const published = on.b.connection.send({ ...numbered(topic('kept.a'), 1), retain: true });
      await frozen;
      expect(await on.a.burst([2], {}, topic('kept.a'))).toEqual(['MAILBOX_FULL']);
      await on.a.administration.delete(anew);
      await subscribe('anew', 'kept.a');
      on.gates.open();
      await published;
      expect(await contentsOf(own, anew, other)).toEqual([[1], [], [1]]);
      await on.a.store.retained.delete('kept.a');
    });

    it('weighs double where a retained publish has it prepared', async () => {
      const [work, news] = [await queueIn(1, 'work'), topic('weighed')];
      jest.replaceProperty(on.b.connection.host.settings, 'maxTransactionWeight', 30);
      const sends = range(3).map((number) => [work, number, { groupId: `${number}` }]);
      expect(await outcomeOf(commit(on.b, [...sends, [news, 3]]))).toBe('stored');
      await expect(commit(on.b, [...sends, [news, 3, { retain: true }]])).rejects.toThrow('they weigh 58');
    });
  },
);
