import { setTimeout as sleep } from 'node:timers/promises';
import { queue, topic, type Destination, type SendOptions, type Session } from '#client';
import { ignore } from '#model';
import { Cluster, type Node } from '../../test/support/cluster.js';
import { IN_FLIGHT } from '../contenders/contender.js';
import { KIBIBYTE } from '../measure/bodies.js';
import { AS_SHIPPED, longestCallMs } from '../measure/redis.js';
import { pipelined } from '../measure/workloads.js';
import { formatted, type Row, type Target } from '../report/results.js';
import { scaled, type Context, type Scenario } from './scenario.js';

const CHUNKED: Target = ['at most', 20];
const ATOMIC: Target = ['under', 150];
const HOUR_MS = 3600 * 1000;
const CHORES = 'penstock:{default}:chores';
const LEASES = 'penstock:{default}:leases';
const SETTINGS = { maxTransactionMessages: 50_000, maxTransactionBytes: 128 * 2 ** 20, storeTimeoutMs: 60_000 };

type Case = (cluster: Cluster, context: Context) => Promise<Row[]>;

/** No two such messages share a run, and each copy needs a record and an alarm. */
const unalike = (number: number): SendOptions => ({ groupId: `${number}`, delayMs: HOUR_MS, ttlMs: 2 * HOUR_MS });

/** About as much as the default `maxTransactionWeight` admits. */
const MOST_UNALIKE = { sends: 3700, subscriptions: 1100 };
const MOST_QUEUES = 5000;

const atomicRows = (figures: Record<string, number>): Row[] =>
  Object.entries(figures).map(([name, value]) => ({ name, value, target: ATOMIC }));

async function ask<Body>(node: Node, route: string, request?: object): Promise<Body> {
  const { status, body } = await node.rest<Body>(route, request);
  if (status >= 300) throw new Error(`${route}: ${JSON.stringify(body)}`);
  return body;
}

async function until(isDone: () => Promise<boolean>): Promise<void> {
  while (!(await isDone())) await sleep(50);
}

const trimming: Case = async (cluster, context) => {
  const [node, count] = [cluster.node(0), scaled(context, 500_000)];
  const producer = (await (await node.connect()).createSession()).createProducer(queue('trimmed'));
  await pipelined(count, (number) => producer.send(KIBIBYTE.numbered(number)), 4 * IN_FLIGHT);
  const value = await longestCallMs(cluster.redis, async () => {
    await ask(node, 'PUT /v1/queues/trimmed', { settings: { maxDepth: 1, overflow: 'discard-oldest' } });
    await producer.send('newest');
    await until(async () => (await ask<{ ready: number }>(node, 'GET /v1/queues/trimmed')).ready === 1);
  });
  return [{ name: `Lowering maxDepth on ${formatted(count)} messages`, value, target: CHUNKED }];
};

const closing: Case = async (cluster, context) => {
  const [connection, count] = [await cluster.node(0).connect(), scaled(context, 10_000)];
  const session = await connection.createSession();
  await pipelined(count, () => session.createTemporaryQueue());
  const value = await longestCallMs(cluster.redis, async () => {
    await connection.close();
    await until(
      async () => (await ask<{ items: unknown[] }>(cluster.node(0), 'GET /v1/mailboxes?limit=1')).items.length === 0,
    );
  });
  return [{ name: `Closing a connection with ${formatted(count)} temporary queues`, value, target: CHUNKED }];
};

/** The chores that a call leaves are part of its work. */
function longestWithChores({ redis }: Cluster, work: () => Promise<unknown>): Promise<number> {
  return longestCallMs(redis, async () => {
    await work();
    await until(async () => (await redis.call('ZCOUNT', CHORES, '-inf', Date.now())) === 0);
  });
}

async function committing(
  cluster: Cluster,
  destination: Destination,
  count: number,
  optionsOf?: (number: number) => SendOptions,
): Promise<number> {
  const session = await (await cluster.node(0).connect()).createSession({ acknowledge: 'transacted' });
  const producer = session.createProducer(destination);
  await pipelined(count, (number) => producer.send(KIBIBYTE.numbered(number), optionsOf?.(number)));
  return longestWithChores(cluster, () => session.commit());
}

async function subscribedTo(node: Node, count: number): Promise<Destination> {
  await pipelined(count, (number) => ask(node, `PUT /v1/subscriptions/wide-${number}`, { topic: 'wide' }), 32);
  return topic('wide');
}

const publishing: Case = async (cluster, context) => {
  const [node, count] = [cluster.node(0), scaled(context, 10_000)];
  const wide = await subscribedTo(node, count);
  const producer = (await (await node.connect()).createSession()).createProducer(wide);
  const publish = (options?: SendOptions): Promise<number> =>
    longestWithChores(cluster, () => producer.send(KIBIBYTE.numbered(0), options));
  const replace = async (): Promise<number> => {
    await longestWithChores(cluster, () => ask(node, 'PUT /v1/settings/topic/wide', { lastValueKey: 'share' }));
    await publish({ properties: { share: 'a' } });
    return publish({ properties: { share: 'a' } });
  };
  const subscriptions = `${formatted(count)} subscriptions`;
  return atomicRows({
    [`The first publish to ${subscriptions}`]: await publish(),
    [`A commit of 5 publishes to ${subscriptions}`]: await committing(cluster, wide, 5),
    [`A publish with a group, a delay and a time to live to ${subscriptions}`]: await publish(unalike(0)),
    [`A publish that replaces by lastValueKey in ${subscriptions}`]: await replace(),
  });
};

