import { readFileSync } from 'node:fs';
import { queue } from '#model';
import { SHARED } from '../../../libs/store/src/contract/constants.js';
import { subscription } from '../../partitions/engines.js';
import { Peer, work } from '../../store/two-engines.js';
import { eventually, range } from '../../support/fixture.js';
import { RedisServer } from '../../support/redis-server.js';
import { loadSnapshot } from '../snapshot.js';
import { COUNTS } from './contents.js';

// Every later version must pass this, on the same fixtures. record.ts says how each thing came to be there.

describe.each(range(SHARED.FORMAT + 1).slice(2))('the chores that were left in format %d', (format) => {
  let redis, peer;
  const open = async (redisPrefix) => (peer = await Peer.start(redis, { redisPrefix, partitions: 1 }));
  const report = () => peer.administration.describe(work);

  beforeAll(async () => {
    redis = await RedisServer.start();
    await loadSnapshot(redis.url, readFileSync(`test/format/chores/format-${format}.redis`, 'utf8'));
  });
  afterEach(() => peer.engine.stop().finally(() => peer.link.close()));
  afterAll(() => redis.stop());

  it('give each subscription the copies that it is owed, by its own settings', async () => {
    await open('owed');
    const contents = () => Promise.all(['plain', 'latest', 'short'].map((name) => peer.contents(subscription(name))));
    await eventually(async () => expect(await contents()).toEqual([[0, 1, 2], [1, 2], [2]]));
  });

  it('make the rest of a file of definitions', async () => {
    await open('defining');
    const queues = await peer.connection.host.reader.list('queue:', 1000);
    expect(queues.map(({ settings }) => settings.maxDepth)).toEqual(Array(COUNTS.defined).fill(7));
  });

  it('settle the instalments of a commit that took effect', async () => {
    await open('instalments');
    await eventually(async () =>
      expect(await report()).toMatchObject({ ready: 0, inFlight: 0, counts: { acknowledged: COUNTS.acknowledged } }),
    );
    expect(await peer.contents(queue('results'))).toEqual([1]);
  });

  it('take back a prefetch that was being recalled', async () => {
    await open('recall');
    await eventually(async () => expect(await report()).toMatchObject({ ready: COUNTS.recalled, inFlight: 0 }));
    expect(await (await peer.consume()).received()).toEqual(range(COUNTS.recalled));
  });

  it('detach the consumers of a connection that has resumed', async () => {
    await open('forsaken');
    await eventually(async () => expect(await report()).toMatchObject({ consumers: 0 }));
  });
});
