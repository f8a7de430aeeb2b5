// The workflow state machine: events in, commands and status updates out. It has no I/O, clock or randomness.
//
// `advanceNode` runs one node until it waits or completes. The event or timer that ends a wait puts the node back on
// the ready queue.

import { estimateJsonLength } from '../api/json/size.ts';
import { WORKFLOW_NODE } from '../api/node-names.ts';
import { isFailurePhase } from '../api/status/node-phase.ts';
import { BudgetError, copyText, measureBudgetFraction, resetBudget } from '../expr/budget.ts';
import { TransitionMeter } from './budget-enforcement.ts';
import { completeNode, completeWithError } from './lifecycle/completion.ts';
import { handleLocksGranted } from './lifecycle/locks.ts';
import { saveToCache } from './lifecycle/memoize.ts';
import { cancelNode } from './nodes/cancellation.ts';
import { registerNode } from './nodes/create.ts';
import { findNode, findNodeById, getNode, getWorkflowNode, isCompleted, scheduleNode } from './nodes/nodes.ts';
import { handleRequestResult, resendRequest } from './nodes/requests.ts';
import { cancelTimer, peekNextTimer } from './nodes/timers.ts';
import { applyRerunRequests } from './rerun/requests.ts';
import { restoreNodesFromStatus } from './rerun/restore.ts';
import { chargeBytes, createUsage } from './state/budget.ts';
import { isWorkflowSpecError, WorkflowError } from './state/errors.ts';
import { type EngineInput, type Event, STATE_FORMAT, type TransitionResult } from './state/protocol.ts';
import { createQueue, dequeueItem, enqueueItem, getQueueLength } from './state/queue.ts';
import type { EngineState, Node, NodeCompletionObserver, TransitionContext } from './state/state.ts';
import { ALL_STATUS_PARTS, buildStatusUpdate } from './status.ts';
import { advanceStart } from './templates/call.ts';
import { advanceGraph } from './templates/graph.ts';
import { advanceHook } from './templates/hook.ts';
import { advanceLoop } from './templates/loop.ts';
import { advancePod, buildStoppedPodResult, handlePodReport } from './templates/pod.ts';
import { advanceRetry } from './templates/retry.ts';
import { advanceSuspend, handleSuspendEdit } from './templates/suspend.ts';
import { advanceTask } from './templates/task.ts';
import {
  advanceTemporalStep,
  completeTemporalStep,
  deferPendingDeadline,
  handleTemporalReport,
} from './templates/temporal.ts';
import { advanceWorkflow, applyMutableFields, completeWorkflow, isStarting } from './workflow.ts';

/** Further nodes are left for the next transition, so that a wide fan-out is processed in batches. */
const MAX_ADVANCES_PER_TRANSITION = 1000;
/** The controller signals a queued workflow. Polling is the fallback if that controller has crashed. */
const QUEUE_POLL_INTERVAL_MS = 10 * 60_000;

type StartResult = { state: EngineState; result: TransitionResult };

export function startEngine(input: EngineInput, nowMs: number, observer?: NodeCompletionObserver): StartResult {
  const { spec, stored, earlier: previousStatus, ...remainingInput } = input;
  const state: EngineState = {
    ...remainingInput,
    format: STATE_FORMAT,
    library: { workflowName: input.workflow.name, spec, stored },
    status: { outputs: previousStatus?.outputs },
    startedAtMs: previousStatus?.startedAt ? Date.parse(previousStatus.startedAt) : undefined,
    metadata: input.admitted.metadata,
    parameters: [],
    nodes: {},
    namesById: {},
    agenda: createQueue(),
    timers: [],
    timersSet: 0,
    podSlots: { used: 0, queue: createQueue() },
    failedNodes: [],
    lockHolders: {},
    lockWaiters: { mutex: {}, semaphore: {} },
    randomBlocksDrawn: 0,
    repairs: { waiting: [], answers: {}, skips: {}, generations: {} },
    usage: input.policy.budget && createUsage(input.policy.budget),
  };
  chargeBytes(state, estimateJsonLength([spec, stored]));
  resetBudget();
  const context = createContext(state, nowMs, observer);
  for (const part of ALL_STATUS_PARTS) context.changedParts.add(part);
  const status = { id: WORKFLOW_NODE, name: WORKFLOW_NODE, type: 'Skipped', phase: 'Pending' } as const;
  const workflowNode = registerNode(state, status, 'run');
  workflowNode.work = { kind: 'run', next: 'parameters' };
  scheduleNode(context, workflowNode);
  restoreNodesFromStatus(context, Object.values(previousStatus?.nodes ?? {}));
  applyMutableFields(context, input.controls);
  return { state, result: finishTransition(context, new TransitionMeter(context)) };
}

