// The `StepExecutor` that runs each step in a dedicated pod.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../api/cluster.ts';
import { isQuotaExceeded } from '../../api/errors.ts';
import type { Pod } from '../../api/index.ts';
import { ANNOTATION } from '../../api/labels.ts';
import { PODS } from '../../api/resources.ts';
import { DRAIN_MESSAGE } from '../../api/status/node-messages.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import { getPodOwner } from '../../pod/owner.ts';
import { trimPod } from '../../pod/status/trim-pod.ts';
import type { StartResult, StepStart } from '../session/machine/protocol.ts';
import type { StepExecutor } from '../session/ports.ts';
import { toRequestResult } from '../shared/launch-failure.ts';
import { buildFence } from './fencing.ts';
import type { PodInformer } from './pod-informer.ts';
import type { PodRunner } from './pod-runner.ts';
import type { PodRateLimiter } from './rate-limiter.ts';

const PHASE_LAG_TIMEOUT_MS = 3000;
const PHASE_POLL_INTERVAL_MS = 20;

export interface PodServices {
  cluster: Cluster;
  podRunner: PodRunner;
  podInformer: PodInformer;
  rateLimiter: PodRateLimiter;
  drain: { blocksPodCreation: boolean };
}

/** A kubelet reports a short pod's containers as terminated up to a second before it updates the pod's phase. */
function isPhaseLagging({ status }: Pod): boolean {
  return status?.phase === 'Pending' && (status.containerStatuses ?? []).some(({ state }) => state?.terminated);
}

export function createPodExecutor(services: PodServices, owner: WorkflowRef): StepExecutor {
  const { cluster, podRunner, podInformer, rateLimiter, drain } = services;
  const findCachedPod = (podName: string): Pod | undefined => podInformer.findPod(owner.uid, podName);
  // During a drain, a pod that exists is still adopted.
  const isDrained = (podName: string): boolean => drain.blocksPodCreation && !findCachedPod(podName);
  return {
    findCachedPod,
    readReport: (pod) => podRunner.getPodReport(pod),
    isBlocked: async (request, isDrainExempt) =>
      (!isDrainExempt && isDrained(request.podName)) || podRunner.exceedsQuota(owner, request),
    async start({ request, isDrainExempt, confirmedAtMs, takeoverAtMs }: StepStart): Promise<StartResult> {
      if (!isDrainExempt && isDrained(request.podName))
        return { kind: 'later', message: DRAIN_MESSAGE, isWatched: true };
      const delayMs = await rateLimiter.acquireToken(owner.uid);
      if (delayMs) return { kind: 'later', message: 'resource creation rate-limit reached', afterMs: delayMs };
      const result = await podRunner.launchPod(owner, request, buildFence(confirmedAtMs, takeoverAtMs));
      if ('uid' in result) return result;
      const isBlocked = result.kind === 'waiting' && isQuotaExceeded(result.message);
      return isBlocked ? { kind: 'later', message: result.message, isWatched: true } : toRequestResult(result);
    },
    async attach(name: string): Promise<Pod | undefined> {
      const pod = findCachedPod(name) ?? (await cluster.get(PODS, { namespace: owner.namespace, name }));
      return pod && getPodOwner(pod).uid === owner.uid ? trimPod(pod) : undefined;
    },
    stop(podName: string): void {
      const pod = findCachedPod(podName);
      if (pod) podInformer.stopPod(pod);
    },
    release(nodeIds: Set<string>): string[] {
      const isReleasable = ({ metadata }: Pod): boolean => nodeIds.has(metadata.annotations?.[ANNOTATION.nodeId] ?? '');
      const pods = podInformer.listOwnedPods(owner.uid).filter(isReleasable);
      for (const pod of pods) podInformer.releasePod(pod);
      return pods.map(({ metadata }) => metadata.name ?? '');
    },
    async waitForLogs(): Promise<void> {
      const deadlineMs = Date.now() + PHASE_LAG_TIMEOUT_MS;
      while (Date.now() < deadlineMs && podInformer.listOwnedPods(owner.uid).some(isPhaseLagging))
        await sleep(PHASE_POLL_INTERVAL_MS);
    },
  };
}
