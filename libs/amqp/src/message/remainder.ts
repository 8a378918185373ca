import { quoted, type Envelope } from '#model';
import { textOf, typeOf, type Entries } from '../codec/values.js';
import { AmqpError } from '../errors.js';
import { decodeMessage, encodeMessage, type AmqpMessage, type BareSections } from './sections.js';

/** The annotations that JMS clients read and write. */
export const ANNOTATION = {
  messageType: 'x-opt-jms-msg-type',
  destinationKind: 'x-opt-jms-dest',
  replyToKind: 'x-opt-jms-reply-to',
  deliveryTime: 'x-opt-delivery-time',
  deliveryDelay: 'x-opt-delivery-delay',
} as const;

const isReserved = ([key]: Entries[number]): boolean => !textOf(key)?.startsWith('x-');

/** The error for an annotation whose key does not start with `x-`. AMQP reserves those, and forbids ignoring them. */
export function reservedAnnotationIn({ deliveryAnnotations, annotations, footer }: AmqpMessage): AmqpError | undefined {
  const reserved =
    // AMQP itself gives the delivery annotation `rejected` a meaning, which asks nothing of a broker.
    deliveryAnnotations?.find((entry) => isReserved(entry) && textOf(entry[0]) !== 'rejected') ??
    annotations?.find(isReserved) ??
    footer?.find(isReserved);
  if (!reserved) return undefined;
  const name = textOf(reserved[0]);
  const shown = name === undefined ? `of type ${typeOf(reserved[0])}` : quoted(name);
  return new AmqpError('amqp:not-implemented', `The annotation key ${shown} is reserved; start your own with "x-opt-"`);
}

/** The annotation that stores `ConvertedBody.otherSection` in the remainder. It is never sent to a client. */
export const OTHER_SECTION = 'penstock:other-section';
/** Marks a remainder that has the sender's own sections; see `bare-message.ts`. It too is never sent. */
export const BODY_FRAMING = 'penstock:body-framing';

/**
 * What an envelope cannot hold lies in its `foreign` field, as an AMQP message of just those parts.
 * There, a null message type means that the sender gave none. A plain JMS message leaves no remainder.
 */
export function packRemainder(remainder: AmqpMessage): Envelope['foreign'] {
  const { annotations, properties, applicationProperties, body, footer } = remainder;
  const needed = annotations?.length || properties || applicationProperties?.length || body || footer?.length;
  return needed ? { protocol: 'amqp', data: encodeMessage(remainder) } : undefined;
}

/** A native client can put any bytes in `foreign`. If they cannot be read, the message is delivered without them. */
export function unpackRemainder({ foreign }: Envelope, bare?: BareSections): AmqpMessage {
  try {
    return foreign?.protocol === 'amqp' ? decodeMessage(foreign.data, bare) : {};
  } catch {
    return {};
  }
}

/** A time before 1970 is no time: Go and .NET write their zero date, in the year 1, where none was set. */
export function statedExpiry({ properties }: AmqpMessage): number | undefined {
  const expiry = properties?.absoluteExpiryTime ?? 0;
  return expiry > 0 && Number.isSafeInteger(expiry) ? expiry : undefined;
}
