import { queue } from '#model';
import { eventually, range } from '../support/fixture.js';
import { numbered } from './numbered.js';
import { inSmallSteps, recordsNamed } from './stepping.js';
import { outcomeOf, withTwoEngines, work } from './two-engines.js';

const results = queue('results');
/** Three instalments, each of which weighs too much to share a call with the next. */
const COUNT = 3 * 65;

withTwoEngines('a commit with more settlements than one call makes', (on) => {
  const stopAfter = inSmallSteps(on, { ranges: 1, instalment: 65 });
  const report = () => on.b.administration.describe(work);

  /** Has a transaction acknowledge all the work, in which each message is a run, and send one result. */
  async function begin() {
    await on.a.administration.declareQueue('results', { maxDepth: 1 });
    await on.a.burst(range(COUNT), (number) => ({ groupId: `${number}` }));
    const { consumer, deliveries, received } = await on.a.consume({}, COUNT);
    await received();
    const transaction = on.a.connection.transaction();
    transaction.acknowledge(consumer, deliveries);
    transaction.send(numbered(results, 100));
    return { consumer, deliveries, commit: () => outcomeOf(transaction.commit()) };
  }

  /** As a client that resumes elsewhere does, it evicts the consumer while its node is none the wiser. */
  const evict = ({ address, record }) => on.b.store.consumers.detach(address, record.id, 'seen');

  it('is whole once it is confirmed', async () => {
    expect(await (await begin()).commit()).toBe('stored');
    expect(await recordsNamed(on, 'instalment')).toEqual([]);
    expect(await report()).toMatchObject({ ready: 0, inFlight: 0, bytes: 0, counts: { acknowledged: COUNT } });
    expect(await on.b.contents(results)).toEqual([100]);
  });

  it('settles nothing where its send is refused', async () => {
    const { commit } = await begin();
    await on.b.burst([99], {}, results);
    expect(await commit()).toBe('TRANSACTION_ROLLED_BACK');
    expect([await on.b.contents(), await on.b.contents(results)]).toEqual([range(COUNT), [99]]);
    expect(await report()).toMatchObject({ inFlight: 0, counts: { acknowledged: 0 } });
  });

  it('does nothing where only its last delivery is stale', async () => {
    const { consumer, deliveries, commit } = await begin();
    await on.b.store.consumers.settle(consumer.address, consumer.record.id, deliveries.slice(-1), {});
    expect(await commit()).toBe('TRANSACTION_ROLLED_BACK');
    expect([await on.b.contents(), await on.b.contents(results)]).toEqual([range(COUNT), []]);
  });

  it('lets no other acknowledgement take a lone message that it has pinned', async () => {
    await on.a.burst([COUNT]);
    const { consumer, deliveries, commit } = await begin();
    const [stopped, committed, lone] = [stopAfter(on.a, /^pin$/), commit(), deliveries.slice(0, 1)];
    const resume = await stopped;
    const stale = await on.b.store.consumers.settle(consumer.address, consumer.record.id, lone);
    resume();
    expect([await committed, stale.length]).toEqual(['stored', 1]);
    expect(await report()).toMatchObject({ ready: 1, inFlight: 0, counts: { acknowledged: COUNT } });
  });

  it('gives everything to another consumer where its node stands still before the verdict', async () => {
    const { consumer, commit } = await begin();
    const [stopped, committed] = [stopAfter(on.a, /^pin$/), commit()];
    const resume = await stopped;
    await evict(consumer);
    const { deliveries, received } = await on.b.consume();
    await eventually(() => expect(deliveries).toHaveLength(COUNT));
    resume();
    expect(await committed).toBe('TRANSACTION_ROLLED_BACK');
    expect([(await received()).toSorted((a, b) => a - b), await on.b.contents(results)]).toEqual([range(COUNT), []]);
  });

  it('is finished by others, with nothing delivered again, where its node stands still after the verdict', async () => {
    const { consumer, commit } = await begin();
    const [stopped, committed] = [stopAfter(on.a, /^(commit|decide)$/), commit()];
    const resume = await stopped;
    await evict(consumer);
    const { received } = await on.b.consume();
    await eventually(async () => expect((await report()).counts.acknowledged).toBe(COUNT));
    resume();
    expect([await committed, await received(), await on.b.contents(results)]).toEqual(['stored', [], [100]]);
  });
});
