import { queue } from '#client';
import { passTime } from '../support/clock.js';
import { eventually, next, queueInfo, sessionOn, type Fixture } from '../support/fixture.js';
import { lasting, mqttOn, subscriber } from './raw-client.js';

const LARGE = 'x'.repeat(100);
const small = { properties: { maximumPacketSize: 100, receiveMaximum: 1 } };

/** What becomes of a message that is too large for a client, or expires before it is sent. */
export function unsent(on: Fixture): void {
  const publish = async (topic: string, text: string, options = {}) =>
    (await mqttOn(on.b)).publish(topic, text, options);

  async function expectDeadLetter(name: string): Promise<void> {
    const { body, deadLettered } = await next(await (await sessionOn(on.a)).createConsumer(queue(name)));
    expect([String(Buffer.from(body)), deadLettered.reason]).toEqual([
      LARGE,
      expect.stringContaining('Maximum Packet Size of 100'),
    ]);
  }

  it.each([0, 1])('are passed over for a filter with QoS %i', async (qos) => {
    const client = await subscriber(on.a, 'size', qos, small);
    for (const each of [0, 1]) await publish('size', LARGE, { qos: each });
    await publish('size', 'small');
    expect(await client.texts(1)).toEqual(['small']);
  });

  it.each([
    ['$queue/size', '$queue/size', 0],
    ['$share/g/size', 'size', 1],
  ])('go to a consumer of %s that can take them', async (filter, topic, qos) => {
    await subscriber(on.a, filter, qos, small);
    const roomy = await subscriber(on.b, filter);
    for (let count = 0; count < 2; count++) await publish(topic, LARGE);
    expect([await roomy.hold(), await roomy.hold()]).toMatchObject(Array(2).fill({ text: LARGE, dup: false }));
  });

  it('are dead-lettered once no consumer can take them', async () => {
    await Promise.all([0, 1].map((qos) => subscriber(on.a, '$queue/size', qos, small)));
    await publish('$queue/size', LARGE);
    await expectDeadLetter('DLQ.size');
  });

  it('stay in a dead-letter queue', async () => {
    await subscriber(on.a, '$queue/size', 1, small);
    const reader = await subscriber(on.a, '$queue/DLQ.size', 1, small);
    await publish('$queue/size', LARGE);
    await eventually(async () => expect(await queueInfo(on.a, 'DLQ.size')).toMatchObject({ scheduled: 1 }));
    await publish('$queue/DLQ.size', 'small');
    expect(await reader.texts(1)).toEqual(['small']);
  });

  it.each(['waiting', 'begun with QoS 2'])("are dead-lettered from a session's mailbox when %s", async (state) => {
    await on.a.rest('PUT /v1/settings/subscription/mqtt-session.*', { deadLetterQueue: 'unsent' });
    const roomy = await subscriber(on.a, 'size', 2, lasting('device'));
    await publish('size', LARGE, { qos: state === 'waiting' ? 1 : 2 });
    await roomy.hold();
    await roomy.disconnect();
    const client = await mqttOn(on.a, lasting('device', small.properties));
    await publish('size', 'small', { qos: 2 });
    expect(await client.texts(1)).toEqual(['small']);
    await expectDeadLetter('unsent');
  });

  it('go to the expiry queue where they expire on the node', async () => {
    await on.a.rest('PUT /v1/queues/brief', { settings: { expiryQueue: 'late' } });
    const client = await subscriber(on.a, '$queue/first', 1, { properties: { receiveMaximum: 1 } });
    await client.subscribe('$queue/brief');
    await publish('$queue/first', 'in the way');
    const held = await client.hold();
    await publish('$queue/brief', 'stale', { properties: { messageExpiryInterval: 60 } });
    await eventually(async () => expect(await queueInfo(on.a, 'brief')).toMatchObject({ inFlight: 1 }));
    await passTime(on.cluster, 61_000);
    await client.acknowledge(held);
    await eventually(async () => expect(await queueInfo(on.a, 'late')).toMatchObject({ ready: 1 }));
  });
}
