// Reads and edits a chunked status. The session that runs the workflow uses `StatusEncoder` instead.
import type { NodeStatus, Outputs, Workflow } from '../../../api/index.ts';
import { createMergePatch } from '../../../api/json/merge-patch.ts';
import { getOwnValue } from '../../../api/json/values.ts';
import { MANIFEST_ANNOTATION, SUMMARY_ANNOTATION } from '../../../api/labels.ts';
import { getIdentity, type Nodes } from '../../../api/workflow.ts';
import { readObjectNodes, type StatusStores } from '../object-nodes.ts';
import {
  buildStatusView,
  isViewCondition,
  MAX_OBJECT_BYTES,
  measureFixedFields,
  mergeSuspendEdits,
} from '../status-view.ts';
import type { ChunkCluster } from './chunk-objects.ts';
import { StatusLogReader } from './log-reader.ts';
import { StatusLogWriter } from './log-writer.ts';
import { findManifest, type Manifest, needsDetachedChunks } from './manifest.ts';

export interface StatusPatch {
  metadata?: { annotations: Record<string, string> };
  status: object;
}

export interface ChunkedStatusEdit {
  /** Every node after the edit. */
  nodes: Nodes;
  outputs: Outputs | undefined;
  /** The `nodes` that differ from the log. By default, every node is compared with the log. */
  changedNodes?: NodeStatus[];
  isRetry?: boolean;
}

/**
 * Returns `workflow` with its nodes and global outputs read from its chunks, and without the annotations and the
 * condition that mark it as chunked. Reuse `reader` for later versions of a workflow, to fetch only new chunks.
 */
export async function expandChunkedStatus(
  workflow: Workflow,
  { cluster, persistence }: StatusStores & { cluster: ChunkCluster },
  reader: StatusLogReader = new StatusLogReader(),
): Promise<Workflow> {
  const manifest = findManifest(workflow);
  if (!manifest) return workflow;
  await reader.update(cluster, workflow, manifest);
  const nodes = reader.getNodes();
  const editedNodes = mergeSuspendEdits(await readObjectNodes(workflow, persistence), (id) => getOwnValue(nodes, id));
  const { [MANIFEST_ANNOTATION]: _, [SUMMARY_ANNOTATION]: __, ...annotations } = workflow.metadata.annotations ?? {};
  const { compressedNodes, offloadNodeStatusVersion, conditions, ...status } = workflow.status ?? {};
  return {
    ...workflow,
    metadata: { ...workflow.metadata, annotations },
    status: {
      ...status,
      conditions: conditions?.filter((condition) => !isViewCondition(condition)),
      nodes: Object.assign(nodes, editedNodes),
      outputs: reader.getOutputs(),
    },
  };
}

/** Appends an edit to the status log. It takes effect with the returned patch, which needs a `resourceVersion`. */
export async function appendStatusEdit(
  cluster: ChunkCluster,
  workflow: Workflow,
  manifest: Manifest,
  { nodes, outputs, changedNodes, isRetry }: ChunkedStatusEdit,
  reader: StatusLogReader = new StatusLogReader(),
): Promise<StatusPatch> {
  const owner = { ...getIdentity(workflow), isDetached: needsDetachedChunks(workflow) };
  await reader.update(cluster, workflow, manifest);
  const writer = new StatusLogWriter(cluster, owner, reader.buildIndex());
  writer.deleteNodesExcept(nodes);
  // The new view replaces edits that other clients have made in the old one.
  const viewNodes = Object.keys(workflow.status?.nodes ?? {}).flatMap((id) => getOwnValue(nodes, id) ?? []);
  await writer.putNodes(changedNodes ? [...changedNodes, ...viewNodes] : Object.values(nodes));
  await writer.putOutputs(outputs);
  const availableBytes = MAX_OBJECT_BYTES - measureFixedFields(workflow);
  const view = buildStatusView(Object.values(nodes), outputs, owner.name, availableBytes);
  const updatedManifest: Manifest = {
    ...manifest,
    segments: await writer.commit(),
    isViewComplete: view.isComplete,
    isRetryApplied: isRetry ?? manifest.isRetryApplied,
    isDetached: owner.isDetached,
  };
  const { nodes: oldNodes, outputs: oldOutputs, compressedNodes, offloadNodeStatusVersion } = workflow.status ?? {};
  const oldView = { nodes: oldNodes, outputs: oldOutputs, compressedNodes, offloadNodeStatusVersion };
  return {
    metadata: { annotations: { [MANIFEST_ANNOTATION]: JSON.stringify(updatedManifest) } },
    status: createMergePatch(oldView, { nodes: view.nodes, outputs: view.outputs }) ?? {},
  };
}
