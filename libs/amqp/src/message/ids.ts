// Message and correlation ids as JMS shows them. The text says the AMQP type, so each converts back exactly.
import { isTagged, typeOf, type Value } from '../codec/values.js';
import { decodeError } from '../errors.js';

const TYPED = /^ID:AMQP_(STRING|NO_PREFIX|UUID|ULONG|BINARY):(.*)$/s;

const hex = (bytes: Uint8Array): string => Buffer.from(bytes).toString('hex');
const unhex = (text: string): Uint8Array => Buffer.from(text.replaceAll('-', ''), 'hex');

export function correlationIdText(id: Value): string {
  if (typeof id === 'string') return TYPED.test(id) ? `ID:AMQP_STRING:${id}` : id;
  if (isTagged(id)) {
    if (id.type === 'ulong') return `ID:AMQP_ULONG:${id.value}`;
    if (id.type === 'binary') return `ID:AMQP_BINARY:${hex(id.value).toUpperCase()}`;
    if (id.type === 'uuid') return `ID:AMQP_UUID:${hex(id.value).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}`;
  }
  throw decodeError(`A message or correlation id must be a string, ulong, uuid or binary, not ${typeOf(id)}`);
}

export function messageIdText(id: Value): string {
  return typeof id === 'string' && !id.startsWith('ID:') ? `ID:AMQP_NO_PREFIX:${id}` : correlationIdText(id);
}

export function idValue(text: string): Value {
  const typed = TYPED.exec(text);
  if (!typed) return text;
  const [, type, rest = ''] = typed;
  if (type === 'STRING' || type === 'NO_PREFIX') return rest;
  if (type === 'UUID' && /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i.test(rest))
    return { type: 'uuid', value: unhex(rest) };
  if (type === 'BINARY' && rest.length % 2 === 0 && /^[\da-f]*$/i.test(rest))
    return { type: 'binary', value: unhex(rest) };
  if (type === 'ULONG' && /^\d{1,20}$/.test(rest) && BigInt(rest) < 2n ** 64n)
    return { type: 'ulong', value: BigInt(rest) };
  return text;
}

export function uuidText(value: Uint8Array): string {
  return correlationIdText({ type: 'uuid', value }).slice('ID:AMQP_UUID:'.length);
}
