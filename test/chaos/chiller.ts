import { setTimeout as sleep } from 'node:timers/promises';
import { createLogger, loadSettings, type Flags } from '#config';
import { ignore } from '#model';
import { DEFAULT_VHOST, Store } from '#store';
import { offload } from '../support/cold.js';
import { stretched } from '../support/stretch.js';

const PAUSE_MS = stretched(500);
const LIMITS = { head: 5000, pageBytes: 30_000, segmentBytes: 100_000 };

/**
 * The workload's backlogs are too small for a scheduler to offload. This does so all the same, with a scheduler's own
 * pass, so that every fault meets messages on their way to the cold store and back.
 */
export class Chiller {
  /** How many it has written. */
  segments = 0;
  private stopped = false;
  private readonly running = this.run();

  private constructor(private readonly store: Store) {}

  static async start(redisUrl: string, coldStoreUrl: string, flags: Flags = {}): Promise<Chiller> {
    const settings = { ...loadSettings({ ...flags, logLevel: 'silent', coldStoreUrl }, {}), redisUrl };
    return new Chiller(await Store.open(settings, createLogger(settings)));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.running;
    this.store.close();
  }

  private async run(): Promise<void> {
    for (await sleep(PAUSE_MS); !this.stopped; await sleep(PAUSE_MS)) await this.chillAll().catch(ignore);
  }

  private async chillAll(): Promise<void> {
    const { store } = this;
    for (const { address, ready } of await store.reader(DEFAULT_VHOST).list('', 100)) {
      if (ready === 0) continue;
      await offload(store, address, LIMITS, (name, pages) =>
        store.cold.write(name, pages).then(() => {
          this.segments++;
        }),
      );
    }
  }
}
