import { isUtf8 } from 'node:buffer';
import { decodeError, type AmqpError } from '../errors.js';
import { CODE, type Value } from './values.js';

const MAX_NESTING = 32;
const MAX_VALUES = 1_000_000;
/** An array's elements may take no bytes, so the input may hold this many more values than it has bytes. */
const SPARE_VALUES = 1024;

/** Every descriptor is one of these, and making a bigint is slow. */
const SMALL_ULONGS = Array.from({ length: 256 }, (_, code): Value => ({ type: 'ulong', value: BigInt(code) }));

/** The codes whose size and count take one byte each, not four. */
const isNarrow = (code: number): boolean => (code & 0x10) === 0;

/** Reads AMQP values. Its work and memory are bounded by the input's length, whatever the input claims. */
export class Reader {
  offset: number;
  private readonly buffer: Buffer;
  /** Kept, since asking a typed array for its buffer is slow. */
  private memory: ArrayBufferLike | undefined;
  private valuesLeft: number;
  private depth = 0;

  constructor(
    bytes: Uint8Array,
    private readonly start = 0,
    private end = bytes.length,
  ) {
    this.buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    this.offset = start;
    this.valuesLeft = Math.min(MAX_VALUES, end - start + SPARE_VALUES);
  }

  get done(): boolean {
    return this.offset >= this.end;
  }

  /** Binary values are views into the input. */
  value(): Value {
    const code = this.u8();
    if (code !== CODE.described) return this.valueAs(code);
    this.descend();
    this.spend(2);
    const value: Value = { type: 'described', descriptor: this.value(), value: this.value() };
    this.depth--;
    return value;
  }

  /** Reads up to the value of a described type. */
  descriptor(): Value {
    if (this.u8() !== CODE.described) throw this.malformed('a described type was expected');
    return this.value();
  }

  /** A view of what has been read from the offset `from` on. */
  since(from: number): Uint8Array {
    return new Uint8Array((this.memory ??= this.buffer.buffer), this.buffer.byteOffset + from, this.offset - from);
  }

  /** If a string is next, its bytes: checked, but not decoded. */
  stringBytes(): Uint8Array | undefined {
    const code = this.buffer[this.offset];
    if (code !== CODE.string8 && code !== CODE.string) return undefined;
    const bytes = this.octets(this.size(this.u8()));
    this.checkUtf8(bytes);
    return bytes;
  }

  private valueAs(code: number): Value {
    const { buffer } = this;
    switch (code) {
      case CODE.null:
        return null;
      case CODE.true:
      case CODE.false:
        return code === CODE.true;
      case CODE.boolean:
        return this.u8() !== 0;
      case CODE.ubyte:
        return { type: 'ubyte', value: this.u8() };
      case CODE.ushort:
        return { type: 'ushort', value: buffer.readUInt16BE(this.take(2)) };
      case CODE.uint0:
        return { type: 'uint', value: 0 };
      case CODE.uint8:
        return { type: 'uint', value: this.u8() };
      case CODE.uint:
        return { type: 'uint', value: buffer.readUInt32BE(this.take(4)) };
      case CODE.ulong0:
        return { type: 'ulong', value: 0n };
      case CODE.ulong8:
        return SMALL_ULONGS[this.u8()] as Value;
      case CODE.ulong:
        return { type: 'ulong', value: buffer.readBigUInt64BE(this.take(8)) };
      case CODE.byte:
      case CODE.int8:
        return { type: code === CODE.byte ? 'byte' : 'int', value: buffer.readInt8(this.take(1)) };
      case CODE.short:
        return { type: 'short', value: buffer.readInt16BE(this.take(2)) };
      case CODE.int:
        return { type: 'int', value: buffer.readInt32BE(this.take(4)) };
      case CODE.long8:
        return { type: 'long', value: BigInt(buffer.readInt8(this.take(1))) };
      case CODE.long:
      case CODE.timestamp:
        return { type: code === CODE.long ? 'long' : 'timestamp', value: buffer.readBigInt64BE(this.take(8)) };
      case CODE.float:
        return { type: 'float', value: buffer.readFloatBE(this.take(4)) };
      case CODE.double:
        return { type: 'double', value: buffer.readDoubleBE(this.take(8)) };
      case CODE.char:
        return { type: 'char', value: this.character() };
      case CODE.decimal32:
        return { type: 'decimal32', value: this.octets(4) };
      case CODE.decimal64:
        return { type: 'decimal64', value: this.octets(8) };
      case CODE.decimal128:
      case CODE.uuid:
        return { type: code === CODE.uuid ? 'uuid' : 'decimal128', value: this.octets(16) };
      case CODE.binary8:
      case CODE.binary:
        return { type: 'binary', value: this.octets(this.size(code)) };
      case CODE.string8:
      case CODE.string:
        return this.text(this.size(code));
      case CODE.symbol8:
      case CODE.symbol:
        return { type: 'symbol', value: this.text(this.size(code)) };
      case CODE.list0:
        return { type: 'list', value: [] };
      case CODE.list8:
      case CODE.list:
      case CODE.map8:
      case CODE.map:
      case CODE.array8:
      case CODE.array:
        return this.compound(code);
      default:
        throw this.malformed(`0x${code.toString(16)} is not a format code`);
    }
  }

