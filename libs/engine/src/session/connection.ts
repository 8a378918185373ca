import {
  checkName,
  hasCode,
  ignore,
  isQueue,
  PenstockError,
  randomToken,
  toPenstockError,
  type Destination,
  type Receipt,
  type Source,
} from '#model';
import { addressOf, type LeavingCause, type ProducerIdentity } from '#store';
import type { ConsumerOwner } from '../consuming/consumer-owner.js';
import type { ConsumerRegistry } from '../consuming/consumer-registry.js';
import type { PlainRoutes } from '../consuming/plain-routes.js';
import { Refusals } from '../consuming/refusals.js';
import { startedAt, startOf } from '../consuming/seeking.js';
import { MailboxConsumer } from '../consuming/mailbox-consumer.js';
import { mappingOpened } from '../catalog/mount-status.js';
import type { PlainSubscriber } from '../consuming/plain-subscriber.js';
import { scopedTo, type Access } from '../security/access.js';
import { recordChange, recordDiscard } from '../security/audit.js';
import { permitControl, permitSource } from '../security/reading.js';
import { prepareSend, receiptFor, type Sender } from '../producing/sending.js';
import { attachToMailbox, checkSource, subscribePlain } from './attaching.js';
import type { Takeover } from './keeping.js';
import { Transaction, type TransactionOptions } from './transaction.js';
import type {
  ConnectionListener,
  Consumer,
  ConsumerOptions,
  ConsumerSink,
  SendRequest,
  Sequenced,
} from '../contracts/types.js';
import type { VirtualHost } from '../host/virtual-host.js';

export interface Opening {
  readonly id: string;
  readonly clientId: string | undefined;
  readonly resumeToken: string;
  readonly generation: number;
  readonly resumed: boolean;
}

/** What a connection shares with the node's other connections to its virtual host. */
export interface ConnectionOwner {
  readonly consumers: ConsumerRegistry;
  readonly plainRoutes: PlainRoutes;
  forget(connection: Connection): void;
}

/**
 * The session core: what a client can do, in no protocol's terms. Calls take effect in the order
 * in which they are made, whether or not the earlier ones were awaited.
 */
export class Connection implements ConsumerOwner, Sender {
  readonly host: VirtualHost;
  readonly registry: ConsumerRegistry;
  readonly refusals: Refusals;
  readonly id: string;
  readonly clientId: string | undefined;
  /** While the client reads too slowly, its consumers are given nothing more. */
  congested = false;
  private readonly consumers = new Map<MailboxConsumer | PlainSubscriber, { source: Source; sink: ConsumerSink }>();
  private readonly stopWatching: () => void;
  /** Consumers of kept messages, which must not use up the room of those that attach again. */
  private adopted = 0;
  private closed = false;

  constructor(
    private readonly owner: ConnectionOwner,
    readonly access: Access,
    readonly opening: Opening,
    readonly listener: ConnectionListener,
  ) {
    this.host = access.host;
    this.registry = owner.consumers;
    this.refusals = new Refusals(this.host);
    this.stopWatching = access.watch(() => this.review());
    this.id = opening.id;
    this.clientId = opening.clientId;
  }

  /** Resolves once the message is stored. */
  async send(request: SendRequest, sequenced?: Sequenced): Promise<Receipt> {
    this.checkOpen();
    const send = prepareSend(this.access, this, request);
    try {
      return receiptFor(request.envelope.id, await this.host.store.send(send, this.identify(sequenced)));
    } catch (error) {
      this.refusals.note(error);
      throw error;
    }
  }

  transaction(options?: TransactionOptions): Transaction {
    return new Transaction(this, options);
  }

  /** Whether this client's send or commit took effect. Definite for one made before it resumed. */
  tookEffect(sequence: number): Promise<boolean> {
    return this.host.store.tookEffect(this.id, scopedTo(this.access.user, this.id), sequence);
  }

  /** Once this resolves, a topic consumer sees every later publish. Only a bridge reads `asStored`. */
  async createConsumer(source: ConsumerOptions, sink: ConsumerSink, asStored = false): Promise<Consumer> {
    this.checkOpen();
    this.checkRoomForConsumer();
    checkSource(this, source);
    const terms = permitSource(this.access, source);
    this.host.names.checkSource(source, this.clientId);
    const start = startOf(this.host, source);
    const options = asStored ? source : this.host.catalog.mounts.resolve(source);
    const plain = !isQueue(options.destination) && !options.subscription && options.acknowledge !== 'explicit';
    const { consumer, stored } =
      plain && !start
        ? subscribePlain(this, this.owner.plainRoutes, options, sink)
        : attachToMailbox(this, options, sink, { terms, from: start?.from });
    this.consumers.set(consumer, { source, sink });
    try {
      const replays = (await stored) === 'replays' ? start : undefined;
      if (replays || source.seekTo !== undefined)
        Object.assign(consumer, { start: await startedAt(this.access, source, replays) });
      if (!asStored)
        await mappingOpened(this.host.catalog, options.destination, options.subscription?.durable === true);
      return consumer;
    } catch (error) {
      consumer.close('unseen').catch(ignore);
      throw error;
    }
  }

  /** Takes charge of the messages that the store handed over as the connection opened. */
  adopt({ address, successor, holder, deliveries, options }: Takeover, stale: Takeover['deliveries']): void {
    if (stale.length === deliveries.length) return;
    const [{ source, sink }, gone] = [options, new Set(stale)];
    const consumer = new MailboxConsumer(this, address, { id: successor, connection: this.id }, sink);
    consumer.holder = holder;
    consumer.inherit(deliveries.filter((delivery) => !gone.has(delivery)));
    this.consumers.set(consumer, { source, sink });
    this.adopted++;
    options.adopted(consumer);
  }

