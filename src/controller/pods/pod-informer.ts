// Caches the pods that have the status finalizer, from one shared watch. Stops and releases them, with retries.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Cluster, Query, Watch } from '../../api/cluster.ts';
import type { Pod } from '../../api/index.ts';
import { ANNOTATION } from '../../api/labels.ts';
import { PODS } from '../../api/resources.ts';
import { getIdentity, getWorkflowByUid, type Identity, isCompleted } from '../../api/workflow.ts';
import { hasLiveContainer } from '../../pod/containers.ts';
import { getPodOwner } from '../../pod/owner.ts';
import { trimPod } from '../../pod/status/trim-pod.ts';
import { WorkQueue } from '../shared/work-queue.ts';
import { CreationBurstDetector } from './burst-detector.ts';
import { getReservedUntilMs } from './fencing.ts';
import type { PodRunner } from './pod-runner.ts';

const MAX_CONCURRENT_STOPS = 16;
/** Matches the throughput of pod creation, so that completed pods do not accumulate in memory and in etcd. */
const MAX_CONCURRENT_RELEASES = 32;
const MAX_DEFERRED_TASKS = 2;
const MAX_RELEASE_DELAY_MS = 60_000;
/** The watch may report a workflow's completion before its session, which can release pods without a GET request. */
const SWEEP_DELAY_MS = 500;

export interface PodListener {
  /** Returns false unless `owner` is known to be running. `isDeleted`: `pod` left the watch without a local release. */
  onPodChanged(owner: Identity, pod: Pod, isDeleted: boolean): boolean;
  onPodReleased(pod: Pod): void;
}

interface PodEntry {
  pod: Pod;
  owner: Identity;
  /** The earliest release time. Undefined until a release is requested. */
  releaseAtMs?: number;
}

type ProcessEntry = (entry: PodEntry) => Promise<void>;

/** True if the release unblocks the deletion of `pod`, or terminates one of its containers. */
function isReleaseUrgent(pod: Pod): boolean {
  const { deletionTimestamp, annotations } = pod.metadata;
  return Boolean(deletionTimestamp || annotations?.[ANNOTATION.podGCStrategy]) || hasLiveContainer(pod);
}

export class PodInformer {
  private readonly entriesByUid = new Map<string, PodEntry>();
  /** Keyed by owner UID, then by pod name. */
  private readonly entriesByOwner = new Map<string, Map<string, PodEntry>>();
  private readonly stopQueue: WorkQueue;
  private readonly releaseQueue: WorkQueue;
  private readonly deferredQueue: WorkQueue;
  private readonly sweepQueue: WorkQueue;
  private readonly burst = new CreationBurstDetector();
  private watch?: Watch;
  private readonly cluster: Cluster;
  private readonly listener: PodListener;

  constructor(cluster: Cluster, runner: PodRunner, listener: PodListener, log: Logger) {
    this.cluster = cluster;
    this.listener = listener;
    const createPodQueue = (processEntry: ProcessEntry, concurrency: number, queueLog: Logger): WorkQueue => {
      const processUid = async (uid: string): Promise<void> => {
        const entry = this.entriesByUid.get(uid);
        if (entry) await processEntry(entry);
      };
      return new WorkQueue(processUid, concurrency, queueLog);
    };
    const releaseAfterBurst = async ({ pod, releaseAtMs = 0 }: PodEntry): Promise<void> => {
      const isOverdue = (): boolean => Date.now() >= releaseAtMs + MAX_RELEASE_DELAY_MS;
      while (this.burst.remainingMs > 0 && !isOverdue() && !this.deferredQueue.isStopped)
        await sleep(this.burst.remainingMs);
      if (isOverdue()) this.releaseQueue.add(getIdentity(pod).uid);
      else await runner.releasePod(pod);
    };
    const stopLog = log.child({ task: 'stop a pod' });
    const releaseLog = log.child({ task: 'release a pod' });
    this.stopQueue = createPodQueue(({ pod }) => runner.stopPod(pod), MAX_CONCURRENT_STOPS, stopLog);
    this.releaseQueue = createPodQueue(({ pod }) => runner.releasePod(pod), MAX_CONCURRENT_RELEASES, releaseLog);
    this.deferredQueue = createPodQueue(releaseAfterBurst, MAX_DEFERRED_TASKS, releaseLog);
    this.sweepQueue = new WorkQueue(
      (uid) => this.sweepPods(uid),
      MAX_DEFERRED_TASKS,
      log.child({ task: 'sweep pods' }),
    );
  }

