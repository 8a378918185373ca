import assert from 'node:assert/strict';
import { queue } from '#client';
import type { Node } from '../../test/support/cluster.js';
import { times } from '../lists.js';
import { KIBIBYTE, numberIn } from './bodies.js';
import { newName, pipelined } from './workloads.js';

const STEP = 32;
const STALL_MS = 30_000;

export interface Relocation {
  /** The longest that a step of the load took meanwhile. */
  readonly pauseMs: number;
  readonly wholeMs: number;
}

/**
 * Relocates a queue to each of the partitions in turn. Its client meanwhile sends a step of messages, and receives and
 * acknowledges as many, again and again. So its backlog stays as it is.
 */
export async function relocateUnderLoad(
  node: Node,
  backlog: number,
  partitions: readonly number[],
): Promise<Relocation[]> {
  const [name, relocations] = [newName(), [] as Relocation[]];
  const session = await (await node.connect()).createSession({ acknowledge: 'individual' });
  const producer = session.createProducer(queue(name));
  let [sent, received] = [0, 0];
  const send = () => producer.send(KIBIBYTE.numbered(sent++));
  await pipelined(backlog, send);
  const consumer = await session.createConsumer<string>(queue(name), { prefetch: STEP });

  const step = async (): Promise<number> => {
    const [start, work] = [performance.now(), times<Promise<unknown>>(STEP, send)];
    while (work.length < 2 * STEP) {
      const message = (await consumer.receive(STALL_MS)) ?? assert.fail(`Message ${received} never came`);
      assert.equal(numberIn(message.body), received++, 'A relocation lost, repeated or reordered a message');
      work.push(message.acknowledge());
    }
    await Promise.all(work);
    return performance.now() - start;
  };
  for (const partition of partitions) {
    await step();
    let [pauseMs, wholeMs] = [0, 0];
    const relocate = async (start: number): Promise<void> => {
      const answer = await node.rest(`POST /v1/queues/${name}/relocate`, { partition }).finally(() => {
        wholeMs = performance.now() - start;
      });
      assert.equal(answer.status, 200, JSON.stringify(answer.body));
    };
    const load = async (): Promise<void> => {
      for (let isOver = false; !isOver; isOver = wholeMs > 0) pauseMs = Math.max(pauseMs, await step());
    };
    await Promise.all([relocate(performance.now()), load()]);
    relocations.push({ pauseMs, wholeMs });
  }
  await node.closeConnections();
  await node.rest(`DELETE /v1/queues/${name}`);
  return relocations;
}
