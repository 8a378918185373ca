import type { Outcome, Send } from '../history.js';
import { bodyOf, type Delivery } from '../recorder.js';
import { stretched } from '../../support/stretch.js';
import { outcomeOf, PREFETCH, type Peer } from './peer.js';

type Held = Delivery & { lease: string };

const LEASE_MS = stretched(3000);
const WAIT_MS = stretched(2000);

const leasesOf = (deliveries: readonly Held[]): string[] => deliveries.map(({ lease }) => lease);
const outgoing = (send: Send) => ({ body: bodyOf(send), groupId: send.group });

/** It has no connection, and counts as closed once a request has failed. */
export async function restPeer(url: string): Promise<Peer<Held>> {
  let open = true;

  async function post(path: string, json?: object, headers = {}) {
    try {
      const request = json && {
        body: JSON.stringify(json),
        headers: { 'content-type': 'application/json', ...headers },
      };
      const response = await fetch(`${url}/v1/${path}`, { method: 'POST', ...request });
      const body = await response.json();
      open &&= response.ok;
      return { ...body, outcome: response.ok ? 'confirmed' : outcomeOf(body.code) };
    } catch {
      open = false;
      return { outcome: 'unknown' };
    }
  }

  return {
    get open() {
      return open;
    },
    async send(sends, repeatable) {
      const [{ id, to }] = sends;
      const key = repeatable ? { 'idempotency-key': `${id}` } : {};
      const { outcome } = await post(`queues/${to}/batch`, { messages: sends.map(outgoing) }, key);
      return sends.map(() => outcome);
    },
    async subscribe(queue, selector) {
      const query = new URLSearchParams({ max: `${PREFETCH}`, waitMs: `${WAIT_MS}`, leaseMs: `${LEASE_MS}` });
      if (selector) query.set('selector', selector);
      return async () => (await post(`queues/${queue}/receive?${query}`)).messages ?? [];
    },
    async acknowledge(deliveries) {
      const leases = leasesOf(deliveries);
      const { outcome, stale } = await post('leases/acknowledge', { leases });
      if (stale) return leases.map((lease): Outcome => (stale.includes(lease) ? 'refused' : 'confirmed'));
      return leases.map(() => (outcome === 'confirmed' ? outcome : 'unknown'));
    },
    fail: (deliveries) => void post('leases/release', { leases: leasesOf(deliveries) }),
    async commit(deliveries, sends) {
      const destinationOf = ({ to }: Send) => ({ kind: to === 'audit' ? 'topic' : 'queue', name: to });
      const send = sends.map((each) => ({ ...outgoing(each), destination: destinationOf(each) }));
      return (await post('transactions', { send, acknowledge: leasesOf(deliveries) })).outcome;
    },
    close: () => void (open = false),
  };
}
