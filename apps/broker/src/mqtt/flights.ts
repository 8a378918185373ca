import type { IPubackPacket, IPubcompPacket, IPubrecPacket } from 'mqtt-packet';
import { deadLetterCopy, mailboxAddressOf, type Delivery, type Session, type SessionNotes } from '#engine';
import { hasCode, ignore } from '#model';
import type { ClientLink } from './client-link.js';
import type { Feed } from './feed.js';
import { Outgoing, type Terms } from './message-output.js';
import { protocolError, REASON } from './reasons.js';

/** The notes of the QoS 2 messages on their way to the client, by packet identifier. */
export const SENDING = 'sending:';
/** The largest prime below 65,536, so that neighbouring messages never get the same identifier. */
const IDENTIFIERS = 65_521;
const MOST_COPIED_BYTES = 8 * 1024 * 1024;

const idFrom = (number: number): number => (number % IDENTIFIERS) + 1;

/** A message for the client. */
export interface Parcel {
  message: Outgoing;
  readonly terms: Terms;
  readonly expiresAt: number;
  /** Absent for one that an earlier connection began to send, which has its `restored` instead. */
  readonly source?: { readonly feed: Feed; readonly delivery: Delivery };
  readonly restored?: { readonly id: number } & Omit<SendingNote, 'copy'>;
}

/** It has no `copy` once the client has said that it has the message. */
interface SendingNote {
  readonly order: number;
  /** The message's key in the session's own mailbox, if it came from there. */
  readonly key?: number | undefined;
  readonly copy?: Pick<Parcel, 'terms' | 'expiresAt'> & { readonly envelope: string };
}

interface Flight {
  readonly qos: number;
  readonly order: number;
  readonly source: Parcel['source'];
  copiedBytes: number;
  state: 'preparing' | 'sent' | 'released';
}

/**
 * The messages with QoS 1 and 2 that the client has not finished with. A lasting session takes a QoS 2 message out of
 * its mailbox and into its notes before it is sent, so no crash can give it to another client or another identifier.
 */
export class Flights {
  private readonly byId = new Map<number, Flight>();
  /** Identifiers from an earlier connection whose messages have yet to be sent again. */
  private readonly restoring = new Set<number>();
  private copiedBytes = 0;
  private order = 0;

  constructor(
    private readonly session: Session,
    private readonly link: ClientLink,
    private readonly window: number,
    private readonly landed: () => void,
  ) {}

  /** Repeats the releases of an earlier connection, and returns the messages that it must send again, in order. */
  restore(notes: ReadonlyMap<string, unknown>): Parcel[] {
    const found = [...notes].flatMap(([note, value]) =>
      note.startsWith(SENDING) ? { id: Number(note.slice(SENDING.length)), ...(value as SendingNote) } : [],
    );
    return found
      .sort((a, b) => a.order - b.order)
      .flatMap(({ id, order, key, copy }) => {
        this.order = order;
        if (copy) this.restoring.add(id);
        if (copy)
          return { ...copy, message: new Outgoing(Buffer.from(copy.envelope, 'base64')), restored: { id, order, key } };
        this.byId.set(id, { qos: 2, order, source: undefined, copiedBytes: 0, state: 'released' });
        this.link.send({ cmd: 'pubrel', messageId: id, reasonCode: REASON.success });
        return [];
      });
  }

  /** Whether an earlier connection may have sent a QoS 1 message before a restored one. */
  wentBefore({ source, terms }: Parcel, { restored }: Parcel): boolean {
    if (!source || source.feed.isShared || terms.qos !== 1) return false;
    const { deliveryCount, ref } = source.delivery;
    // One that would take a restored message's identifier cannot have been sent.
    return deliveryCount > 1 && ref.key < (restored?.key ?? 0) && !this.restoring.has(idFrom(ref.key));
  }

  /**
   * The identifier for a message, or nothing while it must wait. In a lasting session it follows from the message, so
   * one with QoS 1 is sent again under the same identifier with nothing stored for it.
   */
  idFor({ source, restored }: Parcel): number | undefined {
    if (this.byId.size >= this.window || this.copiedBytes > MOST_COPIED_BYTES) return undefined;
    if (!source) return restored?.id;
    if (!this.session.notes) while (this.byId.has(idFrom(this.order))) this.order++;
    const id = idFrom(this.session.notes ? source.delivery.ref.key : this.order);
    return this.byId.has(id) ? undefined : id;
  }

