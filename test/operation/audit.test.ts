import { once } from 'node:events';
import { createConnection } from 'node:net';
import { queue, topic } from '#client';
import { Cluster } from '../support/cluster.js';
import { startEngine } from '../support/engine.js';
import { eventually, LONG_LEASE, nextStatus, range } from '../support/fixture.js';
import { penstock } from '../support/processes.js';
import { StompClient } from '../support/stomp-client.js';

const PASSWORD = 'a long password';
let cluster, node;

const as = (user, route, body?) => node.rest(route, body, { authorization: `Basic ${btoa(`${user}:${PASSWORD}`)}` });
const admin = async (route, body?) => (await as('admin', route, body)).body;
const connect = (options) => node.connect({ credentials: { username: 'admin', password: PASSWORD }, ...options });
const trail = async (query = 'limit=1000') => (await admin(`GET /v1/audit?${query}`)).entries;
const fill = (path, count) =>
  admin(`POST /v1/${path}/batch`, { messages: range(count).map(() => ({ body: 'a secret' })) });

async function cli(...args) {
  const run = penstock(args, { PENSTOCK_URL: node.url, PENSTOCK_USER: 'admin', PENSTOCK_PASSWORD: PASSWORD });
  expect(await run.exited).toBe(0);
  return run.stdout + run.stderr;
}

/** The entries that the work adds, oldest first, as lines. */
async function entriesOf(work) {
  const before = (await trail()).length;
  await work();
  const entries = await trail();
  return entries
    .slice(0, entries.length - before)
    .map(({ action, target, count, details = [] }) => [action, target, count ?? '-', ...details].join(' '))
    .toReversed();
}

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: 1, schedulers: 0, settings: { ...LONG_LEASE, adminPassword: PASSWORD } });
  node = cluster.node(0);
});
afterAll(() => cluster.stop());

it('says who purged and moved how many, from where, and warns of a target that is new', async () => {
  await fill('queues/orders', 5);
  await cli('queue', 'purge', 'orders', '--count', '2', '--yes');
  expect(await cli('queue', 'move', 'orders', 'prked', '--yes')).toContain(
    'There is no queue "prked", so the move makes it',
  );
  const who = { user: 'admin', address: '127.0.0.1', protocol: 'rest', time: expect.any(Number) };
  expect(await trail('limit=2')).toMatchObject([
    { ...who, action: 'queue.move', target: 'orders', count: 3, details: expect.arrayContaining(['to=prked']) },
    { ...who, action: 'queue.purge', target: 'orders', count: 2 },
  ]);
  expect(await cli('audit', 'purge')).toMatch(/^TIME.*\n\S+ +admin +127.0.0.1 \(rest\) +queue.purge +orders +2 .*\n$/);
});

it('stops a purge whose caller hangs up, and says how far it came', async () => {
  // Each group is a run of its own, so the purge takes several calls.
  await admin('POST /v1/queues/deep/batch', { messages: range(3000).map((index) => ({ groupId: `${index}` })) });
  const { host, port } = new URL(node.url);
  const head = `Host: ${host}\r\nAuthorization: Basic ${btoa(`admin:${PASSWORD}`)}`;
  // The node is frozen meanwhile, so that it finds the request and the hang-up together.
  node.process.signal('SIGSTOP');
  const socket = createConnection(Number(port), '127.0.0.1').resume();
  await once(socket.end(`DELETE /v1/queues/deep/messages HTTP/1.1\r\n${head}\r\n\r\n`), 'finish');
  node.process.signal('SIGCONT');
  await eventually(async () =>
    expect(await trail('limit=1')).toMatchObject([{ action: 'queue.purge', target: 'deep' }]),
  );
  const [{ count }] = await trail('limit=1');
  expect(count).toBeLessThan(3000);
  expect(await admin('GET /v1/queues/deep')).toMatchObject({ ready: 3000 - count });
});

it('has every change by REST, and no send, receive, dry run or refusal', async () => {
  const hourly = { everyMs: 3_600_000, destination: queue('a'), message: { body: 'a secret' } };
  const entries = await entriesOf(async () => {
    await admin('PUT /v1/queues/a', { settings: { maxDepth: 9 } });
    const { receipts } = await fill('queues/a', 5);
    const { messages } = await admin('POST /v1/queues/a/receive');
    await admin('POST /v1/leases/acknowledge', { leases: [messages[0].lease] });
    await admin('POST /v1/queues/a/pause');
    await admin('POST /v1/queues/a/settings', { maxDepth: null });
    await admin(`DELETE /v1/queues/a/messages/${receipts[1].id}`);
    await admin('DELETE /v1/queues/a/messages');
    await fill('queues/a', 2);
    await admin('DELETE /v1/queues/a');
    await admin('DELETE /v1/queues/a');
    await admin('PUT /v1/settings/queue/a.*', { maxAttempts: 2 });
    await admin('PUT /v1/directory/jms/f', { kind: 'connection-factory', nodes: ['ws://u:secret@a.invalid'] });
    await admin('PUT /v1/policies/p', { queue: 'a', actions: ['send'], users: ['ann'] });
    await admin('DELETE /v1/policies/p');
    await admin('PUT /v1/vhosts/second');
    await admin('PUT /v1/users/ann?vhost=second', { password: PASSWORD, rights: ['administer'] });
    for (const dryRun of [true, false, false])
      await admin(`POST /v1/definitions?dryRun=${dryRun}`, { queues: [{ name: 'b' }] });
    for (let round = 0; round < 2; round++) await admin('PUT /v1/schedules/s', hourly);
    await admin('DELETE /v1/schedules/s');
  });
  expect(entries).toEqual([
    'queue.create a - maxDepth=9',
    'queue.pause a -',
    'queue.settings a - maxDepth=null',
    expect.stringMatching(/^queue.message.delete a 1 id=ID:/),
    'queue.purge a 3',
    'queue.delete a 2',
    'rule.create a.* - kind=queue maxAttempts=2',
    'directory.create jms/f -',
    expect.stringMatching(/^policy.create p - .*users=\["ann"\]/),
    'policy.delete p -',
    'vhost.create second -',
    'user.create ann - rights=administer password',
    'definitions.apply default - dryRun=false create queue "b"',
    'schedule.create s - everyMs=3600000 queue=a',
    'schedule.delete s -',
  ]);
  expect(JSON.stringify(await trail())).not.toMatch(/secret|long password/);
});

