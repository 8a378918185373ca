// The commonest packets have no properties, and are read and written here at a fraction of the codec's cost.
import type { IPublishPacket, Packet, QoS } from 'mqtt-packet';
import type { Version } from './packet-check.js';

const [PUBLISH, PUBACK] = [0x30, 0x40];
const [DUP, RETAIN] = [0x08, 0x01];

/** Gives nothing for any other packet. `bytes` have passed `checkPacket`, and their fixed header ends at `start`. */
export function readPlain(bytes: Buffer, start: number, version: Version): Packet | undefined {
  const first = bytes.readUInt8(0);
  if (first === PUBACK && bytes.length === 4) return { cmd: 'puback', messageId: bytes.readUInt16BE(2) };
  if ((first & 0xf0) !== PUBLISH) return undefined;
  const qos = ((first >> 1) & 3) as QoS;
  const topicEnd = start + 2 + bytes.readUInt16BE(start);
  let at = topicEnd + (qos > 0 ? 2 : 0);
  if (version === 5 && bytes[at++] !== 0) return undefined;
  return {
    cmd: 'publish',
    topic: bytes.toString('utf8', start + 2, topicEnd),
    qos,
    retain: (first & RETAIN) !== 0,
    dup: (first & DUP) !== 0,
    messageId: qos > 0 ? bytes.readUInt16BE(topicEnd) : undefined,
    payload: bytes.subarray(at),
  };
}

/** A PUBACK that reports success, which is the same in both versions. */
export function plainPuback(messageId: number): Buffer {
  const packet = Buffer.allocUnsafe(4);
  packet.writeUInt32BE(((PUBACK << 24) | (2 << 16)) + messageId);
  return packet;
}

export function plainPublish(
  { topic, qos, retain, dup, messageId = 0 }: Omit<IPublishPacket, 'payload'>,
  payload: Uint8Array,
  version: Version,
): Buffer {
  const topicBytes = Buffer.byteLength(topic);
  const length = 2 + topicBytes + (qos > 0 ? 2 : 0) + (version === 5 ? 1 : 0) + payload.length;
  const lengthBytes = Math.ceil((32 - Math.clz32(length)) / 7);
  const packet = Buffer.allocUnsafe(1 + lengthBytes + length);
  let at = packet.writeUInt8(PUBLISH | (dup ? DUP : 0) | (qos << 1) | (retain ? RETAIN : 0));
  for (let rest = length; rest > 0; rest >>= 7) packet[at++] = (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0);
  at = packet.writeUInt16BE(topicBytes, at);
  at += packet.write(topic, at);
  if (qos > 0) at = packet.writeUInt16BE(messageId, at);
  if (version === 5) packet[at++] = 0;
  packet.set(payload, at);
  return packet;
}
