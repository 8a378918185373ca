import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '#model';
import { eventually } from '../support/fixture.js';
import { RedisCluster } from '../topology/support/redis-cluster.js';
import { Chiller } from './chiller.js';
import { Deployment, type Scheme } from './deployment.js';
import { Devices } from './devices.js';
import { inject, scheduleOf, targetOf } from './faults.js';
import type { History } from './history.js';
import { Pace } from './pace.js';
import { VISITED_QUEUES, VISITING_READERS, Visitors } from './protocols/visitors.js';
import { BULK, Recorder } from './recorder.js';
import { LEDGER_AWAY, LEDGER_RULE, Replayers, type ReplayViolations } from './replayers.js';
import type { Setup } from './setups.js';
import { preparedIn } from './shard-faults.js';
import { stretched } from '../support/stretch.js';
import { Workload } from './workload.js';

const FAULTS_AT_ONCE = 2;
const NATIVE = ['jobs', 'grouped', 'orders', 'shipped', 'audit', 'picked', BULK];
const MAILBOXES = [...NATIVE, ...VISITED_QUEUES];
const READERS = [...NATIVE, ...VISITING_READERS];
/** A fault strikes up to this long after its surge began. */
const LONGEST_LEAD_MS = stretched(300);
/** A cluster that does nothing for this long after its faults were repaired has hung. */
const STALL_MS = 120_000;

export interface Plan {
  readonly setup: Setup;
  readonly kinds: readonly string[];
  readonly seed: number;
  readonly faults: number;
  /** The size of the bulk stream, over which the faults are spread. */
  readonly messages: number;
  /** Adds MQTT clients, which wait for every message that was confirmed. */
  readonly devices?: boolean;
  readonly log?: (line: string) => void;
  /** Takes what the nodes and schedulers printed, however the run ends. */
  readonly keepLogs?: (logs: string) => void;
  /** Runs under load, after the faults. */
  readonly sabotage?: (on: Deployment) => Promise<void>;
}

export interface Run {
  readonly history: History;
  /** How many of each kind. */
  readonly faults: ReadonlyMap<string, number>;
  readonly clientErrors: ReadonlyMap<string, number>;
  /** By reader, the confirmed acknowledgements. */
  readonly progress: ReadonlyMap<string, number>;
  readonly lossReports: number;
  readonly crashes: readonly string[];
  /** How many went to the cold store. */
  readonly segments: number;
  /** How many subscriptions replayed the history, and what they got wrong. */
  readonly replays: number;
  readonly replayViolations: ReplayViolations;
  readonly mqtt: Devices['findings'] | undefined;
}

interface Report {
  readonly counts: { readonly acknowledged: number };
  readonly ready: number;
  readonly inFlight: number;
  readonly scheduled: number;
}

const sum = (counts: ReadonlyMap<string, number>): number => [...counts.values()].reduce((a, b) => a + b, 0);

/** `waitingFor` says what is still missing, or nothing. */
async function until(waitingFor: () => Promise<string> | string): Promise<void> {
  for (const deadline = performance.now() + STALL_MS; ; await sleep(stretched(50))) {
    const missing = await waitingFor();
    if (!missing) return;
    if (performance.now() > deadline) throw new Error(`The cluster has stalled: ${missing}`);
  }
}

/** Each fault must find every application at work, which also proves that each recovered from the last. */
function everyReaderMoves(pace: Pace, { progress, errors }: Recorder): Promise<void> {
  const before = new Map(progress);
  pace.beat();
  return until(() => {
    const still = READERS.filter((name) => progress.get(name) === before.get(name));
    return still.length > 0 ? `nothing is acknowledged by ${still.join(', ')}; errors: ${[...errors].join(' ')}` : '';
  });
}

/** Waits until that many are confirmed, and the readers have kept up. */
async function flowed(record: Recorder, count: number): Promise<void> {
  const reached = () => Math.min(record.confirmedInBulk, record.history.receipts.length);
  for (let before; (before = reached()) < count;) {
    await until(() => (reached() === before ? `the bulk stream stands at ${before} of ${count}` : ''));
  }
}

async function reportOn({ slots }: Deployment, name: string): Promise<Report> {
  return (await slots[0].node.rest<Report>(`GET /v1/${name === 'audit' ? 'subscriptions' : 'queues'}/${name}`)).body;
}

