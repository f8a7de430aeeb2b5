// The controller's client of the lock manager. One update is in flight; later messages are batched in the next.
import { ApplicationFailure, type Client, WithStartWorkflowOperation } from '@temporalio/client';
import type { LockMessage, LockSnapshot, WorkflowLockState } from '../../locks/protocol.ts';
import { LOCK_SNAPSHOT_QUERY, LOCK_UPDATE, LOCK_WORKFLOW_TYPE } from '../contract.ts';
import { ignoreNotFound } from './history-events.ts';

const CALL_TIMEOUT_MS = 30_000;
/** The uncompressed size. A larger message is sent in an update of its own. */
const MAX_BYTES_PER_UPDATE = 500_000;

export interface StoredLockVersion {
  version: number;
  /** Stores `newVersion`, unless a higher one is stored. */
  advanceVersion(newVersion: number): Promise<void>;
}

export interface LockClientOptions {
  client: Client;
  /** The lock manager's workflow ID and task queue. */
  workflowId: string;
  readVersion(): Promise<StoredLockVersion>;
  /** Called before the first request, so a controller that uses no locks has no worker for the lock manager. */
  startWorker(): Promise<{ stop(): Promise<void> }>;
}

export class LockClient {
  private readonly pendingMessages: (PromiseWithResolvers<WorkflowLockState> & { message: LockMessage })[] = [];
  private readonly abortController = new AbortController();
  private isSending = false;
  private worker?: ReturnType<LockClientOptions['startWorker']>;
  private cache?: { revision: string; snapshot?: LockSnapshot };
  private readonly options: LockClientOptions;

  constructor(options: LockClientOptions) {
    this.options = options;
  }

  /** Starts the lock manager if it is not running. `message` is idempotent, so it can be resent after a failure. */
  send(message: LockMessage): Promise<WorkflowLockState> {
    const response = Promise.withResolvers<WorkflowLockState>();
    this.pendingMessages.push({ ...response, message });
    if (!this.isSending) void this.sendPendingMessages();
    return response.promise;
  }

  /** Undefined if no lock manager is ready. Queries are billed, so the result is cached until the history grows. */
  async getSnapshot(): Promise<LockSnapshot | undefined> {
    const handle = this.options.client.workflow.getHandle(this.options.workflowId);
    const description = await handle.describe().catch(ignoreNotFound);
    if (description?.status.name !== 'RUNNING') return undefined;
    const revision = `${description.runId} ${description.historyLength}`;
    if (revision !== this.cache?.revision)
      this.cache = { revision, snapshot: await this.callLockManager(() => handle.query(LOCK_SNAPSHOT_QUERY)) };
    return this.cache.snapshot;
  }

  async stop(): Promise<void> {
    this.abortController.abort();
    await (await this.worker)?.stop();
  }

  private async sendPendingMessages(): Promise<void> {
    this.isSending = true;
    while (this.pendingMessages.length > 0) {
      let batchBytes = 0;
      const overflowIndex = this.pendingMessages.findIndex(({ message }, index) => {
        batchBytes += JSON.stringify(message).length;
        return index > 0 && batchBytes > MAX_BYTES_PER_UPDATE;
      });
      const batch = this.pendingMessages.splice(0, overflowIndex < 0 ? this.pendingMessages.length : overflowIndex);
      try {
        const lockStates = await this.callLockManager(() => this.executeUpdate(batch.map(({ message }) => message)));
        for (const [index, lockState] of lockStates.entries()) batch[index]?.resolve(lockState);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.isSending = false;
  }

  /** The new version is stored before a grant can be used, so a backup without the grant has a lower version. */
  private async executeUpdate(messages: LockMessage[]): Promise<WorkflowLockState[]> {
    const { client, workflowId, readVersion } = this.options;
    const storedVersion = await readVersion();
    const startOptions = { workflowId, taskQueue: workflowId, workflowIdConflictPolicy: 'USE_EXISTING' } as const;
    const startWorkflowOperation = new WithStartWorkflowOperation(LOCK_WORKFLOW_TYPE, startOptions);
    try {
      const lockStates: WorkflowLockState[] = await client.workflow.executeUpdateWithStart(LOCK_UPDATE, {
        args: [messages, storedVersion.version],
        startWorkflowOperation,
      });
      await storedVersion.advanceVersion(lockStates[0]?.version ?? 0);
      return lockStates;
    } catch (error) {
      // After a database restore, a worker whose cache is ahead of the history ignores every update to that run.
      const cause = error instanceof Error ? error.cause : undefined;
      if (cause instanceof ApplicationFailure && cause.type === 'UnprocessedUpdate') {
        // The handle is bound to the chain of runs that received the update, so a successor is not terminated.
        await (await startWorkflowOperation.workflowHandle()).terminate('the worker did not process an update');
      }
      throw error;
    }
  }

  private async callLockManager<T>(sendRequest: () => Promise<T>): Promise<T> {
    const { client, startWorker } = this.options;
    const { signal } = this.abortController;
    signal.throwIfAborted();
    this.worker ??= startWorker().catch((error) => {
      this.worker = undefined;
      throw error;
    });
    await this.worker;
    return client.withAbortSignal(signal, () => client.withDeadline(Date.now() + CALL_TIMEOUT_MS, sendRequest));
  }
}
