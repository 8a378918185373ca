import { queue } from '#client';
import { INQUIRY_MS } from '../../partitions/steps.js';
import { bodies, next, queueInfo, takeReady } from '../../support/fixture.js';
import { gateOf } from './gate.js';
import type { Rig } from './rig.js';

/** Where the work stands still: after the steps that its node has `done`, and then those that a scheduler has `carried`. */
export interface Stop {
  readonly done: readonly string[];
  readonly carried?: readonly string[];
  readonly isDecided: boolean;
}

/** By name, their partitions. */
const QUEUES = { in: 3, left: 1, right: 2 };
/** The second is long enough to lie beside its stream. */
const SENT = { left: 'short', right: 'long'.repeat(12_500) };
const [UNDONE, DONE] = [
  [1, 0, 0],
  [0, 1, 1],
];

function preparedAt({ done, carried = [] }: Stop): number[] {
  const isFinished = (at: number) => done.includes(`finish ${at}`) || carried.includes(`deliver 1>${at}`);
  return [2, 3].filter((at) => done.includes(`prepare ${at}`) && !isFinished(at));
}

async function work(session, message) {
  for (const [name, body] of Object.entries(SENT)) await session.createProducer(queue(name)).send(body);
  expect(message.body).toBe('input');
  await session.commit();
}

/** A client takes a message, and commits that with two sends, over three masters. */
export class Trial {
  /** `stored`, or the code of the error that the client got. */
  outcome!: Promise<string>;

  private constructor(
    readonly rig: Rig,
    readonly stop: Stop,
  ) {}

  /** Resolves once the work stands still at the stop, with every gate closed. */
  static async reach(rig: Rig, stop: Stop, clientOptions = {}): Promise<Trial> {
    const [trial, { node, spare, scheduler }] = [new Trial(rig, stop), rig];
    // The node makes the queues, and so needs no letter to find them once its gate is closed.
    for (const [name, partition] of Object.entries(QUEUES))
      await node.rest(`PUT /v1/queues/${name}`, { settings: { partition } });
    await (await (await spare.connect()).createSession()).createProducer(queue('in')).send('input');
    const connection = await node.connect({ requestTimeoutMs: 100_000, ...clientOptions }, spare);
    connection.on('error', () => {});
    const session = await connection.createSession({ acknowledge: 'transacted' });
    const message = await next(await session.createConsumer(queue('in')));
    await rig.comeToRest();

    await Promise.all(rig.gates().map((gate) => gate.close()));
    const { reached } = await gateOf(node.process).close(stop.done);
    trial.outcome = work(session, message).then(
      () => 'stored',
      ({ code }) => code,
    );
    await reached();
    if (stop.carried) {
      const carrying = await gateOf(scheduler).close(stop.carried);
      await rig.passTime(INQUIRY_MS);
      await carrying.reached();
    }
    expect(await rig.preparedPartitions()).toEqual(preparedAt(stop));
    return trial;
  }

  /** Lets whoever has the work in hand go on: its node, or the scheduler alone. */
  async goOn(how = {}): Promise<void> {
    const gates = this.stop.carried ? [gateOf(this.rig.scheduler)] : this.rig.gates();
    await Promise.all(gates.map((gate) => gate.open(how)));
  }

  /** Resolves once those whom `goOn` let through have settled the work. */
  async settled(): Promise<void> {
    await (this.stop.carried ? this.settledWithoutNode() : this.outcome);
  }

  /** Work that its node has left ends as it was decided, or else is undone. */
  async settledWithoutNode(): Promise<void> {
    await this.rig.comeToRest();
    expect(await this.depths()).toEqual(this.stop.isDecided ? DONE : UNDONE);
  }

  /** Opens every gate. Then the work must be whole or undone, as its client was told, and can be done just once. */
  async verify(outcomes: readonly string[]): Promise<void> {
    const { rig } = this;
    await Promise.all(rig.gates().map((gate) => gate.open()));
    const outcome = await this.outcome;
    expect(outcomes).toContain(outcome);
    await Promise.all(rig.gates().map((gate) => gate.drain()));
    await rig.comeToRest();
    const isDone = outcome === 'OUTCOME_UNKNOWN' ? this.stop.isDecided : outcome === 'stored';
    expect(await this.depths()).toEqual(isDone ? DONE : UNDONE);

    await rig.node.closeConnections();
    const session = await (await rig.spare.connect()).createSession({ acknowledge: 'transacted' });
    if (!isDone) {
      const message = await next(await session.createConsumer(queue('in')));
      expect(message.redelivered).toBe(true);
      await work(session, message);
    }
    for (const [name, body] of Object.entries(SENT)) {
      expect(bodies(await takeReady(await session.createConsumer(queue(name))))).toEqual([body]);
    }
    await session.commit();
    expect(await this.depths()).toEqual([0, 0, 0]);

    await rig.spare.closeConnections();
    for (const name of Object.keys(QUEUES)) await rig.spare.rest(`DELETE /v1/queues/${name}`);
  }

  private async depths(): Promise<number[]> {
    const infos = await Promise.all(Object.keys(QUEUES).map((name) => queueInfo(this.rig.spare, name)));
    return infos.map(({ ready, inFlight, scheduled }) => ready + inFlight + scheduled);
  }
}
