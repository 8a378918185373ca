import { queue } from '#client';
import { recordChange } from '#engine';
import { NODE_LOGIN } from '../../libs/engine/src/security/identity.js';
import type { Node } from '../support/cluster.js';
import { startEngine } from '../support/engine.js';
import { FaultyLink } from '../support/faulty-link.js';
import { bodies, eventually, next, nextStatus, queueInfo, sendAll, sessionOn } from '../support/fixture.js';
import { LONG_LEASE, take, takeReady, useCluster } from '../support/fixture.js';
import { useLinkedClients } from './links.js';

const linked = useLinkedClients();
const on = useCluster({ nodes: 1, schedulers: 0, settings: LONG_LEASE });
const [work, done] = [queue('work'), queue('done')];
let redisLink: FaultyLink;
/** Reaches Redis through the link. */
let remote: Node;

beforeAll(async () => {
  redisLink = await FaultyLink.to(on.cluster.redis.url);
  remote = await on.cluster.addNode({ redisUrl: redisLink.url, storeTimeoutMs: 3000 });
});
afterAll(() => redisLink.close());

const contentsOf = async (name: string) =>
  bodies(await takeReady(await (await sessionOn(on.a)).createConsumer(queue(name))));
const readinessIs = (status: number) =>
  eventually(async () => expect((await remote.rest('GET /readyz')).status).toBe(status));

function cutOff(): void {
  redisLink.down = true;
  redisLink.cut();
}

async function restore(): Promise<void> {
  redisLink.down = false;
  await readinessIs(200);
}

describe("where Redis's reply to a node is lost", () => {
  it('a send takes effect once', async () => {
    await Promise.all([redisLink.loseReplyTo('parcel'), remote.rest('POST /v1/queues/work/messages', 'parcel')]);
    expect(await contentsOf('work')).toEqual(['parcel']);
  });

  it('a commit takes effect once', async () => {
    await sendAll(on.a, work, ['order']);
    const session = await sessionOn(remote, 'transacted');
    await next(await session.createConsumer(work));
    await session.createProducer(done).send('invoice');
    await Promise.all([redisLink.loseReplyTo('invoice'), session.commit()]);
    expect(await contentsOf('done')).toEqual(['invoice']);
    expect(await queueInfo(on.a, 'work')).toMatchObject({ ready: 0, inFlight: 0 });
  });

  it.each(['individual', 'pre'] as const)('what a fetch took still reaches its %s consumer, once', async (mode) => {
    await sendAll(on.a, work, ['one', 'two']);
    const lost = redisLink.loseReplyTo('flow');
    const consumer = await (await sessionOn(remote, mode)).createConsumer(work);
    await lost;
    expect(await takeReady(consumer)).toMatchObject([
      { body: 'one', redelivered: false },
      { body: 'two', redelivered: false },
    ]);
  });
});

describe('while a node is cut off from Redis', () => {
  it('a send is refused and never appears, or is unknown and safe to repeat', async () => {
    const producer = (await sessionOn(remote)).createProducer(work);
    const sending = redisLink.loseReplyTo('in flight');
    const inFlight = producer.send('in flight').catch((error) => error);
    await sending;
    cutOff();
    const { code, identity } = await inFlight;
    expect(code).toBe('OUTCOME_UNKNOWN');
    await expect(producer.send('refused')).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    await readinessIs(503);

    await restore();
    await producer.send('in flight', { retryOf: identity });
    expect(await contentsOf('work')).toEqual(['in flight']);
  });

  it('the audit entry of a change that was just made waits for Redis', async () => {
    const { broker, stop } = await startEngine(redisLink.url, { storeTimeoutMs: 100 });
    const access = await broker.enter(NODE_LOGIN);
    const lost = redisLink.loseRequest('ahead');
    const ahead = recordChange(access, { action: 'queue.purge', target: 'ahead' });
    await lost;
    cutOff();
    await Promise.all([ahead, recordChange(access, { action: 'queue.purge', target: 'behind' })]);
    await restore();
    await eventually(() => access.host.store.caughtUp());
    await stop();
    const { entries } = (await on.a.rest('GET /v1/audit?search=queue.purge')).body;
    expect(entries).toMatchObject([{ target: 'behind' }, { target: 'ahead' }]);
  });

  it("a returned message is not overtaken by its group's prefetched ones", async () => {
    await sendAll(on.a, work, ['first', 'second'], { groupId: 'g' });
    const { connection } = await linked([remote]);
    const consumer = await (await connection.createSession({ acknowledge: 'individual' })).createConsumer(work);
    const first = await consumer.receiveNoWait();
    cutOff();
    const disconnected = nextStatus(connection, 'disconnected');
    const returned = first.nack().catch(({ code }) => code);
    expect((await disconnected).error.message).toMatch(/Redis is unavailable/);
    const taking = take(consumer, 2);
    await restore();
    // The node may have stored it before the client could repeat it.
    expect([undefined, 'CONNECTION_LOST']).toContain(await returned);
    expect(bodies(await taking)).toEqual(['first', 'second']);
  });

  it("a client that gave up on it keeps its connection elsewhere when the node's late try lands", async () => {
    const { connection, link, reconnectAfter, errors } = await linked([on.a, remote], { clientId: 'till' });
    const session = await connection.createSession();
    const temporary = await session.createTemporaryQueue();
    const replies = await session.createConsumer(temporary);
    // The client's request to resume becomes the call that the node repeats until Redis answers.
    await reconnectAfter(async () => {
      const held = redisLink.loseRequest('till');
      link.cut();
      await held;
      cutOff();
    });

    const [closed, reconnected] = [nextStatus(connection, 'closed'), nextStatus(connection, 'reconnected')];
    await restore();
    expect(await Promise.race([closed, reconnected])).toMatchObject({ type: 'reconnected' });
    await sendAll(on.a, temporary, ['reply']);
    expect((await next(replies)).body).toBe('reply');
    expect(errors).toEqual([]);
  });
});