/** Mutates `state`. `events` may be late or duplicated. */
export function processEvents(
  state: EngineState,
  events: Event[],
  nowMs: number,
  observer?: NodeCompletionObserver,
): TransitionResult {
  resetBudget();
  const context = createContext(state, nowMs, observer);
  const meter = new TransitionMeter(context);
  while (state.deferredEvents && !meter.isFull) {
    const event = dequeueItem(state.deferredEvents) as Event;
    if (getQueueLength(state.deferredEvents) === 0) state.deferredEvents = undefined;
    chargeBytes(state, -estimateJsonLength(event));
    handleEvent(context, meter, event);
  }
  for (const event of events) {
    if (state.deferredEvents || meter.isFull) deferEvent(state, event);
    else handleEvent(context, meter, event);
  }
  return finishTransition(context, meter);
}

/** An event can cost as much as `advanceNode`, through the hooks and metrics of the node that it completes. */
function deferEvent(state: EngineState, event: Event): void {
  state.deferredEvents ??= createQueue();
  enqueueItem(state.deferredEvents, event);
  chargeBytes(state, estimateJsonLength(event));
}

export function createContext(state: EngineState, nowMs: number, observer?: NodeCompletionObserver): TransitionContext {
  return { state, nowMs, commands: [], changedNodes: new Set(), edges: [], changedParts: new Set(), observer };
}

function finishTransition(context: TransitionContext, meter: TransitionMeter): TransitionResult {
  const { state, nowMs, commands } = context;
  const workflowNode = getWorkflowNode(state);
  // A deferred result arrived before any timeout that is due now, so it is handled first.
  if (!state.deferredEvents) fireTimers(context);
  // A rerun request must be applied before the scheduler propagates the failure.
  const applyPendingReruns = (): number =>
    state.repairs.waiting.length > 0 ? runGuarded(context, meter, workflowNode, () => applyRerunRequests(context)) : 0;
  applyPendingReruns();
  // A suspended or memory-queued workflow advances no node, unless it is starting or has been cancelled.
  const isPaused = (): boolean | undefined => state.controls.suspend || state.usage?.isQueued;
  const canAdvance = (): boolean =>
    getQueueLength(state.agenda) > 0 && (!isPaused() || workflowNode.halt !== undefined || isStarting(workflowNode));
  // The expressions of one node share a budget. A transition that has used that much yields to other workflows.
  let budgetFraction = 0;
  const hasCapacity = (): boolean => budgetFraction < 1 && !state.deferredEvents && !meter.isFull;
  for (let count = 0; count < MAX_ADVANCES_PER_TRANSITION && hasCapacity() && canAdvance(); count++) {
    const node = findNode(state, dequeueItem(state.agenda) as string);
    if (!node || node.role === 'inherited') continue;
    node.scheduled = undefined;
    if (!node.awaits) budgetFraction += runGuarded(context, meter, node, () => advanceNode(context, node));
    applyPendingReruns();
  }
  const finished = isCompleted(workflowNode);
  const wakeAtMs = canAdvance() || state.deferredEvents ? nowMs : getNextWakeMs(context);
  return { commands, update: buildStatusUpdate(context), wakeAtMs: finished ? undefined : wakeAtMs, finished };
}

function getNextWakeMs({ state, nowMs }: TransitionContext): number | undefined {
  const timerMs = peekNextTimer(state)?.atMs;
  return state.usage?.isQueued ? Math.min(timerMs ?? Infinity, nowMs + QUEUE_POLL_INTERVAL_MS) : timerMs;
}

