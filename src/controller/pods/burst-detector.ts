// During a burst of pod creations, background requests are deferred to reduce the load on the API server.
const BURST_POD_COUNT = 20;
const BURST_WINDOW_MS = 1000;

export class CreationBurstDetector {
  private readonly creationTimesMs: number[] = [];

  /** The minimum remaining duration of the burst, or 0 if there is none. */
  get remainingMs(): number {
    return Math.max((this.creationTimesMs.at(-BURST_POD_COUNT) ?? -Infinity) + BURST_WINDOW_MS - Date.now(), 0);
  }

  recordCreation(): void {
    if (this.creationTimesMs.push(Date.now()) > BURST_POD_COUNT) this.creationTimesMs.shift();
  }
}
