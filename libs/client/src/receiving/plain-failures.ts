import { hasCode, ignore, isBrokerTrouble, messageOf, PenstockError, type Destination } from '#model';
import type { Link } from '../transport/link.js';
import type { Delivery } from './delivery.js';
import type { Reference, Settling } from './settler.js';

const LOCAL_ATTEMPTS = 4;
/** How long it rests after trouble of the broker's own, such as a full Redis. */
const REST_MS = 100;
const RATE_LIMITED_REST_MS = 5000;

export const rest = (ms = REST_MS): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

export function reportDropped(link: Link, as: 'discarded' | 'expired'): void {
  link.request('dropped', { as }).catch(ignore);
}

function reasonFor(attempts: number, { settlement, details: { reason } = {} }: Settling): string {
  if (settlement === 'dead-letter' && reason !== undefined) return reason;
  const why = attempts < LOCAL_ATTEMPTS ? 'it failed as its subscriber closed' : `gave up after ${attempts} attempts`;
  return reason ? `${why}: ${reason}` : why;
}

/** A plain subscriber has no mailbox to return a message to, so the client retries it, and at last hands it back. */
export class PlainFailures {
  private readonly attempts = new WeakMap<Reference, number>();

  constructor(
    private readonly link: Link,
    private readonly source: Destination,
    private readonly report: (error: PenstockError) => void,
  ) {}

  /** Counts the failure, unless it is for the broker's own trouble. Returns whether to try the message again. */
  note({ reference }: Delivery, { settlement }: Settling): boolean {
    const attempts = (this.attempts.get(reference) ?? 0) + (settlement === 'postpone' ? 0 : 1);
    this.attempts.set(reference, attempts);
    return settlement !== 'dead-letter' && attempts < LOCAL_ATTEMPTS;
  }

  /** Resolves once the broker has stored the message as a dead letter. It outwaits the broker's trouble and limits. */
  async handBack({ envelope, reference, state, message }: Delivery, settling: Settling): Promise<void> {
    const [link, source, attempts] = [this.link, this.source, this.attempts.get(reference) ?? 0];
    const details = {
      source: { kind: source.kind, name: source.name },
      deliveries: state.deliveryCount,
      attempts,
      reason: reasonFor(attempts, settling),
    };
    for (;;) {
      try {
        await link.insist((channel) => channel.handBack(details, envelope));
        return;
      } catch (cause) {
        const limited = hasCode(cause, 'RATE_LIMITED');
        if (link.endedWith || !(limited || isBrokerTrouble(cause))) throw this.dropped(message.id, cause);
        if (limited) this.report(cause);
        await rest(limited ? RATE_LIMITED_REST_MS : REST_MS);
      }
    }
  }

  private dropped(id: string, cause: unknown): PenstockError {
    reportDropped(this.link, 'discarded');
    const problem = `Dropped ${id}, which a plain subscriber could not handle and could not dead-letter`;
    return new PenstockError('LIMIT_EXCEEDED', `${problem}: ${messageOf(cause)}`, { cause });
  }
}
