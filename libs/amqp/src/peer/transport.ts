import type { Duplex } from 'node:stream';
import { ignore } from '#model';
import { Writer } from '../codec/writer.js';
import { AmqpError } from '../errors.js';
import { FrameReader, MAX_FRAME_BYTES, writeFrame, type Frame } from '../frames.js';
import { withShorterError } from './shorter-errors.js';

const FLUSH_BYTES = 64 * 1024;
const CONGESTED_BYTES = 1024 * 1024;
/** How long a peer gets to read our last frames before its socket is destroyed. */
const LINGER_MS = 5000;

export interface TransportListener {
  /** More bytes have come, or reading has resumed. */
  readable(): void;
  congested?(congested: boolean): void;
  /** A frame was not sent, because it cannot be made as small as the peer demands. */
  oversized?(error: AmqpError): void;
  closed(error: AmqpError): void;
}

/** A socket that carries frames. What is sent in one tick leaves in one write. */
export class Transport {
  readonly input = new FrameReader();
  listener: TransportListener | undefined;
  /** Why the socket closed, once it has. */
  failure: AmqpError | undefined;
  /** The largest frame that may be sent. */
  frameBytes = MAX_FRAME_BYTES;
  congested = false;
  paused = false;
  bytesRead = 0;
  lastReadAt = performance.now();
  /** When reading was last paused or resumed. */
  pauseChangedAt = performance.now();
  lastWriteAt = performance.now();

  private readonly output = new Writer();
  private flushQueued = false;
  private heldBack: (() => void) | undefined;
  private queuedElsewhere = 0;
  private ending = false;

  constructor(private readonly socket: Duplex) {
    let reason = 'The peer went away without closing the connection';
    socket.on('data', (chunk: Buffer) => {
      if (this.ending) return;
      this.lastReadAt = performance.now();
      this.bytesRead += chunk.length;
      this.input.push(chunk);
      this.listener?.readable();
    });
    socket.on('error', (error) => (reason = error.message));
    socket.on('close', () => {
      this.ending = true;
      this.failure ??= new AmqpError('amqp:connection:forced', reason);
      this.listener?.closed(this.failure);
    });
  }

  /** Bytes that were sent and that the peer has not taken. */
  get unsentBytes(): number {
    return this.socket.writableLength;
  }

  sendHeader(header: Uint8Array): void {
    this.output.raw(header);
    this.queueFlush();
  }

  send(frame: Frame): void {
    if (this.ending) return;
    this.releaseHeldBack();
    const start = this.output.length;
    writeFrame(this.output, frame);
    if (this.output.length - start > this.frameBytes) {
      this.output.length = start;
      return this.sendShorter(frame);
    }
    if (this.output.length >= FLUSH_BYTES) this.flush();
    else this.queueFlush();
  }

  /** Calls `send` just before anything else is sent, or the tick ends. Until then its frame may still grow. */
  holdBack(send: () => void): void {
    this.releaseHeldBack();
    this.heldBack = send;
    this.queueFlush();
  }

  /** Counts bytes that wait for a session's window towards congestion. */
  countQueued(bytes: number): void {
    this.queuedElsewhere += bytes;
    this.queueFlush();
  }

  pause(paused: boolean): void {
    if (paused === this.paused || this.ending) return;
    this.paused = paused;
    this.pauseChangedAt = performance.now();
    if (paused) this.socket.pause();
    else this.socket.resume();
  }

  /** Sends what is left and closes the socket. Whatever else comes is dropped. */
  end(): void {
    if (this.ending) return;
    this.flush();
    this.ending = true;
    const linger = setTimeout(() => this.socket.destroy(), LINGER_MS).unref();
    this.socket.once('close', () => clearTimeout(linger));
    this.socket.resume().end(ignore);
  }

  private sendShorter({ channel, body }: Frame): void {
    const shorter = body && withShorterError(body);
    if (shorter) return this.send({ channel, body: shorter });
    const problem = `The frame ${body?.kind} does not fit the peer's max-frame-size of ${this.frameBytes}`;
    this.listener?.oversized?.(new AmqpError('amqp:frame-size-too-small', problem));
  }

  private releaseHeldBack(): void {
    const send = this.heldBack;
    this.heldBack = undefined;
    send?.();
  }

  private queueFlush(): void {
    if (this.flushQueued) return;
    this.flushQueued = true;
    process.nextTick(() => {
      this.flush();
      this.flushQueued = false;
      this.checkCongestion();
    });
  }

  private flush(): void {
    this.releaseHeldBack();
    if (this.output.length === 0 || this.ending) return;
    this.lastWriteAt = performance.now();
    // Writes tend to be alike in size, so the next need not grow to this one's.
    this.output.capacity = Math.min(2 * this.output.length, FLUSH_BYTES + 4096);
    this.socket.write(this.output.finish(), this.checkCongestion);
  }

  private readonly checkCongestion = (): void => {
    const congested = this.unsentBytes + this.queuedElsewhere > CONGESTED_BYTES;
    if (congested === this.congested || this.ending) return;
    this.congested = congested;
    this.listener?.congested?.(congested);
  };
}
