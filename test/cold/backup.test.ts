import { mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { Cluster } from '../support/cluster.js';
import { ColdFolder } from '../support/cold.js';
import { eventually, queueInfo } from '../support/fixture.js';
import { penstock } from '../support/processes.js';
import { RedisServer } from '../support/redis-server.js';
import { RedisCluster } from '../topology/support/redis-cluster.js';
import { countFor, drain, fill, goneCold, run, SMALL_LIMIT, work } from './support/backlog.js';

const COUNT = countFor(12);
const root = mkdtempSync(join(tmpdir(), 'penstock-cold-backup-'));
const [first, second, third] = [new ColdFolder(), new ColdFolder(), new ColdFolder()];
afterAll(() => {
  rmSync(root, { recursive: true });
  for (const folder of [first, second, third]) folder.remove();
});

const on = (redis, folder) => ['--redis-url', redis.url, '--cold-store-url', folder.url, '--yes'];
const startOn = (redis, { url }) =>
  Cluster.on(redis, {
    nodes: 1,
    settings: { ...SMALL_LIMIT, coldStoreUrl: url, coldGraceMs: 0, coldStoreMinFreeBytes: 0 },
  });
const failure = (why) => ({ code: expect.any(Number), output: expect.stringMatching(why) });

it('takes a cold backlog from one Redis to a Redis Cluster, and from there to "penstock up"', async () => {
  const [file, shards] = [join(root, 'one.rdb'), join(root, 'shards.rdb')];
  const original = await startOn(await RedisServer.start(), first);
  await fill(original.node(0), COUNT);
  await goneCold(original.node(0));
  // No copy may wait for a replica of the original.
  await original.redis.call('HSET', 'penstock:replicas', '127.0.0.1:1', '{"history":""}');
  expect(await run(['backup', file, ...on(original.redis, first)], { PENSTOCK_MIN_REPLICAS: '0' })).toMatchObject({
    code: 0,
  });
  expect(await run(['restore', file, ...on(original.redis, first)])).toEqual(failure(/Stop the nodes/));
  await original.stop();

  const redis = await RedisCluster.start({ shards: 2 });
  renameSync(`${file}.segments`, `${file}.lost`);
  expect(await run(['restore', file, ...on(redis, second)])).toEqual(
    failure(/nothing was changed: its segment \S+ is missing/),
  );
  renameSync(`${file}.lost`, `${file}.segments`);
  expect(await run(['restore', file, ...on(redis, second)])).toMatchObject({ code: 0 });
  const moved = await startOn(redis, second);
  expect(await run(['backup', shards, ...on(redis, second)])).toMatchObject({ code: 0 });
  await drain(moved.node(0), COUNT);
  await moved.stop();

  const environment = { PENSTOCK_DATA_DIR: join(root, 'data') };
  expect(await run(['restore', shards], environment)).toMatchObject({ code: 0 });
  const up = penstock(['up'], environment);
  const [, url] = await up.printed(/Listening +(\S+)[^]*Ctrl-C/);
  const node = Object.assign(Object.create(moved.node(0)), { urls: { http: url } });
  expect(await queueInfo(node, work.name)).toMatchObject({ ready: COUNT, cold: {} });
  await drain(node, COUNT);
  await node.closeConnections();
  await up.kill('SIGINT');
});

it('makes no backup that lacks a segment, until an operator has given that up', async () => {
  const file = join(root, 'damaged.rdb');
  const cluster = await startOn(await RedisServer.start(), third);
  const node = cluster.node(0);
  await fill(node, COUNT);
  await goneCold(node);
  await cluster.schedulers[0].kill();
  const [stubs] = (await cluster.redis.call('KEYS', '*:stubs:*')).sort();
  const listed = String(await cluster.redis.call('ZRANGE', stubs, 0, -1));
  const lost = third.segments().find((path) => listed.includes(basename(path, '.segment')));
  rmSync(lost);
  const name = basename(lost, '.segment');
  expect(await run(['backup', file, ...on(cluster.redis, third)])).toEqual(
    failure(`${name} of the cold store is missing`),
  );
  expect(readdirSync(root).filter((each) => each.startsWith('damaged'))).toEqual(['damaged.rdb.segments']);

  const gaveUp = await run(['queue', 'give-up', work.name, name, '--yes', '--url', node.url]);
  expect(gaveUp).toEqual({ code: 0, output: expect.stringMatching(/Gave up 1 segment with \d+ messages/) });
  expect(await run(['backup', file, '--segments-only', ...on(cluster.redis, third)])).toMatchObject({ code: 0 });
  const before = third.segments().filter((path) => path.endsWith('.segment'));
  const contents = before.map((path) => readFileSync(path).length);
  third.remove();
  expect(await run(['restore', file, '--segments-only', ...on(cluster.redis, third)])).toMatchObject({ code: 0 });
  await eventually(() => expect(before.map((path) => readFileSync(path).length)).toEqual(contents));
  await cluster.addScheduler();
  await cluster.stop();
});
