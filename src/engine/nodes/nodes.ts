// Looks up, schedules and updates nodes.

import type { NodePhase, NodeStatus } from '../../api/index.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { WORKFLOW_NODE } from '../../api/node-names.ts';
import { isMemoizedMessage } from '../../api/status/node-messages.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { recordSteps } from '../../expr/budget.ts';
import { chargeBytes } from '../state/budget.ts';
import { enqueueItem } from '../state/queue.ts';
import type { EngineState, Node, TransitionContext } from '../state/state.ts';

/** The budget cost of two table lookups. */
const STEPS_PER_CHILD = 8;

export function findNode(state: EngineState, name: string): Node | undefined {
  return getOwnValue(state.nodes, name);
}

export function findNodeById(state: EngineState, id: string | undefined): Node | undefined {
  const name = id === undefined ? undefined : getOwnValue(state.namesById, id);
  return name === undefined ? undefined : state.nodes[name];
}

export function getNode(state: EngineState, name: string): Node {
  const node = findNode(state, name);
  if (!node) throw new Error(`node "${name}" does not exist`);
  return node;
}

export function getWorkflowNode(state: EngineState): Node {
  return getNode(state, WORKFLOW_NODE);
}

export function getOwner(state: EngineState, node: Node): Node {
  return getNode(state, node.owner ?? WORKFLOW_NODE);
}

/** Returns the Retry node of an attempt, and any other `node` itself. */
export function getCallNode(state: EngineState, node: Node): Node {
  return node.role === 'attempt' ? getOwner(state, node) : node;
}

export function getChildren(state: EngineState, node: Node): Node[] {
  recordSteps(node.children.length * STEPS_PER_CHILD);
  return node.children.flatMap((id) => findNodeById(state, id) ?? []).filter(({ role }) => role !== 'superseded');
}

export function getOwnedNodes(state: EngineState, node: Node): Node[] {
  return Object.keys(node.members ?? {}).map((name) => getNode(state, name));
}

export function isHook({ role }: Pick<Node, 'role'>): boolean {
  return role === 'hook' || role === 'exit';
}

export function isCompleted(node: Node): boolean {
  return isTerminalPhase(node.status.phase);
}

/** A memoized resubmit marks the pods that succeeded as Skipped, and preserves their outputs. */
export function getEffectivePhase({ status }: Node): NodePhase | undefined {
  return status.phase === 'Skipped' && isMemoizedMessage(status.message) ? 'Succeeded' : status.phase;
}

export function deleteNode(state: EngineState, { status }: Node): void {
  delete state.nodes[status.name];
  delete state.namesById[status.id];
}

export function getPublishedStatus({ status, publishedName }: Node): NodeStatus {
  return publishedName ? { ...status, name: publishedName } : { ...status };
}

/** Includes `children`. */
export function listPublishedNodes(state: EngineState): NodeStatus[] {
  return Object.values(state.nodes).flatMap((node) =>
    node.shown ? { ...getPublishedStatus(node), children: node.children } : [],
  );
}

/** Ends the wait of `node`, and adds it to the ready queue. */
export function scheduleNode(context: TransitionContext, node: Node): void {
  node.awaits = undefined;
  if (node.scheduled) return;
  node.scheduled = true;
  enqueueItem(context.state.agenda, node.status.name);
}

export function updateNodeStatus(context: TransitionContext, node: Node, fields: Partial<NodeStatus>): void {
  const status: Record<string, unknown> = node.status;
  for (const field in fields) {
    const value = fields[field as keyof NodeStatus];
    if (status[field] === value) continue;
    chargeBytes(context.state, estimateJsonLength(value) - estimateJsonLength(status[field]));
    status[field] = value;
    if (node.shown) context.changedNodes.add(node);
  }
}

/** Returns the item nodes that are in the status, sorted by index. */
export function getItemNodes(state: EngineState, loop: Node): Node[] {
  const prefix = `${loop.status.name}(`;
  return getChildren(state, loop)
    .filter(({ status }) => status.name.startsWith(prefix))
    .map((item) => ({ item, index: getItemIndex(loop, item) }))
    .sort((left, right) => left.index - right.index)
    .map(({ item }) => item);
}

export function getItemIndex(loop: Node, item: Node): number {
  return Number.parseInt(item.status.name.slice(loop.status.name.length + 1), 10);
}
