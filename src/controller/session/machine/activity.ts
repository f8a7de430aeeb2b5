// An activity is a fixed sequence of stages. `STAGES` is the one place that orders a session's effects.
import { isPodBlockedMessage } from '../../../api/status/node-messages.ts';
import { formatPosition } from '../../shared/history-position.ts';
import { resendRequest } from './blocked-steps.ts';
import { bufferEvent, takeEvents } from './events.ts';
import { awaitEffect, closeSession, expectActivity, getStatusSize, hasRunningSteps, setTimer } from './lifecycle.ts';
import { recordLockCommands, sendLockUpdate } from './locks.ts';
import { isPodCreationPersisted, preserveMarker, setMarker } from './pod-markers.ts';
import { attachStep, stopStep } from './pods.ts';
import type { ActivityStart } from './protocol.ts';
import { executeRequests } from './requests.ts';
import type { Activity, SessionContext } from './state.ts';
import { applyUpdate, awaitStatus } from './status.ts';
import { watchTemporalStep } from './temporal-steps.ts';

/** Temporal's timers take at least a second, so the session waits for an earlier engine timer itself. */
const MAX_LOCAL_TIMER_MS = 1500;
/** A workflow's first task starts with a shorter history than this, unless an earlier attempt timed out. */
const MIN_RETRIED_TASK_ID = 6;
/** A workflow whose timer is overdue by this much is signaled: a database restore may have removed the timer. */
const TIMER_GRACE_MS = 5000;
/** Well below the workflow task timeout, after which Temporal gives the task to another replica. */
const OWNERSHIP_TTL_MS = 6000;

const STAGES: ((context: SessionContext, activity: Activity) => unknown)[] = [
  waitForLogs,
  applyEngineUpdate,
  restoreFromSnapshot,
  persistFinalizers,
  recordLockCommands,
  sendLockUpdate,
  clearReplacedMarkers,
  confirmOwnership,
  attachSteps,
  stopSteps,
  executeRequests,
  persistFinalStatus,
  startLongPoll,
  flushBeforeIdle,
  completeIdleActivity,
  completeWithEvents,
];

export function startActivity(context: SessionContext, start: ActivityStart): void {
  const { state } = context;
  state.phase = 'executing';
  state.activity = {
    ...start,
    commands: [...(start.snapshot?.commands ?? []), ...start.commands],
    stageIndex: 0,
    pendingEffectCount: 0,
    barrier: { read: 0, write: 0 },
    results: [],
    resultBytes: 0,
    hasUrgentResult: false,
  };
  setTimer(context, 'watchdog', undefined);
  if (start.memoryEvent) bufferEvent(context, start.memoryEvent);
}

/** Runs stages until one has to wait. A closed session runs none, but still waits for its effects in flight. */
export function advanceActivity(context: SessionContext): void {
  const { state, effects } = context;
  const { read, write } = state.status.completedSequence;
  while (state.activity?.pendingEffectCount === 0 && state.phase !== 'polling') {
    const { activity } = state;
    if (state.closeReason) {
      state.activity = undefined;
      if (state.locks.isUsed) effects.push({ kind: 'scheduleLockRelease' });
      // `startLongPoll` closes the session once the final status is written.
      const isDiscarded = activity.finished && activity.stageIndex <= STAGES.indexOf(startLongPoll);
      effects.push({
        kind: 'completeActivity',
        result: { kind: state.closeReason, ...(isDiscarded && { isDiscarded }) },
      });
    } else if (read < activity.barrier.read || write < activity.barrier.write) return;
    else if (STAGES[activity.stageIndex]?.(context, activity) !== 'repeat') activity.stageIndex++;
  }
}

/** Argo's clients skip the logs of a Pending pod, and stop following logs once the workflow has completed. */
function waitForLogs(context: SessionContext, { finished }: Activity): void {
  if (finished) awaitEffect(context, { kind: 'waitForLogs' });
}

function applyEngineUpdate(context: SessionContext, { snapshot, update }: Activity): void {
  const { state } = context;
  const position = formatPosition(state.position);
  if (snapshot) {
    state.status.basePosition = state.position;
    applyUpdate(context, snapshot.update, position);
    awaitStatus(context, 'read');
  } else if (update) {
    applyUpdate(context, { ...update, nodes: update.nodes.map((node) => preserveMarker(state, node)) }, position);
  }
}

function restoreFromSnapshot(context: SessionContext, { snapshot, taskId }: Activity): void {
  const { state, nowMs, effects } = context;
  const isTakeover = snapshot || state.options.hasPredecessor || taskId >= MIN_RETRIED_TASK_ID;
  if (state.activityCount === 0 && isTakeover) state.takeoverAtMs = nowMs;
  if (!snapshot) return;
  const { nodes } = snapshot.update;
  if (state.status.isLogMissing) effects.push({ kind: 'markNodesReported', nodes });
  for (const { id, phase, message = '' } of nodes) {
    if (isPodCreationPersisted(state, id)) setMarker(context, id, true);
    // The previous session no longer polls its blocked steps.
    if (phase === 'Pending' && isPodBlockedMessage(message)) resendRequest(context, id);
  }
}

