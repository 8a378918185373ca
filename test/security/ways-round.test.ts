import { queue, topic } from '#client';
import { utf8Bytes } from '#model';
import { amqpClient, text } from '../amqp/client.js';
import { next, nextError, takeReady } from '../support/fixture.js';
import { StompClient } from '../support/stomp-client.js';
import { useRawClients } from './raw-client.js';
import { loginOf, passwordOf, restAs, sessionAs, useSecuredCluster } from './secured.js';

const on = useSecuredCluster({ nodes: 2 });
const FORBIDDEN = { code: 'FORBIDDEN' };
const QUEUE_ACTIONS = ['send', 'receive', 'browse'];

const POLICIES = [
  { name: 'brief', queue: 'common.brief', actions: 'send', users: 'ann', maxTtlMs: 60_000, maxDepth: 2 },
  { name: 'common', queue: 'common.#', actions: QUEUE_ACTIONS },
  { name: 'own', queue: '${UserID}.#', actions: QUEUE_ACTIONS },
  { name: 'ticks', topic: 'ticks', actions: ['publish', 'subscribe'], maxDepth: 2, overflow: 'discard-oldest' },
  { name: 'news', topic: 'news', actions: ['publish', 'subscribe'] },
  { name: 'secret', topic: 'secret', actions: ['publish', 'subscribe'], users: 'ann' },
  { name: 'devices', topic: 'devices.${ClientID}.#', actions: 'subscribe' },
  { name: 'shared', subscription: 'shared.#', actions: ['receive', 'control'], maxDepth: 7 },
];

beforeAll(async () => {
  await Promise.all([on.addUser('ann', { clientIds: ['till-*'] }), on.addUser('bob')]);
  await on.admin('POST /v1/definitions', { policies: POLICIES });
});

const rawClient = useRawClients(on);
const waitingIn = async (name) => (await on.admin(`GET /v1/queues/${name}/messages`)).messages;

