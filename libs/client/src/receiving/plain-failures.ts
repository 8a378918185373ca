// A plain subscriber has no mailbox to return a message to, so the client retries it, and at last hands it back.
import { ignore, messageOf, PenstockError, type Destination } from '#model';
import type { Link } from '../transport/link.js';
import type { Delivery } from './delivery.js';
import type { Settling } from './settler.js';

const LOCAL_DELIVERIES = 4;

export function mayRetry({ state }: Delivery, { settlement }: Settling): boolean {
  return settlement !== 'dead-letter' && state.deliveryCount < LOCAL_DELIVERIES;
}

export function reportDropped(link: Link, as: 'discarded' | 'expired'): void {
  link.request('dropped', { as }).catch(ignore);
}

function reasonFor(deliveries: number, { settlement, details: { reason } = {} }: Settling): string {
  if (settlement === 'dead-letter' && reason !== undefined) return reason;
  return `gave up after ${deliveries} ${deliveries === 1 ? 'attempt' : 'attempts'}${reason ? `: ${reason}` : ''}`;
}

/** Resolves once the broker has stored the message as a dead letter. */
export async function handBack(link: Link, source: Destination, delivery: Delivery, settling: Settling): Promise<void> {
  const { envelope, state, message } = delivery;
  const { deliveryCount: deliveries } = state;
  const details = {
    source: { kind: source.kind, name: source.name },
    deliveries,
    reason: reasonFor(deliveries, settling),
  };
  try {
    await link.insist((channel) => channel.handBack(details, envelope));
  } catch (cause) {
    reportDropped(link, 'discarded');
    const problem = `Dropped ${message.id}, which a plain subscriber could not handle and could not dead-letter`;
    throw new PenstockError('LIMIT_EXCEEDED', `${problem}: ${messageOf(cause)}`, { cause });
  }
}
