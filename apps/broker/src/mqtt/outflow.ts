import type { Delivery, Session } from '#engine';
import { Fifo } from '#model';
import type { ClientLink } from './client-link.js';
import type { Feed, FeedOwner } from './feed.js';
import { Flights, type Parcel } from './flights.js';
import { InOrder } from './in-order.js';
import { Outgoing, type Terms } from './message-output.js';

/** Past this much that waits for the client's acknowledgements, its consumers are given nothing more. */
const MOST_WAITING_BYTES = 1024 * 1024;
const PARCEL_BYTES = 500;
const NO_EXPIRY = { secondsLeft: undefined };

type Source = NonNullable<Parcel['source']>;

const weightOf = ({ message }: Parcel): number => message.bytes.length + PARCEL_BYTES;

/** Sends a client the messages of all its consumers in order, as fast as its Receive Maximum and its socket allow. */
export class Outflow implements FeedOwner {
  readonly flights: Flights;
  readonly fail: (error: unknown) => void;
  private readonly waiting = new Fifo<Parcel>();
  private readonly writes = new InOrder();
  private waitingBytes = 0;
  private socketCongested = false;
  private stopped = false;
  private hasWarned = false;

  constructor(
    private readonly session: Session,
    private readonly link: ClientLink,
    readonly window: number,
  ) {
    this.fail = link.fail;
    this.flights = new Flights(session, link, window, () => this.pump());
  }

  /** Takes up what an earlier connection left unfinished. If that includes messages, all wait for `resend`. */
  restore(notes: ReadonlyMap<string, unknown>): boolean {
    for (const parcel of this.flights.restore(notes)) this.keepWaiting(parcel);
    return this.waiting.length > 0;
  }

  /** Sends what waits, with the messages that an earlier connection sent in the order in which it did. */
  resend(): void {
    const { waiting, flights } = this;
    const repeats = waiting
      .remove(({ restored }) => restored !== undefined)
      .flatMap((parcel) => [...waiting.remove((other) => flights.wentBefore(other, parcel)), parcel]);
    for (const parcel of [...repeats, ...waiting.remove()]) waiting.push(parcel);
    this.pump();
  }

  add(feed: Feed, delivery: Delivery, message: Outgoing, terms: Terms): void {
    const { expiresAt } = delivery;
    if (terms.qos > 0 || expiresAt !== 0 || this.waiting.length > 0 || !this.writes.idle || this.stopped) {
      return this.enqueue({ message, terms, expiresAt, source: { feed, delivery } });
    }
    const packet = message.packet(this.link.version, terms, NO_EXPIRY);
    if (packet.length > this.link.maxPacketBytes) return this.passOver({ feed, delivery }, packet);
    this.link.write(packet);
    feed.finish(delivery);
  }

  setSocketCongested(congested: boolean): void {
    this.socketCongested = congested;
    this.regulate();
  }

  /** No more messages are begun. */
  stop(): void {
    this.stopped = true;
    this.regulate();
  }

  private enqueue(parcel: Parcel): void {
    if (this.stopped || (this.waiting.length === 0 && this.begin(parcel))) return;
    // The copy pins no larger buffer.
    parcel.message = new Outgoing(Buffer.from(parcel.message.bytes));
    this.keepWaiting(parcel);
  }

  private keepWaiting(parcel: Parcel): void {
    this.waiting.push(parcel);
    this.waitingBytes += weightOf(parcel);
    this.regulate();
  }

  private pump(): void {
    if (this.waiting.length === 0) return;
    for (let parcel; !this.stopped && (parcel = this.waiting.peek()) && this.begin(parcel); this.waiting.shift()) {
      this.waitingBytes -= weightOf(parcel);
    }
    this.regulate();
  }

  /** Returns false where the message must wait. */
  private begin(parcel: Parcel): boolean {
    const { flights, link } = this;
    const { message, terms, expiresAt, source, restored } = parcel;
    if (source && !source.feed.holds(source.delivery)) {
      source.feed.finish();
      return true;
    }
    const leftMs = expiresAt && expiresAt - this.session.connection.host.now();
    if (leftMs < 0 && source) {
      this.expire(source);
      return true;
    }
    const id = terms.qos === 0 ? 0 : flights.idFor(parcel);
    if (id === undefined) return false;

    // A lasting session's QoS 2 message leaves its mailbox before it is sent, so one that is still there never was.
    const mayHaveBeenSent = terms.qos === 1 || (terms.qos === 2 && !this.session.notes);
    const dup = restored !== undefined || (mayHaveBeenSent && (source?.delivery.deliveryCount ?? 1) > 1);
    const secondsLeft = expiresAt ? Math.max(Math.ceil(leftMs / 1000), 0) : undefined;
    const packet = message.packet(link.version, terms, { id, dup, secondsLeft });
    if (packet.length > link.maxPacketBytes) {
      if (source) this.passOver(source, packet);
      else flights.giveUp(id, parcel, this.tooLarge(packet)).catch(link.fail);
      return true;
    }
    const write = (): void => {
      link.write(packet);
      if (id) flights.sent(id);
      else source?.feed.finish(source.delivery);
    };
    const stored = id ? flights.begin(id, parcel) : undefined;
    if (stored) this.writes.add(stored, (taken) => taken && write(), link.fail);
    else this.writes.after(write);
    return true;
  }

  /** The store expires a message that comes back late, and moves it to its expiry queue if it has one. */
  private expire({ feed, delivery }: Source): void {
    if (feed.consumer.presettled) this.count('expired');
    else feed.giveBack(delivery, { kind: 'release' });
  }

  /** MQTT has the client carry on without a message that is too large for it. A stored one must not be lost by that. */
  private passOver({ feed, delivery }: Source, packet: Buffer): void {
    const { access, clientId } = this.session.connection;
    const reason = this.tooLarge(packet);
    if (!this.hasWarned) access.security.logger.warn({ clientId }, `A message was not sent: ${reason}`);
    this.hasWarned = true;
    if (feed.consumer.presettled) this.count('discarded');
    else feed.giveBack(delivery, { kind: 'undeliverable', reason });
  }

  private tooLarge({ length }: Buffer): string {
    return `its packet has ${length} bytes, over an MQTT client's Maximum Packet Size of ${this.link.maxPacketBytes}`;
  }

  private count(event: 'discarded' | 'expired'): void {
    this.session.connection.host.store.countDropped(event, 1);
  }

  private regulate(): void {
    const congested = this.stopped || this.socketCongested || this.waitingBytes > MOST_WAITING_BYTES;
    this.session.connection.setCongested(congested);
  }
}
