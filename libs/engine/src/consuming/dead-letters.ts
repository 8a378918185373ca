import { DEAD_LETTER_PREFIX, decodeEnvelope, encodeEnvelope, hasCode, type Destination, type Envelope } from '#model';
import { addressOf, anonymousAddress, nameAt, type MailboxInfo } from '#store';
import type { VirtualHost } from '../host/virtual-host.js';
import { mailboxOptions } from '../producing/sending.js';
import { shortReason } from './settlements.js';
import { unnamedDeadLetterQueue } from './subscriptions.js';

/** Where a mailbox sends what it gives up on. */
export function deadLetterQueueOf({ address, settings, definition }: MailboxInfo): string {
  const { kind, name } = nameAt(address);
  const usual = definition?.deadLetterQueue ?? DEAD_LETTER_PREFIX + (kind === 'temporary-queue' ? 'temporary' : name);
  return settings.deadLetterQueue ?? usual;
}

function usualQueueFor({ kind, name }: Destination): string {
  if (kind === 'queue') return DEAD_LETTER_PREFIX + name;
  return unnamedDeadLetterQueue({ topic: name, temporary: kind !== 'topic' || undefined });
}

/**
 * The message counts as coming from the mailbox at `from`, or else from its destination, and can be replayed if that
 * mailbox exists.
 */
async function deadLetter(
  host: VirtualHost,
  envelope: Envelope,
  reason: string,
  { from, wasStored }: { readonly from?: string | undefined; readonly wasStored: boolean },
): Promise<void> {
  const { destination, priority } = envelope;
  const mailbox = await host.reader.describe(from ?? addressOf(destination)).catch((error: unknown) => {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
  });
  await host.store.deadLetter(
    !mailbox && destination.kind === 'topic' ? destination.name : undefined,
    mailbox ? deadLetterQueueOf(mailbox) : usualQueueFor(destination),
    { priority, options: mailboxOptions(envelope, undefined), envelope: encodeEnvelope(envelope), wasStored },
    {
      reason: shortReason(reason),
      origin: mailbox?.address ?? anonymousAddress(host.newId()),
      deliveries: 0,
      attempts: 0,
    },
  );
}

/** For a message that was never stored. It needs room as a send does, and a repeat is not stored again. */
export function deadLetterRefused(host: VirtualHost, envelope: Envelope, reason: string): Promise<void> {
  return deadLetter(host, envelope, reason, { wasStored: false });
}

/** For a message that has left its mailbox. Like any dead letter from a mailbox, it is taken even by a full Redis. */
export function deadLetterCopy(host: VirtualHost, bytes: Uint8Array, reason: string, from?: string): Promise<void> {
  return deadLetter(host, decodeEnvelope(bytes), reason, { from, wasStored: true });
}
