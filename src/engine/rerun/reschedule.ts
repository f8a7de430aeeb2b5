// Makes a running graph or loop discard the result of one of its tasks or items, and schedule it again.
import { listAncestorNames } from '../../api/node-names.ts';
import { getCancellationMessage } from '../nodes/cancellation.ts';
import { deleteNode, findNode, getEffectivePhase, getItemIndex, getNode, getOwner } from '../nodes/nodes.ts';
import { getTaskContext, getTaskNodeName, type TaskContext } from '../nodes/plan.ts';
import { WorkflowError } from '../state/errors.ts';
import type { EngineState, Node, TransitionContext } from '../state/state.ts';
import { createTaskNode, NOT_REQUIRED } from '../templates/graph.ts';
import { createItemNode } from '../templates/loop.ts';

/**
 * Validates without changing the state. Call the returned function once the name of `node` is free.
 * @throws WorkflowError if the owner of `node` is being cancelled or has already processed its result.
 */
export function prepareReschedule(context: TransitionContext, node: Node): () => void {
  const { state } = context;
  const { role, status, site } = node;
  const [loopName = ''] = listAncestorNames(status.name);
  // A daemon item has been reparented, so its loop is found by name.
  const owner = role === 'item' ? getNode(state, loopName) : getOwner(state, node);
  const ownerName = owner.role === 'run' ? 'the workflow' : owner.status.displayName;
  if (owner.halt) throw new WorkflowError(`${ownerName} is being cancelled: ${getCancellationMessage(owner.halt)}`);
  const { work } = owner;
  if (work.kind === 'retry') throw new WorkflowError(`the retryStrategy of ${ownerName} is not exhausted`);
  if (work.kind === 'loop') {
    const index = getItemIndex(owner, node);
    return () => createItemNode(context, owner, work, index);
  }
  if (work.kind !== 'graph' || work.verdict || role !== 'task' || site?.stage !== work.stage)
    throw new WorkflowError(`${ownerName} has already processed the failure`);
  const taskContext = getTaskContext(state, site);
  const taskNodes = collectCreatedTasks(state, taskContext, site.task);
  return () => {
    for (const [taskIndex, taskNode] of taskNodes) unscheduleTask(state, taskContext, taskIndex, taskNode);
    if (work.lostDaemon && !findNode(state, work.lostDaemon)) work.lostDaemon = undefined;
    createTaskNode(context, taskContext, site.task);
  };
}

/** Returns `rootIndex` and its transitive dependents that have nodes. @throws WorkflowError if one has started. */
function collectCreatedTasks(state: EngineState, taskContext: TaskContext, rootIndex: number): Map<number, Node> {
  const { graph, graphState, plan, stage } = taskContext;
  const getTaskNode = (index: number): Node => getNode(state, getTaskNodeName(graph, plan, graphState.stage, index));
  const taskNodes = new Map([[rootIndex, getTaskNode(rootIndex)]]);
  for (const taskIndex of taskNodes.keys()) {
    for (const dependent of stage.dependents[taskIndex]?.filter((index) => graphState.unmet[index] === 0) ?? []) {
      const node = getTaskNode(dependent);
      const phase = getEffectivePhase(node);
      if (node.work.kind !== 'task' && phase !== 'Omitted' && phase !== 'Skipped')
        throw new WorkflowError(`${node.status.displayName} has already processed the failure`);
      taskNodes.set(dependent, node);
    }
  }
  return taskNodes;
}

/** Reverts the graph's bookkeeping for a task. It is idempotent, since two requests may share a dependent. */
function unscheduleTask(state: EngineState, taskContext: TaskContext, taskIndex: number, node: Node): void {
  const { graph, graphState, plan, stage } = taskContext;
  if (node.owner === undefined) return;
  node.owner = undefined;
  delete graph.members?.[getTaskNodeName(graph, plan, graphState.stage, taskIndex)];
  if (!node.shown) deleteNode(state, node);
  if (graphState.inbox.includes(taskIndex)) graphState.inbox = graphState.inbox.filter((index) => index !== taskIndex);
  else if (node.settled) {
    graphState.unsettled++;
    delete graphState.blame[taskIndex];
    for (const dependent of stage.dependents[taskIndex] ?? []) {
      if (graphState.unmet[dependent] !== NOT_REQUIRED)
        graphState.unmet[dependent] = (graphState.unmet[dependent] ?? 0) + 1;
    }
  }
}
