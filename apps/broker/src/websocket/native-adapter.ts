import type { IncomingMessage } from 'node:http';
import type { WebSocket } from 'ws';
import type { ConnectionOptions } from '#engine';
import { ignore, MOST_KEPT, PenstockError, quoted, toPenstockError } from '#model';
import type { Method, Operation, Params, Receipt, Welcome } from '#model';
import type { AdapterContext } from '../core/adapter-context.js';
import { certificateOf } from '../net/client-certificate.js';
import { awaitLogin } from '../net/login-deadline.js';
import { validated } from '../core/validation.js';
import { FrameSocket } from './frame-socket.js';
import { KeptConsumer } from './kept-consumer.js';
import { NativeSession } from './native-session.js';
import { REQUEST_SCHEMAS } from './request-schemas.js';
import { isScheduleMethod, SCHEDULE_REQUESTS } from './schedule-requests.js';

/** What an unanswered operation is taken to cost, beyond its message. */
const OPERATION_BYTES = 1024;
const REQUEST_BYTES = 64 * 1024;

const reply = (id: number, result: unknown): Operation => ({ op: 'reply', id, result });

function confirm(id: number, receipt: Receipt | undefined): Operation {
  return { op: 'confirm', id, matched: receipt?.matched ?? 0, firstId: receipt?.duplicate ? receipt.id : '' };
}

/** One client of the native protocol, from its socket's opening to its end. */
export class NativeAdapter {
  private readonly socket: FrameSocket;
  private readonly loggedIn: () => void;
  private session: NativeSession | undefined;
  private opening = false;
  private gone = false;

  private constructor(
    socket: WebSocket,
    private readonly peer: Pick<ConnectionOptions, 'address' | 'vhost' | 'certificate'>,
    transport: IncomingMessage['socket'],
    private readonly context: AdapterContext,
  ) {
    this.socket = new FrameSocket(socket, transport, context.settings.heartbeatMs, {
      received: (operation) => this.handle(operation),
      congested: (congested) => this.session?.connection.setCongested(congested),
      beat: () => this.beat(),
      failed: (error) => this.fail(error),
      closed: () => this.leave(),
    });
    this.loggedIn = awaitLogin(transport, context.settings, (error) => this.fail(error));
  }

  static serve(socket: WebSocket, request: IncomingMessage, context: AdapterContext): NativeAdapter {
    const vhost = URL.parse(request.url ?? '', 'ws://node')?.searchParams.get('vhost') ?? undefined;
    const peer = { address: request.socket.remoteAddress, vhost, certificate: certificateOf(request.socket) };
    return new NativeAdapter(socket, peer, request.socket, context);
  }

  private handle(operation: Operation): void {
    const { session } = this;
    if (operation.op === 'request') return this.answer(operation.id, REQUEST_BYTES, this.request(operation), reply);
    if (!session) throw new PenstockError('PROTOCOL_ERROR', 'Send the request "open" first, and wait for its reply');
    switch (operation.op) {
      case 'send':
        return this.answer(operation.id, OPERATION_BYTES + operation.envelope.length, session.send(operation), confirm);
      case 'settle':
        return this.answer(operation.id, OPERATION_BYTES, session.settle(operation), reply);
      case 'handBack':
        return this.answer(
          operation.id,
          OPERATION_BYTES + operation.envelope.length,
          session.handBack(operation),
          reply,
        );
      case 'flow':
        return session.flow(operation);
      default:
        throw new PenstockError('PROTOCOL_ERROR', `Only the broker sends "${operation.op}"`);
    }
  }

  /** An operation with id 0 hears only of its failure. */
  private answer<T>(id: number, cost: number, work: Promise<T>, success: (id: number, result: T) => Operation): void {
    this.socket.account(cost);
    work.then(
      (result) => {
        if (id !== 0) this.socket.send(success(id, result));
        this.socket.account(-cost);
      },
      (thrown: unknown) => {
        const { code, message } = toPenstockError(thrown);
        if (code === 'INTERNAL') this.context.logger.error({ err: thrown }, 'An operation failed');
        this.socket.send({ op: 'failure', id, code, message });
        this.socket.account(-cost);
      },
    );
  }

  private async request({ method, params }: Operation<'request'>): Promise<unknown> {
    if (!Object.hasOwn(REQUEST_SCHEMAS, method))
      throw new PenstockError('INVALID_ARGUMENT', `There is no method ${quoted(method)}`);
    const name = method as Method;
    const checked = validated(`the parameters of ${name}`, REQUEST_SCHEMAS[name], params ?? {});
    if (name === 'open') return this.open(checked as Params<'open'>);
    if (!this.session)
      throw new PenstockError('ILLEGAL_STATE', 'Send the request "open" first, and wait for its reply');
    if (isScheduleMethod(name)) return SCHEDULE_REQUESTS[name](this.session.connection.access, checked as never);
    return this.session[name](checked as never);
  }

  private async open({
    vhost = this.peer.vhost,
    clientId,
    resumeToken,
    credentials,
    kept,
  }: Params<'open'>): Promise<Welcome> {
    if (this.opening) throw new PenstockError('ILLEGAL_STATE', 'A socket can open only one connection');
    this.opening = true;
    const { broker, settings } = this.context;
    const emit = (operation: Operation): void => this.socket.send(operation);
    const listed = kept?.map((entry) => new KeptConsumer(entry, emit));
    const connection = await broker.connect(
      { protocol: 'native', ...this.peer, vhost, clientId, resumeToken, credentials, kept: listed },
      { move: () => this.socket.send({ op: 'move' }), ended: (error) => this.socket.end(error) },
    );
    this.loggedIn();
    this.session = new NativeSession(connection, emit, listed ?? []);
    if (this.gone) this.leave();
    return {
      connectionId: connection.id,
      resumeToken: connection.opening.resumeToken,
      resumed: connection.opening.resumed,
      node: settings.nodeName,
      now: connection.host.now(),
      heartbeatMs: settings.heartbeatMs,
      maxMessageBytes: settings.maxMessageBytes,
      duplicateWindowMs: connection.host.defaults.duplicateWindowMs,
      maxLoginBytes: settings.maxLoginBytes,
      maxKept: MOST_KEPT,
      retains: true,
      kept: listed?.map((each) => each.result()),
    };
  }

  private beat(): void {
    if (this.session) this.socket.send({ op: 'heartbeat', now: this.session.connection.host.now() });
  }

  private fail(error: PenstockError): void {
    this.context.logger.warn({ client: this.peer.address, code: error.code }, `Closing a connection: ${error.message}`);
    this.socket.end(error);
    this.leave();
  }

  private leave(): void {
    this.gone = true;
    this.session?.connection.close('lost', { resuming: true }).catch(ignore);
  }
}
