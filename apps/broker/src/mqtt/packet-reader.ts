import { parser, type Packet, type Parser } from 'mqtt-packet';
import type { Settings } from '#config';
import { HEADER_BYTES, messageOf } from '#model';
import { checkPacket, CONNECT, versionOf, type UserProperty, type Version } from './packet-check.js';
import { readPlain } from './plain-packets.js';
import { malformed, MqttError, protocolError, REASON } from './reasons.js';

const LARGEST_PACKET = 268_435_460;
const NOTHING: Buffer = Buffer.alloc(0);

export interface Received {
  readonly packet: Packet;
  readonly size: number;
  /** Those of its message or will, in order. */
  readonly userProperties: readonly UserProperty[];
}

export const maxPacketBytes = ({ maxMessageBytes }: Settings): number =>
  Math.min(maxMessageBytes + HEADER_BYTES, LARGEST_PACKET);

/** A parser is given only whole packets, so all clients of one version can share it. */
const parsers = new Map<Version, Parser>();
let parsed: Packet | undefined;

function parse(bytes: Buffer, version: Version): Packet {
  const shared = parsers.get(version) ?? parser({ protocolVersion: version }).on('packet', (each) => (parsed = each));
  try {
    // With no listener for errors, the parser throws them.
    shared.parse(bytes);
  } catch (error) {
    parsers.delete(version);
    throw malformed(messageOf(error));
  }
  const packet = parsed as Packet;
  parsed = undefined;
  // A parser keeps a CONNECT as its settings, password and all.
  if (packet.cmd === 'connect') parsers.delete(version);
  else parsers.set(version, shared);
  return packet;
}

/** Cuts a client's bytes into packets. One that is too large is refused by its header, before the rest has come. */
export class PacketReader {
  /** Known from the start of its CONNECT. */
  version: Version | undefined;
  private buffer = NOTHING;
  private start = 0;
  private end = 0;

  constructor(private readonly settings: Settings) {}

  get unreadBytes(): number {
    return this.end - this.start;
  }

  /** Bytes that have been read are never written over, so a packet's payload stays as it is. */
  push(chunk: Buffer): void {
    const unread = this.unreadBytes;
    if (unread === 0) return void ([this.buffer, this.start, this.end] = [chunk, 0, chunk.length]);
    if (this.end + chunk.length > this.buffer.length) {
      const larger = Buffer.allocUnsafe(2 * unread + chunk.length);
      this.buffer.copy(larger, 0, this.start, this.end);
      [this.buffer, this.start, this.end] = [larger, 0, unread];
    }
    this.end += chunk.copy(this.buffer, this.end);
  }

  next(): Received | undefined {
    const [headBytes, size] = this.header() ?? [];
    if (!headBytes || !size || this.unreadBytes < size) return undefined;
    const bytes = size === this.buffer.length ? this.buffer : this.buffer.subarray(this.start, this.start + size);
    this.start += size;
    if (this.unreadBytes === 0) [this.buffer, this.start, this.end] = [NOTHING, 0, 0];
    const version = (this.version ??= versionOf(bytes, headBytes));
    const userProperties = checkPacket(bytes, headBytes, version, this.settings);
    return { packet: readPlain(bytes, headBytes, version) ?? parse(bytes, version), size, userProperties };
  }

  /** The length of the next packet's fixed header, and that of the whole packet. */
  private header(): [number, number] | undefined {
    const { buffer, start, version, settings } = this;
    if (this.unreadBytes === 0) return undefined;
    const isConnect = buffer.readUInt8(start) >> 4 === CONNECT;
    if (isConnect === (version !== undefined)) throw protocolError('The first packet, and no other, must be a CONNECT');
    for (let at = 1, length = 0; at < this.unreadBytes; at++) {
      const byte = buffer.readUInt8(start + at);
      length += (byte & 0x7f) << (7 * (at - 1));
      if (byte >= 0x80 && at === 4) throw malformed("The packet's length has more than four bytes");
      if (byte >= 0x80) continue;
      if (byte === 0 && at > 1 && version === 5) throw malformed("The packet's length has more bytes than it needs");
      const [size, limit] = [at + 1 + length, isConnect ? settings.maxLoginBytes : maxPacketBytes(settings)];
      if (size <= limit) return [at + 1, size];
      // The refusal must be in the client's version, which is in the seventh byte after the header.
      if (isConnect && this.unreadBytes < at + 8) return undefined;
      if (isConnect && buffer[start + at + 7] === 5) this.version = 5;
      throw new MqttError(REASON.tooLarge, `The packet has ${size} bytes, over the limit of ${limit}`);
    }
    return undefined;
  }
}
