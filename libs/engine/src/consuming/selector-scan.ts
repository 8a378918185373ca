import { setTimeout as sleep } from 'node:timers/promises';
import { decodeEnvelope, deferred, type Deferred } from '#model';
import { compileSelector, type Selector } from '#selector';
import type { ScanChunk } from '#store';
import type { VirtualHost } from '../host/virtual-host.js';
import type { ScanMemory } from './scan-memory.js';

/** For the past and each priority, highest first: the returned messages (even tracks), then the stream. */
const TRACKS = 22;
const RETRY_MS = 200;
/** Past this many chunks of returned messages with no match, the stream gets as many before they are read anew. */
const MOST_FRUITLESS_CHUNKS = 4;

/** A consumer with a selector, as its scan sees it. */
export interface ScanningConsumer {
  readonly record: { readonly id: string };
  readonly creditLeft: number;
  readonly load: number;
}

export interface NamedSelector {
  readonly selects: Selector;
  /** The same for two selectors only if they select the same messages. */
  readonly name: string;
}

/** Nothing where there is no selector, or an empty one. */
export function namedSelector(source: string | undefined, convertStrings?: boolean): NamedSelector | undefined {
  const selects = compileSelector(source, { convertStrings });
  return selects && { selects, name: `${convertStrings === true} ${source}` };
}

interface Reader {
  readonly consumer: ScanningConsumer;
  readonly selector: NamedSelector;
  /** The message number up to which it has seen each track. */
  readonly positions: number[];
}

type Found = ScanChunk['messages'][number];

const positionOf = (reader: Reader, track: number): number => reader.positions[track] ?? 0;

/** A returned message beyond the reader's place in the stream comes in its turn there. */
function isUnseen(reader: Reader, track: number, number: number): boolean {
  return number > positionOf(reader, track) && (track % 2 === 1 || number <= positionOf(reader, track + 1));
}

/**
 * Finds messages for this node's consumers with selectors on one queue. They share one scan, which
 * has no window: each keeps a position, so no message is looked at twice unless it comes back.
 */
export class SelectorScan {
  private readonly readers = new Map<ScanningConsumer, Reader>();
  /** Those that left during a step. A claim that fails in that step must still take them back. */
  private departed: Reader[] = [];
  private passes: Deferred<void>[] = [];
  private numbering = '';
  private returns = -1;
  private fruitlessChunks = 0;
  private woken = false;
  private running = false;
  private watching = false;

  constructor(
    private readonly host: VirtualHost,
    private readonly address: string,
    private readonly memory: ScanMemory,
    private readonly onEmpty: () => void,
  ) {}

  add(consumer: ScanningConsumer, selector: NamedSelector): void {
    const earlier = this.memory.recall(this.address, selector.name);
    this.numbering ||= earlier?.numbering ?? '';
    const known = earlier?.numbering === this.numbering ? earlier.positions : [];
    const positions = Array.from({ length: TRACKS }, (_, track) => (track % 2 === 1 && known[track]) || 0);
    this.readers.set(consumer, { consumer, selector, positions });
  }

  remove(consumer: ScanningConsumer): void {
    const reader = this.readers.get(consumer);
    if (!reader) return;
    this.readers.delete(consumer);
    this.departed.push(reader);
    this.wake();
  }

  wake(): void {
    this.woken = true;
    if (this.running) return;
    this.running = true;
    setImmediate(() => void this.run());
  }

  /** Resolves once every consumer with credit has had its matches. */
  pass(): Promise<void> {
    const pass = deferred();
    this.passes.push(pass);
    this.wake();
    return pass.promise;
  }

  private async run(): Promise<void> {
    while (this.woken) {
      const { passes } = this;
      [this.passes, this.woken] = [[], false];
      try {
        // The scan reads beside the batched call, so it must not overtake what was asked before.
        if (passes.length > 0) await this.host.store.caughtUp(this.address);
        while (await this.step());
        for (const pass of passes) pass.resolve();
      } catch (error) {
        for (const pass of passes) pass.reject(error);
        await sleep(RETRY_MS);
        this.woken ||= this.readers.size > 0;
      }
    }
    this.running = false;
    // Not sooner, or its last word to the store could end the watch of the scan that follows it.
    if (this.readers.size === 0) this.onEmpty();
  }