const publishingToConsumers: Case = async (cluster, context) => {
  const [connection, count, wide] = [await cluster.node(0).connect(), scaled(context, 10_000), topic('wide')];
  const session = await connection.createSession({ acknowledge: 'individual' });
  await pipelined(count, (number) => session.createSharedDurableConsumer(wide, `wide-${number}`));
  const publish = (): Promise<unknown> => session.createProducer(wide).send(KIBIBYTE.numbered(0));
  return atomicRows({
    [`A publish to ${formatted(count)} subscriptions, each with a consumer`]: await longestWithChores(cluster, publish),
    [`Closing a connection with ${formatted(count)} consumers`]: await longestWithChores(cluster, () =>
      connection.close(),
    ),
  });
};

const dying: Case = async (cluster, context) => {
  const [doomed, count] = [await cluster.addNode(), scaled(context, 10_000)];
  const [consuming, subscribing] = [
    await doomed.connect({ reconnect: false }),
    await doomed.connect({ reconnect: false }),
  ];
  const [session, plain] = [await consuming.createSession(), await subscribing.createSession()];
  for (const connection of [consuming, subscribing]) connection.on('error', ignore);
  await pipelined(count, (number) => session.createConsumer(queue(`own-${number}`)));
  await pipelined(count, (number) => plain.createConsumer(topic(`own-${number}`)));
  const value = await longestWithChores(cluster, async () => {
    await doomed.process.kill();
    await until(async () => (await cluster.redis.call('ZCARD', LEASES)) === 1);
  });
  return atomicRows({
    [`The death of a node with ${formatted(count)} consumers and as many plain subscribers`]: value,
  });
};

const publishingUnalike: Case = async (cluster, context) => {
  const count = scaled(context, MOST_UNALIKE.subscriptions);
  const value = await committing(cluster, await subscribedTo(cluster.node(0), count), 5, unalike);
  return [{ name: `A commit of 5 unalike publishes to ${formatted(count)} subscriptions`, value, target: ATOMIC }];
};

const sending: Case = async (cluster, context) => {
  const [alike, others] = [scaled(context, 50_000), scaled(context, MOST_UNALIKE.sends)];
  return atomicRows({
    [`A commit of ${formatted(alike)} sends to a queue`]: await committing(cluster, queue('alike'), alike),
    [`A commit of ${formatted(others)} unalike sends to a queue`]: await committing(
      cluster,
      queue('unalike'),
      others,
      unalike,
    ),
  });
};

const scattering: Case = async (cluster, context) => {
  const session = await (await cluster.node(0).connect()).createSession({ acknowledge: 'transacted' });
  const count = scaled(context, MOST_QUEUES);
  await pipelined(count, (number) => session.createProducer(queue(`new-${number}`)).send(KIBIBYTE.numbered(number)));
  const value = await longestWithChores(cluster, () => session.commit());
  return atomicRows({ [`A commit of ${formatted(count)} sends, each to a new queue`]: value });
};

const settling: Case = async (cluster, context) => {
  const [connection, count, work] = [await cluster.node(0).connect(), scaled(context, 10_000), queue('work')];
  const producer = (await connection.createSession()).createProducer(work);
  await pipelined(count, (number) => producer.send(KIBIBYTE.numbered(number), { groupId: `${number}` }));
  const holdingAll = async (end: (session: Session) => Promise<void>): Promise<number> => {
    const session = await connection.createSession({ acknowledge: 'transacted' });
    const consumer = await session.createConsumer(work, { prefetch: count });
    await pipelined(count, () => consumer.receive(), 1);
    const value = await longestWithChores(cluster, () => end(session));
    await session.close();
    return value;
  };
  const messages = `${formatted(count)} messages, each of its own group`;
  return atomicRows({
    [`A rollback of ${messages}`]: await holdingAll((session) => session.rollback()),
    [`Closing a session that holds ${messages}`]: await holdingAll((session) => session.close()),
    [`A commit that acknowledges ${messages}`]: await holdingAll((session) => session.commit()),
  });
};

const CASES = [
  trimming,
  closing,
  publishing,
  publishingToConsumers,
  dying,
  publishingUnalike,
  sending,
  scattering,
  settling,
];

export const longestCall: Scenario = async (context) => {
  const rows: Row[] = [];
  for (const measure of CASES) {
    const cluster = await Cluster.start({ nodes: 1, redis: AS_SHIPPED, settings: SETTINGS });
    try {
      rows.push(...(await measure(cluster, context)));
    } finally {
      await cluster.node(0).closeConnections();
      await cluster.stop();
    }
  }
  const title =
    'The longest call in Redis. Unalike messages each have a group of their own, a delay and a time to live';
  return [{ id: 'longest-call', title, unit: 'ms', rows }];
};
