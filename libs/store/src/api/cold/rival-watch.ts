import { ignore, randomToken } from '#model';
import type { Logger } from '../../contract/listener.js';
import type { ColdStore } from './cold-store.js';

/** A rival is noticed within a few looks, which is long before the grace of any segment that it needs has ended. */
const LOOKS_IN_A_GRACE = 10;
const GRACES_REMEMBERED = 4;

/**
 * A copy of a Redis has the same cold store id as its original, and each would delete segments that the other needs.
 * So schedulers keep leaving a fresh mark in the store, which only their own Redis knows. A mark that this Redis does
 * not know stops all deleting for the length of the grace.
 */
export class RivalWatch {
  private lookAt = 0;
  /** Shared by the partitions, none of which may delete until a look that is due has succeeded. */
  private looking: Promise<void> | undefined;
  private strangeMark: string | undefined;

  constructor(
    private readonly store: ColdStore,
    private readonly graceMs: number,
    private readonly logger: Logger,
  ) {}

  async lookIfDue(): Promise<void> {
    if (this.graceMs === 0 || performance.now() < this.lookAt) return;
    this.looking ??= this.look().finally(() => (this.looking = undefined));
    await this.looking;
    this.lookAt = performance.now() + this.graceMs / LOOKS_IN_A_GRACE;
  }

  async look(): Promise<void> {
    const { store, graceMs, strangeMark: earlier } = this;
    const mark = await store.strangeMark();
    if (mark !== undefined && mark !== earlier) {
      await store.yieldToRival(graceMs);
      // One strange mark is also what a restore or a long stop leaves. Only a rival that is running makes another.
      if (earlier !== undefined) {
        const problem = 'A copy of this cluster uses the same cold store, so neither deletes a segment';
        this.logger.error({}, `${problem}. Give the copy a cold store of its own`);
      }
    }
    this.strangeMark = mark;
    // A full store takes no mark, and deleting is what empties it.
    await store.leaveMark(randomToken(9), GRACES_REMEMBERED * graceMs).catch(ignore);
  }
}
