import { setTimeout as sleep } from 'node:timers/promises';

/** What would be good to wait for, and is no part of a promise, gets this long. */
const PATIENCE_MS = 1000;

export async function succeedsSoon(work: Promise<unknown>): Promise<boolean> {
  const done = new AbortController();
  const late = sleep(PATIENCE_MS, false, { signal: done.signal });
  const succeeded = await Promise.race([work.then(() => true), late]).catch(() => false);
  done.abort();
  return succeeded;
}

export async function withinPatience(work: Promise<unknown>): Promise<void> {
  await succeedsSoon(work);
}
