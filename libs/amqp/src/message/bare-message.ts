// AMQP forbids changing a byte of the bare message: its properties, application properties and body. The remainder
// keeps those sections as they came. Where the envelope has the body's content, it keeps only what framed that.
import { utf8Text, type DeliveryState, type Envelope } from '#model';
import { isTagged, lookUp, symbol, textOf, type Value } from '../codec/values.js';
import { addressOf } from './addresses.js';
import { fromEnvelope } from './from-envelope.js';
import { BODY_FRAMING, unpackRemainder } from './remainder.js';
import { contentLengthAfter, encodeMessage, framingOf, type AmqpMessage, type BareSections } from './sections.js';

const FRAMING_KEY = symbol(BODY_FRAMING);

/**
 * The remainder with the sender's own sections. `isContent` says that the envelope's body is their body's content.
 * Gives nothing where they would take more than `room` bytes.
 */
export function packExactly(
  { annotations = [], footer }: AmqpMessage,
  sections: BareSections,
  isContent: boolean,
  room: number,
): Envelope['foreign'] {
  const { properties, applicationProperties, body = [] } = sections;
  const framing: Value[] = [];
  for (const section of isContent ? body : []) {
    const value = framingOf(section);
    if (value) framing.push({ type: 'binary', value });
  }
  const rest = { annotations: annotations.concat([[FRAMING_KEY, { type: 'list', value: framing }]]), footer };
  const data = encodeMessage(rest, { properties, applicationProperties, body: framing.length > 0 ? [] : body });
  return data.length > room ? undefined : { protocol: 'amqp', data };
}

/** A native client can write any remainder, so framing that does not fit the content exactly is not used. */
function framed(content: Uint8Array, framing: readonly Value[]): Uint8Array[] | undefined {
  const parts: Uint8Array[] = [];
  let at = 0;
  for (const each of framing) {
    if (!isTagged(each) || each.type !== 'binary') return undefined;
    const length = contentLengthAfter(each.value);
    if (length === undefined) return undefined;
    parts.push(each.value, content.subarray(at, (at += length)));
  }
  return at === content.length ? parts : undefined;
}

/** Only the broker may say who sent a message. */
function namesItsSender({ properties }: AmqpMessage, { userId }: Envelope): boolean {
  return (properties?.userId?.length ? utf8Text(properties.userId) : undefined) === userId;
}

function lostNoProperty({ applicationProperties = [] }: AmqpMessage, { properties }: Envelope): boolean {
  return applicationProperties.every(([key]) => properties.has(textOf(key) ?? ''));
}

/** What a receiver needs the broker to fill in: `all` of JMS's headers, or the topic that matched its wildcard. */
export type NeededHeaders = 'all' | 'destination' | 'none';

/** The message for an AMQP receiver. Each bare section has its sender's bytes, unless the broker has to change it. */
export function encodeDelivery(
  envelope: Envelope,
  state: DeliveryState,
  now: number,
  needed: NeededHeaders,
): Uint8Array {
  const sent: BareSections = {};
  const remainder = unpackRemainder(envelope, sent);
  const message = fromEnvelope(envelope, state, now, addressOf, remainder);
  const framing = lookUp(remainder.annotations, BODY_FRAMING);
  if (!framing || !isTagged(framing) || framing.type !== 'list') return encodeMessage(message);

  const exact: BareSections = { body: framing.value.length > 0 ? framed(envelope.body, framing.value) : sent.body };
  // A control property may have become a field among the properties, so losing one changes both sections.
  if (!lostNoProperty(remainder, envelope)) return encodeMessage(message, exact);
  const complete =
    needed === 'none' || (needed === 'destination' && remainder.properties?.to === message.properties?.to);
  if (complete && namesItsSender(remainder, envelope)) {
    [message.properties, exact.properties] = [undefined, sent.properties];
  }
  if (!state.deadLetter) {
    [message.applicationProperties, exact.applicationProperties] = [undefined, sent.applicationProperties];
  }
  return encodeMessage(message, exact);
}
