import fc from 'fast-check';
import {
  decodeEnvelope,
  decodeFrame,
  encodeEnvelope,
  encodeFrame,
  FrameBatcher,
  NO_PROPERTIES,
  queue,
} from './index.js';

const envelope = Uint8Array.of(7, 8);

function operationsIn(bytes) {
  const operations = [];
  decodeFrame(bytes, (operation) => operations.push(operation));
  return operations;
}

it.each([
  ['0101046f70656e027b7d', { op: 'request', id: 1, method: 'open', params: {} }],
  [
    '020102ac020401700105060164020708',
    {
      op: 'send',
      id: 1,
      transaction: 2,
      sequence: 300,
      floor: 4,
      producer: 'p',
      flags: 1,
      ttlMs: 5,
      delayMs: 6,
      dedupeId: 'd',
      envelope: envelope,
    },
  ],
  [
    '030102030400027b7d020506',
    { op: 'settle', id: 1, transaction: 2, consumer: 3, settlement: 4, recall: 0, details: {}, tags: [5, 6] },
  ],
  ['040102ffffffffffffff0f04', { op: 'flow', consumer: 1, messages: 2, bytes: 9007199254740991, taken: 4 }],
  ['0501027b7d020708', { op: 'handBack', id: 1, details: {}, envelope }],
  ['41010474727565', { op: 'reply', id: 1, result: true }],
  ['4201016302c3a9', { op: 'failure', id: 1, code: 'c', message: 'é' }],
  ['4301020166', { op: 'confirm', id: 1, matched: 2, firstId: 'f' }],
  [
    '440102030400020708',
    { op: 'deliver', consumer: 1, tag: 2, deliveryCount: 3, expiresAt: 4, deadLetter: undefined, envelope: envelope },
  ],
  [
    '4901020304000506020708',
    { op: 'deliver', consumer: 1, tag: 2, deliveryCount: 3, expiresAt: 4, key: 5, token: 6, envelope: envelope },
  ],
  ['450101720102', { op: 'revoke', consumer: 1, reason: 'r', tags: [2] }],
  ['46010163016d', { op: 'end', consumer: 1, code: 'c', message: 'm' }],
  ['4780d0eab6b733', { op: 'heartbeat', now: 1767225600000 }],
  ['48', { op: 'move' }],
])('keeps the bytes %s that released clients use', (hex, operation) => {
  expect(Buffer.from(encodeFrame([operation])).toString('hex')).toBe(hex);
  expect(operationsIn(new Uint8Array(Buffer.from(hex, 'hex')))).toEqual([operation]);
});

it('leaves a frame alone until it is released, and does not copy a large envelope', () => {
  const frames = [];
  const batcher = new FrameBatcher(
    (frame) => frames.push(frame),
    () => {},
  );
  const bodies = [40_000, 40_000, 40_000, 40_000, 10, 70_000].map((size, index) => Buffer.alloc(size, index));
  const delivery = { op: 'deliver', consumer: 1, tag: 1, deliveryCount: 1, expiresAt: 0 };
  for (const body of bodies) batcher.add({ ...delivery, envelope: body });

  const sent = frames.flatMap(({ bytes, tail }) => operationsIn(Buffer.concat(tail ? [bytes, tail] : [bytes])));
  expect(sent.map((operation, index) => bodies[index].equals(operation.envelope))).toEqual(bodies.map(() => true));
  expect(frames.at(-1).tail).toBe(bodies.at(-1));
});

it('writes a text body as its UTF-8, whatever its length and characters', () => {
  const headers = { id: 'ID:1', timestamp: 1, destination: queue('q'), persistent: true, priority: 4 };
  fc.assert(
    fc.property(fc.nat(400), fc.string({ unit: 'binary' }), fc.nat(200), (padding, piece, times) => {
      const body = 'a'.repeat(padding) + piece.repeat(times);
      const bytes = encodeEnvelope({ ...headers, properties: NO_PROPERTIES, bodyType: 'text', body });
      expect(Buffer.from(decodeEnvelope(bytes).body).toString()).toBe(body);
    }),
    { seed: 7616, numRuns: 300 },
  );
});
