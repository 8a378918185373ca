import { queue, topic } from '#client';
import { amqpClient } from '../amqp/client.js';
import {
  bodies,
  eventually,
  next,
  nextError,
  queueInfo,
  range,
  sendAll,
  sessionOn,
  take,
  takeReady,
} from '../support/fixture.js';
import { StompClient } from '../support/stomp-client.js';
import { findingsOn } from './status.js';

const feed = topic('feed');

/** Each subscribes, acknowledges nothing, and gives a promise of what it is told as it is ended. */
const STALLED = {
  async native(node) {
    const connection = await node.connect();
    await (await connection.createSession({ acknowledge: 'individual' })).createConsumer(feed);
    return { told: nextError(connection).then(({ code }) => code) };
  },
  async STOMP(node) {
    const client = await StompClient.connect(node.urls.stomp);
    client.onMessage = () => {};
    await client.subscribe('/topic/feed', { ack: 'client' });
    return { told: client.next().then(({ headers }) => headers.code) };
  },
  async AMQP(node) {
    const { ended } = await (
      await amqpClient(node)
    ).receiver({ address: 'feed', capabilities: ['topic', 'shared', 'global'] }, { name: 'tab|global-volatile1' });
    return { told: ended.then(({ error }) => `${error.condition} ${error.message}`) };
  },
};

export function overflow(on) {
  const discarded = async () => (await on.a.rest('GET /v1/overview')).body.counts.discarded;

  it('costs a stalled tab its own messages, and nobody else any', async () => {
    await on.a.rest('PUT /v1/settings/topic/feed', { maxDepth: 1000, overflow: 'discard-oldest' });
    const [stalled, healthy] = [await StompClient.connect(on.a.urls.stomp), await StompClient.connect(on.b.urls.stomp)];
    const [before, seen] = [await discarded(), []];
    healthy.onMessage = (frame) => {
      seen.push(Number(frame.body));
      healthy.write('ACK', healthy.naming(frame));
    };
    for (const client of [stalled, healthy]) await client.subscribe('/topic/feed', { ack: 'client-individual' });
    for (const round of range(5)) {
      await sendAll(
        on.a,
        feed,
        range(500).map((index) => String(500 * round + index)),
      );
      await eventually(() => expect(seen).toHaveLength(500 * (round + 1)));
    }
    expect(seen).toEqual(range(2500));
    expect((await discarded()) - before).toBe(500);
    await stalled.ack((await stalled.take(1000))[0]);
    expect((await stalled.next()).body).toBe('1500');
    await Promise.all([stalled.disconnect(), healthy.disconnect()]);
  });

  it('keeps the latest at a maxDepth of 1, whatever is in flight', async () => {
    await on.a.rest('PUT /v1/queues/price', { settings: { maxDepth: 1, overflow: 'discard-oldest' } });
    const consumer = await (await sessionOn(on.b, 'individual')).createConsumer(queue('price'), { prefetch: 0 });
    await sendAll(on.a, queue('price'), ['held']);
    await next(consumer);
    await sendAll(on.a, queue('price'), ['delayed'], { delayMs: 3_600_000 });
    await sendAll(on.a, queue('price'), range(10));
    expect(await queueInfo(on.a, 'price')).toMatchObject({ ready: 1, inFlight: 1, counts: { discarded: 10 } });
    expect(await findingsOn(on.a, 'queues/price')).toContain('discarding');
    expect(bodies(await takeReady(consumer))).toEqual([9]);
  });

  it.each([
    ['native', /^SLOW_CONSUMER$/],
    ['STOMP', /^SLOW_CONSUMER$/],
    ['AMQP', /^amqp:resource-limit-exceeded .*too far behind/],
  ])('ends a non-durable subscriber over %s, and refuses no publisher', async (protocol, expected) => {
    await on.a.rest('PUT /v1/settings/topic/feed', { maxDepth: 5 });
    const [{ told }, before] = [await STALLED[protocol](on.b), await discarded()];
    const healthy = await (await sessionOn(on.a)).createConsumer(feed);
    await sendAll(on.a, feed, range(5));
    await sendAll(on.a, feed, [5]);
    expect(await told).toMatch(expected);
    expect(bodies(await take(healthy, 6))).toEqual(range(6));
    expect((await discarded()) - before).toBe(6);
  });
}
