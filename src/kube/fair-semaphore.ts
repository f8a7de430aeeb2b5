/** Limits concurrency. Queues are served round-robin, so a long queue does not delay the others. */
export class FairSemaphore {
  private readonly queues = new Map<string, (() => void)[]>();
  private availablePermits: number;

  constructor(permitCount: number) {
    this.availablePermits = permitCount;
  }

  async run<T>(queueKey: string, runTask: () => Promise<T>): Promise<T> {
    if (this.availablePermits > 0) this.availablePermits--;
    else await new Promise<void>((resolve) => this.queues.getOrInsert(queueKey, []).push(resolve));
    try {
      return await runTask();
    } finally {
      this.releasePermit();
    }
  }

  private releasePermit(): void {
    for (const [queueKey, waiters] of this.queues) {
      // A Map iterates in insertion order, so reinserting the queue moves it to the end.
      this.queues.delete(queueKey);
      if (waiters.length > 1) this.queues.set(queueKey, waiters);
      waiters.shift()?.();
      return;
    }
    this.availablePermits++;
  }
}
