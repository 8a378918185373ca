import { setTimeout as sleep } from 'node:timers/promises';
import { topic, type Destination, type SendOptions, type Session } from '#client';
import { Cluster, type Node } from '../../../test/support/cluster.js';
import { KIBIBYTE } from '../../measure/bodies.js';
import { AS_SHIPPED, longestCallMs } from '../../measure/redis.js';
import { pipelined } from '../../measure/workloads.js';
import type { Context } from '../scenario.js';

const HOUR_MS = 3600 * 1000;
/** A chore that goes on is due at the time of its last call, which may follow the reading of the clock. */
const SOON_MS = 500;
const SETTINGS = { maxTransactionMessages: 50_000, maxTransactionBytes: 128 * 2 ** 20, storeTimeoutMs: 60_000 };
const SPANNING = 'spanning';

/** Gives the milliseconds of the longest call, by the name of each piece of work. */
export type Case = (stage: Stage, context: Context) => Promise<Record<string, number>>;

/** No two such messages share a run, and each copy needs a record and an alarm. */
export const unalike = (number: number): SendOptions => ({
  groupId: `${number}`,
  delayMs: HOUR_MS,
  ttlMs: 2 * HOUR_MS,
});

export async function until(isDone: () => Promise<boolean>): Promise<void> {
  while (!(await isDone())) await sleep(50);
}

/**
 * A broker for one case. Where it is `divided`, all the work lies in the second of two partitions. A retained publish
 * that also reaches a wildcard subscription makes home decide, so that the whole of the work is prepared.
 */
export class Stage {
  private constructor(
    readonly cluster: Cluster,
    readonly divided: boolean,
  ) {}

  static async start(divided: boolean): Promise<Stage> {
    const settings = { ...SETTINGS, partitions: divided ? 2 : 1 };
    const stage = new Stage(await Cluster.start({ nodes: 1, redis: AS_SHIPPED, settings }), divided);
    if (!divided) return stage;
    for (const kind of ['queue', 'topic']) await stage.ask(`PUT /v1/settings/${kind}/>`, { partition: 1 });
    await stage.ask('PUT /v1/subscriptions/exact', { topic: SPANNING });
    await stage.ask('PUT /v1/subscriptions/wildcard', { topic: '>' });
    return stage;
  }

  /** How many of something the default `maxTransactionWeight` admits here, if it admits `most` in one partition. */
  admitted(most: number): number {
    return this.divided ? most / 2 : most;
  }

  get node(): Node {
    return this.cluster.node(0);
  }

  async ask<Body>(route: string, request?: object): Promise<Body> {
    const { status, body } = await this.node.rest<Body>(route, request);
    if (status >= 300) throw new Error(`${route}: ${JSON.stringify(body)}`);
    return body;
  }

  /** The chores that a call leaves are part of its work. */
  longest(work: () => Promise<unknown>): Promise<number> {
    const { redis } = this.cluster;
    return longestCallMs(redis, async () => {
      await work();
      for (const chores of (await redis.call('KEYS', '*}:chores')) as string[])
        await until(async () => (await redis.call('ZCOUNT', chores, '-inf', Date.now() + SOON_MS)) === 0);
    });
  }

  async begin(session: Session): Promise<void> {
    if (this.divided) await session.createProducer(topic(SPANNING)).send('first', { retain: true });
  }

  async committing(
    count: number,
    destinationOf: (number: number) => Destination,
    optionsOf?: (number: number) => SendOptions,
  ): Promise<number> {
    const session = await (await this.node.connect()).createSession({ acknowledge: 'transacted' });
    if (!optionsOf?.(0).retain) await this.begin(session);
    await pipelined(count, (number) =>
      session.createProducer(destinationOf(number)).send(KIBIBYTE.numbered(number), optionsOf?.(number)),
    );
    return this.longest(() => session.commit());
  }

  async stop(): Promise<void> {
    await this.node.closeConnections();
    await this.cluster.stop();
  }
}
