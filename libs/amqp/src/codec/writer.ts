import { CODE, isTagged, type Entries, type Tagged, type Value } from './values.js';

/** Text of up to this many characters takes at most 255 bytes, so one byte holds its length. */
const SHORT_TEXT = 85;
const EMPTY = Buffer.alloc(0);

/** The shortest encoding of a value. Lists, maps and arrays take the wide one, whose size can be filled in later. */
function codeFor(tagged: Tagged): number {
  switch (tagged.type) {
    case 'uint':
      return tagged.value === 0 ? CODE.uint0 : tagged.value < 256 ? CODE.uint8 : CODE.uint;
    case 'ulong':
      return tagged.value < 256n ? CODE.ulong8 : CODE.ulong;
    case 'int':
      return tagged.value >= -128 && tagged.value < 128 ? CODE.int8 : CODE.int;
    case 'long':
      return tagged.value >= -128n && tagged.value < 128n ? CODE.long8 : CODE.long;
    case 'binary':
      return tagged.value.length < 256 ? CODE.binary8 : CODE.binary;
    case 'symbol':
      return tagged.value.length <= SHORT_TEXT ? CODE.symbol8 : CODE.symbol;
    default:
      return CODE[tagged.type];
  }
}

/** Writes AMQP values into a buffer that grows as needed. */
export class Writer {
  length = 0;
  private buffer = EMPTY;

  /** `capacity` is the size of the first buffer. */
  constructor(public capacity = 512) {}

  /** What was written. The writer starts afresh. */
  finish(): Buffer {
    const written = this.buffer.subarray(0, this.length);
    [this.buffer, this.length] = [EMPTY, 0];
    return written;
  }

  u8(value: number): void {
    const at = this.reserve(1);
    this.buffer[at] = value;
  }

  u32(value: number): void {
    this.setU32(this.reserve(4), value);
  }

  setU32(at: number, value: number): void {
    this.buffer.writeUInt32BE(value, at);
  }

  raw(bytes: Uint8Array): void {
    const at = this.reserve(bytes.length);
    this.buffer.set(bytes, at);
  }

  descriptor(code: number): void {
    this.u8(CODE.described);
    this.u8(CODE.ulong8);
    this.u8(code);
  }

  /** A string whose UTF-8 bytes are at hand. */
  stringBytes(bytes: Uint8Array): void {
    this.u8(CODE.string);
    this.u32(bytes.length);
    this.raw(bytes);
  }

  /** Leaves room for the size and count of a list, map or array, which `endCompound` fills in. */
  startCompound(): number {
    return this.reserve(8);
  }

  endCompound(start: number, count: number): void {
    this.setU32(start, this.length - start - 4);
    this.setU32(start + 4, count);
  }

  value(value: Value): void {
    if (value === null) return this.u8(CODE.null);
    if (typeof value === 'boolean') return this.u8(value ? CODE.true : CODE.false);
    const code = typeof value !== 'string' ? codeFor(value) : value.length <= SHORT_TEXT ? CODE.string8 : CODE.string;
    this.u8(code);
    this.valueAs(code, value);
  }

  private valueAs(code: number, value: Value): void {
    // Null, the booleans, zero and the empty list have no bytes after their code.
    if (code >= CODE.null && code <= CODE.list0) return;
    if (typeof value === 'string') return this.text(code, value);
    if (!isTagged(value)) return this.u8(Number(value));
    switch (value.type) {
      case 'described':
        this.value(value.descriptor);
        return this.value(value.value);
      case 'symbol':
        return this.text(code, value.value);
      case 'char':
        return this.u32(value.value.codePointAt(0) ?? 0);
      case 'binary':
        if (code === CODE.binary8) this.u8(value.value.length);
        else this.u32(value.value.length);
        return this.raw(value.value);
      case 'uuid':
      case 'decimal32':
      case 'decimal64':
      case 'decimal128':
        return this.raw(value.value);
      case 'list':
        return this.list(value.value);
      case 'map':
        return this.map(value.value);
      case 'array':
        return this.array(value);
      default:
        return this.number(code, value.value);
    }
  }

  private number(code: number, value: number | bigint): void {
    // The high four bits of a fixed-width code give its width: 0x5_ is one byte, up to 0x8_ for eight.
    const width = 1 << ((code >> 4) - 5);
    const at = this.reserve(width);
    if (code === CODE.float) this.buffer.writeFloatBE(Number(value), at);
    else if (code === CODE.double) this.buffer.writeDoubleBE(Number(value), at);
    else if (width === 8) this.buffer.writeBigUInt64BE(BigInt.asUintN(64, BigInt(value)), at);
    else if (width === 4) this.buffer.writeInt32BE(Number(value) | 0, at);
    else if (width === 2) this.buffer.writeUInt16BE(Number(value) & 0xffff, at);
    else this.buffer[at] = Number(value);
  }

  private text(code: number, text: string): void {
    const narrow = code === CODE.string8 || code === CODE.symbol8;
    const header = narrow ? 1 : 4;
    const at = this.reserve(header + (narrow ? 3 * text.length : Buffer.byteLength(text)));
    const written = this.buffer.write(text, at + header);
    if (narrow) this.buffer[at] = written;
    else this.setU32(at, written);
    this.length = at + header + written;
  }

  private list(items: readonly Value[]): void {
    const start = this.startCompound();
    for (const item of items) this.value(item);
    this.endCompound(start, items.length);
  }

  private map(entries: Entries): void {
    const start = this.startCompound();
    for (const [key, value] of entries) {
      this.value(key);
      this.value(value);
    }
    this.endCompound(start, 2 * entries.length);
  }

  private array({ code, descriptors, value: items }: Extract<Tagged, { type: 'array' }>): void {
    const start = this.startCompound();
    for (const descriptor of descriptors) {
      this.u8(CODE.described);
      this.value(descriptor);
    }
    this.u8(code);
    for (const item of items) this.valueAs(code, item);
    this.endCompound(start, items.length);
  }

  /** Takes `count` bytes, and returns where they start. It may replace the buffer. */
  private reserve(count: number): number {
    const at = this.length;
    this.length += count;
    if (this.length > this.buffer.length) {
      const grown = Buffer.allocUnsafe(Math.max(this.capacity, 2 * this.buffer.length, this.length + 64));
      if (at > 0) this.buffer.copy(grown, 0, 0, at);
      this.buffer = grown;
    }
    return at;
  }
}
