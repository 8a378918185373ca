import { setTimeout as sleep } from 'node:timers/promises';
import { PenstockError } from '#model';
import type { ReturnOutcome } from '#store';
import { checkWait } from '../producing/sending.js';
import type { Delivery, Settlement } from '../contracts/types.js';

const LONGEST_REASON = 1000;
const REST_MS = 100;

export const shortReason = (reason: string): string => reason.slice(0, LONGEST_REASON);

export function staleDelivery(): PenstockError {
  return new PenstockError('STALE_DELIVERY', 'The message is no longer held; it was or will be delivered again');
}

/** Holds back the answer to a consumer that postpones a message again, so that no redelivery policy can make it spin. */
export async function restAfterPostponing(deliveries: readonly Delivery[]): Promise<void> {
  if (deliveries.some(({ deliveryCount }) => deliveryCount > 1)) await sleep(REST_MS);
}

/** How the store is to return the messages; nothing for an acknowledgement. */
export function returnOutcome(settlement: Settlement): ReturnOutcome | undefined {
  const { recall, avoid, notes } = settlement;
  switch (settlement.kind) {
    case 'acknowledge':
      return undefined;
    case 'release':
      return { recall, avoid, notes };
    case 'requeue':
      return { recall, avoid, notes, seen: true };
    case 'postpone':
      return { recall, avoid, notes, seen: true, postpone: true };
    case 'retry': {
      const { delayMs, reason } = settlement;
      checkWait('delayMs', delayMs);
      return { recall, avoid, notes, seen: true, attempt: true, delayMs, reason: reason && shortReason(reason) };
    }
    case 'undeliverable':
      return { recall, avoid: true, deadLetterIfAllAvoid: shortReason(settlement.reason) };
    case 'dead-letter':
      return { recall, seen: true, attempt: true, deadLetter: shortReason(settlement.reason) };
  }
}
