import { checkChoice } from './checks.js';
import { PenstockError, quoted, type ErrorCode } from './errors.js';

export const DESTINATION_KINDS = ['queue', 'topic', 'temporary-queue', 'temporary-topic'] as const;
export type DestinationKind = (typeof DESTINATION_KINDS)[number];

export interface Destination<Kind extends DestinationKind = DestinationKind> {
  readonly kind: Kind;
  readonly name: string;
}

export type Queue = Destination<'queue' | 'temporary-queue'>;
export type Topic = Destination<'topic' | 'temporary-topic'>;

export const DEAD_LETTER_PREFIX = 'DLQ.';

const LONGEST_NAME = 255;
/** A dead-letter queue's name contains a client id and another name. */
const LONGEST_DEAD_LETTER_NAME = 1024;
const UNFIT_CHARACTER = /[\p{Cc}\p{Cs}]/u;

/** Checks the name of a destination, subscription, client or other named thing. */
export function checkName(what: string, name: unknown, code: ErrorCode = 'INVALID_ARGUMENT'): void {
  if (typeof name !== 'string' || name === '') {
    throw new PenstockError(code, `The ${what} is empty; give one of 1 to ${LONGEST_NAME} characters`);
  }
  if (name.length > (name.startsWith(DEAD_LETTER_PREFIX) ? LONGEST_DEAD_LETTER_NAME : LONGEST_NAME)) {
    throw new PenstockError(code, `The ${what} ${quoted(name)} is longer than ${LONGEST_NAME} characters`);
  }
  if (UNFIT_CHARACTER.test(name)) {
    throw new PenstockError(code, `The ${what} ${quoted(name)} holds a control character; remove it`);
  }
}

export function checkDestination(destination: Destination): void {
  if (typeof destination !== 'object' || destination === null) {
    throw new PenstockError('INVALID_DESTINATION', "Expected a destination, such as queue('orders') or topic('news')");
  }
  checkChoice('The kind of a destination', destination.kind, DESTINATION_KINDS);
  checkName(isQueue(destination) ? 'queue name' : 'topic name', destination.name, 'INVALID_DESTINATION');
}

function checked<Kind extends DestinationKind>(kind: Kind, name: string): Destination<Kind> {
  const destination = { kind, name };
  checkDestination(destination);
  return destination;
}

export function queue(name: string): Destination<'queue'> {
  return checked('queue', name);
}

export function topic(name: string): Destination<'topic'> {
  return checked('topic', name);
}

export function isQueue(destination: Destination): boolean {
  return destination.kind === 'queue' || destination.kind === 'temporary-queue';
}

/** A subscription with a name: private to a client id or, with none, global. */
export interface SubscriptionName {
  readonly name: string;
  readonly clientId?: string | undefined;
}

/** Where messages wait. */
export type MailboxName = Queue | (SubscriptionName & { readonly kind: 'subscription' | 'non-durable-subscription' });

export function describeMailbox(mailbox: MailboxName | Destination): string {
  const owner = 'clientId' in mailbox && mailbox.clientId ? ` of client ${quoted(mailbox.clientId)}` : '';
  return `${mailbox.kind.replace(/-(?=[qts])/, ' ')} ${quoted(mailbox.name)}${owner}`;
}
