import fc from 'fast-check';
import { CLIENT_OPERATIONS } from './client-operations.js';
import { NODE_COUNT } from './nodes.js';
import { OUTSIDE_OPERATIONS } from './outside-operations.js';
import { RELOCATING_OPERATIONS } from './relocating.js';
import { RESUMING_OPERATIONS } from './resuming.js';
import { SEEKING_OPERATIONS } from './seeking.js';
import { DEAD } from './settings.js';

const OPERATIONS = {
  ...CLIENT_OPERATIONS,
  ...OUTSIDE_OPERATIONS,
  ...RESUMING_OPERATIONS,
  ...SEEKING_OPERATIONS,
  ...RELOCATING_OPERATIONS,
};

const CONSUMERS = 4;
const RUNS_PER_SEED = 3;
const MOST_STEPS = 80;
/** A group has one colour, since nothing says what a selector that matches only part of a group gets. */
const GROUP_COLOURS = { a: 'red', b: 'blue', c: 'red' };

const record = (fields) => fc.record(fields, { noNullPrototype: true });

/** As a command, a step that never ran is dropped at once when fast-check shrinks. */
function commandFor(step) {
  const { do: name, replyLostAt, storeFull, ...args } = step;
  return {
    check: () => true,
    run(_, run) {
      const act = () => OPERATIONS[name].apply(run, args);
      if (storeFull) return run.step(() => run.whileFull(act));
      return run.step(replyLostAt === undefined ? act : () => run.nodes.all[replyLostAt].losingReply(act));
    },
    toString: () => `\n${JSON.stringify(step)}`,
  };
}

export function scenarios({ favoured = {}, runs = RUNS_PER_SEED, seed: _, ...theme }) {
  const any = Object.fromEntries(Object.entries(theme).map(([name, values]) => [name, fc.constantFrom(...values)]));
  const { size, priority, groupId, ttlDays, delayDays, to, count, mailbox, maxDepth, preAcknowledged } = any;
  const [colour, persistent] = [fc.constantFrom('red', 'blue'), fc.constantFrom(true, true, true, false)];
  const closes = fc.constantFrom(false, false, false, true);
  const shape = record({ size, priority, groupId, closes, ttlDays, delayDays, colour, persistent }).map((drawn) => ({
    ...drawn,
    closes: drawn.closes && drawn.groupId !== undefined,
    colour: GROUP_COLOURS[drawn.groupId] ?? drawn.colour,
  }));
  const shapes = fc.array(shape, { minLength: 1, maxLength: 3 });
  const burst = record({ to, count, stretch: any.stretch, shapes });
  const [node, consumer] = [fc.nat(NODE_COUNT - 1), fc.nat(CONSUMERS - 1)];
  const replyLostAt = fc.tuple(any.replyLost, node).map(([lost, index]) => (lost ? index : undefined));

  const operations = Object.entries(OPERATIONS).filter(
    ([name, { onlyIfFavoured }]) => !onlyIfFavoured || favoured[name],
  );
  const steps = operations.map(([name, { weight, args, repeatable }]) => ({
    weight: weight * 10 * (favoured[name] ?? 1),
    arbitrary: record({
      do: fc.constant(name),
      ...args({ ...any, node, consumer, burst }),
      ...(repeatable && { replyLostAt, storeFull: any.storeFull }),
    }),
  }));
  const limits = record({
    maxDepth,
    maxInFlight: any.maxInFlight,
    idleExpiryMs: any.idleExpiryMs,
    ratePerSecond: any.ratePerSecond,
    overflow: any.overflow,
    expiryQueue: fc.constantFrom(undefined, DEAD),
  }).map(({ overflow, ...rest }) => ({ ...rest, overflow: rest.maxDepth ? overflow : 'reject' }));
  const plan = record({ mailbox, node, colour: any.selector, preAcknowledged, disposeAfterDays: any.disposeAfterDays });
  return {
    runs,
    steps: fc.commands([fc.oneof(...steps).map(commandFor)], {
      maxCommands: MOST_STEPS,
      size: 'max',
      disableReplayLog: true,
    }),
    setUp: record({
      consumers: fc.tuple(...Array.from({ length: CONSUMERS }, () => plan)),
      ...(theme.cold && { cold: any.cold }),
      ...(theme.atOnce && { atOnce: any.atOnce }),
      settings: record({ work: limits, all: limits, red: limits, live: record({ maxDepth }) }),
    }),
  };
}
