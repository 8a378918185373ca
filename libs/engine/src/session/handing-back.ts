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
 * letter names the subscriber as its user, and has an origin to which no replay can send it. Resolves with false
 * where another of the user's subscribers has handed it back already.
 */
async function deadLetter(access: Access, given: HandedBack, encoded: Uint8Array): Promise<boolean> {
  const [{ host, user }, { source: destination, deliveries, attempts }] = [access, given];
  checkDestination(destination);
  if (isQueue(destination)) throw new PenstockError('INVALID_DESTINATION', 'Only a subscriber hands a message back');
  const filter = filterOf({ destination });
  permitSource(access, { destination });
  host.names.checkDestination(destination);

  const envelope = stamped(decodeEnvelope(encoded, host.settings.maxProperties), user);
  checkValueCount(envelope);
  const bytes = encodeEnvelope(envelope);
  // The name of its user may take a message of the largest size over the limit. `HandBacks` bounds the bytes.
  checkSize(envelope, bytes, Infinity);
  const stored = await host.store.deadLetter(
    filter.temporary ? undefined : filter.topic,
    unnamedDeadLetterQueue(filter),
    { priority: envelope.priority, options: mailboxOptions(envelope, undefined), envelope: bytes },
    { reason: shortReason(given.reason), origin: anonymousAddress(host.newId()), deliveries, attempts },
  );
  return stored > 0;
}

/**
 * The hand-backs of one socket. A user who may only read must not be able to fill Redis, so a socket hands back what it
 * was sent. What came on an earlier socket, of which this node knows nothing, has an hourly allowance for each user.
 */
export class HandBacks {
  private returnableBytes = 0;

  constructor(private readonly access: Access) {}

  /** Notes that a message of this size has gone out presettled. */
  sent(bytes: number): void {
    this.returnableBytes += bytes;
  }

  async take(given: HandedBack, envelope: Uint8Array): Promise<void> {
    const refund = this.charge(envelope.length);
    let stored = false;
    try {
      stored = await deadLetter(this.access, given, envelope);
    } finally {
      if (!stored) refund();
    }
  }

  private charge(bytes: number): () => void {
    if (bytes <= this.returnableBytes) {
      this.returnableBytes -= bytes;
      return () => this.sent(bytes);
    }
    const { security, user = '' } = this.access;
    if (!security.carriedOver.isAtLimit(user)) return security.carriedOver.count(user, bytes);
    const problem = 'This user has handed back too many messages from earlier connections; try again within the hour';
    throw new PenstockError('RATE_LIMITED', problem);
  }
}