describe('there is no way round a policy', () => {
  it.each([
    ['*', '%2A.mail'],
    ['#', '%23.mail'],
    ['ann.x', 'ann%2Ex.mail'],
  ])('by the user name %s', async (user, own) => {
    await on.addUser(user);
    const session = await sessionAs(on.a, user);
    await session.createConsumer(queue(own));
    await expect(session.createConsumer(queue('ann.x.mail'))).rejects.toMatchObject(FORBIDDEN);
  });

  it.each(['>', 'till-1.x', 'till-2.#'])('by the client id %s', async (clientId) => {
    const session = await sessionAs(on.a, 'ann', { clientId });
    await expect(session.createConsumer(topic(`devices.${clientId}`))).rejects.toMatchObject(FORBIDDEN);
  });

  it('by a user name that leads to the dead-letter queues', async () => {
    await on.addUser('DLQ');
    expect((await restAs(on.a, 'DLQ', 'GET /v1/queues/DLQ.ann.mail/messages')).status).toBe(403);
  });

  it("by choosing a subscription's dead-letter queue", async () => {
    const declaration = { topic: 'news', settings: { deadLetterQueue: 'ann.mail' } };
    expect((await restAs(on.a, 'bob', 'PUT /v1/subscriptions/shared.dead', declaration)).status).toBe(403);
  });

  it.each(['till-7', 'ann'])('by the reserved client id %s', async (clientId) => {
    await expect(sessionAs(on.b, 'bob', { clientId })).rejects.toMatchObject(FORBIDDEN);
    await (await sessionAs(on.b, 'ann', { clientId })).createConsumer(topic(`devices.${clientId}.#`));
  });

  it("by the client id of another user's durable subscription, while that user is away", async () => {
    const connection = await on.a.connect({ credentials: loginOf('ann'), clientId: 'laptop' });
    await (await connection.createSession()).createDurableConsumer(topic('news'), 'inbox');
    await connection.close();

    await expect(sessionAs(on.b, 'bob', { clientId: 'laptop' })).rejects.toMatchObject(FORBIDDEN);
    const stomp = StompClient.connect(on.b.urls.stomp, {
      login: 'bob',
      passcode: passwordOf('bob'),
      'client-id': 'laptop',
    });
    await expect(stomp).rejects.toThrow("another user's");
    const amqp = await amqpClient(on.b, { login: loginOf('bob'), containerId: 'laptop' });
    await expect(amqp.receiver(undefined, { name: 'inbox' })).rejects.toMatchObject({
      condition: 'amqp:unauthorized-access',
    });
    for (const route of ['POST inbox/receive', 'GET inbox/messages', 'GET inbox', 'DELETE inbox']) {
      const path = route.replace(' ', ' /v1/subscriptions/');
      expect((await restAs(on.b, 'bob', `${path}?clientId=laptop`)).status).toBe(403);
    }
    await (await sessionAs(on.b, 'ann', { clientId: 'laptop' })).unsubscribe('inbox');
  });

  it.each(['keep', 'update'])("by joining another's subscription under an allowed topic, with %s", async (onChange) => {
    const name = `shared.${onChange}`;
    const [ann, bob] = await Promise.all([sessionAs(on.b, 'ann'), rawClient('bob')]);
    const source = { destination: topic('news'), subscription: { name, durable: true, shared: true, onChange } };
    await ann.createSharedDurableConsumer(topic('secret'), name);
    // Bob's node may not have heard of the subscription yet, and then it is the store that refuses.
    expect((await bob.attach(source)).message).toMatch(/may not|another topic/);
    expect(await bob.attach(source)).toMatchObject(FORBIDDEN);
  });

  it("by another user's resume token", async () => {
    const ann = await rawClient('ann');
    const bob = await rawClient('bob', { resumeToken: ann.resumeToken });
    expect(bob.connectionId).not.toBe(ann.connectionId);
    expect(await ann.send('common.resume', {})).toMatchObject({ op: 'confirm' });
    expect(await rawClient('ann', { resumeToken: ann.resumeToken })).toMatchObject({ connectionId: ann.connectionId });
  });

  it("by using up another user's sequence numbers or duplicate keys", async () => {
    const [ann, bob] = await Promise.all([rawClient('ann'), rawClient('bob')]);
    await bob.send('common.once', { producer: ann.connectionId });
    await ann.send('common.once', {});
    for (const user of ['bob', 'ann', 'ann']) {
      await (await sessionAs(on.a, user)).createProducer(queue('common.once')).send(user, { dedupeId: 'order-1' });
    }
    expect((await waitingIn('common.once')).map(({ body }) => body)).toEqual(['bob', 'ann', 'bob', 'ann']);
  });

  it("by another user's lease", async () => {
    await restAs(on.a, 'ann', 'POST /v1/queues/common.leased/messages', 'x');
    const leases = [(await restAs(on.a, 'ann', 'POST /v1/queues/common.leased/receive')).body.messages[0].lease];
    for (const verb of ['acknowledge', 'release', 'dead-letter', 'extend']) {
      expect((await restAs(on.b, 'bob', `POST /v1/leases/${verb}`, { leases })).status).toBe(409);
    }
    expect((await restAs(on.b, 'bob', 'POST /v1/transactions', { acknowledge: leases })).status).toBe(409);
    expect((await restAs(on.b, 'ann', 'POST /v1/leases/acknowledge', { leases })).status).toBe(200);
  });

  it("by another connection's temporary destination, which anyone who is told its name may reply to", async () => {
    const [ann, bob] = await Promise.all([sessionAs(on.a, 'ann'), sessionAs(on.a, 'bob')]);
    const [replies, events] = [await ann.createTemporaryQueue(), await ann.createTemporaryTopic()];
    await ann.createSharedConsumer(events, 'events');
    await bob.createProducer(replies).send('reply');
    for (const attempt of [
      () => bob.createConsumer(replies),
      () => bob.createConsumer(events),
      () => bob.createBrowser(replies)[Symbol.asyncIterator]().next(),
      () => bob.deleteTemporary(replies),
      () => bob.createSharedConsumer(topic('news'), 'events'),
    ]) {
      await expect(attempt()).rejects.toMatchObject(FORBIDDEN);
    }
    expect((await ann.createBrowser(replies)[Symbol.asyncIterator]().next()).value.body).toBe('reply');
  });

  it('by a forged JMSXUserID', async () => {
    const properties = new Map([['JMSXUserID', { type: 'string', value: 'ann' }]]);
    await (await rawClient('bob')).send('common.forged', { userId: 'ann', properties });
    const stomp = await StompClient.connect(on.a.urls.stomp, { login: 'bob', passcode: passwordOf('bob') });
    await stomp.send('/queue/common.forged', 'x', { JMSXUserID: 'ann' });
    await stomp.disconnect();
    const amqp = await amqpClient(on.a, { login: loginOf('bob') });
    const forged = text('x', { properties: { kind: 'properties', userId: utf8Bytes('ann') } });
    await (await amqp.sender({ address: 'common.forged' })).send(forged);
    await restAs(on.a, 'bob', 'POST /v1/queues/common.forged/messages?property.JMSXUserID=ann', 'x');

    const stored = await waitingIn('common.forged');
    expect(stored.map(({ userId, properties: { JMSXUserID } }) => [userId, JMSXUserID])).toEqual(
      Array(4).fill(['bob', undefined]),
    );
    const received = await (await amqp.receiver({ address: 'common.forged' })).take(4);
    expect(received.map(({ message }) => String(Buffer.from(message.properties.userId)))).toEqual(Array(4).fill('bob'));
  });
});

