import { deferred } from '#model';
import { stretched } from '../support/stretch.js';

const BEAT_MS = stretched(1000);

export interface Rate {
  readonly perSurge: number;
  readonly perBeat: number;
}

/** Resolves with how many messages may be sent now, up to `most`, or with 0 once the producing is over. */
export type Tap = (most: number) => Promise<number>;

/** Producers send a surge as each fault strikes, and a trickle in between, so a long run spends its work on the faults. */
export class Pace {
  surges = 0;
  producing = true;
  private beats = 0;
  private change = deferred();
  private readonly timer = setInterval(() => this.beat(), BEAT_MS);

  tap({ perSurge, perBeat }: Rate): Tap {
    let taken = 0;
    return async (most) => {
      const left = () => this.surges * perSurge + this.beats * perBeat - taken;
      while (this.producing && left() < 1) await this.change.promise;
      const count = this.producing ? Math.min(most, Math.floor(left())) : 0;
      taken += count;
      return count;
    };
  }

  beat(): void {
    this.beats++;
    this.announce();
  }

  surge(): void {
    this.surges++;
    this.announce();
  }

  async nextSurge(): Promise<void> {
    for (const { surges } = this; this.producing && this.surges === surges;) await this.change.promise;
  }

  end(): void {
    this.producing = false;
    clearInterval(this.timer);
    this.announce();
  }

  private announce(): void {
    this.change.resolve();
    this.change = deferred();
  }
}
