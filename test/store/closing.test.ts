import { queue, topic } from '#model';
import { DEFAULT_VHOST } from '#store';
import { eventually, leftoverKeys, range } from '../support/fixture.js';
import { inSmallSteps } from './stepping.js';
import { Peer, withTwoEngines } from './two-engines.js';

const CHORES = 'penstock:{default}:chores';

withTwoEngines('a connection with more consumers than one call detaches', (on) => {
  const stopAfter = inSmallSteps(on, { consumers: 2 });

  it('returns what each holds once, and to none of the others', async () => {
    const { link, engine } = on.a;
    const leaving = new Peer(
      link,
      engine,
      await engine.broker.connect({ protocol: 'test' }, { move() {}, ended() {} }),
    );
    await Promise.all(range(5).map(() => leaving.consume()));
    await on.a.burst(range(10));
    await on.a.store.caughtUp();

    const [stopped, closed] = [stopAfter(on.a, /^detach$/), leaving.connection.close('seen')];
    (await stopped)();
    await closed;
    const { deliveries, received } = await on.b.consume();
    expect(await received()).toEqual(range(10));
    expect(deliveries.map(({ deliveryCount }) => deliveryCount)).toEqual(range(10).map(() => 2));
  });
});

withTwoEngines('a connection that ends with more consumers than one call of the script detaches', (on) => {
  const [MANY, stopAfter] = [range(400), inSmallSteps(on, {})];
  const connect = async ({ link, engine }, options = {}) =>
    new Peer(link, engine, await engine.broker.connect({ protocol: 'test', ...options }, { move() {}, ended() {} }));

  it('finds each subscription free, and its messages in order, as soon as it has resumed', async () => {
    const [news, first] = [topic('news'), await connect(on.a, { clientId: 'many' })];
    const sources = MANY.map((number) => ({ destination: news, subscription: { name: `${number}`, durable: true } }));
    await Promise.all(sources.map((source) => first.consume(source, 1)));
    await on.a.burst([1, 2], {}, news);

    // With the chores gone, only attaching can make the earlier consumers leave.
    const stopped = stopAfter(on.b, /^open$/, async () => {
      const chores = await on.redis.call('ZRANGE', CHORES, 0, -1);
      for (const chore of chores) if (chore.startsWith('forsake ')) await on.redis.call('ZREM', CHORES, chore);
    });
    const resuming = connect(on.b, { clientId: 'many', resumeToken: first.connection.opening.resumeToken });
    (await stopped)();
    const second = await resuming;
    const consumers = await Promise.all(sources.toReversed().map((source) => second.consume(source)));
    expect(await Promise.all(consumers.map(({ received }) => received()))).toEqual(MANY.map(() => [1, 2]));
    await second.closeConsumers();
    await Promise.all(MANY.map((name) => second.connection.unsubscribe(`${name}`)));
    await second.connection.close('unseen');
  });

  it('gives back all that it held, and leaves no route, once its node is gone', async () => {
    const dying = await Peer.start(on.redis, {});
    await Promise.all(MANY.map(() => dying.consume({ destination: queue('work') }, 1)));
    await Promise.all(
      MANY.map((number) => dying.consume({ destination: topic(`t${number}`), acknowledge: 'automatic' })),
    );
    await on.a.burst(MANY);
    const { received } = await on.a.consume();
    await dying.engine.broker.store.leave(DEFAULT_VHOST, dying.store);
    await eventually(async () => expect((await received()).toSorted((a, b) => a - b)).toEqual(MANY));
    await eventually(async () =>
      expect((await leftoverKeys(on)).filter((key) => /^route|^forsaken/.test(key))).toEqual([]),
    );
    await dying.engine.stop().finally(() => dying.link.close());
  });
});
