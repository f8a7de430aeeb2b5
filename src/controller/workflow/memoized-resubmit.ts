// Applies an `argo resubmit --memoized` of a workflow whose status is in chunks.
//
// The client copies only the view and the manifest, so the new workflow's nodes are built from the original's chunks.

import type { Cluster } from '../../api/cluster.ts';
import type { NodeStatus, Workflow } from '../../api/index.ts';
import { LABEL } from '../../api/labels.ts';
import { generateNodeId } from '../../api/node-names.ts';
import { formatMemoizedMessage } from '../../api/status/node-messages.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { getIdentity, getLifecycleState, isPartialStatus, type Nodes } from '../../api/workflow.ts';
import { appendStatusEdit } from '../../storage/nodes/chunks/chunked-status.ts';
import { StatusLogReader } from '../../storage/nodes/chunks/log-reader.ts';
import { type Manifest, parseManifest } from '../../storage/nodes/chunks/manifest.ts';
import { indexNodesById } from '../../storage/nodes/status-view.ts';
import { patchStatus, resetFailedNodes } from './argo-retry.ts';

/** Returns the original's manifest, if `workflow` is a memoized resubmit that has not started. */
export function findResubmittedManifest(workflow: Workflow): Manifest | undefined {
  const { labels, uid } = workflow.metadata;
  const isResubmitted = labels?.[LABEL.resubmittedFrom] && getLifecycleState(workflow) === 'reset';
  if (!isResubmitted || !isPartialStatus(workflow)) return undefined;
  const manifest = parseManifest(workflow);
  return manifest?.uid === uid ? undefined : manifest;
}

/** The pod belongs to the original workflow, so its node becomes a Skipped node with the same outputs. */
function memoizePod(node: NodeStatus): NodeStatus {
  if (node.type !== 'Pod') return node;
  const message = formatMemoizedMessage(node.id);
  return isFailurePhase(node.phase)
    ? { ...node, type: 'Skipped', message: `${message}: ${node.message ?? ''}` }
    : { ...node, type: 'Skipped', phase: 'Skipped', message };
}

function renameNodes(nodes: NodeStatus[], originalName: string, workflowName: string): Nodes {
  const renameNode = (name: string): string => workflowName + name.slice(originalName.length);
  const newIds = new Map<string | undefined, string>();
  const usedIds = new Set<string>();
  for (const { id, name } of nodes) {
    const newId = generateNodeId(workflowName, renameNode(name), (candidate) => usedIds.has(candidate));
    usedIds.add(newId);
    newIds.set(id, newId);
  }
  const mapIds = (ids: string[] | undefined): string[] | undefined => ids?.flatMap((id) => newIds.get(id) ?? []);
  return indexNodesById(
    nodes.map((node) => ({
      ...node,
      id: newIds.get(node.id) as string,
      name: renameNode(node.name),
      displayName: node.displayName === node.name ? renameNode(node.name) : node.displayName,
      boundaryID: newIds.get(node.boundaryID),
      children: mapIds(node.children),
      outboundNodes: mapIds(node.outboundNodes),
    })),
  );
}

/** Writes a new status log for `workflow`. @throws UnreadableStatusError if the chunks of `manifest` were deleted. */
export async function applyMemoizedResubmit(cluster: Cluster, workflow: Workflow, manifest: Manifest): Promise<void> {
  const { name, uid } = getIdentity(workflow);
  const originalName = workflow.metadata.labels?.[LABEL.resubmittedFrom] ?? '';
  const reader = new StatusLogReader();
  await reader.update(cluster, workflow, manifest);
  const retainedNodes = Object.values(resetFailedNodes(reader.getNodes(), originalName));
  const nodes = renameNodes(retainedNodes.map(memoizePod), originalName, name);
  const edit = { nodes, outputs: reader.getOutputs(), isRetry: true };
  const patch = await appendStatusEdit(cluster, workflow, { ...manifest, uid, segments: [] }, edit);
  await patchStatus(cluster, workflow, patch);
}
