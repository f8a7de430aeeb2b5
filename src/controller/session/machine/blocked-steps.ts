// Polls the steps that a ResourceQuota or a drain blocks, so that their workflow can stay idle in Temporal.
import type { PodRequest } from '../../../api/attempt.ts';
import { estimateJsonLength } from '../../../api/json/size.ts';
import { MEBIBYTE } from '../../../api/limits/budget.ts';
import { bufferEvent } from './events.ts';
import { setTimer } from './lifecycle.ts';
import type { SessionContext, SessionState } from './state.ts';

const CHECK_INTERVAL_MS = 10_000;
/** A request repeats its template and its inputs, so a large loop's requests are far larger than its state. */
const MAX_TOTAL_BYTES = 4 * MEBIBYTE;

export function hasBlockedSteps({ blockedSteps }: SessionState): boolean {
  return blockedSteps.requests.size + blockedSteps.evictedBytes.size > 0;
}

export function addBlockedStep(context: SessionContext, nodeId: string, request: PodRequest): void {
  const { blockedSteps, timers } = context.state;
  const bytes = estimateJsonLength(request);
  deleteBlockedStep(context.state, nodeId);
  if (blockedSteps.totalBytes >= MAX_TOTAL_BYTES) blockedSteps.evictedBytes.set(nodeId, bytes);
  else {
    blockedSteps.requests.set(nodeId, { request, bytes });
    blockedSteps.totalBytes += bytes;
  }
  if (timers.has('blockedSteps') || blockedSteps.uncheckedNodeIds) return;
  setTimer(context, 'blockedSteps', context.nowMs + CHECK_INTERVAL_MS);
}

export function deleteBlockedStep({ blockedSteps }: SessionState, nodeId: string): void {
  blockedSteps.totalBytes -= blockedSteps.requests.get(nodeId)?.bytes ?? 0;
  blockedSteps.requests.delete(nodeId);
  blockedSteps.evictedBytes.delete(nodeId);
}

export function resendRequest(context: SessionContext, nodeId: string): void {
  deleteBlockedStep(context.state, nodeId);
  bufferEvent(context, { kind: 'askAgain', node: nodeId });
}

/** Starts or continues a round of checks. Only one check is in flight. */
export function checkNextBlockedStep(context: SessionContext): void {
  const { state, nowMs, effects } = context;
  const { blockedSteps, status } = state;
  blockedSteps.uncheckedNodeIds ??= [...blockedSteps.requests.keys()].reverse();
  for (let nodeId = blockedSteps.uncheckedNodeIds.pop(); nodeId; nodeId = blockedSteps.uncheckedNodeIds.pop()) {
    if (status.nodes.isCompleted(nodeId)) deleteBlockedStep(state, nodeId);
    const request = blockedSteps.requests.get(nodeId)?.request;
    if (request) return void effects.push({ kind: 'checkStep', nodeId, request, isDrainExempt: status.isChunked });
  }
  blockedSteps.uncheckedNodeIds = undefined;
  // Resends every evicted request if no stored one is still blocked, and otherwise as many as can be stored.
  let freeBytes = blockedSteps.requests.size === 0 ? Infinity : MAX_TOTAL_BYTES - blockedSteps.totalBytes;
  for (const [nodeId, bytes] of blockedSteps.evictedBytes) {
    if (status.nodes.isCompleted(nodeId)) deleteBlockedStep(state, nodeId);
    else if (freeBytes > 0) {
      freeBytes -= bytes;
      resendRequest(context, nodeId);
    }
  }
  if (hasBlockedSteps(state)) setTimer(context, 'blockedSteps', nowMs + CHECK_INTERVAL_MS);
}
