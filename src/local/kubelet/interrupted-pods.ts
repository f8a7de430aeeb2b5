// A run's containers are killed when its process exits, but their pods' stored status remains Running.
import type { Cluster } from '../../api/cluster.ts';
import type { Pod } from '../../api/index.ts';
import { LABEL, STOPPED_ANNOTATION } from '../../api/labels.ts';
import { PODS } from '../../api/resources.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { assessPodStatus } from '../../pod/status/assess-pod.ts';

/** A pod that fails with a `reason` counts as lost: its node is an `Error` that every retry policy retries. */
const INTERRUPTED_STATUS = { reason: 'Interrupted', message: "the run's process exited while this step was running" };

/** Returns false for a pod that was already stopped, completed or deleted. */
export function isPodActive({ metadata: { annotations, labels, deletionTimestamp } }: Pod): boolean {
  return !annotations?.[STOPPED_ANNOTATION] && labels?.[LABEL.completed] !== 'true' && !deletionTimestamp;
}

/** `nodeName` is durable before any container starts, so a pod without it has not started. */
export async function listInterruptedPods(cluster: Cluster): Promise<Pod[]> {
  const pods = await cluster.list(PODS, {});
  return pods.filter((pod) => pod.spec?.nodeName && !isTerminalPhase(assessPodStatus(pod, Date.now()).report.phase));
}

export async function failInterruptedPod(cluster: Cluster, pod: Pod): Promise<void> {
  const { namespace = '', name = '' } = pod.metadata;
  const cause = isPodActive(pod) && INTERRUPTED_STATUS;
  const status = { phase: 'Failed', containerStatuses: null, initContainerStatuses: null, ...cause };
  await cluster.patch(PODS, { namespace, name }, { status });
}
