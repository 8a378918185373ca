import { BODY_TYPES, decodeMap, encodeMap, type Body, type OutgoingBody } from './body.js';
import { ByteReader, ByteWriter } from './bytes.js';
import { DESTINATION_KINDS, type Destination } from './destination.js';
import { allocate } from './slab.js';
import type { TypedValue } from './typed-value.js';

/** A message as its sender made it. Whatever changes afterwards is in `DeliveryState`. */
export interface Envelope extends Body {
  readonly id: string;
  readonly timestamp: number;
  readonly destination: Destination;
  readonly persistent: boolean;
  readonly priority: number;
  readonly properties: ReadonlyMap<string, TypedValue>;
  readonly correlationId?: string | undefined;
  readonly type?: string | undefined;
  readonly contentType?: string | undefined;
  readonly groupId?: string | undefined;
  readonly userId?: string | undefined;
  /** From 0, or `LAST_OF_GROUP`. */
  readonly groupSequence?: number | undefined;
  readonly deliveryTime?: number | undefined;
  readonly replyTo?: Destination | undefined;
  /** What only the sender's protocol can express, kept for receivers on the same protocol. */
  readonly foreign?: { readonly protocol: string; readonly data: Uint8Array } | undefined;
}

export type OutgoingEnvelope = Omit<Envelope, keyof Body> & OutgoingBody;

export interface DeadLetter {
  readonly reason: string;
  readonly origin: { readonly kind: string; readonly name: string; readonly clientId?: string | undefined };
  readonly deliveries: number;
  readonly attempts: number;
  readonly at: number;
}

export interface DeliveryState {
  /** JMSXDeliveryCount: 1 the first time that an application may see the message. */
  readonly deliveryCount: number;
  /** JMSExpiration, on the store's clock; 0 for never. */
  readonly expiresAt: number;
  readonly deadLetter?: DeadLetter | undefined;
  /** What an earlier consumer left with the message as it returned it. Only its protocol can read it. */
  readonly notes?: string | undefined;
  /** `stored` for a retained value that comes on subscribing, and `published` for the publish that set or cleared one. */
  readonly retention?: 'stored' | 'published' | undefined;
}

export const DEFAULT_PRIORITY = 4;
/** The group sequence by which ActiveMQ's clients close a group. It is written as its 32 bits, as in AMQP. */
export const LAST_OF_GROUP = -1;
export const groupSequenceOf = (bits: number): number => (bits === LAST_OF_GROUP >>> 0 ? LAST_OF_GROUP : bits);
export const groupSequenceBits = (sequence: number): number => (sequence === LAST_OF_GROUP ? sequence >>> 0 : sequence);
export const NO_PROPERTIES: ReadonlyMap<string, TypedValue> = new Map();

const ENVELOPE_FORMAT = 1;
const PRIORITIES = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];

/** The bits that say which optional fields follow. They follow in this order. */
const HAS = {
  persistent: 1,
  properties: 2,
  contentType: 4,
  correlationId: 8,
  replyTo: 16,
  type: 32,
  groupId: 64,
  groupSequence: 128,
  deliveryTime: 256,
  userId: 512,
  foreign: 1024,
} as const;
const ALL_FIELDS = 2 * HAS.foreign - 1;

const idPrefix = `ID:${randomToken(9)}-`;
let idCount = 0;

/** Random text that is safe in a URL. */
export function randomToken(bytes: number): string {
  const random = String.fromCharCode(...crypto.getRandomValues(new Uint8Array(bytes)));
  return btoa(random).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
}

export function newMessageId(): string {
  return idPrefix + (++idCount).toString(36);
}

function writeDestination(writer: ByteWriter, destination: Destination): void {
  writer.u8(DESTINATION_KINDS.indexOf(destination.kind));
  writer.text(destination.name);
}

function readDestination(reader: ByteReader): Destination {
  return { kind: reader.choice('destination kind', DESTINATION_KINDS), name: reader.text() };
}

