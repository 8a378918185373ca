import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { WebSocket } from 'ws';
import { VERSION } from '#config';
import { shuttingDown, ignore, PenstockError, utf8Bytes } from '#model';
import { encodeFrame, FrameParser, VERSIONS, type ClientFrame, type ServerFrame } from '#stomp';
import type { AdapterContext } from '../core/adapter-context.js';
import { certificateOf } from '../net/client-certificate.js';
import type { Listener } from '../net/listening.js';
import { loggedIn } from '../net/lobby.js';
import { ReadingRest, READS_PER_TURN } from '../net/reading-rest.js';
import { watchForStall } from '../net/stall-watch.js';
import { listenOnTcp } from '../net/tcp-listener.js';
import { agreeHeartBeats, agreeVersion, credentialsOf } from './handshake.js';
import { startHeartBeats } from './heart-beats.js';
import { Replies, type Effect, type Reply } from './replies.js';
import { StompSession } from './stomp-session.js';
import { ClientSocket } from '../net/client-socket.js';

/** The frames' own negotiation decides the version, whichever of these is chosen. */
export const STOMP_SUBPROTOCOLS = ['v12.stomp', 'v11.stomp', 'v10.stomp', 'stomp'];

export function listenForStomp(context: AdapterContext): Promise<Listener> {
  const serve = (socket: Socket): StompAdapter => new StompAdapter(context, socket);
  return listenOnTcp(context, { scheme: 'stomp', portSetting: 'stompPort', serve });
}

export function serveStompWebSocket(socket: WebSocket, request: IncomingMessage, context: AdapterContext): void {
  const vhost = URL.parse(request.url ?? '', 'ws://node')?.searchParams.get('vhost') ?? undefined;
  new StompAdapter(context, request.socket.setKeepAlive(true, 60_000), socket, vhost);
}

/** One STOMP client, from its socket's opening to its end. */
class StompAdapter {
  private readonly socket: ClientSocket;
  private readonly parser: FrameParser;
  private readonly replies = new Replies((reply) => this.answer(reply));
  private readonly rest = new ReadingRest(() => this.readFrames());
  private readonly address: string | undefined;
  private session: StompSession | undefined;
  private stopTimers: () => void;
  /** `blocked` waits for one frame's reply; `finishing` reads no more, and sends the replies that it owes. */
  private state: 'reading' | 'blocked' | 'finishing' | 'closed' = 'reading';
  private inputEnded = false;
  private moving = false;

  constructor(
    private readonly context: AdapterContext,
    private readonly transport: Socket,
    webSocket?: WebSocket,
    private readonly vhost?: string,
  ) {
    this.address = transport.remoteAddress;
    this.parser = new FrameParser(context.settings);
    this.socket = new ClientSocket(transport, webSocket, {
      received: (chunk) => {
        if (this.state === 'finishing' || this.state === 'closed') return;
        this.parser.push(chunk);
        this.readFrames();
        if (!this.parser.midFrame) framesAreWhole();
      },
      inputEnded: () => {
        this.inputEnded = true;
        this.readFrames();
      },
      congested: (congested) => this.session?.connection.setCongested(congested),
    });
    const { loginTimeoutMs } = context.settings;
    const framesAreWhole = watchForStall(transport, loginTimeoutMs, () =>
      this.fail(
        new PenstockError('TIMEOUT', `The rest of a frame did not come in ${loginTimeoutMs} ms`),
        this.parser.receipt,
      ),
    );
    const late = (): void => this.fail(new PenstockError('TIMEOUT', `No CONNECT came in ${loginTimeoutMs} ms`));
    const deadline = setTimeout(late, loginTimeoutMs);
    this.stopTimers = () => clearTimeout(deadline);
  }

  /** Sets each whole frame going without waiting for the one before, so that they share the store's batches. */
  private readFrames(): void {
    if (this.rest.isOn) return this.reportBacklog();
    let frame: ClientFrame | undefined;
    let left = READS_PER_TURN;
    try {
      for (; left > 0 && this.state === 'reading' && (frame = this.parser.next()); left--) {
        const effect = this.handle(frame);
        if (effect.blocking) this.state = 'blocked';
        this.replies.add(frame.headers.get('receipt'), frame.size, effect);
        frame = undefined;
      }
    } catch (error) {
      this.fail(error, frame ? frame.headers.get('receipt') : this.parser.receipt);
    }
    this.session?.flushAcknowledgements();
    this.reportBacklog();
    if (this.state !== 'reading') return;
    if (left === 0) this.rest.begin();
    else if (this.inputEnded) this.finish(undefined, { confirmed: () => this.close('lost') });
    else if (this.moving && this.session?.idle) this.leaveForShutdown();
  }

