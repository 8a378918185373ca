import { ACCEPTED, AmqpError, lookUp, SEND_MODE, symbolMap, writeFilters } from '#amqp';
import { queue, topic } from '#client';
import { eventually, next, queueInfo, range, sendAll, sessionOn, useCluster } from '../support/fixture.js';
import { amqpClient, text, textIn } from './client.js';

const nodes = useCluster({ settings: { maxMessageBytes: 1_000_000, maxTransactionBytes: 100_000 } });
const ORDERS = { address: 'orders' };
const NEWS = { address: 'news', capabilities: ['topic'] };
const counts = (name: string, expected: object) =>
  eventually(async () => expect(await queueInfo(nodes.a, name)).toMatchObject(expected));

describe('queues', () => {
  it('carries messages between nodes in order, and one unsettled message holds up no other', async () => {
    const { send, link } = await (await amqpClient(nodes.a)).sender(ORDERS);
    const sent = range(2500).map(String);
    for (let at = 0; at < sent.length; at += 250) {
      await eventually(() => expect(link.credit).toBeGreaterThanOrEqual(250));
      await Promise.all(sent.slice(at, at + 250).map((body) => send(text(body))));
    }
    const received = await (await (await amqpClient(nodes.b)).receiver(ORDERS)).take(sent.length);
    expect(received.map(textIn)).toEqual(sent);
    for (const { settle } of received.slice(1)) settle();
    await counts('orders', { ready: 0, inFlight: 1 });
  });

  it('answers a drain with all that is ready, and sends nothing afterwards', async () => {
    await sendAll(nodes.a, queue('orders'), ['1', '2']);
    const { drain } = await (await amqpClient(nodes.b)).receiver(ORDERS);
    expect((await drain()).map(textIn)).toEqual(['1', '2']);
    await sendAll(nodes.a, queue('orders'), ['3']);
    expect(await queueInfo(nodes.a, 'orders')).toMatchObject({ ready: 1, inFlight: 2 });
  });

  it('counts a failed delivery but not a released one, and dead-letters a rejected one', async () => {
    await sendAll(nodes.a, queue('orders'), ['poison']);
    const client = await amqpClient(nodes.b);
    const { next: again } = await client.receiver(ORDERS);
    const rejected = { kind: 'rejected', error: new AmqpError('amqp:decode-error', 'no customer') };
    const seen = [];
    for (const outcome of [{ kind: 'released' }, { kind: 'modified', deliveryFailed: true }, rejected]) {
      const { message, settle } = await again();
      seen.push(message.header.deliveryCount ?? 0);
      settle(outcome);
    }
    expect(seen).toEqual([0, 0, 1]);
    const { message } = await (await client.receiver({ address: 'DLQ.orders' })).next();
    expect(lookUp(message.applicationProperties, 'JMS_PenstockDeadLetterReason')).toBe('no customer');
  });

  it.each([
    ['closes', ({ connection }) => connection.close()],
    ['vanishes', ({ socket }) => socket.destroy()],
  ])('flags what a client held when it %s', async (_, leave) => {
    await sendAll(nodes.a, queue('orders'), ['held']);
    const client = await amqpClient(nodes.a);
    await (await client.receiver(ORDERS)).next();
    leave(client);
    const { message } = await (await (await amqpClient(nodes.b)).receiver(ORDERS)).next();
    expect(message.header.deliveryCount).toBe(1);
  });

  it('serves new consumers in the order in which they came', async () => {
    const client = await amqpClient(nodes.a);
    const firsts = [];
    while (firsts.length < 6) firsts.push((await client.receiver(ORDERS)).next());
    const { send } = await client.sender(ORDERS);
    for (const number of range(6)) await send(text(String(number)));
    expect((await Promise.all(firsts)).map(textIn)).toEqual(range(6).map(String));
  });

  it.each([
    ['rhea', undefined, true],
    ['rhea', { kind: 'header', priority: 7 }, true],
    ['rhea', { kind: 'header', durable: false }, false],
    ['QpidJMS', undefined, false],
    ['QpidJMS', { kind: 'header', durable: true }, true],
  ])('stores what %s sends with the header %j as persistent: %s', async (product, header, persistent) => {
    const client = await amqpClient(nodes.a, { properties: symbolMap({ product }) });
    await (await client.sender(ORDERS)).send(text('one', { header }));
    expect((await (await client.receiver(ORDERS)).next()).message.header.durable).toBe(persistent);
  });

  it('pre-acknowledges for a presettled link', async () => {
    await sendAll(nodes.a, queue('orders'), ['quote']);
    const client = await amqpClient(nodes.b);
    expect((await (await client.receiver(ORDERS, { sndSettleMode: SEND_MODE.settled })).next()).settled).toBe(true);
    expect(await queueInfo(nodes.a, 'orders')).toMatchObject({ ready: 0, inFlight: 0 });
  });

  it('browses past a page with a selector, and changes nothing', async () => {
    await sendAll(nodes.a, queue('orders'), range(300).map(String), { properties: { region: 'eu' } });
    await sendAll(nodes.a, queue('orders'), ['other']);
    const source = { ...ORDERS, distributionMode: 'copy', filter: writeFilters({ selector: "region = 'eu'" }) };
    const { drain } = await (await amqpClient(nodes.b)).receiver(source);
    expect((await drain()).map(textIn)).toEqual(range(300).map(String));
    expect(await queueInfo(nodes.a, 'orders')).toMatchObject({ ready: 301 });
  });

  it('keeps nothing for a browser beyond its credit, and goes on from where it was', async () => {
    await sendAll(nodes.a, queue('orders'), ['1', '2', '3', '4']);
    const client = await amqpClient(nodes.b);
    const browsers = await Promise.all(range(2).map(() => client.receiver({ ...ORDERS, distributionMode: 'copy' })));
    expect(textIn(await browsers[0].next())).toBe('1');
    await (await client.receiver(ORDERS)).take(2);
    const rests = await Promise.all(browsers.map(async ({ drain }) => (await drain()).map(textIn).join('')));
    expect(rests).toEqual(['34', '34']);
  });

  it('takes a repeated duplicate key once, and holds a delayed message', async () => {
    const { send } = await (await amqpClient(nodes.a)).sender(ORDERS);
    const keyed = text('once', { applicationProperties: [['_AMQ_DUPL_ID', 'order-1']] });
    const annotations = symbolMap({ 'x-opt-delivery-time': { type: 'long', value: BigInt(Date.now() + 3_600_000) } });
    const outcomes = await Promise.all([send(keyed), send(keyed), send(text('later', { annotations }))]);
    expect(outcomes).toEqual([ACCEPTED, ACCEPTED, ACCEPTED]);
    expect(await queueInfo(nodes.a, 'orders')).toMatchObject({ ready: 1, scheduled: 1 });
  });
});

