import { PenstockError } from './errors.js';
import { allocate } from './slab.js';

const encoder = new TextEncoder();
// A leading U+FEFF is part of the user's text, so it is kept.
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

export const NO_BYTES: Uint8Array = new Uint8Array(0);

export function utf8Bytes(text: string): Uint8Array {
  return encoder.encode(text);
}

export function utf8Text(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

const scratch = new DataView(new ArrayBuffer(8));
const scratchBytes = new Uint8Array(scratch.buffer);

/** Writes the primitives of the envelope and the wire protocol, as docs/protocol.md defines them. */
export class ByteWriter {
  length = 0;

  /** It moves to a larger buffer when this one is full. */
  constructor(private buffer = allocate(256)) {}

  u8(value: number): void {
    this.reserve(1);
    this.buffer[this.length++] = value;
  }

  uint(value: number): void {
    this.reserve(8);
    let rest = value;
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.buffer[this.length++] = (rest & 0x7f) | 0x80;
    this.buffer[this.length++] = rest;
  }

  float(value: number): void {
    scratch.setFloat64(0, value);
    this.raw(scratchBytes);
  }

  long(value: bigint): void {
    scratch.setBigInt64(0, value);
    this.raw(scratchBytes);
  }

  bytes(value: Uint8Array): void {
    this.uint(value.length);
    this.raw(value);
  }

  /** One byte is left for the length, and text that needs more is written again. */
  text(value: string): void {
    this.u8(0);
    const start = this.length;
    this.rawText(value);
    if (this.length - start < 0x80) return void (this.buffer[start - 1] = this.length - start);
    const written = this.buffer.slice(start, this.length);
    this.length = start - 1;
    this.bytes(written);
  }

  raw(value: Uint8Array): void {
    this.reserve(value.length);
    this.buffer.set(value, this.length);
    this.length += value.length;
  }

  /** Writes text with no length before it. Room is first made for one byte a character, which most text takes. */
  rawText(value: string): void {
    for (let rest = value, bytesEach = 1; rest !== ''; bytesEach = 3) {
      this.reserve(bytesEach * rest.length);
      const { read, written } = encoder.encodeInto(rest, this.buffer.subarray(this.length));
      this.length += written;
      rest = rest.slice(read);
    }
  }

  finish(): Uint8Array {
    return this.buffer.subarray(0, this.length);
  }

  private reserve(count: number): void {
    if (this.length + count <= this.buffer.length) return;
    const grown = allocate(Math.max(this.buffer.length * 2, this.length + count + 64));
    grown.set(this.finish());
    this.buffer = grown;
  }
}

/** Reads what a `ByteWriter` wrote. It allocates nothing on the word of a length alone. */
export class ByteReader {
  private offset = 0;
  /** Kept, since asking a typed array for its buffer is slow. */
  private readonly memory: ArrayBufferLike;
  private readonly start: number;

  constructor(
    private readonly buffer: Uint8Array,
    private readonly subject: 'frame' | 'message',
  ) {
    this.memory = buffer.buffer;
    this.start = buffer.byteOffset;
  }

  get done(): boolean {
    return this.offset >= this.buffer.length;
  }

  malformed(problem: string): PenstockError {
    const code = this.subject === 'frame' ? 'PROTOCOL_ERROR' : 'MESSAGE_FORMAT';
    return new PenstockError(code, `Malformed ${this.subject} at byte ${this.offset}: ${problem}`);
  }

  u8(): number {
    const value = this.buffer[this.offset];
    if (value === undefined) throw this.malformed('it ends in the middle of a field');
    this.offset++;
    return value;
  }

  uint(): number {
    let value = this.u8();
    if (value < 0x80) return value;
    value &= 0x7f;
    for (let scale = 0x80; scale < 2 ** 56; scale *= 0x80) {
      const byte = this.u8();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80 && value <= Number.MAX_SAFE_INTEGER) return value;
    }
    throw this.malformed('a number is above 2^53 - 1');
  }

  float(): number {
    scratchBytes.set(this.raw(8));
    return scratch.getFloat64(0);
  }

  long(): bigint {
    scratchBytes.set(this.raw(8));
    return scratch.getBigInt64(0);
  }

  /** A view into the input, not a copy. */
  bytes(): Uint8Array {
    return this.raw(this.uint());
  }

  text(): string {
    const length = this.uint();
    return length === 0 ? '' : utf8Text(this.raw(length));
  }

  choice<T>(what: string, choices: readonly T[]): T {
    const index = this.u8();
    const choice = choices[index];
    if (choice === undefined) throw this.malformed(`${index} is not a known ${what}`);
    return choice;
  }

  rest(): Uint8Array {
    return this.raw(this.buffer.length - this.offset);
  }

  private raw(length: number): Uint8Array {
    const left = this.buffer.length - this.offset;
    if (length > left) throw this.malformed(`a field of ${length} bytes has only ${left} left`);
    this.offset += length;
    return new Uint8Array(this.memory, this.start + this.offset - length, length);
  }
}
