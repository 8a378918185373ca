const MOST_KEYS = 100_000;

/** Adds up amounts by key, for `windowMs` from the first. */
export class WindowCounter {
  /** Oldest first. */
  private readonly windows = new Map<string, { total: number; readonly endsAt: number }>();

  constructor(
    private readonly limit: number,
    private readonly windowMs = 60_000,
  ) {}

  isAtLimit(key: string): boolean {
    const window = this.windows.get(key);
    return window !== undefined && window.total >= this.limit && window.endsAt > performance.now();
  }

  /** Returns a function that takes this amount off the count again. */
  count(key: string, amount = 1): () => void {
    const now = performance.now();
    for (const [oldKey, { endsAt }] of this.windows) {
      if (endsAt > now && this.windows.size < MOST_KEYS) break;
      this.windows.delete(oldKey);
    }
    const window = this.windows.get(key) ?? { total: 0, endsAt: now + this.windowMs };
    this.windows.set(key, window);
    window.total += amount;
    return () => (window.total -= amount);
  }
}
