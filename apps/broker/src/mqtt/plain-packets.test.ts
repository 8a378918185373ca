import fc from 'fast-check';
import { generate } from 'mqtt-packet';
import { plainPuback, plainPublish, readPlain } from './plain-packets.js';

const publishes = fc
  .record({
    topic: fc.string({ unit: 'grapheme', minLength: 1 }),
    qos: fc.constantFrom(0, 1, 2),
    retain: fc.boolean(),
    dup: fc.boolean(),
    messageId: fc.integer({ min: 1, max: 65_535 }),
    // These lie on both sides of each step in the size of the packet's length.
    payload: fc
      .oneof(fc.nat(130), fc.integer({ min: 16_350, max: 16_390 }), fc.integer({ min: 2_097_120, max: 2_097_160 }))
      .map((length) => Buffer.alloc(length, 'abc')),
  })
  .map((fields) => ({ cmd: 'publish', ...fields, messageId: fields.qos > 0 ? fields.messageId : undefined }));
const headerEnd = (bytes) => bytes.findIndex((byte, at) => at > 0 && byte < 0x80) + 1;

it.each([4, 5])('writes and reads a PUBLISH of version %i as the codec does', (version) => {
  const agrees = ({ payload, ...fields }) => {
    const bytes = generate({ ...fields, payload }, { protocolVersion: version });
    expect(plainPublish(fields, payload, version).equals(bytes)).toBe(true);
    const { payload: read, ...rest } = readPlain(bytes, headerEnd(bytes), version);
    expect([rest, read.equals(payload)]).toEqual([fields, true]);
  };
  fc.assert(fc.property(publishes, agrees), { seed: 1 });
});

it('leaves a PUBLISH with properties to the codec', () => {
  const publish = { cmd: 'publish', topic: 'a', payload: '', qos: 0, properties: { contentType: 'text/plain' } };
  expect(readPlain(generate(publish, { protocolVersion: 5 }), 2, 5)).toBeUndefined();
});

it.each([1, 65_535])('writes and reads the PUBACK for %i', (messageId) => {
  expect(plainPuback(messageId)).toEqual(generate({ cmd: 'puback', messageId }));
  expect(readPlain(plainPuback(messageId), 2, 5)).toEqual({ cmd: 'puback', messageId });
});
