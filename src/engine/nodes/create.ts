// Creates nodes, and adds them to the status.

import type { NodeStatus, NodeType } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { generateNodeId, getDisplayName } from '../../api/node-names.ts';
import { hasSupersededSuffix } from '../../api/status/node-markers.ts';
import { hasOwnProgress } from '../../api/status/node-type.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { chargeNode, consumeReservation } from '../state/budget.ts';
import { type Caller, type EngineState, type Node, PASSIVE_STATE, type TransitionContext } from '../state/state.ts';
import { isExemptFromCancellation } from './cancellation.ts';
import { linkReusedNode, linkToPredecessors } from './edges.ts';
import { findNode, findNodeById, getOwner, isCompleted, isHook, scheduleNode, updateNodeStatus } from './nodes.ts';
import { addRestoredTotals, setProgress } from './progress.ts';

interface NodeOptions extends Pick<Node, 'role' | 'work' | 'site'> {
  name: string;
  owner: Node;
  caller?: Caller;
  templateScope?: string;
}

/** Creates and schedules a node that is not in the status yet. A restored node with the same name is reused. */
export function createNode(context: TransitionContext, options: NodeOptions): Node {
  const { state } = context;
  const { name, role, owner } = options;
  const boundary = findBoundary(state, options);
  const node = findNode(state, name) ?? addNode(state, options, boundary);
  consumeReservation(state, owner, node);
  node.role = role;
  node.work = options.work;
  node.site = options.site;
  node.depth = owner.depth + (owner.work.kind === 'graph' ? 1 : 0);
  if (role === 'exit' || owner.inExitHandler) node.inExitHandler = true;
  if (owner.halt && !isExemptFromCancellation(role, owner.halt)) node.halt = owner.halt;
  setOwner(node, owner);
  if (isCompleted(node)) addRestoredTotals(context, node);
  if (node.shown) {
    // A rerun may have superseded its boundary node.
    if (boundary?.publishedName) updateNodeStatus(context, node, { boundaryID: boundary.status.id });
    linkReusedNode(context, node);
  }
  scheduleNode(context, node);
  return node;
}

function findBoundary(state: EngineState, { role, owner, site }: NodeOptions): Node | undefined {
  if (role === 'attempt') return findNodeById(state, owner.status.boundaryID);
  return role === 'container' ? owner : site && findNode(state, site.graph);
}

function addNode(state: EngineState, { name, role, owner, caller, templateScope }: NodeOptions, boundary?: Node): Node {
  const generation = getOwnValue(state.repairs.generations, name);
  const publishedName = generation ? `${name}~${generation}` : undefined;
  const status: NodeStatus = {
    id: generateNodeId(state.workflow.name, publishedName ?? name, (id) => Object.hasOwn(state.namesById, id)),
    name,
    displayName: getDisplayName(name, boundary?.status.name),
    type: 'Skipped',
    phase: 'Pending',
    templateName: caller?.templateRef ? undefined : caller?.template,
    templateRef: caller?.templateRef,
    templateScope,
    boundaryID: boundary?.status.id,
    inputs: undefined,
    startedAt: undefined,
    progress: undefined,
    hostNodeName: undefined,
    resourcesDuration: undefined,
    finishedAt: undefined,
    outputs: undefined,
  };
  if (isHook({ role })) status.nodeFlag = { hooked: true };
  if (role === 'attempt') status.nodeFlag = { ...owner.status.nodeFlag, retried: true };
  const node = registerNode(state, status, role);
  if (publishedName) node.publishedName = publishedName;
  return node;
}

/** Common fields are initialized here and in `addNode`, because adding them later costs V8 far more memory. */
export function registerNode(state: EngineState, status: NodeStatus, role: Node['role']): Node {
  const node: Node = {
    status,
    children: [],
    shown: false,
    role,
    depth: 0,
    work: PASSIVE_STATE,
    owner: undefined,
    members: undefined,
    site: undefined,
    call: undefined,
    awaits: undefined,
    scheduled: undefined,
    answer: undefined,
    postponements: undefined,
    timers: undefined,
    slots: undefined,
    hooksRunning: undefined,
    settled: undefined,
    temporaryBytes: undefined,
  };
  chargeNode(state, status, role === 'inherited');
  state.nodes[status.name] = node;
  state.namesById[status.id] = status.name;
  return node;
}

export function setOwner(node: Node, owner: Node): void {
  node.owner = owner.status.name;
  owner.members ??= {};
  owner.members[node.status.name] = true;
}

/** Adds `node` and its incoming edges to the status. */
export function addNodeToStatus(context: TransitionContext, node: Node, type: NodeType): void {
  if (isCompleted(node)) return;
  const isNew = !node.shown;
  node.shown = true;
  updateNodeStatus(context, node, { type, startedAt: node.status.startedAt ?? formatTimestamp(context.nowMs) });
  if (hasSupersededSuffix(node.status)) updateNodeStatus(context, node, { taskResultSynced: true });
  if (hasOwnProgress(type) && !node.status.progress) setProgress(context, node, '0/1');
  if (!isNew) return;
  linkToPredecessors(context, node);
  decrementPendingItemCount(context, node);
}

/** A loop creates no further items while `MAX_PENDING_ITEMS` are not yet in the status. */
export function decrementPendingItemCount(context: TransitionContext, node: Node): void {
  const loop = getOwner(context.state, node);
  if (node.role !== 'item' || loop.work.kind !== 'loop') return;
  loop.work.waiting--;
  scheduleNode(context, loop);
}
