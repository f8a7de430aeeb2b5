// A session executes one workflow's commands and writes its status. This directory makes all of its decisions, with
// no I/O, clock or randomness. Like the engine, it mutates its state, so an input costs only what it changes.
import { getPersistedPosition } from '../../shared/history-position.ts';
import { advanceActivity, startActivity } from './activity.ts';
import { checkNextBlockedStep, hasBlockedSteps, resendRequest } from './blocked-steps.ts';
import { bufferEvent, limitLongPoll } from './events.ts';
import { closeSession, expectActivity, hasRunningSteps, setTimer, signalIdleWorkflow } from './lifecycle.ts';
import { handleLockReply } from './locks.ts';
import { handlePodChange, handleReport, handleReportFailure, handleStepAttached, readReports } from './pods.ts';
import type { Effect, SessionInput, TimerName } from './protocol.ts';
import { handleStepStarted, recordResult } from './requests.ts';
import type { SessionContext, SessionState } from './state.ts';
import { advanceStatus, handleStatusFailure, handleStatusInput, syncFromObject } from './status.ts';
import { handleTemporalReport, watchTemporalStep } from './temporal-steps.ts';

/** The results of the effects that `awaitEffect` emits. */
const AWAITED_INPUTS = new Set([
  'stepStarted',
  'temporalStepStarted',
  'stepAttached',
  'requestCompleted',
  'lockReplied',
  'waitCompleted',
]);
const STATUS_EFFECTS = new Set([
  'readObject',
  'decodeNodes',
  'encodeStatus',
  'patchStatus',
  'patchMetadataEntries',
  'failWorkflow',
]);

/** Applies `input` to `state`, and returns the effects to execute, in order. */
export function applyInput(state: SessionState, input: SessionInput, nowMs: number): Effect[] {
  const context: SessionContext = { state, nowMs, effects: [] };
  if (state.activity && AWAITED_INPUTS.has(input.kind)) state.activity.pendingEffectCount--;
  // A write that was in flight at the close is still reported, and still releases its pods.
  const isHandledWhenClosed = input.kind === 'statusWritten' || input.kind === 'effectFailed';
  if (!state.closeReason || isHandledWhenClosed) handleInput(context, input);
  advanceActivity(context);
  if (state.closeReason) return context.effects;
  advanceStatus(context);
  readReports(context);
  return context.effects;
}

/** Returns true if the workflow depends on this session to signal it. */
export function isWatching(state: SessionState): boolean {
  return state.phase !== 'idle' || hasRunningSteps(state) || hasBlockedSteps(state);
}

function handleInput(context: SessionContext, input: SessionInput): void {
  const { state } = context;
  switch (input.kind) {
    case 'opened':
      state.status.basePosition = getPersistedPosition(input.workflow) ?? state.position;
      syncFromObject(context, input.workflow, input.decodedNodes, input.readAtMs);
      if (input.timeoutMs === undefined) return;
      // No session received the watch events that arrived while the workflow was loading.
      state.status.requestedSequence.read++;
      return expectActivity(context, input.timeoutMs);
    case 'activityStarted':
      return startActivity(context, input.activity);
    case 'objectChanged':
      state.status.watchEvent = input;
      return;
    case 'podChanged':
      return handlePodChange(context, input.pod, input.isDeleted);
    case 'memoryGranted':
      return bufferEvent(context, input.event);
    case 'stepStarted':
      return handleStepStarted(context, input);
    case 'stepAttached':
      return handleStepAttached(context, input);
    case 'stepChecked':
      if (!input.isBlocked && state.blockedSteps.requests.has(input.nodeId)) resendRequest(context, input.nodeId);
      return checkNextBlockedStep(context);
    case 'stepsReleased':
      for (const podName of input.podNames) state.pods.steps.delete(podName);
      return;
    case 'reportRead':
      return handleReport(context, input.pod, input.report, input.batchDelayMs);
    case 'temporalStepStarted':
      if (input.result.kind === 'done') return watchTemporalStep(context, input.attempt);
      return recordResult(state, input.index, input.attempt.nodeId, input.result);
    case 'temporalStepChanged':
      return handleTemporalReport(context, input.nodeId, input.report);
    case 'requestCompleted':
      return recordResult(state, input.index, input.nodeId, input.result);
    case 'lockReplied':
      return handleLockReply(context, input.reply);
    case 'waitCompleted':
      return;
    case 'effectFailed':
      if (STATUS_EFFECTS.has(input.effect.kind)) return handleStatusFailure(context, input.error);
      if (input.effect.kind === 'readReport') return handleReportFailure(context, input.effect.pod, input.error);
      // Temporal retries the activity, and a new session is then restored from a snapshot.
      closeSession(context, 'unknown');
      if (state.activity) context.effects.push({ kind: 'failActivity', error: input.error });
      state.activity = undefined;
      return;
    case 'timerFired':
      return handleTimer(context, input.timer);
    case 'shutdown':
      return limitLongPoll(context, 0);
    case 'evicted':
      return closeSession(context, 'unknown', false);
    default:
      return handleStatusInput(context, input);
  }
}

function handleTimer(context: SessionContext, timer: TimerName): void {
  const { state, nowMs } = context;
  const { status, pods } = state;
  const atMs = state.timers.get(timer);
  state.timers.delete(timer);
  // A system timer can fire a millisecond early, and has a maximum delay.
  if (atMs === undefined || nowMs < atMs) return setTimer(context, timer, atMs);
  if (timer === 'poll') state.phase = 'executing';
  else if (timer === 'statusDebounce') status.requestedSequence.write = status.desired.sequence;
  else if (timer === 'blockedSteps') checkNextBlockedStep(context);
  else if (timer === 'reportRetry') {
    for (const podName of pods.failedPodNames) pods.unreadPodNames.add(podName);
    pods.failedPodNames.clear();
  } else if (timer === 'watchdog' && state.phase === 'idle') signalIdleWorkflow(context);
  else if (timer === 'watchdog') closeSession(context, 'unknown', true);
}
