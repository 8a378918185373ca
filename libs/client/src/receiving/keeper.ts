import { PenstockError, utf8Bytes, type KeptDeliveries, type Welcome } from '#model';
import type { Channel } from '../transport/channel.js';
import { Chain } from './chain.js';
import { taken, type Delivery } from './delivery.js';
import type { Reference, Settler, Unanswered } from './settler.js';

/** The connection's consumers, as the keeper sees them. */
interface Holders {
  /** All that the application has been given and has not settled. */
  held(): Delivery[];
  newHandle(): number;
}

interface Listed {
  readonly settler: Settler;
  readonly references: readonly Reference[];
  readonly entry: KeptDeliveries;
}

/** What the request `open` takes besides its list, at most, in bytes. */
const OPEN_OVERHEAD = 256;

const sizeOf = (value: unknown): number => utf8Bytes(JSON.stringify(value)).length + 1;

/** Carries the messages that the application holds, and settlements with no answer, from one channel to the next. */
export class Keeper {
  /** Oldest first. It has only those that can be repeated on another channel. */
  readonly unanswered = new Chain<Unanswered>();
  private listed: Listed[] = [];
  private resuming = new Set<Settler>();
  private lost: { readonly since: number; readonly error: PenstockError } | undefined;

  constructor(private readonly holders: Holders) {}

  get keepsAny(): boolean {
    return this.unanswered.size > 0 || this.keepable().length > 0;
  }

  /** Messages that need no settling do not count. */
  canKeepAll({ maxKept }: Welcome): boolean {
    const held = this.holders.held().filter(({ holder }) => !holder.presettled);
    return held.length === 0 || (held.length <= maxKept && held.every(({ settler }) => settler.holder !== undefined));
  }

  /** The list for the request `open`, whose other parameters are `params`. What does not fit goes back. */
  list({ maxKept, maxLoginBytes }: Welcome, params: object): KeptDeliveries[] {
    const wanted: [Settler, Reference][] = this.keepable().map(({ settler, reference }) => [settler, reference]);
    for (const { settler, references } of this.unanswered) for (const each of references) wanted.push([settler, each]);
    const bySettler = new Map<Settler, Listed & { references: Reference[]; entry: { deliveries: number[] } }>();
    let room = maxLoginBytes - OPEN_OVERHEAD - sizeOf(params);
    for (const [settler, reference] of wanted.slice(0, maxKept)) {
      const known = bySettler.get(settler);
      const listed = known ?? { settler, references: [] as Reference[], entry: this.entryFor(settler) };
      const numbers = [reference.tag, reference.key, reference.token];
      room -= sizeOf(numbers) + (known ? 0 : sizeOf(listed.entry));
      if (room < 0) break;
      listed.references.push(reference);
      listed.entry.deliveries.push(...numbers);
      bySettler.set(settler, listed);
    }
    this.listed = [...bySettler.values()];
    return this.listed.map(({ entry }) => entry);
  }

  onLost(error: PenstockError): void {
    this.lost ??= { since: Date.now(), error };
  }

  /** Takes the new node's answer to the list. Settlements go on waiting until `resume`. */
  onOpened({ kept = [] }: Welcome): void {
    const survivors = new Set<Reference>();
    this.resuming = new Set();
    for (const [index, { settler, references, entry }] of this.listed.splice(0).entries()) {
      const { holder, stale } = kept[index] ?? {};
      if (holder === undefined) continue;
      const staleTags = new Set(stale);
      for (const reference of references) if (!staleTags.has(reference.tag)) survivors.add(reference);
      [settler.channel, settler.consumer, settler.holder] = [undefined, entry.consumer, holder];
      this.resuming.add(settler);
    }
    this.keepOnly(survivors);
  }

  /** To be called once the sends are repeated, so that no acknowledgement overtakes a send that was made before it. */
  resume(channel: Channel): void {
    for (const settler of this.resuming) settler.channel = channel;
    this.resuming.clear();
    for (const each of this.unanswered) each.settler.write(each);
  }

  /** By then the broker has long given the messages to others, and the application should know. */
  giveUpAfter(patienceMs: number): void {
    if (this.lost && Date.now() - this.lost.since >= patienceMs) this.keepOnly(new Set());
  }

  fail(error: PenstockError): void {
    for (const each of this.unanswered) each.settler.finish(each, error);
  }

  private keepable(): Delivery[] {
    return this.holders.held().filter(({ settler }) => settler.holder !== undefined);
  }

  private entryFor({ source, holder = '' }: Settler): KeptDeliveries & { deliveries: number[] } {
    const { destination, subscription } = source;
    return { consumer: this.holders.newHandle(), source: { destination, subscription }, holder, deliveries: [] };
  }

  private keepOnly(survivors: ReadonlySet<Reference>): void {
    const stale = taken('the connection was lost', this.lost?.error);
    for (const delivery of this.keepable())
      if (!survivors.has(delivery.reference)) delivery.holder.revoke([delivery], stale);
    for (const each of this.unanswered) {
      const left = each.references.filter((reference) => survivors.has(reference));
      if (left.length > 0 && left.length === each.references.length) continue;
      // A settlement that was written may be the very reason why its messages are gone.
      const error = each.written ? undecided(this.lost?.error) : stale;
      each.references = left;
      if (left.length === 0) each.settler.finish(each, error);
      else each.stored.reject(error);
    }
    this.lost = undefined;
  }
}

function undecided(cause: PenstockError | undefined): PenstockError {
  const message = 'The connection was lost before the answer came, so the message may or may not be settled';
  return new PenstockError('CONNECTION_LOST', message, { cause });
}
