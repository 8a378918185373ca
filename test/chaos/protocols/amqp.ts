import { ACCEPTED, decodeMessage, writeFilters, type Incoming, type Receiver, type TransferState } from '#amqp';
import { ignore } from '#model';
import { amqpClient, text, textIn } from '../../amqp/client.js';
import type { Node } from '../../support/cluster.js';
import { range } from '../../support/fixture.js';
import type { Outcome, Send } from '../history.js';
import { bodyOf, type Delivery } from '../recorder.js';
import { Inbox, PREFETCH, type Peer } from './peer.js';

type Held = Delivery & { incoming: Incoming };

/** In this mode the broker answers an outcome, once that is stored. */
const SETTLES_SECOND = 1;

const outcomeIn = (state: TransferState | undefined): Outcome =>
  state?.kind === 'accepted' ? 'confirmed' : state?.kind === 'rejected' ? 'refused' : 'unknown';

const messageOf = (send: Send, repeatable: boolean) =>
  text(bodyOf(send), {
    properties: { to: send.to === 'audit' ? 'topic://audit' : send.to, groupId: send.group },
    applicationProperties: repeatable ? [['_AMQ_DUPL_ID', `${send.id}`]] : [],
  });

export async function amqpPeer(url: string): Promise<Peer<Held>> {
  const client = await amqpClient({ urls: { amqp: url } } as unknown as Node);
  const close = (): void => void client.socket.destroy();
  const unlessClosed = <T>(work: Promise<T>): Promise<T | undefined> =>
    Promise.race([work, client.closed.then(() => undefined)]);
  const sender = await unlessClosed(client.sender()).catch(ignore);
  if (!sender) throw (close(), new Error('No link could be attached'));
  void sender.ended.then(close);

  const session = client.connection.begin();
  let receiver: Receiver;
  // The library's receiver does not listen for the sender's answers.
  const answers = new Map<number, (state: TransferState | undefined) => void>();
  const onFrame = session.onFrame.bind(session);
  session.onFrame = (body, payload) => {
    if (body.kind === 'disposition') {
      const { first, last = first, state } = body;
      for (const offset of range(last - first + 1)) answers.get(first + offset)?.(state);
    }
    onFrame(body, payload);
  };
  const settle = (deliveries: readonly Held[], state: TransferState): void => {
    for (const { incoming } of deliveries) receiver.settle(incoming, state);
    receiver.flow(receiver.credit + deliveries.length);
  };

  async function transact(deliveries: readonly Held[], sends: readonly Send[]): Promise<Outcome> {
    const transaction = await client.transaction();
    settle(deliveries, transaction.accepted);
    await Promise.all(sends.map((send) => sender.send(messageOf(send, false), transaction.state)));
    const outcome = outcomeIn(await transaction.commit());
    transaction.link.detach();
    return outcome;
  }

  return {
    get open() {
      return !client.socket.destroyed;
    },
    send: (sends, repeatable) =>
      Promise.all(
        sends.map((send) => unlessClosed(sender.send(messageOf(send, repeatable)).catch(close)).then(outcomeIn)),
      ),
    async subscribe(address, selector) {
      const inbox = new Inbox<Held>(client.closed);
      const source = { kind: 'source' as const, address, filter: writeFilters({ selector }) };
      const message = (incoming: Incoming): void => {
        const decoded = decodeMessage(incoming.payload);
        const earlier = decoded.header?.deliveryCount ?? 0;
        inbox.add({
          incoming,
          body: textIn({ message: decoded }),
          deliveryCount: earlier + 1,
          redelivered: earlier > 0,
        });
      };
      receiver = session.receiver(address, { source, rcvSettleMode: SETTLES_SECOND }, { message, detached: close });
      receiver.flow(PREFETCH);
      return inbox.take;
    },
    acknowledge(deliveries) {
      const outcomes = deliveries.map(async ({ incoming: { id } }) => {
        const state = await unlessClosed(new Promise<TransferState | undefined>((answer) => answers.set(id, answer)));
        answers.delete(id);
        return outcomeIn(state);
      });
      settle(deliveries, ACCEPTED);
      return Promise.all(outcomes);
    },
    fail: (deliveries) => settle(deliveries, { kind: 'modified', deliveryFailed: true }),
    commit: async (deliveries, sends) => (await unlessClosed(transact(deliveries, sends).catch(close))) || 'unknown',
    close,
  };
}
