import { Cluster } from '../support/cluster.js';
import { FaultyLink } from '../support/faulty-link.js';
import { eventually } from '../support/fixture.js';
import { RedisServer } from '../support/redis-server.js';
import { health } from './support/checks.js';
import { Traffic } from './support/traffic.js';

let master, replica, address, cluster, node;

const waits = async () => (await master.call('INFO', 'commandstats')).includes('cmdstat_wait:');

// The address stands for a name or a proxy that an operator or a provider points at the master.
beforeEach(async () => {
  [master, replica] = await Promise.all([RedisServer.start({ 'repl-diskless-sync-delay': 0 }), RedisServer.start()]);
  address = await FaultyLink.to(master.url);
  cluster = await Cluster.on({ url: address.url, stop: () => address.close() }, { nodes: 1, schedulers: 0 });
  node = cluster.node(0);
});
afterEach(async () => {
  await cluster.stop();
  await Promise.all([master.stop(), replica.stop()]);
});

async function replicatedTraffic() {
  const traffic = await Traffic.start(await node.connect(), await node.connect());
  expect(await waits()).toBe(false);
  await replica.follow(master);
  await eventually(async () => {
    expect(await waits()).toBe(true);
    expect(await master.call('INFO', 'replication')).toMatch(/state=online,offset=[1-9]/);
    expect(await health(node)).not.toHaveProperty('replicasBehind');
  });
  await traffic.flows();
  return traffic;
}

it('loses nothing when the replica is promoted and the address follows, while the former master stays up', async () => {
  const traffic = await replicatedTraffic();
  await replica.call('REPLICAOF', 'NO', 'ONE');
  address.target = replica.url;

  await eventually(async () => expect(await replica.call('CLIENT', 'LIST')).toMatch(/cmd=(?:fcall|evalsha|exec)/));
  await traffic.finish();
  expect(await health(node)).not.toHaveProperty('dataLostAt');
});

const promotionSeen = () =>
  eventually(async () => expect(JSON.stringify(await health(node))).toMatch(/its replica \S+ has been promoted/));

it('confirms nothing on the former master, however late the address follows a promotion', async () => {
  const traffic = await replicatedTraffic();
  await replica.call('REPLICAOF', 'NO', 'ONE');
  await promotionSeen();
  // By the time that a send has waited in vain, a replica that had only frozen would have been excused.
  replica.process.signal('SIGSTOP');
  expect((await node.rest('POST /v1/queues/late/messages', 'late')).status).toBeGreaterThanOrEqual(500);
  replica.process.signal('SIGCONT');
  address.target = replica.url;

  await eventually(async () => expect(await replica.call('CLIENT', 'LIST')).toMatch(/cmd=(?:fcall|evalsha|exec)/));
  await traffic.finish();
  expect(await health(node)).not.toHaveProperty('dataLostAt');
});

it('serves on once a replica that was promoted is stopped', async () => {
  const traffic = await replicatedTraffic();
  await replica.call('REPLICAOF', 'NO', 'ONE');
  await promotionSeen();
  await replica.process.kill();
  await eventually(async () => expect(await health(node)).toMatchObject({ ready: true }));
  await traffic.finish();
});

it('serves on when the replica dies', async () => {
  const traffic = await replicatedTraffic();
  await replica.process.kill();
  await traffic.finish();
  expect(await health(node)).toMatchObject({ ready: true });
});
