// The single code path that completes a node and notifies its owner.

import { isFailurePhase } from '../../api/status/node-phase.ts';
import { hasOwnProgress } from '../../api/status/node-type.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { cancelNode } from '../nodes/cancellation.ts';
import { addNodeToStatus, decrementPendingItemCount, setOwner } from '../nodes/create.ts';
import { getOwnedNodes, getOwner, isCompleted, isHook, scheduleNode, updateNodeStatus } from '../nodes/nodes.ts';
import { getBoundaryNode, getTaskContext, shouldContinueOn } from '../nodes/plan.ts';
import { completeProgress } from '../nodes/progress.ts';
import { releaseSlots } from '../nodes/slots.ts';
import { releaseCharges } from '../state/budget.ts';
import {
  type Node,
  type NodeResult,
  PASSIVE_STATE,
  type PodState,
  type TemporalStepState,
  type TransitionContext,
} from '../state/state.ts';
import { startHooks } from './hooks.ts';
import { releaseLocks } from './locks.ts';
import { recordMetrics } from './metrics.ts';
import { exportGlobalOutputs } from './outputs.ts';

/** A node that was restored as completed keeps its status, but still starts its hooks and notifies its owner. */
export function completeNode(context: TransitionContext, node: Node, result: NodeResult): void {
  const isNewlyCompleted = !isCompleted(node);
  if (node.work.kind === 'pod') stopPod(context, node, node.work);
  if (node.work.kind === 'temporal') stopTemporalStep(context, node, node.work);
  if (isNewlyCompleted) recordResult(context, node, applyBudgetError(context, node, result));
  node.awaits = node.timers = node.answer = undefined;
  for (const ownedNode of getOwnedNodes(context.state, node)) {
    if (!isHook(ownedNode) || node.role === 'run') completeOwnedNode(context, ownedNode, result);
  }
  releaseLocks(context, node);
  releaseSlots(context, node);
  releaseCharges(context.state, node);
  if (isNewlyCompleted) {
    exportGlobalOutputs(context, node.status.outputs);
    recordMetrics(context, node);
  }
  context.observer?.(context, node);
  node.work = PASSIVE_STATE;
  node.call = undefined;
  if (node.role === 'run' || node.role === 'inherited') return;
  if (node.settled) return handleDaemonCompletion(context, node);
  applyFailFast(context, node);
  startHooks(context, node);
  notifyOwnerIfFulfilled(context, node);
}

/** Completes a node that runs no template: it was skipped or omitted, or could not start. */
export function completeUnstartedNode(context: TransitionContext, node: Node, result: NodeResult): void {
  addNodeToStatus(context, node, 'Skipped');
  completeNode(context, node, result);
}

/** As in Argo, a step whose fields cannot be resolved gets no node: its group fails and starts no further step. */
export function completeWithError(context: TransitionContext, node: Node, message: string): void {
  node.faulted = true;
  const taskContext = node.work.kind === 'task' && !node.shown && node.site && getTaskContext(context.state, node.site);
  if (taskContext && taskContext.plan.style === 'steps') {
    taskContext.graphState.fault ??= `step ${node.status.displayName} could not start: ${message}`;
    cancelNode(context, taskContext.graph, 'failFast');
    discardUnstartedNode(context, node);
  } else if (node.shown) completeNode(context, node, { phase: 'Error', message });
  else completeUnstartedNode(context, node, { phase: 'Error', message });
}

/** Completes a node that was cancelled before it was added to the status. It never appears there. */
export function discardUnstartedNode(context: TransitionContext, node: Node): void {
  node.dropped = true;
  const { work: ownerState } = getOwner(context.state, node);
  if (ownerState.kind === 'loop' || ownerState.kind === 'graph') ownerState.incomplete = true;
  decrementPendingItemCount(context, node);
  completeNode(context, node, { phase: 'Failed' });
}

/** A workflow over its budget completes with Error, despite `continueOn`. The nodes it cancels have no outputs. */
function applyBudgetError({ state }: TransitionContext, node: Node, result: NodeResult): NodeResult {
  const message = state.usage?.error;
  if (!message) return result;
  if (node.role === 'run' || node.role === 'entry') return { phase: 'Error', message };
  return isStoppedByBudget(node) ? { ...result, outputs: undefined } : result;
}

function isStoppedByBudget({ halt, role, faulted }: Node): boolean {
  return (halt === 'budget' || halt === 'budgetExhausted') && role !== 'entry' && !faulted;
}

