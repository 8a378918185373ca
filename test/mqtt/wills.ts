import { passTime } from '../support/clock.js';
import { eventually, queueInfo, type Fixture } from '../support/fixture.js';
import { lasting, mqttOn, subscriber } from './raw-client.js';

const will = (payload: string, willDelayInterval = 0) => ({
  will: { topic: 'wills', payload, qos: 1, properties: { willDelayInterval } },
});

export function wills(on: Fixture): void {
  async function expectOnly(listener, ...texts: string[]): Promise<void> {
    expect(await listener.texts(texts.length)).toEqual(texts);
    await listener.publish('wills', 'no more');
    expect(await listener.texts(1)).toEqual(['no more']);
  }

  async function untilRefused(): Promise<void> {
    await eventually(async () => {
      const records = await on.cluster.redis.call('HVALS', 'penstock:{default}:sessions');
      expect(String(records)).toContain('wasRefused');
    });
  }

  it('are published on every end but a normal DISCONNECT', async () => {
    const listener = await subscriber(on.b, 'wills');
    await (await mqttOn(on.a, will('normal'))).disconnect();
    await (await mqttOn(on.a, { ...will('dropped'), version: 4 })).drop();
    await expectOnly(listener, 'dropped');
    await (await mqttOn(on.a, will('asked'))).disconnect({ reasonCode: 4 });
    await expectOnly(listener, 'asked');
    (await mqttOn(on.a, will('malformed'))).socket.write(Buffer.of(0, 0));
    await expectOnly(listener, 'malformed');
    const silent = await mqttOn(on.a, { ...will('silent'), keepalive: 1 });
    expect(await silent.ended()).toMatchObject({ reasonCode: 0x8d });
    await expectOnly(listener, 'silent');
  });

  it('come before all that the client publishes after a takeover', async () => {
    const listener = await subscriber(on.b, 'wills');
    await mqttOn(on.a, { clientId: 'w', ...will('offline') });
    await (await mqttOn(on.b, { clientId: 'w' })).publish('wills', 'online');
    await expectOnly(listener, 'offline', 'online');
  });

  it('wait for their delay or the end of the session, and not at all once the client is back', async () => {
    const listener = await subscriber(on.b, 'wills');
    const leave = async (options) => (await mqttOn(on.a, options)).disconnect({ reasonCode: 4 });
    await leave({ ...lasting('back'), ...will('back', 600) });
    await leave({ ...lasting('fresh'), ...will('fresh', 600) });
    await leave({ ...lasting('delayed'), ...will('delayed', 600) });
    await leave({ ...lasting('ended', { sessionExpiryInterval: 1200 }), ...will('ended', 9000) });
    await mqttOn(on.b, lasting('back'));
    await mqttOn(on.b, { clientId: 'fresh' });
    await expectOnly(listener, 'fresh');
    for (const text of ['delayed', 'ended']) {
      await passTime(on.cluster, 601_000);
      await expectOnly(listener, text);
    }
  });

  it('are retained, with their properties', async () => {
    const properties = { contentType: 'text/plain', messageExpiryInterval: 600, userProperties: { why: 'gone' } };
    await mqttOn(on.a, { clientId: 'w', will: { topic: 'state', payload: 'off', qos: 2, retain: true, properties } });
    await mqttOn(on.a, { clientId: 'w' });
    const client = await subscriber(on.b, 'state', 2);
    const expected = { ...properties, messageExpiryInterval: expect.any(Number) };
    expect(await client.message()).toMatchObject({ text: 'off', qos: 2, retain: true, properties: expected });
    await client.publish('state', '', { retain: true });
  });

  it('wait for room where their destination is full', async () => {
    await on.a.rest('PUT /v1/queues/last-words', { settings: { maxDepth: 1 } });
    const client = await mqttOn(on.a, { will: { topic: '$queue/last-words', payload: 'will', qos: 1 } });
    await client.publish('$queue/last-words', 'first');
    await client.disconnect({ reasonCode: 4 });
    await untilRefused();
    const reader = await subscriber(on.b, '$queue/last-words');
    expect(await reader.texts(1)).toEqual(['first']);
    await eventually(async () =>
      expect(await queueInfo(on.a, 'last-words')).toMatchObject({ counts: { acknowledged: 1 } }),
    );
    await passTime(on.cluster, 5000);
    expect(await reader.texts(1)).toEqual(['will']);
  });

  it.each([
    ['$queue/last-words', 'queues/last-words', {}, 'DLQ.last-words'],
    ['last-words', 'subscriptions/full', { topic: 'last-words' }, 'DLQ.topic.last-words'],
  ])('are dead-lettered where %s is still full when the client is back', async (topic, path, definition, dead) => {
    await on.a.rest(`PUT /v1/${path}`, { ...definition, settings: { maxDepth: 1 } });
    const client = await mqttOn(on.a, { clientId: 'w', will: { topic, payload: 'will', qos: 1 } });
    await client.publish(topic, 'first');
    // The one is taken over, and the other comes back between two tries of its will.
    if (topic === 'last-words') await client.drop().then(untilRefused);
    expect((await mqttOn(on.b, { clientId: 'w' })).code).toBe(0);
    const { messages } = (await on.a.rest(`GET /v1/queues/${dead}/messages`)).body;
    expect(messages).toMatchObject([{ deadLettered: { reason: expect.stringContaining('will') } }]);
    expect(await (await subscriber(on.b, `$queue/${dead}`)).texts(1)).toEqual(['will']);
  });

  it('are checked at CONNECT, before any takeover', async () => {
    const first = await mqttOn(on.a, { clientId: 'w' });
    expect((await mqttOn(on.a, { clientId: 'w', will: { topic: 'a/#', payload: '' } })).code).toBe(0x90);
    expect(await first.publish('nobody', '')).toMatchObject({ reasonCode: 0x10 });
  });
}
