import { queue, topic } from '#client';
import { amqpClient, textIn } from '../../amqp/client.js';
import { lasting, mqttOn } from '../../mqtt/raw-client.js';
import { bodies, eventually, next, range, take, takeReady } from '../../support/fixture.js';
import {
  AMQP_PARTS,
  BYTES,
  HEADERS,
  LARGE,
  LEFT_BEHIND,
  loginOf,
  numberedText,
  OBJECT,
  PASSWORD,
  PROPERTIES,
  TEXT,
  VALUES,
} from '../contents.js';
import { helpersFor } from './helpers.js';

/** `kept` has what the recording noted, such as ids. */
export function describeMessages(on, format: number, kept) {
  const { admin, consumerOf, messagesIn, readyIn, send, session } = helpersFor(on);

  describe('messages', () => {
    it('come by priority and then by age, ahead of a new one', async () => {
      await send(queue('priorities'), '0.2', { priority: 0 });
      const stored = range(10).flatMap((step) => [`${9 - step}.0`, `${9 - step}.1`]);
      expect(bodies(await readyIn('priorities'))).toEqual([...stored, '0.2']);
      expect(await admin('GET /v1/queues/priorities')).toMatchObject({ counts: { sent: 21 } });
    });

    it('have their bodies, headers and properties', async () => {
      const messages = await readyIn('bodies');
      const [text, bytes, map, object, none, large, stream] = messages;
      expect(messages.map(({ bodyType }) => bodyType).join()).toBe('text,bytes,map,object,none,text,stream');
      expect(text).toMatchObject({ ...HEADERS, id: kept.id, userId: 'admin', destination: queue('bodies') });
      expect(text).toMatchObject({ deliveryMode: 'persistent', priority: 4, expiration: 0, deliveryCount: 1 });
      expect(text.typedProperties).toEqual(PROPERTIES);
      expect(bodies([text, object, none, large])).toEqual([TEXT, OBJECT, null, LARGE]);
      expect([new Uint8Array(bytes.body), map.typedBody, stream.typedBody]).toEqual([
        BYTES,
        VALUES,
        Object.values(VALUES),
      ]);
      expect(bodies(await readyIn('a "queue"/größe {x}'))).toEqual(['kept']);
    });

    if (format > 1) {
      it('are replayed from a history, by a subscription that had begun and by a new one', async () => {
        const [ledger, all] = [topic('ledger.*'), ['0', '1', '2', '3', '4', '5', 'present']];
        const own = await session();
        expect(bodies(await take(await own.createSharedDurableConsumer(ledger, 'replaying'), 7))).toEqual(all);
        expect(bodies(await take(await own.createConsumer(ledger, { startAt: 'earliest' }), 7))).toEqual(all);
      });

      it('come back from the cold store, in order and with their counts and delays', async () => {
        // One segment is on record as unreadable, and a receive with no wait does not wait for such a one.
        expect(await take(await consumerOf('cold'), 4)).toMatchObject([
          { body: 'returned', deliveryCount: 2 },
          ...['wished for', 'lone', LARGE.slice(0, 5000)].map((body) => ({ body, deliveryCount: 1 })),
        ]);
        expect(await admin('GET /v1/queues/cold')).toMatchObject({ scheduled: 1, cold: { messages: 1 } });
        expect(await messagesIn('cold')).toMatchObject([{ body: 'far', state: 'scheduled' }]);
      });

      it('are retained, and are replaced by later ones with their key', async () => {
        const board = await (
          await session('auto', { clientId: 'screen' })
        ).createDurableConsumer(topic('quotes.*'), 'board');
        expect(bodies(await takeReady(board))).toEqual(['retained']);
        await send(topic('quotes.acme'), null, { properties: { JMS_PenstockRetain: true } });
        await send(queue('quotes'), 'new acme', { properties: { share: 'acme' } });
        expect(bodies(await readyIn('quotes'))).toEqual(['old zeta', 'new acme']);
      });
    }

    it("keep another protocol's own sections", async () => {
      const amqp = await amqpClient(on.node, { login: loginOf('admin').credentials });
      const delivery = await (await amqp.receiver({ address: 'foreign' })).next();
      expect(textIn(delivery)).toBe('from AMQP');
      expect(delivery.message.properties).toMatchObject(AMQP_PARTS.properties);
      expect(delivery.message.annotations).toContainEqual(AMQP_PARTS.annotations[0]);
    });

    it('are discarded if not persistent, since this is another Redis', async () => {
      expect(bodies(await readyIn('modes'))).toEqual(['kept']);
      expect(await admin('GET /v1/queues/modes')).toMatchObject({ counts: { sent: 2, discarded: 1 } });
    });

    it('keep their place and counts where they were returned', async () => {
      expect(await messagesIn('returned')).toMatchObject([{ attempts: 1 }, { attempts: 0 }]);
      expect(await readyIn('returned')).toMatchObject([
        { body: 'returned', deliveryCount: 2 },
        { body: 'untouched', deliveryCount: 1 },
      ]);
    });

    it('wait in a paused queue until it resumes', async () => {
      const consumer = await consumerOf('paused');
      expect(await takeReady(consumer)).toEqual([]);
      await admin('POST /v1/queues/paused/resume');
      expect((await next(consumer)).body).toBe('kept');
    });

    it('are replayed from a dead-letter queue to their origin', async () => {
      const deadLettered = { reason: 'unreadable', origin: queue('poisoned'), deliveries: 1, attempts: 1 };
      expect(await messagesIn('DLQ.poisoned')).toMatchObject([{ deadLettered }]);
      await admin('POST /v1/queues/DLQ.poisoned/replay');
      expect(await readyIn('poisoned')).toMatchObject([{ body: LARGE, priority: 7, deliveryCount: 1 }]);
    });

    it('are not stored again under their duplicate key, or their number in a sequence', async () => {
      const receipt = await send(queue('duplicates'), 'again', { dedupeId: 'order-1' });
      expect(receipt).toMatchObject({ id: kept.firstId, duplicate: true });
      await send(queue('unconfirmed'), 'again', { retryOf: kept.identity });
      expect(bodies([...(await readyIn('duplicates')), ...(await readyIn('unconfirmed'))])).toEqual(['first', 'once']);
    });

    it('are acknowledged by a lease from before', async () => {
      await admin('POST /v1/leases/acknowledge', { leases: [kept.lease] });
      expect(await messagesIn('leased')).toMatchObject([{ body: 'lapsed', state: 'inFlight' }]);
    });

    it('are gone from a queue that was being deleted', async () => {
      await eventually(async () => expect((await admin('GET /v1/overview')).counts.deleted).toBe(kept.deleted));
      await expect(admin('GET /v1/queues/half-deleted')).rejects.toThrow('does not exist');
    });
  });

  describe('durable subscriptions', () => {
    it('have their backlogs, and go on collecting by topic, selector and noLocal', async () => {
      const till = await session('auto', { ...loginOf('ann'), clientId: 'till-1' });
      await till.createProducer(topic('events.new')).send('local', { properties: { total: 10 } });
      await send(topic('events.paid'), 'as text', { properties: { total: '10' } });
      await send(topic('events'), 'at the root');
      const own = await till.createDurableConsumer(topic('events.*'), 'own', { selector: 'total > 5', noLocal: true });
      const shared = await till.createSharedDurableConsumer(topic('events.#'), 'private');
      const global = await (await session()).createSharedDurableConsumer(topic('events.>'), 'audit');
      const converting = await admin('POST /v1/subscriptions/converting/receive?clientId=stomp&max=9&acknowledge=pre');
      expect(bodies(await takeReady(own))).toEqual([LARGE]);
      expect(bodies(await takeReady(shared))).toEqual([LARGE, 'small', 'local', 'as text', 'at the root']);
      expect(bodies(await takeReady(global))).toEqual([LARGE, 'small', 'local', 'as text']);
      expect(bodies(converting.messages)).toEqual([LARGE, 'as text']);
    });

    it('keep the limits of the policy that granted them', async () => {
      expect((await admin('GET /v1/subscriptions/own?clientId=till-1')).settings.maxDepth).toBe(50);
    });
  });

  if (format >= 2) {
    it('an MQTT session goes on with its will and its QoS 2 messages', async () => {
      const device = await mqttOn(on.node, { ...lasting('device'), username: 'admin', password: PASSWORD });
      device.send({ cmd: 'publish', topic: 'device/7', payload: 'both ways', qos: 2, messageId: 7, dup: true });
      await device.next('pubrec');
      expect(await device.message()).toMatchObject({ text: 'both ways', messageId: kept.packetId, dup: true });
      await device.publish('orders/1', 'shared');
      expect(await device.texts(1)).toEqual(['shared']);
      expect(await messagesIn('wills')).toHaveLength(1);
      await device.disconnect();
    });
  }

  if (format >= 2) {
    it('has the rest of a repacked run, and the expiry of each message in a run', async () => {
      expect(bodies(await readyIn('repacked'))).toEqual(LEFT_BEHIND.map(numberedText));
      expect(bodies(await readyIn('expiries'))).toEqual(['never', 'far']);
    });
  }
}