/** Orders come first, since moving them fills the other two. */
async function whatIsLeft(on: Deployment): Promise<string> {
  for (const name of MAILBOXES) {
    const body = await reportOn(on, name);
    if (body.ready + body.inFlight + body.scheduled !== 0) return `${name} is not empty: ${JSON.stringify(body)}`;
  }
  return '';
}

async function whatIsPrepared({ redis }: Deployment): Promise<string> {
  const count = redis instanceof RedisCluster ? await preparedIn(redis) : 0;
  return count > 0 ? `${count} works stay prepared` : '';
}

async function keepLedger({ slots }: Deployment, { shards }: Setup): Promise<void> {
  for (const request of [LEDGER_RULE, ...(shards ? LEDGER_AWAY : [])]) {
    await eventually(async () => expect((await slots[0].node.rest(...request)).status).toBeLessThan(300));
  }
}

async function injectAll(on: Deployment, pace: Pace, record: Recorder, plan: Plan): Promise<Map<string, number>> {
  const schedule = scheduleOf(plan.kinds, plan.seed);
  const [counts, busy] = [new Map<string, number>(), new Map<string, Promise<void>>()];
  const lane = async (): Promise<void> => {
    while (sum(counts) < plan.faults) {
      const fault = schedule.next().value;
      counts.set(fault.kind, (counts.get(fault.kind) ?? 0) + 1);
      const over = Promise.resolve(busy.get(targetOf(fault))).then(async () => {
        pace.surge();
        const number = pace.surges;
        await sleep(fault.durationMs % LONGEST_LEAD_MS);
        plan.log?.(
          `${new Date().toISOString()} fault ${number}: ${JSON.stringify(fault)} after ${sum(record.progress)} messages`,
        );
        await inject(on, fault);
        // A Redis that loses its data loses the ledger's rule too.
        if (!plan.setup.lossless) await keepLedger(on, plan.setup);
        await everyReaderMoves(pace, record);
        await flowed(record, (plan.messages * number) / plan.faults);
      });
      busy.set(targetOf(fault), over);
      await over;
    }
  };
  await everyReaderMoves(pace, record);
  await Promise.all(Array.from({ length: FAULTS_AT_ONCE }, lane));
  return counts;
}

/** Runs the workload under the plan's faults, and then until every mailbox is empty. */
export async function runChaos(plan: Plan): Promise<Run> {
  const deployment = await Deployment.start(plan.setup);
  const urls = (scheme: Scheme): string[] => deployment.slots.map(({ fronts }) => fronts[scheme].url);
  const chiller = await Chiller.start(
    (deployment.redisLink ?? deployment.redis).url,
    deployment.coldFolder.url,
    plan.setup.settings,
  );
  const pace = new Pace();
  const record = new Recorder(pace);
  const devices = plan.devices ? new Devices(urls('http'), pace) : undefined;
  const [workload, visitors] = [new Workload(urls('http'), pace, record), new Visitors(urls, pace, record)];
  const replayers = new Replayers(() => workload.openSession('auto'), pace);
  try {
    await workload.start(Math.ceil(plan.messages / Math.max(plan.faults, 1)));
    visitors.start();
    await keepLedger(deployment, plan.setup);
    await replayers.start();
    const faults = await injectAll(deployment, pace, record, plan);
    await plan.sabotage?.(deployment);
    // A short run may have had no backlog just as the chiller looked.
    await until(() => (chiller.segments > 0 ? '' : (pace.surge(), 'nothing goes to the cold store')));
    pace.end();
    let produced = false;
    void Promise.all([workload.produced(), visitors.produced()]).then(() => (produced = true));
    await until(() => (produced ? '' : 'a send has no outcome'));
    await until(() => devices?.whatIsLeft() || whatIsLeft(deployment));
    const replayed = { replayViolations: await replayers.violations(), replays: replayers.replays.length };
    await until(() => whatIsPrepared(deployment));
    await until(() => whatIsLeft(deployment));
    for (const name of MAILBOXES) record.history.counted[name] = (await reportOn(deployment, name)).counts.acknowledged;
    return {
      history: record.history,
      faults,
      clientErrors: record.errors,
      progress: record.progress,
      lossReports: deployment.lossReports,
      crashes: deployment.crashes,
      segments: chiller.segments,
      mqtt: devices?.findings,
      ...replayed,
    };
  } finally {
    pace.end();
    plan.keepLogs?.(deployment.logs);
    await Promise.all([
      replayers.stop().catch(ignore),
      workload.stop(),
      visitors.stop(),
      devices?.stop(),
      chiller.stop(),
    ]);
    await deployment.stop();
  }
}
