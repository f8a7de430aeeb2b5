import { setTimeout as sleep } from 'node:timers/promises';
import { FairSemaphore } from '../../kube/fair-semaphore.ts';

const MAX_PAUSE_MS = 2000;

export interface Pace {
  concurrency: number;
  minPauseMs: number;
  /** The pause after a task, as a multiple of its duration. */
  pauseFactor: number;
}

/** Runs periodic requests. Their rate falls as the server slows down, so they never starve the work that they observe. */
export class PacedQueue {
  private readonly semaphore: FairSemaphore;
  private readonly pace: Pace;

  constructor(pace: Pace) {
    this.semaphore = new FairSemaphore(pace.concurrency);
    this.pace = pace;
  }

  /** Settles without waiting for the pause. Rejects without running `task` if `signal` aborts first. */
  run<T>(queueKey: string, signal: AbortSignal, task: () => Promise<T>): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    void this.semaphore.run(queueKey, async () => {
      if (signal.aborted) return reject(signal.reason);
      const startedAtMs = Date.now();
      await task().then(resolve, reject);
      const pauseMs = Math.max((Date.now() - startedAtMs) * this.pace.pauseFactor, this.pace.minPauseMs);
      await sleep(Math.min(pauseMs, MAX_PAUSE_MS), undefined, { ref: false });
    });
    return promise;
  }
}