  /** Reads one chunk and claims its matches. Returns false when there is nothing more to do. */
  private async step(): Promise<boolean> {
    for (const { selector, positions } of this.departed.splice(0)) {
      this.memory.remember(this.address, selector.name, { numbering: this.numbering, positions });
    }
    const asking = [...this.readers.values()].filter(({ consumer }) => consumer.creditLeft > 0);
    const positions = Array.from({ length: TRACKS }, (_, track) =>
      asking.reduce((least, reader) => Math.min(least, positionOf(reader, track)), Infinity),
    );
    const { address, numbering } = this;
    const returns = this.fruitlessChunks < MOST_FRUITLESS_CHUNKS ? this.returns : undefined;
    const chunk =
      asking.length > 0 ? await this.host.reader.scan({ address, positions, numbering, returns }) : undefined;
    if (chunk && chunk.numbering !== numbering) {
      this.numbering = chunk.numbering;
      for (let track = 0; track < TRACKS; track++) this.rewind(track, 0);
    }
    if (chunk && returns !== undefined && chunk.returns !== returns) {
      this.returns = chunk.returns;
      for (let track = 0; track < TRACKS; track += 2) this.rewind(track, 0);
    }
    if (chunk?.track === undefined) {
      this.fruitlessChunks = 0;
      const next = chunk && asking.reduce((a, b) => (b.consumer.load < a.consumer.load ? b : a));
      if (next || this.watching) {
        const watcher = next && {
          consumer: next.consumer.record.id,
          number: chunk.lastNumber,
          returns: this.returns,
          throttled: chunk.throttled,
        };
        this.host.store.consumers.watch(address, watcher);
      }
      this.watching = next !== undefined;
      return false;
    }
    const hands = this.share(chunk, chunk.track, asking);
    if (chunk.track % 2 === 1) this.fruitlessChunks = Math.max(this.fruitlessChunks - 1, 0);
    else if (hands.size === 0) this.fruitlessChunks++;
    await this.claim(chunk.track, chunk.priority ?? 0, hands);
    return true;
  }

  /**
   * Gives each message to the least loaded reader that wants it, and moves the readers past what they
   * saw. Only the store knows a group's owner and who has refused a message, so all who want such a one try to claim it.
   */
  private share({ messages, reached = 0 }: ScanChunk, track: number, asking: Reader[]): Map<Reader, Found[]> {
    const hands = new Map<Reader, Found[]>();
    const looking = new Set(asking.filter(({ consumer }) => consumer.creditLeft > 0));
    const loadOf = (reader: Reader): number => reader.consumer.load + (hands.get(reader)?.length ?? 0);
    for (const found of messages) {
      if (looking.size === 0) break;
      const envelope = decodeEnvelope(found.envelope);
      const wanting = [...looking].filter(
        (reader) => isUnseen(reader, track, found.number) && reader.selector.selects(envelope, found.deliveryCount),
      );
      wanting.sort((a, b) => loadOf(a) - loadOf(b));
      for (const taker of envelope.groupId === undefined && !found.refused ? wanting.slice(0, 1) : wanting) {
        const hand = hands.get(taker) ?? [];
        hands.set(taker, hand);
        if (hand.push(found) < taker.consumer.creditLeft) continue;
        looking.delete(taker);
        taker.positions[track] = found.number;
      }
    }
    for (const reader of looking) reader.positions[track] = Math.max(positionOf(reader, track), reached);
    return hands;
  }

  private async claim(track: number, priority: number, hands: Map<Reader, Found[]>): Promise<void> {
    if (hands.size === 0) return;
    const { store } = this.host;
    const claims = Array.from(hands, async ([reader, hand]) => {
      // Those served go last, so that equals take turns.
      if (this.readers.delete(reader.consumer)) this.readers.set(reader.consumer, reader);
      const numbers = hand.map(({ number }) => number);
      let dealt = 0;
      try {
        dealt = await store.consumers.claim(this.address, reader.consumer.record.id, priority, numbers, this.numbering);
      } finally {
        const left = hand[dealt];
        if (left) this.rewind(track, left.number - 1);
      }
    });
    await Promise.all([...claims, store.caughtUp(this.address)]);
  }

  private rewind(track: number, position: number): void {
    for (const reader of [...this.readers.values(), ...this.departed])
      reader.positions[track] = Math.min(positionOf(reader, track), position);
  }
}
