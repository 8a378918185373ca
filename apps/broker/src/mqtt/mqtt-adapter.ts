import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { IConnectPacket } from 'mqtt-packet';
import type { WebSocket } from 'ws';
import { ignore, messageOf, PenstockError, shuttingDown, toPenstockError } from '#model';
import type { AdapterContext } from '../core/adapter-context.js';
import { certificateOf } from '../net/client-certificate.js';
import { ClientSocket } from '../net/client-socket.js';
import { loggedIn } from '../net/lobby.js';
import { ReadingRest, READS_PER_TURN } from '../net/reading-rest.js';
import { watchForStall } from '../net/stall-watch.js';
import { ClientLink } from './client-link.js';
import { acceptance, sessionOptionsOf } from './handshake.js';
import { InOrder } from './in-order.js';
import type { Effect } from './inflow.js';
import { KeepAlive } from './keep-alive.js';
import { MqttSession } from './mqtt-session.js';
import type { UserProperty } from './packet-check.js';
import { PacketReader, type Received } from './packet-reader.js';
import { connectRefusal, disconnectReason, MqttError, protocolError, returnCodeFor } from './reasons.js';

export const MQTT_SUBPROTOCOL = 'mqtt';

/** Past this much unanswered work, the client's packets wait. Each is taken to cost `PACKET_BYTES` beyond its size. */
const [MOST_PENDING_BYTES, PACKET_BYTES] = [8 * 1024 * 1024, 4096];

export function serveMqttWebSocket(socket: WebSocket, request: IncomingMessage, context: AdapterContext): void {
  const vhost = URL.parse(request.url ?? '', 'ws://node')?.searchParams.get('vhost') ?? undefined;
  new MqttAdapter(context, request.socket.setKeepAlive(true, 60_000), socket, vhost);
}

/** One MQTT client, from its socket's opening to its end. */
export class MqttAdapter {
  private readonly socket: ClientSocket;
  private readonly link: ClientLink;
  private readonly reader: PacketReader;
  private readonly replies = new InOrder();
  private readonly rest = new ReadingRest(() => this.readPackets());
  private readonly address: string | undefined;
  private session: MqttSession | undefined;
  private loginTimer: NodeJS.Timeout | undefined;
  private keepAlive: KeepAlive | undefined;
  /** `blocked` waits for one packet's work; `finishing` reads no more, and sends the replies that it owes. */
  private state: 'reading' | 'blocked' | 'finishing' = 'reading';
  /** The first reason to end the connection. A packet before the client's own farewell may still give one. */
  private error: unknown;
  private pendingBytes = 0;
  private inputEnded = false;

  constructor(
    private readonly context: AdapterContext,
    private readonly transport: Socket,
    webSocket?: WebSocket,
    private readonly vhost?: string,
  ) {
    const { loginTimeoutMs } = context.settings;
    this.address = transport.remoteAddress;
    this.reader = new PacketReader(context.settings);
    this.socket = new ClientSocket(transport, webSocket, {
      received: (chunk, isBinary) => {
        if (isBinary === false) this.finish(protocolError('MQTT must come in binary WebSocket frames'));
        if (this.state === 'finishing') return;
        const expected = this.reader.unreadBytes + chunk.length;
        this.keepAlive?.heard();
        this.reader.push(chunk);
        this.readPackets();
        if (this.reader.unreadBytes < expected || this.state === 'blocked') packetsAreWhole();
      },
      inputEnded: () => {
        this.inputEnded = true;
        this.readPackets();
      },
      congested: (congested) => this.session?.outflow.setSocketCongested(congested),
    });
    this.link = new ClientLink(this.socket, (error) => this.finish(error));
    const late = (what: string) => (): void =>
      this.finish(new PenstockError('TIMEOUT', `${what} did not come in ${loginTimeoutMs} ms`));
    const stalled = late('The rest of a packet');
    const packetsAreWhole = watchForStall(transport, loginTimeoutMs, () => this.reader.unreadBytes > 0 && stalled());
    this.loginTimer = setTimeout(late('A CONNECT'), loginTimeoutMs);
  }

  private get mayRead(): boolean {
    return this.state === 'reading' && !this.rest.isOn && this.pendingBytes < MOST_PENDING_BYTES;
  }

