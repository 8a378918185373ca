import { topic } from '#client';
import { bodyOf } from '../cold/support/backlog.js';
import { Cluster } from '../support/cluster.js';
import { ColdFolder } from '../support/cold.js';
import { next, range, sessionOn } from '../support/fixture.js';

const [MESSAGES, PRESENT, WINDOW, BODY_BYTES] = [12_000, 200, 200, 8000];

it('replays a history of twice the memory of Redis with no scheduler, while the node that fills it is killed', async () => {
  const folder = new ColdFolder();
  const settings = { coldStoreUrl: folder.url, coldStoreMinFreeBytes: 0 };
  const cluster = await Cluster.start({ settings, redis: { maxmemory: '48mb' } });
  try {
    await cluster.node(0).rest('PUT /v1/settings/topic/meters.*', { historyMs: 3_600_000 });
    const producer = (await sessionOn(cluster.node(0))).createProducer();
    const publish = (first: number) =>
      Promise.all(
        range(WINDOW).map((at) =>
          producer.send(bodyOf(first + at, BODY_BYTES), { destination: topic(`meters.${at >> 6}`) }),
        ),
      );
    for (let first = 0; first < MESSAGES; first += WINDOW) await publish(first);
    await cluster.schedulers[0].kill();

    const connection = await cluster.node(1).connect({}, cluster.node(0));
    const session = await connection.createSession();
    const consumer = await session.createSharedDurableConsumer(topic('meters.*'), 'all', { startAt: 'earliest' });
    const wrong = [];
    for (let expected = 0; expected < MESSAGES + PRESENT;) {
      const { body, redelivered } = await next(consumer);
      if (redelivered && parseInt(body) < expected) continue;
      if (body !== bodyOf(expected, BODY_BYTES)) wrong.push(`${parseInt(body)} in place of ${expected}`);
      if (++expected === MESSAGES / 4) await publish(MESSAGES);
      if (expected === MESSAGES / 2) await cluster.node(1).process.kill();
    }
    expect(wrong.slice(0, 5)).toEqual([]);
  } finally {
    await cluster.stop();
    folder.remove();
  }
});
