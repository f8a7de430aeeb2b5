// Detects pod terminations with an external cause: a stop, a deadline, a deletion or a disruption.

import type { Pod, PodStatus } from '../../api/index.ts';
import { STOPPED_ANNOTATION } from '../../api/labels.ts';
import { POD_DELETED_MESSAGE } from '../../api/status/node-messages.ts';
import { getPodSpec, hasFinalPhase } from '../containers.ts';
import { DEFAULT_GRACE_SECONDS } from '../layout.ts';
import { describeReason, type StepResult } from './container-results.ts';

/** The time that a healthy kubelet needs to report a container that it killed. */
const KUBELET_LAG_MS = 5_000;

export interface Interruption {
  result: StepResult;
  /** A command that exited before this time was not affected. */
  sinceMs: number;
  /** After this time the containers are considered terminated, even if the kubelet has not reported it. */
  overdueAtMs: number;
}

function findDisruptionCondition(pod: Pod): NonNullable<PodStatus['conditions']>[number] | undefined {
  return pod.status?.conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
}

/** A kubelet may report a disrupted pod's final phase before the container terminations, which contain the outputs. */
function createPodLoss(pod: Pod, message: string): Interruption {
  const disruptedAtMs = Date.parse(findDisruptionCondition(pod)?.lastTransitionTime ?? '');
  const overdueAtMs = disruptedAtMs ? computeReportDeadlineMs(pod, disruptedAtMs) : 0;
  return { result: { phase: 'Error', message, lost: true }, sinceMs: 0, overdueAtMs };
}

function describeDisruption(pod: Pod): string | undefined {
  const condition = findDisruptionCondition(pod);
  return condition && (describeReason(condition) || 'pod disrupted');
}

function getStoppedAtMs(pod: Pod): number {
  return Date.parse(pod.metadata.annotations?.[STOPPED_ANNOTATION] ?? '') || 0;
}

/** The time by which a healthy kubelet reports the termination of containers that it began to stop at `sinceMs`. */
function computeReportDeadlineMs(pod: Pod, sinceMs: number): number {
  return sinceMs + (getPodSpec(pod).terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS) * 1000 + 2 * KUBELET_LAG_MS;
}

function detectStop(pod: Pod): Interruption | undefined {
  const stoppedAtMs = getStoppedAtMs(pod);
  if (!stoppedAtMs) return undefined;
  return {
    result: { phase: 'Failed', message: 'pod stopped' },
    // Container timestamps have a resolution of one second.
    sinceMs: stoppedAtMs - (stoppedAtMs % 1000),
    overdueAtMs: getPodSpec(pod).nodeName ? computeReportDeadlineMs(pod, stoppedAtMs) : 0,
  };
}

/** A pod-level failure from the kubelet or node controller means that the pod is lost, except for DeadlineExceeded. */
function detectHostFailure(pod: Pod): Interruption | undefined {
  const { phase, reason, message } = pod.status ?? {};
  if (phase !== 'Failed' || !(reason || message)) return undefined;
  if (reason !== 'DeadlineExceeded') return createPodLoss(pod, message ?? reason ?? '');
  const sinceMs = getActiveDeadlineMs(pod) ?? 0;
  // Stopping a pod sets a deadline that is far in the past.
  const overdueAtMs = computeReportDeadlineMs(pod, Math.max(sinceMs, getStoppedAtMs(pod)));
  return { result: { phase: 'Failed', message: message ?? reason }, sinceMs, overdueAtMs };
}

function estimateDeletionRequestMs(pod: Pod, killedAtMs: number): number {
  const { generation = 0, deletionGracePeriodSeconds = 0 } = pod.metadata;
  if (!hasFinalPhase(pod)) return killedAtMs - deletionGracePeriodSeconds * 1000;
  // Since Kubernetes 1.34, `observedGeneration` shows whether the status was written before the deletion.
  if ((pod.status?.observedGeneration ?? generation) < generation) return Number.POSITIVE_INFINITY;
  // After the kubelet kills a deleted pod it deletes it again, which overwrites the first `deletionTimestamp`.
  return killedAtMs - (deletionGracePeriodSeconds * 1000 || 2 * KUBELET_LAG_MS);
}

function detectDeletion(pod: Pod): Interruption | undefined {
  const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
  if (!deletionTimestamp) return undefined;
  const killedAtMs = Date.parse(deletionTimestamp);
  return {
    result: { phase: 'Error', message: describeDisruption(pod) ?? POD_DELETED_MESSAGE, lost: true },
    sinceMs: estimateDeletionRequestMs(pod, killedAtMs),
    overdueAtMs: deletionGracePeriodSeconds ? killedAtMs + KUBELET_LAG_MS : 0,
  };
}

/** The DisruptionTarget condition alone does not stop a pod, and may be removed again. */
function detectCompletedDisruption(pod: Pod): Interruption | undefined {
  const disruption = hasFinalPhase(pod) && describeDisruption(pod);
  return disruption ? createPodLoss(pod, disruption) : undefined;
}

/** The time at which the kubelet enforces `activeDeadlineSeconds`. */
export function getActiveDeadlineMs(pod: Pod): number | undefined {
  const { activeDeadlineSeconds } = getPodSpec(pod);
  const startTime = pod.status?.startTime;
  return activeDeadlineSeconds && startTime ? Date.parse(startTime) + activeDeadlineSeconds * 1000 : undefined;
}

export function detectInterruption(pod: Pod): Interruption | undefined {
  const detectors = [detectStop, detectHostFailure, detectDeletion, detectCompletedDisruption];
  const interruptions = detectors.flatMap((detect) => detect(pod) ?? []);
  const overdueAtMs = Math.min(...interruptions.map((interruption) => interruption.overdueAtMs));
  return interruptions[0] && { ...interruptions[0], overdueAtMs };
}
