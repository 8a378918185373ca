import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SignJWT } from 'jose';
import { dropClientsAfterEach, lasting, mqttOn, subscriber, WITH_MQTT } from '../mqtt/raw-client.js';
import { loginOf, useSecuredCluster } from '../security/secured.js';
import { eventually } from '../support/fixture.js';

const folder = mkdtempSync(join(tmpdir(), 'penstock-mqtt-'));
const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const jwtKeyFile = join(folder, 'key.pem');
writeFileSync(jwtKeyFile, publicKey.export({ type: 'spki', format: 'pem' }));

dropClientsAfterEach();
const on = useSecuredCluster({ settings: { ...WITH_MQTT, jwtKeyFile, jwtIssuer: 'i', jwtAudience: 'a' } });
const as = (user: string, options = {}) => mqttOn(on.a, { ...loginOf(user), ...options });
const grant = (name: string, policy) => on.admin(`PUT /v1/policies/${name}`, { users: ['ann'], ...policy });

beforeAll(async () => {
  await on.admin('PUT /v1/vhosts/plant');
  await Promise.all([on.addUser('ann'), on.addUser('bob', { vhosts: ['default', 'plant'] })]);
  await grant('own', { topic: 'ann/#', actions: ['publish', 'subscribe'], protocols: ['mqtt'] });
});
afterAll(() => rmSync(folder, { recursive: true }));

it('lets in by password or token, to the virtual host before the colon', async () => {
  const token = await new SignJWT({ sub: 'app', iss: 'i', aud: 'a' })
    .setProtectedHeader({ alg: 'ES256' })
    .setExpirationTime('1h')
    .sign(privateKey);
  const clients = await Promise.all([
    as('ann', { password: 'wrong' }),
    as('ann', { password: 'wrong', version: 4 }),
    mqttOn(on.a),
    as('ann', { username: 'plant:ann' }),
    as('bob', { username: 'plant:bob', clientId: 'there' }),
    as('$token', { password: token, version: 4 }),
  ]);
  expect(clients.map(({ code }) => code)).toEqual([0x86, 4, 0x86, 0x87, 0, 0]);
  await eventually(async () =>
    expect((await on.admin('GET /v1/connections?vhost=plant')).items).toMatchObject([{ clientId: 'there' }]),
  );
});

it('refuses a publish, a filter and a will that no policy grants', async () => {
  const ann = await as('ann');
  expect([await ann.subscribe('ann/+'), await ann.subscribe('+/x'), await ann.subscribe('#', 0)]).toEqual([
    1, 0x87, 0x87,
  ]);
  expect(await ann.publish('bob/x', '')).toMatchObject({ reasonCode: 0x87 });
  await ann.publish('bob/x', '', { qos: 0 });
  expect(await ann.ended()).toMatchObject({ reasonCode: 0x87 });
  expect((await as('ann', { will: { topic: 'bob/x', payload: '' } })).code).toBe(0x87);
});

it.each([0, 1])("gives a + no more than the policy's * covers (QoS %i)", async (qos) => {
  await grant('rooms', { topic: 'rooms/*/heat', actions: ['subscribe'] });
  const admin = await as('admin');
  await admin.publish('rooms/a.secret/heat', 'retained secret', { retain: true });
  const ann = await subscriber(on.a, 'rooms/+/heat', qos, loginOf('ann'));
  for (const room of ['a.secret', 'a']) await admin.publish(`rooms/${room}/heat`, room);
  expect(await ann.texts(1)).toEqual(['a']);
});

it('keeps a session from other users, whether or not its client is there', async () => {
  const ann = await as('ann', lasting('meter'));
  expect([(await as('bob', lasting('meter'))).code, (await as('admin', { clientId: 'meter' })).code]).toEqual([
    0x87, 0x85,
  ]);
  await ann.disconnect();
  expect((await as('admin', { clientId: 'meter' })).code).toBe(0x87);
  expect((await as('ann', lasting('meter'))).connack.sessionPresent).toBe(true);
});

it("ends a client whose grant is taken away, and keeps its session's messages until it is given back", async () => {
  const policy = { topic: 'news/#', actions: ['subscribe'] };
  await grant('news', policy);
  const ann = await subscriber(on.a, 'news/+', 1, { ...loginOf('ann'), ...lasting('reader') });
  await on.admin('DELETE /v1/policies/news');
  expect(await ann.ended()).toMatchObject({ reasonCode: 0x87 });
  await (await as('admin')).publish('news/1', 'kept');
  expect((await as('ann', lasting('reader'))).code).toBe(0x87);
  await grant('news', policy);
  expect(await (await as('ann', lasting('reader'))).texts(1)).toEqual(['kept']);
});

it('asks a subscription policy of a group only once it is durable', async () => {
  expect(await (await as('ann')).subscribe('$share/g/ann/1')).toBe(1);
  const member = await as('ann', lasting('member'));
  expect(await member.subscribe('$share/g/ann/2')).toBe(0x87);
  await subscriber(on.a, '$share/g/ann/2', 1, { ...loginOf('admin'), ...lasting('first') });
  expect(await (await as('ann')).subscribe('$share/g/ann/2')).toBe(0x87);
  await grant('group', { subscription: 'g/#', actions: ['receive'] });
  expect(await member.subscribe('$share/g/ann/2')).toBe(1);
});

it("applies a policy's limits to a session's mailbox, and stamps a will with its user", async () => {
  await grant('bounded', { topic: 'bounded/#', actions: ['subscribe'], maxDepth: 1, overflow: 'discard-oldest' });
  await grant('wills', { queue: 'wills', actions: ['send'] });
  const will = { topic: '$queue/wills', payload: '', qos: 1 };
  await (
    await subscriber(on.a, 'bounded/+', 1, { ...loginOf('ann'), ...lasting('b'), will })
  ).disconnect({ reasonCode: 4 });
  const admin = await as('admin');
  for (const text of ['old', 'new']) await admin.publish('bounded/x', text);
  expect(await (await as('ann', lasting('b'))).texts(1)).toEqual(['new']);
  expect((await on.admin('GET /v1/queues/wills/messages')).messages).toMatchObject([{ userId: 'ann' }]);
});

it('publishes a will to subscriptions in two partitions', async () => {
  await on.admin('PUT /v1/vhosts/spanned', { partitions: 2 });
  await on.admin('PUT /v1/settings/topic/state?vhost=spanned', { partition: 1 });
  await on.admin('PUT /v1/subscriptions/away?vhost=spanned', { topic: 'state' });
  const login = { ...loginOf('admin'), username: 'spanned:admin' };
  const listener = await subscriber(on.a, 'state', 1, login);
  await (await mqttOn(on.a, { ...login, will: { topic: 'state', payload: 'offline', qos: 1 } })).drop();
  expect(await listener.texts(1)).toEqual(['offline']);
  expect(await on.admin('GET /v1/subscriptions/away?vhost=spanned')).toMatchObject({ ready: 1, partition: 1 });
});

it('publishes a will once in a virtual host with partitions', async () => {
  await on.admin('PUT /v1/vhosts/divided', { partitions: 4 });
  const login = { ...loginOf('admin'), username: 'divided:admin' };
  const listener = await subscriber(on.a, 'state', 1, login);
  await mqttOn(on.a, { ...login, clientId: 'w', will: { topic: 'state', payload: 'offline', qos: 1 } });
  await (await mqttOn(on.a, { ...login, clientId: 'w' })).publish('state', 'online');
  expect(await listener.texts(2)).toEqual(['offline', 'online']);
});