  start(query: Query): Promise<void> {
    this.watch = this.cluster.watch(PODS, query, {
      onChange: (pod: Pod): void => this.updateEntry(trimPod(pod)),
      onRemove: ({ uid }: Identity, lastPod?: Pod): void => this.removeEntry(uid, lastPod),
    });
    return this.watch.synced;
  }

  async stop(): Promise<void> {
    this.watch?.stop();
    const queues = [this.stopQueue, this.releaseQueue, this.deferredQueue, this.sweepQueue];
    await Promise.all(queues.map((queue) => queue.stop()));
  }

  findPod(ownerUid: string, podName: string): Pod | undefined {
    return this.entriesByOwner.get(ownerUid)?.get(podName)?.pod;
  }

  listOwnedPods(ownerUid: string): Pod[] {
    return Array.from(this.entriesByOwner.get(ownerUid)?.values() ?? [], ({ pod }) => pod);
  }

  listPods(): Pod[] {
    return Array.from(this.entriesByUid.values(), ({ pod }) => pod);
  }

  stopPod(pod: Pod): void {
    this.stopQueue.add(getIdentity(pod).uid);
  }

  /** Call once the pod's result is durable. */
  releasePod(pod: Pod): void {
    const { uid } = getIdentity(pod);
    const entry = this.entriesByUid.get(uid);
    if (!entry || entry.releaseAtMs) return;
    entry.releaseAtMs = Math.max(getReservedUntilMs(entry.pod), Date.now());
    // Running containers are stopped now, even though the release is delayed.
    if (entry.releaseAtMs > Date.now()) this.stopQueue.add(uid);
    (isReleaseUrgent(entry.pod) ? this.releaseQueue : this.deferredQueue).add(uid, entry.releaseAtMs);
  }

  /** Releases the pods of workflow `ownerUid` if it has completed or was deleted. */
  scheduleSweep(ownerUid: string): void {
    if (this.entriesByOwner.has(ownerUid)) this.sweepQueue.addAfter(ownerUid, SWEEP_DELAY_MS);
  }

  private updateEntry(pod: Pod): void {
    const { uid, name } = getIdentity(pod);
    const owner = getPodOwner(pod);
    // Deleting a workflow with the Orphan propagation policy removes the owner reference.
    if ((this.entriesByUid.get(uid)?.owner.uid ?? owner.uid) !== owner.uid) this.removeEntry(uid, pod);
    if (!this.entriesByUid.has(uid)) this.burst.recordCreation();
    const entry = this.entriesByUid.getOrInsert(uid, { owner, pod });
    entry.pod = pod;
    this.entriesByOwner.getOrInsertComputed(owner.uid, () => new Map()).set(name, entry);
    if (entry.releaseAtMs && pod.metadata.deletionTimestamp) this.releaseQueue.add(uid, entry.releaseAtMs);
    if (!entry.releaseAtMs && !this.listener.onPodChanged(owner, pod, false)) this.scheduleSweep(owner.uid);
  }

  private removeEntry(uid: string, lastPod: Pod | undefined): void {
    const entry = this.entriesByUid.get(uid);
    if (!entry) return;
    const siblings = this.entriesByOwner.get(entry.owner.uid);
    this.entriesByUid.delete(uid);
    siblings?.delete(getIdentity(entry.pod).name);
    if (siblings?.size === 0) this.entriesByOwner.delete(entry.owner.uid);
    const pod = lastPod ? trimPod(lastPod) : entry.pod;
    // The watch reports a release even if its response was lost, or the replica that sent it has crashed.
    if (entry.releaseAtMs || !this.listener.onPodChanged(entry.owner, pod, true)) this.listener.onPodReleased(pod);
  }

  private async sweepPods(ownerUid: string): Promise<void> {
    const entries = [...(this.entriesByOwner.get(ownerUid)?.values() ?? [])];
    const unreleasedEntries = entries.filter(({ releaseAtMs }) => !releaseAtMs);
    const owner = unreleasedEntries[0]?.owner;
    if (!owner) return;
    // The Workflow watch may lag behind the Pod watch.
    const workflow = owner.uid ? await getWorkflowByUid(this.cluster, owner) : undefined;
    if (!workflow || isCompleted(workflow)) for (const { pod } of unreleasedEntries) this.releasePod(pod);
  }
}
