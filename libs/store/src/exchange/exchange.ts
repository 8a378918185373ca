import { deferred, ignore, PenstockError, toPenstockError, type Deferred } from '#model';
import { mostStoredBy, type Operation, type OperationTraits, type Stays } from '../codec/batch.js';
import { CallContents, KeptBundles } from '../codec/bodies.js';
import { EventRelay, type EventListener } from '../codec/events.js';
import { refusalIn } from '../codec/refusals.js';
import type { ColdListener } from '../contract/cold.js';
import type { ExchangeAnswer } from '../contract/commands.js';
import type { OperationCall, OperationResult } from '../contract/operations.js';
import type { MailReport } from '../contract/partitions.js';
import type { ProducerIdentity, SendOutcome, StoreSend } from '../contract/sends.js';
import type { HostScript } from '../script/script.js';
import { StoreClock } from './clock.js';
import { Conversation, endingOf, type Epoch, type Reply } from './conversation.js';
import { Hitchhiking } from './hitchhiking.js';
import { NodeLease } from './node-lease.js';
import { OperationQueue } from './operation-queue.js';
import { WideSends } from './wide-sends.js';

export interface ExchangeListener extends EventListener {
  /** Called with each answer, before its results. */
  mailReported(report: MailReport | undefined): void;
}

export interface ExchangeSettings {
  readonly storeTimeoutMs: number;
}

const NO_TRAITS: OperationTraits = {};

/** A node's work in one partition, for one epoch. It gathers operations into one call at a time. */
export class Exchange {
  readonly clock = new StoreClock();
  readonly lease: NodeLease;
  /** When a scheduler last swept, on the store's clock. */
  sweptAt = 0;
  /** Whether Redis restarted and its non-persistent messages are still being discarded. */
  discarding = false;

  private readonly queue = new OperationQueue();
  private readonly hitchhiking = new Hitchhiking(() => this.wake());
  private readonly wideSends = new WideSends();
  private readonly kept = new KeptBundles();
  private readonly marks = new Map<number, Deferred<void>>();
  private readonly conversation: Conversation;
  private readonly events: EventRelay;
  private choreTimer: NodeJS.Timeout | undefined;
  private inFlight: readonly Operation[] = [];
  private lastMark = 0;
  private adjustingSince = Infinity;
  private wanted = false;
  private running = false;
  private endedWith: PenstockError | undefined;

  constructor(
    private readonly script: HostScript,
    readonly epoch: Epoch,
    private readonly settings: ExchangeSettings,
    private readonly listener: ExchangeListener,
    private readonly hearOfCold: ColdListener,
  ) {
    this.lease = new NodeLease(epoch.defaults, () => this.onPulse());
    this.conversation = new Conversation(script, epoch, this.lease, this.clock, this.kept);
    if (!this.conversation.hasJoined) this.wake();
    this.events = new EventRelay(listener, this.kept, (mark) => this.marks.get(mark)?.resolve());
  }

  /** Why Redis cannot be used just now, if it cannot. */
  get problem(): string | undefined {
    return this.conversation.problem;
  }

  /** Whether its call has failed, or has gone unanswered for a while. */
  get isSilent(): boolean {
    return this.conversation.isSilent;
  }

  get hasEnded(): boolean {
    return this.endedWith !== undefined;
  }

  get shard(): string | undefined {
    return this.script.shard;
  }

  /** Resolves once the node has joined the partition, which gives it data, and it is not known to be away. */
  async reachable(): Promise<void> {
    if (!this.conversation.hasJoined || this.isSilent) await this.caughtUp();
  }

  /** Resolves with the operation's result once that is stored, and rejects with its refusal. */
  submit<const Call extends OperationCall>(call: Call, traits = NO_TRAITS): Promise<OperationResult<Call[0]>> {
    return this.submitLate(() => call, traits);
  }

  /** As `submit`, for an operation that is put together as its call leaves. */
  submitLate<const Call extends OperationCall>(
    build: (contents: CallContents) => Call,
    traits: OperationTraits,
    stays?: Stays,
  ): Promise<OperationResult<Call[0]>> {
    if (this.endedWith) return Promise.reject(this.endedWith);
    return new Promise((resolve, reject) => {
      this.queue.push({ traits, stays, build, resolve, reject });
      this.onQueued();
    });
  }

  /** For an operation whose outcome nobody waits for. */
  post(build: Operation['build'], traits = NO_TRAITS): void {
    if (this.endedWith) return;
    this.queue.push({ traits: { ...traits, essential: true }, build, resolve: ignore, reject: ignore });
    this.onQueued();
  }

  send(send: StoreSend, identity: ProducerIdentity | undefined, stays?: Stays): Promise<SendOutcome> {
    if (this.endedWith) return Promise.reject(this.endedWith);
    const stored = this.queue.send(send, identity, stays);
    this.onQueued();
    return stored;
  }

  /** Resolves once the listener has had all that the operations so far led to. */
  async caughtUp(): Promise<void> {
    const [mark, reached] = [++this.lastMark, deferred()];
    this.marks.set(mark, reached);
    try {
      await Promise.all([this.submit(['mark', mark]), reached.promise]);
    } finally {
      this.marks.delete(mark);
    }
  }

