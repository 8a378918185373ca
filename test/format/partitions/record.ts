// Records a virtual host with several partitions, as its nodes leave it if they die amid work that spans them.
// `../record.ts` says when to run this.
import { writeFileSync } from 'node:fs';
import { ignore, topic } from '#model';
import { SHARED } from '../../../libs/store/src/contract/constants.js';
import { helpersFor, LEASE_MS, PARTITIONS } from '../../partitions/engines.js';
import { Gates } from '../../partitions/gates.js';
import { Peer } from '../../store/two-engines.js';
import { eventually } from '../../support/fixture.js';
import { RedisServer } from '../../support/redis-server.js';
import { takeSnapshot } from '../snapshot.js';

const on = {};
const peers = [];
const { connect, queueIn, subscribe, subscribeIn, commit } = helpersFor(on);

async function start() {
  const peer = await Peer.start(on.redis, { partitions: PARTITIONS, nodeLeaseMs: LEASE_MS });
  peers.push(Object.assign(peer, { gates: new Gates(peer.engine, PARTITIONS) }));
  return peer;
}

async function commitUntil(peer, steps, sends, taken?) {
  const frozen = peer.gates.freezeAfter(steps);
  commit(peer, sends, taken, 1).catch(ignore);
  await frozen;
}

afterEach(async () => {
  for (const { gates } of peers) gates.open();
  for (const { engine, link } of peers) await engine.stop().finally(() => link.close());
  await on.redis.stop();
});

it(`records partitions in format ${SHARED.FORMAT}`, async () => {
  on.redis = await RedisServer.start();
  on.a = await start();
  const [decided, undecided, givenUp, holding] = [await start(), await start(), await start(), await start()];
  const retaining = await start();
  const [left, right, source] = [await queueIn(1, 'left'), await queueIn(2, 'right'), await queueIn(3, 'source')];
  const [failing, moving] = [await queueIn(3, 'failing', { deadLetterQueue: 'right' }), await queueIn(1, 'moving')];
  await subscribeIn(2, 'news.today');
  await subscribe('all', 'news.*');
  await on.a.burst([1], {}, topic('news.today'));
  await subscribeIn(3, 'ledger.a', {}, { historyBytes: 1_000_000 });
  await on.a.burst([11, 12, 13, 14], {}, topic('ledger.a'));
  // Its limit keeps it from being given all of its past, so the topic's partition holds the rest for it.
  await subscribe('replaying', 'ledger.*', { startAt: 'earliest', settings: { maxDepth: 4 } });
  await on.a.burst([2], {}, source);
  await on.a.burst([3], {}, failing);
  await on.a.burst([4], { size: 20_000 }, moving);
  const [taken, failed] = [
    await undecided.consume({ destination: source }),
    await on.a.consume({ destination: failing }),
  ];

  await commitUntil(
    givenUp,
    ['prepare 2'],
    [
      [left, 5],
      [right, 6],
    ],
  );
  const resumed = await connect(on.a, { resumeToken: givenUp.connection.opening.resumeToken });
  expect(await resumed.connection.tookEffect(1)).toBe(false);

  // The relocation gets no further than waiting for the node of its consumer.
  await holding.consume({ destination: moving });
  holding.gates.freeze();
  on.a.store.admin.relocate('queue:moving', 0).catch(ignore);
  await eventually(async () => expect(await takeSnapshot(on.redis.url)).toContain(' leaving:queue:moving '));

  for (const { gates } of [on.a, decided, undecided, retaining]) void gates.hold('deliver');
  await commitUntil(retaining, ['prepare 2', 'decide 0'], [[topic('news.today'), 15, { retain: true }]]);
  await commitUntil(undecided, ['prepare 3'], [[left, 7]], taken);
  await commitUntil(
    decided,
    ['prepare 2', 'decide 1'],
    [
      [left, 8],
      [right, 9, { size: 20_000 }],
    ],
  );
  await failed.consumer.settle(failed.deliveries, { kind: 'dead-letter', reason: 'test' });

  on.a.gates.freeze();
  const snapshot = await eventually(async () => {
    const first = await takeSnapshot(on.redis.url);
    expect(await takeSnapshot(on.redis.url)).toBe(first);
    return first;
  });
  writeFileSync(`test/format/partitions/format-${SHARED.FORMAT}.redis`, snapshot);
});
