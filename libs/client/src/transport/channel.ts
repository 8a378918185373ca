import { platform } from '#client-platform';
import {
  decodeFrame,
  deferred,
  FrameBatcher,
  NATIVE_SUBPROTOCOL,
  PenstockError,
  SerialMap,
  toPenstockError,
  type ErrorCode,
  type Frame,
  type Method,
  type Operation,
  type Params,
  type Result,
  type Welcome,
} from '#model';
import type { TlsOptions } from '../api/options.js';
import type { Socket } from './platform/socket.js';

const MISSED_HEARTBEATS = 3;

/** An operation that the broker sends without being asked. */
export type Notice = Operation<'deliver' | 'revoke' | 'end' | 'move'>;

export interface ChannelListener {
  noticed(notice: Notice): void;
  /** A failure that answers no request. */
  failed(error: PenstockError): void;
  closed(error: PenstockError): void;
}

export interface Waiter {
  resolve(answer: unknown): void;
  reject(error: PenstockError): void;
}

export function errorFrom({ code, message }: { code: string; message: string }): PenstockError {
  return new PenstockError(code as ErrorCode, message);
}

/** One socket to one node: frames, requests and their answers, and heartbeats. It does not reconnect. */
export class Channel {
  welcome!: Welcome;
  closedWith: PenstockError | undefined;
  readonly batcher: FrameBatcher;
  private readonly socket: Socket;
  private readonly connected = deferred();
  private readonly waiters = new SerialMap<Waiter>();
  private readonly onClose = new Set<() => void>();
  private watchdog: ReturnType<typeof setInterval> | undefined;
  private listener: ChannelListener | undefined;
  private leaving = false;
  /** While it is paused: the frames that wait, and the last id that was written before. */
  private paused: { readonly frames: Frame[]; readonly lastId: number; readonly answered: () => void } | undefined;
  private lastId = 0;
  private silentBeats = 0;
  private clockOffset = 0;

  constructor(
    readonly url: URL,
    tls?: TlsOptions,
  ) {
    this.socket = platform.openSocket(
      url,
      NATIVE_SUBPROTOCOL,
      {
        opened: this.connected.resolve,
        received: (frame) => this.receive(frame),
        closed: (reason) => this.close(this.lostBecause(reason)),
      },
      tls,
    );
    this.batcher = new FrameBatcher((frame) => this.write(frame), platform.defer);
  }

  /** `params` is called once the socket is connected. */
  async open(params: () => Promise<Params<'open'>>, timeoutMs: number, listener: ChannelListener): Promise<void> {
    const timer = setTimeout(() => this.close(this.lostBecause(`no answer in ${timeoutMs} ms`)), timeoutMs);
    try {
      await this.connected.promise;
      this.welcome = await this.request('open', await params());
      if (this.closedWith) throw this.closedWith;
    } catch (error) {
      this.close(toPenstockError(error));
      throw error;
    } finally {
      clearTimeout(timer);
    }
    this.listener = listener;
    this.clockOffset = this.welcome.now - Date.now();
    // Beats are counted, not timed, so a process that was paused does not blame the broker.
    this.watchdog = setInterval(() => {
      if (++this.silentBeats > MISSED_HEARTBEATS) this.close(this.lostBecause('its heartbeats stopped'));
    }, this.welcome.heartbeatMs);
  }

  /** The broker's time. */
  now(): number {
    return Date.now() + this.clockOffset;
  }

  /** Returns the id under which the answer is awaited. The waiter is rejected if the channel closes. */
  expect(waiter: Waiter): number {
    if (this.closedWith) waiter.reject(this.closedWith);
    else this.waiters.add(this.lastId + 1, waiter);
    return ++this.lastId;
  }

  request<Name extends Method>(method: Name, params: Params<Name>): Promise<Result<Name>> {
    return new Promise((resolve, reject) => {
      const id = this.expect({ resolve: resolve as Waiter['resolve'], reject });
      this.batcher.add({ op: 'request', id, method, params });
    });
  }

  handBack(details: object, envelope: Uint8Array): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.batcher.add({ op: 'handBack', id: this.expect({ resolve, reject }), details, envelope });
    });
  }

  /** Resolves once `work` has, or the channel is closed. */
  unlessClosed(work: Promise<void>): Promise<void> {
    return new Promise((done) => {
      if (this.closedWith) return done();
      this.onClose.add(done);
      void work.then(done, done).then(() => this.onClose.delete(done));
    });
  }

  /**
   * Closes the connection on this node, to resume it on another. Operations added after this are not written, since the
   * node would refuse them.
   */
  leave(): Promise<unknown> {
    const left = this.request('close', { resuming: true });
    this.batcher.flush();
    this.leaving = true;
    return left;
  }

  /** Writes nothing more until `unpause`. Resolves once all that was written is answered, or the channel is closed. */
  pause(): Promise<void> {
    this.batcher.flush();
    return new Promise((answered) => {
      this.paused = { frames: [], lastId: this.lastId, answered };
      this.noteIfAnswered();
    });
  }

  unpause(): void {
    const frames = this.paused?.frames ?? [];
    this.paused = undefined;
    for (const frame of frames) this.write(frame);
  }

  close(error: PenstockError): void {
    if (this.closedWith) return;
    this.closedWith = error;
    clearInterval(this.watchdog);
    this.socket.destroy();
    this.connected.reject(error);
    this.listener?.closed(error);
    for (const [id] of this.waiters.entries()) this.waiters.take(id)?.reject(error);
    for (const notify of this.onClose) notify();
    this.noteIfAnswered();
  }

  private write(frame: Frame): void {
    if (this.paused) this.paused.frames.push(frame);
    else if (!this.closedWith && !this.leaving) this.socket.send(frame);
  }

  private noteIfAnswered(): void {
    if (this.paused && (this.waiters.entries()[0]?.[0] ?? Infinity) > this.paused.lastId) this.paused.answered();
  }

  private lostBecause(reason: string): PenstockError {
    if (this.listener)
      return new PenstockError('CONNECTION_LOST', `Lost the connection to ${this.url.host}: ${reason}`);
    const remedy = 'Check the address, and that the broker is running';
    return new PenstockError('CONNECTION_FAILED', `Cannot connect to ${this.url.host}: ${reason}. ${remedy}`);
  }

  private receive(frame: Uint8Array): void {
    this.silentBeats = 0;
    try {
      decodeFrame(frame, (operation) => this.closedWith ?? this.handle(operation));
      this.noteIfAnswered();
    } catch (error) {
      this.close(toPenstockError(error));
    }
  }

  private handle(operation: Operation): void {
    switch (operation.op) {
      case 'confirm':
        return this.waiters.take(operation.id)?.resolve(operation);
      case 'reply':
        return this.waiters.take(operation.id)?.resolve(operation.result);
      case 'failure':
        if (operation.id === 0) return this.listener?.failed(errorFrom(operation));
        return this.waiters.take(operation.id)?.reject(errorFrom(operation));
      case 'heartbeat':
        // A heartbeat can arrive late but never early, so the largest offset is the most accurate. It shrinks a little
        // with each beat, so that it follows a clock that drifts.
        this.clockOffset = Math.max(operation.now - Date.now(), this.clockOffset - 100);
        return;
      case 'end':
        return operation.consumer === 0 ? this.close(errorFrom(operation)) : this.listener?.noticed(operation);
      case 'deliver':
      case 'revoke':
      case 'move':
        return this.listener?.noticed(operation);
      default:
        throw new PenstockError('PROTOCOL_ERROR', `The broker sent "${operation.op}", which only clients send`);
    }
  }
}
