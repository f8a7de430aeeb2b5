import type { PodReport } from '../../api/attempt.ts';
import type { Pod } from '../../api/index.ts';
import { findContainerStatus } from '../containers.ts';
import { MAIN_CONTAINER } from '../executor-contract.ts';
import { getMainContainerNames, type PodLayout } from '../layout.ts';
import { isShimMissing } from './container-results.ts';

/** The pod failure reasons for which Argo's `failedPodRestart` applies. */
const RESTARTABLE_REASONS = ['Evicted', 'NodeShutdown', 'NodeAffinity', 'UnexpectedAdmissionError'];

function hasContainerStarted(pod: Pod, container: string): boolean {
  const { running, terminated } = findContainerStatus(pod, container)?.state ?? {};
  // For a container that it never observed, the kubelet reports a termination with no `startedAt`.
  return Boolean(running || terminated?.startedAt);
}

/** Detects a pod that failed because of its host or the executor's image, before any main container started. */
export function detectPreStartFailure(pod: Pod, layout: PodLayout): PodReport['falseStart'] {
  const podUid = pod.metadata.uid ?? '';
  if (layout.shimByHook && isShimMissing(pod, MAIN_CONTAINER)) {
    return { reason: 'ExecutorNotStarted', podUid, isShimMissing: true };
  }
  const { phase, reason = '' } = pod.status ?? {};
  if (phase !== 'Failed' || !RESTARTABLE_REASONS.includes(reason)) return undefined;
  if (getMainContainerNames(layout).some((name) => hasContainerStarted(pod, name))) return undefined;
  return { reason, podUid };
}
