// Builds the view of a chunked status that the Workflow object holds, and reads clients' edits back from it.
import { isDeepStrictEqual } from 'node:util';
import type { Condition, NodeStatus, Outputs, Workflow } from '../../api/index.ts';
import { applyMergePatch } from '../../api/json/merge-patch.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { isRecord } from '../../api/json/values.ts';
import { isFailurePhase, isTerminalPhase } from '../../api/status/node-phase.ts';
import type { Nodes } from '../../api/workflow.ts';

/** Argo's size limit for a Workflow object, which is below etcd's. */
export const MAX_OBJECT_BYTES = 1024 * 1024;
const MAX_VIEW_LENGTH = 600_000;
const MAX_VALUE_LENGTH = 4096;
const MAX_MESSAGE_LENGTH = 1000;
const MAX_NODES_PER_KIND = 100;
const CONDITION_PREFIX = 'The status does not fit in this object';

interface StatusView {
  nodes: Nodes;
  outputs?: Outputs;
  /** `nodes` has every node and edge. */
  isComplete: boolean;
}

/** Returns the JSON length of the workflow without its nodes and global outputs. */
export function measureFixedFields({ metadata, spec, status }: Workflow): number {
  const { nodes, compressedNodes, outputs, ...fixedStatus } = status ?? {};
  return estimateJsonLength([metadata, spec, fixedStatus]);
}

/** A long value is omitted, never truncated, so that no client uses a truncated value. */
function omitLongValues<T>(value: T): T {
  if (Array.isArray(value)) return value.map(omitLongValues).filter((item) => item !== undefined) as T;
  if (!isRecord(value)) return (typeof value === 'string' && value.length > MAX_VALUE_LENGTH ? undefined : value) as T;
  const entries = Object.entries(value).map(([key, field]) => [key, omitLongValues(field)]);
  return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
}

function buildNodeOutline({ name, displayName, message, ...fields }: NodeStatus): NodeStatus {
  return { ...omitLongValues(fields), name, displayName, message: message?.slice(0, MAX_MESSAGE_LENGTH) };
}

/** Returns the longest prefix of `items` that fits in `maxLength` after `transformItem`. */
function takeWithinLength<T>(items: Iterable<T>, maxLength: number, transformItem: (item: T) => T): T[] {
  const prefix: T[] = [];
  let length = 0;
  for (const item of items) {
    const transformedItem = transformItem(item);
    length += estimateJsonLength(transformedItem);
    if (length > maxLength) break;
    prefix.push(transformedItem);
  }
  return prefix;
}

export function indexNodesById(nodes: Iterable<NodeStatus>): Nodes {
  return Object.fromEntries(Array.from(nodes, (node) => [node.id, node]));
}

/** Returns the root, with the first `MAX_NODES_PER_KIND` running nodes and failed nodes as its children. */
function summarizeNodes(nodes: NodeStatus[], rootId: string, maxLength: number): Nodes {
  const steps = nodes.filter(({ id, type }) => id !== rootId && type !== 'StepGroup' && type !== 'TaskGroup');
  const failedNodes = steps.filter(({ phase }) => isFailurePhase(phase));
  const runningNodes = steps.filter(({ phase }) => phase === 'Running' || phase === 'Pending');
  // Argo's clients can resume only a Suspend node that is in the view.
  runningNodes.sort((left, right) => Number(right.type === 'Suspend') - Number(left.type === 'Suspend'));
  const detachNode = ({ children, outboundNodes, inputs, outputs, ...node }: NodeStatus): NodeStatus =>
    buildNodeOutline(node.type === 'Suspend' ? { ...node, inputs, outputs } : node);
  const listedNodes = [runningNodes, failedNodes].flatMap((group) => group.slice(0, MAX_NODES_PER_KIND));
  const summary = indexNodesById(
    takeWithinLength(listedNodes, maxLength, (node) => ({ ...detachNode(node), boundaryID: rootId })),
  );
  const root = nodes.find(({ id }) => id === rootId);
  if (root) summary[rootId] = { ...detachNode(root), type: 'DAG', children: Object.keys(summary) };
  return summary;
}

/** Returns every node without its long values if that fits in `availableBytes`, and otherwise a summary. */
export function buildStatusView(
  nodes: NodeStatus[],
  outputs: Outputs | null | undefined,
  rootId: string,
  availableBytes: number,
): StatusView {
  const maxLength = Math.min(availableBytes, MAX_VIEW_LENGTH);
  const outputsView = outputs && {
    parameters: outputs.parameters && takeWithinLength(outputs.parameters, maxLength / 8, omitLongValues),
    artifacts: outputs.artifacts && takeWithinLength(outputs.artifacts, maxLength / 8, omitLongValues),
  };
  const maxNodesLength = maxLength - estimateJsonLength(outputsView);
  const outlines = takeWithinLength(nodes, maxNodesLength, buildNodeOutline);
  const isComplete = outlines.length === nodes.length;
  return {
    nodes: isComplete ? indexNodesById(outlines) : summarizeNodes(nodes, rootId, maxNodesLength),
    outputs: outputsView ?? undefined,
    isComplete,
  };
}

/** `argo get` prints this type of condition. */
export function buildViewCondition(isComplete: boolean, nodeCount: number): Condition {
  const omissionText = isComplete
    ? `values over ${MAX_VALUE_LENGTH} characters are omitted`
    : `it lists only failed and running ones of the ${nodeCount} nodes`;
  const message = `${CONDITION_PREFIX}, so ${omissionText}. \`tiphys get\` shows the whole status.`;
  return { type: 'SpecWarning', status: 'True', message };
}

export function isViewCondition({ message }: Condition): boolean {
  return message?.startsWith(CONDITION_PREFIX) ?? false;
}

/** Returns `storedNode` with the edits that a client made to `viewNode`. */
export function mergeNodeEdit(storedNode: NodeStatus, viewNode: NodeStatus): NodeStatus {
  // Go clients write `null` for a time that is not set.
  const { phase, message, startedAt, finishedAt, outputs } = applyMergePatch({} as NodeStatus, viewNode);
  const parameters = outputs?.parameters?.map((parameter) => {
    const storedParameter = storedNode.outputs?.parameters?.find(({ name }) => name === parameter.name);
    return storedParameter && isDeepStrictEqual(omitLongValues(storedParameter), parameter)
      ? storedParameter
      : parameter;
  });
  return {
    ...storedNode,
    ...{ phase, startedAt, finishedAt },
    message: message === storedNode.message?.slice(0, MAX_MESSAGE_LENGTH) ? storedNode.message : message,
    ...(storedNode.type === 'Suspend' && parameters && { outputs: { ...storedNode.outputs, parameters } }),
  };
}

/** Returns the incomplete Suspend nodes of `view` with their edits. Clients edit no other nodes before completion. */
export function mergeSuspendEdits(view: Nodes, findStoredNode: (id: string) => NodeStatus | undefined): Nodes {
  const mergedNodes = Object.entries(view).flatMap(([id, viewNode]) => {
    const node = findStoredNode(id);
    return node?.type === 'Suspend' && !isTerminalPhase(node.phase) && viewNode ? mergeNodeEdit(node, viewNode) : [];
  });
  return indexNodesById(mergedNodes);
}
