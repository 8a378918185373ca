import type { Fixture } from '../support/fixture.js';
import { lasting, mqttOn, RawClient, subscriber } from './raw-client.js';

const OLD = { version: 4 };
/** With Clean Session and no client id, and the answer that accepts it. */
const [CONNECT, CONNACK] = ['10 0c 0004 4d515454 04 02 0000 0000', '20 02 0000'];
const [PINGREQ, DISCONNECT] = ['c0 00', 'e0 00'];

/** What is wrong with a CONNECT, its bytes, and all that comes in answer. */
const REFUSED = [
  ['another protocol name', '10 0c 0004 4d515458 04 02 0000 0000', ''],
  ['a password with no user name', '10 0f 0004 4d515454 04 42 0000 0000 000161', ''],
  ['a user name that is flagged and missing', '10 0c 0004 4d515454 04 82 0000 0000', ''],
  ['a will QoS with no will', '10 0c 0004 4d515454 04 0a 0000 0000', ''],
  ['a retained will with no will', '10 0c 0004 4d515454 04 22 0000 0000', ''],
  ['a will with QoS 3', '10 11 0004 4d515454 04 1e 0000 0000 000161 0000', ''],
  ["a wildcard in the will's topic", '10 11 0004 4d515454 04 06 0000 0000 000123 0000', ''],
  ['a will with no topic', '10 10 0004 4d515454 04 06 0000 0000 0000 0000', ''],
  ['no client id for a lasting session', '10 0c 0004 4d515454 04 00 0000 0000', '20 02 0002'],
  ['a control character in the client id', '10 0d 0004 4d515454 04 02 0000 00010a', '20 02 0002'],
];

/** Version 3.1.1 has no way to say what was wrong, so each of these ends the connection without a word. */
const VIOLATIONS = [
  ['a second CONNECT', CONNECT],
  ['a reason code in a PUBACK', '40 03 0001 00'],
  ['a reason code in a DISCONNECT', 'e0 01 00'],
  ['a PUBREL with no flags', '60 02 0001'],
  ['AUTH', 'f0 00'],
  ['a PUBLISH with no topic', '30 02 0000'],
  ['a wildcard in a topic', '30 03 00012b'],
  ["version 5's subscription options", '82 06 0001 000161 04'],
  ['a subscription with QoS 3', '82 06 0001 000161 03'],
  ['an empty filter', '82 05 0001 0000 00'],
  ['a "+" within a level', '82 07 0001 0002612b 00'],
  ['a "#" before the last level', '82 08 0001 0003232f61 00'],
  ['an UNSUBSCRIBE with no filter', 'a2 02 0001'],
  ['an UNSUBSCRIBE with a "+" within a level', 'a2 06 0001 0002612b'],
];

/** Requests whose answers carry a reason code under version 5, and must carry none here. */
const ANSWERED = [
  ['a publish with QoS 1 that reaches nobody', '32 05 000161 0007', '40 02 0007'],
  ['a publish with QoS 2 that reaches nobody', '34 05 000161 0007', '50 02 0007'],
  ['a release of an unknown message', '62 02 0007', '70 02 0007'],
  ['a receipt for an unknown message', '50 02 0007', '62 02 0007'],
  ['an end to no subscription', 'a2 05 0007 000161', 'b0 02 0007'],
  ['a sound filter that is refused', `82 0d 0007 0008${Buffer.from('$queue/#').toString('hex')} 01`, '90 03 0007 80'],
];

const compact = (hex: string): string => hex.replaceAll(' ', '');

/** The rules of MQTT 3.1.1 that version 5 does not have, or words differently. */
export function version3(on: Fixture): void {
  /** Each row has a title, what a new connection is sent at once, and all that it gets until the broker hangs up. */
  async function expectAnswers(rows: string[][]): Promise<void> {
    const answers = rows.map(async ([title, sent]) => {
      const client = await RawClient.to(on.a.urls.mqtt, 4);
      let received = '';
      client.socket.on('data', (chunk) => (received += chunk.toString('hex')));
      client.socket.write(Buffer.from(compact(sent + DISCONNECT), 'hex'));
      await client.ended();
      return [title, received];
    });
    expect(await Promise.all(answers)).toEqual(rows.map(([title, , answer]) => [title, compact(answer)]));
  }

  it('refuses a CONNECT with a return code or none, and acts on nothing after it', () =>
    expectAnswers(REFUSED.map(([title, packet, answer]) => [title, packet + PINGREQ, answer])));

  it('hangs up at a violation of the protocol', () =>
    expectAnswers(VIOLATIONS.map(([title, packet]) => [title, CONNECT + packet + PINGREQ, CONNACK])));

  it('answers with no reason codes', () =>
    expectAnswers(ANSWERED.map(([title, packet, answer]) => [title, CONNECT + packet, CONNACK + answer])));

  it('carries nothing of a clean session over to the lasting one that takes its place', async () => {
    const clean = await subscriber(on.a, 'before', 1, { clientId: 's', ...OLD });
    const publisher = await mqttOn(on.a);
    await publisher.publish('before', 'unacknowledged');
    await clean.hold();
    const successor = await subscriber(on.b, 'after', 1, { ...lasting('s'), ...OLD });
    expect([await clean.ended(), successor.connack.sessionPresent]).toEqual([undefined, false]);
    for (const topic of ['before', 'after']) await publisher.publish(topic, topic);
    expect(await successor.texts(1)).toEqual(['after']);
  });

  it('sends messages with QoS 1 and 2 again in the order in which it first sent them', async () => {
    const options = { ...lasting('s'), ...OLD };
    const [first, publisher] = [await subscriber(on.a, 'r', 2, options), await mqttOn(on.a)];
    const holdNext = async (client) => {
      const { text, qos, messageId } = await client.hold();
      return { text, qos, messageId };
    };
    const sent = [];
    for (const [at, qos] of [1, 2, 1, 1, 2, 2, 1].entries()) {
      await publisher.publish('r', `${at}`, { qos });
      sent.push(await holdNext(first));
    }
    for (const node of [on.b, on.a]) {
      const again = await mqttOn(node, options);
      for (const message of sent) expect(await holdNext(again)).toEqual(message);
    }
  });
}
