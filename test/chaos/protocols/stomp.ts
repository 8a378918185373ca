import { StompClient, type Frame, type Headers } from '../../support/stomp-client.js';
import type { Outcome, Send } from '../history.js';
import { bodyOf, type Delivery } from '../recorder.js';
import { stretched } from '../../support/stretch.js';
import { Inbox, outcomeOf, PREFETCH, type Peer } from './peer.js';

const BEAT_MS = stretched(1000);

const codeIn = ({ cause }: Error): string | undefined => (cause as Frame | undefined)?.headers['code'];
const confirmed = (): Outcome => 'confirmed';
const answerTo = (request: Promise<Frame>) => request.then(confirmed, (error) => outcomeOf(codeIn(error)));

const headersOf = ({ to, group }: Send): Headers => ({
  destination: `/${to === 'audit' ? 'topic' : 'queue'}/${to}`,
  JMSXGroupID: group,
});

export async function stompPeer(url: string): Promise<Peer<Delivery & { frame: Frame }>> {
  const client = await StompClient.connect(url, { 'heart-beat': `${BEAT_MS},0` });
  const beating = setInterval(() => client.socket.write('\n'), BEAT_MS / 2);
  void client.closed.then(() => clearInterval(beating));
  let transactions = 0;
  return {
    get open() {
      return !client.socket.destroyed;
    },
    send: (sends, repeatable) =>
      Promise.all(
        sends.map((send) => {
          const headers = { ...headersOf(send), _AMQ_DUPL_ID: repeatable ? send.id : undefined };
          return answerTo(client.request('SEND', headers, bodyOf(send)));
        }),
      ),
    async subscribe(queue, selector) {
      const inbox = new Inbox<Delivery & { frame: Frame }>(client.closed);
      client.onMessage = (frame) => {
        const { JMSXDeliveryCount = 1, redelivered } = frame.headers;
        inbox.add({ frame, body: frame.body, deliveryCount: Number(JMSXDeliveryCount), redelivered: !!redelivered });
      };
      const headers = { ack: 'client-individual', 'activemq.prefetchSize': PREFETCH, selector };
      await client.subscribe(`/queue/${queue}`, headers);
      return inbox.take;
    },
    acknowledge: (deliveries) =>
      Promise.all(
        deliveries.map(({ frame }) =>
          client.ack(frame).then(confirmed, (error) => (codeIn(error) === 'STALE_DELIVERY' ? 'refused' : 'unknown')),
        ),
      ),
    fail: (deliveries) => deliveries.forEach(({ frame }) => client.write('NACK', client.naming(frame))),
    commit(deliveries, sends) {
      const transaction = ++transactions;
      client.write('BEGIN', { transaction });
      for (const { frame } of deliveries) client.write('ACK', { ...client.naming(frame), transaction });
      for (const send of sends) client.write('SEND', { ...headersOf(send), transaction }, bodyOf(send));
      return answerTo(client.request('COMMIT', { transaction }));
    },
    close: () => void client.socket.destroy(),
  };
}
