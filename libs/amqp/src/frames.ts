import { Reader } from './codec/reader.js';
import type { Writer } from './codec/writer.js';
import { decodeError, framingError } from './errors.js';
import { PERFORMATIVE, type AnyPerformative } from './performatives.js';

export const MAX_FRAME_BYTES = 256 * 1024;
/** Every peer must accept frames of this size. */
export const SMALLEST_FRAME_BYTES = 512;
/** The length of a protocol header, and of a frame's header. */
const HEADER_BYTES = 8;
const SASL_TYPE = 1;

export const AMQP_HEADER = Buffer.from('AMQP\x00\x01\x00\x00', 'latin1');
export const SASL_HEADER = Buffer.from('AMQP\x03\x01\x00\x00', 'latin1');

export interface Frame {
  readonly channel: number;
  /** Absent from a heartbeat. */
  readonly body?: AnyPerformative | undefined;
  /** The bytes of a transfer's message: a view into what the socket read. */
  readonly payload?: Uint8Array | undefined;
}

const frameTypeOf = (body: AnyPerformative | undefined): number => (body?.kind.startsWith('sasl') ? SASL_TYPE : 0);

export function writeFrame(writer: Writer, { channel, body, payload }: Frame): void {
  const start = writer.length;
  const type = frameTypeOf(body);
  writer.u32(0);
  writer.u32(((HEADER_BYTES / 4) << 24) | (type << 16) | channel);
  if (body) PERFORMATIVE.write(writer, body);
  if (payload) writer.raw(payload);
  writer.setU32(start, writer.length - start);
}

function decodeFrame(input: Buffer, start: number, end: number): Frame {
  const [bodyAt, type, channel] = [
    start + input.readUInt8(start + 4) * 4,
    input.readUInt8(start + 5),
    input.readUInt16BE(start + 6),
  ];
  if (bodyAt < start + HEADER_BYTES || bodyAt > end) throw framingError('The data offset lies outside its frame');
  if (type > SASL_TYPE) throw framingError(`${type} is not a frame type`);
  if (bodyAt === end && type === SASL_TYPE) throw framingError('A SASL frame is empty');
  if (bodyAt === end) return { channel };
  const reader = new Reader(input, start, end);
  reader.offset = bodyAt;
  const body = PERFORMATIVE.read(reader.value());
  if (!body) throw decodeError('A frame holds something other than a performative');
  if (type !== frameTypeOf(body)) throw framingError(`The performative ${body.kind} came in a frame of type ${type}`);
  return { channel, body, payload: reader.done ? undefined : input.subarray(reader.offset, end) };
}

/** Cuts a byte stream into protocol headers and frames. The caller says which it expects. */
export class FrameReader {
  private head: Buffer = Buffer.alloc(0);
  private offset = 0;
  /** These are joined to `head` only once a whole header or frame has come, so each byte is copied once. */
  private chunks: Buffer[] = [];
  private available = 0;

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.available += chunk.length;
  }

  header(): Buffer | undefined {
    return this.has(HEADER_BYTES) ? this.head.subarray(this.take(HEADER_BYTES), this.offset) : undefined;
  }

  frame(): Frame | undefined {
    if (!this.has(4)) return undefined;
    const size = this.head.readUInt32BE(this.offset);
    if (size < HEADER_BYTES) throw framingError(`A frame of ${size} bytes is shorter than its own header`);
    if (size > MAX_FRAME_BYTES) throw framingError(`A frame of ${size} bytes is over the limit of ${MAX_FRAME_BYTES}`);
    return this.has(size) ? decodeFrame(this.head, this.take(size), this.offset) : undefined;
  }

  private has(length: number): boolean {
    if (this.available < length) return false;
    if (this.head.length - this.offset >= length) return true;
    const parts = this.offset < this.head.length ? [this.head.subarray(this.offset), ...this.chunks] : this.chunks;
    this.head = parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts);
    [this.offset, this.chunks] = [0, []];
    return true;
  }

  /** Moves past `length` bytes of the head, and returns where they start. */
  private take(length: number): number {
    this.offset += length;
    this.available -= length;
    return this.offset - length;
  }
}
