import { topic, type Session } from '#client';
import { ignore } from '#model';
import { eventually, range } from '../support/fixture.js';
import type { Outcome } from './history.js';
import type { Pace } from './pace.js';

export const LEDGER_RULE = ['PUT /v1/settings/topic/ledger.*', { historyMs: 86_400_000 }] as const;
/** Places the topics away from the subscriptions that replay them, which takes a subscription to each by its name. */
export const LEDGER_AWAY = [
  ['PUT /v1/settings/topic/ledger.>', { partition: 2 }],
  ...range(3).map((at) => [
    `PUT /v1/subscriptions/ledger-${at}`,
    { topic: `ledger.${at}`, settings: { maxDepth: 1, overflow: 'discard-oldest' } },
  ]),
];
const LEDGER = topic('ledger.*');
const [BATCH, WAIT_MS] = [12, 1000];
const RATE = { perSurge: BATCH, perBeat: 1 };
/** A replay ends once it has had this many messages of the present. */
const PRESENT = 3 * BATCH;

/** What one subscription handed over, from `earliest` on. */
export type Replay = { readonly id: number; readonly redelivered: boolean }[];

/** The ids of the messages that some replay got wrong. */
export interface ReplayViolations {
  /** Confirmed, and missing from the history, or from a replay that got a later one. */
  readonly skipped: number[];
  /** Handed over again with no flag, or not in the history at all. */
  readonly repeated: number[];
  /** Handed over for the first time after a later one. */
  readonly disordered: number[];
}

/** `whole` is the history as it was read after the faults. */
export function checkReplays(
  outcomes: readonly Outcome[],
  whole: number[],
  replays: readonly Replay[],
): ReplayViolations {
  const places = new Map(whole.map((id, place) => [id, place]));
  const found = {
    skipped: range(outcomes.length).filter((id) => outcomes[id] === 'confirmed' && !places.has(id)),
    repeated: whole.filter((id, place) => places.get(id) !== place || outcomes[id] === 'refused'),
    disordered: [] as number[],
  };
  for (const replay of replays) {
    const seen = new Set<number>();
    let reached = -1;
    for (const { id, redelivered } of replay) {
      const place = places.get(id);
      if (place === undefined || (seen.has(id) && !redelivered)) found.repeated.push(id);
      else if (!redelivered && place < reached) found.disordered.push(id);
      seen.add(id);
      reached = Math.max(reached, place ?? -1);
    }
    found.skipped.push(
      ...range(replay.reduce((most, { id }) => Math.max(most, id), 0)).filter(
        (id) => outcomes[id] === 'confirmed' && !seen.has(id),
      ),
    );
  }
  return found;
}

/** A publisher to three topics with a history, and readers that replay them all, with a new subscription as a fault strikes. */
export class Replayers {
  readonly outcomes: Outcome[] = [];
  readonly replays: Replay[] = [];
  private readonly running: Promise<void>[] = [];

  constructor(
    private readonly openSession: () => Promise<Session>,
    private readonly pace: Pace,
  ) {}

  async start(): Promise<void> {
    this.running.push(this.publish(await this.openSession()));
    for (const reader of range(2)) this.running.push(this.read(await this.openSession(), reader));
  }

  /** Resolves once the pace has ended, and the readers have caught up. */
  async stop(): Promise<void> {
    await Promise.all(this.running);
  }

  /** To be called once the faults are over. */
  async violations(): Promise<ReplayViolations> {
    await this.stop();
    const [whole, session] = [[] as number[], await this.openSession()];
    const consumer = await eventually(() => session.createConsumer<number>(LEDGER, { startAt: 'earliest' }));
    for (let message; (message = await consumer.receiveNoWait());) {
      if (!message.redelivered || !whole.includes(message.body)) whole.push(message.body);
    }
    return checkReplays(this.outcomes, whole, this.replays);
  }

  /** Each message has a group of its own, and so its own run. A replay then takes a fill for every 128 of them. */
  private async publish(session: Session): Promise<void> {
    const producer = session.createProducer();
    const send = async (): Promise<void> => {
      const id = this.outcomes.push('unknown') - 1;
      await producer.send(id, { destination: topic(`ledger.${id % 3}`), groupId: `${id}` }).then(
        () => (this.outcomes[id] = 'confirmed'),
        ({ identity }) => (this.outcomes[id] = identity ? 'unknown' : 'refused'),
      );
    };
    for (let count, tap = this.pace.tap(RATE); (count = await tap(BATCH));) await Promise.all(range(count).map(send));
  }

  private async read(session: Session, reader: number): Promise<void> {
    for (let round = 0; this.pace.producing; round++) {
      await this.pace.nextSurge();
      const [name, replay, until] = [`replay-${reader}-${round}`, [] as Replay, this.outcomes.length + PRESENT];
      const consumer = await eventually(() =>
        session.createSharedDurableConsumer<number>(LEDGER, name, { startAt: 'earliest' }),
      );
      const seen = new Set<number>();
      // A message that was returned may come late, so it waits for all that were confirmed. A gap holds it to the end.
      const isDone = () =>
        this.outcomes.length > until && range(until).every((id) => seen.has(id) || this.outcomes[id] !== 'confirmed');
      for (;;) {
        const message = await consumer.receive(WAIT_MS);
        if (!message && !this.pace.producing) break;
        if (!message) continue;
        replay.push({ id: message.body, redelivered: message.redelivered });
        seen.add(message.body);
        if (message.body >= until && isDone()) break;
      }
      // What came beyond `until` may have overtaken a message that was returned, and that it did not wait for.
      this.replays.push(replay.filter(({ id }) => id < until));
      await consumer.close().catch(ignore);
      await session.unsubscribe(name).catch(ignore);
    }
  }
}
