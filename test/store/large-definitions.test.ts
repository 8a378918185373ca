import { applyDefinitions } from '#engine';
import { deferred, queue } from '#model';
import { addressOf } from '#store';
import { eventually, range } from '../support/fixture.js';
import { inSmallSteps } from './stepping.js';
import { outcomeOf, withTwoEngines } from './two-engines.js';

const COUNT = 400;

withTwoEngines(
  'a file with more definitions than one call makes',
  (on) => {
    const stopAfter = inSmallSteps(on, {});
    const queuesWith = (settings) => range(COUNT).map((number) => ({ name: `q${number}`, settings }));
    const apply = (peer, definitions) => applyDefinitions(peer.connection.access, definitions, false);
    const listed = () => on.b.connection.host.reader.list('queue:', 1000);
    const depths = async () => (await listed()).map(({ settings }) => settings.maxDepth);

    /** Stops the first node after the call that takes the file, and has the second ask for something at that moment. */
    async function interrupted(definitions, meanwhile) {
      const asked = deferred();
      let left;
      const stopped = stopAfter(on.a, 'define', async () => {
        left = await on.redis.call('LLEN', 'penstock:{default}:defining');
        meanwhile().then(asked.resolve, asked.reject);
      });
      const applied = apply(on.a, definitions);
      const resume = await stopped;
      expect(left).toBeGreaterThan(0);
      return { asked: asked.promise, applied, resume };
    }

    it('is in effect whole once it is confirmed', async () => {
      await apply(on.a, { queues: queuesWith({ maxDepth: 7 }) });
      expect(await depths()).toEqual(Array(COUNT).fill(7));
    });

    it('is finished by another node, with the room that it was promised', async () => {
      const { asked, applied, resume } = await interrupted({ queues: queuesWith({ maxDepth: 7 }) }, () =>
        outcomeOf(on.b.administration.declareQueue('one-too-many')),
      );
      expect(await asked).toBe('LIMIT_EXCEEDED');
      await eventually(async () => expect(await depths()).toEqual(Array(COUNT).fill(7)));
      resume();
      await applied;
    });

    it('says so where a client has meanwhile made one of its subscriptions unshared', async () => {
      const subscription = { name: 'late', clientId: 'till', topic: 'news' };
      const file = { queues: queuesWith({}).slice(2), subscriptions: [{ ...subscription, shared: true }] };
      const { asked, applied, resume } = await interrupted(file, () =>
        on.b.store.admin.declare(addressOf({ ...subscription, kind: 'subscription' }), undefined, {
          ...subscription,
          scope: 'topic:news',
          durable: true,
          shared: false,
          deadLetterQueue: 'DLQ.late',
        }),
      );
      await asked;
      resume();
      await expect(applied).rejects.toThrow(/rest of the file was applied.*"shared: false"/);
    });

    it('is not overtaken by a later file', async () => {
      await apply(on.a, { queues: queuesWith({ maxDepth: 6 }) });
      const last = { name: `q${COUNT - 1}`, settings: { maxDepth: 8 } };
      const { asked, applied, resume } = await interrupted({ queues: queuesWith({ maxDepth: 7 }) }, () =>
        on.b.store.admin.define({
          mailboxes: [{ address: `queue:${last.name}`, own: last.settings }],
          ...{ rules: [], entries: [], records: [], schedules: [] },
        }),
      );
      resume();
      await Promise.all([asked, applied]);
      expect(await on.b.administration.describe(queue(last.name))).toMatchObject({ settings: last.settings });
    });
  },
  { maxDestinations: COUNT },
);
