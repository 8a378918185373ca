import { setTimeout as sleep } from 'node:timers/promises';
import type { OnChange } from '#model';
import { AT_ONCE } from '../codec/at-once.js';
import type { OperationTraits } from '../codec/batch.js';
import { inRangeOrder, packRanges, staleAmong, weightOfRanges } from '../codec/ranges.js';
import { tellingReplaced, type OnReplaced } from '../codec/replacement.js';
import type { ConsumerRecord, Credit, Held, LeavingCause, ReturnOutcome } from '../contract/consuming.js';
import type { Attached, Watcher } from '../contract/operations.js';
import type { SubscriptionDefinition } from '../contract/routes.js';
import type { Router } from '../partitions/router.js';
import type { ColdHosts } from './cold/cold-hosts.js';
import type { ReplayStore } from './replay-store.js';

/** The deliveries that one operation acknowledges or returns, which bounds the script's work. */
const [ACKNOWLEDGE_CHUNK, RETURN_CHUNK] = [256, 128];
const RETURN_WEIGHT = ACKNOWLEDGE_CHUNK / RETURN_CHUNK;
/** How long `drain` waits for messages that are on their way back from the cold store, and how often it looks. */
const [COLD_PATIENCE_MS, COLD_POLL_MS] = [10_000, 10];
const CREDIT: OperationTraits = { passesSends: true, weight: 0.25, unhurried: true };

interface Detachable {
  readonly address: string;
  readonly record: ConsumerRecord;
}

/** What a node does for the consumers of mailboxes, from their attaching to the settling of what they hold. */
export class ConsumerStore {
  constructor(
    private readonly router: Router,
    private readonly cold: ColdHosts,
    private readonly replays: ReplayStore,
  ) {}

  attach(
    address: string,
    consumer: ConsumerRecord,
    generation: number,
    definition?: SubscriptionDefinition,
    onChange?: OnChange,
    onReplaced?: OnReplaced,
  ): Promise<Attached> {
    const traits = { endsBatch: !!definition, weight: 2 };
    const answer = this.router.submit(['attach', address, consumer, generation, definition, onChange], traits);
    return onChange === 'replace' ? tellingReplaced(answer, onReplaced) : answer;
  }

  /** With no `cause` the consumer keeps what it holds, and is removed once that is settled. */
  detach(address: string, consumer: string, cause?: LeavingCause): Promise<unknown> {
    return this.router.submit(['detach', address, consumer, cause], { essential: true, weight: 2 });
  }

  /**
   * For a connection that is about to close, and returns nothing where one call can detach all its consumers. They all
   * retire first, so that none is given what another returns. What fails here is done by the closing.
   */
  detachAhead(consumers: readonly Detachable[], cause: LeavingCause, mayResume: boolean): Promise<void> | undefined {
    if (consumers.length <= AT_ONCE.consumers) return undefined;
    const forAll = async (act: (address: string, id: string) => Promise<unknown>): Promise<void> => {
      for (let at = 0; at < consumers.length; at += AT_ONCE.consumers) {
        const some = consumers.slice(at, at + AT_ONCE.consumers);
        await Promise.allSettled(some.map(({ address, record }) => act(address, record.id)));
      }
    };
    const retired = forAll((address, id) => {
      if (mayResume) this.replays.awaitClient(address, id);
      return this.detach(address, id);
    });
    return retired.then(() => forAll((address, id) => this.detach(address, id, cause)));
  }

  /** `credit` is read as the call leaves, so one operation stands for all changes until then. */
  flow(address: string, consumer: string, credit: () => Credit): void {
    this.router.post(
      address,
      consumer,
      () => {
        const { messages, bytes, taken } = credit();
        return ['flow', address, consumer, messages, bytes, taken];
      },
      CREDIT,
    );
  }

  /** Resolves once the consumer has been given all that is ready, as far as its credit goes. */
  drain(address: string, consumer: string): Promise<void> {
    return this.askUntilDone('drain', address, consumer);
  }

  /** Resolves once the listener has heard of all that the consumer's returns so far recall. */
  recalled(address: string, consumer: string): Promise<void> {
    return this.askUntilDone('recalled', address, consumer);
  }

  /** Resolves with how many of a scan's messages were dealt with before the consumer's credit ran out, or one was cold. */
  async claim(
    address: string,
    consumer: string,
    priority: number,
    numbers: readonly number[],
    numbering: string,
  ): Promise<number> {
    const traits = { weight: numbers.length };
    const { dealt, stub } = await this.router.submit(
      ['claim', address, consumer, priority, numbers, numbering],
      traits,
    );
    if (stub) await (await this.cold.around(address)).bringBack(stub);
    return dealt;
  }

  /** Has this node told when there is more to scan than the `watcher` has seen. With none, that ends. */
  watch(address: string, watcher: Watcher | undefined): void {
    this.router.post(address, '', () => ['watch', address, watcher]);
  }

  /** Acknowledges the deliveries or, with an `outcome`, returns them. Resolves with the stale ones. */
  settle<Delivery extends Held>(
    address: string,
    consumer: string,
    deliveries: readonly Delivery[],
    outcome?: ReturnOutcome,
  ): Promise<Delivery[]> {
    const [sorted, most] = [inRangeOrder(deliveries), outcome ? RETURN_CHUNK : ACKNOWLEDGE_CHUNK];
    const settle = async (chunk: readonly Delivery[], how: typeof outcome): Promise<Delivery[]> => {
      const ranges = packRanges(chunk);
      const traits = {
        weight: weightOfRanges(ranges) * (how ? RETURN_WEIGHT : 1),
        essential: true,
        passesSends: !how,
        unhurried: !how,
      };
      return staleAmong(chunk, await this.router.submit(['settle', address, consumer, ranges, how], traits));
    };
    if (sorted.length <= most) return settle(sorted, outcome);
    const chunks: Promise<Delivery[]>[] = [];
    for (let at = 0; at < sorted.length; at += most) {
      chunks.push(settle(sorted.slice(at, at + most), outcome && { ...outcome, more: at + most < sorted.length }));
    }
    return Promise.all(chunks).then((stale) => stale.flat());
  }

  async extendLeases<Delivery extends Held>(
    address: string,
    consumer: string,
    deliveries: readonly Delivery[],
    leaseMs: number,
  ): Promise<Delivery[]> {
    const [ranges, traits] = [packRanges(deliveries), { weight: deliveries.length, essential: true }];
    return staleAmong(deliveries, await this.router.submit(['extend', address, consumer, ranges, leaseMs], traits));
  }

  private async askUntilDone(operation: 'drain' | 'recalled', address: string, consumer: string): Promise<void> {
    for (const since = performance.now(); ;) {
      const [done] = await Promise.all([
        this.router.submit([operation, address, consumer]),
        this.router.caughtUp(address),
      ]);
      if (done === 'cold' && performance.now() < since + COLD_PATIENCE_MS) await sleep(COLD_POLL_MS);
      else if (done === 'filling' ? !(await this.replays.filled(address, since)) : done) return;
    }
  }
}
