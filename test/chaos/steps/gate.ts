import { resolve } from 'node:path';
import type { Process } from '../../support/processes.js';

export const GATED_PENSTOCK = resolve('test/chaos/steps/gated-penstock.js');

let orders = 0;

async function give(process: Process, order: string, details = {}): Promise<number> {
  const id = ++orders;
  process.child.stdin.write(`${JSON.stringify({ id, order, ...details })}\n`);
  await process.printed(new RegExp(`^gate ${id} done$`, 'm'));
  return id;
}

/** The gate of a process that runs `GATED_PENSTOCK`. A step reads as in "prepare 2", or "collect 1>2" for letters. */
export const gateOf = (process: Process) => ({
  /** Lets only these steps through. `reached` resolves once they are done, and the process waits at the gate. */
  async close(steps: readonly string[] = []) {
    const id = await give(process, 'close', { steps });
    return { reached: () => process.printed(new RegExp(`^gate ${id} reached$`, 'm')) };
  },
  /** With `losesAnswer`, the process never hears that the last of those steps was done. */
  open: (how: { losesAnswer?: boolean } = {}) => give(process, 'open', how),
  /** Resolves once the steps that it has begun have ended. */
  drain: () => give(process, 'drain'),
});
