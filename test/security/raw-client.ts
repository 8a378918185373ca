import { WebSocket } from 'ws';
import { queue } from '#client';
import { decodeFrame, encodeEnvelope, encodeFrame, NATIVE_SUBPROTOCOL, utf8Bytes } from '#model';
import { loginOf } from './secured.js';

export function envelopeOf(destination, text, fields = {}) {
  const basics = { id: 'ID:1', timestamp: 1, persistent: true, priority: 4, properties: new Map() };
  return encodeEnvelope({ ...basics, destination, bodyType: 'text', body: utf8Bytes(text), ...fields });
}

/** The native protocol by hand, for what the client library would never send. */
export function useRawClients(on) {
  const sockets = [];
  afterEach(() => sockets.splice(0).forEach((socket) => socket.terminate()));

  return async (user, params = {}) => {
    const socket = new WebSocket(`${on.a.url.replace('http', 'ws')}/ws`, NATIVE_SUBPROTOCOL);
    const waiting = new Map();
    sockets.push(socket.on('message', (frame) => decodeFrame(frame, (answer) => waiting.get(answer.id)?.(answer))));
    await new Promise((opened) => socket.once('open', opened));
    const tell = (operation) => socket.send(encodeFrame([operation]));
    const ask = (operation) =>
      new Promise((resolve) => {
        const id = waiting.size + 1;
        waiting.set(id, resolve);
        tell({ ...operation, id });
      });
    const { result } = await ask({ op: 'request', method: 'open', params: { credentials: loginOf(user), ...params } });
    const send = (name, { producer = '', ...fields }) => {
      const unused = { transaction: 0, floor: 0, flags: 0, ttlMs: 0, delayMs: 0, dedupeId: '' };
      return ask({ op: 'send', sequence: 1, producer, envelope: envelopeOf(queue(name), user, fields), ...unused });
    };
    const attach = (source, acknowledge = 'explicit', consumer = waiting.size) =>
      ask({ op: 'request', method: 'attach', params: { consumer, source, acknowledge } });
    return { ...result, tell, ask, send, attach };
  };
}
