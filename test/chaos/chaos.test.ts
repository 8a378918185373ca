import { randomInt } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { range } from '../support/fixture.js';
import { check, NO_VIOLATIONS, type Violations } from './checker.js';
import { faultKinds } from './faults.js';
import { runChaos, type Run } from './run.js';
import { SETUPS } from './setups.js';

const DAY_MS = 24 * 3600 * 1000;
const EXAMPLES = 5;

const listOf = (names: string[]) =>
  z
    .string()
    .transform((text) => text.split(',').map((name) => name.trim()))
    .pipe(z.array(z.enum(names)));
const count = z.coerce.number().int().min(1);

const size = z
  .object({
    CHAOS_SETUPS: listOf(Object.keys(SETUPS)).default(['two-replicas', 'fsync']),
    CHAOS_KINDS: listOf(faultKinds()).optional(),
    CHAOS_FAULTS: count.optional(),
    CHAOS_MESSAGES: count.default(10_000),
    CHAOS_SEED: z.union([z.literal('fresh'), count]).default(1),
    CHAOS_RUNS: count.default(1),
    CHAOS_LOGS: z.string().optional(),
  })
  .parse(process.env);

const print = (line: string): void => void process.stdout.write(`${line}\n`);

function tally(values: readonly string[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}

function summaryOf(
  { history, faults, progress, clientErrors, segments, lossReports, replays, mqtt }: Run,
  violations: Violations,
): object {
  return {
    faults: Object.fromEntries(faults),
    sends: tally(history.sends.map(({ outcome }) => outcome)),
    acknowledgements: tally(history.receipts.map(({ acknowledgement }) => acknowledgement)),
    readers: Object.fromEntries(progress),
    redeliveries: history.receipts.filter(({ redelivered }) => redelivered).length,
    transactions: tally(history.transactions.map(({ sends }) => sends[0].outcome)),
    replays,
    clientErrors: Object.fromEntries(clientErrors),
    lossReports,
    mqtt,
    segments,
    violations: Object.fromEntries(Object.entries(violations).map(([name, ids]) => [name, ids.length])),
  };
}

/** The first few violations of each kind, with all that is known of their messages. */
function evidenceFor({ history }: Run, violations: Violations): object {
  const story = (id: number) => ({ ...history.sends[id], receipts: history.receipts.filter((each) => each.id === id) });
  return Object.fromEntries(Object.entries(violations).map(([name, ids]) => [name, ids.slice(0, EXAMPLES).map(story)]));
}

const runs = range(size.CHAOS_RUNS).flatMap((round) =>
  size.CHAOS_SETUPS.map((name): [string, number] => [
    name,
    size.CHAOS_SEED === 'fresh' ? randomInt(1, 1e6) : size.CHAOS_SEED + round,
  ]),
);

it.each(runs)(
  'keeps what the setup "%s" promises under the faults of seed %d',
  async (name, seed) => {
    const setup = SETUPS[name];
    const kinds = faultKinds(setup).filter((kind) => size.CHAOS_KINDS?.includes(kind) ?? true);
    if (kinds.length === 0) throw new Error(`None of CHAOS_KINDS applies to the setup "${name}"`);
    const { CHAOS_FAULTS: faults = kinds.length, CHAOS_MESSAGES: messages, CHAOS_LOGS: folder } = size;
    const keepLogs = (logs: string) => folder && writeFileSync(join(folder, `${name}-${seed}.log`), logs);
    print(`${name}, seed ${seed}: ${faults} faults over ${messages} messages`);
    const run = await runChaos({ setup, kinds, seed, faults, messages, devices: setup.lossless, log: print, keepLogs });

    const violations = check(run.history);
    print(`${name}, seed ${seed}: ${JSON.stringify(summaryOf(run, violations))}`);
    // A setup that may lose data must still say so when it does.
    const excused = !setup.lossless && run.lossReports > 0;
    expect(excused ? NO_VIOLATIONS : evidenceFor(run, violations)).toEqual(NO_VIOLATIONS);
    expect(excused ? [] : Object.entries(run.replayViolations).filter(([, ids]) => ids.length > 0)).toEqual([]);
    expect(run.crashes).toEqual([]);
    if (!run.mqtt) return;
    expect(run.mqtt).toMatchObject({ repeated: [], lostSessions: 0 });
    expect(run.mqtt.confirmed).toBeGreaterThan(0);
  },
  DAY_MS,
);
