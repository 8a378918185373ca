import type { IPublishPacket } from 'mqtt-packet';
import { hasPathWildcard, type SendRequest, type Session } from '#engine';
import type { Receipt } from '#model';
import type { ClientLink } from './client-link.js';
import { InOrder } from './in-order.js';
import { sendRequestOf } from './message-input.js';
import type { UserProperty } from './packet-check.js';
import { plainPuback } from './plain-packets.js';
import { MqttError, protocolError, publishRefusal, REASON } from './reasons.js';

export const MOST_ALIASES = 100;
/** The notes of the QoS 2 messages that are stored and not yet released, by packet identifier. */
export const RECEIVED = 'received:';

const STORED_EARLIER: Promise<Stored> = Promise.resolve({ matched: 1 });

type Stored = Pick<Receipt, 'matched'>;

/** The work that a packet started, and what the client is told once that is stored. */
export interface Effect<Result = unknown> {
  readonly work: Promise<Result>;
  done?(result: Result): void;
  /** Without it, a failure ends the connection. */
  failed?(error: unknown): void;
}

/** A client's publishes. A QoS 2 message is stored as it comes, and its identifier is remembered until its release. */
export class Inflow {
  private readonly received = new Map<number, Promise<Stored>>();
  private readonly aliases: string[] = [];
  /** Keeps later publishes behind one that waits for its note. */
  private readonly sends = new InOrder();

  constructor(
    private readonly session: Session,
    private readonly link: ClientLink,
    notes: ReadonlyMap<string, unknown>,
  ) {
    for (const note of notes.keys()) {
      if (note.startsWith(RECEIVED)) this.received.set(Number(note.slice(RECEIVED.length)), STORED_EARLIER);
    }
  }

  /** `marked` makes the message carry its origin. */
  publish(packet: IPublishPacket, userProperties: readonly UserProperty[], marked: boolean): Effect<Stored> {
    const { qos, messageId = 0 } = packet;
    const { link, received } = this;
    packet.topic = this.topicOf(packet);
    const work = (qos === 2 && received.get(messageId)) || this.store(packet, userProperties, marked);
    if (qos === 0) return { work };
    if (qos === 2) received.set(messageId, work);
    const cmd = qos === 1 ? 'puback' : 'pubrec';
    return {
      work,
      done: ({ matched }) => {
        const reasonCode = matched === 0 && !packet.retain ? REASON.noSubscribers : REASON.success;
        if (qos === 1 && reasonCode === REASON.success) link.write(plainPuback(messageId));
        else link.send({ cmd, messageId, reasonCode });
      },
      failed: (error) => {
        const reasonCode = publishRefusal(error);
        // MQTT 3.1.1 has no refusal, and an acknowledgement would say that the message is stored.
        if (reasonCode === undefined || link.version === 4) return link.fail(error);
        if (received.get(messageId) === work) received.delete(messageId);
        link.send({ cmd, messageId, reasonCode }, error);
      },
    };
  }

  /** The client may use the identifier again after the answer, so by then the store must have forgotten it. */
  release(messageId: number): Effect {
    const stored = this.received.get(messageId);
    this.received.delete(messageId);
    const reasonCode = stored ? REASON.success : REASON.unknownPacketId;
    return {
      work: Promise.resolve(stored).then(() => this.session.notes?.remove(RECEIVED + messageId)),
      done: () => this.link.send({ cmd: 'pubcomp', messageId, reasonCode }),
    };
  }

  private topicOf({ topic, properties }: IPublishPacket): string {
    const alias = properties?.topicAlias;
    if (alias === 0 || (alias && alias > MOST_ALIASES)) {
      throw new MqttError(REASON.invalidAlias, `A topic alias must be 1 to ${MOST_ALIASES}, not ${alias}`);
    }
    if (hasPathWildcard(topic)) throw new MqttError(REASON.invalidTopic, 'A topic name may not hold "+" or "#"');
    if (hasPathWildcard(properties?.responseTopic ?? '')) throw protocolError('A response topic holds "+" or "#"');
    const name = alias ? (this.aliases[alias] = topic || (this.aliases[alias] ?? '')) : topic;
    if (!name) throw protocolError('A PUBLISH has neither a topic name nor an alias that stands for one');
    return name;
  }

  private store(packet: IPublishPacket, userProperties: readonly UserProperty[], marked: boolean): Promise<Stored> {
    const { connection, notes } = this.session;
    let request: SendRequest;
    try {
      request = sendRequestOf(packet, userProperties, connection.host.now(), marked ? connection.id : undefined);
    } catch (error) {
      return Promise.reject(error);
    }
    const step = packet.qos === 2 ? notes?.step(RECEIVED + packet.messageId, true) : undefined;
    if (!step && this.sends.idle) return connection.send(request);
    return new Promise((resolve, reject) => {
      if (!step) return this.sends.after(() => resolve(connection.send(request)));
      this.sends.add(step.noted, () => resolve(step.run((sequenced) => connection.send(request, sequenced))), reject);
    });
  }
}
