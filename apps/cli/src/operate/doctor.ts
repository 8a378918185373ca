import { counted, formatBytes, formatDuration, messageOf } from '#model';
import { APPENDONLY_STEPS } from '#store';
import { EXIT } from '../common/exit.js';
import type { BrokerFlags } from '../common/flags.js';
import { note, printTable } from '../common/output.js';
import { restOf } from '../common/rest.js';
import { roundTrips } from './bench.js';
import { judged, type Check } from './check.js';
import { partitionChecks, SHARD_REMEDY } from './partition-checks.js';
import type { Overview } from './target.js';

const HIGH_MEMORY = 0.7;

function redisChecks(server: Overview['redis'][number], minReplicas: number | 'all'): Check[] {
  const { version, evictionPolicy, fsync, replicas = 0, usedBytes = 0, maxBytes = 0 } = server;
  const wanted = minReplicas === 'all' ? replicas : minReplicas;
  const replication = replicas < wanted ? 'failed' : replicas > wanted ? 'warning' : 'ok';
  return [
    judged(
      'Redis version',
      Number.parseInt(version ?? '') >= 7 ? 'ok' : 'failed',
      version,
      'Use Redis 7.0 or later, or Valkey.',
    ),
    judged(
      'eviction',
      evictionPolicy === 'noeviction' ? 'ok' : 'failed',
      evictionPolicy,
      'Set maxmemory-policy to noeviction, or Redis may drop messages.',
    ),
    judged(
      'fsync',
      fsync === 'always' ? 'ok' : 'warning',
      fsync,
      fsync === 'off'
        ? `A crash loses confirmed messages. ${APPENDONLY_STEPS}.`
        : 'Set appendfsync always and no-appendfsync-on-rewrite no, or a crash loses confirmed messages.',
    ),
    judged(
      'memory',
      maxBytes > 0 && usedBytes > maxBytes * HIGH_MEMORY ? 'warning' : 'ok',
      `${formatBytes(usedBytes)} of ${maxBytes > 0 ? formatBytes(maxBytes) : 'no limit'}`,
      'Consume or purge messages, or raise maxmemory, before sends are refused.',
    ),
    judged(
      'replicas',
      replication,
      `${replicas} connected; a confirm waits for ${minReplicas}`,
      replication === 'failed'
        ? 'Bring the replicas back, or lower PENSTOCK_MIN_REPLICAS.'
        : 'A failover can lose confirmed messages unless PENSTOCK_MIN_REPLICAS is all.',
    ),
  ];
}

/** The checks of a Redis Cluster's shard have its address in their names. */
function serverChecks(server: Overview['redis'][number], minReplicas: number | 'all'): Check[] {
  const { address, problem } = server;
  const checks = problem ? [judged('shard', 'failed', problem, SHARD_REMEDY)] : redisChecks(server, minReplicas);
  return address ? checks.map((each) => ({ ...each, check: `${each.check} ${address}` })) : checks;
}

function coldStoreChecks(report: Overview['coldStore']): Check[] {
  if (!report) return [];
  const { state, problem, bytes, freeBytes, unreadable } = report;
  const held = `holds ${formatBytes(bytes)}${freeBytes === undefined ? '' : `, with ${formatBytes(freeBytes)} free`}`;
  const result = state === 'ok' ? 'ok' : state === 'slow' ? 'warning' : 'failed';
  return [
    judged(
      'cold store',
      result,
      problem ?? held,
      'Backlogs stay in Redis until it is mended, and are refused at their limits.',
    ),
    ...[...new Set(unreadable)].map((why) =>
      judged('segment', 'failed', why, 'The status of the queue or subscription that waits for it says what to do.'),
    ),
  ];
}

/** Nothing where the node cannot say, which the round trip reports. */
async function failoverChecks(flags: BrokerFlags): Promise<Check[]> {
  const health = restOf(flags).get<{ replicasBehind?: string[] }>('/readyz', { for: 'consumers' });
  const behind = (await health.catch(() => undefined))?.replicasBehind;
  if (!behind) return [];
  const remedy =
    'Bring it back, and do not fail over until it has caught up. If it is gone for good, have it forgotten.';
  return [judged('failover', 'warning', `confirms do not wait for ${behind.join(', ')}`, remedy)];
}

export async function doctor(flags: BrokerFlags): Promise<void> {
  const overview = await restOf(flags).get<Overview>('/v1/overview');
  const { redis, minReplicas, scheduler, nodes, coldStore } = overview;
  const remedy = "Read the node's log and /readyz.";
  const roundTrip = await roundTrips(flags, { count: 1, size: 16, window: 1 }).then(
    ({ p50Ms }) => judged('round trip', 'ok', `sent, received and acknowledged in ${formatDuration(p50Ms)}`, remedy),
    (error: unknown) => judged('round trip', 'failed', messageOf(error), remedy),
  );
  const alive = nodes.filter((node) => node.alive).length;
  const checks = [
    roundTrip,
    ...redis.flatMap((server) => serverChecks(server, minReplicas)),
    ...partitionChecks(overview),
    ...(await failoverChecks(flags)),
    ...coldStoreChecks(coldStore),
    judged(
      'scheduler',
      scheduler.running ? 'ok' : 'failed',
      scheduler.running ? `running, with ${counted(scheduler.replicas.length, 'replica')}` : 'absent',
      'Run "penstock scheduler", or delays, retries, expiry and recovery all wait.',
    ),
    judged(
      'nodes',
      alive === nodes.length ? 'ok' : 'warning',
      `${alive} of ${nodes.length} alive`,
      'Restart the silent node; the scheduler returns what it held.',
    ),
  ];
  printTable(
    flags,
    checks,
    { check: ({ check }) => check, result: ({ result }) => result, found: ({ found }) => found },
    '',
  );
  for (const each of flags.json ? [] : checks) if (each.remedy) note(`${each.check}: ${each.remedy}`);
  if (checks.some(({ result }) => result === 'failed')) process.exitCode = EXIT.failed;
}
