// Replaces nodes of a running workflow. A completed node never changes phase: it stays in the status, marked as
// superseded, and its successor gets its own name, ID and pod. A late event for the first execution therefore cannot
// be applied to the second.
import { isSelfOrDescendant, parseGeneration, stripGeneration } from '../../api/node-names.ts';
import { SUPERSEDED_SUFFIX } from '../../api/status/node-markers.ts';
import { deleteNode, findNode, getOwner, isCompleted, updateNodeStatus } from '../nodes/nodes.ts';
import { subtractProgress } from '../nodes/progress.ts';
import { WorkflowError } from '../state/errors.ts';
import { type EngineState, type Node, PASSIVE_STATE, type TransitionContext } from '../state/state.ts';

/**
 * Marks `replacedNodes` as superseded, and the other nodes under `roots` as inherited, which the scheduler reuses.
 * @throws WorkflowError, before any state change, if a node under `roots` is still running.
 */
export function supersedeNodes(context: TransitionContext, roots: Node[], replacedNodes: Node[]): void {
  const { state } = context;
  const descendants = Object.values(state.nodes).flatMap((node) => {
    const root = roots.find(({ status }) => isSelfOrDescendant(node.status.name, status.name));
    return root ? [{ node, runningOwner: getOwner(state, root) }] : [];
  });
  const runningDescendant = descendants.find(({ node }) => !isCompleted(node) && node.role !== 'inherited');
  if (runningDescendant) throw new WorkflowError(`${runningDescendant.node.status.displayName} is still running`);

  const supersededNodes = new Set(replacedNodes);
  for (const { node, runningOwner } of descendants) {
    if (!node.shown) deleteNode(state, node);
    else if (supersededNodes.has(node)) subtractProgress(context, node, runningOwner);
    else markNodeInherited(node, runningOwner);
  }
  for (const node of supersededNodes) {
    const displayName = node.status.displayName + SUPERSEDED_SUFFIX;
    updateNodeStatus(context, node, { displayName, taskResultSynced: undefined });
    markNodeSuperseded(state, node);
  }
  state.failedNodes = state.failedNodes.filter((name) => findNode(state, name));
  // Node names are about to be reused, so stale entries must be removed from the pod slot queue.
  const { items, head } = state.podSlots.queue;
  state.podSlots.queue = { items: items.slice(head).filter((name) => findNode(state, name)), head: 0 };
}

function markNodeInherited(node: Node, runningOwner: Node): void {
  node.role = 'inherited';
  node.settled = node.halt = undefined;
  node.countedBy = runningOwner.status.name;
}

/** Frees the name of `node` in the state. The status still lists the node under its published name. */
export function markNodeSuperseded(state: EngineState, node: Node): void {
  const { status } = node;
  const name = node.publishedName ?? status.name;
  const { generations } = state.repairs;
  generations[stripGeneration(name)] = Math.max(generations[stripGeneration(name)] ?? 0, parseGeneration(name) + 1);
  if (findNode(state, status.name) === node) deleteNode(state, node);
  node.role = 'superseded';
  node.work = PASSIVE_STATE;
  node.publishedName = name;
  status.name = `~${status.id}`;
  state.nodes[status.name] = node;
  state.namesById[status.id] = status.name;
}
