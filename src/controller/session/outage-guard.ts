// Fails a replica's activities while it cannot reach Kubernetes, so that Temporal moves their workflows to another.
import { ApplicationFailure } from '@temporalio/common';
import { LOCAL_RETRY_THRESHOLD_MS } from '../../temporal/contract.ts';

/** A retry delay above the threshold completes the workflow task. A shorter one would keep the task on this worker. */
function createOutageFailure(): ApplicationFailure {
  const message = 'this replica cannot reach the Kubernetes API server';
  return ApplicationFailure.create({ message, nextRetryDelay: LOCAL_RETRY_THRESHOLD_MS + 1 });
}

export class OutageGuard {
  private isReachable = true;
  private readonly rejectCallbacks = new Set<(error: Error) => void>();

  /** With `isReachable` false, the activities in progress fail without waiting for their requests to time out. */
  setReachable(isReachable: boolean): void {
    this.isReachable = isReachable;
    if (!isReachable) for (const reject of this.rejectCallbacks) reject(createOutageFailure());
  }

  runActivity<T>(executeActivity: () => Promise<T>): Promise<T> {
    if (!this.isReachable) return Promise.reject(createOutageFailure());
    return new Promise((resolve, reject) => {
      this.rejectCallbacks.add(reject);
      executeActivity()
        .then(resolve, reject)
        .finally(() => this.rejectCallbacks.delete(reject));
    });
  }
}
