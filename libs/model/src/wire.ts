import type { ByteReader, ByteWriter } from './bytes.js';

/** The WebSocket subprotocol, which names the protocol's version. */
export const NATIVE_SUBPROTOCOL = 'v1.penstock';

/** How a consumer ends a delivery, in the order of the tags on the wire. */
export const SETTLEMENTS = ['acknowledge', 'release', 'requeue', 'retry', 'dead-letter', 'postpone'] as const;
/** What else is taken back from the consumer, so that nothing overtakes the returned messages. */
export const RECALLS = ['none', 'all', 'group', 'seen-group'] as const;

/** The bits of a send's `flags`. */
export const SEND_FLAGS = { mandatory: 1, retain: 2 } as const;

/** The operations, with their fields in their order on the wire. docs/protocol.md gives their meaning. */
interface Operations {
  request: { id: number; method: string; params: unknown };
  send: {
    id: number;
    transaction: number;
    sequence: number;
    floor: number;
    producer: string;
    flags: number;
    ttlMs: number;
    delayMs: number;
    dedupeId: string;
    envelope: Uint8Array;
  };
  settle: {
    id: number;
    transaction: number;
    consumer: number;
    settlement: number;
    recall: number;
    details: unknown;
    tags: readonly number[];
  };
  flow: { consumer: number; messages: number; bytes: number; taken: number };
  handBack: { id: number; details: unknown; envelope: Uint8Array };
  reply: { id: number; result: unknown };
  failure: { id: number; code: string; message: string };
  confirm: { id: number; matched: number; firstId: string };
  deliver: {
    consumer: number;
    tag: number;
    deliveryCount: number;
    expiresAt: number;
    deadLetter: unknown;
    /** With these a client can keep the message as it resumes. Where there is no token, neither is sent. */
    key?: number | undefined;
    token?: number | undefined;
    /** Such a delivery always has a key and a token on the wire, which may be 0. */
    retained?: boolean | undefined;
    envelope: Uint8Array;
  };
  revoke: { consumer: number; reason: string; tags: readonly number[] };
  end: { consumer: number; code: string; message: string };
  heartbeat: { now: number };
  move: object;
}

export type OperationName = keyof Operations;
export type Operation<Name extends OperationName = OperationName> = {
  [Each in Name]: { readonly op: Each } & Readonly<Operations[Each]>;
}[Name];

const OPCODES = {
  request: 1,
  send: 2,
  settle: 3,
  flow: 4,
  handBack: 5,
  reply: 65,
  failure: 66,
  confirm: 67,
  deliver: 68,
  revoke: 69,
  end: 70,
  heartbeat: 71,
  move: 72,
  deliverKeepable: 73,
  deliverRetained: 74,
} as const;

function writeJson(writer: ByteWriter, value: unknown): void {
  writer.text(value === undefined ? '' : JSON.stringify(value));
}

function writeNumbers(writer: ByteWriter, values: readonly number[]): void {
  writer.uint(values.length);
  for (const value of values) writer.uint(value);
}

function readJson(reader: ByteReader, longest: number): unknown {
  const text = reader.text();
  if (text.length > longest) throw reader.malformed(`a JSON field is over the limit of ${longest} characters`);
  try {
    return text === '' ? undefined : JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may hold a password.
    throw reader.malformed('a field is not valid JSON');
  }
}

function readNumbers(reader: ByteReader, longest: number): number[] {
  const [count, values] = [reader.uint(), [] as number[]];
  if (count > longest) throw reader.malformed(`a list is over the limit of ${longest} numbers`);
  while (values.length < count) values.push(reader.uint());
  return values;
}

// Each operation is spelt out below, since a loop over a table of fields took several times as long.

