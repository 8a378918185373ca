import { PenstockError } from '#model';
import { Exchange } from '../../libs/store/src/exchange/exchange.js';
import { startEngine } from '../support/engine.js';
import { RedisServer } from '../support/redis-server.js';

it('says why a join failed halfway, ends what it had begun, and joins at the next try', async () => {
  const redis = await RedisServer.start();
  const { broker, stop } = await startEngine(redis.url, { partitions: 2 });
  try {
    await broker.store.createVirtualHost('late');
    const away = new PenstockError('STORE_UNAVAILABLE', 'Redis is unavailable');
    const caughtUp = jest.spyOn(Exchange.prototype, 'caughtUp').mockRejectedValue(away);
    const end = jest.spyOn(Exchange.prototype, 'end');
    await expect(broker.host('late')).rejects.toBe(away);
    expect(end).toHaveBeenCalled();

    caughtUp.mockRestore();
    expect((await broker.host('late')).name).toBe('late');
  } finally {
    jest.restoreAllMocks();
    await stop();
    await redis.stop();
  }
});
