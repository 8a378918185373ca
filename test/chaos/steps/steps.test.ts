// Every fault at every step of the two-phase commit, on a Redis Cluster. `CHAOS_STEPS=all` runs them all.
import { STOPS } from '../../partitions/steps.js';
import { eventually } from '../../support/eventually.js';
import { loseStep, NODE_FAULTS, SCHEDULER_FAULTS, SHARD_FAULTS } from './faults.js';
import { Rig } from './rig.js';
import { Trial } from './trial.js';

const PREPARED = ['prepare 2', 'prepare 3'];
const [INQUIRY, VERDICT] = [
  ['collect 2>1', 'deliver 2>1'],
  ['collect 1>2', 'deliver 1>2'],
];

const stopsAmong = (steps, done, isDecided) =>
  steps.map((step, last) => {
    const after = `a scheduler's ${step} for ${isDecided ? 'decided' : 'undecided'} work`;
    return { after, done, carried: steps.slice(0, last + 1), isDecided };
  });

/** The node stands still for good, and a scheduler gets this far with settling partition 2. */
const SCHEDULER_STOPS = [
  ...stopsAmong([...INQUIRY, ...VERDICT], PREPARED, false),
  ...stopsAmong(VERDICT, [...PREPARED, 'decide 1'], true),
];

const MASTERS = { 1: "the decider's master", 2: 'the master that gets a send', 3: 'the master that acknowledges' };

const casesOf = (victim, faults, stops, ...details) =>
  Object.entries(faults).flatMap(([fault, strike]) =>
    stops.map((stop) => ({
      name: `${victim} is ${fault} after ${stop.after}`,
      stop,
      strike: (trial) => strike(trial, ...details),
      client: { reconnect: fault !== 'killed with its client' },
    })),
  );

const lostSteps = Object.entries({ 'prepare 2': 1, 'decide 1': 3, 'finish 2': 5 }).map(([step, stop]) => ({
  name: `a master and the node die with ${step}, which the replica lacks`,
  stop: STOPS[stop],
  strike: (trial) => loseStep(trial, step),
}));

const CASES = [
  ...Object.entries(MASTERS).flatMap(([partition, master]) =>
    casesOf(master, SHARD_FAULTS, [...STOPS, ...SCHEDULER_STOPS], Number(partition)),
  ),
  ...casesOf('the node', NODE_FAULTS, STOPS),
  ...casesOf('the scheduler', SCHEDULER_FAULTS, SCHEDULER_STOPS),
  ...lostSteps,
];

/** Each victim and each fault at least once, where it could do the most harm. */
const SLICE = [
  "the decider's master is killed after prepare 2, prepare 3, decide 1",
  "the decider's master is frozen after prepare 2, prepare 3",
  "the decider's master is relieved of its slot after a scheduler's deliver 2>1 for undecided work",
  'the master that acknowledges is killed after prepare 2, prepare 3, decide 1',
  'the master that gets a send is relieved of its slot after prepare 2, prepare 3, decide 1',
  'the node is killed after prepare 2, prepare 3, decide 1, finish 3',
  'the node is frozen after prepare 2, prepare 3',
  "the scheduler is frozen after a scheduler's collect 1>2 for decided work",
  'a master and the node die with decide 1, which the replica lacks',
];

const chosen =
  process.env.CHAOS_STEPS === 'all' ? CASES : SLICE.map((name) => CASES.find((each) => each.name === name));

let rig;
afterAll(() => rig?.cluster.stop());

it.each(chosen.map((each) => [each.name, each]))(
  'a transaction is whole or undone where %s',
  async (_, { stop, strike, client }) => {
    const used = rig ?? (await Rig.start());
    // What a failure leaves behind must not fail the next case too.
    rig = undefined;
    try {
      await used.repair();
      const trial = await Trial.reach(used, stop, client);
      await trial.verify(await strike(trial));
      await eventually(async () => expect(await used.leftoverKeys()).toEqual([]));
      rig = used;
    } finally {
      if (!rig) await used.cluster.stop();
    }
  },
);