/** If the Workflow were deleted before it had the artifact GC finalizer, its first pods' artifacts would leak. */
function persistFinalizers(context: SessionContext): void {
  const { desired, object } = context.state.status;
  if (desired.metadata?.finalizers?.some((name) => !object?.finalizers?.includes(name))) awaitStatus(context, 'write');
}

/** A replaced pod is deleted and created again as the same attempt, so a restart must not report it as lost. */
function clearReplacedMarkers(context: SessionContext, { commands }: Activity): void {
  for (const command of commands) {
    if (command.kind !== 'request' || command.request.kind !== 'launchPod' || !command.request.pod.replaces) continue;
    setMarker(context, command.node, undefined);
    awaitStatus(context, 'write');
  }
}

/** A replica that was paused or partitioned may have been superseded. Reading the object detects that. */
function confirmOwnership(context: SessionContext, { commands }: Activity): void {
  const isExpired = context.nowMs - context.state.status.confirmedAtMs > OWNERSHIP_TTL_MS;
  if (isExpired && commands.some(({ kind }) => kind === 'request')) awaitStatus(context, 'read');
}

function attachSteps(context: SessionContext, { commands }: Activity): void {
  for (const command of commands) {
    if (command.kind === 'attachPod') attachStep(context, command.node, command.podName);
    else if (command.kind === 'attachTemporalStep') watchTemporalStep(context, command.attempt);
  }
}

function stopSteps(context: SessionContext, { commands }: Activity): void {
  for (const command of commands) {
    if (command.kind === 'stopPod') stopStep(context, command.podName);
    else if (command.kind === 'stopTemporalStep')
      context.effects.push({ kind: command.kind, attempt: command.attempt });
  }
}

function persistFinalStatus(context: SessionContext, { finished }: Activity): void {
  context.effects.push({ kind: 'reportCommandsExecuted' });
  if (finished) awaitStatus(context, 'write');
}

/** The poll always ends by its timer, so that the events of one event loop iteration share a result. */
function startLongPoll(context: SessionContext, activity: Activity): void {
  const { state, nowMs } = context;
  const { wakeAtMs = Infinity } = activity;
  if (activity.finished) return closeSession(context, 'over');
  if (activity.hasUrgentResult) return;
  // Lock grants arrive as signals, which Temporal does not deliver during a local activity, so a waiter does not poll.
  const timeoutMs = hasRunningSteps(state) && state.locks.waiters.isEmpty ? activity.longPollTimeoutMs : 0;
  const untilMs = wakeAtMs <= nowMs + MAX_LOCAL_TIMER_MS ? wakeAtMs : Math.min(wakeAtMs, nowMs + timeoutMs);
  state.phase = 'polling';
  setTimer(context, 'poll', Math.min(untilMs, state.buffer.dueAtMs));
}

function isIdle({ state, nowMs }: SessionContext, { results, wakeAtMs = Infinity }: Activity): boolean {
  return results.length === 0 && state.buffer.events.size === 0 && wakeAtMs > nowMs;
}

/** If this process crashed while the workflow was idle, no replica would write the pending changes. */
function flushBeforeIdle(context: SessionContext, activity: Activity): void {
  if (isIdle(context, activity)) awaitStatus(context, 'write');
}

function completeIdleActivity(context: SessionContext, activity: Activity): void {
  if (!isIdle(context, activity)) return awaitEffect(context, { kind: 'waitForThread' });
  context.state.phase = 'idle';
  if (activity.wakeAtMs !== undefined) setTimer(context, 'watchdog', activity.wakeAtMs + TIMER_GRACE_MS);
  completeActivity(context, activity, { kind: 'idle' });
}

function completeWithEvents(context: SessionContext, activity: Activity): void {
  const { state } = context;
  const { locks, position } = state;
  const batch = takeEvents(state);
  const bytes = batch.bytes + Buffer.byteLength(JSON.stringify(activity.results));
  // The engine adds these grants to the next activity's update. The status does not record a parallelism slot.
  locks.hasUnpersistedGrant = batch.events.some(
    (event) => event.kind === 'locksGranted' && locks.requests.has(event.node),
  );
  state.position = { ...position, batchCount: position.batchCount + 1 };
  expectActivity(context);
  completeActivity(context, activity, { kind: 'events', events: [...activity.results, ...batch.events], bytes });
}

function completeActivity(
  { state, nowMs, effects }: SessionContext,
  { decisions }: Activity,
  outcome: { kind: 'idle' } | { kind: 'events'; events: Activity['results']; bytes: number },
): void {
  state.activity = undefined;
  state.activityCount++;
  const result = { ...outcome, token: state.token, decisions, nowMs, ...getStatusSize(state) };
  effects.push({ kind: 'completeActivity', result });
}
