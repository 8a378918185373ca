import { createHash } from 'node:crypto';
import { deferred, ignore, PenstockError, quoted, randomToken, type MailboxName, type Receipt } from '#model';
import { addressOf, nameAt, readRef, writeRef, type Acknowledgement, type Held } from '#store';
import { MailboxConsumer } from '../consuming/mailbox-consumer.js';
import { namedSelector } from '../consuming/selector-scan.js';
import type { Access } from '../security/access.js';
import { permitMailbox, recheckMailbox } from '../security/reading.js';
import { prepareSend, receiptFor } from '../producing/sending.js';
import { returnOutcome } from '../consuming/settlements.js';
import type { Connection } from './connection.js';
import { checkWeight, transactionTooLarge } from './transaction.js';
import type { Delivery, SendRequest, Settlement } from '../contracts/types.js';
import type { VirtualHost } from '../host/virtual-host.js';

/** Only consumers with this prefix can be named by a lease, and the rest of their id is a secret. */
const HOLDER_PREFIX = 'lease-';
const RESPONSE_BYTES = 8 * 1024 * 1024;
const LEASE = /^([\w-]{16}) (\S+ \d+) (.+)$/s;

export interface ReceiveOptions {
  readonly max: number;
  readonly waitMs: number;
  /** With none, the messages are acknowledged before they are returned. */
  readonly leaseMs: number | undefined;
  readonly selector?: string | undefined;
  /** Ends the wait early. */
  readonly signal: AbortSignal;
}

export interface LeasedMessage {
  readonly delivery: Delivery;
  readonly envelope: Uint8Array;
  readonly lease: string | undefined;
}

interface LeaseHolding extends Acknowledgement {
  readonly deliveries: (Held & { readonly lease: string })[];
}

/** The id includes the user, so a lease that another user presents matches no consumer and counts as stale. */
function consumerId(holder: string, user: string | undefined): string {
  const owner = user === undefined ? '' : createHash('sha256').update(user).digest('base64url').slice(0, 16);
  return HOLDER_PREFIX + holder + owner;
}

function writeLease(holder: string, { ref }: Held, address: string): string {
  return Buffer.from(`${holder} ${writeRef(ref)} ${address}`).toString('base64url');
}

/** Groups leases by their holder, and drops repeats, however they are spelled. */
function readLeases(leases: readonly string[], access: Access): LeaseHolding[] {
  const holdings = new Map<string, LeaseHolding>();
  const named = new Set<string>();
  for (const lease of leases) {
    const [, holder, written = '', address = ''] = LEASE.exec(Buffer.from(lease, 'base64url').toString()) ?? [];
    const ref = readRef(written);
    if (!holder || !ref)
      throw new PenstockError('INVALID_ARGUMENT', `${quoted(lease)} is not a lease; pass it as it was received`);
    const key = `${holder} ${address}`;
    const delivery = `${writeRef(ref)} ${key}`;
    if (named.has(delivery)) continue;
    named.add(delivery);
    if (!holdings.has(key)) recheckMailbox(access, nameAt(address) as MailboxName, 'receive');
    const holding = holdings.get(key) ?? { address, consumer: consumerId(holder, access.user), deliveries: [] };
    holding.deliveries.push({ ref, lease });
    holdings.set(key, holding);
  }
  return [...holdings.values()];
}

/** Messaging without a connection. A lease lives in the store, so any node can settle it. */
export class Leases {
  private readonly host: VirtualHost;

  constructor(
    private readonly access: Access,
    /** The node's own connection, which holds the consumers while they wait. */
    private readonly own: Connection,
  ) {
    this.host = access.host;
  }

  /** Resolves once the message is stored. */
  async send(request: SendRequest): Promise<Receipt> {
    return receiptFor(request.envelope.id, await this.host.store.send(prepareSend(this.access, this.own, request)));
  }

