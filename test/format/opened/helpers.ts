import { queue } from '#client';
import { takeReady } from '../../support/fixture.js';
import { asAdmin, loginOf } from '../contents.js';

export const refused = (code: string) => ({ code });

/** Each acts as the administrator, on whichever node `on` has at the time. */
export function helpersFor(on) {
  const admin = (route: string, body?: object) => asAdmin(on.node, route, body);
  const session = async (acknowledge?, options = {}) =>
    (await on.node.connect({ ...loginOf('admin'), ...options })).createSession({ acknowledge });
  const consumerOf = async (name: string, acknowledge?) => (await session(acknowledge)).createConsumer(queue(name));
  return {
    admin,
    session,
    consumerOf,
    messagesIn: async (name: string) => (await admin(`GET /v1/queues/${name}/search`)).messages,
    readyIn: async (name: string) => takeReady(await consumerOf(name)),
    send: async (destination, body, options?) => (await session()).createProducer(destination).send(body, options),
  };
}
