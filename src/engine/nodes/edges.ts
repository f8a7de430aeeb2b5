// Argo's graph edges (`children` and `outboundNodes`). They are only published: scheduling does not depend on them.

import { chargeBytes } from '../state/budget.ts';
import type { EngineState, Node, TaskPosition, TransitionContext } from '../state/state.ts';
import { findNode, findNodeById, getChildren, getNode, getOwner, isHook } from './nodes.ts';
import { getStageNodeName, getTaskContext, getTaskNode } from './plan.ts';

/** The controller stores each edge in a set, separately from the nodes. */
const EDGE_BYTES = 40;

export function linkToPredecessors(context: TransitionContext, node: Node): void {
  for (const predecessor of new Set(findPredecessors(context.state, node))) addEdge(context, predecessor, node);
}

const childSets = new WeakMap<Node, Set<string>>();

/** Adds edges to a node that a rerun reuses, from the nodes that replace its superseded predecessors. */
export function linkReusedNode(context: TransitionContext, node: Node): void {
  for (const predecessor of new Set(findPredecessors(context.state, node))) {
    if (!predecessor.publishedName) continue;
    const children = childSets.getOrInsertComputed(predecessor, () => new Set(predecessor.children));
    if (!children.has(node.status.id)) addEdge(context, predecessor, node);
  }
}

export function addEdge(context: TransitionContext, parent: Node, child: Node): void {
  chargeBytes(context.state, EDGE_BYTES + child.status.id.length);
  parent.children.push(child.status.id);
  childSets.get(parent)?.add(child.status.id);
  if (parent.shown) context.edges.push([parent.status.id, child.status.id]);
}

function findPredecessors(state: EngineState, node: Node): Node[] {
  const owner = getOwner(state, node);
  if (!node.site || node.role === 'attempt' || isHook(node)) {
    return owner.shown && node.role !== 'container' ? [owner] : [];
  }
  if (node.role === 'stage') return findStagePredecessors(state, node.site);
  const { graph, plan, stage } = getTaskContext(state, node.site);
  if (plan.style === 'steps') {
    const group = getNode(state, getStageNodeName(graph, node.site.stage));
    return node.role === 'item' ? [group, owner] : [group];
  }
  if (node.role === 'item') return [owner];
  const dependencies = stage.dependencies[node.site.task] ?? [];
  if (dependencies.length === 0) return [graph];
  return dependencies.flatMap((task) => findOutboundNodes(state, getTaskNode(state, { graph, plan }, 0, task)));
}

function findStagePredecessors(state: EngineState, position: TaskPosition): Node[] {
  const graph = getNode(state, position.graph);
  const previousGroup = findNode(state, getStageNodeName(graph, position.stage - 1));
  return previousGroup ? findGroupOutboundNodes(state, previousGroup) : [graph];
}

function findGroupOutboundNodes(state: EngineState, group: Node): Node[] {
  return group.children.length === 0 ? [group] : collectOutboundNodes(state, getChildren(state, group));
}

export function collectOutboundNodes(state: EngineState, nodes: Node[]): Node[] {
  return nodes.flatMap((node) => findOutboundNodes(state, node));
}

/** Returns the nodes whose edges lead to the successors of `node`. */
function findOutboundNodes(state: EngineState, node: Node): Node[] {
  switch (node.status.type) {
    case 'Retry':
      return [findNodeById(state, node.children.at(-1)) ?? node];
    case 'TaskGroup':
      return findGroupOutboundNodes(state, node);
    case 'Steps':
    case 'DAG': {
      const outboundNodes = (node.status.outboundNodes ?? []).flatMap((id) => findNodeById(state, id) ?? []);
      return outboundNodes.length === 0 ? [node] : collectOutboundNodes(state, outboundNodes);
    }
    case 'Pod':
      return findPodOutboundNodes(state, node);
    default:
      return [node];
  }
}

/** The outbound nodes of a container set are its leaf containers and those of its hooks. */
function findPodOutboundNodes(state: EngineState, pod: Node): Node[] {
  const getChildContainers = (node: Node): Node[] =>
    getChildren(state, node).filter((child) => child.status.boundaryID === pod.status.id);
  const containers = new Set(getChildContainers(pod));
  if (containers.size === 0) return [pod];
  for (const container of containers) for (const child of getChildContainers(container)) containers.add(child);
  const hooks = getChildren(state, pod).filter((child) => !containers.has(child));
  const leafContainers = [...containers].filter((container) => getChildContainers(container).length === 0);
  return [...leafContainers, ...collectOutboundNodes(state, hooks)];
}
