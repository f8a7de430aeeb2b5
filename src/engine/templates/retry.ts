// `retryStrategy`: a Retry node starts attempts, and decides after each failure whether to start another.

import type { RetryStrategy } from '../../api/index.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { isTransientMessage } from '../../api/status/transient-messages.ts';
import { formatGoDuration, parseArgoDurationMs } from '../../expr/duration.ts';
import { evaluateCondition } from '../../expr/evaluate.ts';
import { completeCall } from '../lifecycle/memoize.ts';
import { getCall, getRetryStrategy } from '../nodes/calls.ts';
import { getCancellationMessage } from '../nodes/cancellation.ts';
import { createNode } from '../nodes/create.ts';
import { findNode, getEffectivePhase, getNode, updateNodeStatus } from '../nodes/nodes.ts';
import { acquireSlot, releaseSlots } from '../nodes/slots.ts';
import { estimateTimeMs, setTimer, sleepUntil } from '../nodes/timers.ts';
import type { EngineState, Node, RetryState, TransitionContext } from '../state/state.ts';
import { buildTemplateScope, getTemplateSources } from '../variables/scope.ts';
import { createScope, createSource } from '../variables/source.ts';
import { getRetryVariables } from '../variables/template-variables.ts';
import { parseIntegerField, renderDeep, renderText, type Scope } from '../variables/text.ts';

/** Timers must be finite, because JSON cannot represent Infinity. */
const MAX_BACKOFF_MS = 100 * 365 * 24 * 3600 * 1000;

function getAttemptName(retry: Node, attemptIndex: number): string {
  return `${retry.status.name}(${attemptIndex})`;
}

export function startRetry(context: TransitionContext, retry: Node): void {
  const retryState: RetryState = { kind: 'retry', attempts: findAttemptToResume(context.state, retry), due: true };
  retry.work = retryState;
  advanceRetry(context, retry, retryState);
}

/** Returns the index of the first restored attempt that has not failed, or of the last one if that succeeded. */
function findAttemptToResume(state: EngineState, retry: Node): number {
  const attempts: Node[] = [];
  const getNextName = (): string => getAttemptName(retry, attempts.length);
  while (findNode(state, getNextName())) attempts.push(getNode(state, getNextName()));
  const nonFailureIndex = attempts.findIndex(({ status }) => !isFailurePhase(status.phase));
  // A rerun has superseded the last attempt.
  if (nonFailureIndex < 0 && Object.hasOwn(state.repairs.generations, getNextName())) return attempts.length;
  const lastAttempt = attempts.at(-1);
  if (!lastAttempt) return 0;
  return nonFailureIndex < 0 || getEffectivePhase(lastAttempt) === 'Succeeded' ? attempts.length - 1 : nonFailureIndex;
}

export function advanceRetry(context: TransitionContext, retry: Node, retryState: RetryState): void {
  const { attempts: attemptCount, due: isDue } = retryState;
  const lastAttempt = attemptCount > 0 ? getNode(context.state, getAttemptName(retry, attemptCount - 1)) : undefined;
  if (lastAttempt && !isDue) {
    if (!lastAttempt.settled) {
      retry.awaits = 'members';
      return;
    }
    if (getEffectivePhase(lastAttempt) === 'Succeeded')
      return completeCall(context, retry, { phase: 'Succeeded', outputs: lastAttempt.status.outputs });
  }
  if (retry.halt && !(isDue && findNode(context.state, getAttemptName(retry, attemptCount)))) {
    return failRetryNode(context, retry, lastAttempt, getCancellationMessage(retry.halt));
  }
  if (lastAttempt && !isDue) {
    const stopReason = findStopReason(context, retry, retryState, lastAttempt);
    if (stopReason !== undefined) return failRetryNode(context, retry, lastAttempt, stopReason);
    retryState.due = true;
    if (tryStartBackoff(context, retry, retryState, lastAttempt)) return;
  }
  if (acquireSlot(context, retry, 'graph')) startAttempt(context, retry, retryState, lastAttempt);
}

function failRetryNode(context: TransitionContext, retry: Node, lastAttempt: Node | undefined, message: string): void {
  const phase = lastAttempt?.status.phase === 'Error' ? 'Error' : 'Failed';
  completeCall(context, retry, { phase, message: message || undefined, outputs: lastAttempt?.status.outputs });
}

