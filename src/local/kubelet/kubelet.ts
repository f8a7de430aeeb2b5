// Runs the pods that appear in the store, as a one-node cluster's scheduler and kubelet would.
import pLimit from 'p-limit';
import type { Pod } from '../../api/index.ts';
import { PODS } from '../../api/resources.ts';
import { parsePodLayout } from '../../pod/layout.ts';
import type { LocalNode } from './node.ts';
import { PodRunner } from './pod-runner.ts';

export interface KubeletOptions extends LocalNode {
  /** The maximum number of concurrent pods. Daemons are excluded, since they run until later pods complete. */
  maxPods: number;
}

export interface Kubelet {
  /** Kills every container, and resolves when all have exited. */
  stop(): Promise<void>;
}

export function startKubelet(options: KubeletOptions): Kubelet {
  const limitConcurrency = pLimit(options.maxPods);
  const activePods = new Map<string | undefined, { runner: PodRunner; completion: Promise<void> }>();

  function admitPod(pod: Pod): void {
    const { uid } = pod.metadata;
    const runner = new PodRunner(options, pod);
    const completion = (parsePodLayout(pod).daemon ? runner.run() : limitConcurrency(() => runner.run()))
      .then(() => runner.cleanUp())
      .then(() => void activePods.delete(uid), options.onInternalError);
    activePods.set(uid, { runner, completion });
  }

  function onChange(pod: Pod): void {
    const activePod = activePods.get(pod.metadata.uid);
    if (activePod) activePod.runner.update(pod);
    else if (!pod.spec?.nodeName && !pod.metadata.deletionTimestamp) admitPod(pod);
  }

  const onRemove = ({ uid }: { uid: string }): void => activePods.get(uid)?.runner.stop(0);
  const watch = options.cluster.watch(PODS, {}, { onChange, onRemove });
  return {
    async stop(): Promise<void> {
      watch.stop();
      for (const { runner } of activePods.values()) runner.interrupt();
      await Promise.all([...activePods.values()].map(({ completion }) => completion));
    },
  };
}