  /** For as long as it waits, it is a consumer of the mailbox, and gets its share of the messages as the others do. */
  async receive(mailbox: MailboxName, options: ReceiveOptions): Promise<LeasedMessage[]> {
    const { leaseMs, max, waitMs, signal } = options;
    const { access, own } = this;
    const { store } = this.host;
    await permitMailbox(access, mailbox, 'receive');
    // Under a mount, only a provider's queue can be received from.
    if (mailbox.kind === 'queue') {
      this.host.catalog.mounts.resolve({ destination: mailbox, selector: options.selector });
      this.host.names.checkDestination(mailbox);
    }
    const [address, holder, selector] = [addressOf(mailbox), randomToken(12), namedSelector(options.selector)];
    const record = {
      id: consumerId(holder, access.user),
      connection: own.id,
      leaseMs,
      preAcknowledged: leaseMs === undefined || undefined,
      selective: selector && options.selector,
    };
    const startedAt = performance.now();
    const messages: LeasedMessage[] = [];
    const enough = deferred();
    enough.promise.catch(ignore);
    const deliver = (delivery: Delivery, envelope: Uint8Array): void => {
      messages.push({ delivery, envelope, lease: leaseMs ? writeLease(holder, delivery, address) : undefined });
      enough.resolve();
    };
    const consumer = new MailboxConsumer(own, address, record, { deliver, ended: enough.reject }, selector);
    const stopWaiting = (): void => enough.resolve();
    const timer = setTimeout(stopWaiting, signal.aborted ? 0 : waitMs);
    signal.addEventListener('abort', stopWaiting);
    const stopWatching = access.watch(() => {
      try {
        recheckMailbox(access, mailbox, 'receive');
      } catch (error) {
        // Messages that have arrived were allowed at the time. They are still returned, since under pre-acknowledge
        // they would otherwise be lost.
        if (messages.length > 0) return;
        consumer.close('unseen').catch(ignore);
        enough.reject(error);
      }
    });
    try {
      const attached = store.consumers.attach(address, record, own.opening.generation).then((answer) => {
        consumer.onAttached(answer);
        return typeof answer === 'object' ? consumer.drain() : undefined;
      });
      consumer.flow({ messages: max, bytes: RESPONSE_BYTES, taken: 0 });
      await Promise.all([attached, consumer.drain(), enough.promise]);
    } finally {
      clearTimeout(timer);
      stopWatching();
      signal.removeEventListener('abort', stopWaiting);
      // The received messages are returned even if Redis has just become unavailable. The detach is then sent once it
      // is back.
      await consumer.finishDelivering().catch(ignore);
      consumer.discard();
    }
    const mayHaveLapsed = leaseMs !== undefined && performance.now() - startedAt > leaseMs;
    return mayHaveLapsed ? this.stillLeased(messages, leaseMs) : messages;
  }

  /** Resolves with the leases that had lapsed or were already settled. The others are settled. */
  settle(leases: readonly string[], settlement: Settlement): Promise<string[]> {
    const outcome = returnOutcome(settlement);
    return this.forEachHolder(leases, ({ address, consumer, deliveries }) =>
      this.host.store.consumers.settle(address, consumer, deliveries, outcome),
    );
  }

  /** Makes the leases end `leaseMs` from now. Resolves as `settle` does. */
  extend(leases: readonly string[], leaseMs: number): Promise<string[]> {
    return this.forEachHolder(leases, ({ address, consumer, deliveries }) =>
      this.host.store.consumers.extendLeases(address, consumer, deliveries, leaseMs),
    );
  }

  /** Sends the messages and acknowledges the leases, all or not at all. */
  async commit(requests: readonly SendRequest[], leases: readonly string[] = []): Promise<Receipt[]> {
    const { host, access } = this;
    const sends = requests.map((request) => prepareSend(access, this.own, request));
    const bytes = sends.reduce((sum, send) => sum + send.envelope.length, 0);
    if (
      sends.length + leases.length > host.settings.maxTransactionMessages ||
      bytes > host.settings.maxTransactionBytes
    ) {
      throw transactionTooLarge(host.settings);
    }
    checkWeight(sends, host);
    const outcomes = await host.store.commit(this.own.id, sends, readLeases(leases, access));
    return outcomes.map((outcome, index) => receiptFor(requests[index]?.envelope.id ?? '', outcome));
  }

  /** This node may have been paused for longer than the leases last, and another consumer may have had the messages. */
  private async stillLeased(messages: readonly LeasedMessage[], leaseMs: number): Promise<LeasedMessage[]> {
    const leases = messages.flatMap(({ lease }) => lease ?? []);
    const lapsed = new Set<string | undefined>(await this.extend(leases, leaseMs));
    return messages.filter(({ lease }) => !lapsed.has(lease));
  }

  private async forEachHolder(
    leases: readonly string[],
    act: (holding: LeaseHolding) => Promise<LeaseHolding['deliveries']>,
  ): Promise<string[]> {
    const stale = await Promise.all(readLeases(leases, this.access).map(act));
    return stale.flat().map(({ lease }) => lease);
  }
}
