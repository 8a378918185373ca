import { generate, writeToStream, type IPublishPacket, type QoS, type UserProperties } from 'mqtt-packet';
import { hasPathWildcard } from '#engine';
import { decodeEnvelope, DEFAULT_PRIORITY, flatBodyOf, type Envelope } from '#model';
import { topicNameOf } from './addresses.js';
import { correlationDataOf } from './correlation.js';
import { PRIORITY, TYPE } from './message-input.js';
import type { UserProperty, Version } from './packet-check.js';
import { plainPublish } from './plain-packets.js';
import { remainderOf, type Remainder } from './remainder.js';

// The codec would otherwise keep a buffer for each of 65,536 numbers.
writeToStream.cacheNumbers = false;

const LONGEST_FIELD = 65_535;

/** How a message goes to one client, by the subscriptions that it matched. */
export interface Terms {
  readonly qos: QoS;
  readonly retain: boolean;
  readonly subscriptionIds: number[] | undefined;
  /** For a message in a queue, which may have been sent elsewhere. */
  readonly topic?: string | undefined;
}

export interface Transmission {
  readonly id?: number;
  readonly dup?: boolean;
  readonly secondsLeft: number | undefined;
}

const fits = (text: string): boolean => Buffer.byteLength(text) <= LONGEST_FIELD && !text.includes('\0');
const ifItFits = (text: string | undefined): string | undefined =>
  text !== undefined && fits(text) ? text : undefined;
const asBuffer = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length);

function userPropertiesOf(envelope: Envelope, remainder: Remainder | undefined): UserProperty[] {
  const { properties, type, priority, groupId, groupSequence } = envelope;
  const hasHeaders = (type ?? groupId ?? groupSequence) !== undefined || priority !== DEFAULT_PRIORITY;
  if (properties.size === 0 && !hasHeaders) return [];
  const headers = {
    [TYPE]: type,
    [PRIORITY]: priority === DEFAULT_PRIORITY ? undefined : priority,
    JMSXGroupID: groupId,
    JMSXGroupSeq: groupSequence,
  };
  const own = remainder?.userProperties ?? Array.from(properties, ([name, { value }]) => [name, value] as const);
  return [...own.filter(([name]) => !Object.hasOwn(headers, name)), ...Object.entries(headers)].flatMap(
    ([name, value]) =>
      value === null || value === undefined || !fits(name) || !fits(String(value)) ? [] : [[name, String(value)]],
  );
}

/** A stored message as MQTT clients get it. Many subscribers of a node can share one. */
export class Outgoing {
  private static latest: Outgoing | undefined;

  readonly topic: string;
  /** The most that it is delivered with. Another protocol's persistent message has JMS's "once and only once". */
  readonly qos: QoS;
  readonly origin: string | undefined;
  private readonly envelope: Envelope;
  private readonly remainder: Remainder | undefined;
  /** The packets with QoS 0 and no subscription identifier, by version and retain flag. */
  private common: { readonly secondsLeft: number | undefined; readonly packets: Buffer[] } | undefined;

  constructor(readonly bytes: Uint8Array) {
    const envelope = (this.envelope = decodeEnvelope(bytes));
    const remainder = (this.remainder = remainderOf(envelope));
    this.topic = topicNameOf(envelope.destination);
    this.qos = (envelope.persistent ? remainder?.qos || 2 : 0) as QoS;
    this.origin = remainder?.origin;
  }

  /** A publish reaches a node's plain subscribers one after another, so it is read and encoded once for all. */
  static of(bytes: Uint8Array): Outgoing {
    return Outgoing.latest?.bytes === bytes ? Outgoing.latest : (Outgoing.latest = new Outgoing(bytes));
  }

  packet(version: Version, terms: Terms, transmission: Transmission): Buffer {
    if (terms.qos > 0 || terms.subscriptionIds || terms.topic) return this.encode(version, terms, transmission);
    const { secondsLeft } = transmission;
    if (!this.common || this.common.secondsLeft !== secondsLeft) this.common = { secondsLeft, packets: [] };
    return (this.common.packets[2 * (version - 4) + Number(terms.retain)] ??= this.encode(
      version,
      terms,
      transmission,
    ));
  }

  private encode(version: Version, terms: Terms, { id, dup = false, secondsLeft }: Transmission): Buffer {
    const { envelope, remainder } = this;
    const { body, contentType, isText } = flatBodyOf(envelope);
    const [original, originalType] = remainder?.original ?? [];
    const topic = terms.topic ?? this.topic;
    const head = { cmd: 'publish', topic, qos: terms.qos, retain: terms.retain, dup, messageId: id } as const;
    const payload = original === undefined ? body : Buffer.from(original, 'base64');
    if (version === 4) return plainPublish(head, payload, version);
    const { replyTo, correlationId } = envelope;
    const correlationData = correlationId === undefined ? undefined : correlationDataOf(correlationId);
    const pairs = userPropertiesOf(envelope, remainder);
    const properties: IPublishPacket['properties'] = {
      payloadFormatIndicator: remainder ? remainder.isUtf8 : isText || undefined,
      messageExpiryInterval: secondsLeft,
      contentType: ifItFits(originalType ?? (remainder ? envelope.contentType : contentType)),
      responseTopic: replyTo && !hasPathWildcard(replyTo.name) ? topicNameOf(replyTo) : undefined,
      correlationData: correlationData && correlationData.length <= LONGEST_FIELD ? correlationData : undefined,
      // The codec writes a list of objects in its order, though its types do not say so.
      userProperties: pairs[0] && (pairs.map(([name, value]) => ({ [name]: value })) as unknown as UserProperties),
      subscriptionIdentifier: terms.subscriptionIds,
    };
    if (Object.values(properties).every((value) => value === undefined)) return plainPublish(head, payload, version);
    return generate({ ...head, payload: asBuffer(payload), properties }, { protocolVersion: version });
  }
}
