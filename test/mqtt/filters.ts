import type { Fixture } from '../support/fixture.js';
import { mqttOn, subscriber } from './raw-client.js';

const TOPICS = ['a', 'a/', '/a', 'a/b', 'a/b.c', 'a.b', 'a//c', 'a/b/c', 'a/*', 'a/>', '$SYS/a'];
const MATCHES = {
  '#': TOPICS.slice(0, -1),
  '+': ['a', 'a.b'],
  '+/+': ['a/', '/a', 'a/b', 'a/b.c', 'a/*', 'a/>'],
  '/+': ['/a'],
  'a/#': ['a', 'a/', 'a/b', 'a/b.c', 'a//c', 'a/b/c', 'a/*', 'a/>'],
  'a/+/c': ['a//c', 'a/b/c'],
  'a/*': ['a/*'],
  'a/>': ['a/>'],
  'a.b': ['a.b'],
  '$SYS/#': ['$SYS/a'],
};

export function filters(on: Fixture): void {
  it.each([0, 1])('match by slashes alone (QoS %i)', async (qos) => {
    const clients = await Promise.all(Object.keys(MATCHES).map((filter) => subscriber(on.a, filter, qos)));
    await Promise.all(clients.map((client) => client.subscribe('$end', qos)));
    const publisher = await mqttOn(on.b);
    for (const topic of [...TOPICS, '$end']) await publisher.publish(topic, topic);
    for (const [at, [filter, topics]] of Object.entries(MATCHES).entries()) {
      expect([filter, await clients[at].texts(topics.length + 1)]).toEqual([filter, [...topics, '$end']]);
    }
  });

  it('that overlap give one copy, with the highest QoS and all their identifiers', async () => {
    const client = await mqttOn(on.a);
    for (const [filter, qos, id] of [
      ['o/#', 0, 1],
      ['o/+', 2, 2],
      ['o/x', 1, 3],
      ['o/+/y', 0, 4],
    ]) {
      await client.subscribe(filter, qos, { id });
    }
    const seen = [];
    for (const topic of ['o/x', 'o/x/y', 'o/x', 'o']) {
      await client.publish(topic, '', { qos: 2 });
      const { qos, properties } = await client.message();
      seen.push([qos, [properties.subscriptionIdentifier].flat().sort((a, b) => a - b)]);
    }
    expect(seen).toEqual([
      [2, [1, 2, 3]],
      [0, [1, 4]],
      [2, [1, 2, 3]],
      [0, [1]],
    ]);
  });

  it.each([0, 1])("with No Local skip the client's own messages, and no other filter does (QoS %i)", async (qos) => {
    const [client, other] = [await mqttOn(on.a), await mqttOn(on.b)];
    await client.subscribe('n/+', qos, { nl: true });
    await client.publish('n/1', 'own');
    await other.publish('n/1', 'foreign');
    expect(await client.texts(1)).toEqual(['foreign']);
    await client.subscribe('n/1', 0);
    await client.publish('n/1', 'own again');
    expect(await client.message()).toMatchObject({ text: 'own again', qos: 0 });
  });

  it('are refused one by one, and say whether there was one to end', async () => {
    const client = await mqttOn(on.a);
    const topics = ['a/#/b', 'ok', 'a+', '$share/g', '$share/g+/a', '$queue/#', 'ok'];
    client.send({ cmd: 'subscribe', messageId: 1, subscriptions: topics.map((topic) => ({ topic, qos: 1 })) });
    expect((await client.next('suback')).granted).toEqual([0x8f, 1, 0x8f, 0x8f, 0x8f, 0x8f, 1]);
    expect([await client.unsubscribe('ok'), await client.unsubscribe('ok')]).toEqual([0, 0x11]);
    expect(await client.publish('ok', '')).toMatchObject({ reasonCode: 0x10 });
  });

  it('with QoS 1 are at most 1,000', async () => {
    const client = await mqttOn(on.a);
    const subscriptions = Array.from({ length: 1001 }, (_, at) => ({ topic: `many/${at}`, qos: 1 }));
    client.send({ cmd: 'subscribe', messageId: 1, subscriptions });
    expect((await client.next('suback')).granted.slice(999)).toEqual([1, 0x97]);
    await client.publish('many/999', 'last');
    expect(await client.texts(1)).toEqual(['last']);
  });
}
