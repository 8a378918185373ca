import { deferred } from '#model';
import { DEFAULT_VHOST } from '#store';
import { AT_ONCE } from '../../libs/store/src/codec/at-once.js';
import { range } from '../support/fixture.js';
import { PARTITIONS } from '../support/processes.js';

/**
 * For the tests of `withTwoEngines`. It lowers what one call does at once, and makes the two nodes take turns with
 * their batched calls, so that a test can stop either of them after a chosen step.
 */
export function inSmallSteps(on, atOnce) {
  const usual = { ...AT_ONCE };
  let [turn, stop] = [Promise.resolve(), undefined];

  function takeTurns(peer, script) {
    const exchange = script.exchange.bind(script);
    const call = async (request, ...rest) => {
      const answer = await exchange(request, ...rest);
      const isApplied = stop?.peer === peer && answer.result.status === 'ok';
      const reached = isApplied && request.operations.some(([name]) => name.match(stop.operation)) ? stop : undefined;
      if (reached) stop = undefined;
      await reached?.atOnce?.();
      return { answer, reached };
    };
    script.exchange = async (...request) => {
      const called = turn.then(() => call(...request));
      turn = called.catch(() => {});
      const { answer, reached } = await called;
      await reached?.wait();
      return answer;
    };
  }

  beforeAll(() => {
    Object.assign(AT_ONCE, atOnce);
    for (const peer of [on.a, on.b]) {
      const { scripts } = peer.engine.broker.store.host(DEFAULT_VHOST);
      for (const partition of range(PARTITIONS)) takeTurns(peer, scripts.at(partition));
    }
  });
  afterAll(() => void Object.assign(AT_ONCE, usual));

  /**
   * Keeps from a node the answer to its next call with a matching operation. `atOnce` runs before either node calls again.
   * Resolves with what lets the node go on.
   */
  return function stopAfter(peer, operation, atOnce) {
    const [stopped, resumed] = [deferred(), deferred()];
    const wait = () => {
      stopped.resolve(() => resumed.resolve());
      return resumed.promise;
    };
    stop = { peer, operation, atOnce, wait };
    return stopped.promise;
  };
}

/** The fields of one of the store's hashes, in all partitions. */
export async function fieldsOf({ redis }, hash) {
  return (await Promise.all((await redis.call('KEYS', `*}:${hash}`)).map((key) => redis.call('HKEYS', key)))).flat();
}

export const recordsNamed = async (on, prefix) =>
  (await fieldsOf(on, 'records')).filter((name) => name.startsWith(prefix));
