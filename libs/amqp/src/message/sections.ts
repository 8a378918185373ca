import { quoted } from '#model';
import { composite, type TypeOf } from '../codec/composite.js';
import { ANY, BINARY, BOOLEAN, MAP, STRING, SYMBOL, TIMESTAMP, UBYTE, UINT, type Field } from '../codec/fields.js';
import { Reader } from '../codec/reader.js';
import { CODE, isTagged, typeOf, type Entries, type Value } from '../codec/values.js';
import { Writer } from '../codec/writer.js';
import { decodeError } from '../errors.js';

const SECTION = {
  'header:list': 0x70,
  'delivery-annotations:map': 0x71,
  'message-annotations:map': 0x72,
  'properties:list': 0x73,
  'application-properties:map': 0x74,
  'data:binary': 0x75,
  'amqp-sequence:list': 0x76,
  'amqp-value:*': 0x77,
  'footer:map': 0x78,
} as const;
type SectionName = keyof typeof SECTION;

const SECTION_NAMES = new Map<unknown, SectionName>(
  Object.entries(SECTION).flatMap(([name, code]): [unknown, SectionName][] => [
    [BigInt(code), name as SectionName],
    [`amqp:${name}`, name as SectionName],
  ]),
);
const MAX_SECTIONS = 1024;
/** What a message's sections usually stay under, beside its body. */
const SECTIONS_BYTES = 256;

const HEADER = composite('header', SECTION['header:list'], {
  durable: BOOLEAN,
  priority: UBYTE,
  ttl: UINT,
  firstAcquirer: BOOLEAN,
  deliveryCount: UINT,
});

const PROPERTIES = composite('properties', SECTION['properties:list'], {
  messageId: ANY,
  userId: BINARY,
  to: STRING,
  subject: STRING,
  replyTo: STRING,
  correlationId: ANY,
  contentType: SYMBOL,
  contentEncoding: SYMBOL,
  absoluteExpiryTime: TIMESTAMP,
  creationTime: TIMESTAMP,
  groupId: STRING,
  groupSequence: UINT,
  replyToGroupId: STRING,
});

const LIST: Pick<Field<readonly Value[]>, 'read' | 'expected'> = {
  expected: 'list',
  read: (value) => (isTagged(value) && value.type === 'list' ? value.value : undefined),
};

/** `string` is an amqp-value section that holds a string. It stays in UTF-8, because that is how it is stored. */
export type AmqpBody =
  | { readonly section: 'data' | 'string'; readonly bytes: Uint8Array }
  | { readonly section: 'sequence'; readonly items: readonly Value[] }
  | { readonly section: 'value'; readonly value: Value };

/** A message in AMQP's own terms. */
export interface AmqpMessage {
  header?: TypeOf<typeof HEADER> | undefined;
  /** They are meant for one hop, so they are read and never written. */
  deliveryAnnotations?: Entries | undefined;
  annotations?: Entries | undefined;
  properties?: TypeOf<typeof PROPERTIES> | undefined;
  applicationProperties?: Entries | undefined;
  body?: AmqpBody | undefined;
  footer?: Entries | undefined;
}

/** The encoded sections of a bare message, each with its descriptor. */
export interface BareSections {
  properties?: Uint8Array | undefined;
  applicationProperties?: Uint8Array | undefined;
  body?: Uint8Array[] | undefined;
}

/** How many bytes give the size, for each type that can hold a body's content as it is stored. */
const SIZE_BYTES = new Map<number | undefined, number>([
  [CODE.binary8, 1],
  [CODE.string8, 1],
  [CODE.binary, 4],
  [CODE.string, 4],
]);

function readName(reader: Reader): SectionName {
  const descriptor = reader.descriptor();
  const name = isTagged(descriptor) ? SECTION_NAMES.get(descriptor.value) : undefined;
  if (name) return name;
  throw decodeError(`A message holds an unknown section, described by a ${quoted(typeOf(descriptor))}`);
}

function headOf(section: Uint8Array): { end: number; contentLength: number } | undefined {
  const reader = new Reader(section);
  const name = readName(reader);
  const sizeBytes = SIZE_BYTES.get(section[reader.offset]);
  if (!sizeBytes || (name !== 'data:binary' && name !== 'amqp-value:*')) return undefined;
  const end = reader.offset + 1 + sizeBytes;
  let contentLength = 0;
  for (let at = end - sizeBytes; at < end; at++) contentLength = contentLength * 256 + (section[at] ?? 0);
  return { end, contentLength };
}

/** What precedes the content of a body section, if that holds bytes or a string. */
export function framingOf(section: Uint8Array): Uint8Array | undefined {
  const head = headOf(section);
  return head && section.subarray(0, head.end);
}

