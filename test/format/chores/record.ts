// Records work that is too large for one call, as a node leaves it if it dies after the first call of that work.
// Any later call would go on with it, so each piece of work has a broker of its own, under its own prefix.
// `../record.ts` says when to run this.
import { writeFileSync } from 'node:fs';
import { applyDefinitions } from '#engine';
import { deferred, ignore, queue, topic } from '#model';
import { DEFAULT_VHOST } from '#store';
import { AT_ONCE } from '../../../libs/store/src/codec/at-once.js';
import { SHARED } from '../../../libs/store/src/contract/constants.js';
import { SILENT } from '../../partitions/engines.js';
import { numbered } from '../../store/numbered.js';
import { Peer, work } from '../../store/two-engines.js';
import { range } from '../../support/fixture.js';
import { RedisServer } from '../../support/redis-server.js';
import { takeSnapshot } from '../snapshot.js';
import { COUNTS, LEASE_MS } from './contents.js';

const [peers, revived] = [[], deferred()];
let redis: RedisServer;

async function brokerFor(redisPrefix: string): Promise<Peer> {
  peers.push(await Peer.start(redis, { redisPrefix, nodeLeaseMs: LEASE_MS }));
  return peers.at(-1);
}

/** Resolves once a call has made the operation. The node then stands still, without its answer. */
function dieAfter({ engine }: Peer, operation: string, begin: () => Promise<unknown>): Promise<void> {
  const [script, died] = [engine.broker.store.host(DEFAULT_VHOST).scripts.home, deferred()];
  const exchange = script.exchange.bind(script);
  script.exchange = async (request, ...rest) => {
    const answer = await exchange(request, ...rest);
    if (answer.result.status !== 'ok' || !request.operations.some(([name]) => name === operation)) return answer;
    died.resolve();
    return revived.promise.then(() => answer);
  };
  begin().catch(ignore);
  return died.promise;
}

async function holdingRuns(peer: Peer, count: number) {
  await peer.burst(range(count), (number) => ({ groupId: `${number}` }));
  const held = await peer.consume({}, count);
  await held.received();
  return held;
}

async function oweCopies(peer: Peer) {
  const settings = {
    plain: {},
    latest: { lastValueKey: 'JMSXGroupID' },
    short: { maxDepth: 1, overflow: 'discard-oldest' },
  };
  for (const name of Object.keys(settings))
    await peer.administration.declareSubscription({ name, topic: 'news', shared: true, settings: settings[name] });
  const transaction = peer.connection.transaction();
  for (const [number, groupId] of ['a', 'b', 'a'].entries())
    transaction.send(numbered(topic('news'), number, { groupId, size: number * 1000 }));
  await dieAfter(peer, 'commit', () => transaction.commit());
}

function define(peer: Peer) {
  const queues = range(COUNTS.defined).map((number) => ({ name: `${number}`, settings: { maxDepth: 7 } }));
  return dieAfter(peer, 'define', () => applyDefinitions(peer.connection.access, { queues }, false));
}

async function commitInInstalments(peer: Peer) {
  const { consumer, deliveries } = await holdingRuns(peer, COUNTS.acknowledged);
  const transaction = peer.connection.transaction();
  transaction.acknowledge(consumer, deliveries);
  transaction.send(numbered(queue('results'), 1));
  await dieAfter(peer, 'commit', () => transaction.commit());
}

async function recall(peer: Peer) {
  const { consumer, deliveries } = await holdingRuns(peer, COUNTS.recalled);
  await dieAfter(peer, 'settle', () => consumer.settle(deliveries.slice(0, 1), { kind: 'requeue', recall: 'all' }));
}

async function forsake(peer: Peer) {
  await Promise.all(range(COUNTS.forsaken).map(() => peer.consume({ destination: work }, 0)));
  const { resumeToken } = peer.connection.opening;
  await dieAfter(peer, 'open', () => peer.engine.broker.connect({ protocol: 'test', resumeToken }, SILENT));
}

afterEach(async () => {
  revived.resolve();
  for (const { engine, link } of peers) await engine.stop().finally(() => link.close());
  await redis.stop();
});

it(`records chores in format ${SHARED.FORMAT}`, async () => {
  redis = await RedisServer.start();
  Object.assign(AT_ONCE, { copies: 2, ranges: 1, instalment: 65 });
  await oweCopies(await brokerFor('owed'));
  await define(await brokerFor('defining'));
  await commitInInstalments(await brokerFor('instalments'));
  await recall(await brokerFor('recall'));
  await forsake(await brokerFor('forsaken'));
  writeFileSync(`test/format/chores/format-${SHARED.FORMAT}.redis`, await takeSnapshot(redis.url));
});
