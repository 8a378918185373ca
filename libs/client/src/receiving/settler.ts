import { deferred, ignore, RECALLS, SETTLEMENTS, type Deferred, type PenstockError, type Source } from '#model';
import type { Channel } from '../transport/channel.js';
import type { Chain, Linked } from './chain.js';

const DONE = Promise.resolve();

export interface Settling {
  readonly settlement: (typeof SETTLEMENTS)[number];
  readonly recall?: (typeof RECALLS)[number];
  readonly transaction?: number;
  readonly details?: { readonly delayMs?: number | undefined; readonly reason?: string | undefined };
}

/**
 * Names a delivery: the tag to its consumer's node, and the key and token to any node. It is all that a settlement
 * keeps while it waits for its answer, so the message can be collected.
 */
export interface Reference {
  readonly tag: number;
  readonly key: number;
  readonly token: number;
}

/** A settlement that has no answer yet. */
export class Unanswered implements Linked<Unanswered> {
  readonly stored: Deferred<void> = deferred();
  /** Whether it may have reached a node. */
  written = false;
  links: Linked<Unanswered>['links'];

  constructor(
    readonly settler: Settler,
    public references: Reference[],
    readonly settling: Settling,
  ) {
    this.stored.promise.catch(ignore);
  }
}

/**
 * Settles what one consumer on the broker holds. The acknowledgements of a frame share one operation. With a `holder`
 * it outlasts its channel: its settlements then wait among the `unanswered` for the next one.
 */
export class Settler {
  private batch: { frame: number; tags: number[]; unanswered: Unanswered } | undefined;

  constructor(
    private readonly unanswered: Chain<Unanswered>,
    readonly source: Source,
    /** Absent from the loss of a channel until the next has caught up. */
    public channel: Channel | undefined,
    /** The consumer's handle on the channel. */
    public consumer: number,
    /** The broker's name for the consumer, where its messages can be kept. */
    public holder: string | undefined,
  ) {}

  /** `onFailure` hears once for each operation, however many acknowledgements it carries. */
  acknowledge(reference: Reference, onFailure?: (error: unknown) => void): Promise<void> {
    const { batch, channel } = this;
    if (batch && channel && !channel.closedWith && batch.frame === channel.batcher.framesWritten) {
      batch.tags.push(reference.tag);
      batch.unanswered.references.push(reference);
      return batch.unanswered.stored.promise;
    }
    const [frame, tags] = [channel?.batcher.framesWritten ?? -1, [reference.tag]];
    const unanswered = this.start([reference], tags, { settlement: 'acknowledge' });
    if (onFailure) unanswered.stored.promise.catch(onFailure);
    this.batch = { frame, tags, unanswered };
    return unanswered.stored.promise;
  }

  settle(deliveries: readonly Held[], settling: Settling): Promise<void> {
    const references = deliveries.map(({ reference }) => reference);
    return this.start(references, tagsOf(references), settling).stored.promise;
  }

  /** Writes a settlement, perhaps again. Without a channel it goes on waiting. */
  write(unanswered: Unanswered, tags = tagsOf(unanswered.references)): void {
    const { channel } = this;
    const { settlement, recall = 'none', transaction = 0, details } = unanswered.settling;
    this.batch = undefined;
    if (!channel) return;
    unanswered.written ||= !channel.closedWith;
    const id = channel.expect({
      resolve: () => this.finish(unanswered),
      reject: (error) => {
        if (!channel.closedWith || !this.unanswered.has(unanswered)) this.finish(unanswered, error);
      },
    });
    channel.batcher.add({
      op: 'settle',
      id,
      transaction,
      consumer: this.consumer,
      settlement: SETTLEMENTS.indexOf(settlement),
      recall: RECALLS.indexOf(recall),
      details,
      tags,
    });
  }

  finish(unanswered: Unanswered, error?: PenstockError): void {
    this.unanswered.delete(unanswered);
    if (this.batch?.unanswered === unanswered) this.batch = undefined;
    if (error) unanswered.stored.reject(error);
    else unanswered.stored.resolve();
  }

  private start(references: Reference[], tags: number[], settling: Settling): Unanswered {
    const unanswered = new Unanswered(this, references, settling);
    if (this.holder !== undefined) this.unanswered.add(unanswered);
    this.write(unanswered, tags);
    return unanswered;
  }
}

export function tagsOf(references: readonly Pick<Reference, 'tag'>[]): number[] {
  return references.map(({ tag }) => tag);
}

interface Held {
  readonly reference: Reference;
  readonly settler: Settler;
}

function bySettler(deliveries: readonly Held[]): Map<Settler, Held[]> {
  const groups = new Map<Settler, Held[]>();
  for (const delivery of deliveries) {
    if (!groups.get(delivery.settler)?.push(delivery)) groups.set(delivery.settler, [delivery]);
  }
  return groups;
}

/** Kept messages have no prefetch of their own, so a recall of all must also reach the `present` consumer's. */
export function settleEach(deliveries: readonly Held[], settling: Settling, present?: Settler): Promise<void> {
  const groups = bySettler(deliveries);
  const stored = Array.from(groups, ([settler, own]) => settler.settle(own, settling));
  if (present && settling.recall === 'all' && !groups.has(present))
    stored.push(present.settle([], { settlement: 'release', recall: 'all' }).catch(ignore));
  const all = Promise.all(stored).then(ignore);
  all.catch(ignore);
  return all;
}

/** Waits for no reconnection, since the messages go back whether or not there is one. */
export async function requeue(deliveries: readonly Held[]): Promise<void> {
  await Promise.all(
    Array.from(bySettler(deliveries), ([settler, own]) => {
      const stored = settler.settle(own, { settlement: 'requeue' }).catch(ignore);
      return settler.channel ? settler.channel.unlessClosed(stored) : DONE;
    }),
  );
}
