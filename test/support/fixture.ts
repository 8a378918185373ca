import type { AcknowledgeMode, Connection, ConnectionStatus, ConnectOptions, Consumer, Destination } from '#client';
import type { Message, PenstockError, SendOptions, Session } from '#client';
import { Cluster, type ClusterOptions, type Node } from './cluster.js';
import { eventually, PATIENCE_MS } from './eventually.js';

export { eventually, PATIENCE_MS };

/**
 * For a node that is to die. The whole cluster follows it, so no scheduler should sweep while a node must live under it,
 * or a busy machine could end that node early. A dead node's lease keeps its end when `LONG_LEASE` is stated later.
 */
export const SHORT_LEASE = { nodeLeaseMs: 1500 };
/** Outlasts any test. */
export const LONG_LEASE = { nodeLeaseMs: 600_000 };

/** Keys that a virtual host keeps when it has no messages, mailboxes or clients, and those that expire by themselves. */
const LASTING_KEY =
  /^penstock:(?:vhosts$|\{default\}:cold-store(?:$|-mark:)|\{:scheduler\}|\{[^}]+\}:(?:meta|records|leases|connections|catalog-log|audit)$|\{[^}]+\}:(?:skipped|node-connections|outbox|producer|duplicate|mail|given-up):)/;
/** With several partitions, places and the fences of resumed connections outlast their use for a while. */
const LASTING_PLACE = /^(?:partitions|fence)$|^(?:former:|forget-former |forget |release |(?:here|place):topic:)/;
const LASTING_RECORD =
  /^(?:format|host|defaults|schedulers|offloader|clockOffsetMs)$|^(?:node|results|mail-read|welcomed):/;

export async function leftoverKeys(cluster: Cluster): Promise<string[]> {
  const keys = (await cluster.redis.call('KEYS', '*')) as string[];
  const records = keys.filter((key) => key.endsWith('}:records')).map((key) => cluster.redis.call('HKEYS', key));
  const lists = keys.filter((key) => /\}:(?:catalog|chores)$|\/\d+\}:due$/.test(key));
  const listed = lists.map((key) =>
    key.endsWith('catalog') ? cluster.redis.call('HKEYS', key) : cluster.redis.call('ZRANGE', key, 0, -1),
  );
  return [
    ...((await Promise.all(listed)).flat() as string[]).filter((name) => !LASTING_PLACE.test(name)),
    ...keys.filter((key) => !LASTING_KEY.test(key) && !lists.includes(key)),
    ...((await Promise.all(records)).flat() as string[]).filter((name) => !LASTING_RECORD.test(name)),
  ];
}

async function deleteEverything(node: Node): Promise<void> {
  const list = async (path: string, field: string) =>
    (await node.rest<Record<string, Record<string, string>[]>>(`GET /v1/${path}`)).body[field];
  const remove = (...parts: string[]) => node.rest(`DELETE /v1/${parts.map(encodeURIComponent).join('/')}`);
  for (const { name } of await list('schedules?limit=1000', 'schedules')) await remove('schedules', name);
  for (const { name, clientId } of await list('subscriptions?limit=1000', 'subscriptions')) {
    const owner = clientId ? `?clientId=${encodeURIComponent(clientId)}` : '';
    await node.rest(`DELETE /v1/subscriptions/${encodeURIComponent(name)}${owner}`);
  }
  for (const { name } of await list('queues?limit=1000', 'queues')) await remove('queues', name);
  for (const { name } of await list('directory', 'bindings')) await remove('directory', name);
  for (const { kind, pattern } of await list('settings', 'rules')) await remove('settings', kind, pattern);
}

export interface Fixture {
  readonly cluster: Cluster;
  readonly a: Node;
  readonly b: Node;
}

function fixtureOf(current: () => Cluster): Fixture {
  return {
    get cluster() {
      return current();
    },
    get a() {
      return current().node(0);
    },
    get b() {
      return current().node(1);
    },
  };
}

/** One cluster for the tests of a file. After each test it deletes what is there, and no key may be left. */
export function useCluster(options?: ClusterOptions): Fixture {
  let cluster: Cluster;
  beforeAll(async () => void (cluster = await Cluster.start(options)));
  afterEach(async () => {
    await Promise.all(cluster.nodes.map((node) => node.closeConnections()));
    await eventually(async () => {
      await deleteEverything(cluster.node(0));
      expect(await leftoverKeys(cluster)).toEqual([]);
    });
  });
  afterAll(() => cluster.stop());
  return fixtureOf(() => cluster);
}

/** A new cluster for each test, for tests that break it. */
export function useFreshCluster(options?: ClusterOptions): Fixture {
  let cluster: Cluster;
  beforeEach(async () => void (cluster = await Cluster.start(options)));
  afterEach(() => cluster.stop());
  return fixtureOf(() => cluster);
}

export async function sessionOn(node: Node, acknowledge?: AcknowledgeMode, options?: ConnectOptions): Promise<Session> {
  return (await node.connect(options)).createSession({ acknowledge });
}

/** Sends the bodies in order, on a connection of their own, and waits until all are stored. */
export async function sendAll(
  node: Node,
  destination: Destination,
  bodies: readonly unknown[],
  options?: SendOptions,
): Promise<void> {
  const connection = await node.connect();
  const producer = (await connection.createSession()).createProducer(destination);
  await Promise.all(bodies.map((body) => producer.send(body, options)));
  await connection.close();
}

export async function next<Body>(consumer: Consumer<Body>): Promise<Message<Body>> {
  const message = await consumer.receive(PATIENCE_MS);
  if (!message) throw new Error('No message came');
  return message;
}

export async function take<Body>(consumer: Consumer<Body>, count: number): Promise<Message<Body>[]> {
  const messages: Message<Body>[] = [];
  while (messages.length < count) messages.push(await next(consumer));
  return messages;
}

/** Everything that is ready now. */
export async function takeReady<Body>(consumer: Consumer<Body>): Promise<Message<Body>[]> {
  const messages: Message<Body>[] = [];
  for (let message; (message = await consumer.receiveNoWait());) messages.push(message);
  return messages;
}

export const bodies = <Body>(messages: readonly { body: Body }[]): Body[] => messages.map(({ body }) => body);
export const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

export async function queueInfo(node: Node, name: string): Promise<Record<string, unknown>> {
  return (await node.rest(`GET /v1/queues/${encodeURIComponent(name)}`)).body;
}

export function nextError(connection: Connection): Promise<PenstockError> {
  return new Promise((resolve) => connection.on('error', resolve));
}

export function nextStatus(connection: Connection, type: ConnectionStatus['type']): Promise<ConnectionStatus> {
  return new Promise((resolve) => connection.on('status', (status) => status.type === type && resolve(status)));
}
