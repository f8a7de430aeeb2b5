import type { Workflow } from '../../api/index.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import {
  canDeleteWorkflow,
  getIdentity,
  getWorkflowByUid,
  type Identity,
  type WorkflowObserver,
} from '../../api/workflow.ts';
import type { ControllerServices } from '../shared/services.ts';
import { WorkQueue } from '../shared/work-queue.ts';

const POLICY_KEY_BY_PHASE = new Map<string, 'completed' | 'failed' | 'errored'>([
  ['Succeeded', 'completed'],
  ['Failed', 'failed'],
  ['Error', 'errored'],
]);
/** A burst of completions within this time costs one sort. */
const DEBOUNCE_MS = 1000;
/** Bounds the delay until a policy change takes effect when no workflow completes. */
const RESYNC_INTERVAL_MS = 30_000;

interface RetainedWorkflow extends Identity {
  phase: string;
  createdAt: string;
}

/** Replicas must agree on the order, so the UID breaks ties. */
function compareNewestFirst(left: RetainedWorkflow, right: RetainedWorkflow): number {
  return left.createdAt + left.uid < right.createdAt + right.uid ? 1 : -1;
}

/** Deletes the completed workflows that exceed the `retentionPolicy` limit of their phase. */
export class RetentionController implements WorkflowObserver {
  private readonly workflowsByUid = new Map<string, RetainedWorkflow>();
  private readonly queue: WorkQueue;
  private readonly services: ControllerServices;

  constructor(services: ControllerServices) {
    this.services = services;
    const log = services.log.child({ task: 'retentionPolicy' });
    this.queue = new WorkQueue((phase) => this.deleteExcessWorkflows(phase), 1, log);
  }

  onWorkflowChanged(workflow: Workflow): void {
    const identity = getIdentity(workflow);
    const phase = workflow.status?.phase ?? '';
    if (!POLICY_KEY_BY_PHASE.has(phase) || !canDeleteWorkflow(workflow, this.services.getConfig()))
      return this.onWorkflowRemoved(identity);
    this.workflowsByUid.set(identity.uid, { ...identity, phase, createdAt: workflow.metadata.creationTimestamp ?? '' });
    this.queue.addAfter(phase, DEBOUNCE_MS);
  }

  onWorkflowRemoved({ uid }: Identity): void {
    this.workflowsByUid.delete(uid);
  }

  stop(): Promise<void> {
    return this.queue.stop();
  }

  private listExcessWorkflows(phase: string): RetainedWorkflow[] {
    const policy = this.services.getConfig().retentionPolicy;
    const policyKey = POLICY_KEY_BY_PHASE.get(phase);
    if (!policy || !policyKey) return [];
    // As in Argo, the limit of an omitted phase is 0.
    const limit = policy[policyKey] ?? 0;
    return [...this.workflowsByUid.values()]
      .filter((workflow) => workflow.phase === phase)
      .sort(compareNewestFirst)
      .slice(limit);
  }

  private async deleteExcessWorkflows(phase: string): Promise<void> {
    const { cluster, getConfig, log } = this.services;
    this.queue.addAfter(phase, RESYNC_INTERVAL_MS);
    for (const { namespace, name, uid } of this.listExcessWorkflows(phase).reverse()) {
      if (this.queue.isStopped) return;
      // The watch may not yet have reported a retry.
      const workflow = await getWorkflowByUid(cluster, { namespace, name, uid });
      if (workflow?.status?.phase !== phase || !canDeleteWorkflow(workflow, getConfig())) continue;
      await cluster.delete(WORKFLOWS, { namespace, name }, { uid });
      log.info({ namespace, name, uid }, 'deleted a workflow that exceeded the retentionPolicy');
    }
  }
}