describe('refusals', () => {
  it.each([
    ['has no destination', text('lost'), 'amqp:not-found'],
    ['is damaged', Uint8Array.of(0, 0x53, 0x77, 0xa1, 9), 'amqp:decode-error'],
    ['is too large', text('x'.repeat(1_200_000)), 'amqp:link:message-size-exceeded'],
    [
      'is for a dead temporary',
      text('', { properties: { kind: 'properties', to: 'temp-queue://x' } }),
      'amqp:not-found',
    ],
  ])('rejects a message that %s, and takes the next', async (_, message, condition) => {
    const { send } = await (await amqpClient(nodes.a)).sender();
    const good = text('good', { properties: { kind: 'properties', to: 'orders' } });
    expect(await Promise.all([send(message), send(good)])).toMatchObject([{ error: { condition } }, ACCEPTED]);
  });

  it('ends the link of a presettled sender whose message is refused', async () => {
    const { link, ended } = await (await amqpClient(nodes.a)).sender(ORDERS);
    link.send(Uint8Array.of(1));
    expect((await ended).error.condition).toBe('amqp:decode-error');
  });

  it('refuses a link and says why', async () => {
    const client = await amqpClient(nodes.a);
    for (const distributionMode of ['move', 'copy']) {
      const source = { ...ORDERS, distributionMode, filter: writeFilters({ selector: 'a =' }) };
      await expect(client.receiver(source)).rejects.toThrow(/selector/i);
    }
    await expect(client.sender({ address: 'a\nb' })).rejects.toThrow('control character');
    await expect(client.receiver(undefined, { name: 'nobody' })).rejects.toMatchObject({ condition: 'amqp:not-found' });
  });

  it('tells a consumer that its queue was deleted', async () => {
    const { ended } = await (await amqpClient(nodes.a)).receiver(ORDERS);
    await nodes.b.rest('DELETE /v1/queues/orders');
    expect((await ended).error.condition).toBe('amqp:resource-deleted');
  });

  it('leaves in the queue a message that is too large for its receiver', async () => {
    await sendAll(nodes.a, queue('orders'), ['x'.repeat(70_000)]);
    const client = await amqpClient(nodes.a);
    client.connection.limits.maxMessageBytes = 1000;
    const { link, ended } = await client.receiver(ORDERS);
    link.flow(1);
    expect((await ended).error.condition).toBe('amqp:link:message-size-exceeded');
    await counts('orders', { ready: 1 });
  });

  it('dead-letters a message that is too large for a presettled link, also with Redis full', async () => {
    await sendAll(nodes.a, queue('orders'), ['x'.repeat(70_000), 'small']);
    const client = await amqpClient(nodes.a);
    client.connection.limits.maxMessageBytes = 1000;
    const { link, next: receive } = await client.receiver(ORDERS, { sndSettleMode: SEND_MODE.settled });
    const received = receive();
    await counts('DLQ.orders', { ready: 1 });
    expect(textIn(await received)).toBe('small');
    await nodes.a.rest('POST /v1/queues/DLQ.orders/replay', {});
    await nodes.cluster.redis.call('CONFIG', 'SET', 'maxmemory', 1);
    await eventually(async () => expect((await nodes.a.rest('POST /v1/queues/probe/messages', 'x')).status).toBe(507));
    link.flow(1);
    await counts('DLQ.orders', { ready: 1, counts: { sent: 2 } });
    await nodes.cluster.redis.call('CONFIG', 'SET', 'maxmemory', 0);
  });
});

