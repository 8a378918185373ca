import { EventEmitter, once } from 'node:events';
import { connect, type Socket } from 'node:net';

export type Headers = Readonly<Record<string, string | number | boolean | undefined>>;

export interface Frame {
  readonly command: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly bytes: Buffer;
  readonly body: string;
}

const ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', ':': '\\c', '\\': '\\\\' };
const MEANINGS = Object.fromEntries(Object.entries(ESCAPES).map(([meaning, escape]) => [escape, meaning]));
const PATIENCE_MS = 20_000;

/** A STOMP client on TCP that adds no header of its own accord. It shares no code with the broker. */
export class StompClient {
  /** Takes the MESSAGE frames, which otherwise wait for `next`. */
  onMessage: ((frame: Frame) => void) | undefined;
  /** Frames that have come and not been taken, other than the receipts that `request` waits for. */
  readonly frames: Frame[] = [];
  readonly closed: Promise<unknown>;
  welcome: Frame | undefined;
  heartBeats = 0;
  private readonly changes = new EventEmitter();
  private readonly requests = new Map<string, (answer: Frame | undefined) => void>();
  private input: Buffer = Buffer.alloc(0);
  private version = '1.0';
  private receipts = 0;

  private constructor(readonly socket: Socket) {
    socket.on('data', (chunk: Buffer) => this.read(chunk)).on('error', () => {});
    this.closed = new Promise((resolve) => socket.on('close', resolve)).then(() => {
      for (const answer of this.requests.values()) answer(undefined);
      this.changes.emit('change');
    });
  }

  /** Opens the socket, and says nothing. */
  static async open(url: string): Promise<StompClient> {
    const { hostname, port } = new URL(url);
    const socket = connect({ host: hostname, port: Number(port), noDelay: true });
    await once(socket, 'connect');
    return new StompClient(socket);
  }

  /** Speaks 1.2 unless the headers say otherwise. */
  static async connect(url: string, headers: Headers = {}): Promise<StompClient> {
    const client = await StompClient.open(url);
    client.write('CONNECT', { 'accept-version': '1.2', host: 'localhost', ...headers });
    const welcome = (client.welcome = await client.next());
    if (welcome.command === 'CONNECTED') {
      client.version = welcome.headers['version'] ?? '1.0';
      return client;
    }
    client.socket.destroy();
    throw new Error(welcome.headers['message']);
  }

  /** Frames written in one tick leave together. */
  write(command: string, headers: Headers = {}, body: string | Uint8Array = ''): void {
    let head = `${command}\n`;
    for (const [name, value] of Object.entries(headers)) {
      if (value !== undefined) head += `${this.escaped(name)}:${this.escaped(String(value))}\n`;
    }
    if (!this.socket.writableCorked) {
      this.socket.cork();
      setImmediate(() => this.socket.uncork());
    }
    if (typeof body === 'string') this.socket.write(`${head}\n${body}\0`);
    else this.socket.write(Buffer.concat([Buffer.from(`${head}\n`), body, Buffer.alloc(1)]));
  }

  /** Writes a frame, and resolves on its RECEIPT. An ERROR rejects with its message, and is the cause. */
  request(command: string, headers: Headers = {}, body?: string | Uint8Array): Promise<Frame> {
    const receipt = `r${++this.receipts}`;
    this.write(command, { ...headers, receipt }, body);
    return new Promise((resolve, reject) => {
      if (this.socket.closed) return reject(new Error('The connection closed'));
      this.requests.set(receipt, (answer) => {
        if (answer?.command === 'RECEIPT') resolve(answer);
        else reject(new Error(answer ? answer.headers['message'] : 'The connection closed', { cause: answer }));
      });
    });
  }

  send(destination: string, body: string | Uint8Array, headers: Headers = {}): Promise<Frame> {
    return this.request('SEND', { destination, ...headers }, body);
  }

  /** The subscription's id is its destination, unless the headers give one. */
  subscribe(destination: string, headers: Headers = {}): Promise<Frame> {
    return this.request('SUBSCRIBE', { id: destination, destination, ...headers });
  }

  /** The headers by which this version's ACK and NACK name a message. */
  naming({ headers }: Frame): Headers {
    if (this.version === '1.2') return { id: headers['ack'] };
    const subscription = this.version === '1.1' ? headers['subscription'] : undefined;
    return { 'message-id': headers['message-id'], subscription };
  }

  ack(message: Frame, headers: Headers = {}): Promise<Frame> {
    return this.request('ACK', { ...this.naming(message), ...headers });
  }

  nack(message: Frame, headers: Headers = {}): Promise<Frame> {
    return this.request('NACK', { ...this.naming(message), ...headers });
  }

  async next(): Promise<Frame> {
    for (;;) {
      const frame = this.frames.shift();
      if (frame) return frame;
      if (this.socket.closed) throw new Error('The connection closed');
      await once(this.changes, 'change', { signal: AbortSignal.timeout(PATIENCE_MS) });
    }
  }

  async take(count: number): Promise<Frame[]> {
    const frames: Frame[] = [];
    while (frames.length < count) frames.push(await this.next());
    return frames;
  }

  async disconnect(): Promise<void> {
    await this.request('DISCONNECT');
    this.socket.destroy();
  }

  private escaped(text: string): string {
    if (this.version === '1.0') return text;
    return text.replace(this.version === '1.1' ? /[\n:\\]/g : /[\n\r:\\]/g, (special) => ESCAPES[special] ?? special);
  }

  private unescaped(text: string): string {
    return this.version === '1.0' ? text : text.replace(/\\./g, (escape) => MEANINGS[escape] ?? escape);
  }

  private read(chunk: Buffer): void {
    this.input = this.input.length > 0 ? Buffer.concat([this.input, chunk]) : chunk;
    for (let frame; (frame = this.parse());) {
      const receipt = frame.headers['receipt-id'] ?? '';
      const answer = this.requests.get(receipt);
      this.requests.delete(receipt);
      if (answer) answer(frame);
      else if (frame.command === 'MESSAGE' && this.onMessage) this.onMessage(frame);
      else this.frames.push(frame);
    }
    this.changes.emit('change');
  }

  private parse(): Frame | undefined {
    for (; this.input[0] === 10; this.heartBeats++) this.input = this.input.subarray(1);
    const { input } = this;
    const headEnd = input.indexOf('\n\n');
    if (headEnd < 0) return undefined;
    const [command = '', ...lines] = input.toString('utf8', 0, headEnd).split('\n');
    const headers: Record<string, string> = {};
    for (const line of lines) {
      const colon = line.indexOf(':');
      headers[this.unescaped(line.slice(0, colon))] ??= this.unescaped(line.slice(colon + 1));
    }
    const end = input.indexOf(0, headEnd + 2 + Number(headers['content-length'] ?? 0));
    if (end < 0) return undefined;
    this.input = input.subarray(end + 1);
    const bytes = input.subarray(headEnd + 2, end);
    return { command, headers, bytes, body: bytes.toString() };
  }
}
