import { topic } from '#model';
import { range } from '../support/fixture.js';
import { numbered } from './numbered.js';
import { outcomeOf, withTwoEngines, work } from './two-engines.js';

withTwoEngines('a commit', (on) => {
  // A group of its own makes each send a burst, which is checked apart from the others.
  function commit(count) {
    const transaction = on.a.connection.transaction();
    for (const number of range(count)) transaction.send(numbered(work, number, { groupId: `${number}` }));
    return outcomeOf(transaction.commit());
  }

  it('adds up all its sends against the depth of a queue', async () => {
    await on.a.administration.declareQueue('work', { maxDepth: 3 });
    expect([await commit(4), await on.b.contents()]).toEqual(['TRANSACTION_ROLLED_BACK', []]);
    expect([await commit(3), await on.b.contents()]).toEqual(['stored', range(3)]);
  });

  describe('that would hold Redis for too long', () => {
    const news = topic('news');
    const unalike = (number) => ({ groupId: `${number}`, delayMs: 60_000, ttlMs: 120_000 });
    const batch = (destination, count, shapeOf) =>
      on.a.engine.broker
        .leases(on.a.connection.access)
        .commit(range(count).map((number) => numbered(destination, number, shapeOf(number))));

    it('is refused whole, with its weight, where as many alike sends are stored', async () => {
      const transaction = on.a.connection.transaction();
      for (const number of range(4000)) transaction.send(numbered(work, number, unalike(number)));
      await expect(transaction.commit()).rejects.toThrow('they weigh 44002, and maxTransactionWeight is 25000');
      await expect(batch(work, 4000, unalike)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
      await batch(work, 4000, () => ({ ttlMs: 120_000 }));
      expect(await on.b.administration.describe(work)).toMatchObject({ ready: 4000, scheduled: 0 });
    });

    it('is weighed by its copies, but one run is never refused', async () => {
      const { settings } = on.a.connection.host;
      const { maxTransactionWeight } = settings;
      for (const name of range(10).map(String))
        await on.a.administration.declareSubscription({ name, topic: 'news', shared: true });
      settings.maxTransactionWeight = 25;
      try {
        expect(await outcomeOf(batch(news, 2, unalike))).toBe('LIMIT_EXCEEDED');
        expect(await batch(news, 5, () => ({}))).toMatchObject(Array(5).fill({ matched: 10 }));
      } finally {
        settings.maxTransactionWeight = maxTransactionWeight;
      }
    });
  });
});
