// The two ways in which a connection's new consumer begins: as a plain subscriber, or on a mailbox.
import { checkDestination, isQueue, PenstockError } from '#model';
import { compileSelector } from '#selector';
import { addressOf, type Attached, type SubscriptionTerms } from '#store';
import type { ConsumerOwner } from '../consuming/consumer-owner.js';
import { MailboxConsumer } from '../consuming/mailbox-consumer.js';
import type { PlainRoutes } from '../consuming/plain-routes.js';
import type { PlainSubscriber } from '../consuming/plain-subscriber.js';
import { retainedFilterOf } from '../consuming/retained-filter.js';
import { namedSelector } from '../consuming/selector-scan.js';
import { filterOf, subscriptionOf } from '../consuming/subscriptions.js';
import type { ConsumerOptions, ConsumerSink } from '../contracts/types.js';
import type { Sender } from '../producing/sending.js';
import type { Access } from '../security/access.js';
import { recordDiscard } from '../security/audit.js';
import { holderName } from './keeping.js';

interface Owner extends ConsumerOwner, Sender {
  readonly access: Access;
  readonly opening: { readonly generation: number };
}

export function checkSource(
  { host, id }: Owner,
  { destination, subscription, selector, convertStrings }: ConsumerOptions,
): void {
  checkDestination(destination);
  compileSelector(selector, { convertStrings });
  if (isQueue(destination) && subscription) {
    throw new PenstockError('INVALID_DESTINATION', 'A subscription needs a topic, not a queue');
  }
  if (destination.kind !== 'temporary-topic') return;
  const owner = host.catalog.get<{ owner: string }>(addressOf(destination))?.owner;
  if (owner === undefined) throw new PenstockError('NOT_FOUND', 'The temporary topic does not exist');
  if (owner !== id) throw new PenstockError('FORBIDDEN', 'The temporary topic belongs to another connection');
}

export function subscribePlain(
  owner: Owner,
  routes: PlainRoutes,
  options: ConsumerOptions,
  sink: ConsumerSink,
): { consumer: PlainSubscriber; stored: Promise<unknown> } {
  const filter = filterOf(options);
  const { consumer, stored } = routes.subscribe(filter, owner, sink, options.noLocal === true);
  if (options.retained === false || filter.temporary) return { consumer, stored };
  const noLocal = options.noLocal ? `connection:${owner.id}` : undefined;
  return { consumer, stored: consumer.sendRetainedFirst(retainedFilterOf({ ...filter, noLocal }), stored) };
}

/** `asked` goes with the definition of its subscription, if it has one. */
export function attachToMailbox(
  owner: Owner,
  options: ConsumerOptions,
  sink: ConsumerSink,
  asked: { readonly terms: SubscriptionTerms; readonly from: number | undefined },
): { consumer: MailboxConsumer; stored: Promise<Attached> } {
  const { host, access, clientId, opening } = owner;
  const id = host.newId();
  // A subscription with no name that replays must be found again by the consumer that follows a resume.
  const namedAfter =
    asked.from === undefined || options.resumeKey === undefined ? id : `${owner.id}.${options.resumeKey}`;
  const onQueue = isQueue(options.destination);
  const { address, definition } = onQueue
    ? { address: addressOf(options.destination), definition: undefined }
    : subscriptionOf(options, owner, namedAfter);
  const selector = onQueue ? namedSelector(options.selector, options.convertStrings) : undefined;
  const record = {
    id,
    connection: owner.id,
    preAcknowledged: options.acknowledge === 'pre' || undefined,
    selective: selector && options.selector,
    disposeAfterMs: options.disposeAfterMs,
    retained: options.retained,
  };
  const { name = '', onChange } = options.subscription ?? {};
  const replaced = (count: number) => recordDiscard(access, 'replace', { name, clientId }, count);
  const consumer = new MailboxConsumer(owner, address, record, sink, selector);
  if (!consumer.presettled) consumer.holder = holderName(id, namedAfter);
  const wanted = definition && { ...definition, ...asked };
  const stored = host.store.consumers
    .attach(address, record, opening.generation, wanted, onChange, replaced)
    .then((answer) => {
      consumer.onAttached(answer);
      return answer;
    });
  return { consumer, stored };
}
