import { generate, type Packet } from 'mqtt-packet';
import { messageOf } from '#model';
import type { ClientSocket } from '../net/client-socket.js';
import type { Version } from './packet-check.js';

/** Smaller packets are joined for one write, and larger ones are not worth the copy. */
const JOINED_BYTES = 64 * 1024;
const LONGEST_REASON = 1000;

/** The links that have packets to write in this tick. */
let unflushed: ClientLink[] = [];
/** A publish gives many subscribers the very same packets, which are then joined once. */
let latest: { readonly packets: readonly Buffer[]; readonly joined: Buffer } | undefined;

function flushAll(): void {
  const links = unflushed;
  unflushed = [];
  for (const link of links) link.flush();
  latest = undefined;
}

function join(packets: readonly Buffer[]): Buffer {
  const same = latest?.packets.length === packets.length && latest.packets.every((each, at) => each === packets[at]);
  if (!latest || !same) latest = { packets, joined: Buffer.concat(packets) };
  return latest.joined;
}

/** The way to one client, and what it said that it can take. */
export class ClientLink {
  version: Version = 4;
  maxPacketBytes = Infinity;
  /** Whether it takes a reason string in packets other than CONNACK and DISCONNECT. */
  wantsReasons = true;
  private packets: Buffer[] = [];
  private bytes = 0;

  constructor(
    private readonly socket: ClientSocket,
    /** Ends the connection, and tells the client why. */
    readonly fail: (error: unknown) => void,
  ) {}

  /** The `problem` goes with it, where the client can take that. */
  send(packet: Packet, problem?: unknown): void {
    const options = { protocolVersion: this.version };
    const mayExplain = this.wantsReasons || packet.cmd === 'connack' || packet.cmd === 'disconnect';
    if (problem !== undefined && this.version === 5 && mayExplain) {
      const reasonString = messageOf(problem).slice(0, LONGEST_REASON).replaceAll('\0', '');
      const explained = generate({ ...packet, properties: { reasonString } } as Packet, options);
      if (explained.length <= this.maxPacketBytes) return this.write(explained);
    }
    const bytes = generate(packet, options);
    if (bytes.length <= this.maxPacketBytes) this.write(bytes);
  }

  write(packet: Buffer): void {
    if (this.bytes + packet.length > JOINED_BYTES) this.flush();
    if (this.packets.push(packet) === 1 && unflushed.push(this) === 1) process.nextTick(flushAll);
    this.bytes += packet.length;
  }

  flush(): void {
    const { packets } = this;
    const [first, second] = packets;
    if (!first) return;
    [this.packets, this.bytes] = [[], 0];
    this.socket.write(second ? join(packets) : first);
  }
}