  /** Resolves once the rules and definitions that the partition had at its last answer have reached every mailbox. */
  async adjusted(): Promise<void> {
    // A file's rules may be stored after the file is, and then take a round of their own.
    for (let passes = 0; passes < 2; passes++) {
      const now = this.clock.now();
      while (this.adjustingSince <= now && !this.isSilent) await this.caughtUp();
    }
  }

  /** Makes a call soon, with or without operations. */
  wake(): void {
    this.wanted = true;
    if (this.running || this.endedWith) return;
    this.running = true;
    setImmediate(() => void this.turn());
  }

  end(error: PenstockError): void {
    if (this.endedWith) return;
    this.endedWith = error;
    this.conversation.end(error);
    this.lease.end();
    this.hitchhiking.end();
    clearTimeout(this.choreTimer);
    // The listener goes first, so that clients hear of a lost connection and resend.
    this.listener.ended(error);
    const unknown = new PenstockError('OUTCOME_UNKNOWN', `The outcome is unknown: ${error.message}`, { cause: error });
    for (const operation of this.inFlight) operation.reject(unknown);
    for (const waiting of [...this.queue.remove(), ...this.marks.values()]) waiting.reject(error);
  }

  private onQueued(): void {
    if (this.conversation.isOverdue) this.giveUpWaiting();
    if (!this.running && !this.mayWait()) this.wake();
  }

  private mayWait(): boolean {
    return !this.wanted && !this.queue.isHurried && this.hitchhiking.waits();
  }

  private onPulse(): void {
    this.conversation.checkWait(this.settings.storeTimeoutMs);
    if (this.conversation.isOverdue) this.giveUpWaiting();
    this.wake();
  }

  /** Callers get an answer within the deadline. Only what never left, and never will, is refused. */
  private giveUpWaiting(): void {
    const why = `Redis is unavailable (${this.problem})`;
    const refused = new PenstockError('STORE_UNAVAILABLE', `${why}, so nothing was stored. Try again once it is back`);
    const unknown = new PenstockError('OUTCOME_UNKNOWN', `${why}, so the outcome is unknown`);
    const refuse = (operation: Operation): boolean => {
      operation.reject(operation.traits.essential ? unknown : refused);
      return !operation.traits.essential;
    };
    for (const operation of this.inFlight) operation.reject(unknown);
    this.queue.remove(refuse);
    for (const mark of this.marks.values()) mark.reject(refused);
  }

  private async turn(): Promise<void> {
    this.wanted = false;
    this.hitchhiking.end();
    this.inFlight = this.queue.takeBatch(this.wideSends.admits);
    try {
      if (!this.conversation.hasJoined) await this.conversation.join();
      for (let applied = false; !applied;) {
        const { result, bodies } = await this.callWithBatch();
        if (this.endedWith) return;
        const ending = endingOf(result);
        if (ending) throw ending;
        const answer = result as ExchangeAnswer;
        const events = this.advance(answer);
        applied = answer.status === 'ok';
        if (answer.results) this.settle(answer.results);
        const pause = answer.cold && this.hearOfCold(answer.cold);
        // Redis works on the next batch while this one's messages go out.
        if (applied && pause) void pause.then(() => this.endedWith ?? this.startNextTurn());
        else if (applied) this.startNextTurn();
        for (const event of events) this.events.relay(event, bodies);
      }
    } catch (error) {
      this.end(toPenstockError(error));
    }
  }

  private startNextTurn(): void {
    this.inFlight = [];
    this.running = !this.queue.isEmpty && !this.mayWait();
    if (this.running) void this.turn();
    else if (this.wanted) this.wake();
  }

  private callWithBatch(): Promise<Reply> {
    const contents = new CallContents(this.epoch.node, this.kept);
    this.inFlight = this.inFlight.filter((operation) => operation.stays?.(contents) ?? true);
    const operations = this.inFlight.map((operation) => operation.build(contents));
    this.kept.forgetOld();
    return this.conversation.callUntilAnswered(operations, contents, mostStoredBy(this.inFlight));
  }

  /** Takes in all of an answer but its results, and returns the events that may be passed on. */
  private advance(answer: ExchangeAnswer): ExchangeAnswer['events'] {
    // After a pause, others may have had these messages. The next call reads them again, unless it is fenced.
    const mayHandOut = this.lease.runs;
    this.conversation.advance(answer, mayHandOut);
    [this.sweptAt, this.discarding] = [answer.sweptAt ?? 0, answer.discarding ?? false];
    this.adjustingSince = answer.adjustingSince ?? Infinity;
    if (answer.catalog) this.listener.catalogChanged(answer.catalog);
    this.hitchhiking.answered(answer.handedOver === true);
    this.wideSends.answered(answer);
    this.listener.mailReported(answer.mail);
    const choresInMs = (answer.choresAt ?? Infinity) - answer.now;
    this.wanted ||= answer.more === true || !mayHandOut || choresInMs <= 0;
    clearTimeout(this.choreTimer);
    // The pulse finds a chore that is further off than the lease.
    const soon = choresInMs > 0 && choresInMs < this.lease.defaults.nodeLeaseMs;
    this.choreTimer = soon ? setTimeout(() => this.wake(), choresInMs) : undefined;
    return mayHandOut ? answer.events : [];
  }

  private settle(results: readonly unknown[]): void {
    this.inFlight.forEach((operation, index) => {
      const refusal = refusalIn(results[index]);
      if (refusal) operation.reject(refusal);
      else operation.resolve(results[index]);
    });
  }
}