function resolveRetryStrategy(context: TransitionContext, retry: Node): RetryStrategy {
  const { expression, ...strategy } = getRetryStrategy(context.state, retry) ?? {};
  return { ...renderDeep(strategy, buildTemplateScope(context, retry)), expression };
}

function findStopReason(context: TransitionContext, retry: Node, state: RetryState, attempt: Node): string | undefined {
  const strategy = resolveRetryStrategy(context, retry);
  const { limit, expression, backoff } = strategy;
  if (backoff?.maxDuration) {
    const { startedAt } = getNode(context.state, getAttemptName(retry, 0)).status;
    state.deadlineMs ??= estimateTimeMs(context, startedAt) + parseArgoDurationMs(backoff.maxDuration);
    if (context.nowMs > state.deadlineMs) return 'Max duration limit exceeded';
  }
  if (!isRetryAllowed(context.state, getRetryPolicy(strategy), attempt)) return attempt.status.message ?? '';
  const maxRetries = limit === undefined ? Infinity : parseIntegerField(limit, 'retryStrategy.limit');
  if (state.attempts > maxRetries) return 'No more retries left';
  if (expression) {
    const scope = buildRetryScope(context, retry, attempt, state.attempts - 1);
    if (!evaluateCondition(renderText(expression, scope), scope)) return 'retryStrategy.expression evaluated to false';
  }
  const nextAttemptMs = context.nowMs + computeBackoffMs(backoff, state.attempts);
  return nextAttemptMs > (state.deadlineMs ?? Infinity) ? 'Backoff would exceed max duration limit' : undefined;
}

export function getRetryPolicy({ retryPolicy, expression }: RetryStrategy): string {
  return retryPolicy || (expression ? 'Always' : 'OnFailure');
}

/** Builds the scope in which `retryStrategy.expression` is evaluated after `attempt`. */
export function buildRetryScope(context: TransitionContext, retry: Node, attempt: Node, retryCount: number): Scope {
  const retrySource = createSource(getRetryVariables(retryCount, '-1', attempt));
  return createScope(context, [retrySource, ...getTemplateSources(context, retry)]);
}

function isRetryAllowed({ policy }: EngineState, retryPolicy: string, { status, lost }: Node): boolean {
  if (lost || retryPolicy === 'Always') return true;
  if (retryPolicy === 'OnTransientError') return isTransientMessage(status.message ?? '', policy.transientErrorPattern);
  return status.phase === (retryPolicy === 'OnError' ? 'Error' : 'Failed');
}

function computeBackoffMs(backoff: RetryStrategy['backoff'], attemptCount: number): number {
  const baseMs = backoff?.duration ? parseArgoDurationMs(backoff.duration) : 0;
  if (!backoff || baseMs <= 0) return 0;
  const factor = Math.max(parseIntegerField(backoff.factor ?? 1, 'retryStrategy.backoff.factor'), 1);
  const capMs = backoff.cap ? parseArgoDurationMs(backoff.cap) : MAX_BACKOFF_MS;
  return Math.min(baseMs * factor ** (attemptCount - 1), capMs);
}

function tryStartBackoff(context: TransitionContext, retry: Node, retryState: RetryState, lastAttempt: Node): boolean {
  const backoffMs = computeBackoffMs(resolveRetryStrategy(context, retry).backoff, retryState.attempts);
  // A restored attempt may have completed long ago.
  const finishedAtMs = estimateTimeMs(context, lastAttempt.status.finishedAt);
  if (finishedAtMs + backoffMs <= context.nowMs) return false;
  updateNodeStatus(context, retry, { message: `Backoff for ${formatGoDuration(backoffMs)}` });
  if (!retry.locks) releaseSlots(context, retry);
  sleepUntil(context, retry, finishedAtMs + backoffMs);
  return true;
}

function startAttempt(context: TransitionContext, retry: Node, retryState: RetryState, lastAttempt?: Node): void {
  const call = getCall(retry);
  const attempt = createNode(context, {
    name: getAttemptName(retry, retryState.attempts),
    role: 'attempt',
    owner: retry,
    site: retry.site,
    caller: call.caller,
    templateScope: call.scope,
    work: { kind: 'starting', next: 'body' },
  });
  attempt.call = { ...call, attempt: { number: retryState.attempts, previous: lastAttempt?.status.name } };
  if (retryState.deadlineMs !== undefined) setTimer(context, attempt, 'deadline', retryState.deadlineMs);
  updateNodeStatus(context, retry, { message: undefined });
  retryState.attempts++;
  retryState.due = false;
  retry.awaits = 'members';
}
