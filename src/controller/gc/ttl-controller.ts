import type { ControllerConfig } from '../../api/config.ts';
import type { Workflow } from '../../api/index.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { canDeleteWorkflow, getIdentity } from '../../api/workflow.ts';
import { getEffectiveField } from '../../spec/effective-spec.ts';
import type { ControllerServices } from '../shared/services.ts';
import { WorkflowQueue } from '../shared/workflow-queue.ts';

const MAX_CONCURRENT_DELETIONS = 4;
/** `finishedAt` is rounded down to the second. */
const ROUNDING_MS = 1000;

function findExpiryMs(workflow: Workflow, config: ControllerConfig): number | undefined {
  if (!canDeleteWorkflow(workflow, config)) return undefined;
  const { status } = workflow;
  const strategy = getEffectiveField(workflow, 'ttlStrategy', config.workflowDefaults?.spec);
  const failureSeconds = isFailurePhase(status?.phase) ? strategy?.secondsAfterFailure : undefined;
  const phaseSeconds = status?.phase === 'Succeeded' ? strategy?.secondsAfterSuccess : failureSeconds;
  const ttlSeconds = phaseSeconds ?? strategy?.secondsAfterCompletion;
  const finishedMs = Date.parse(status?.finishedAt ?? '');
  return typeof ttlSeconds === 'number' && finishedMs ? finishedMs + ttlSeconds * 1000 + ROUNDING_MS : undefined;
}

/** Deletes completed workflows according to their `ttlStrategy`. */
export function startTtlController(services: ControllerServices): WorkflowQueue {
  return new WorkflowQueue(services, {
    task: 'ttlStrategy',
    concurrency: MAX_CONCURRENT_DELETIONS,
    findDueMs: (workflow) => findExpiryMs(workflow, services.getConfig()),
    async processWorkflow(workflow: Workflow): Promise<void> {
      const workflowRef = getIdentity(workflow);
      await services.cluster.delete(WORKFLOWS, workflowRef, { uid: workflowRef.uid });
      services.log.info(workflowRef, 'deleted a workflow whose ttlStrategy expired');
    },
  });
}
