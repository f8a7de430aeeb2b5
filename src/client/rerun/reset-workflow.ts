// Resets a completed workflow as Argo's clients do: removes the nodes to rerun, their pods and the `completed` label.
// The controller then restarts the workflow from the remaining nodes.
import { rm } from 'node:fs/promises';
import path from 'node:path';
import pLimit from 'p-limit';
import { UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { createMergePatch } from '../../api/json/merge-patch.ts';
import { LABEL, RERUN_REQUEST_PREFIX, RERUN_RESPONSE_PREFIX } from '../../api/labels.ts';
import { getPodName } from '../../api/node-names.ts';
import { PODS } from '../../api/resources.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { isPodBacked } from '../../api/status/node-type.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { getLogFilePath } from '../../local/run-directory.ts';
import { MAIN_CONTAINER } from '../../pod/executor-contract.ts';
import { buildRerunAnnotation } from '../../rerun/annotations.ts';
import { RERUN_APPLIED, type RerunRequest } from '../../rerun/request.ts';
import { isOutdatedPod } from '../../rerun/reset-nodes.ts';
import { compressNodes } from '../../storage/nodes/node-storage.ts';
import { editWorkflow } from '../actions.ts';
import type { WorkflowHandle } from '../target.ts';

const MAX_CONCURRENT_DELETIONS = 8;

/** `newWorkflow` has the new spec and the decompressed nodes. */
export async function resetWorkflow(
  handle: WorkflowHandle,
  oldWorkflow: Workflow,
  newWorkflow: Workflow,
  request: RerunRequest,
): Promise<void> {
  const { namespace, name, uid } = handle.key;
  const nodes = newWorkflow.status?.nodes ?? {};
  // The pods are listed before the Workflow is confirmed unchanged, so they cannot belong to a concurrent retry.
  const labelSelector = `${LABEL.workflow}=${name}`;
  const allPods = await handle.accessObjects((client) => client.list(PODS, { namespace, labelSelector }));
  const pods = allPods.filter((pod) => isOutdatedPod(pod, uid, nodes));
  await editWorkflow(handle, async (rawWorkflow) => {
    if (!isTerminalPhase(rawWorkflow.status?.phase) || rawWorkflow.status?.startedAt !== oldWorkflow.status?.startedAt)
      throw new UserError(`${name} was retried concurrently by another client`);
    await handle.accessObjects((client) =>
      pLimit(MAX_CONCURRENT_DELETIONS).map(pods.splice(0), ({ metadata }) =>
        client.delete(PODS, { namespace, name: metadata.name ?? '' }, { uid: metadata.uid }),
      ),
    );
    return buildResetPatch(handle, rawWorkflow, newWorkflow, request);
  });
  if (handle.backend.kind !== 'local') return;
  // A local log file outlives its pod, and the next pod of the same name would append to it.
  for (const node of Object.values(oldWorkflow.status?.nodes ?? {})) {
    if (Object.hasOwn(nodes, node.id) || !isPodBacked(node.type)) continue;
    const logFile = getLogFilePath(handle.backend.directory, getPodName(oldWorkflow.metadata, node), MAIN_CONTAINER);
    await rm(path.dirname(logFile), { recursive: true, force: true });
  }
}

async function buildResetPatch(
  handle: WorkflowHandle,
  rawWorkflow: Workflow,
  newWorkflow: Workflow,
  request: RerunRequest,
): Promise<object> {
  const { nodes = {}, outputs, storedTemplates, storedWorkflowTemplateSpec } = newWorkflow.status ?? {};
  const { shutdown: _, ...spec } = newWorkflow.spec;
  // Kubeflow Pipelines terminates a workflow by setting this to 0.
  if (spec.activeDeadlineSeconds === 0) spec.activeDeadlineSeconds = undefined;
  // `startedAt` identifies an execution of the workflow, so it must differ from the previous value.
  const startedAt = formatTimestamp(Math.max(Date.now(), Date.parse(rawWorkflow.status?.startedAt ?? '') + 1000 || 0));
  const chunkedPatch = await handle.appendStatusEdit(rawWorkflow, { nodes, outputs, isRetry: true });
  const encodeNodes = async (): Promise<object> =>
    rawWorkflow.status?.compressedNodes ? { compressedNodes: await compressNodes(JSON.stringify(nodes)) } : { nodes };
  const status = {
    ...rawWorkflow.status,
    ...{ phase: undefined, message: undefined, finishedAt: undefined, persistentVolumeClaims: undefined },
    ...{ startedAt, storedTemplates, storedWorkflowTemplateSpec },
    conditions: [{ type: 'Completed', status: 'False' }],
    ...(!chunkedPatch && { outputs, ...(await encodeNodes()) }),
  };
  // The previous execution's requests and results are removed. Its history retains them.
  const staleKeys = Object.keys(rawWorkflow.metadata.annotations ?? {}).filter(
    (key) => key.startsWith(RERUN_REQUEST_PREFIX) || key.startsWith(RERUN_RESPONSE_PREFIX),
  );
  const annotations = {
    ...Object.fromEntries(staleKeys.map((key) => [key, null])),
    ...chunkedPatch?.metadata?.annotations,
    ...buildRerunAnnotation({ ...rawWorkflow, status: { startedAt } }, request),
    [RERUN_RESPONSE_PREFIX + request.id]: RERUN_APPLIED,
  };
  return {
    metadata: { labels: { [LABEL.completed]: null, [LABEL.archivingStatus]: null }, annotations },
    spec: createMergePatch(rawWorkflow.spec, spec),
    status: { ...createMergePatch(rawWorkflow.status ?? {}, status), ...chunkedPatch?.status },
  };
}