it('has the messages that clients discard with a subscription or a temporary queue', async () => {
  const session = await (await connect({ clientId: 'till' })).createSession();
  const subscribe = async (options?) => (await session.createDurableConsumer(topic('news'), 'own', options)).close();
  await admin('PUT /v1/subscriptions/all', { topic: 'news' });
  await subscribe();
  const entries = await entriesOf(async () => {
    await fill('topics/news', 3);
    await subscribe({ selector: 'a IS NULL', onChange: 'replace' });
    await admin('PUT /v1/subscriptions/all', { topic: 'news', selector: 'b IS NULL', onChange: 'replace' });
    await fill('topics/news', 2);
    await session.unsubscribe('own');
    const stomp = await StompClient.connect(node.urls.stomp, { login: 'admin', passcode: PASSWORD });
    await stomp.request('UNSUBSCRIBE', { id: '1', 'durable-subscription-name': 'all' });
    await stomp.disconnect();
    const temporary = await session.createTemporaryQueue();
    await session.createProducer(temporary).send('left');
    await session.deleteTemporary(temporary);
  });
  expect(entries).toEqual([
    'subscription.replace own 3 clientId=till',
    'subscription.replace all 3',
    expect.stringMatching(/^subscription.update all - topic=news/),
    'subscription.delete own 2 clientId=till',
    'subscription.delete all 2',
    expect.stringMatching(/^temporary-queue.delete \S+ 1$/),
  ]);
  expect((await trail('limit=2')).map(({ protocol }) => protocol)).toEqual(['native', 'stomp']);
});

it('has the retained values that are deleted, and the messages that a seek drops', async () => {
  await admin('PUT /v1/settings/topic/price.*', { historyMs: 3_600_000 });
  await admin('PUT /v1/subscriptions/prices', { topic: 'price.a' });
  for (const name of ['a', 'a', 'b']) await admin(`POST /v1/topics/price.${name}/messages?retain=true`, '1');
  const entries = await entriesOf(async () => {
    await admin('DELETE /v1/topics/price.*/retained');
    await admin('POST /v1/subscriptions/prices/seek', { to: 'now' });
  });
  expect(entries).toEqual(['topic.retained.delete price.* 2', 'subscription.seek prices 2 to=now']);
});

it('has a connection that is closed from the command line', async () => {
  const lost = nextStatus(await connect({ clientId: 'unwanted' }), 'disconnected');
  const [{ id }] = (await admin('GET /v1/connections?search=unwanted')).items;
  expect(await entriesOf(() => cli('disconnect', id))).toEqual([`connection.delete ${id} -`]);
  await lost;
});

it('has what nodes change as they start', async () => {
  expect((await trail()).at(-1)).toMatchObject({ action: 'user.create', target: 'admin', protocol: 'node' });
  const entries = await entriesOf(async () => (await startEngine(cluster.redis.url, { maxAttempts: 7 })).stop());
  expect(entries).toEqual(['cluster.settings default - maxAttempts=7']);
});

it("is for administrators, each of whom sees only their virtual host's changes", async () => {
  await admin('PUT /v1/users/local', { password: PASSWORD, rights: ['administer'] });
  await admin('PUT /v1/users/watcher', { password: PASSWORD, rights: ['monitor'] });
  await admin('PUT /v1/vhosts/other');
  await admin('PUT /v1/queues/elsewhere?vhost=other');
  await admin('PUT /v1/queues/here');
  expect((await as('watcher', 'GET /v1/audit')).status).toBe(403);
  expect((await as('local', 'GET /v1/audit?vhost=other')).status).toBe(403);
  const { entries } = (await as('local', 'GET /v1/audit?limit=4')).body;
  expect(entries).toMatchObject([{ target: 'here' }, {}, {}, {}]);
  expect(entries.filter(({ action }) => /^(?:user|vhost|cluster)\./.test(action))).toEqual([]);
  expect((await as('local', 'GET /v1/audit?search=watcher')).body.entries).toEqual([]);
  expect(await trail('vhost=other')).toMatchObject([{ target: 'elsewhere' }]);
});

it('keeps the newest 10,000, in pages', async () => {
  const { broker, stop } = await startEngine(cluster.redis.url);
  const { store } = await broker.host();
  await Promise.all(range(10_000).map((count) => store.admin.audit(JSON.stringify({ count }))));
  await stop();
  const counts = [];
  for (let query = ''; query !== undefined;) {
    const { entries, cursor } = await admin(`GET /v1/audit?limit=1000${query}`);
    counts.push(...entries.map(({ count }) => count));
    query = cursor && `&cursor=${cursor}`;
  }
  expect(counts).toEqual(range(10_000).toReversed());
});
