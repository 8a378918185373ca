import { decodeEnvelope, encodeEnvelope } from '#model';
import type { DueWill } from '#store';
import { deadLetterRefused } from '../consuming/dead-letters.js';
import type { SendRequest } from '../contracts/types.js';
import { prepareSend, stamped, type Sender } from '../producing/sending.js';
import { Access } from '../security/access.js';
import type { Identity, Peer } from '../security/identity.js';
import type { Connection } from './connection.js';

/** Outlasts any outage between the publishing of a will and the removal of its record. */
const OUTCOME_KEPT_MS = 30 * 24 * 3600 * 1000;

/** A message that is published for a client that goes away without a farewell. */
export interface Will {
  readonly request: Pick<SendRequest, 'envelope' | 'ttlMs' | 'retain' | 'literal'>;
  readonly delayMs: number;
}

interface StoredWill extends Omit<Will['request'], 'envelope'>, Peer {
  readonly envelope: string;
  readonly identity: Identity;
  readonly sender: Sender;
}

/** Refuses a will that the client could not publish now. It is stored with who the client is, and no credentials. */
export function writeWill(access: Access, sender: Sender, { request }: Will): string {
  prepareSend(access, sender, request);
  const { user, groups, vhosts, rights, clientIds } = access.identity();
  const { protocol, address } = access.login;
  const envelope = Buffer.from(encodeEnvelope(request.envelope)).toString('base64');
  const identity = { user, groups, vhosts, rights, clientIds };
  return JSON.stringify({ ...request, envelope, protocol, address, identity, sender } satisfies StoredWill);
}

/** The policies of today decide. The will of a user who has been removed is published with the grants that they had. */
export async function publishWill(own: Connection, will: DueWill): Promise<void> {
  const { host, security } = own.access;
  const { envelope, protocol, address, identity, sender, ...request } = JSON.parse(will.data) as StoredWill;
  const { user } = identity;
  const current = (user !== undefined && security.users.find(user)) || identity;
  const access = new Access(host, security, { protocol, address, user, identity: () => current }, sender.clientId);
  const message = { ...decodeEnvelope(Buffer.from(envelope, 'base64')), timestamp: host.now() };
  const { producer, sequence } = will;
  const { generation } = own.opening;
  await host.store.send(prepareSend(access, sender, { ...request, envelope: message }), {
    ...{ producer, sequence, floor: sequence, keepMs: OUTCOME_KEPT_MS },
    ...{ connection: own.id, generation },
  });
}

/** Keeps a will that can no longer be published in its turn. */
export function deadLetterWill({ host }: Connection, will: DueWill, why: string): Promise<void> {
  const { envelope, identity } = JSON.parse(will.data) as StoredWill;
  const message = stamped(decodeEnvelope(Buffer.from(envelope, 'base64')), identity.user);
  return deadLetterRefused(host, message, `it is a will that was still refused when its client came back: ${why}`);
}
