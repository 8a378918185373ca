import { checkDestination, checkSize, checkValueCount, decodeEnvelope, encodeEnvelope } from '#model';
import { isQueue, PenstockError, type Destination } from '#model';
import { anonymousAddress } from '#store';
import { shortReason } from '../consuming/settlements.js';
import { filterOf, unnamedDeadLetterQueue } from '../consuming/subscriptions.js';
import { mailboxOptions, stamped } from '../producing/sending.js';
import type { Access } from '../security/access.js';
import { permitSource } from '../security/reading.js';

export interface HandedBack {
  /** What the subscriber subscribed to. */
  readonly source: Destination;
  readonly deliveries: number;
  readonly attempts: number;
  readonly reason: string;
}

/**
 * Dead-letters a message that a plain subscriber gives up on. The broker has no copy to check it against, so the dead
 * letter names the subscriber as its user, and has an origin to which no replay can send it.
 */
export async function deadLetterHandedBack(access: Access, given: HandedBack, encoded: Uint8Array): Promise<void> {
  const [{ host, user }, { source: destination, deliveries, attempts }] = [access, given];
  checkDestination(destination);
  if (isQueue(destination)) throw new PenstockError('INVALID_DESTINATION', 'Only a subscriber hands a message back');
  const filter = filterOf({ destination });
  permitSource(access, { destination });
  host.names.checkDestination(destination);

  const envelope = stamped(decodeEnvelope(encoded, host.settings.maxProperties), user);
  checkValueCount(envelope);
  const bytes = encodeEnvelope(envelope);
  // It is no larger than what the subscriber was sent, but for the name of its user.
  checkSize(envelope, bytes, Infinity);
  await host.store.deadLetter(
    filter.temporary ? undefined : filter.topic,
    unnamedDeadLetterQueue(filter),
    { priority: envelope.priority, options: mailboxOptions(envelope, undefined), envelope: bytes },
    { reason: shortReason(given.reason), origin: anonymousAddress(host.newId()), deliveries, attempts },
  );
}
