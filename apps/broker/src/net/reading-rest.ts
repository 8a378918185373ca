/** One WebSocket message may hold a million frames or packets, and the node has other work. */
export const READS_PER_TURN = 2048;

/** A break in reading a client's input, which lasts until the node's other work has had a turn. */
export class ReadingRest {
  isOn = false;

  constructor(private readonly readOn: () => void) {}

  begin(): void {
    if (this.isOn) return;
    this.isOn = true;
    setImmediate(() => {
      this.isOn = false;
      this.readOn();
    });
  }
}