describe('the policy that grants an action sets its limits', () => {
  it("on a send's depth and time to live", async () => {
    const producer = (await sessionAs(on.a, 'ann')).createProducer(queue('common.brief'));
    await producer.send('for ever');
    await producer.send('briefer', { ttlMs: 30_000 });
    await expect(producer.send('third')).rejects.toMatchObject({ code: 'MAILBOX_FULL' });
    await (await sessionAs(on.a, 'bob')).createProducer(queue('common.brief')).send('by the next policy');
    const messages = await takeReady(await (await sessionAs(on.a, 'bob')).createConsumer(queue('common.brief')));
    const halfMinutes = messages.map(({ expiration, timestamp }) =>
      expiration ? Math.round((expiration - timestamp) / 30_000) : 0,
    );
    expect(halfMinutes).toEqual([2, 1, 0]);
  });

  it('on a subscription, from the topic policy or, for a global one, the subscription policy', async () => {
    const session = await sessionAs(on.a, 'bob', { clientId: 'bob' });
    await (await session.createDurableConsumer(topic('ticks'), 'ticks')).close();
    for (const tick of [1, 2, 3]) await session.createProducer(topic('ticks')).send(tick);
    expect((await next(await session.createDurableConsumer(topic('ticks'), 'ticks'))).body).toBe(2);
    const { body } = await restAs(on.a, 'bob', 'PUT /v1/subscriptions/shared.ticks', { topic: 'ticks' });
    expect(body.settings).toMatchObject({ maxDepth: 7, overflow: 'reject' });
  });
});

describe('a change on one node reaches what is open on another', () => {
  const allow = (name) => on.admin(`PUT /v1/policies/${name}`, { queue: name, actions: QUEUE_ACTIONS, users: 'bob' });

  it('ends a consumer and a waiting receive, and returns the message', async () => {
    await allow('lent');
    const connection = await on.b.connect({ credentials: loginOf('bob') });
    const session = await connection.createSession({ acknowledge: 'individual' });
    const producer = session.createProducer(queue('lent'));
    await producer.send('held');
    const consumer = await session.createConsumer(queue('lent'));
    await next(consumer);
    const [failure, poll] = [nextError(connection), restAs(on.b, 'bob', 'POST /v1/queues/lent/receive?waitMs=20000')];
    consumer.onMessage(() => {});

    await on.admin('DELETE /v1/policies/lent');
    expect(await failure).toMatchObject(FORBIDDEN);
    expect((await poll).status).toBe(403);
    await expect(producer.send('more')).rejects.toMatchObject(FORBIDDEN);
    await session.createProducer(queue('bob.mail')).send('the connection goes on');
    expect(await on.admin('GET /v1/queues/lent')).toMatchObject({ ready: 1, consumers: 0 });
  });

  it('rolls back a transaction that was begun before it', async () => {
    await allow('begun');
    const session = await sessionAs(on.a, 'bob', { acknowledge: 'transacted' });
    await session.createProducer(queue('begun')).send('x');
    await session.createTemporaryQueue();
    await on.admin('DELETE /v1/policies/begun');
    await expect(session.commit()).rejects.toThrow('may not send');
  });

  it.each([
    ['is removed', 'DELETE', undefined, 'UNAUTHENTICATED'],
    ['gets a new password', 'PUT', { password: 'another-password' }, 'UNAUTHENTICATED'],
    ['loses the virtual host', 'PUT', { vhosts: [] }, 'FORBIDDEN'],
  ])('closes the connections of a user who %s', async (_, method, body, code) => {
    await on.addUser('cat', { vhosts: ['default'] });
    const failure = nextError(await on.b.connect({ credentials: loginOf('cat') }));
    const stomp = await StompClient.connect(on.b.urls.stomp, { login: 'cat', passcode: passwordOf('cat') });
    const amqp = await amqpClient(on.b, { login: loginOf('cat') });
    await amqp.sender({ address: 'cat.mail' });

    await on.admin(`${method} /v1/users/cat`, body);
    expect((await failure).code).toBe(code);
    expect((await stomp.next()).headers.code).toBe(code);
    await amqp.closed;
    expect((await restAs(on.b, 'cat', 'GET /v1/me')).body.code).toBe(code);
  });
});