/** The size that a result of `framingOf` announces. Gives nothing for any other bytes. */
export function contentLengthAfter(framing: Uint8Array): number | undefined {
  try {
    const head = headOf(framing);
    return head?.end === framing.length ? head.contentLength : undefined;
  } catch {
    return undefined;
  }
}

function readAs<T>(reader: Reader, name: string, field: Pick<Field<T>, 'read' | 'expected'>): T | undefined {
  const value = reader.value();
  const read = field.read(value);
  if (read !== undefined || value === null) return read;
  throw decodeError(`The section ${name} must hold a ${field.expected}, not ${typeOf(value)}`);
}

function readBody(reader: Reader, name: SectionName): AmqpBody {
  if (name === 'data:binary') return { section: 'data', bytes: readAs(reader, name, BINARY) ?? new Uint8Array() };
  if (name === 'amqp-sequence:list') return { section: 'sequence', items: readAs(reader, name, LIST) ?? [] };
  const bytes = reader.stringBytes();
  return bytes ? { section: 'string', bytes } : { section: 'value', value: reader.value() };
}

/** Several data or sequence sections become one, since a JMS client would keep only the last. */
function joined(parts: readonly AmqpBody[]): AmqpBody | undefined {
  if (parts.length <= 1) return parts[0];
  const data = parts.flatMap((part) => (part.section === 'data' ? [part.bytes] : []));
  if (data.length === parts.length) return { section: 'data', bytes: Buffer.concat(data) };
  const sequences = parts.flatMap((part) => (part.section === 'sequence' ? [part.items] : []));
  if (sequences.length === parts.length) return { section: 'sequence', items: sequences.flat() };
  throw decodeError('A body must be one value, or only data sections, or only sequence sections');
}

/** `bare`, if given, is filled with views of `payload`. */
export function decodeMessage(payload: Uint8Array, bare?: BareSections): AmqpMessage {
  const message: AmqpMessage = {};
  const parts: AmqpBody[] = [];
  for (let reader = new Reader(payload), count = 1; !reader.done; count++) {
    if (count > MAX_SECTIONS) throw decodeError(`A message may have at most ${MAX_SECTIONS} sections`);
    const [start, partsBefore] = [reader.offset, parts.length];
    const name = readName(reader);
    if (name === 'header:list') message.header = HEADER.readFields(reader.value());
    else if (name === 'properties:list') message.properties = PROPERTIES.readFields(reader.value());
    else if (name === 'message-annotations:map') message.annotations = readAs(reader, name, MAP);
    else if (name === 'application-properties:map') message.applicationProperties = readAs(reader, name, MAP);
    else if (name === 'footer:map') message.footer = readAs(reader, name, MAP);
    else if (name === 'delivery-annotations:map') message.deliveryAnnotations = readAs(reader, name, MAP);
    else parts.push(readBody(reader, name));
    if (!bare) continue;
    if (name === 'properties:list') bare.properties = reader.since(start);
    else if (name === 'application-properties:map') bare.applicationProperties = reader.since(start);
    else if (parts.length > partsBefore) (bare.body ??= []).push(reader.since(start));
  }
  message.body = joined(parts);
  return message;
}

function writeSection(writer: Writer, name: SectionName, value: Value): void {
  writer.descriptor(SECTION[name]);
  writer.value(value);
}

function writeMap(writer: Writer, name: SectionName, entries: Entries | undefined): void {
  if (entries?.length) writeSection(writer, name, { type: 'map', value: entries });
}

function writeBody(writer: Writer, body: AmqpBody): void {
  switch (body.section) {
    case 'string':
      writer.descriptor(SECTION['amqp-value:*']);
      return writer.stringBytes(body.bytes);
    case 'data':
      return writeSection(writer, 'data:binary', { type: 'binary', value: body.bytes });
    case 'sequence':
      return writeSection(writer, 'amqp-sequence:list', { type: 'list', value: body.items });
    case 'value':
      return writeSection(writer, 'amqp-value:*', body.value);
  }
}

/** A section that is in `bare` is written as it is, in place of the message's own. */
export function encodeMessage(message: AmqpMessage, bare: BareSections = {}): Uint8Array {
  const { header, properties, body } = message;
  const writer = new Writer(SECTIONS_BYTES + (body && 'bytes' in body ? body.bytes.length : 0));
  if (header) HEADER.write(writer, header);
  writeMap(writer, 'message-annotations:map', message.annotations);
  if (bare.properties) writer.raw(bare.properties);
  else if (properties) PROPERTIES.write(writer, properties);
  if (bare.applicationProperties) writer.raw(bare.applicationProperties);
  else writeMap(writer, 'application-properties:map', message.applicationProperties);
  if (bare.body) for (const part of bare.body) writer.raw(part);
  else if (body) writeBody(writer, body);
  writeMap(writer, 'footer:map', message.footer);
  return writer.finish();
}
