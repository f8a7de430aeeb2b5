import type { Workflow } from '../../api/index.ts';
import { getIdentity, getWorkflowByUid, type WorkflowObserver, type WorkflowRef } from '../../api/workflow.ts';
import type { ControllerServices } from './services.ts';
import { WorkQueue } from './work-queue.ts';

export interface WorkflowQueueOptions {
  task: string;
  concurrency: number;
  /** Returns the time at which to process `workflow` (0 is immediately), or undefined if it needs no processing. */
  findDueMs(workflow: Workflow): number | undefined;
  processWorkflow(workflow: Workflow): Promise<void>;
}

/** Processes each watched workflow at its due time. The watch may lag, so the workflow is fetched and checked again. */
export class WorkflowQueue implements WorkflowObserver {
  private readonly refsByUid = new Map<string, WorkflowRef>();
  private readonly queue: WorkQueue;
  private readonly options: WorkflowQueueOptions;

  constructor({ cluster, log }: ControllerServices, options: WorkflowQueueOptions) {
    this.options = options;
    const processUid = async (uid: string): Promise<void> => {
      const workflowRef = this.refsByUid.get(uid);
      const workflow = workflowRef && (await getWorkflowByUid(cluster, workflowRef));
      const dueMs = workflow && options.findDueMs(workflow);
      if (!workflow || dueMs === undefined) return;
      return dueMs > Date.now() ? this.queue.add(uid, dueMs) : options.processWorkflow(workflow);
    };
    this.queue = new WorkQueue(processUid, options.concurrency, log.child({ task: options.task }));
  }

  onWorkflowChanged(workflow: Workflow): void {
    const workflowRef = getIdentity(workflow);
    const dueMs = this.options.findDueMs(workflow);
    if (dueMs === undefined) return this.onWorkflowRemoved(workflowRef);
    this.refsByUid.set(workflowRef.uid, workflowRef);
    this.queue.add(workflowRef.uid, dueMs);
  }

  onWorkflowRemoved({ uid }: WorkflowRef): void {
    this.refsByUid.delete(uid);
    this.queue.cancel(uid);
  }

  /** Requeues those of `uids` (default: all) that have a due time. */
  requeue(uids: Iterable<string> = this.refsByUid.keys()): void {
    for (const uid of uids) if (this.refsByUid.has(uid)) this.queue.add(uid);
  }

  stop(): Promise<void> {
    return this.queue.stop();
  }
}
