import { describeMailbox, PenstockError, quoted, type ErrorCode } from '#model';
import { nameAt } from '../contract/address.js';
import { SHARED } from '../contract/constants.js';

interface Refusal {
  readonly refused: keyof typeof EXPLANATIONS;
  readonly subject?: string;
  readonly limit?: number;
}

type Explanation = (subject: string, limit: number) => readonly [ErrorCode, string];

const the = (address: string): string => `The ${describeMailbox(nameAt(address))}`;

const EXPLANATIONS = {
  missing: (address) => ['NOT_FOUND', `${the(address)} does not exist`],
  depth: (address, limit) => [
    'MAILBOX_FULL',
    `${the(address)} is at its limit of ${limit} messages; consume some or raise maxDepth`,
  ],
  bytes: (address, limit) => [
    'MAILBOX_FULL',
    `${the(address)} is at its limit of ${limit} bytes; consume some or raise maxBytes`,
  ],
  warm: (address, limit) => [
    'MAILBOX_FULL',
    `${the(address)} is at its limit of ${limit} bytes in Redis, and the cold store takes no more of it just now; ` +
      'its status says why. Consume some, or raise maxMemoryBytes',
  ],
  memory: () => ['STORE_FULL', 'Redis is close to its maxmemory; consume or purge messages, or raise maxmemory'],
  unsafe: (risk) => ['STORE_UNAVAILABLE', `Nothing was stored: ${risk}`],
  copies: (_, limit) => ['LIMIT_EXCEEDED', `One publish or commit may store at most ${limit} copies; split it`],
  unmatched: () => ['NO_SUBSCRIBERS', 'The message is mandatory, and no subscription matches it'],
  stale: () => ['STALE_DELIVERY', 'A message to acknowledge is no longer held; it was or will be delivered again'],
  superseded: () => ['SUPERSEDED', 'This connection was resumed elsewhere, or has closed'],
  forgotten: () => ['OUTCOME_UNKNOWN', 'This send is too old for its outcome to be remembered'],
  'client-id': (id) => ['CLIENT_ID_IN_USE', `Another connection has the client id ${quoted(id)}; each needs its own`],
  'in-use': (address) => ['IN_USE', `${the(address)} has an active consumer, or messages that are not yet settled`],
  'not-owner': (address) => ['FORBIDDEN', `${the(address)} belongs to another connection`],
  'other-user': (address) => ['FORBIDDEN', `${the(address)} belongs to another user`],
  'other-session': (id) => ['FORBIDDEN', `The session of the client id ${quoted(id)} belongs to another user`],
  'path-filters': (address) => ['ILLEGAL_STATE', `${the(address)} has MQTT filters, and cannot seek`],
  'no-control': (address) => [
    'FORBIDDEN',
    `${the(address)} would be made or changed, and no policy grants control of it`,
  ],
  unchecked: (address) => ['SUBSCRIPTION_CONFLICT', `${the(address)} has just been given another topic; try again`],
  destinations: (_, limit) => [
    'LIMIT_EXCEEDED',
    `The virtual host is at its limit of ${limit} destinations; delete some, or raise PENSTOCK_MAX_DESTINATIONS`,
  ],
  retained: (_, limit) => [
    'LIMIT_EXCEEDED',
    `The retained values are at their limit of ${limit} bytes; delete some, or raise PENSTOCK_MAX_RETAINED_BYTES`,
  ],
  'not-last-value': (address) => [
    'INVALID_ARGUMENT',
    `${the(address)} keeps every message, but this one has _AMQ_LVQ_NAME; set the queue's lastValueKey, or drop the property`,
  ],
  schedules: (_, limit) => ['LIMIT_EXCEEDED', `The virtual host is at its limit of ${limit} schedules; delete some`],
  'no-history': (topic) => [
    'INVALID_ARGUMENT',
    `The topic ${quoted(topic)} keeps no history, so there is no past for startAt or a seek. ` +
      'Give it historyMs or historyBytes, with PUT /v1/settings/topic/{pattern}',
  ],
  sharing: (address) => ['SUBSCRIPTION_CONFLICT', `${the(address)} cannot be both shared and unshared`],
  changed: (address) => [
    'SUBSCRIPTION_CONFLICT',
    `${the(address)} exists with another topic, selector or noLocal. ` +
      'Set onChange to "update" to keep its messages, or to "replace" to discard them',
  ],
  'changed-in-use': (address) => [
    'SUBSCRIPTION_CONFLICT',
    `${the(address)} is in use with another topic, selector or noLocal`,
  ],
  // Clients try another node after this code, and give up for good after CONFIGURATION.
  'newer-format': (_, format) => [
    'STORE_UNAVAILABLE',
    `The stored data has format ${format}, and this Penstock reads up to ${SHARED.FORMAT}; upgrade it`,
  ],
  'older-format': () => [
    'STORE_UNAVAILABLE',
    `The stored data is not yet in format ${SHARED.FORMAT}; a broker node of this version converts it as it starts`,
  ],
  undecided: () => ['OUTCOME_UNKNOWN', 'An earlier try of this is still being decided; repeat it in a moment'],
  contested: (topic) => {
    const other = topic ? `An earlier retained publish to ${quoted(topic)}` : 'Another send with this duplicate key';
    return ['OUTCOME_UNKNOWN', `${other} is still being decided; repeat this one in a moment`];
  },
  repeat: () => ['OUTCOME_UNKNOWN', 'An earlier try of this reached the store'],
  'no-partition': (partition, count) => [
    'INVALID_ARGUMENT',
    `There is no partition ${partition}: the virtual host has ${count}, numbered from 0`,
  ],
  relocating: (address) => [
    'ILLEGAL_STATE',
    `${the(address)} is being relocated, or a node has yet to hear of the new partitions; try again in a moment`,
  ],
  'fewer-partitions': (wanted, count) => [
    'ILLEGAL_STATE',
    `The virtual host has ${count} partitions, and their number cannot be lowered to ${wanted}`,
  ],
  unstaged: () => ['INTERNAL', 'Redis did not stage the bodies that came with a call'],
  'no-host': () => ['NOT_FOUND', 'The virtual host has no data in Redis'],
  interrupted: (problem) => [
    'OUTCOME_UNKNOWN',
    `The store's script failed part of the way through, and what it had written stands: ${problem}`,
  ],
  internal: (problem) => ['INTERNAL', `The store's script failed: ${problem}`],
} satisfies Record<string, Explanation>;

const verdicts = new WeakSet<object>();

/** Whether an error is the store's last word. Any other says nothing of an earlier try with the same identity. */
export function isVerdict(error: unknown): boolean {
  return verdicts.has(error as object);
}

/** The error that a reply from the script stands for, if it is a refusal. */
export function refusalIn(result: unknown): PenstockError | undefined {
  if (typeof result !== 'object' || result === null || !('refused' in result)) return undefined;
  const { refused, subject = '', limit = 0 } = result as Refusal;
  const explain: Explanation = EXPLANATIONS[refused];
  const error = new PenstockError(...explain(subject, limit));
  if (refused !== 'undecided' && refused !== 'contested') verdicts.add(error);
  return error;
}

export function unlessRefused<Result>(result: Result): Result {
  const refusal = refusalIn(result);
  if (refusal) throw refusal;
  return result;
}
