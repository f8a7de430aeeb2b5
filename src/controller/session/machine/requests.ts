// Executes an activity's requests. No result is retained for a later activity, so a takeover loses none.
import type { RequestResult } from '../../../engine/index.ts';
import { addBlockedStep, deleteBlockedStep } from './blocked-steps.ts';
import { bufferEvent } from './events.ts';
import { awaitEffect } from './lifecycle.ts';
import { isPodCreationPersisted, setMarker } from './pod-markers.ts';
import { attachStep, trackStep } from './pods.ts';
import type { SessionInput } from './protocol.ts';
import type { Activity, SessionContext, SessionState } from './state.ts';
import { watchTemporalStep } from './temporal-steps.ts';

/** Further results are discarded, and their nodes repeat the request immediately. */
const MAX_RESULT_BYTES = 6_000_000;

export function executeRequests(context: SessionContext, activity: Activity): void {
  const { state } = context;
  const { nodes, confirmedAtMs, isChunked: isDrainExempt } = state.status;
  for (const { node: nodeId, request } of activity.commands.filter((command) => command.kind === 'request')) {
    const index = activity.results.push({ kind: 'answer', node: nodeId, answer: { kind: 'done' } }) - 1;
    if (request.kind !== 'launchPod' && request.kind !== 'startTemporalStep') {
      awaitEffect(context, { kind: 'executeRequest', index, nodeId, request });
      continue;
    }
    deleteBlockedStep(state, nodeId);
    // After a crash, the object may record a pod that Temporal's history does not. It must not be created again.
    const node = nodes.getPersistedNode(nodeId);
    if (node && nodes.isResultDurable(nodeId)) bufferEvent(context, { kind: 'recorded', status: node });
    else if (request.kind === 'startTemporalStep') {
      if (isPodCreationPersisted(state, nodeId)) watchTemporalStep(context, request.attempt);
      else awaitEffect(context, { kind: request.kind, index, request, isDrainExempt });
    } else if (isPodCreationPersisted(state, nodeId)) attachStep(context, nodeId, request.pod.podName);
    else {
      const start = { request: request.pod, isDrainExempt, confirmedAtMs, takeoverAtMs: state.takeoverAtMs };
      awaitEffect(context, { kind: 'startStep', index, nodeId, ...start });
    }
  }
}

export function handleStepStarted(
  context: SessionContext,
  { index, nodeId, request, result, cachedPod }: Extract<SessionInput, { kind: 'stepStarted' }>,
): void {
  if (!('uid' in result)) {
    if (result.kind === 'later' && result.isWatched) addBlockedStep(context, nodeId, request);
    return recordResult(context.state, index, nodeId, result);
  }
  if (result.kind === 'adopted') return attachStep(context, nodeId, request.podName);
  setMarker(context, nodeId, true);
  trackStep(context, nodeId, request.podName, result.uid, cachedPod);
}

export function recordResult({ activity }: SessionState, index: number, node: string, result: RequestResult): void {
  if (!activity) return;
  const bytes = result.kind === 'done' ? 0 : JSON.stringify(result).length;
  const hasCapacity = bytes === 0 || activity.resultBytes === 0 || activity.resultBytes + bytes <= MAX_RESULT_BYTES;
  const boundedResult: RequestResult = hasCapacity ? result : { kind: 'later', message: '', afterMs: 0 };
  if (hasCapacity) activity.resultBytes += bytes;
  activity.results[index] = { kind: 'answer', node, answer: boundedResult };
  activity.hasUrgentResult = true;
}
