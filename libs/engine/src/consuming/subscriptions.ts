import { checkName, checkPattern, DEAD_LETTER_PREFIX, literalPrefix, PenstockError, type Source } from '#model';
import { addressOf, anonymousAddress, type RouteFilter, type SubscriptionDefinition } from '#store';
import type { FilteredSource } from '../contracts/types.js';
import type { Sender } from '../producing/sending.js';

type TopicSource = FilteredSource & { readonly convertStrings?: boolean | undefined };

/** Where a topic consumer's mailbox is, and what it takes. */
interface PlacedSubscription {
  readonly address: string;
  readonly definition: SubscriptionDefinition;
}

export function filterOf({ destination, filters, selector, convertStrings }: TopicSource): RouteFilter {
  checkPattern(destination.name);
  const given = selector?.trim() || undefined;
  return {
    topic: destination.name,
    filters,
    temporary: destination.kind === 'temporary-topic' || undefined,
    selector: given,
    convertStrings: (given && convertStrings) || undefined,
    scope: addressOf({ kind: destination.kind, name: literalPrefix(destination.name) }),
  };
}

export function unnamedDeadLetterQueue({ temporary, topic }: Pick<RouteFilter, 'temporary' | 'topic'>): string {
  return DEAD_LETTER_PREFIX + (temporary ? 'temporary' : `topic.${topic}`);
}

export function subscriptionOf(source: TopicSource, owner: Sender, consumerId: string): PlacedSubscription {
  const clientId = source.keptBy === 'members' ? undefined : owner.clientId;
  if (source.subscription) return namedSubscriptionOf(source, source.subscription, clientId);
  const filter = filterOf(source);
  const local = source.noLocal ? `connection:${owner.id}` : undefined;
  const deadLetterQueue = unnamedDeadLetterQueue(filter);
  const definition = { ...filter, durable: false, shared: false, noLocal: local, deadLetterQueue };
  return { address: anonymousAddress(consumerId), definition };
}

/** A shared subscription ignores `noLocal`. */
export function namedSubscriptionOf(
  source: TopicSource,
  { name, durable, shared }: NonNullable<Source['subscription']>,
  clientId: string | undefined,
): PlacedSubscription {
  const [filter, { keptBy }] = [filterOf(source), source];
  checkName('subscription name', name);
  if (!shared && !durable) {
    throw new PenstockError('INVALID_ARGUMENT', 'A subscription with a name must be durable, shared or both');
  }
  if (!shared && clientId === undefined) {
    throw new PenstockError(
      'ILLEGAL_STATE',
      'An unshared durable subscription needs a client id; set one, or share it',
    );
  }
  if (durable && filter.temporary) {
    throw new PenstockError('INVALID_DESTINATION', 'A temporary topic cannot have a durable subscription');
  }
  return {
    address: addressOf({ kind: durable || keptBy ? 'subscription' : 'non-durable-subscription', name, clientId }),
    definition: {
      ...filter,
      name,
      durable,
      shared,
      keptBy,
      noLocal: source.noLocal && !shared ? `client:${clientId}` : undefined,
      deadLetterQueue: `${DEAD_LETTER_PREFIX}sub.${clientId === undefined ? '' : `${clientId}.`}${name}`,
    },
  };
}