function advanceNode(context: TransitionContext, node: Node): void {
  const { work: nodeState } = node;
  const { phase = 'Error' } = node.status;
  if (nodeState.kind !== 'none' && isCompleted(node)) return completeNode(context, node, { phase });
  switch (nodeState.kind) {
    case 'run':
      return advanceWorkflow(context, node, nodeState);
    case 'task':
      return advanceTask(context, node);
    case 'hook':
      return advanceHook(context, node, nodeState);
    case 'loop':
      return advanceLoop(context, node, nodeState);
    case 'starting':
      return advanceStart(context, node, nodeState);
    case 'retry':
      return advanceRetry(context, node, nodeState);
    case 'pod':
      return advancePod(context, node, nodeState);
    case 'temporal':
      return advanceTemporalStep(context, node, nodeState);
    case 'suspend':
      return advanceSuspend(context, node, nodeState.resumesAtMs);
    case 'graph':
      return advanceGraph(context, node);
    case 'memoizing':
      return saveToCache(context, node, nodeState.outputs);
    case 'none':
      if (!isCompleted(node)) node.awaits = node.role === 'container' ? 'pod' : 'members';
  }
}

function handleEvent(context: TransitionContext, meter: TransitionMeter, event: Event): void {
  if (event.kind === 'memory') {
    if (context.state.usage) context.state.usage.isQueued = event.isQueued;
    return;
  }
  if (event.kind === 'controls') return applyMutableFields(context, event.controls);
  const node = findNodeById(context.state, event.kind === 'recorded' ? event.status.id : event.node);
  if (node && !isCompleted(node)) runGuarded(context, meter, node, () => handleNodeEvent(context, node, event));
}

function handleNodeEvent(context: TransitionContext, node: Node, event: Event): void {
  const { work: nodeState } = node;
  switch (event.kind) {
    case 'answer':
      return handleRequestResult(context, node, event.answer);
    case 'askAgain':
      return resendRequest(context, node);
    case 'locksGranted':
      return handleLocksGranted(context, node);
    case 'locksRefused':
      if (node.locks?.held === false) throw new WorkflowError(event.message);
      return;
    case 'pod':
      if (nodeState.kind === 'pod') handlePodReport(context, node, nodeState, event.report);
      return;
    case 'temporalStep':
      if (nodeState.kind === 'temporal') handleTemporalReport(context, node, nodeState, event.report);
      return;
    case 'recorded': {
      const { phase, message, outputs, hostNodeName, resourcesDuration } = event.status;
      if (nodeState.kind === 'suspend') handleSuspendEdit(context, node, event.status);
      else if (node.status.type === 'Suspend') node.pendingEdit = event.status;
      else if (phase !== 'Succeeded' && !isFailurePhase(phase)) return;
      else if (nodeState.kind === 'pod')
        handlePodReport(context, node, nodeState, { phase, message, outputs, hostNodeName, resourcesDuration });
      else if (nodeState.kind === 'temporal')
        completeTemporalStep(context, node, nodeState, () => ({ phase, message, outputs }));
    }
  }
}

function fireTimers(context: TransitionContext): void {
  const { state, nowMs } = context;
  for (let timer = peekNextTimer(state); timer && timer.atMs <= nowMs; timer = peekNextTimer(state)) {
    const node = getNode(state, timer.node);
    cancelTimer(node, timer.purpose);
    if (timer.purpose === 'pendingDeadline' && deferPendingDeadline(context, node)) continue;
    if (timer.purpose === 'wake') scheduleNode(context, node);
    else if (timer.purpose !== 'stopGrace') cancelNode(context, node, node.role === 'run' ? 'deadline' : 'timeout');
    else if (node.halt) completeNode(context, node, buildStoppedPodResult(node, node.halt));
  }
}

/**
 * Calls `runAction`, and completes `node` with Error if it throws: an internal error must not leave a workflow hanging.
 * @returns the fraction of the expression budget that `runAction` used.
 */
function runGuarded(context: TransitionContext, meter: TransitionMeter, node: Node, runAction: () => void): number {
  try {
    return meter.measure(node, () => measureBudgetFraction(runAction));
  } catch (error) {
    const message = isWorkflowSpecError(error) ? copyText(error.message) : `internal error: ${error}`;
    meter.measure(node, () => {
      if (node.role === 'run' || isCompleted(node)) completeWorkflow(context, { phase: 'Error', message });
      else completeWithError(context, node, message);
    });
    return error instanceof BudgetError ? 1 : 0;
  }
}