  private compound(code: number): Value {
    const outerEnd = this.end;
    const size = this.size(code);
    this.offset = this.take(size);
    this.end = this.offset + size;
    this.descend();
    const count = this.size(code);
    this.spend(count);
    const value = code >= CODE.array8 ? this.array(count) : code & 1 ? this.map(count) : this.list(count);
    this.offset = this.end;
    this.end = outerEnd;
    this.depth--;
    return value;
  }

  private list(count: number): Value {
    const value: Value[] = [];
    while (value.length < count) value.push(this.value());
    return { type: 'list', value };
  }

  private map(count: number): Value {
    if (count % 2 !== 0) throw this.malformed('a map has a key with no value');
    const value: [Value, Value][] = [];
    while (value.length < count / 2) value.push([this.value(), this.value()]);
    return { type: 'map', value };
  }

  private array(count: number): Value {
    const descriptors: Value[] = [];
    let code = count === 0 && this.done ? CODE.null : this.u8();
    for (; code === CODE.described; code = this.u8()) {
      this.spend(1);
      if (descriptors.push(this.value()) > MAX_NESTING) throw this.tooDeep();
    }
    const value: Value[] = [];
    while (value.length < count) value.push(this.valueAs(code));
    // A list, map or array may grow when it is written again, so it takes the wide code.
    return { type: 'array', code: code >= CODE.list8 ? code | 0x10 : code, descriptors, value };
  }

  private character(): string {
    const point = this.buffer.readUInt32BE(this.take(4));
    if (point > 0x10ffff) throw this.malformed(`${point} is not a Unicode character`);
    return String.fromCodePoint(point);
  }

  private text(length: number): string {
    const start = this.take(length);
    const text = this.buffer.toString('utf8', start, this.offset);
    if (text.includes('\ufffd')) this.checkUtf8(this.buffer.subarray(start, this.offset));
    return text;
  }

  private checkUtf8(bytes: Uint8Array): void {
    if (!isUtf8(bytes)) throw this.malformed('a string is not UTF-8');
  }

  private octets(length: number): Uint8Array {
    return this.since(this.take(length));
  }

  private size(code: number): number {
    return isNarrow(code) ? this.u8() : this.buffer.readUInt32BE(this.take(4));
  }

  private u8(): number {
    return this.buffer[this.take(1)] as number;
  }

  /** Moves past `length` bytes, and returns where they start. */
  private take(length: number): number {
    const left = this.end - this.offset;
    if (length > left) throw this.malformed(`a value needs ${length} bytes and only ${left} are left`);
    this.offset += length;
    return this.offset - length;
  }

  private spend(count: number): void {
    this.valuesLeft -= count;
    if (this.valuesLeft >= 0) return;
    throw this.malformed(`it claims more values than its bytes can hold, or than the limit of ${MAX_VALUES}`);
  }

  private descend(): void {
    if (++this.depth > MAX_NESTING) throw this.tooDeep();
  }

  private tooDeep(): AmqpError {
    return this.malformed(`values are nested more than ${MAX_NESTING} deep`);
  }

  private malformed(problem: string): AmqpError {
    return decodeError(`Malformed AMQP data at byte ${this.offset - this.start}: ${problem}`);
  }
}
