import { formatWorkflowId, type WorkflowRef } from '../../api/workflow.ts';
import { getParallelismLocks, type LockMessage, PARALLELISM_HOLDER_ID } from '../../locks/protocol.ts';
import type { PodInformer } from '../pods/pod-informer.ts';
import type { LockReply, LockUpdate } from '../session/machine/protocol.ts';
import type { LockPort } from '../session/ports.ts';
import { isPodLive } from './live-pods.ts';
import type { LockReconciler } from './reconciler.ts';

export function createLockPort(reconciler: LockReconciler, workflowRef: WorkflowRef, informer: PodInformer): LockPort {
  const { limits } = reconciler;
  const workflowId = formatWorkflowId(workflowRef);
  const filterLivePods = (podNames: string[]): string[] =>
    podNames.filter((podName) => {
      const pod = informer.findPod(workflowRef.uid, podName);
      return !pod || isPodLive(pod);
    });
  return {
    hasParallelismLimit: () => limits.hasParallelismLimit(workflowRef.namespace),
    takeResyncRequest: () => reconciler.resyncRequired.delete(workflowId),
    scheduleRelease: () => reconciler.scheduleRelease(workflowRef),
    async send({ requests, releases = [], end }: LockUpdate): Promise<LockReply> {
      const lockRefs = requests.map(({ node, locks }) =>
        node === PARALLELISM_HOLDER_ID
          ? getParallelismLocks(workflowRef.namespace)
          : locks.map((lock) => limits.resolveLock(lock)),
      );
      const refsByKey = new Map(lockRefs.flat().map((lockRef) => [lockRef.lock, lockRef]));
      const results = await Promise.all(refsByKey.values().map((lockRef) => limits.readLimit(lockRef)));
      const errorsByKey = new Map(
        results.flatMap((result) => ('error' in result ? [[result.lock, result.error]] : [])),
      );
      const limitErrors = new Map<string, string>();
      const lockRequests = requests.flatMap(({ node, rank, enclosingHolders, held: isHeld }, index) => {
        const locks = (lockRefs[index] ?? []).map(({ lock }) => lock);
        const error = locks.map((lock) => errorsByKey.get(lock)).find(Boolean);
        if (error) limitErrors.set(node, error);
        return error && !isHeld ? [] : { node, ...rank, locks: locks.sort(), held: isHeld, enclosingHolders };
      });
      const message: LockMessage = end
        ? { run: workflowId, end: { pods: filterLivePods(end.pods) } }
        : {
            run: workflowId,
            releases: releases.map((release) => ({ ...release, pods: filterLivePods(release.pods) })),
            claims: lockRequests,
            limits: results.filter((result) => 'size' in result),
            isFromRun: true,
          };
      return { ...(await reconciler.sendMessage(message)), limitErrors };
    },
  };
}
