// Each fault strikes work that stands still at a stop, and resolves with the outcomes that its client may then get.
import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { INQUIRY_MS } from '../../partitions/steps.js';
import { gateOf } from './gate.js';
import { keyIn } from './rig.js';
import type { Trial } from './trial.js';

const [STORED, ROLLED_BACK] = ['stored', 'TRANSACTION_ROLLED_BACK'];

/** Undecided work goes on, unless a partition has asked for the decision first. */
const whereNodeLives = ({ stop }: Trial) => (stop.isDecided ? [STORED] : [STORED, ROLLED_BACK]);
const asDecided = ({ stop }: Trial) => [stop.isDecided ? STORED : ROLLED_BACK];

async function failOver(trial: Trial, partition: number, strike) {
  await trial.rig.failOver(partition, strike, () => trial.settled());
  return whereNodeLives(trial);
}

/** By what happens to the master of a partition. The next step is sent before anything has taken its place. */
export const SHARD_FAULTS = {
  killed: (trial: Trial, partition: number) =>
    failOver(trial, partition, async (master) => {
      await master.process.kill();
      await trial.goOn({ losesAnswer: true });
      return () => master.restart();
    }),
  /** It wakes up believing that it still is a master, and runs what was sent to it. */
  frozen: (trial: Trial, partition: number) =>
    failOver(trial, partition, async ({ process }) => {
      process.signal('SIGSTOP');
      await trial.goOn();
      return () => process.signal('SIGCONT');
    }),
  async 'relieved of its slot'(trial: Trial, partition: number) {
    const [{ redis }, key] = [trial.rig, keyIn(partition)];
    const source = await redis.masterOf(key);
    await redis.migrate(key, () => trial.goOn());
    await trial.settled();
    await redis.migrate(key, async () => {}, source);
    return whereNodeLives(trial);
  },
};

async function settleWithoutNode(trial: Trial) {
  const { scheduler, spare } = trial.rig;
  await Promise.all([scheduler, spare.process].map((process) => gateOf(process).open()));
  await trial.rig.passTime(INQUIRY_MS);
  await trial.settledWithoutNode();
}

export const NODE_FAULTS = {
  /** The client resumes on the other node, and asks for the outcome there. */
  async killed(trial: Trial) {
    await trial.rig.node.process.kill();
    await trial.goOn();
    await trial.outcome;
    return asDecided(trial);
  },
  async 'killed with its client'(trial: Trial) {
    await trial.rig.node.process.kill();
    await settleWithoutNode(trial);
    await trial.rig.endLease();
    return ['OUTCOME_UNKNOWN'];
  },
  async frozen(trial: Trial) {
    trial.rig.node.process.signal('SIGSTOP');
    await settleWithoutNode(trial).finally(() => trial.rig.node.process.signal('SIGCONT'));
    return whereNodeLives(trial);
  },
  async 'frozen past its lease'(trial: Trial) {
    trial.rig.node.process.signal('SIGSTOP');
    await settleWithoutNode(trial)
      .then(() => trial.rig.endLease())
      .finally(() => trial.rig.node.process.signal('SIGCONT'));
    return asDecided(trial);
  },
};

/** Another scheduler must finish the work, since the nodes still wait at their gates. */
export const SCHEDULER_FAULTS = {
  async killed(trial: Trial) {
    await trial.rig.scheduler.kill();
    await trial.rig.repair();
    await trial.settled();
    return asDecided(trial);
  },
  /** It wakes up with letters that the other has delivered since. */
  async frozen(trial: Trial) {
    const { scheduler, cluster } = trial.rig;
    scheduler.signal('SIGSTOP');
    const other = await cluster.addScheduler();
    await trial.settled().finally(() => scheduler.signal('SIGCONT'));
    await other.kill();
    return asDecided(trial);
  },
};

/** Resolves once a server has run a command with this word twice. A repeat shows that the first was not confirmed. */
async function watchForRepeat({ port }, word: string): Promise<{ repeated: Promise<void> }> {
  const socket = connect(port, '127.0.0.1');
  const lines = createInterface(socket);
  socket.write('MONITOR\r\n');
  await once(lines, 'line');
  let times = 0;
  const seen = new Promise<void>((done) =>
    lines.on('line', (line) => /\] "fcall" /i.test(line) && line.includes(word) && ++times === 2 && done()),
  );
  return { repeated: seen.finally(() => socket.destroy()) };
}

/** The master runs the next step, which its replica never gets, and then dies with the node. Nobody may have acted on it. */
export async function loseStep(trial: Trial, step: string) {
  const [{ rig }, [phase, partition]] = [trial, step.split(' ')];
  const strike = async (master, replica) => {
    // The scheduler tries to carry the decision too.
    const watches = await Promise.all(
      [phase, ...(phase === 'decide' ? ['collect'] : [])].map((word) => watchForRepeat(master, word)),
    );
    replica.process.signal('SIGSTOP');
    await master.call('CLIENT', 'KILL', 'TYPE', 'replica');
    await (phase === 'decide' ? trial.goOn() : gateOf(rig.node.process).open());
    await Promise.all(watches.map(({ repeated }) => repeated));
    await Promise.all([master.process.kill(), rig.node.process.kill()]);
    replica.process.signal('SIGCONT');
    await trial.goOn();
    return () => master.restart();
  };
  // The master must know of a replica that it has only lately got.
  await rig.redis.settled(3);
  await rig.failOver(Number(partition), strike, () => trial.outcome);
  return asDecided(trial);
}
