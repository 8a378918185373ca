import { RpcException } from '@nestjs/microservices';
import { EMPTY } from 'rxjs';
import { topic } from '#client';
import { deferred } from '#model';
import { PenstockRecordBuilder } from '#nest';
import { eventually, range, sendAll } from '../support/fixture.js';
import { useApps } from './apps.js';
import { emitAll, listening } from './handlers.js';

const apps = useApps();
const sorted = (numbers) => numbers.toSorted((a, b) => a - b);
const SUBSCRIPTION = 'subscriptions/shop:sold';

const collecting = (seen, options, pattern = 'sold') => listening(pattern, (payload) => seen.push(payload), options);

it('gives each service each event once, over its replicas, also after downtime', async () => {
  const [shop, audit] = [range(3).map(() => []), range(3).map(() => [])];
  await (await apps.serve(collecting([]), { service: 'audit' })).close();
  for (const seen of shop) await apps.serve(collecting(seen));
  await emitAll(apps.client(), 'sold', range(100));
  for (const seen of audit) await apps.serve(collecting(seen), { service: 'audit' });

  for (const service of ['shop', 'audit'])
    await apps.reaches(`subscriptions/${service}:sold`, { counts: { acknowledged: 100 } });
  expect(sorted(shop.flat())).toEqual(range(100));
  expect(sorted(audit.flat())).toEqual(range(100));
  for (const seen of shop) expect(seen).not.toEqual([]);
});

it('starts a new service in the history, once, and logs where that does not reach back far enough', async () => {
  const [seen, options] = [[], { startAt: new Date(0), concurrency: 1 }];
  await apps.on.a.rest('PUT /v1/settings/topic/sold', { historyMs: 60_000 });
  await emitAll(apps.client(), 'sold', [0, 1]);
  const first = await apps.serve(collecting(seen, options));
  await apps.reaches(SUBSCRIPTION, { counts: { acknowledged: 2 } });
  await first.close();
  await apps.serve(collecting(seen, options));
  await emitAll(apps.client(), 'sold', [2]);
  await apps.reaches(SUBSCRIPTION, { counts: { acknowledged: 3 } });
  expect(seen).toEqual([0, 1, 2]);
  expect(apps.logged).toEqual([
    expect.stringContaining('unless its topic keeps a history'),
    expect.stringContaining('before the oldest message'),
  ]);
});

it('keeps the backlog when a deploy changes the selector while an old replica runs', async () => {
  const [seen, finish, client] = [[], deferred(), apps.client()];
  const emit = (region) => emitAll(client, 'sold', [new PenstockRecordBuilder(region).setProperties({ region })]);
  const old = { selector: "region = 'eu'", concurrency: 1, prefetch: 1 };
  await apps.serve(listening('sold', (region) => (seen.push(`old ${region}`), finish.promise), old));
  for (const region of ['eu', 'eu', 'us']) await emit(region);

  await apps.serve(listening('sold', (region) => seen.push(`new ${region}`), { selector: "region = 'us'" }));
  for (const region of ['eu', 'us']) await emit(region);
  await apps.reaches(SUBSCRIPTION, { consumers: 2, ready: 0, inFlight: 1, counts: { acknowledged: 2 } });
  finish.resolve();
  expect(seen.toSorted()).toEqual(['new eu', 'new us', 'old eu']);
});

it('takes plain messages from any client, and dead-letters broken JSON without blocking', async () => {
  const seen = [];
  await apps.serve(collecting(seen, { concurrency: 1, prefetch: 1 }));
  const post = (body, type) => apps.on.a.rest('POST /v1/topics/sold/messages', body, { 'content-type': type });
  await post('{"broken', 'application/x-www-form-urlencoded');
  await post('{"a":1}', 'application/x-www-form-urlencoded');
  await post('\uFEFF{"a":2}\r\n', 'application/json');
  await post('[text]', 'text/plain');
  await sendAll(apps.on.a, topic('sold'), ['[3]', 'words', null]);
  await emitAll(apps.client(), 'sold', ['{"a":4}', 0, false, Buffer.from('hi')]);

  await apps.reaches(SUBSCRIPTION, { counts: { acknowledged: 10 } });
  expect(seen).toEqual([{ a: 1 }, { a: 2 }, '[text]', [3], 'words', undefined, '{"a":4}', 0, false, Buffer.from('hi')]);
  expect(JSON.stringify((await apps.deadLetters('sub.shop:sold', 1))[0].deadLettered)).toContain('not valid JSON');
});

it("puts a record's headers on the message that @Ctx() gives, also through a queue", async () => {
  const got = deferred();
  const pattern = { role: 'stock', cmd: 'count' };
  await apps.serve(listening(pattern, (...args) => got.resolve(args), { destination: 'queue' }));
  const record = new PenstockRecordBuilder({ id: 1 }).setPriority(9).setTimeToLive(60_000).setDelay(20);
  record.setGroup('g').setProperties({ region: 'eu' }).setProperties({ total: 5n }).setDestination('queue');
  const [receipt] = await emitAll(apps.client(), { cmd: 'count', role: 'stock' }, [record.build()]);

  const [payload, message, context] = await got.promise;
  expect(payload).toEqual({ id: 1 });
  expect(message).toMatchObject({ id: receipt.id, priority: 9, groupId: 'g', destination: { kind: 'queue' } });
  expect(message.properties).toEqual({ region: 'eu', total: 5n });
  expect(message.deliveryTime).toBeGreaterThan(message.timestamp);
  expect(message.expiration).toBeGreaterThan(message.deliveryTime);
  expect(context.getPattern()).toBe('{"cmd":"count","role":"stock"}');
});

