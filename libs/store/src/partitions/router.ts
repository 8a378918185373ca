import { deferred, ignore } from '#model';
import type { OperationTraits } from '../codec/batch.js';
import type { CallContents } from '../codec/bodies.js';
import type { OperationCall, OperationResult, PackedSettlement } from '../contract/operations.js';
import { HOME } from '../contract/partitions.js';
import type { StoreListener } from '../contract/listener.js';
import type { ProducerIdentity, SendOutcome, StoreSend } from '../contract/sends.js';
import { submitCommit } from '../exchange/commit.js';
import type { Exchange, ExchangeListener } from '../exchange/exchange.js';
import type { Context } from './context.js';
import type { Courier } from './courier.js';
import { Doubts } from './doubts.js';
import { Errand, type Subject } from './errand.js';
import { TOPICS, type Job } from './lane.js';
import { Lanes } from './lanes.js';
import { isTopic, type Layout } from './layout.js';
import { Locator } from './locator.js';
import { Partitions } from './partitions.js';
import { withinPatience } from './patience.js';
import { Spanning } from './spanning.js';
import { subjectOf, type About } from './subjects.js';
import { Visitors } from './visitors.js';
import { Work, type WorkRequest } from './work.js';

const NO_TRAITS: OperationTraits = {};

/**
 * Takes a node's operations in one virtual host to the partitions that they concern. With one partition they go straight
 * to its exchange.
 */
export class Router implements Context {
  readonly partitions: Partitions;
  readonly layout: Layout;
  readonly locator: Locator;
  readonly visitors: Visitors;
  readonly doubts: Doubts;
  readonly home: Exchange;
  private readonly lanes: Lanes;

  constructor(
    connect: (partition: number, listener: ExchangeListener) => Exchange,
    courier: Courier,
    timeoutMs: number,
    listener: StoreListener,
  ) {
    this.partitions = new Partitions(connect, courier, {
      ...listener,
      superseded: (id, generation) => {
        listener.superseded(id, generation);
        this.visitors.dismiss(generation, 'failover', id);
      },
      disconnected: (generation) => {
        listener.disconnected(generation);
        this.visitors.dismiss(generation, 'seen');
      },
      arrived: (...arrival) => this.visitors.arrived(...arrival),
      divided: () => this.home.post(() => ['know_partitions']),
    });
    [this.layout, this.home] = [this.partitions.layout, this.partitions.home];
    this.locator = new Locator(this.partitions, timeoutMs);
    this.visitors = new Visitors(this.partitions, this.locator, timeoutMs);
    this.doubts = new Doubts(this.partitions);
    const spanning = new Spanning(this, timeoutMs);
    this.lanes = new Lanes(this.layout, timeoutMs, (jobs, lane) => spanning.run(jobs as Work[], lane));
  }

  get isDivided(): boolean {
    return this.layout.count > 1;
  }

  /** The exchange of an address's partition, as far as this node knows. */
  exchangeOf(address: string | undefined): Exchange {
    return address === undefined || !this.isDivided
      ? this.home
      : this.partitions.at(this.layout.placeOf(address) ?? HOME);
  }

  /** Resolves with the operation's result once that is stored, and rejects with its refusal. */
  submit<const Call extends OperationCall>(call: Call, traits = NO_TRAITS): Promise<OperationResult<Call[0]>> {
    const about = this.isDivided ? subjectOf(call, this.visitors) : undefined;
    return about ? this.submitLate(about, () => call, traits) : this.home.submit(call, traits);
  }

  /** As `submit`, for an operation that is put together as its call leaves. */
  submitLate<const Call extends OperationCall>(
    about: About & Subject,
    build: (contents: CallContents) => Call,
    traits: OperationTraits,
  ): Promise<OperationResult<Call[0]>> {
    if (!this.isDivided) return this.home.submitLate(build, traits);
    const errand = new Errand(this, this.lanes.nextSerial(), about, build, traits);
    this.lanes.add(about.lane, errand, about.follower ? [about.follower] : undefined);
    return errand.result.promise as Promise<OperationResult<Call[0]>>;
  }

  /** For an operation on a mailbox whose outcome nobody waits for. It keeps its order with those of the same `lane`. */
  post(address: string, lane: string, build: () => OperationCall, traits = NO_TRAITS): void {
    if (!this.isDivided) this.home.post(build, traits);
    else this.submitLate({ address, lane }, build, { ...traits, essential: true }).catch(ignore);
  }

  send(send: StoreSend, identity: ProducerIdentity | undefined): Promise<SendOutcome> {
    if (!this.isDivided) return this.home.send(send, identity);
    return this.work({ connection: send.sender ?? '', sends: [send], identity }).then(
      ([outcome]) => outcome as SendOutcome,
    );
  }

  commit(
    connection: string,
    sends: readonly StoreSend[],
    settlements: readonly PackedSettlement[],
    identity: ProducerIdentity | undefined,
  ): Promise<SendOutcome[]> {
    if (!this.isDivided) return submitCommit(this.home, sends, settlements, identity);
    return this.work({ connection, sends, settlements, identity });
  }

  /** Runs `act` once all that the connection has asked for is in its exchanges. */
  afterAllOf<Result>(connection: string, act: () => Promise<Result>): Promise<Result> {
    if (!this.isDivided) return act();
    const result = deferred<Result>();
    const run = (): Promise<void> => act().then(result.resolve, result.reject);
    const job: Job = { serial: this.lanes.nextSerial(), keys: undefined, next: () => ({ run }), fail: () => true };
    this.lanes.add(connection, job);
    return result.promise;
  }

  /**
   * Resolves once all that was asked before about an address has taken effect, and the node has heard all that came of
   * it. With no address that holds for everything, but for a partition other than home that does not answer.
   */
  async caughtUp(address?: string): Promise<void> {
    if (!this.isDivided) return this.home.caughtUp();
    const [serial, key] = [this.lanes.nextSerial(), address !== undefined && isTopic(address) ? TOPICS : address];
    do {
      if (this.lanes.delay(serial, key)) await this.lanes.passed(serial, key);
      const partition = address === undefined ? undefined : this.layout.placeOf(address);
      await (partition === undefined
        ? this.partitions.askAll((each) => each.caughtUp())
        : this.partitions.at(partition).caughtUp());
    } while (this.lanes.delay(serial, key));
  }

  /** The outcome of a send or commit, in whichever partition has it. Each first fences the connection's earlier openings. */
  async outcome(connection: string, producer: string, sequence: number): Promise<unknown> {
    const ask = async (exchange: Exchange, partition: number): Promise<unknown> => {
      if (this.isDivided) await this.visitors.ready(this.visitors.find(connection), partition);
      return (await exchange.submit(['outcome', producer, sequence])).outcome || undefined;
    };
    const answers = this.partitions.exchanges.map(ask);
    const recorded = answers.map(async (answer) => (await answer) ?? Promise.reject(new Error('none')));
    // Only where no partition has it do all of them have to answer.
    const outcome = await Promise.any(recorded).catch(() => Promise.all(answers).then(ignore));
    // The others have then applied their parts too.
    if (this.isDivided) await withinPatience(Promise.allSettled(answers));
    return outcome;
  }

  private work(request: WorkRequest): Promise<SendOutcome[]> {
    const work = new Work(this, this.lanes.nextSerial(), request);
    this.lanes.add(
      request.connection,
      work,
      request.settlements?.map(([, consumer]) => consumer),
    );
    return work.result.promise;
  }
}