function recordResult(context: TransitionContext, node: Node, { phase, message, outputs }: NodeResult): void {
  if (phase === 'Succeeded' && hasOwnProgress(node.status.type)) completeProgress(context, node);
  updateNodeStatus(context, node, { phase, message, finishedAt: formatTimestamp(context.nowMs) });
  if (outputs) updateNodeStatus(context, node, { outputs });
  if (node.status.daemoned) updateNodeStatus(context, node, { daemoned: undefined });
  // `workflow.failures` must stay small enough for the exit handler's pod.
  if (node.shown && isFailurePhase(phase) && !isStoppedByBudget(node)) context.state.failedNodes.push(node.status.name);
}

/** Completes a node and its hooks immediately. Its owner has completed, and is not notified. */
function completeOwnedNode(context: TransitionContext, node: Node, { phase, message }: NodeResult): void {
  node.settled = true;
  for (const child of getOwnedNodes(context.state, node)) completeOwnedNode(context, child, { phase, message });
  completeNode(context, node, { phase, message });
}

function applyFailFast(context: TransitionContext, node: Node): void {
  const { phase } = node.status;
  if (!node.site || (node.role !== 'task' && node.role !== 'item') || !isFailurePhase(phase)) return;
  const { graph, template, task } = getTaskContext(context.state, node.site);
  if (template.failFast && !shouldContinueOn(task, phase)) cancelNode(context, graph, 'failFast');
}

/** The completed items of a wide loop account for most of the worker's memory. */
function clearCompletedNodeFields(node: Node): void {
  node.members = node.hooksRunning = undefined;
  if (node.role === 'item') node.site = undefined;
}

/** A node is fulfilled once it has completed or is a ready daemon, and its hooks are fulfilled. */
export function notifyOwnerIfFulfilled(context: TransitionContext, node: Node): void {
  if (node.settled || node.hooksRunning || !(isCompleted(node) || node.status.daemoned)) return;
  node.settled = true;
  const owner = getOwner(context.state, node);
  delete owner.members?.[node.status.name];
  if (isHook(node)) handleHookFulfilled(context, node, owner);
  else if (owner.work.kind === 'loop') owner.work.unsettled--;
  else if (owner.work.kind === 'graph' && node.role === 'task' && node.site) owner.work.inbox.push(node.site.task);
  if (owner.awaits === 'members') scheduleNode(context, owner);
  if (isCompleted(node)) return clearCompletedNodeFields(node);
  // A daemon outlives the loop or the hooked step that started it.
  setOwner(node, getBoundaryNode(context.state, node));
}

export function stopPod(context: TransitionContext, node: Node, podState: PodState): void {
  if (podState.stopping) return;
  podState.stopping = true;
  context.commands.push({ kind: 'stopPod', node: node.status.id, podName: podState.podName });
}

export function stopTemporalStep(context: TransitionContext, node: Node, stepState: TemporalStepState): void {
  if (stepState.isStopping) return;
  stepState.isStopping = true;
  context.commands.push({ kind: 'stopTemporalStep', node: node.status.id, attempt: stepState.attempt });
}

/** A hook that ran and failed does not affect its boundary node. A hook that could not start fails it. */
function handleHookFulfilled(context: TransitionContext, hook: Node, owner: Node): void {
  const { type, displayName, message } = hook.status;
  const { work: boundaryState } = getBoundaryNode(context.state, hook);
  if (hook.faulted && type === 'Skipped' && (boundaryState.kind === 'graph' || boundaryState.kind === 'run')) {
    boundaryState.fault ??= `hook ${displayName} could not start: ${message}`;
  }
  owner.hooksRunning = (owner.hooksRunning ?? 1) - 1;
  if (owner.role !== 'run') notifyOwnerIfFulfilled(context, owner);
}

function handleDaemonCompletion(context: TransitionContext, node: Node): void {
  const owner = getOwner(context.state, node);
  delete owner.members?.[node.status.name];
  if (owner.awaits === 'members') scheduleNode(context, owner);
  const { phase, name } = node.status;
  if (owner.work.kind !== 'graph' || !node.site || !isFailurePhase(phase)) return;
  const { plan, task } = getTaskContext(context.state, node.site);
  const isTarget = plan.style === 'steps' || owner.work.targets.includes(node.site.task);
  if (isTarget && !shouldContinueOn(task, phase)) owner.work.lostDaemon ??= name;
}
