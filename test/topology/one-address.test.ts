import { Cluster } from '../support/cluster.js';
import { FaultyLink } from '../support/faulty-link.js';
import { eventually } from '../support/fixture.js';
import { freePort } from '../support/processes.js';
import { RedisServer } from '../support/redis-server.js';
import { health } from './support/checks.js';
import { Traffic } from './support/traffic.js';

let master, replica, address, cluster, node;
const settings = { storeTimeoutMs: 1000 };
const extras = [];

const waits = async () => (await master.call('INFO', 'commandstats')).includes('cmdstat_wait:');

// The address stands for a name or a proxy that an operator or a provider points at the master.
beforeEach(async () => {
  [master, replica] = await Promise.all([RedisServer.start({ 'repl-diskless-sync-delay': 0 }), RedisServer.start()]);
  address = await FaultyLink.to(master.url);
  cluster = await Cluster.on({ url: address.url, stop: () => address.close() }, { nodes: 1, schedulers: 0, settings });
  node = cluster.node(0);
});
afterEach(async () => {
  await cluster.stop();
  await Promise.all([master, replica, ...extras.splice(0)].map((each) => each.stop()));
});

/** The master shows the replica at the port of this link, so the nodes reach it only while the link is up. */
async function behindLink(server) {
  const link = await FaultyLink.to(server.url);
  await server.call('CONFIG', 'SET', 'replica-announce-port', new URL(link.url).port);
  extras.push({ stop: () => link.close() });
  return link;
}

async function replicatedTraffic() {
  const traffic = await Traffic.start(await node.connect(), await node.connect());
  expect(await waits()).toBe(false);
  await replica.follow(master);
  await eventually(async () => {
    expect(await waits()).toBe(true);
    expect(await master.call('INFO', 'replication')).toMatch(/state=online,offset=[1-9]/);
    expect(await health(node)).not.toHaveProperty('replicasBehind');
    expect(await master.call('HLEN', 'penstock:replicas')).toBe(1);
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

/** Resolves with the part of the node's health that matches, once one does. */
const reported = (pattern) =>
  eventually(async () => {
    const text = JSON.stringify(await health(node));
    expect(text).toMatch(pattern);
    return pattern.exec(text)[0];
  });
const promotionSeen = () => reported(/its replica \S+ has been promoted/);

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

/** Resolves with the command that the node suggests, once the nodes and the master have both lost the replica. */
async function cutOff(link) {
  link.down = true;
  await replica.call('REPLICAOF', 'NO', 'ONE');
  return reported(/HDEL \S+ \S+/);
}

it('confirms nothing once a replica that it cannot ask has left, even after the master restarts', async () => {
  const link = await behindLink(replica);
  const traffic = await replicatedTraffic();
  await cutOff(link);
  await master.restart();
  await reported(/cannot be asked whether it has been promoted/);
  await expect(cluster.addNode()).rejects.toThrow(/cannot be asked whether it has been promoted/);
  address.target = replica.url;

  await eventually(async () => expect(await replica.call('CLIENT', 'LIST')).toMatch(/cmd=(?:fcall|evalsha|exec)/));
  await traffic.finish();
  expect(await health(node)).not.toHaveProperty('dataLostAt');
});

it('takes a refused connection for no proof where it has never reached the replica', async () => {
  await replica.call('CONFIG', 'SET', 'replica-announce-port', await freePort());
  const traffic = await replicatedTraffic();
  await node.process.printed(/The replica \S+ of Redis cannot be reached/);
  await replica.call('REPLICAOF', 'NO', 'ONE');
  const command = await reported(/HDEL \S+ \S+/);

  expect(await master.call(...command.split(' '))).toBe(1);
  await traffic.finish();
});

it('serves on once another replica takes the place of one that it cannot ask', async () => {
  const [link, successor] = [await behindLink(replica), await RedisServer.start()];
  extras.push(successor);
  const traffic = await replicatedTraffic();
  await cutOff(link);
  await successor.follow(master);
  await traffic.finish();
  expect(await master.call('HKEYS', 'penstock:replicas')).toEqual([`127.0.0.1:${successor.port}`]);
});

it('forgets a replica that it cannot ask after forgetReplicaAfterMs', async () => {
  const link = await behindLink(replica);
  await node.process.kill();
  node = await cluster.addNode({ forgetReplicaAfterMs: 500 });
  const traffic = await replicatedTraffic();
  link.down = true;
  await replica.process.kill();
  await traffic.finish();
  expect(await master.call('EXISTS', 'penstock:replicas')).toBe(0);
});
