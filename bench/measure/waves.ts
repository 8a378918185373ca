import { queue } from '#client';
import { deferred } from '#model';
import type { Node } from '../../test/support/cluster.js';
import { IN_FLIGHT } from '../contenders/contender.js';
import { individualSession } from '../contenders/native.js';
import { inTurn, times } from '../lists.js';
import { KIBIBYTE } from './bodies.js';
import { timed, type CpuClocks } from './cpu.js';
import { Tally } from './tally.js';
import type { Workload } from './workloads.js';

/**
 * Sends `size` messages to one group of queues, and goes on to the next group once all are confirmed and acknowledged.
 * So no two waves share a call, and Redis gets the same batches however the groups are placed.
 */
export function inWaves(node: Node, clocks: CpuClocks, groups: readonly string[][], size: number): Workload {
  return async (wanted) => {
    const waves = Math.ceil(wanted / size / groups.length) * groups.length;
    const [tally, [sending, receiving]] = [
      new Tally(waves * size),
      await Promise.all([node.connect(), node.connect()]),
    ];
    const [producer, session] = [(await sending.createSession()).createProducer(), await individualSession(receiving)];
    let [unacknowledged, acknowledged] = [0, deferred()];
    const count = (): void => {
      if (--unacknowledged === 0) acknowledged.resolve();
    };
    const consumers = groups.flat().map((name) => session.createConsumer<string>(queue(name), { prefetch: IN_FLIGHT }));
    for (const consumer of await Promise.all(consumers)) {
      consumer.onMessage((message) => {
        tally.note(message.body);
        message.acknowledge().then(count, acknowledged.reject);
      });
    }
    const sendAll = async (): Promise<void> => {
      for (let wave = 0; wave < waves; wave++) {
        [unacknowledged, acknowledged] = [size, deferred()];
        const send = (at: number) =>
          producer.send(KIBIBYTE.numbered(wave * size + at), { destination: queue(inTurn(inTurn(groups, wave), at)) });
        await Promise.all([...times(size, send), acknowledged.promise]);
      }
    };
    const timing = await timed(clocks, () => Promise.all([sendAll(), tally.complete()]));
    await node.closeConnections();
    tally.check();
    return { deliveries: waves * size, ...timing };
  };
}
