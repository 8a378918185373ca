import { setTimeout as sleep } from 'node:timers/promises';
import { generate, parser } from 'mqtt-packet';
import { WebSocket } from 'ws';
import { ignore } from '#model';
import type { Pace } from './pace.js';
import { stretched } from '../support/stretch.js';

const V5 = { protocolVersion: 5 };
const [BEAT_MS, SILENT_BEATS, WINDOW] = [stretched(100), 40, 8];
const RATE = { perSurge: 2 * WINDOW, perBeat: 1 };

/** An MQTT client with a lasting session, that keeps its half of QoS 2 and moves to the next node when one fails it. */
class Device {
  /** What reached the application, in order. */
  readonly received: string[] = [];
  readonly confirmed: string[] = [];
  /** How often the broker had no session for it. */
  beginnings = 0;
  subscribed = false;
  /** By packet identifier, its own messages. One that the broker has is `released`. */
  readonly sending = new Map<number, { text: string; released?: boolean }>();
  private readonly unreleased = new Set<number>();
  private send: ((packet: object) => void) | undefined;
  private stopped = false;
  private readonly running: Promise<void>;

  constructor(
    private readonly name: string,
    private readonly nodes: readonly string[],
    private readonly filter: string,
  ) {
    this.running = this.run();
  }

  /** It takes the lowest free identifier, so that each is used again at once. */
  publish(text: string): void {
    let messageId = 1;
    while (this.sending.has(messageId)) messageId++;
    this.sending.set(messageId, { text });
    this.transmit(messageId, false);
  }

  stop(): Promise<void> {
    this.stopped = true;
    return this.running;
  }

  private async run(): Promise<void> {
    for (let turn = this.name.length; !this.stopped; turn++) {
      const socket = new WebSocket(`${this.nodes[turn % this.nodes.length].replace('http', 'ws')}/mqtt`, 'mqtt');
      const send = (packet) => socket.send(generate({ reasonCode: 0, ...packet }, V5), ignore);
      const packets = parser(V5).on('packet', (packet) => this.handle(packet, send));
      const will = { topic: 'wills', payload: `${this.name} ${turn}`, qos: 2 };
      const properties = { sessionExpiryInterval: 3600 };
      let silence = 0;
      socket.on('error', ignore).on('message', (bytes: Buffer) => ((silence = 0), packets.parse(bytes)));
      socket.on('open', () => send({ cmd: 'connect', ...V5, clientId: this.name, clean: false, will, properties }));
      while (socket.readyState !== socket.CLOSED && !this.stopped && ++silence < SILENT_BEATS) {
        await sleep(BEAT_MS);
        if (silence % 5 === 4) this.send?.({ cmd: 'pingreq' });
      }
      socket.removeAllListeners('message').terminate();
      this.send = undefined;
    }
  }

  private transmit(messageId: number, dup: boolean): void {
    const { text, released } = this.sending.get(messageId);
    const publish = { cmd: 'publish', topic: 'readings/1', payload: text, qos: 2, dup };
    this.send?.({ ...(released ? { cmd: 'pubrel' } : publish), messageId });
  }

  private handle({ cmd, messageId, reasonCode, sessionPresent, payload }, send): void {
    const own = this.sending.get(messageId);
    if (cmd === 'connack' && reasonCode === 0) {
      this.send = send;
      if (!sessionPresent) this.beginnings++;
      if (!this.subscribed) send({ cmd: 'subscribe', messageId: 999, subscriptions: [{ topic: this.filter, qos: 2 }] });
      for (const id of this.sending.keys()) this.transmit(id, true);
    } else if (cmd === 'suback') {
      this.subscribed = true;
    } else if (cmd === 'publish') {
      if (!this.unreleased.has(messageId)) this.received.push(String(payload));
      this.unreleased.add(messageId);
      send({ cmd: 'pubrec', messageId });
    } else if (cmd === 'pubrel') {
      this.unreleased.delete(messageId);
      send({ cmd: 'pubcomp', messageId });
    } else if (cmd === 'pubrec') {
      own.released = true;
      if (reasonCode < 0x80) this.confirmed.push(own.text);
      this.transmit(messageId, false);
    } else if (cmd === 'pubcomp') {
      this.sending.delete(messageId);
    }
  }
}

const repeatsIn = (texts: readonly string[]): string[] => {
  const seen = new Set<string>();
  return texts.filter((text) => seen.size === seen.add(text).size);
};

/** One device publishes with QoS 2, to one that subscribes alone and to a group of two. It also hears all their wills. */
export class Devices {
  private readonly publisher: Device;
  private readonly alone: Device;
  private readonly members: Device[];
  private readonly publishing: Promise<void>;

  constructor(nodes: readonly string[], pace: Pace) {
    this.alone = new Device('alone', nodes, 'readings/+');
    this.members = ['member', 'member2'].map((name) => new Device(name, nodes, '$share/group/readings/#'));
    this.publisher = new Device('publisher', nodes, 'wills');
    this.publishing = this.publish(pace);
  }

  private async publish(pace: Pace): Promise<void> {
    const isReady = () => this.publisher.sending.size < WINDOW && this.all.every(({ subscribed }) => subscribed);
    for (let count = 0, tap = pace.tap(RATE); await tap(1); count++) {
      while (pace.producing && !isReady()) await sleep(BEAT_MS / 4);
      if (pace.producing) this.publisher.publish(`${count}`);
    }
  }

  private get all(): Device[] {
    return [this.publisher, this.alone, ...this.members];
  }

  private get streams(): string[][] {
    return [this.alone.received, this.members.flatMap(({ received }) => received)];
  }

  /** Once the pace has ended, says what has still to happen, or nothing. */
  whatIsLeft(): string {
    const { sending, confirmed } = this.publisher;
    const missing = this.streams
      .map((texts) => new Set(texts))
      .map((had) => confirmed.filter((text) => !had.has(text)));
    return sending.size + missing.flat().length > 0
      ? `MQTT: ${sending.size} unconfirmed, lost ${JSON.stringify(missing)}`
      : '';
  }

  get findings() {
    const { confirmed, received: wills } = this.publisher;
    return {
      confirmed: confirmed.length,
      wills: wills.length,
      repeated: [...this.streams, wills].flatMap(repeatsIn),
      lostSessions: this.all.filter(({ beginnings }) => beginnings > 1).length,
    };
  }

  async stop(): Promise<void> {
    await Promise.all([this.publishing, ...this.all.map((device) => device.stop())]);
  }
}
