import { setTimeout as sleep } from 'node:timers/promises';
import { stretched } from './stretch.js';

/** Long enough for a loaded machine. A test that passes never waits this long. */
export const PATIENCE_MS = stretched(40_000);
/** A check costs a starved machine more, so the pause grows faster than the rest. */
const PAUSE_MS = stretched(stretched(20));

/** Repeats a check until it passes, for state that announces no change. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  for (const deadline = performance.now() + PATIENCE_MS; ; await sleep(PAUSE_MS)) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
  }
}