  /** Returns what must be stored before the message is sent, if anything. That resolves with whether it is to be sent. */
  begin(id: number, parcel: Parcel): Promise<boolean> | undefined {
    const { terms, source, restored, message } = parcel;
    const notes = terms.qos === 2 ? this.session.notes : undefined;
    const copiedBytes = notes ? message.bytes.length : 0;
    const order = restored?.order ?? ++this.order;
    this.restoring.delete(id);
    this.byId.set(id, { qos: terms.qos, order, source, copiedBytes, state: 'preparing' });
    this.copiedBytes += copiedBytes;
    return notes && source && this.takeOver(notes, id, order, parcel, source);
  }

  sent(id: number): void {
    (this.byId.get(id) as Flight).state = 'sent';
  }

  /**
   * Dead-letters a message from an earlier connection that this one cannot take. Its note is the only copy, so that
   * and its identifier are kept until the dead letter is stored.
   */
  async giveUp(id: number, parcel: Parcel, reason: string): Promise<void> {
    const { session } = this;
    void this.begin(id, parcel);
    const from = parcel.restored?.key === undefined ? undefined : mailboxAddressOf(session);
    await deadLetterCopy(session.connection.host, parcel.message.bytes, reason, from);
    this.land(id, this.byId.get(id) as Flight);
  }

  /** The deliveries of a feed that the client may yet acknowledge. */
  deliveriesOf(feed: Feed): Delivery[] {
    return [...this.byId.values()].flatMap(({ source }) => (source?.feed === feed ? source.delivery : []));
  }

  onAnswer({ cmd, messageId: id = 0, reasonCode = 0 }: IPubackPacket | IPubrecPacket | IPubcompPacket): void {
    const flight = this.byId.get(id);
    if (!flight || flight.state === 'preparing') {
      const isUnknown = cmd === 'pubrec' && reasonCode < REASON.unspecified && !flight && !this.restoring.has(id);
      if (isUnknown) this.link.send({ cmd: 'pubrel', messageId: id, reasonCode: REASON.unknownPacketId });
    } else if ((cmd === 'puback') !== (flight.qos === 1) || (cmd === 'pubcomp' && flight.state === 'sent')) {
      throw protocolError(`A ${cmd.toUpperCase()} does not answer the message ${id}, which has QoS ${flight.qos}`);
    } else if (cmd !== 'pubrec' || reasonCode >= REASON.unspecified) {
      this.land(id, flight);
    } else if (flight.state === 'sent') {
      this.release(id, flight);
    }
  }

  /** A QoS 2 message may not go to a second client when its session ends, so it is kept as a dead letter. */
  onSessionEnd(): void {
    if (this.session.notes) return;
    const settlement = { kind: 'dead-letter', reason: 'its MQTT session ended while it was being sent' } as const;
    for (const { qos, state, source } of this.byId.values()) {
      if (qos < 2 || state !== 'sent' || !source?.feed.isShared) continue;
      source.feed.consumer.settle([source.delivery], settlement).catch(ignore);
    }
  }

  private async takeOver(
    notes: SessionNotes,
    id: number,
    order: number,
    { message, terms, expiresAt }: Parcel,
    { feed, delivery }: NonNullable<Parcel['source']>,
  ): Promise<boolean> {
    const copy = { envelope: Buffer.from(message.bytes).toString('base64'), terms, expiresAt };
    const key = feed.isShared ? undefined : delivery.ref.key;
    const step = notes.step(SENDING + id, { order, key, copy } satisfies SendingNote);
    await step.noted;
    try {
      await step.run((sequenced) => {
        const transaction = this.session.connection.transaction();
        transaction.acknowledge(feed.consumer, [delivery]);
        return transaction.commit(sequenced);
      });
      return true;
    } catch (error) {
      if (!hasCode((error as Error).cause, 'STALE_DELIVERY')) throw error;
      this.land(id, this.byId.get(id) as Flight);
      return false;
    }
  }

  /** After its release the client would take the same message for a new one, so the store must know first. */
  private release(id: number, flight: Flight): void {
    const { source, order } = flight;
    this.copiedBytes -= flight.copiedBytes;
    [flight.state, flight.copiedBytes] = ['released', 0];
    const stored = this.session.notes?.set(SENDING + id, { order }) ?? source?.feed.acknowledge([source.delivery]);
    stored?.then(() => this.link.send({ cmd: 'pubrel', messageId: id, reasonCode: REASON.success }), this.link.fail);
  }

  private land(id: number, { qos, source, state, copiedBytes }: Flight): void {
    const notes = qos === 2 ? this.session.notes : undefined;
    this.byId.delete(id);
    this.copiedBytes -= copiedBytes;
    void notes?.remove(SENDING + id);
    source?.feed.finish(notes || state === 'released' ? undefined : source.delivery);
    this.landed();
  }
}
