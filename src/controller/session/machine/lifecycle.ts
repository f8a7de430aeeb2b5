import { computeTaskTimeoutMs, type StatusSize } from '../../../temporal/contract.ts';
import type { Effect, TimerName } from './protocol.ts';
import type { SessionContext, SessionState } from './state.ts';

export function setTimer({ state, effects }: SessionContext, timer: TimerName, atMs: number | undefined): void {
  if (state.closeReason || state.timers.get(timer) === atMs) return;
  if (atMs === undefined) state.timers.delete(timer);
  else state.timers.set(timer, atMs);
  effects.push({ kind: 'setTimer', timer, atMs });
}

/** Emits an effect whose result the activity's next stage waits for. */
export function awaitEffect({ state, effects }: SessionContext, effect: Effect): void {
  if (state.activity) state.activity.pendingEffectCount++;
  effects.push(effect);
}

export function hasRunningSteps({ pods, temporalNodeIds }: SessionState): boolean {
  return pods.steps.size + temporalNodeIds.size > 0;
}

export function getStatusSize({ status: { nodes } }: SessionState): StatusSize {
  return { nodeCount: nodes.size, statusBytes: nodes.bytes };
}

/** If no activity starts within `timeoutMs`, the workflow has moved to another replica, or Temporal has lost it. */
export function expectActivity(context: SessionContext, timeoutMs?: number): void {
  const { state, nowMs } = context;
  state.phase = 'awaitingActivity';
  setTimer(context, 'watchdog', nowMs + (timeoutMs ?? computeTaskTimeoutMs(getStatusSize(state))));
}

export function signalIdleWorkflow(context: SessionContext): void {
  if (context.state.phase !== 'idle') return;
  expectActivity(context);
  context.effects.push({ kind: 'signalWorkflow' });
}

/** With `shouldSignal`, the workflow is signaled, so that it ends or gets a new session. */
export function closeSession(
  context: SessionContext,
  reason: NonNullable<SessionState['closeReason']>,
  shouldSignal: boolean = context.state.phase === 'idle',
): void {
  const { state, effects } = context;
  if (state.closeReason) return;
  for (const timer of state.timers.keys()) setTimer(context, timer, undefined);
  state.phase = 'closed';
  state.closeReason = reason;
  effects.push({ kind: 'closeSession' });
  if (shouldSignal) effects.push({ kind: 'signalWorkflow' });
}
