// Checks whether a lock holder's pods still run. It queries the API server, because the informer drops released pods.
import type { Cluster, Query } from '../../api/cluster.ts';
import type { Pod } from '../../api/index.ts';
import { narrowQuery } from '../../api/instance.ts';
import { HELD_LOCKS_KEY, LABEL } from '../../api/labels.ts';
import { parseHeldLocks } from '../../api/metadata/held-locks.ts';
import { PODS } from '../../api/resources.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import type { HolderWithPods, PendingRelease } from '../../locks/protocol.ts';
import { buildHolder } from '../../locks/status.ts';
import { hasLiveContainer } from '../../pod/containers.ts';
import { getPodOwner } from '../../pod/owner.ts';
import { detectInterruption } from '../../pod/status/interruption.ts';

const MAX_PODS_PER_CHECK = 500;

/** A pod on a failed host never reports termination, so it counts as terminated once it is overdue. */
export function isPodLive(pod: Pod): boolean {
  return hasLiveContainer(pod) && Date.now() < (detectInterruption(pod)?.overdueAtMs ?? Infinity);
}

/** Includes orphaned pods, and excludes those of a later workflow with the same name. */
export async function listLivePodNames(cluster: Cluster, { namespace, name, uid }: WorkflowRef): Promise<string[]> {
  const names: string[] = [];
  await cluster.forEach(PODS, { namespace, labelSelector: `${LABEL.workflow}=${name},!${LABEL.component}` }, (pod) => {
    if (isPodLive(pod) && (getPodOwner(pod).uid || uid) === uid) names.push(pod.metadata.name ?? '');
  });
  return names;
}

/** Returns the lock holders that are recorded on live pods, each with those pods. */
export async function listHoldersOfLivePods(cluster: Cluster, query: Query): Promise<HolderWithPods[]> {
  const holders = new Map<string, HolderWithPods>();
  await cluster.forEach(PODS, narrowQuery(query, HELD_LOCKS_KEY), (pod) => {
    if (!isPodLive(pod)) return;
    const workflowRef = getPodOwner(pod);
    for (const [node, locks] of Object.entries(parseHeldLocks(pod))) {
      const holder = buildHolder(workflowRef, node, locks);
      holders.getOrInsert(`${holder.run} ${node}`, { claim: holder, pods: [] }).pods.push(pod.metadata.name ?? '');
    }
  });
  return [...holders.values()];
}

export async function countTerminatedPods(cluster: Cluster, { namespace, pods }: PendingRelease): Promise<number> {
  let count = 0;
  for (const name of pods.slice(0, MAX_PODS_PER_CHECK)) {
    const pod = await cluster.get(PODS, { namespace, name });
    if (pod && isPodLive(pod)) break;
    count++;
  }
  return count;
}
