import {
  LONGEST_WAIT_MS,
  checkDestination,
  checkInteger,
  checkName,
  checkSize,
  checkValueCount,
  encodeEnvelope,
  hasWildcard,
  isQueue,
  LAST_OF_GROUP,
  PenstockError,
  quoted,
  type Envelope,
  type Receipt,
} from '#model';
import { addressOf, type SendOptions, type SendOutcome, type StoreSend } from '#store';
import type { Catalog } from '../catalog/catalog.js';
import { withControlProperties } from './control-properties.js';
import { routeOutgoing } from './mount-sends.js';
import { publisherOf } from './publisher.js';
import { retainOptions } from './retaining.js';
import { scopedTo, type Access } from '../security/access.js';
import type { PolicyLimits } from '../security/policy.js';
import { mailboxLimits } from '../security/reading.js';
import type { SendRequest } from '../contracts/types.js';

const USER_PROPERTY = 'JMSXUserID';
const LAST_VALUE_PROPERTY = '_AMQ_LVQ_NAME';

export interface Sender {
  readonly id: string;
  readonly clientId: string | undefined;
  /** For a bridge, the root of its mount: what it sends there goes to the subscribers, not to the provider. */
  readonly ownedMount?: string;
  /** For a bridge: whether a route, by its key, is among those that this publish is for. */
  readonly serves?: ((key: string) => boolean) | undefined;
}

export function checkWait(name: string, milliseconds: number | undefined): void {
  if (milliseconds !== undefined) checkInteger(name, milliseconds, 0, LONGEST_WAIT_MS);
}

function check({ envelope, ttlMs, delayMs, dedupeId, literal }: SendRequest, maxProperties: number): void {
  const { destination } = envelope;
  checkDestination(destination);
  checkInteger('priority', envelope.priority, 0, 9);
  checkWait('ttlMs', ttlMs);
  checkWait('delayMs', delayMs);
  if (envelope.properties.size > maxProperties) {
    throw new PenstockError(
      'LIMIT_EXCEEDED',
      `The message has ${envelope.properties.size} properties, over the limit of ${maxProperties}`,
    );
  }
  checkValueCount(envelope);
  if (envelope.replyTo) checkDestination(envelope.replyTo);
  if (envelope.groupId !== undefined) checkName('group id', envelope.groupId);
  if (dedupeId !== undefined) checkName('duplicate key', dedupeId);
  if (!isQueue(destination) && !literal && hasWildcard(destination.name)) {
    throw new PenstockError(
      'INVALID_DESTINATION',
      `Cannot publish to ${quoted(destination.name)}: wildcards are only for subscribing`,
    );
  }
}

/**
 * Only the broker may say who sent a message, so it sets `userId` and drops a `JMSXUserID` property from the client.
 */
export function stamped(envelope: Envelope, userId: string | undefined): Envelope {
  const { properties } = envelope;
  if (!properties.has(USER_PROPERTY)) return envelope.userId === userId ? envelope : { ...envelope, userId };
  return { ...envelope, userId, properties: new Map([...properties].filter(([name]) => name !== USER_PROPERTY)) };
}

/** The broker alone sets the delivery time. */
function bytesOf(
  request: SendRequest,
  envelope: Envelope,
  deliveryTime: number | undefined,
  limit: number,
): Uint8Array {
  const timed = envelope.deliveryTime === deliveryTime ? envelope : { ...envelope, deliveryTime };
  const bytes = (timed === request.envelope && request.encoded) || encodeEnvelope(timed);
  checkSize(envelope, bytes, limit);
  return bytes;
}

/** What a mailbox must know of a message beside its priority and expiry. Most need nothing. */
export function mailboxOptions(envelope: Envelope, deliverAt: number | undefined): SendOptions | undefined {
  if (!deliverAt && envelope.groupId === undefined && envelope.persistent) return undefined;
  const options: SendOptions = {};
  if (deliverAt) options.deliverAt = deliverAt;
  if (!envelope.persistent) options.transient = true;
  if (envelope.groupId !== undefined) options.group = envelope.groupId;
  if (envelope.groupId !== undefined && envelope.groupSequence === LAST_OF_GROUP) options.closes = true;
  return options;
}

