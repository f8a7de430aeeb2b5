// Prevents a native deadlock in Temporal's SDK. An eager start holds the connection's worker registry while it waits
// for `tryReserveSlot` on the main thread. Creating a worker, shutting one down or replacing its connection blocks the
// main thread until the registry is free. The two must therefore never overlap.
import type { WorkflowClientInterceptor } from '@temporalio/client';

export class WorkerRegistryLock {
  private readonly eagerStarts = new Set<Promise<unknown>>();
  private writerCount = 0;

  /** While the registry is being modified, a workflow is started non-eagerly instead of waiting. */
  readonly interceptor: WorkflowClientInterceptor = {
    startWithDetails: (input, next) => {
      if (!input.options.requestEagerStart) return next(input);
      if (this.writerCount > 0) return next({ ...input, options: { ...input.options, requestEagerStart: false } });
      const startPromise = next(input).finally(() => this.eagerStarts.delete(startPromise));
      this.eagerStarts.add(startPromise);
      return startPromise;
    },
  };

  /** Runs `modifyRegistry` with no eager start in flight. */
  async runExclusive<T>(modifyRegistry: () => Promise<T>): Promise<T> {
    this.writerCount++;
    try {
      await Promise.allSettled(this.eagerStarts);
      return await modifyRegistry();
    } finally {
      this.writerCount--;
    }
  }
}
