// How a session subscribes with path filters: through a mailbox of its own, plainly, or as a member of a group.
import { ignore, isBrokerTrouble, topic } from '#model';
import { addressOf, type PathFilter } from '#store';
import { branchOf, hasPathWildcard, isOneTopic, pathPrefix, PathTable } from '../catalog/path-filters.js';
import type { MailboxConsumer } from '../consuming/mailbox-consumer.js';
import { subscriptionOf } from '../consuming/subscriptions.js';
import type { Consumer, ConsumerOptions, ConsumerSink } from '../contracts/types.js';
import { permitSource } from '../security/reading.js';
import type { Session } from './session.js';

/** As in `lua/records/session.lua`. */
const MEMBERSHIP = 'member:';

const matching = (filters: readonly PathFilter[]): Pick<ConsumerOptions, 'destination' | 'filters'> => ({
  destination: topic(branchOf(filters)),
  filters,
});

/** A filter for one topic is an ordinary subscription to it, which bridges and other protocols understand. */
const matchingOne = ({ filter, narrow }: PathFilter): Pick<ConsumerOptions, 'destination' | 'filters'> =>
  isOneTopic(filter) ? { destination: topic(filter) } : matching([{ filter, narrow }]);

function ownSource({ name, notes }: Session, filters: readonly PathFilter[]): ConsumerOptions {
  const sorted = filters.toSorted((a, b) => (a.filter < b.filter ? -1 : 1));
  const source = { ...matching(sorted), noLocal: true, acknowledge: 'explicit', retained: false } as const;
  if (!notes) return source;
  return { ...source, keptBy: 'session', subscription: { name, durable: true, shared: false, onChange: 'keep' } };
}

/** Where a lasting session keeps its messages. */
export function mailboxAddressOf({ name, connection }: Session): string {
  return addressOf({ kind: 'subscription', name, clientId: connection.clientId });
}

const spelled = (filters: readonly PathFilter[] = []): string =>
  filters.map(({ filter, narrow, noLocal }) => `${Number(!!narrow)}${Number(!!noLocal)}${filter}`).join('\n');

/** The one mailbox of all the session's filters that need one. It gets a message once, however many of them match. */
export async function openMailbox(
  session: Session,
  filters: readonly PathFilter[],
  sink: ConsumerSink,
): Promise<Consumer> {
  const { connection, name, resumed } = session;
  const source = ownSource(session, filters);
  const consumer = await connection.createConsumer(source, sink);
  const stored = connection.host.catalog.definitionOf({ kind: 'subscription', name, clientId: connection.clientId });
  // The last connection may have ended between noting a change of filters and making it.
  if (resumed && spelled(stored?.filters) !== spelled(source.filters)) await refilter(session, consumer, filters, []);
  return consumer;
}

/** `added` are those of the filters that are new. */
export async function refilter(
  session: Session,
  consumer: Consumer,
  filters: readonly PathFilter[],
  added: readonly PathFilter[],
): Promise<void> {
  const topics = added.flatMap(({ filter }) => (hasPathWildcard(filter) ? [] : filter));
  const [{ connection }, source] = [session, ownSource(session, filters)];
  const { address, record } = consumer as MailboxConsumer;
  const terms = permitSource(connection.access, source);
  const { definition } = subscriptionOf(source, connection, record.id);
  connection.redefine(consumer as MailboxConsumer, source);
  await connection.host.store.sessions.refilter(address, record.id, { ...definition, terms }, topics);
}

export function subscribePlainly({ connection }: Session, filter: PathFilter, sink: ConsumerSink): Promise<Consumer> {
  const source = { ...matchingOne(filter), noLocal: filter.noLocal, retained: false };
  return connection.createConsumer({ ...source, acknowledge: 'automatic' }, sink);
}

/** A global shared subscription that goes with its last consumer, unless a lasting session is still a member. */
export async function joinGroup(
  session: Session,
  name: string,
  filter: PathFilter,
  sink: ConsumerSink,
  isNew: boolean,
): Promise<Consumer> {
  const { connection, notes } = session;
  const address = addressOf({ kind: 'subscription', name });
  // The note comes first, so that the session's end finds every membership that it may have.
  await notes?.set(MEMBERSHIP + address, true);
  const subscription = { name, durable: notes !== undefined, shared: true, onChange: 'keep' } as const;
  const source = { ...matchingOne(filter), subscription, keptBy: 'members', acknowledge: 'explicit' } as const;
  const consumer = await connection.createConsumer(source, sink).catch((error: unknown) => {
    if (isNew && !isBrokerTrouble(error)) void notes?.remove(MEMBERSHIP + address);
    throw error;
  });
  try {
    if (notes) await setMembership(session, consumer, true);
    return consumer;
  } catch (error) {
    consumer.close('unseen').catch(ignore);
    throw error;
  }
}

/** The caller then ends the consumer. */
export async function leaveGroup(session: Session, consumer: Consumer): Promise<void> {
  if (!session.notes || !(await setMembership(session, consumer, false))) return;
  await session.notes.remove(MEMBERSHIP + (consumer as MailboxConsumer).address);
}

function setMembership({ connection, name }: Session, consumer: Consumer, present: boolean): Promise<boolean> {
  const { address, record } = consumer as MailboxConsumer;
  return connection.host.store.sessions.setMembership(address, name, present, record.id);
}

export function sendRetained({ connection }: Session, consumer: Consumer, filter: PathFilter): void {
  const table = new PathTable<true>();
  table.add(filter, '', true);
  consumer.sendRetained({
    prefix: pathPrefix(filter.filter),
    exact: !hasPathWildcard(filter.filter),
    matches: (name) => table.match(name).length > 0,
    noLocal: filter.noLocal ? `connection:${connection.id}` : undefined,
  });
}
