import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '#model';
import { range } from '../../support/fixture.js';
import type { Scheme } from '../deployment.js';
import type { Send } from '../history.js';
import type { Pace } from '../pace.js';
import { fails, selectorOf, type Delivery, type Reader, type Recorder } from '../recorder.js';
import { stretched } from '../../support/stretch.js';
import { amqpPeer } from './amqp.js';
import type { Peer } from './peer.js';
import { restPeer } from './rest.js';
import { stompPeer } from './stomp.js';

const RATE = { perSurge: 60, perBeat: 2 };
const WAVE = 30;
const GROUPS_IN_WAVE = 10;
const PAUSE_MS = stretched(200);

interface Protocol {
  readonly name: string;
  readonly scheme: Scheme;
  readonly connect: (url: string) => Promise<Peer>;
  /** It sends to a queue that is named for the protocol that reads it. */
  readonly to: string;
}

const PROTOCOLS: readonly Protocol[] = [
  { name: 'stomp', scheme: 'stomp', connect: stompPeer, to: 'for-amqp' },
  { name: 'amqp', scheme: 'amqp', connect: amqpPeer, to: 'for-rest' },
  { name: 'rest', scheme: 'http', connect: restPeer, to: 'for-stomp' },
];

export const VISITED_QUEUES = PROTOCOLS.map(({ to }) => to);
/** The readers that have messages of their own. The relays compete with the native ones. */
export const VISITING_READERS = PROTOCOLS.flatMap(({ name }) => [`for-${name}`, `picked-by-${name}`]);

type Handler = (peer: Peer, reader: Reader, deliveries: Delivery[]) => Promise<void> | void;

/**
 * Applications on STOMP, AMQP and REST. Each sends to the next and reads from the one before, selects its colour from
 * `picked`, and relays `orders` in transactions.
 */
export class Visitors {
  private readonly peers = new Set<Peer>();
  private readonly producing: Promise<void>[] = [];
  private readonly reading: Promise<void>[] = [];
  private turn = 0;
  private stopped = false;

  constructor(
    private readonly urls: (scheme: Scheme) => string[],
    private readonly pace: Pace,
    private readonly record: Recorder,
  ) {}

  start(): void {
    for (const [index, protocol] of PROTOCOLS.entries()) {
      const { name } = protocol;
      this.producing.push(this.produce(protocol));
      this.reading.push(
        this.read(protocol, { name: `for-${name}`, from: `for-${name}` }, this.settle),
        this.read(protocol, { name: `picked-by-${name}`, from: 'picked', colour: index + 1 }, this.settle),
        this.read(protocol, { name: `orders-by-${name}`, from: 'orders' }, this.relay),
      );
    }
  }

  /** Resolves once the pace has ended, and every send has its outcome. */
  async produced(): Promise<void> {
    await Promise.all(this.producing);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    for (const peer of this.peers) peer.close();
    await Promise.all([...this.producing, ...this.reading]);
  }

  /** Tries the nodes in turn, until one answers or the run is over. */
  private async connect({ scheme, connect }: Protocol, former?: Peer): Promise<Peer | undefined> {
    if (former?.open) return former;
    if (former) this.peers.delete(former);
    for (const urls = this.urls(scheme); !this.stopped;) {
      await sleep(PAUSE_MS);
      const peer = await connect(urls[this.turn++ % urls.length]).catch(ignore);
      if (!peer) continue;
      if (!this.stopped) return (this.peers.add(peer), peer);
      peer.close();
    }
    return undefined;
  }

  /**
   * Every other wave is repeated until it is confirmed. The rest are in groups, where the reader keeps their order.
   * Those groups end with the wave, since nothing orders what a lost connection still delivers.
   */
  private async produce(protocol: Protocol): Promise<void> {
    const [{ to }, tap] = [protocol, this.pace.tap(RATE)];
    let peer: Peer | undefined;
    for (let wave = 0, count; (count = await tap(WAVE)); wave++) {
      const repeatable = wave % 2 === 0;
      const groupOf = (at: number) =>
        repeatable || to === 'for-rest' ? undefined : `${to}-${wave}-${at % GROUPS_IN_WAVE}`;
      const sends = range(count).map((at) => this.record.send(to, { group: groupOf(at) }));
      if (protocol.name === 'rest') this.record.history.transactions.push({ sends, receipts: [] });
      for (const send of sends) send.outcome = 'refused';
      do {
        peer = await this.connect(protocol, peer);
        if (peer && !(await this.attempt(peer, sends, repeatable))) await sleep(PAUSE_MS);
      } while (repeatable && this.pace.producing && sends.some(({ outcome }) => outcome !== 'confirmed'));
    }
  }

  /** A refusal says nothing of an earlier attempt. */
  private async attempt(peer: Peer, sends: Send[], repeatable: boolean): Promise<boolean> {
    const outcomes = await peer.send(sends, repeatable);
    for (const [at, send] of sends.entries()) {
      if (outcomes[at] !== 'refused' && send.outcome !== 'confirmed') send.outcome = outcomes[at];
    }
    return outcomes.includes('confirmed');
  }

  private async read(protocol: Protocol, reader: Reader, handle: Handler): Promise<void> {
    for (let peer: Peer | undefined; (peer = await this.connect(protocol, peer)); peer.close()) {
      const next = await peer.subscribe(reader.from, selectorOf(reader)).catch(ignore);
      if (!next) continue;
      while (peer.open) {
        const deliveries = await next();
        if (deliveries.length === 0) break;
        await handle(peer, reader, deliveries);
      }
    }
  }

  private readonly settle: Handler = (peer, reader, deliveries) => {
    const all = deliveries.map((delivery) => ({ delivery, receipt: this.record.receipt(reader, delivery) }));
    const [failed, done] = [all.filter(({ receipt }) => fails(receipt)), all.filter(({ receipt }) => !fails(receipt))];
    if (failed.length > 0) peer.fail(failed.map(({ delivery }) => delivery));
    if (done.length === 0) return;
    for (const { receipt } of done) this.record.acknowledgement(receipt, 'unknown');
    void peer
      .acknowledge(done.map(({ delivery }) => delivery))
      .then((outcomes) => done.forEach(({ receipt }, at) => this.record.acknowledgement(receipt, outcomes[at])));
  };

  /** After a failed commit it hangs up, which returns whatever it still holds. */
  private readonly relay: Handler = async (peer, reader, deliveries) => {
    const transaction = this.record.relay(deliveries.map((delivery) => this.record.receipt(reader, delivery)));
    const outcome = await peer.commit(deliveries, transaction.sends);
    this.record.ending(transaction, outcome);
    if (outcome !== 'confirmed') peer.close();
  };
}
