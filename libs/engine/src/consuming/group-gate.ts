import { ignore } from '#model';
import type { ConsumerSink, Delivery } from '../contracts/types.js';
import type { VirtualHost } from '../host/virtual-host.js';
import { GroupPatience } from './group-patience.js';

type Grouped = Delivery & { readonly group?: string | undefined };

interface Line<Item> {
  readonly group: string;
  /** The tags of the messages that the client has, and has not finished with. */
  readonly sent: Set<number>;
  /** The last of those, until a transaction has it. */
  front: number | undefined;
  /** Messages that are going back. Nothing passes until the store has recalled what followed them. */
  readonly returning: Set<number>;
  readonly waiting: Map<number, { readonly item: Item; readonly envelope: Uint8Array }>;
}

export interface GateTerms<Item> {
  /** Whether the client may want several messages before it settles any, even outside a transaction. */
  readonly mayBatch: boolean;
  readonly patienceMs: number;
  deliver(item: Item, envelope: Uint8Array): void;
  /** Calls `proceed` once it is certain that this node still holds what waits. */
  whenHeld(proceed: () => void): void;
  /** Room has come free. */
  advanced(): void;
}

/**
 * Lets a consumer have one message of each group at a time. The rest of its prefetch waits here, where it can still be
 * recalled if that message comes back. A client that turns out to need several at once is let through.
 */