function fieldsOf(envelope: OutgoingEnvelope): number {
  const bit = (value: unknown, mask: number): number => (value === undefined ? 0 : mask);
  return (
    (envelope.persistent ? HAS.persistent : 0) |
    (envelope.properties.size > 0 ? HAS.properties : 0) |
    bit(envelope.contentType, HAS.contentType) |
    bit(envelope.correlationId, HAS.correlationId) |
    bit(envelope.replyTo, HAS.replyTo) |
    bit(envelope.type, HAS.type) |
    bit(envelope.groupId, HAS.groupId) |
    bit(envelope.groupSequence, HAS.groupSequence) |
    bit(envelope.deliveryTime, HAS.deliveryTime) |
    bit(envelope.userId, HAS.userId) |
    bit(envelope.foreign, HAS.foreign)
  );
}

/** The same bytes travel on the native protocol and lie in the store. */
export function encodeEnvelope(envelope: OutgoingEnvelope): Uint8Array {
  const writer = new ByteWriter(allocate(envelope.body.length + (envelope.foreign?.data.length ?? 0) + 192));
  writer.u8(ENVELOPE_FORMAT);
  writer.uint(fieldsOf(envelope));
  writer.u8(envelope.priority);
  writer.u8(BODY_TYPES.indexOf(envelope.bodyType));
  writer.text(envelope.id);
  writer.uint(envelope.timestamp);
  writeDestination(writer, envelope.destination);
  if (envelope.properties.size > 0) writer.bytes(encodeMap(envelope.properties));
  if (envelope.contentType !== undefined) writer.text(envelope.contentType);
  if (envelope.correlationId !== undefined) writer.text(envelope.correlationId);
  if (envelope.replyTo !== undefined) writeDestination(writer, envelope.replyTo);
  if (envelope.type !== undefined) writer.text(envelope.type);
  if (envelope.groupId !== undefined) writer.text(envelope.groupId);
  if (envelope.groupSequence !== undefined) writer.uint(groupSequenceBits(envelope.groupSequence));
  if (envelope.deliveryTime !== undefined) writer.uint(envelope.deliveryTime);
  if (envelope.userId !== undefined) writer.text(envelope.userId);
  if (envelope.foreign !== undefined) {
    writer.text(envelope.foreign.protocol);
    writer.bytes(envelope.foreign.data);
  }
  if (typeof envelope.body === 'string') writer.rawText(envelope.body);
  else writer.raw(envelope.body);
  return writer.finish();
}

/** The body is a view into `bytes`, and is not looked at. */
export function decodeEnvelope(bytes: Uint8Array, maxProperties?: number): Envelope {
  const reader = new ByteReader(bytes, 'message');
  const format = reader.u8();
  if (format !== ENVELOPE_FORMAT) throw reader.malformed(`envelope format ${format} is not known`);
  const has = reader.uint();
  if (has > ALL_FIELDS) throw reader.malformed('it has fields that this version does not know');
  return {
    persistent: (has & HAS.persistent) !== 0,
    priority: reader.choice('priority (0 to 9)', PRIORITIES),
    bodyType: reader.choice('body type', BODY_TYPES),
    id: reader.text(),
    timestamp: reader.uint(),
    destination: readDestination(reader),
    properties: has & HAS.properties ? decodeMap(reader.bytes(), maxProperties) : NO_PROPERTIES,
    contentType: has & HAS.contentType ? reader.text() : undefined,
    correlationId: has & HAS.correlationId ? reader.text() : undefined,
    replyTo: has & HAS.replyTo ? readDestination(reader) : undefined,
    type: has & HAS.type ? reader.text() : undefined,
    groupId: has & HAS.groupId ? reader.text() : undefined,
    groupSequence: has & HAS.groupSequence ? groupSequenceOf(reader.uint()) : undefined,
    deliveryTime: has & HAS.deliveryTime ? reader.uint() : undefined,
    userId: has & HAS.userId ? reader.text() : undefined,
    foreign: has & HAS.foreign ? { protocol: reader.text(), data: reader.bytes() } : undefined,
    body: reader.rest(),
  };
}
