// Builds the engine's input from a Workflow object, including one that was retried, run by Argo or lost by Temporal.
import { getErrorMessage, UserError } from '../../api/errors.ts';
import type { Pod, Workflow } from '../../api/index.ts';
import { ANNOTATION, HISTORY_POSITION_ANNOTATION, LABEL, RETRY_ID_ANNOTATION } from '../../api/labels.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import { getIdentity, getLifecycleState, getWorkflowByUid, isCompleted, isPartialStatus } from '../../api/workflow.ts';
import type { EngineInput } from '../../engine/index.ts';
import { findManifest } from '../../storage/nodes/chunks/manifest.ts';
import { isPermanentError } from '../../storage/nodes/errors.ts';
import type { RecordedHistory } from '../../temporal/client/history-reader.ts';
import type { Observability } from '../metrics/ports.ts';
import type { PodInformer } from '../pods/pod-informer.ts';
import type { PodRunner } from '../pods/pod-runner.ts';
import { formatPosition, type HistoryPosition } from '../shared/history-position.ts';
import { generateId } from '../shared/system.ts';
import { writeTerminalStatus } from '../shared/terminal-status.ts';
import { type AdmissionServices, admitWorkflowObject, type Rejection } from './admission.ts';
import { applyArgoRetry, hasUnappliedRetry } from './argo-retry.ts';
import { applyMemoizedResubmit, findResubmittedManifest } from './memoized-resubmit.ts';
import { recoverStatus } from './summary-recovery.ts';

export interface LoadServices extends AdmissionServices {
  podInformer: PodInformer;
  podRunner: PodRunner;
  observability?: Observability;
  readHistory(workflowRef: WorkflowRef): Promise<RecordedHistory>;
}

type StatusLogUpdate = { action: string; apply(): Promise<void> };

export interface LoadedWorkflow {
  workflow: Workflow;
  start: EngineInput;
  position: HistoryPosition;
  hasPredecessor: boolean;
}

/** Returns undefined if the workflow was deleted, has completed, or is rejected by this call. */
export async function loadWorkflowObject(
  services: LoadServices,
  workflowRef: WorkflowRef,
): Promise<LoadedWorkflow | undefined> {
  const object = await getWorkflowByUid(services.cluster, workflowRef);
  if (!object || isCompleted(object)) return undefined;
  const update = findStatusLogUpdate(services, object);
  if (update) {
    try {
      await update.apply();
    } catch (error) {
      if (!isPermanentError(error) && !(error instanceof UserError)) throw error;
      const message = `cannot ${update.action}: ${getErrorMessage(error)}`;
      return rejectWorkflow(services, object, { phase: 'Error', message });
    }
    return loadWorkflowObject(services, workflowRef);
  }
  const admission = await admitWorkflowObject(services, object);
  if (!admission.ok) return rejectWorkflow(services, object, { phase: admission.phase, message: admission.message });
  const start = { ...admission.start, inheritedLocks: await services.locks.restoreLocks(object) };
  const lifecycle = getLifecycleState(object);
  const position = { epoch: generateId(), batchCount: 0 };
  const loadResult = { workflow: object, start, position, hasPredecessor: lifecycle === 'started' };
  if (lifecycle !== 'reset') return loadResult;
  start.workflow.annotations[RETRY_ID_ANNOTATION] = position.epoch;
  return { ...loadResult, workflow: await adoptResetWorkflow(services, loadResult) };
}

/** Finds the change that the status log of `workflow` needs before the engine can start from it. */
function findStatusLogUpdate(services: LoadServices, workflow: Workflow): StatusLogUpdate | undefined {
  const { cluster, readHistory } = services;
  const manifest = findResubmittedManifest(workflow);
  if (manifest) {
    const action = 'reuse the nodes of the original workflow';
    return { action, apply: () => applyMemoizedResubmit(cluster, workflow, manifest) };
  }
  if (hasUnappliedRetry(workflow))
    return { action: 'retry the workflow', apply: () => applyArgoRetry(services, workflow) };
  if (getLifecycleState(workflow) !== 'started' || !isPartialStatus(workflow) || findManifest(workflow))
    return undefined;
  return {
    action: 'recover a status that is only a summary from the Temporal history',
    apply: async () => recoverStatus(cluster, workflow, (await readHistory(getIdentity(workflow))).segments.at(-1)),
  };
}

async function rejectWorkflow(services: LoadServices, workflow: Workflow, outcome: Rejection): Promise<undefined> {
  await writeTerminalStatus(services.cluster, workflow, outcome);
  services.observability?.onWorkflowRejected(workflow, outcome);
}

/** Releases the pods of the nodes that a retry removed, which the new attempts would otherwise adopt. */
async function adoptResetWorkflow(services: LoadServices, loadResult: LoadedWorkflow): Promise<Workflow> {
  const { cluster, podInformer, podRunner } = services;
  const { workflow, start, position } = loadResult;
  const { uid = '', resourceVersion } = workflow.metadata;
  const shouldKeepPod = ({ metadata }: Pod): boolean => {
    const node = start.earlier?.nodes?.[metadata.annotations?.[ANNOTATION.nodeId] ?? ''];
    return node !== undefined && !isTerminalPhase(node.phase) && !metadata.deletionTimestamp;
  };
  await Promise.all(podInformer.listOwnedPods(uid).map((pod) => shouldKeepPod(pod) || podRunner.releasePod(pod)));
  // Once the label is restored, only the new epoch distinguishes this retry from the preceding history.
  const annotations = {
    [HISTORY_POSITION_ANNOTATION]: formatPosition(position),
    [RETRY_ID_ANNOTATION]: position.epoch,
  };
  const metadata = { uid, resourceVersion, labels: { [LABEL.completed]: 'false' }, annotations };
  return { ...workflow, metadata: await cluster.patch(WORKFLOWS, getIdentity(workflow), { metadata }) };
}
