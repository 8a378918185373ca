import { readFileSync } from 'node:fs';
import { queue, topic } from '#model';
import { SHARED } from '../../../libs/store/src/contract/constants.js';
import { helpersFor, LEASE_MS, partitionOf, subscription } from '../../partitions/engines.js';
import { Peer } from '../../store/two-engines.js';
import { eventually, range } from '../../support/fixture.js';
import { RedisServer } from '../../support/redis-server.js';
import { loadSnapshot } from '../snapshot.js';

// Every later version must pass this, on the same fixtures. record.ts says how each thing came to be there.

describe.each(range(SHARED.FORMAT + 1).slice(2))('the partitions that were stored in format %d', (format) => {
  const on = {};
  const { contentsOf, pass, comeToRest } = helpersFor(on);

  beforeAll(async () => {
    on.redis = await RedisServer.start();
    await loadSnapshot(on.redis.url, readFileSync(`test/format/partitions/format-${format}.redis`, 'utf8'));
    on.a = await Peer.start(on.redis, {});
    // The dead nodes have a lease of grace.
    for (let third = 0; third < 4; third++) await pass(LEASE_MS / 3);
    await comeToRest();
  });
  afterAll(async () => {
    await on.a.engine.stop().finally(() => on.a.link.close());
    await on.redis.stop();
  });

  it('apply the work that was decided, undo the rest, and read their letters', async () => {
    const [left, right, source, failing] = await contentsOf(...['left', 'right', 'source', 'failing'].map(queue));
    expect([left, right.sort(), source, failing]).toEqual([[8], [3, 9], [2], []]);
    expect(await (await on.a.consume({ destination: queue('source') })).received()).toEqual([2]);
  });

  it('finish a relocation', async () => {
    const { received } = await on.a.consume({ destination: queue('moving') });
    await eventually(async () => expect(await received()).toEqual([4]));
    expect(await partitionOf(on.redis, queue('moving'))).toBe(0);
  });

  it('go on with a replay of a history that lies in another partition', async () => {
    const source = { destination: topic('ledger.*'), subscription: { name: 'replaying', shared: true, durable: true } };
    const { consumer, deliveries, received } = await on.a.consume(source);
    await eventually(async () => {
      await consumer.settle(deliveries.splice(0), { kind: 'acknowledge' });
      expect(await received()).toEqual([11, 12, 13, 14]);
    });
  });

  it("route a topic to its own partition's subscriptions, and to home's", async () => {
    await on.a.burst([10], {}, topic('news.today'));
    const both = [1, 15, 10];
    expect(await contentsOf(subscription('news.today'), subscription('all'))).toEqual([both, both]);
  });
});