export class GroupGate<Item extends Grouped> {
  /** The size of what waits. */
  bytes = 0;
  /** What was taken back while it waited, and so used none of the client's credit. */
  readonly unsent = { messages: 0, bytes: 0 };
  private readonly lines = new Map<string | undefined, Line<Item>>();
  private readonly patience: GroupPatience;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly terms: GateTerms<Item>) {
    this.patience = new GroupPatience(terms.patienceMs);
  }

  /** The gate for a sink whose client cannot give back what it was sent. Other sinks need none. */
  static before<Item extends Grouped>(
    sink: ConsumerSink,
    { store, settings }: VirtualHost,
    address: string,
    advanced: () => void,
  ): GroupGate<Item> | undefined {
    if (!sink.settlesOneByOne && !sink.maySettleInBatches) return undefined;
    // After a pause of this node, another consumer may have had the messages that wait, so it asks the store first.
    const whenHeld = (proceed: () => void): void =>
      store.leaseRuns(address) ? proceed() : void store.caughtUp(address).then(() => whenHeld(proceed), ignore);
    const deliver: ConsumerSink['deliver'] = (delivery, envelope) => sink.deliver(delivery, envelope);
    return new GroupGate<Item>({
      mayBatch: !sink.settlesOneByOne || settings.groupPatienceMs === 0,
      patienceMs: settings.groupPatienceMs,
      deliver,
      whenHeld,
      advanced,
    });
  }

  offer(item: Item, envelope: Uint8Array): void {
    if (item.group === undefined) return this.terms.deliver(item, envelope);
    const line = this.lines.get(item.group) ?? this.startLine(item.group);
    if (line.waiting.size === 0 && this.isOpen(line)) return this.send(line, item, envelope);
    // The copy pins no larger buffer.
    line.waiting.set(item.tag, { item, envelope: Buffer.from(envelope) });
    this.bytes += envelope.length;
    if (!this.timer && this.mayBeCollected(line)) this.restartWait();
  }

  isWaiting({ group, tag }: Grouped): boolean {
    return this.lines.get(group)?.waiting.has(tag) === true;
  }

  isReturning({ group, tag }: Grouped): boolean {
    return this.lines.get(group)?.returning.has(tag) === true;
  }

  /**
   * Stops the groups of messages that are going back, until `advance` is called for them. Returns whether what follows
   * them can be recalled, which it cannot while the client keeps another message of one of those groups.
   */
  stopFor(deliveries: readonly Grouped[]): boolean {
    const counts = new Map<Line<Item>, number>();
    for (const { group, tag } of deliveries) {
      const line = this.lines.get(group);
      if (line?.sent.has(tag)) counts.set(line, (counts.get(line) ?? 0) + 1);
    }
    if (counts.size === 0 || [...counts].some(([line, count]) => count < line.sent.size)) return false;
    for (const line of counts.keys()) for (const tag of line.sent) line.returning.add(tag);
    return true;
  }

  /** A transaction has these, and may want more of their groups before it commits. */
  enlist(deliveries: readonly Grouped[]): void {
    const lines = this.linesOf(deliveries);
    if (lines.length === 0) return;
    for (const { group, tag } of deliveries) {
      const line = this.lines.get(group);
      if (line?.front === tag) line.front = undefined;
    }
    this.restartWait();
    this.pass(lines);
  }

  /** Learns from what the client settles or commits in one step. To be called before `remove`. */
  observe(deliveries: readonly Grouped[]): void {
    const [first] = deliveries;
    if (!first || this.lines.size === 0) return;
    const line = this.lines.get(first.group);
    if (deliveries.length > 1) this.patience.settledSeveral();
    else if (line && this.mayBeCollected(line)) this.patience.settledOne(line.sent.size + line.waiting.size > 1);
    if (this.timer) this.restartWait();
  }

  /** The client has said that it waits for a message. If it has some unfinished, it is collecting a batch. */
  askedForMore(): void {
    if (!this.patience.holdsBack || !this.hasLine((line) => this.mayBeCollected(line))) return;
    this.patience.askedForMore();
    this.pass([...this.lines.values()]);
  }

  /** Forgets the deliveries. Their groups go on with `advance`. */
  remove(deliveries: readonly Grouped[]): void {
    for (const { group, tag } of deliveries) {
      const line = this.lines.get(group);
      if (!line) continue;
      line.sent.delete(tag);
      if (line.front === tag) line.front = undefined;
      const bytes = line.waiting.get(tag)?.envelope.length ?? 0;
      if (!line.waiting.delete(tag)) continue;
      this.bytes -= bytes;
      this.unsent.messages++;
      this.unsent.bytes += bytes;
    }
    if (this.bytes === 0) this.stopWait();
  }

  /** Delivers what is next behind each of these. */
  advance(deliveries: readonly Grouped[]): void {
    if (this.lines.size === 0) return;
    for (const { group, tag } of deliveries) this.lines.get(group)?.returning.delete(tag);
    this.pass(this.linesOf(deliveries));
  }

  clear(): void {
    this.lines.clear();
    this.bytes = 0;
    this.stopWait();
  }

  private startLine(group: string): Line<Item> {
    const line: Line<Item> = { group, sent: new Set(), front: undefined, returning: new Set(), waiting: new Map() };
    this.lines.set(group, line);
    return line;
  }

  private linesOf(deliveries: readonly Grouped[]): Line<Item>[] {
    return this.lines.size === 0 ? [] : [...new Set(deliveries.flatMap(({ group }) => this.lines.get(group) ?? []))];
  }

  private hasLine(test: (line: Line<Item>) => boolean): boolean {
    for (const line of this.lines.values()) if (test(line)) return true;
    return false;
  }

  /** Whether the client may be keeping the line's messages unfinished because it wants more of them. */
  private mayBeCollected({ sent, front }: Line<Item>): boolean {
    return sent.size > 0 && (this.terms.mayBatch || front === undefined);
  }

  private isOpen(line: Line<Item>): boolean {
    if (line.returning.size > 0) return false;
    return line.sent.size === 0 || (!this.patience.holdsBack && this.mayBeCollected(line));
  }

  private send(line: Line<Item>, item: Item, envelope: Uint8Array): void {
    line.sent.add(item.tag);
    line.front = item.tag;
    this.terms.deliver(item, envelope);
  }

  private pass(lines: readonly Line<Item>[]): void {
    if (lines.length === 0) return;
    this.terms.whenHeld(() => {
      const before = this.bytes;
      for (const line of lines) if (this.lines.get(line.group) === line) this.passLine(line);
      if (this.bytes === 0) this.stopWait();
      if (this.bytes < before) this.terms.advanced();
    });
  }

  private passLine(line: Line<Item>): void {
    for (const { item, envelope } of line.waiting.values()) {
      if (!this.isOpen(line)) break;
      line.waiting.delete(item.tag);
      this.bytes -= envelope.length;
      this.send(line, item, envelope);
    }
    if (line.sent.size + line.returning.size + line.waiting.size === 0) this.lines.delete(line.group);
    else if (!this.timer && this.mayBeCollected(line)) this.restartWait();
  }

  private restartWait(): void {
    this.stopWait();
    if (this.bytes === 0 || !this.patience.holdsBack) return;
    // The check follows a turn of reading, so that a pause of this node is not taken for the client's.
    const timer = setTimeout(() => setImmediate(() => this.timer === timer && this.giveWay()), this.patience.waitMs);
    this.timer = timer.unref();
  }

  private stopWait(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private giveWay(): void {
    this.timer = undefined;
    if (!this.patience.holdsBack || !this.hasLine((line) => line.waiting.size > 0 && this.mayBeCollected(line))) return;
    this.patience.ranOut();
    this.pass([...this.lines.values()]);
  }
}
