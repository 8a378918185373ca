import { range } from '../support/fixture.js';
import { inSmallSteps } from './stepping.js';
import { Peer, withTwoEngines } from './two-engines.js';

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
