import { queue, topic } from '#client';
import { envelopeOf, useRawClients } from './raw-client.js';
import { useSecuredCluster } from './secured.js';

const on = useSecuredCluster();
const rawClient = useRawClients(on);

beforeAll(async () => {
  await on.addUser('reader');
  await on.admin('POST /v1/definitions', { policies: [{ name: 'news', topic: 'news', actions: 'subscribe' }] });
});

/** A subscriber who has been sent that many characters. */
async function readerOf(length) {
  const client = await rawClient('reader');
  await client.attach({ destination: topic('news') }, 'automatic', 1);
  client.tell({ op: 'flow', consumer: 1, messages: 10, bytes: 1e6, taken: 0 });
  await on.admin('POST /v1/topics/news/messages', 'x'.repeat(length));
  await client.ask({ op: 'request', method: 'drain', params: { consumer: 1 } });
  return (source, envelope) =>
    client.ask({ op: 'handBack', details: { source, deliveries: 1, attempts: 1, reason: 'r' }, envelope });
}

const deadLetterQueues = async () => (await on.admin('GET /v1/queues')).queues.map(({ name }) => name);

it.each([
  ['from a topic that it may not read', topic('secret'), envelopeOf(topic('news'), 'a'), 'FORBIDDEN'],
  ['from a queue', queue('orders'), envelopeOf(topic('news'), 'a'), 'INVALID_DESTINATION'],
  ['what is no envelope', topic('news'), Uint8Array.of(1, 2, 3), 'MESSAGE_FORMAT'],
  ['an unknown priority', topic('news'), envelopeOf(topic('news'), 'a', { priority: 10 }), 'MESSAGE_FORMAT'],
])('refuses a subscriber that hands back %s', async (_, source, envelope, code) => {
  const handBack = await readerOf(1000);
  expect(await handBack(source, envelope)).toMatchObject({ op: 'failure', code });
  expect(await deadLetterQueues()).toEqual([]);
});

it('names the subscriber as the user of what it hands back', async () => {
  const [handBack, forged] = [await readerOf(1000), envelopeOf(topic('news'), 'f'.repeat(900), { userId: 'admin' })];
  expect(await handBack(topic('news'), forged)).toMatchObject({ op: 'reply' });
  expect((await on.admin('GET /v1/queues/DLQ.topic.news/messages')).messages).toMatchObject([{ userId: 'reader' }]);
});

it('takes 64 MiB from a user beyond what was sent, on whichever sockets, and counts no repeat', async () => {
  const large = (letter) => envelopeOf(topic('news'), letter.repeat(16_000_000));
  const [first, second] = [await readerOf(1), await readerOf(1000)];
  for (const letter of 'aabcde') expect(await first(topic('news'), large(letter))).toMatchObject({ op: 'reply' });

  const small = (letter) => envelopeOf(topic('news'), letter.repeat(900));
  expect(await second(topic('news'), small('x'))).toMatchObject({ op: 'reply' });
  expect(await second(topic('news'), small('y'))).toMatchObject({ code: 'RATE_LIMITED' });
});
