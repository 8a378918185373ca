import { connect, PenstockError, queue, topic } from '#client';
import { deferred } from '#model';
import { infoOf } from '../../bench/measure/redis.js';
import { FaultyLink } from '../support/faulty-link.js';
import { eventually, nextStatus, queueInfo, sendAll, sessionOn, take, useCluster } from '../support/fixture.js';

const on = useCluster({ schedulers: 0 });

const deadLetters = async (name, count) => take(await (await sessionOn(on.a)).createConsumer(queue(name)), count);

async function listening(node, name, listener) {
  const connection = await node.connect();
  connection.on('error', () => {});
  const consumer = await (await connection.createSession()).createConsumer(topic(name));
  consumer.onMessage(listener);
  return { connection, consumer };
}

it('dead-letters what a plain subscriber fails four times, or refuses', async () => {
  const tried = [];
  await listening(on.b, 'news.*', async (message) => {
    tried.push(message.body);
    if (message.body === 'failing') throw new Error('It cannot be handled');
    if (message.body === 'refused') await message.deadLetter('unwanted');
  });
  await sendAll(on.a, topic('news.today'), ['failing', 'refused', 'fine'], { properties: { a: 1 }, priority: 7 });

  const [failing, refused] = await deadLetters('DLQ.topic.news.*', 2);
  expect(failing).toMatchObject({ body: 'failing', destination: topic('news.today'), priority: 7 });
  expect(failing.properties).toMatchObject({ a: 1 });
  expect(failing.deadLettered).toMatchObject({ reason: 'gave up after 4 attempts: It cannot be handled', attempts: 4 });
  expect(refused).toMatchObject({ body: 'refused', deadLettered: { reason: 'unwanted', deliveries: 1 } });
  await eventually(() => expect(tried).toEqual([...Array(4).fill('failing'), 'refused', 'fine']));
});

it("stores one dead letter for many subscribers, in the queue of the topic's rule, and replays it to nobody", async () => {
  await on.a.rest('PUT /v1/settings/topic/prices', { deadLetterQueue: 'bad-prices' });
  const [body, refusals] = ['x'.repeat(2 * 1024 * 1024), []];
  for (const node of [on.a, on.b, on.b]) {
    await listening(node, 'prices', async (message) => refusals.push(await message.deadLetter('too long')));
  }
  await sendAll(on.a, topic('prices'), [body]);
  await eventually(() => expect(refusals).toHaveLength(3));

  expect((await on.a.rest('POST /v1/queues/bad-prices/replay')).body).toMatchObject({ replayed: 0, skipped: 1 });
  expect(await queueInfo(on.a, 'bad-prices')).toMatchObject({ ready: 1 });
  expect((await deadLetters('bad-prices', 1))[0].body).toBe(body);
});

it('dead-letters a message that fails once its subscriber has been closed', async () => {
  const { consumer } = await listening(on.b, 'late', async () => {
    await consumer.close();
    throw new Error('too late');
  });
  await sendAll(on.a, topic('late'), ['last']);
  const [letter] = await deadLetters('DLQ.topic.late', 1);
  expect(letter).toMatchObject({
    body: 'last',
    deadLettered: { reason: 'it failed as its subscriber closed: too late' },
  });
});

it('dead-letters what it was handling, or had prefetched, before it moved to another node', async () => {
  const link = await FaultyLink.to(on.a.url);
  const connection = await connect(link.url);
  connection.on('error', () => {});
  const consumer = await (await connection.createSession()).createConsumer(topic('moved'));
  const moved = nextStatus(connection, 'reconnected');
  consumer.onMessage(async () => {
    await moved;
    throw new Error('It cannot be handled');
  });
  const witness = await (await connection.createSession()).createConsumer(topic('moved'));
  await sendAll(on.a, topic('moved'), ['held', 'prefetched']);
  // It subscribed later on the same socket, so the first subscriber has them too.
  await take(witness, 2);
  link.target = on.b.url;
  link.cut();

  expect((await deadLetters('DLQ.topic.moved', 2)).map(({ body }) => body)).toEqual(['held', 'prefetched']);
  await connection.close();
  await link.close();
});

it("charges no attempt for the broker's own trouble", async () => {
  const counts = [];
  await listening(on.b, 'troubled', ({ deliveryCount }) => {
    if (counts.push(deliveryCount) <= 5) throw new PenstockError('MAILBOX_FULL', 'The next queue is full');
    throw new Error('its own fault');
  });
  await sendAll(on.a, topic('troubled'), ['once']);
  expect((await deadLetters('DLQ.topic.troubled', 1))[0].deadLettered).toMatchObject({ deliveries: 9, attempts: 4 });
});

it('keeps a message that Redis cannot take now, and dead-letters it once Redis can', async () => {
  const { redis } = on.cluster;
  const consumer = await (await sessionOn(on.b, 'dups-ok')).createConsumer(topic('kept'));
  const [given, unsafe] = [deferred(), deferred()];
  consumer.onMessage((message) => {
    given.resolve();
    return unsafe.promise.then(() => message.deadLetter('unwanted'));
  });
  await sendAll(on.a, topic('kept'), ['waits']);
  await given.promise;
  await redis.call('CONFIG', 'SET', 'appendfsync', 'everysec');
  await eventually(async () => expect((await on.b.rest('GET /readyz')).status).toBe(503));
  const calls = async () => (await infoOf(redis))('cmdstat_get.calls');
  const before = await calls();
  unsafe.resolve();
  // Each try looks for an earlier dead letter of the message.
  await eventually(async () => expect(await calls()).toBeGreaterThan(before + 2));
  await redis.call('CONFIG', 'SET', 'appendfsync', 'always');
  expect((await deadLetters('DLQ.topic.kept', 1))[0].body).toBe('waits');
});
