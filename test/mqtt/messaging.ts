import { once } from 'node:events';
import { connectAsync } from 'mqtt';
import { passTime } from '../support/clock.js';
import type { Fixture } from '../support/fixture.js';
import { lasting, mqttOn, subscriber } from './raw-client.js';

export function messaging(on: Fixture): void {
  it.each([4, 5])('go with the lower of the two QoS, in order, across nodes (version %i)', async (version) => {
    const clients = await Promise.all([0, 1, 2].map((qos) => subscriber(on.a, 'qos', qos, { version })));
    const publisher = await mqttOn(on.b, { version });
    for (const qos of [2, 1, 0]) await publisher.publish('qos', `sent with ${qos}`, { qos });
    for (const [granted, client] of clients.entries()) {
      for (const qos of [2, 1, 0]) {
        const expected = { text: `sent with ${qos}`, qos: Math.min(qos, granted), dup: false, retain: false };
        expect(await client.message()).toMatchObject(expected);
      }
    }
  });

  it.each(['/mqtt', '/ws'])('travel over WebSocket at %s', async (path) => {
    const client = await connectAsync(on.a.url.replace('http', 'ws') + path, { reconnectPeriod: 0 });
    await client.subscribeAsync('web/+', { qos: 2 });
    const arrived = once(client as never, 'message');
    await client.publishAsync('web/socket', 'hello', { qos: 2 });
    expect((await arrived).slice(0, 2).map(String)).toEqual(['web/socket', 'hello']);
    await client.endAsync();
  });

  it('keep every property as it was, and user properties in their order', async () => {
    const client = await subscriber(on.a, 'p');
    const pairs = [{ b: '' }, { 2: 'x' }, { b: '3' }, { 1: 'y' }, { ['__proto__']: 'z' }];
    const properties = {
      payloadFormatIndicator: false,
      contentType: 'text/plain; charset=ISO-8859-1',
      responseTopic: 'answers/*',
      correlationData: Buffer.of(0, 255),
    };
    const raw = once(client.socket, 'data');
    await (await mqttOn(on.b)).publish('p', Buffer.of(0xe9), { properties: { ...properties, userProperties: pairs } });
    expect(await client.message()).toMatchObject({ payload: Buffer.of(0xe9), properties });
    expect((await raw)[0].toString('latin1').replace(/[^\w&]/g, '')).toContain('&b&2x&b3&1y&__proto__z');
  });

  it('expire while they wait, and say how long they have left', async () => {
    await (await subscriber(on.a, 'e', 1, lasting('expiry'))).disconnect();
    const publisher = await mqttOn(on.b);
    for (const seconds of [100, 1000]) {
      await publisher.publish('e', `${seconds}`, { properties: { messageExpiryInterval: seconds } });
    }
    await passTime(on.cluster, 400_000);
    const { text, properties } = await (await mqttOn(on.a, lasting('expiry'))).message();
    expect([text, Math.ceil(properties.messageExpiryInterval / 100)]).toEqual(['1000', 6]);
  });

  it('may name their topic by an alias', async () => {
    const client = await subscriber(on.a, 'alias/#');
    for (const topic of ['alias/one', '', 'alias/two', ''])
      await client.publish(topic, '', { properties: { topicAlias: 7 } });
    const topics = [];
    for (let left = 4; left > 0; left--) topics.push((await client.message()).topic);
    expect(topics).toEqual(['alias/one', 'alias/one', 'alias/two', 'alias/two']);
  });

  it("stay within the client's Receive Maximum, over all its subscriptions", async () => {
    const client = await subscriber(on.a, 'window/own', 2, { properties: { receiveMaximum: 2 } });
    await client.subscribe('$share/g/window/shared');
    for (const topic of ['own', 'shared', 'own', 'shared']) await client.publish(`window/${topic}`, topic);
    for (let left = 2; left > 0; left--) {
      const first = await client.hold();
      await client.ping();
      expect(client.inbox).toHaveLength(1);
      await client.acknowledge(first);
    }
    expect(await client.texts(2)).toHaveLength(2);
  });

  it('are retained, replaced and cleared, as each subscription asks', async () => {
    const publisher = await mqttOn(on.b);
    for (const text of ['old', 'new']) await publisher.publish('kept/a.b', text, { retain: true });
    for (const qos of [0, 2]) {
      const client = await mqttOn(on.a);
      await client.subscribe('kept/+', qos, { rh: 1, id: 9 });
      const expected = { text: 'new', retain: true, qos: Math.min(qos, 1), properties: { subscriptionIdentifier: 9 } };
      expect(await client.message()).toMatchObject(expected);
      await client.subscribe('kept/+', qos, { rh: 0 });
      expect(await client.message()).toMatchObject({ text: 'new', retain: true });
      await client.subscribe('kept/+', qos, { rh: 1 });
      await client.subscribe('kept/#', qos, { rh: 2 });
      await publisher.publish('kept/live', '', { retain: true });
      expect(await client.message()).toMatchObject({ topic: 'kept/live', retain: false });
      await client.subscribe('kept/#', qos, { rh: 2, rap: true });
      await publisher.publish('kept/live', '', { retain: true });
      expect(await client.message()).toMatchObject({ topic: 'kept/live', retain: true });
    }
    await publisher.publish('kept/a.b', '', { retain: true });
  });

  it('are refused with a reason in version 5, and by hanging up in 3.1.1', async () => {
    await on.a.rest('PUT /v1/queues/full', { settings: { maxDepth: 1 } });
    const [five, four] = [await mqttOn(on.a), await mqttOn(on.a, { version: 4 })];
    expect(await five.publish('nobody', '')).toMatchObject({ reasonCode: 0x10 });
    expect(await five.publish('$queue/full', '')).toMatchObject({ reasonCode: 0 });
    const refusal = { reasonCode: 0x97, properties: { reasonString: expect.stringContaining('limit of 1') } };
    for (const qos of [1, 2]) expect(await five.publish('$queue/full', '', { qos })).toMatchObject(refusal);
    await expect(four.publish('$queue/full', '')).rejects.toThrow('No puback came');
  });

  it('to different topics keep their order and their own outcomes, though they are stored together', async () => {
    await on.a.rest('PUT /v1/settings/topic/mixed%2Fshut', { autoCreate: false });
    const [client, publisher] = [await subscriber(on.b, 'mixed/+'), await mqttOn(on.a)];
    const levels = ['a', 'a', 'b', 'shut', 'a', 'c'];
    publisher.socket.cork();
    for (const [at, level] of levels.entries()) {
      publisher.send({ cmd: 'publish', topic: `mixed/${level}`, payload: level, qos: 1, messageId: at + 1 });
    }
    publisher.socket.uncork();
    const codes = [];
    while (codes.length < levels.length) codes.push((await publisher.next('puback')).reasonCode);
    expect([codes, await client.texts(5)]).toEqual([
      [0, 0, 0, 0x90, 0, 0],
      ['a', 'a', 'b', 'a', 'c'],
    ]);
  });

  it('end a subscriber that falls too far behind, and reach the others', async () => {
    const [slow, quick] = [await subscriber(on.a, 'flood', 0), await subscriber(on.a, 'flood', 0)];
    slow.socket.pause();
    do {
      for (let left = 20; left > 0; left--) await quick.publish('flood', Buffer.alloc(100_000));
      expect(await quick.texts(20)).toHaveLength(20);
    } while (!on.a.process.stderr.includes('fell too far behind'));
    slow.socket.resume();
    expect(await slow.ended()).toMatchObject({ reasonCode: 0x97 });
  });
}
