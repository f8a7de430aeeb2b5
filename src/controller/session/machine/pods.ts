// Tracks the pods of running steps, and converts their changes to engine events.
import type { PodReport } from '../../../api/attempt.ts';
import type { Pod } from '../../../api/index.ts';
import { ANNOTATION } from '../../../api/labels.ts';
import { MEBIBYTE } from '../../../api/limits/budget.ts';
import { POD_DELETED_MESSAGE } from '../../../api/status/node-messages.ts';
import { isTerminalPhase } from '../../../api/status/node-phase.ts';
import { bufferEvent } from './events.ts';
import { awaitEffect, setTimer } from './lifecycle.ts';
import { setMarker } from './pod-markers.ts';
import type { SessionInput } from './protocol.ts';
import type { SessionContext } from './state.ts';

const READ_RETRY_MS = 1000;
const MAX_CONCURRENT_READS = 8;
/** Above this, outputs stay in the cluster until the engine takes events and charges them to its budget. */
export const MAX_BUFFERED_BYTES = 8 * MEBIBYTE;
/** A report that starts nothing, such as that a pod is running, is delayed this long to be batched with others. */
export const MAX_BATCH_DELAY_MS = 400;
const LOST_REPORT: PodReport = { phase: 'Error', message: POD_DELETED_MESSAGE, lost: true };
const INITIAL_REPORT_JSON = JSON.stringify({ phase: 'Pending' });

export function trackStep(context: SessionContext, nodeId: string, podName: string, uid?: string, pod?: Pod): void {
  context.state.pods.steps.set(podName, { nodeId, uid, lastReportJson: INITIAL_REPORT_JSON });
  if (pod) handlePodChange(context, pod, false);
}

/** For a pod that was created earlier. If it no longer exists, the attempt is lost: it is never created again. */
export function attachStep(context: SessionContext, nodeId: string, podName: string): void {
  setMarker(context, nodeId, true);
  awaitEffect(context, { kind: 'attachStep', nodeId, podName });
}

export function handleStepAttached(
  context: SessionContext,
  { nodeId, podName, pod, cachedPod }: Extract<SessionInput, { kind: 'stepAttached' }>,
): void {
  if (!pod) return bufferEvent(context, { kind: 'pod', node: nodeId, report: LOST_REPORT });
  const { pods } = context.state;
  pods.steps.set(podName, { nodeId, uid: pod.metadata.uid, pod, lastReportJson: INITIAL_REPORT_JSON });
  pods.unreadPodNames.add(podName);
  if (cachedPod) handlePodChange(context, cachedPod, false);
}

export function stopStep({ state, effects }: SessionContext, podName: string): void {
  const step = state.pods.steps.get(podName);
  if (step) step.isStopPending = !step.isObserved;
  if (!step?.isStopPending) effects.push({ kind: 'stopStep', podName });
}

export function handlePodChange(context: SessionContext, pod: Pod, isDeleted: boolean): void {
  const { pods, status } = context.state;
  const { name = '', uid, annotations } = pod.metadata;
  const nodeId = annotations?.[ANNOTATION.nodeId] ?? '';
  if (status.nodes.isResultDurable(nodeId)) pods.releasableNodeIds.add(nodeId);
  const step = pods.steps.get(name);
  if (!step || step.uid !== uid) return;
  Object.assign(step, { pod, isDeleted, isObserved: true });
  pods.unreadPodNames.add(name);
  if (step.isStopPending) stopStep(context, name);
}

/** A report can include large outputs, so reads are limited by count and by the size of the event buffer. */
export function readReports({ state: { pods, buffer }, effects }: SessionContext): void {
  for (const podName of pods.unreadPodNames) {
    if (pods.activeReadCount >= MAX_CONCURRENT_READS || buffer.bytes > MAX_BUFFERED_BYTES) return;
    pods.unreadPodNames.delete(podName);
    const pod = pods.steps.get(podName)?.pod;
    if (!pod) continue;
    pods.activeReadCount++;
    effects.push({ kind: 'readReport', pod });
  }
}

export function handleReport(context: SessionContext, pod: Pod, report: PodReport, batchDelayMs: number): void {
  const { pods } = context.state;
  const { name = '', uid } = pod.metadata;
  const step = pods.steps.get(name);
  const isCompleted = isTerminalPhase(report.phase);
  pods.activeReadCount--;
  if (!step || step.uid !== uid || (step.pod !== pod && !isCompleted)) return;
  if (isCompleted || step.isDeleted) {
    pods.steps.delete(name);
    const delayMs = pods.steps.size > 0 ? Math.min(batchDelayMs, MAX_BATCH_DELAY_MS) : 0;
    const finalReport = isCompleted ? report : LOST_REPORT;
    return bufferEvent(context, { kind: 'pod', node: step.nodeId, report: finalReport }, delayMs);
  }
  const reportJson = JSON.stringify(report);
  if (reportJson === step.lastReportJson) return;
  step.lastReportJson = reportJson;
  bufferEvent(context, { kind: 'pod', node: step.nodeId, report }, report.daemonIp ? 0 : MAX_BATCH_DELAY_MS);
}

export function handleReportFailure(context: SessionContext, { metadata: { name = '' } }: Pod, error: unknown): void {
  const { pods, timers } = context.state;
  pods.activeReadCount--;
  pods.failedPodNames.add(name);
  context.effects.push({ kind: 'logWarning', text: "cannot read the pod's outputs; retrying", error, podName: name });
  if (!timers.has('reportRetry')) setTimer(context, 'reportRetry', context.nowMs + READ_RETRY_MS);
}
