import { setTimeout as sleep } from 'node:timers/promises';
import { deferred, hasCode, ignore, messageOf, randomToken } from '#model';
import type { OffloadPlan } from '../../contract/cold.js';
import type { ColdHost } from './cold-host.js';
import type { ColdWriter } from './cold-writer.js';
import { limitsFor, OffloadPass } from './offload-pass.js';
import type { RivalWatch } from './rival-watch.js';

const [PULSE_MS, LEAST_PAUSE_MS] = [1000, 20];
/** Bounds the scheduler's memory. */
const MOST_PASSES = 4;
const MOST_DELETES = 8;
/** No write that is still under way is older than this. */
const LEAST_INTENT_MS = 300_000;
const LONGEST_COLLECTING_PAUSE_MS = 30_000;

/** Deletes the segments whose grace has ended, unless they are held. */
export async function collectSegments(host: ColdHost, graceMs: number): Promise<void> {
  for (let deleted: string[] = []; ;) {
    // It is confirmed, so no failover can bring back the stub of a segment that it names.
    const request = { deleted, graceMs, intentMs: Math.max(graceMs, LEAST_INTENT_MS) };
    const { result: due } = await host.run('collect_segments', request, 'confirmed');
    // Asked afterwards: a backup that starts later than this has no use for these.
    if (due.length === 0 || (await host.store.isHeld())) return;
    // Where a disk is not mounted, every deletion would seem to succeed.
    await host.store.folder(true);
    for (let at = 0; at < due.length; at += MOST_DELETES) {
      await Promise.all(due.slice(at, at + MOST_DELETES).map((name) => host.store.delete(name)));
    }
    deleted = due;
  }
}

/** A scheduler's work on the cold store for one partition. One replica at a time does it, though two would be safe. */
export class Offloader {
  private readonly id = randomToken(9);
  private readonly passes = new Map<string, Promise<void>>();
  private readonly stopping = new AbortController();
  private woken = deferred();
  private collectAt = 0;

  constructor(
    private readonly host: ColdHost,
    private readonly writer: ColdWriter,
    private readonly rivals: RivalWatch,
    private readonly graceMs: number,
  ) {
    void this.run();
  }

  wake(): void {
    this.woken.resolve();
  }

  /** What it leaves half done is as harmless as after a crash. */
  stop(): void {
    this.stopping.abort();
    this.wake();
  }

  private async run(): Promise<void> {
    while (!this.stopping.signal.aborted) {
      this.woken = deferred();
      const pulse = setTimeout(this.woken.resolve, PULSE_MS);
      await this.round().catch(this.noteTrouble);
      await Promise.all([this.woken.promise, sleep(LEAST_PAUSE_MS)]);
      clearTimeout(pulse);
    }
  }

  private async round(): Promise<void> {
    const condition = this.writer.condition();
    const { result: plans } = await this.host.run('plan_offloading', { offloader: { ...condition, id: this.id } });
    if (!plans || condition.state === 'away') return;
    if (performance.now() >= this.collectAt) void this.collect();
    for (const plan of condition.state === 'full' ? [] : plans) {
      if (this.passes.size < MOST_PASSES && !this.passes.has(plan.address))
        this.passes.set(plan.address, this.pass(plan));
    }
  }

  private async pass(plan: OffloadPlan): Promise<void> {
    const { signal } = this.stopping;
    try {
      await new OffloadPass(this.host, this.writer.write, plan.address, limitsFor(plan), signal).run(plan.priorities);
    } catch (error) {
      this.noteTrouble(error);
      await sleep(PULSE_MS, undefined, { signal }).catch(ignore);
    }
    this.passes.delete(plan.address);
    this.wake();
  }

  private async collect(): Promise<void> {
    this.collectAt = Infinity;
    await this.rivals
      .lookIfDue()
      .then(() => collectSegments(this.host, this.graceMs))
      .catch(this.noteTrouble);
    this.collectAt = performance.now() + Math.min(this.graceMs / 4, LONGEST_COLLECTING_PAUSE_MS);
  }

  /** The writer logs the cold store's own trouble, and the store that of Redis. No node may have served the host yet. */
  private readonly noteTrouble = (error: unknown): void => {
    if (this.stopping.signal.aborted || this.writer.condition().state !== 'ok') return;
    if (!hasCode(error, 'NOT_FOUND', 'STORE_UNAVAILABLE'))
      this.host.logger.error({}, `Offloading failed: ${messageOf(error)}`);
  };
}
