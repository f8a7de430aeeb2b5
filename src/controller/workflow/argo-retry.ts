// Applies a retry by an Argo client to a workflow whose status is in chunks.
//
// Such a client edits only the view in the object, so the retry must still be applied to the status log.
import pLimit from 'p-limit';
import type { Cluster } from '../../api/cluster.ts';
import type { NodeStatus, Pod, Workflow } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { LABEL } from '../../api/labels.ts';
import { PODS, WORKFLOWS } from '../../api/resources.ts';
import { preserveSharedValues } from '../../api/status/shared-values.ts';
import { getIdentity, getLifecycleState, getWorkflowByUid, type Nodes, type WorkflowRef } from '../../api/workflow.ts';
import { NodeTree } from '../../rerun/node-tree.ts';
import { planRerun, type RerunPlan } from '../../rerun/plan.ts';
import { getNodesAfterRerun, isOutdatedPod } from '../../rerun/reset-nodes.ts';
import { appendStatusEdit, expandChunkedStatus, type StatusPatch } from '../../storage/nodes/chunks/chunked-status.ts';
import { StatusLogReader } from '../../storage/nodes/chunks/log-reader.ts';
import { findManifest } from '../../storage/nodes/chunks/manifest.ts';
import { readObjectNodes, type StatusStores } from '../../storage/nodes/object-nodes.ts';
import { indexNodesById, mergeNodeEdit } from '../../storage/nodes/status-view.ts';

const MAX_CONCURRENT_DELETIONS = 8;

export function hasUnappliedRetry(workflow: Workflow): boolean {
  const manifest = findManifest(workflow);
  return manifest !== undefined && !manifest.isRetryApplied && getLifecycleState(workflow) === 'reset';
}

/** The view had every node, so the client's selection of nodes applies. */
function mergeRetriedView(storedNodes: Nodes, view: Nodes): Nodes {
  const retainedNodes = Object.values(view).flatMap((viewNode): NodeStatus[] => {
    const storedNode = getOwnValue(storedNodes, viewNode.id);
    if (!storedNode) return [];
    const node = viewNode.phase === storedNode.phase ? storedNode : mergeNodeEdit(storedNode, viewNode);
    return [{ ...node, children: viewNode.children, outboundNodes: viewNode.outboundNodes }];
  });
  return indexNodesById(preserveSharedValues(retainedNodes, Object.values(storedNodes)));
}

/** The view was a summary, so every failed node is reset, as by `tiphys retry`. */
export function resetFailedNodes(storedNodes: Nodes, workflowName: string): Nodes {
  const tree = new NodeTree(Object.values(storedNodes), workflowName);
  return getNodesAfterRerun(tree.allNodes, planRerun(tree, { action: 'retry', nodes: [] }) as RerunPlan, Date.now());
}

export async function listPodsOfIncompleteNodes(cluster: Cluster, owner: WorkflowRef, nodes: Nodes): Promise<Pod[]> {
  const pods: Pod[] = [];
  await cluster.forEach(
    PODS,
    { namespace: owner.namespace, labelSelector: `${LABEL.workflow}=${owner.name}` },
    (pod) => {
      if (isOutdatedPod(pod, owner.uid, nodes)) pods.push(pod);
    },
  );
  return pods;
}

/** Fails with a conflict if `workflow` has changed since it was read. */
export async function patchStatus(cluster: Cluster, workflow: Workflow, patch: StatusPatch): Promise<void> {
  const { uid, resourceVersion } = workflow.metadata;
  const metadata = { ...patch.metadata, uid, resourceVersion };
  await cluster.patch(WORKFLOWS, getIdentity(workflow), { ...patch, metadata });
}

/** Does nothing if `workflow` is outdated. The caller reads it again in either case. */
export async function applyArgoRetry(stores: StatusStores & { cluster: Cluster }, workflow: Workflow): Promise<void> {
  const { cluster, persistence } = stores;
  const manifest = findManifest(workflow);
  if (!manifest) return;
  const owner = getIdentity(workflow);
  const reader = new StatusLogReader();
  const { nodes: storedNodes = {}, outputs } = (await expandChunkedStatus(workflow, stores, reader)).status ?? {};
  const nodes = manifest.isViewComplete
    ? mergeRetriedView(storedNodes, await readObjectNodes(workflow, persistence))
    : resetFailedNodes(storedNodes, owner.name);
  // The client did not delete the pods outside its view. New nodes with the same names would adopt their results.
  const pods = (await listPodsOfIncompleteNodes(cluster, owner, nodes)).map(getIdentity);
  // Pods listed while the object was unchanged cannot belong to the new attempt.
  if ((await getWorkflowByUid(cluster, owner))?.metadata.resourceVersion !== workflow.metadata.resourceVersion) return;
  await pLimit(MAX_CONCURRENT_DELETIONS).map(pods, (pod) => cluster.delete(PODS, pod, { uid: pod.uid }));
  const patch = await appendStatusEdit(cluster, workflow, manifest, { nodes, outputs, isRetry: true }, reader);
  await patchStatus(cluster, workflow, patch);
}
