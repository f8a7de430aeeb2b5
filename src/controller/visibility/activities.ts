// The controller's side of what Temporal shows of a workflow: its outcome, cancellation and search attributes.
import type { Cluster } from '../../api/cluster.ts';
import { classifyError, getErrorMessage } from '../../api/errors.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { getWorkflowByUid, isCompleted, type WorkflowRef } from '../../api/workflow.ts';
import type { Persistence } from '../../storage/database/index.ts';
import type { ControllerActivities } from '../../temporal/contract.ts';
import { buildOutcome } from '../../temporal/visibility/outcome.ts';
import type { StoredOutcome, VisibilityActivities } from '../../temporal/visibility/protocol.ts';
import type { Observability } from '../metrics/ports.ts';
import type { SessionManager } from '../session/session-manager.ts';
import { readCompletedWorkflow } from '../shared/completed-workflow.ts';
import { getMutableSpecFields } from '../shared/mutable-spec.ts';
import type { SearchAttributeRegistry } from './attribute-registry.ts';

export interface VisibilityServices {
  cluster: Cluster;
  persistence?: Persistence;
  observability?: Observability;
  searchAttributes: SearchAttributeRegistry;
  isCancellationAllowed?: boolean;
}

const NOT_ALLOWED_CAUSE = 'the controller runs without --allow-temporal-cancel; use `argo stop`';

async function readOutcome(services: VisibilityServices, workflowRef: WorkflowRef): Promise<StoredOutcome> {
  const { cluster, searchAttributes } = services;
  const { name } = workflowRef;
  await searchAttributes.confirmNames();
  const workflow = await getWorkflowByUid(cluster, workflowRef);
  if (!workflow) {
    const outcome = buildOutcome({ name, phase: 'Failed', isStopped: true });
    return { outcome, searchAttributeNames: searchAttributes.names };
  }
  if (!isCompleted(workflow)) return {};
  const outcome = buildOutcome(await readCompletedWorkflow(services, workflow));
  return { outcome, labels: workflow.metadata.labels, searchAttributeNames: searchAttributes.names };
}

/** Returns the cause if the API server rejects the patch. Retrying that would block the workflow's event loop. */
async function stopWorkflow(cluster: Cluster, workflowRef: WorkflowRef): Promise<string | undefined> {
  try {
    await cluster.patch(WORKFLOWS, workflowRef, { metadata: { uid: workflowRef.uid }, spec: { shutdown: 'Stop' } });
    return undefined;
  } catch (error) {
    if (classifyError(error) === 'transient') throw error;
    return `cannot set spec.shutdown: ${getErrorMessage(error)}`;
  }
}

async function handleCancellation(services: VisibilityServices, workflowRef: WorkflowRef): Promise<boolean> {
  const { cluster, observability, isCancellationAllowed } = services;
  const workflow = await getWorkflowByUid(cluster, workflowRef);
  // A workflow that is being terminated must not run its exit handlers, as it would after a stop.
  if (!workflow || isCompleted(workflow) || getMutableSpecFields(workflow).shutdown) return true;
  const rejectionCause = isCancellationAllowed ? await stopWorkflow(cluster, workflowRef) : NOT_ALLOWED_CAUSE;
  observability?.onCancellationRequested(workflowRef, rejectionCause);
  return rejectionCause === undefined;
}

/** Adds the visibility activities to `activities`, and the registered search attributes to its results. */
export function addVisibilityActivities(
  { activities, outageGuard }: Pick<SessionManager, 'activities' | 'outageGuard'>,
  services: VisibilityServices,
): ControllerActivities & VisibilityActivities {
  const { searchAttributes } = services;
  return {
    ...activities,
    // The retry of a workflow task that Temporal rejected calls `load` or `readOutcome`, or gets `unknown`.
    async load(...args): ReturnType<ControllerActivities['load']> {
      await searchAttributes.confirmNames();
      return activities.load(...args);
    },
    async exchange(input): ReturnType<ControllerActivities['exchange']> {
      const result = await activities.exchange(input);
      if (result.kind === 'unknown') await searchAttributes.confirmNames();
      return searchAttributes.names ? { ...result, searchAttributeNames: searchAttributes.names } : result;
    },
    readOutcome: (workflowRef) => outageGuard.runActivity(() => readOutcome(services, workflowRef)),
    handleCancellation: (workflowRef) => outageGuard.runActivity(() => handleCancellation(services, workflowRef)),
  };
}
