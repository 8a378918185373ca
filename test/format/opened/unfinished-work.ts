import { queue, topic } from '#client';
import { runBridge } from '../../support/bridge.js';
import { bodies, eventually, next, take } from '../../support/fixture.js';
import { CENTURY_MS, PASSWORD } from '../contents.js';
import { helpersFor, refused } from './helpers.js';

/** What dead nodes held, and timed work. This starts a scheduler, so it must come last. */
export function describeUnfinishedWork(on, format: number, kept) {
  const { admin, consumerOf, messagesIn, readyIn, send, session } = helpersFor(on);

  async function passingMailboxes(): Promise<string[]> {
    const { items } = await admin('GET /v1/mailboxes?limit=100');
    return items.map(({ kind }) => kind).filter((kind) => kind !== 'queue' && kind !== 'subscription');
  }

  describe('before a scheduler runs', () => {
    it('a dead node still has its messages, client id, temporaries and non-durable subscriptions', async () => {
      expect(await admin('GET /v1/queues/held')).toMatchObject({ inFlight: 2, consumers: 1 });
      await expect(session('auto', { clientId: 'dead' })).rejects.toMatchObject(refused('CLIENT_ID_IN_USE'));
      for (const temporary of kept.temporaries) await send(temporary, 'still there');
      expect(await passingMailboxes()).toHaveLength(5);
      // The plain subscriber is the fourth.
      expect(await send(topic('news'), 'late')).toMatchObject({ matched: 4 });
    });

    it('a group waits behind its failed message, while another flows', async () => {
      expect(bodies(await readyIn('waiting-group'))).toEqual(['free']);
    });
  });

  describe('once a scheduler runs', () => {
    beforeAll(async () => {
      const first = on.node;
      on.node = await on.cluster.addNode();
      await first.process.kill('SIGTERM');
      runBridge(on.cluster.redis.url, { url: on.node.urls['amqp'], user: { name: 'admin', password: PASSWORD } });
      await on.cluster.addScheduler();
    });

    it("a dead node's messages come back flagged and in order, read or not, and all else of it goes", async () => {
      expect(await take(await consumerOf('held'), 2)).toMatchObject([
        { body: 'first', groupId: 'owned', deliveryCount: 2 },
        { body: 'second', groupId: 'owned', deliveryCount: 2 },
      ]);
      expect(await next(await consumerOf('unread'))).toMatchObject({ body: 'unread', deliveryCount: 2 });
      expect(await next(await consumerOf('selected'))).toMatchObject({ body: 'unread', deliveryCount: 1 });
      await eventually(async () => {
        await session('auto', { clientId: 'dead' });
      });
      await eventually(async () => {
        expect(await passingMailboxes()).toEqual([]);
        expect(await send(topic('news'), 'unheard')).toMatchObject({ matched: 0 });
        for (const gone of kept.temporaries) await expect(send(gone, 'no')).rejects.toMatchObject(refused('NOT_FOUND'));
      });
    });

    it('a delay that is over ends, and one that is not goes on', async () => {
      const consumer = await consumerOf('delayed');
      expect((await next(consumer)).body).toBe('soon');
      const far = (await messagesIn('delayed')).find(({ body }) => body === 'far');
      expect(far).toMatchObject({ state: 'scheduled', dueAt: far.deliveryTime });
      expect((far.dueAt - far.timestamp) / CENTURY_MS).toBeCloseTo(1);
      await admin(`POST /v1/queues/delayed/messages/${far.id}/release`);
      expect((await next(consumer)).body).toBe('far');
    });

    it('an expired message moves to its expiry queue, and one with time left stays', async () => {
      expect(await next(await consumerOf('expired'))).toMatchObject({
        body: 'soon',
        deadLettered: { reason: 'expired' },
      });
      const far = await next(await consumerOf('expiring'));
      expect((far.expiration - far.timestamp) / CENTURY_MS).toBeCloseTo(1);
    });

    it('backoffs and leases end, and attempts go on from their count', async () => {
      expect(bodies(await take(await consumerOf('waiting-group'), 2))).toEqual(['first', 'second']);
      expect(await next(await consumerOf('leased'))).toMatchObject({ body: 'lapsed', deliveryCount: 2 });
      await (await next(await consumerOf('backing-off', 'individual'))).nack();
      expect(await messagesIn('DLQ.backing-off')).toMatchObject([
        { body: 'failed once', deadLettered: { attempts: 2 } },
      ]);
    });

    it('a bridge takes over its mount, and forwards what waited there', async () => {
      expect((await next(await consumerOf('out'))).body).toBe('for the provider');
    });

    it('new timed work is done', async () => {
      await send(queue('new'), 'delayed', { delayMs: 300 });
      expect((await next(await consumerOf('new'))).body).toBe('delayed');
    });
  });

  if (format >= 2) {
    it("has what waited for a dead node's consumers, and was never dealt to them", async () => {
      expect(await next(await consumerOf('skipped'))).toMatchObject({ body: 'passed over', deliveryCount: 1 });
      expect(await take(await consumerOf('blocked'), 2)).toMatchObject([
        { body: 'first', deliveryCount: 2 },
        { body: 'second', deliveryCount: 1 },
      ]);
    });
  }
}