  /** Sets each whole packet going without waiting for the one before, so that they share the store's batches. */
  private readPackets(): void {
    let left = READS_PER_TURN;
    try {
      for (let received; left > 0 && this.mayRead && (received = this.reader.next()); left--) this.handle(received);
    } catch (error) {
      this.finish(error);
    }
    if (left === 0) this.rest.begin();
    else if (this.mayRead && this.inputEnded) this.finish();
    // Whole packets that must wait keep the rest in the socket.
    const waiting = !this.mayRead && this.state !== 'finishing' && this.reader.unreadBytes > 0;
    if (waiting || this.socket.paused) this.socket.setBacklog(waiting ? Infinity : 0);
  }

  private handle(received: Received): void {
    const { packet, size, userProperties } = received;
    const effect =
      packet.cmd === 'connect' ? { work: this.connect(packet, userProperties) } : this.session?.handle(received);
    if (packet.cmd === 'disconnect') this.finish();
    if (!effect) return;
    const blocks = packet.cmd !== 'publish' && packet.cmd !== 'pubrel';
    if (blocks && this.state === 'reading') this.state = 'blocked';
    this.answerAfter(effect, size + PACKET_BYTES, blocks);
  }

  private answerAfter(effect: Effect, bytes: number, blocks: boolean): void {
    const readOn = (): void => {
      const wasFull = this.pendingBytes >= MOST_PENDING_BYTES;
      this.pendingBytes -= bytes;
      if (blocks && this.state === 'blocked') this.state = 'reading';
      if (blocks) this.readPackets();
      else if (wasFull) this.rest.begin();
    };
    this.pendingBytes += bytes;
    this.replies.add(
      effect.work,
      (result) => {
        effect.done?.(result);
        readOn();
      },
      (error) => {
        (effect.failed ?? this.link.fail)(error);
        readOn();
      },
    );
  }

  private async connect(packet: IConnectPacket, willProperties: readonly UserProperty[]): Promise<void> {
    const { context, link, address, vhost } = this;
    const { keepalive, properties } = packet;
    this.stopTimers();
    link.version = this.reader.version ?? 4;
    link.maxPacketBytes = properties?.maximumPacketSize ?? Infinity;
    link.wantsReasons = properties?.requestProblemInformation ?? true;
    const options = sessionOptionsOf(packet, willProperties, {
      address,
      vhost,
      certificate: certificateOf(this.transport),
    });
    const listener = { move: () => this.finish(shuttingDown()), ended: link.fail };
    const [opened, notes] = await context.broker.openSession(options, listener);
    loggedIn(this.transport);
    try {
      const session = new MqttSession(opened, link, packet, notes);
      await session.start(notes, () => {
        this.session = session;
        link.send(acceptance(packet, opened, context.settings));
      });
    } catch (error) {
      await opened.abandon().catch(ignore);
      throw error;
    }
    if (keepalive && this.state !== 'finishing') this.keepAlive = new KeepAlive(this.socket, keepalive, link.fail);
  }

  private stopTimers(): void {
    clearTimeout(this.loginTimer);
    this.keepAlive?.stop();
    [this.loginTimer, this.keepAlive] = [undefined, undefined];
  }

  /** The packets so far are still answered. The client hears last, so that its session is free when it comes back. */
  private finish(error?: unknown): void {
    this.error ??= error;
    if (this.state === 'finishing') return;
    this.state = 'finishing';
    this.stopTimers();
    this.session?.outflow.stop();
    const hangUp = (): void => {
      if (this.error !== undefined) this.report(this.error);
      this.link.flush();
      this.socket.end();
    };
    this.replies.after(() => void Promise.resolve(this.session?.close()).then(hangUp, hangUp));
  }

  private report(error: unknown): void {
    const { link, context, address } = this;
    const code = error instanceof MqttError ? undefined : toPenstockError(error).code;
    if (code === 'INTERNAL') context.logger.error({ client: address, err: error }, 'An MQTT packet failed');
    else if (code !== 'SHUTTING_DOWN' && code !== 'SUPERSEDED') {
      context.logger.warn({ client: address, code }, `Closing an MQTT connection: ${messageOf(error)}`);
    }
    link.version = this.reader.version ?? 4;
    if (this.session) {
      if (link.version === 5) link.send({ cmd: 'disconnect', reasonCode: disconnectReason(error) }, error);
    } else if (code !== 'TIMEOUT') {
      const reasonCode = connectRefusal(error);
      const returnCode = returnCodeFor(reasonCode);
      if (link.version === 5 || returnCode)
        link.send({ cmd: 'connack', sessionPresent: false, reasonCode, returnCode }, error);
    }
  }
}
