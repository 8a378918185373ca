import { queue } from '#model';
import { DEFAULT_VHOST } from '#store';
import { collectSegments } from '../../libs/store/src/api/cold/offloader.js';
import { RivalWatch } from '../../libs/store/src/api/cold/rival-watch.js';
import { numbered } from '../store/numbered.js';
import { Cluster } from '../support/cluster.js';
import { ColdFolder, offload } from '../support/cold.js';
import { startEngine } from '../support/engine.js';
import { eventually, LONG_LEASE, PATIENCE_MS, range } from '../support/fixture.js';
import { RedisServer } from '../support/redis-server.js';

const GRACE_MS = 900_000;
const folder = new ColdFolder();
afterAll(() => folder.remove());

async function brokerOn(redis) {
  const engine = await startEngine(redis.url, { ...LONG_LEASE, storeTimeoutMs: PATIENCE_MS, coldStoreUrl: folder.url });
  const connection = await engine.broker.connect({ protocol: 'test' }, { move() {}, ended() {} });
  const [{ store }, errors] = [engine.broker, []];
  const watch = new RivalWatch(store.cold, GRACE_MS, { error: (_, text) => errors.push(text) });
  return { engine, store, connection, watch, errors };
}

async function copyOf(original) {
  const redis = await RedisServer.start();
  await original.call('CONFIG', 'SET', 'repl-diskless-sync-delay', 0);
  await redis.call('REPLICAOF', '127.0.0.1', original.port);
  await eventually(async () => expect(await redis.call('INFO', 'replication')).toContain('master_link_status:up'));
  await redis.call('REPLICAOF', 'NO', 'ONE');
  await eventually(async () => expect(await original.call('INFO', 'replication')).toContain('connected_slaves:0'));
  return redis;
}

it('deletes no segment while a copy of the cluster uses the same cold store', async () => {
  const redis = await RedisServer.start();
  const original = await brokerOn(redis);
  for (const number of range(20)) await original.connection.send(numbered(queue('work'), number, { size: 300 }));
  await offload(original.store, 'queue:work');
  const segments = folder.segments();
  await original.watch.look();
  await original.watch.look();
  expect([segments.length > 0, await original.store.cold.isHeld()]).toEqual([true, false]);

  const copied = await copyOf(redis);
  const copy = await brokerOn(copied);
  for (const { watch } of [copy, original, copy, original, copy]) await watch.look();
  await copy.connection.host.store.admin.delete('queue:work', { ifUnused: false });
  const collect = () => collectSegments(copy.store.coldHost(DEFAULT_VHOST), 0);
  await collect();
  expect(folder.segments()).toEqual(segments);
  expect(await original.store.cold.isHeld()).toBe(true);
  expect([...original.errors, ...copy.errors]).toEqual(
    range(2).map(() => expect.stringMatching(/copy of this cluster/)),
  );

  // Once the original has been silent for the grace, the copy is its successor.
  await original.engine.stop();
  const [yielding] = await copied.call('KEYS', '*cold-store-rival');
  expect(await copied.call('PTTL', yielding)).toBeGreaterThan(GRACE_MS / 2);
  await copied.call('DEL', yielding);
  await copy.watch.look();
  await eventually(async () => expect((await collect(), folder.segments())).toEqual([]));
  await copy.engine.stop();
  await Promise.all([redis.stop(), copied.stop()]);
});

it('has the schedulers of a copy and its original notice each other', async () => {
  const options = { nodes: 1, settings: { coldStoreUrl: folder.url, coldGraceMs: 1000 } };
  const original = await Cluster.start(options);
  const copy = await Cluster.on(await copyOf(original.redis), options);
  for (const { schedulers } of [original, copy]) {
    await expect(schedulers[0].printed(/copy of this cluster/)).resolves.toBeDefined();
  }
  await Promise.all([original.stop(), copy.stop()]);
});
