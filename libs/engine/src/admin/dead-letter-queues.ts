import { DEAD_LETTER_PREFIX } from '#model';
import type { MailboxInfo, SettingsRule } from '#store';

export function hasDeadLetterName(address: string): boolean {
  return address.startsWith(`queue:${DEAD_LETTER_PREFIX}`);
}

/** The addresses of the queues that are named `DLQ.*`, or that a setting sends dead or expired messages to. */
export function deadLetterQueues(mailboxes: readonly MailboxInfo[], rules: readonly SettingsRule[]): Set<string> {
  const found = new Set(mailboxes.map(({ address }) => address).filter(hasDeadLetterName));
  for (const { settings } of [...mailboxes, ...rules]) {
    for (const name of [settings.deadLetterQueue, settings.expiryQueue]) if (name) found.add(`queue:${name}`);
  }
  return found;
}