  private handle(frame: ClientFrame): Effect {
    if (!this.session) return { done: this.connect(frame), blocking: true };
    if (frame.command !== 'DISCONNECT') return this.session.handle(frame);
    return { done: this.session.disconnect(), blocking: true, confirmed: () => this.close('seen') };
  }

  private async connect(frame: ClientFrame): Promise<void> {
    const { broker, settings } = this.context;
    const version = agreeVersion(frame);
    const terms = version === '1.0' ? { outgoingMs: 0, incomingMs: 0 } : agreeHeartBeats(frame, settings);
    this.stopTimers();
    const connection = await broker.connect(
      {
        protocol: 'stomp',
        address: this.address,
        credentials: credentialsOf(frame),
        certificate: certificateOf(this.transport),
        vhost: this.vhost,
        hostname: frame.headers.get('host'),
        clientId: frame.headers.get('client-id') || undefined,
      },
      { move: () => this.move(), ended: (error) => this.fail(error) },
    );
    loggedIn(this.transport);
    this.parser.version = version;
    this.session = new StompSession(connection, {
      version,
      send: (outgoing) => this.send(outgoing),
      written: () => this.socket.written(),
      fail: (error) => this.fail(error),
    });
    this.send({
      command: 'CONNECTED',
      headers: Object.entries({
        version,
        session: connection.id,
        server: `Penstock/${VERSION}`,
        'heart-beat': `${terms.outgoingMs},${terms.incomingMs}`,
      }),
    });
    this.stopTimers = startHeartBeats(this.socket, terms, settings.stompHeartbeatGrace, (error) =>
      this.close('lost', error),
    );
  }

  private answer({ receipt, effect, error }: Reply): void {
    if (this.state === 'closed') return;
    // A late acknowledgement harms nothing, so the client is told and may carry on.
    if (error?.code === 'STALE_DELIVERY') this.sendError(error, receipt);
    else if (error) return this.close('seen', error, receipt);
    else if (receipt !== undefined)
      this.send({ command: 'RECEIPT', headers: [['receipt-id', receipt], ...(effect.headers?.() ?? [])] });
    if (!error) effect.confirmed?.();
    if (effect.blocking && this.state === 'blocked') {
      this.state = 'reading';
      this.readFrames();
    } else if (this.socket.paused || this.replies.bytes === 0) {
      this.reportBacklog();
    }
  }

  private reportBacklog(): void {
    // What a client sends behind its CONNECT stays in the socket until it has logged in.
    const loggingIn = !this.session && this.state === 'blocked' && this.parser.unreadBytes > 0;
    this.socket.setBacklog(loggingIn ? Infinity : this.replies.bytes + this.parser.unreadBytes);
  }

  /** STOMP cannot ask a client to move. It gets no more messages, and is closed once it has settled what it has. */
  private move(): void {
    this.moving = true;
    this.session?.stopDeliveries().then(() => this.readFrames(), ignore);
  }

  private leaveForShutdown(): void {
    this.fail(shuttingDown());
  }

  /** The frames before it are still answered. */
  private fail(error: unknown, receipt?: string): void {
    this.finish(receipt, { done: Promise.reject(error) });
  }

  private finish(receipt: string | undefined, last: Effect): void {
    if (this.state !== 'closed') this.state = 'finishing';
    this.session?.stopDeliveries().catch(ignore);
    this.replies.add(receipt, 0, last);
  }

  /** The client hears last, so that its messages and its client id are free by the time it reconnects. */
  private close(cause: 'seen' | 'lost', error?: PenstockError, receipt?: string): void {
    if (this.state === 'closed') return;
    this.state = 'closed';
    this.stopTimers();
    if (error) this.log(error);
    const hangUp = (): void => {
      if (error) this.sendError(error, receipt);
      this.socket.end();
    };
    Promise.resolve(this.session?.close(cause)).then(hangUp, hangUp);
  }

  private log(error: PenstockError): void {
    const { logger } = this.context;
    const fields = { client: this.address, code: error.code };
    if (error.code === 'INTERNAL') logger.error({ ...fields, err: error.cause }, 'A STOMP frame failed');
    else if (error.code !== 'SHUTTING_DOWN') logger.warn(fields, `Closing a STOMP connection: ${error.message}`);
  }

  private sendError({ code, message }: PenstockError, receipt: string | undefined): void {
    const body = utf8Bytes(message);
    const headers = {
      message,
      code,
      'receipt-id': receipt,
      version: this.session ? undefined : VERSIONS.join(','),
      'content-type': 'text/plain',
      'content-length': String(body.length),
    };
    this.send({ command: 'ERROR', headers: Object.entries(headers), body });
  }

  private send(frame: ServerFrame): void {
    this.socket.send(encodeFrame(frame, this.parser.version ?? '1.0'));
  }
}
