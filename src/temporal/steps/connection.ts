// The connection for Temporal steps, and a worker of step workflows for each Temporal namespace that steps use.
//
// It is separate from the controller's: it has no encryption codec, and its long polls must not delay workflow tasks.
import path from 'node:path';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { UserError } from '../../api/errors.ts';
import type { TemporalOptions } from '../worker/connection.ts';

/** Each worker has a thread. */
const MAX_NAMESPACES = 32;
/** A step workflow that is not cached replays about ten events. With no cache, the SDK runs one task at a time. */
const MAX_CACHED_WORKFLOWS = 100;
/** Low, so that a CPU-starved worker leaves tasks in the queue, where they do not time out. */
const MAX_CONCURRENT_TASKS = 24;

interface StartedWorker {
  worker: Worker;
  stopped: Promise<void>;
}

export class StepConnection {
  readonly taskQueue: string;
  readonly defaultNamespace: string;
  private readonly options: TemporalOptions;
  private readonly onWorkerFailure: (error: unknown) => void;
  private readonly workers = new Map<string, Promise<StartedWorker>>();
  private connection?: Promise<NativeConnection>;
  private isClosed = false;

  /** Connects on first use. */
  constructor(options: TemporalOptions, taskQueue: string, onWorkerFailure: (error: unknown) => void) {
    this.options = options;
    this.taskQueue = taskQueue;
    this.defaultNamespace = options.namespace ?? 'default';
    this.onWorkerFailure = onWorkerFailure;
  }

  async getClient(namespace: string): Promise<Client> {
    return new Client({ connection: await this.connect(), namespace });
  }

  hasWorker(namespace: string): boolean {
    return this.workers.has(namespace);
  }

  /** Temporal rejects a child workflow or an activity in another namespace, so each needs its own worker. */
  async ensureWorker(namespace: string): Promise<void> {
    if (!this.hasWorker(namespace) && this.workers.size >= MAX_NAMESPACES)
      throw new UserError(`Temporal steps already use ${MAX_NAMESPACES} Temporal namespaces, which is the limit`);
    await this.workers.getOrInsertComputed(namespace, () =>
      this.startWorker(namespace).catch((error) => {
        this.workers.delete(namespace);
        throw error;
      }),
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    async function stopWorker({ worker, stopped }: StartedWorker): Promise<void> {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await stopped;
    }
    await Promise.allSettled(this.workers.values().map((worker) => worker.then(stopWorker)));
    await (await this.connection?.catch(() => undefined))?.close();
  }

  private async connect(): Promise<NativeConnection> {
    if (this.isClosed) throw new Error('the controller is stopping');
    const { address, connection: settings } = this.options;
    this.connection ??= NativeConnection.connect({ address, ...settings }).catch((error) => {
      this.connection = undefined;
      throw error;
    });
    return this.connection;
  }

  private async startWorker(namespace: string): Promise<StartedWorker> {
    const { workflowBundle } = this.options;
    const bundleDirectory = workflowBundle ? path.dirname(workflowBundle) : import.meta.dirname;
    const worker = await Worker.create({
      connection: await this.connect(),
      namespace,
      taskQueue: this.taskQueue,
      workflowBundle: { codePath: path.join(bundleDirectory, 'step-workflow.js') },
      maxCachedWorkflows: MAX_CACHED_WORKFLOWS,
      maxConcurrentWorkflowTaskExecutions: MAX_CONCURRENT_TASKS,
      maxConcurrentWorkflowTaskPolls: MAX_CONCURRENT_TASKS / 4,
      // The timeout for the worker that has the workflow cached, which may have terminated.
      stickyQueueScheduleToStartTimeout: '3 seconds',
    });
    const stopped = worker.run().catch((error) => {
      this.workers.delete(namespace);
      this.onWorkerFailure(error);
    });
    return { worker, stopped };
  }
}