function optionsOf(request: SendRequest, { host }: Access, policy: PolicyLimits): SendOptions | undefined {
  const { envelope, delayMs } = request;
  const options = mailboxOptions(envelope, delayMs && (request.since ?? host.now()) + delayMs);
  // A policy's depth limit applies only to queues. A subscription's depth is set by the policy of its subscriber.
  const limits = isQueue(envelope.destination) ? mailboxLimits(policy) : undefined;
  return limits ? { ...options, limits } : options;
}

function expiryOf(request: SendRequest, { host }: Access, { maxTtlMs }: PolicyLimits): number {
  const ttlMs = maxTtlMs ? Math.min(request.ttlMs || Infinity, maxTtlMs) : request.ttlMs;
  return ttlMs ? (request.since ?? host.now()) + ttlMs : 0;
}

function addressesFor(catalog: Catalog, envelope: Envelope, sender: Sender, options: SendOptions): string[] {
  const addresses: string[] = [];
  for (const { key, node, noLocal, selector } of catalog.routesTo(envelope.destination)) {
    if (sender.serves?.(key) === false) continue;
    if (
      noLocal &&
      (noLocal === `connection:${sender.id}` || (sender.clientId && noLocal === `client:${sender.clientId}`))
    ) {
      continue;
    }
    if (selector && !selector(envelope)) continue;
    if (node === undefined) addresses.push(key);
    else ((options.plain ??= {})[node] ??= []).push(key);
  }
  if (options.plain) options.origin = sender.id;
  return addresses;
}

function routingOf(
  access: Access,
  sender: Sender,
  { mandatory }: SendRequest,
  envelope: Envelope,
  address: string,
  given: SendOptions | undefined,
): Pick<StoreSend, 'route' | 'topic' | 'fanOut'> {
  const [{ catalog }, { destination }] = [access.host, envelope];
  const mount = catalog.mounts.over(destination);
  if (mount && mount.root !== sender.ownedMount) return { route: routeOutgoing(access, mount, envelope, given) };
  if (isQueue(destination)) {
    // What a bridge brings has passed its own provider's queue, and a temporary queue cannot have the setting.
    const replaces = envelope.properties.has(LAST_VALUE_PROPERTY) && destination.kind === 'queue' && !sender.ownedMount;
    return { route: () => ({ addresses: [address], options: replaces ? { ...given, replaces } : given }) };
  }

  const route: StoreSend['route'] = () => {
    const options: SendOptions = { ...given, published: true };
    if (mandatory) options.mandatory = true;
    if (destination.kind === 'topic') options.topic = destination.name;
    else if (!catalog.get(address)) options.missing = address;
    if (options.topic && !mount && catalog.mayKeepHistory(options.topic)) {
      [options.history, options.publisher] = [catalog.version, publisherOf(sender)];
    }
    return { addresses: addressesFor(catalog, envelope, sender, options), options };
  };
  return { route, topic: address, fanOut: catalog.routesTo(destination).length };
}

function duplicateOf({ dedupeId, envelope }: SendRequest, user: string | undefined): StoreSend['duplicate'] {
  if (dedupeId === undefined) return undefined;
  return [`${addressOf(envelope.destination)}\n${scopedTo(user, dedupeId)}`, envelope.id];
}

/** Checks a send and puts it in the store's terms. */
export function prepareSend(access: Access, sender: Sender, asked: SendRequest): StoreSend {
  const { host, user } = access;
  const request = withControlProperties(asked, host);
  check(request, host.settings.maxProperties);
  const limits = access.permitSend(request.envelope.destination);
  host.names.checkDestination(request.envelope.destination);
  const envelope = stamped(request.envelope, user);
  const { priority } = envelope;
  let given = optionsOf(request, access, limits);
  if (request.retain) given = { ...given, ...retainOptions(request, host.catalog, sender) };
  const expiresAt = expiryOf(request, access, limits);
  const duplicate = duplicateOf(request, user);
  const bytes = bytesOf(request, envelope, given?.deliverAt, host.settings.maxMessageBytes);
  const address = addressOf(envelope.destination);
  const { route, topic, fanOut } = routingOf(access, sender, request, envelope, address, given);
  const target = envelope.groupId === undefined ? address : `${address}\n${envelope.groupId}`;
  return { sender: sender.id, envelope: bytes, priority, expiresAt, duplicate, target, route, topic, fanOut };
}

export function receiptFor(id: string, { matched, firstId }: SendOutcome): Receipt {
  return { id: firstId ?? id, duplicate: firstId !== undefined, matched };
}