describe('topics and temporaries', () => {
  it('keeps a durable subscription over a detach, resumes it by name, and deletes it on close', async () => {
    const client = await amqpClient(nodes.a);
    (await client.receiver({ ...NEWS, durable: 2 }, { name: 'audit' })).link.detach({ closed: false });
    await sendAll(nodes.b, topic('news'), ['missed']);
    const resumed = await client.receiver(undefined, { name: 'audit' });
    expect([resumed.remote.source.address, textIn(await resumed.next())]).toEqual(['news', 'missed']);
    resumed.link.detach({ closed: true });
    await eventually(async () => expect((await nodes.a.rest('GET /v1/subscriptions')).body.subscriptions).toEqual([]));
  });

  it('lets a native client answer to a dynamic source, which ends with its link', async () => {
    const client = await amqpClient(nodes.a);
    const replies = await client.receiver({ dynamic: true });
    const { address } = replies.remote.source;
    await (await client.sender(ORDERS)).send(text('ping', { properties: { kind: 'properties', replyTo: address } }));
    const request = await next(await (await sessionOn(nodes.b)).createConsumer(queue('orders')));
    await sendAll(nodes.b, request.replyTo, ['pong']);
    expect(textIn(await replies.next())).toBe('pong');
    replies.link.detach();
    const { send } = await client.sender({ address });
    await eventually(async () => expect((await send(text('late'))).error.condition).toBe('amqp:not-found'));
  });

  it('shares a container id between connections, unless one asks to have it alone', async () => {
    await Promise.all([amqpClient(nodes.a), amqpClient(nodes.b)]);
    const sole = { containerId: 'till', desiredCapabilities: ['sole-connection-for-container'] };
    await amqpClient(nodes.a, sole);
    expect((await (await amqpClient(nodes.b, sole)).closed).error.message).toMatch('client id "till"');
  });
});

describe('transactions', () => {
  async function moveOne() {
    await sendAll(nodes.a, queue('orders'), ['in']);
    const client = await amqpClient(nodes.b);
    const [transaction, input, output] = await Promise.all([
      client.transaction(),
      client.receiver(ORDERS),
      client.sender({ address: 'out' }),
    ]);
    (await input.next()).settle(transaction.accepted);
    await output.send(text('out'), transaction.state);
    return { transaction, input, output };
  }
  const aftermath = async (input) => ({
    failedDeliveries: (await input.next()).message.header.deliveryCount,
    sent: (await queueInfo(nodes.a, 'out')).ready ?? 0,
  });
  const UNDONE = { failedDeliveries: 1, sent: 0 };

  it('commits a receipt and a send together, even after the consumer has closed', async () => {
    const { transaction, input } = await moveOne();
    input.link.detach();
    expect(await transaction.commit()).toEqual(ACCEPTED);
    await counts('orders', { ready: 0, inFlight: 0 });
    await counts('out', { ready: 1 });
  });

  it('undoes both on rollback, after which the id is unknown', async () => {
    const { transaction, input } = await moveOne();
    await transaction.rollback();
    expect(await aftermath(input)).toEqual(UNDONE);
    expect((await transaction.commit()).error.condition).toBe('amqp:transaction:unknown-id');
  });

  it('undoes both when the coordinator goes', async () => {
    const { transaction, input } = await moveOne();
    transaction.link.detach();
    expect(await aftermath(input)).toEqual(UNDONE);
  });

  it('bounds what those of one connection hold together', async () => {
    const client = await amqpClient(nodes.a);
    const { send } = await client.sender(ORDERS);
    const fill = async ({ state }) => (await send(text('x'.repeat(90_000)), state)).outcome;
    const transactions = await Promise.all(range(6).map(() => client.transaction()));
    const refusal = { error: { message: expect.stringContaining('together hold at most 400000 bytes') } };
    expect(await Promise.all(transactions.slice(1).map(fill))).toMatchObject([
      ...range(4).map(() => ACCEPTED),
      refusal,
    ]);
    await transactions[1].rollback();
    expect(await fill(transactions[0])).toEqual(ACCEPTED);
  });

  it('fails the commit after a refused send', async () => {
    const { transaction, input, output } = await moveOne();
    expect((await output.send(Uint8Array.of(1), transaction.state)).outcome.kind).toBe('rejected');
    expect((await transaction.commit()).error.condition).toBe('amqp:transaction:rollback');
    expect(await aftermath(input)).toEqual(UNDONE);
  });
});
