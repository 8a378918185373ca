import type { IConnectPacket, IDisconnectPacket } from 'mqtt-packet';
import { isPathFilter, type Session } from '#engine';
import { ignore, quoted } from '#model';
import type { ClientLink } from './client-link.js';
import { LARGEST_WINDOW } from './feed.js';
import { expiryMsOf } from './handshake.js';
import { Inflow, type Effect } from './inflow.js';
import { Outflow } from './outflow.js';
import type { Received } from './packet-reader.js';
import { protocolError, REASON } from './reasons.js';
import { Subscriptions, type Granted } from './subscriptions.js';

/** A client that has connected: what each of its packets does. */
export class MqttSession {
  readonly outflow: Outflow;
  private readonly inflow: Inflow;
  private readonly subscriptions: Subscriptions;
  private readonly mayLast: boolean;
  private parting: Parameters<Session['close']>[0];

  constructor(
    private readonly session: Session,
    private readonly link: ClientLink,
    { properties }: IConnectPacket,
    notes: ReadonlyMap<string, unknown>,
  ) {
    this.mayLast = !!properties?.sessionExpiryInterval;
    this.inflow = new Inflow(session, link, notes);
    this.outflow = new Outflow(session, link, Math.min(properties?.receiveMaximum ?? Infinity, LARGEST_WINDOW));
    this.subscriptions = new Subscriptions(session, this.outflow);
  }

  /** Calls `accept` once the session has its subscriptions again, and before any message is sent. */
  async start(notes: ReadonlyMap<string, unknown>, accept: () => void): Promise<void> {
    await this.subscriptions.restore(notes);
    accept();
    const hasRestored = this.outflow.restore(notes);
    for (const feed of this.subscriptions.feeds) feed.flow();
    if (!hasRestored) return;
    // The mailbox has the QoS 1 messages that were sent between the restored ones. Without them, only order is lost.
    await this.subscriptions.drainMailbox().catch(ignore);
    this.outflow.resend();
  }

  handle({ packet, userProperties }: Received): Effect | undefined {
    const { link, subscriptions } = this;
    const { messageId = 0 } = packet;
    switch (packet.cmd) {
      case 'publish':
        return this.inflow.publish(packet, userProperties, subscriptions.filters.skipsOwnMessages);
      case 'pubrel':
        return this.inflow.release(messageId);
      case 'puback':
      case 'pubrec':
      case 'pubcomp':
        this.outflow.flights.onAnswer(packet);
        return undefined;
      case 'subscribe':
        this.checkGrammar(packet.subscriptions.map(({ topic }) => topic));
        return {
          work: subscriptions.subscribe(packet),
          done: ({ codes, problem }: Granted) => {
            const granted = link.version === 5 ? codes : codes.map((code) => Math.min(code, REASON.unspecified));
            link.send({ cmd: 'suback', messageId, granted }, problem);
          },
        };
      case 'unsubscribe':
        this.checkGrammar(packet.unsubscriptions);
        return {
          work: subscriptions.unsubscribe(packet.unsubscriptions),
          done: (granted: number[]) => link.send({ cmd: 'unsuback', messageId, granted }),
        };
      case 'disconnect':
        return this.notePartingOf(packet);
      default:
        link.send({ cmd: 'pingresp' });
        return undefined;
    }
  }

  async close(): Promise<void> {
    // The acknowledgements of this tick go to the store at its end.
    await new Promise((go) => process.nextTick(go));
    this.outflow.flights.onSessionEnd();
    await this.session.close(this.parting);
  }

  /** Version 5 refuses such a filter with a reason. Under 3.1.1 it must end the connection. */
  private checkGrammar(filters: readonly string[]): void {
    const bad = this.link.version === 4 ? filters.find((filter) => !isPathFilter(filter)) : undefined;
    if (bad === undefined) return;
    throw protocolError(`The filter ${quoted(bad)} is empty, or has a "+" or "#" where none may be`);
  }

  private notePartingOf({ reasonCode = REASON.success, properties }: IDisconnectPacket): undefined {
    const seconds = properties?.sessionExpiryInterval;
    if (seconds && !this.mayLast) throw protocolError('A session that was to end with its connection cannot be kept');
    const expiryMs = seconds === undefined ? undefined : expiryMsOf(seconds);
    this.parting = { dropsWill: reasonCode === REASON.success, expiryMs };
  }
}
