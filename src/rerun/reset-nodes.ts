// Applies a rerun plan to the status of a completed workflow.
import type { NodeStatus, Pod } from '../api/index.ts';
import { getOwnValue } from '../api/json/values.ts';
import { ANNOTATION } from '../api/labels.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import { preserveSharedValues } from '../api/status/shared-values.ts';
import { formatTimestamp } from '../api/status/timestamp.ts';
import type { RerunPlan } from './plan.ts';

type Nodes = Record<string, NodeStatus>;

/** Removes edges to nodes that are not in `nodes`. A node left with no parent becomes a child of its boundary node. */
export function removeDanglingEdges(nodes: NodeStatus[]): Nodes {
  const nodesById: Nodes = Object.fromEntries(nodes.map((node) => [node.id, { ...node }]));
  for (const node of Object.values(nodesById)) {
    node.children = node.children?.filter((id) => Object.hasOwn(nodesById, id));
    node.outboundNodes = node.outboundNodes?.filter((id) => Object.hasOwn(nodesById, id));
  }
  const childIds = new Set(nodes.flatMap(({ children }) => children ?? []));
  for (const { id, boundaryID = '' } of nodes) {
    const boundary = nodesById[boundaryID];
    if (!boundary || childIds.has(id)) continue;
    boundary.children ??= [];
    boundary.children.push(id);
  }
  return nodesById;
}

export function getNodesAfterRerun(nodes: NodeStatus[], { reset, discarded }: RerunPlan, nowMs: number): Nodes {
  const startedAt = formatTimestamp(nowMs);
  function resetNode({ message, finishedAt, outputs, outboundNodes, ...node }: NodeStatus): NodeStatus {
    return { ...node, phase: 'Running', startedAt };
  }
  const remainingNodes = nodes.flatMap((node) => (discarded.has(node) ? [] : reset.has(node) ? resetNode(node) : node));
  return removeDanglingEdges(preserveSharedValues(remainingNodes, nodes));
}

/** An outdated pod must be deleted, or the new node of the same name would adopt it, including its result. */
export function isOutdatedPod({ metadata }: Pod, workflowUid: string, remainingNodes: Nodes): boolean {
  const nodeId = metadata.annotations?.[ANNOTATION.nodeId];
  if (!nodeId || metadata.ownerReferences?.[0]?.uid !== workflowUid) return false;
  return !isTerminalPhase(getOwnValue(remainingNodes, nodeId)?.phase);
}