/** Writes all but the bytes of an envelope, which is always the last field. The caller adds them, or sends them apart. */
export function writeOperation(writer: ByteWriter, operation: Operation): void {
  switch (operation.op) {
    case 'request':
      writer.u8(OPCODES.request);
      writer.uint(operation.id);
      writer.text(operation.method);
      return writeJson(writer, operation.params);
    case 'send':
      writer.u8(OPCODES.send);
      writer.uint(operation.id);
      writer.uint(operation.transaction);
      writer.uint(operation.sequence);
      writer.uint(operation.floor);
      writer.text(operation.producer);
      writer.uint(operation.flags);
      writer.uint(operation.ttlMs);
      writer.uint(operation.delayMs);
      writer.text(operation.dedupeId);
      return writer.uint(operation.envelope.length);
    case 'settle':
      writer.u8(OPCODES.settle);
      writer.uint(operation.id);
      writer.uint(operation.transaction);
      writer.uint(operation.consumer);
      writer.uint(operation.settlement);
      writer.uint(operation.recall);
      writeJson(writer, operation.details);
      return writeNumbers(writer, operation.tags);
    case 'flow':
      writer.u8(OPCODES.flow);
      writer.uint(operation.consumer);
      writer.uint(operation.messages);
      writer.uint(operation.bytes);
      return writer.uint(operation.taken);
    case 'handBack':
      writer.u8(OPCODES.handBack);
      writer.uint(operation.id);
      writeJson(writer, operation.details);
      return writer.uint(operation.envelope.length);
    case 'reply':
      writer.u8(OPCODES.reply);
      writer.uint(operation.id);
      return writeJson(writer, operation.result);
    case 'failure':
      writer.u8(OPCODES.failure);
      writer.uint(operation.id);
      writer.text(operation.code);
      return writer.text(operation.message);
    case 'confirm':
      writer.u8(OPCODES.confirm);
      writer.uint(operation.id);
      writer.uint(operation.matched);
      return writer.text(operation.firstId);
    case 'deliver':
      if (operation.retained) writer.u8(OPCODES.deliverRetained);
      else writer.u8(operation.token ? OPCODES.deliverKeepable : OPCODES.deliver);
      writer.uint(operation.consumer);
      writer.uint(operation.tag);
      writer.uint(operation.deliveryCount);
      writer.uint(operation.expiresAt);
      writeJson(writer, operation.deadLetter);
      if (operation.token || operation.retained) {
        writer.uint(operation.key ?? 0);
        writer.uint(operation.token ?? 0);
      }
      return writer.uint(operation.envelope.length);
    case 'revoke':
      writer.u8(OPCODES.revoke);
      writer.uint(operation.consumer);
      writer.text(operation.reason);
      return writeNumbers(writer, operation.tags);
    case 'end':
      writer.u8(OPCODES.end);
      writer.uint(operation.consumer);
      writer.text(operation.code);
      return writer.text(operation.message);
    case 'heartbeat':
      writer.u8(OPCODES.heartbeat);
      return writer.uint(operation.now);
    case 'move':
      return writer.u8(OPCODES.move);
  }
}

/** `longest` bounds the numbers of a list, and the characters of JSON. */
export function readOperation(reader: ByteReader, longest = Infinity): Operation {
  const opcode = reader.u8();
  switch (opcode) {
    case OPCODES.request:
      return { op: 'request', id: reader.uint(), method: reader.text(), params: readJson(reader, longest) };
    case OPCODES.send:
      return {
        op: 'send',
        id: reader.uint(),
        transaction: reader.uint(),
        sequence: reader.uint(),
        floor: reader.uint(),
        producer: reader.text(),
        flags: reader.uint(),
        ttlMs: reader.uint(),
        delayMs: reader.uint(),
        dedupeId: reader.text(),
        envelope: reader.bytes(),
      };
    case OPCODES.settle:
      return {
        op: 'settle',
        id: reader.uint(),
        transaction: reader.uint(),
        consumer: reader.uint(),
        settlement: reader.uint(),
        recall: reader.uint(),
        details: readJson(reader, longest),
        tags: readNumbers(reader, longest),
      };
    case OPCODES.flow:
      return {
        op: 'flow',
        consumer: reader.uint(),
        messages: reader.uint(),
        bytes: reader.uint(),
        taken: reader.uint(),
      };
    case OPCODES.handBack:
      return { op: 'handBack', id: reader.uint(), details: readJson(reader, longest), envelope: reader.bytes() };
    case OPCODES.reply:
      return { op: 'reply', id: reader.uint(), result: readJson(reader, longest) };
    case OPCODES.failure:
      return { op: 'failure', id: reader.uint(), code: reader.text(), message: reader.text() };
    case OPCODES.confirm:
      return { op: 'confirm', id: reader.uint(), matched: reader.uint(), firstId: reader.text() };
    case OPCODES.deliver:
    case OPCODES.deliverKeepable:
    case OPCODES.deliverRetained:
      return {
        op: 'deliver',
        consumer: reader.uint(),
        tag: reader.uint(),
        deliveryCount: reader.uint(),
        expiresAt: reader.uint(),
        deadLetter: readJson(reader, longest),
        key: opcode === OPCODES.deliver ? undefined : reader.uint(),
        token: opcode === OPCODES.deliver ? undefined : reader.uint(),
        retained: opcode === OPCODES.deliverRetained || undefined,
        envelope: reader.bytes(),
      };
    case OPCODES.revoke:
      return { op: 'revoke', consumer: reader.uint(), reason: reader.text(), tags: readNumbers(reader, longest) };
    case OPCODES.end:
      return { op: 'end', consumer: reader.uint(), code: reader.text(), message: reader.text() };
    case OPCODES.heartbeat:
      return { op: 'heartbeat', now: reader.uint() };
    case OPCODES.move:
      return { op: 'move' };
    default:
      throw reader.malformed(`${opcode} is not a known opcode`);
  }
}