it("drops a record with an earlier one's duplicate key, and sends one that is non-persistent", async () => {
  const seen = [];
  const note = (payload, { deliveryMode }) => seen.push([payload, deliveryMode]);
  await apps.serve(listening('sold', note, { concurrency: 1 }));
  const keyed = ['first', 'repeat'].map((payload) => new PenstockRecordBuilder(payload).setDedupeId('sale-1').build());
  const fleeting = new PenstockRecordBuilder('fleeting').setDeliveryMode('non-persistent').build();
  await emitAll(apps.client(), 'sold', [...keyed, fleeting]);
  await eventually(() =>
    expect(seen).toEqual([
      ['first', 'persistent'],
      ['fleeting', 'non-persistent'],
    ]),
  );
});

it('runs no more handlers at once than its concurrency', async () => {
  const [started, finish] = [[], deferred()];
  await apps.serve(listening('sold', (id) => (started.push(id), finish.promise), { concurrency: 3 }));
  await emitAll(apps.client(), 'sold', range(10));
  await apps.reaches(SUBSCRIPTION, { ready: 4, inFlight: 6 });
  await eventually(() => expect(started).toEqual([0, 1, 2]));
  finish.resolve();
  await apps.reaches(SUBSCRIPTION, { counts: { acknowledged: 10 } });
});

it("keeps a group's order under concurrency, also over a retry", async () => {
  const done = [];
  const handle = async (id, message) => {
    await new Promise(setImmediate);
    if (id === 1 && !message.redelivered) throw new RpcException('not yet');
    done.push(id);
  };
  await apps.serve(listening('sold', handle));
  const records = range(6).map((id) => new PenstockRecordBuilder(id).setGroup('one').build());
  await emitAll(apps.client(), 'sold', records);
  await apps.reaches(SUBSCRIPTION, { counts: { acknowledged: 6 } });
  expect(done).toEqual(range(6));
});

it.each(['individual', 'client'])('leaves acknowledging to the handler in %s mode', async (acknowledge) => {
  const held = deferred();
  await apps.serve(listening('sold', (_, message) => held.resolve(message), { acknowledge, concurrency: 2 }));
  await emitAll(apps.client(), 'sold', [1]);
  const message = await held.promise;
  await apps.reaches(SUBSCRIPTION, { inFlight: 1 });
  await message.acknowledge();
  expect((await apps.on.a.rest(`GET /v1/${SUBSCRIPTION}`)).body).toMatchObject({ inFlight: 0, ready: 0 });
});

it('does not retry under pre-acknowledge', async () => {
  const seen = [];
  const handle = (id) => (seen.push(id), Promise.reject(new RpcException('lost')));
  await apps.serve(listening('sold', handle, { acknowledge: 'pre', concurrency: 1 }));
  await emitAll(apps.client(), 'sold', [1, 2]);
  await eventually(() => expect(seen).toEqual([1, 2]));
  await apps.reaches(SUBSCRIPTION, { ready: 0, inFlight: 0 });
});

it('acknowledges once all the handlers of a pattern are done, and feeds a named subscription apart', async () => {
  const [seen, finish] = [[], deferred()];
  const controllers = [
    listening('sold', () => EMPTY),
    listening('sold', () => finish.promise),
    collecting(seen, { subscription: 'everything' }, '#'),
  ];
  await (await apps.create({ controllers })).listen();
  await emitAll(apps.client(), 'sold', [1]);
  await apps.reaches('subscriptions/everything', { counts: { acknowledged: 1 } });
  await apps.reaches(SUBSCRIPTION, { inFlight: 1 });
  finish.resolve();
  await apps.reaches(SUBSCRIPTION, { counts: { acknowledged: 1 } });
  expect(seen).toEqual([1]);
});

it.each(['auto', 'client'])(
  'gives each replica of a retained handler the latest values, under %s',
  async (acknowledge) => {
    const [replicas, client] = [[[], []], apps.client()];
    const retain = (payload) => emitAll(client, 'flags.dark', [new PenstockRecordBuilder(payload).setRetain()]);
    for (const payload of ['off', 'on']) await retain(payload);
    for (const seen of replicas) {
      const handle = (payload, message) => (seen.push([payload, message.retained]), message.acknowledge());
      await apps.serve(listening('flags.*', handle, { retained: true, acknowledge }));
      await eventually(() => expect(seen).toHaveLength(1));
    }
    await retain('');
    for (const seen of replicas)
      await eventually(() =>
        expect(seen).toEqual([
          ['on', true],
          ['', false],
        ]),
      );
    expect(apps.logged).toEqual([]);
  },
);

it("emits a handler's scheduled event, each tick to one replica, and refuses a bad schedule", async () => {
  const ticks = [];
  const note = (payload, { timestamp }) => ticks.push(`${payload} ${timestamp}`);
  for (let round = 0; round < 2; round++)
    await apps.serve(listening('tidy', note, { schedule: { everyMs: 100, payload: 'all' } }));
  await eventually(() => expect(ticks.length).toBeGreaterThan(3));
  expect(ticks).toEqual([...new Set(ticks.filter((tick) => tick.startsWith('all ')))]);
  expect((await apps.on.a.rest('GET /v1/schedules')).body.schedules).toMatchObject([{ name: 'shop:tidy' }]);
  await expect(apps.serve(listening('bad', note, { schedule: { cron: 'nightly' } }))).rejects.toThrow(
    /handler of "bad" cannot start.*five fields/,
  );
});
