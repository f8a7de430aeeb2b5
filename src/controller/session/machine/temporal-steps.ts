// Starts and tracks Temporal steps, and converts their reports to engine events.
import { isTerminalPhase } from '../../../api/status/node-phase.ts';
import type { TemporalAttempt, TemporalStepReport } from '../../../api/temporal-step.ts';
import { bufferEvent } from './events.ts';
import { setMarker } from './pod-markers.ts';
import { MAX_BATCH_DELAY_MS } from './pods.ts';
import type { SessionContext } from './state.ts';

/** With more steps than this in flight, a result is delayed to share a history event with others. */
const MAX_UNBATCHED_STEPS = 16;
const RESULT_BATCH_DELAY_MS = 100;

/** For an attempt that was started. If Temporal no longer has it, it is lost: it is never started again. */
export function watchTemporalStep(context: SessionContext, attempt: TemporalAttempt): void {
  const { temporalNodeIds } = context.state;
  if (temporalNodeIds.has(attempt.nodeId)) return;
  temporalNodeIds.add(attempt.nodeId);
  setMarker(context, attempt.nodeId, true);
  context.effects.push({ kind: 'watchTemporalStep', attempt });
}

export function handleTemporalReport(context: SessionContext, nodeId: string, report: TemporalStepReport): void {
  const { temporalNodeIds } = context.state;
  const event = { kind: 'temporalStep', node: nodeId, report } as const;
  if (!isTerminalPhase(report.phase)) return bufferEvent(context, event, MAX_BATCH_DELAY_MS);
  temporalNodeIds.delete(nodeId);
  bufferEvent(context, event, temporalNodeIds.size > MAX_UNBATCHED_STEPS ? RESULT_BATCH_DELAY_MS : 0);
}
