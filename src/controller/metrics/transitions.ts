// Updates Argo's counters from the transitions in one status write.

import type { NodeStatus, WorkflowSpec } from '../../api/index.ts';
import { isPodDeletedMessage, parsePodRestartReason } from '../../api/status/node-messages.ts';
import { isFailurePhase, isTerminalPhase } from '../../api/status/node-phase.ts';
import { getDurationSeconds } from '../../api/status/timestamp.ts';
import type { StatusUpdate } from '../../engine/index.ts';
import { recordMetric } from '../shared/record-metric.ts';
import { parseLockUsage } from './lock-usage.ts';

const RECENTLY_STARTED_SECONDS = 10;

type Status = StatusUpdate['status'];

/** Status writes are debounced, so one write can skip Pending and Running. */
export function listEnteredPhases(oldPhase: string | null | undefined, newPhase: string | null | undefined): string[] {
  if (!newPhase || oldPhase === newPhase || isTerminalPhase(oldPhase ?? undefined)) return [];
  if (newPhase === 'Skipped' || newPhase === 'Omitted') return [newPhase];
  const skippedPhases = isTerminalPhase(newPhase) && oldPhase !== 'Running' ? ['Running'] : [];
  return [...(oldPhase || newPhase === 'Pending' ? [] : ['Pending']), ...skippedPhases, newPhase];
}

export function recordWorkflowPhase(namespace: string, spec: WorkflowSpec, phase: string, status: Status): void {
  const template = spec.workflowTemplateRef;
  recordMetric('total_count', { phase, namespace });
  if (typeof template?.name !== 'string') return;
  const labels = { name: template.name, namespace, cluster_scope: String(template.clusterScope === true) };
  recordMetric('workflowtemplate_triggered_total', { ...labels, phase });
  if (isTerminalPhase(phase)) recordMetric('workflowtemplate_runtime', labels, getDurationSeconds(status));
}

export function recordLockAcquisitions(oldStatus: Status, newStatus: Status): void {
  if (oldStatus.synchronization === newStatus.synchronization) return;
  const oldHolders = parseLockUsage(oldStatus.synchronization)?.held;
  for (const [holderKey, labels] of parseLockUsage(newStatus.synchronization)?.held ?? []) {
    if (!oldHolders?.has(holderKey)) recordMetric('locks_taken_total', labels);
  }
}

export function recordPodTransition(namespace: string, oldNode: NodeStatus | undefined, newNode: NodeStatus): void {
  if (newNode.type !== 'Pod' || newNode.memoizationStatus?.hit) return;
  const phases = listEnteredPhases(oldNode?.phase, newNode.phase);
  for (const phase of phases)
    recordMetric('pods_total_count', { phase: isFailurePhase(phase) ? 'Failed' : phase, namespace });
  const reason = findPendingReason(newNode);
  if (reason && reason !== findPendingReason(oldNode)) recordMetric('pod_pending_count', { reason, namespace });
  if (phases.includes('Error') && isPodDeletedMessage(newNode.message)) {
    const recently_started = String(getDurationSeconds(newNode) <= RECENTLY_STARTED_SECONDS);
    recordMetric('pod_missing', { node_phase: oldNode?.phase ?? 'Pending', recently_started });
  }
  const restartCount = (newNode.failedPodRestarts ?? 0) - (oldNode?.failedPodRestarts ?? 0);
  if (restartCount <= 0) return;
  // The next pod's message may already have replaced the one that contains the cause.
  const cause = parsePodRestartReason(newNode.message) ?? 'Unknown';
  const condition = /\b(Disk|Memory|PID)Pressure\b/.exec(newNode.message ?? '')?.[0] ?? '';
  recordMetric('pod_restarts_total', { reason: cause, condition, namespace }, restartCount);
}

/** Returns only Kubernetes' one-word reason, because the whole message would create one series per pod. */
function findPendingReason(node: NodeStatus | undefined): string | undefined {
  const reason = node?.phase === 'Pending' ? /^[A-Za-z]{1,64}(?=:|$)/.exec(node.message ?? '')?.[0] : undefined;
  return reason === 'PodInitializing' ? undefined : reason;
}