  /** Deletes a subscription of this client id or, with none, a global one. */
  async unsubscribe(name: string): Promise<void> {
    checkName('subscription name', name);
    permitControl(this.access, { name, clientId: this.clientId });
    const remove = (kind: 'subscription' | 'non-durable-subscription'): Promise<number> =>
      this.host.store.admin.delete(addressOf({ kind, name, clientId: this.clientId }), { ifUnused: true });
    const count = await remove('subscription').catch((error: unknown) => {
      if (!hasCode(error, 'NOT_FOUND')) throw error;
      return remove('non-durable-subscription').catch((second: unknown) => {
        throw hasCode(second, 'NOT_FOUND') ? error : second;
      });
    });
    await recordDiscard(this.access, 'delete', { name, clientId: this.clientId }, count);
  }

  async createTemporary<Kind extends 'temporary-queue' | 'temporary-topic'>(kind: Kind): Promise<Destination<Kind>> {
    const destination = { kind, name: randomToken(15) };
    await this.host.store.createTemporary(this.id, this.opening.generation, addressOf(destination));
    return destination;
  }

  async deleteTemporary(destination: Destination): Promise<void> {
    const address = addressOf(destination);
    if (
      destination.kind === 'temporary-topic' &&
      [...this.consumers.values()].some(({ source }) => addressOf(source.destination) === address)
    ) {
      throw new PenstockError('IN_USE', 'The temporary topic still has a consumer; close that first');
    }
    const count = await this.host.store.deleteTemporary(this.id, address);
    if (count > 0)
      await recordChange(this.access, { action: 'temporary-queue.delete', target: destination.name, count });
  }

  setCongested(congested: boolean): void {
    if (congested === this.congested) return;
    this.congested = congested;
    if (!congested) for (const consumer of this.consumers.keys()) consumer.pushCredit();
  }

  /** Returns what its consumers hold. If the client is `resuming`, temporary destinations wait a lease for it. */
  async close(cause: LeavingCause, options: { resuming?: boolean } = {}): Promise<void> {
    if (this.closed) return;
    const [{ store, defaults }, { resuming = false }] = [this.host, options];
    const consumers = [...this.consumers.keys()].filter((consumer) => consumer instanceof MailboxConsumer);
    if (cause === 'unseen') for (const consumer of consumers) consumer.requeueSeen();
    const close = (): Promise<unknown> =>
      store.close(this.id, this.opening.generation, cause, resuming ? defaults.nodeLeaseMs : undefined);
    const stored = store.consumers.detachAhead(consumers, cause, resuming)?.then(close) ?? close();
    this.discard();
    await stored;
  }

  /** Closes it from the node's side, at no cost in attempts. The client may resume. */
  dismiss(error: PenstockError): void {
    if (this.closed) return;
    this.close('seen', { resuming: true }).catch(ignore);
    this.listener.ended(error);
  }

  /** For a connection that the store has already let go of. */
  end(error: PenstockError): void {
    if (this.closed) return;
    this.discard();
    this.listener.ended(error);
  }

  /** Ends the consumers that would receive nothing more now that `root` is mounted. */
  onMounted(root: string): void {
    for (const [consumer, { source, sink }] of this.consumers) {
      const error = this.host.catalog.mounts.strands(source, root);
      if (!error) continue;
      consumer.close('seen').catch(ignore);
      sink.ended(error);
    }
  }

  /** For a consumer whose filters change. Its rights are reviewed by the new ones from now on. */
  redefine(consumer: MailboxConsumer, source: Source): void {
    const known = this.consumers.get(consumer);
    if (known) known.source = source;
  }

  forget(consumer: Consumer): void {
    this.consumers.delete(consumer as MailboxConsumer);
  }

  identify(sequenced: Sequenced | undefined): ProducerIdentity | undefined {
    if (!sequenced) return undefined;
    const { sequence, floor, keepMs, producer = this.id } = sequenced;
    return {
      producer: scopedTo(this.access.user, producer),
      sequence,
      floor,
      keepMs,
      connection: this.id,
      generation: this.opening.generation,
    };
  }

  private checkOpen(): void {
    if (this.closed) throw new PenstockError('CONNECTION_LOST', 'The connection is closed');
  }

  private checkRoomForConsumer(): void {
    const { maxConsumers } = this.host.settings;
    if (this.consumers.size < maxConsumers + this.adopted) return;
    throw new PenstockError('LIMIT_EXCEEDED', `A connection may have at most ${maxConsumers} consumers; close some`);
  }

  /** Ends the connection, or some of its consumers, if the user may no longer have them. Their messages go back. */
  review(): void {
    try {
      this.access.permitClientId(this.clientId);
    } catch (error) {
      return this.dismiss(toPenstockError(error));
    }
    for (const [consumer, { source, sink }] of this.consumers) {
      try {
        permitSource(this.access, source);
      } catch (error) {
        consumer.close('seen').catch(ignore);
        sink.ended(toPenstockError(error));
      }
    }
  }

  private discard(): void {
    this.closed = true;
    this.stopWatching();
    for (const consumer of this.consumers.keys()) consumer.discard();
    this.owner.forget(this);
  }
}
