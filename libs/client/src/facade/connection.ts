import { platform } from '#client-platform';
import { checkChoice, checkOptionNames, PenstockError, type Destination } from '#model';
import type { Connection, ConnectionEvents, ConnectionFactory as Factory } from '../api/connection.js';
import type { Message } from '../api/message.js';
import { definedIn, resolveOptions, type ConnectOptions } from '../api/options.js';
import type { RequestOptions } from '../api/producer.js';
import type { Schedules } from '../api/schedules.js';
import { ACKNOWLEDGE_MODES, type Session, type SessionOptions } from '../api/session.js';
import { Core } from '../runtime/core.js';
import { SessionState } from '../runtime/session-state.js';
import { nodeUrl } from '../transport/link.js';
import { AsyncCloseable } from './disposal.js';
import { Requestor } from './requestor.js';
import { ClientSchedules } from './schedules.js';
import { ClientSession } from './session.js';

class ClientConnection extends AsyncCloseable implements Connection {
  readonly clientId: string | undefined;
  readonly schedules: Schedules;
  readonly #core: Core;
  #requestor: Requestor | undefined;
  #closing: Promise<void> | undefined;

  constructor(core: Core) {
    super();
    this.#core = core;
    this.clientId = core.options.clientId;
    this.schedules = new ClientSchedules(core.link);
  }

  async createSession(options: SessionOptions = {}): Promise<Session> {
    checkOptionNames('createSession()', options, ['acknowledge']);
    const { acknowledge = 'auto' } = options;
    checkChoice('acknowledge', acknowledge, ACKNOWLEDGE_MODES);
    this.#core.checkOpen();
    return new ClientSession(new SessionState(this.#core, acknowledge));
  }

  async start(): Promise<void> {
    const core = this.#core;
    core.checkOpen();
    core.setStarted(true);
    // Under pre-acknowledge, starting is what takes messages off their queue.
    const eager = [...core.receivers.values()].filter(
      ({ session, attachedBefore }) => attachedBefore && session.mode === 'pre',
    );
    await Promise.all(eager.map((receiver) => receiver.drain()));
  }

  async stop(): Promise<void> {
    const core = this.#core;
    core.checkOpen();
    core.setStarted(false);
    await core.until(
      () => [...core.sessions].every((session) => session.unfinishedWork === 0),
      core.options.closeTimeoutMs,
    );
  }

  request<Reply>(destination: Destination, body?: unknown, options: RequestOptions = {}): Promise<Message<Reply>> {
    this.#requestor ??= new Requestor(new ClientSession(new SessionState(this.#core, 'pre')));
    return this.#requestor.request(destination, body, options) as Promise<Message<Reply>>;
  }

  async lookup<Found extends Destination | Factory>(name: string): Promise<Found> {
    const { link, nodes: ownNodes, options } = this.#core;
    const binding = await link.request('lookup', { name });
    if (binding.kind !== 'connection-factory') return binding as Found;
    const { domain, clientId, prefetch, nodes = ownNodes.map(String) } = binding;
    const vhost = options.vhost ?? link.latest.url.searchParams.get('vhost') ?? undefined;
    const Kind =
      domain === 'queue' ? QueueConnectionFactory : domain === 'topic' ? TopicConnectionFactory : ConnectionFactory;
    return new Kind(nodes, { vhost, clientId, prefetch }) as Factory as Found;
  }

  on<Event extends keyof ConnectionEvents>(
    event: Event,
    listener: (value: ConnectionEvents[Event]) => void,
  ): () => void {
    checkChoice('The event', event, Object.keys(this.#core.listeners));
    const listeners = this.#core.listeners[event] as Set<typeof listener>;
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#core.close());
  }
}

/** The addresses of a cluster's nodes, and the options for connections to it. */
export class ConnectionFactory implements Factory {
  protected readonly domain: 'queue' | 'topic' | undefined = undefined;
  readonly #nodes: readonly URL[];
  readonly #options: ConnectOptions;

  constructor(nodes: string | readonly string[], options: ConnectOptions = {}) {
    this.#nodes = [nodes].flat().map(nodeUrl);
    if (this.#nodes.length === 0) throw new PenstockError('INVALID_ARGUMENT', 'Give the address of at least one node');
    const resolved = resolveOptions(options);
    this.#options = { ...resolved, tracing: resolved.tracing ?? platform.tracing };
  }

  async createConnection(options: ConnectOptions = {}): Promise<Connection> {
    const core = new Core(this.#nodes, resolveOptions({ ...this.#options, ...definedIn(options) }), this.domain);
    await core.open();
    return new ClientConnection(core);
  }
}

/** Its connections refuse topics. */
export class QueueConnectionFactory extends ConnectionFactory {
  protected override readonly domain = 'queue';
}

/** Its connections refuse queues. */
export class TopicConnectionFactory extends ConnectionFactory {
  protected override readonly domain = 'topic';
}

export async function connect(nodes: string | readonly string[], options?: ConnectOptions): Promise<Connection> {
  return new ConnectionFactory(nodes, options).createConnection();
}
