// Creates, assesses, stops and releases the pods of steps. It has no state that another replica would need.

import { LRUCache } from 'lru-cache';
import type { PodReport, PodRequest } from '../../api/attempt.ts';
import { type Cluster, hasStatusCode, isAlreadyExists, type ObjectKey } from '../../api/cluster.ts';
import { classifyError, ignoreStatusCodes, UserError } from '../../api/errors.ts';
import type { Pod } from '../../api/index.ts';
import { FINALIZER, LABEL, OVERDUE_ANNOTATION, STOPPED_ANNOTATION } from '../../api/labels.ts';
import { MAX_TIMER_MS } from '../../api/limits/maximums.ts';
import { PODS } from '../../api/resources.ts';
import type { PodOwner } from '../../pod/build/build-state.ts';
import { hasLiveContainer } from '../../pod/containers.ts';
import { assessPodStatus, type PodAssessment } from '../../pod/status/assess-pod.ts';
import { classifyLaunchFailure, type LaunchFailure } from '../shared/launch-failure.ts';
import type { Fence } from './fencing.ts';
import { PodBuilder, type PodBuilderOptions } from './pod-builder.ts';
import { fetchTaskResultOutputs } from './task-results.ts';

const OVERDUE_RETRY_MS = 5_000;
const REPORT_CACHE_OPTIONS = { max: 64, ttl: 5_000, ttlAutopurge: true };
/** Makes the kubelet terminate the pod with its grace period, and preserves its logs. */
const EXPIRED_DEADLINE_SPEC = { activeDeadlineSeconds: 1 };

export type LaunchResult = { kind: 'created' | 'adopted'; uid: string } | LaunchFailure;

function getPodKey({ metadata: { namespace = '', name = '' } }: Pod): ObjectKey {
  return { namespace, name };
}

function isReleased({ metadata }: Pod): boolean {
  return metadata.labels?.[LABEL.completed] === 'true';
}

export class PodRunner {
  private readonly cluster: Cluster;
  private readonly builder: PodBuilder;
  /** Keyed by pod UID. */
  private readonly overdueTimers = new Map<string | undefined, NodeJS.Timeout>();
  /** Keyed by pod UID. Prevents each update of a completed pod from fetching its outputs again. */
  private readonly fetchedReports = new LRUCache<string, Promise<PodReport>>(REPORT_CACHE_OPTIONS);

  constructor(options: PodBuilderOptions) {
    this.cluster = options.cluster;
    this.builder = new PodBuilder(options);
  }

  /** Makes one attempt. After a `waiting` result, the caller retries with backoff. */
  async launchPod(owner: PodOwner, request: PodRequest, fence?: Fence): Promise<LaunchResult> {
    try {
      if (request.replaces) await this.deleteReplacedPod(owner, request);
      const { pod, createDependencies } = await this.builder.buildPod(owner, request);
      await createDependencies();
      pod.metadata.annotations = { ...pod.metadata.annotations, ...fence?.annotations };
      const { uid = '' } = await this.cluster.create(PODS, pod, { sendDeadlineMs: fence?.sendDeadlineMs });
      return { kind: 'created', uid };
    } catch (error) {
      // Admission precedes the name check, so any error may hide a pod that an earlier attempt created.
      return this.adoptPod(owner, request, error).catch((failure) => this.classifyFailure(failure));
    }
  }

  /** Checks by a dry run whether a ResourceQuota would reject the pod. */
  async exceedsQuota(owner: PodOwner, request: PodRequest): Promise<boolean> {
    try {
      const { pod } = await this.builder.buildPod(owner, request);
      await this.cluster.create(PODS, pod, { dryRun: true });
      return false;
    } catch (error) {
      return classifyError(error) === 'quotaExceeded';
    }
  }

  /** @throws ClusterError if outputs that did not fit in the termination message cannot be fetched. */
  async getPodReport(pod: Pod): Promise<PodReport> {
    const assessment = assessPodStatus(pod, Date.now());
    this.setOverdueTimer(pod, assessment.expiresAtMs);
    this.builder.reportedImageUsers.recordUser(pod);
    if (!assessment.taskResult) return assessment.report;
    const uid = pod.metadata.uid ?? '';
    const cachedReport = this.fetchedReports.get(uid);
    if (cachedReport) return cachedReport;
    const report = this.mergeTaskResult(pod, assessment);
    this.fetchedReports.set(uid, report);
    report.catch(() => this.fetchedReports.delete(uid));
    return report;
  }

  /** Signals the pod's commands, and kills them after their grace period. Idempotent. */
  async stopPod(pod: Pod): Promise<void> {
    if (!hasLiveContainer(pod)) return;
    const { annotations, uid } = pod.metadata;
    const stoppedAt = annotations?.[STOPPED_ANNOTATION] ?? new Date().toISOString();
    await this.terminatePod(pod, { uid, annotations: { [STOPPED_ANNOTATION]: stoppedAt } });
  }

  /** Removes the finalizer of a pod whose result is durable, and terminates its running containers. Idempotent. */
  async releasePod(pod: Pod): Promise<void> {
    const { uid, resourceVersion, finalizers = [] } = pod.metadata;
    this.setOverdueTimer(pod, undefined);
    const otherFinalizers = finalizers.filter((finalizer) => finalizer !== FINALIZER.podStatus);
    // A merge patch replaces the whole list, so `otherFinalizers` needs the `resourceVersion` precondition.
    const finalizerPatch =
      otherFinalizers.length > 0 ? { finalizers: otherFinalizers, resourceVersion } : { finalizers: null };
    const metadata = { uid, labels: { [LABEL.completed]: 'true' }, ...finalizerPatch };
    if (await (hasLiveContainer(pod) ? this.terminatePod(pod, metadata) : this.patchPod(pod, { metadata }))) return;
    const latestPod = await this.cluster.get(PODS, getPodKey(pod));
    if (latestPod && latestPod.metadata.uid === uid) await this.releasePod(latestPod);
  }

  private async deleteReplacedPod(
    { namespace }: PodOwner,
    { podName: name, replaces: uid }: PodRequest,
  ): Promise<void> {
    const key = { namespace, name };
    const pod = await this.cluster.get(PODS, key);
    if (!pod || pod.metadata.uid !== uid) return;
    await this.releasePod(pod);
    await this.cluster.delete(PODS, key, { uid });
  }

  private classifyFailure(error: unknown): LaunchFailure {
    return classifyLaunchFailure(error, process.env.TRANSIENT_ERROR_PATTERN);
  }

  private async adoptPod(owner: PodOwner, request: PodRequest, error: unknown): Promise<LaunchResult> {
    const { podName: name, replaces: replacedUid } = request;
    // Sends no second request to an API server that is overloaded or unreachable.
    if (hasStatusCode(error, 0, 429)) return this.classifyFailure(error);
    const pod = await this.cluster.get(PODS, { namespace: owner.namespace, name });
    if (!pod && !isAlreadyExists(error)) return this.classifyFailure(error);
    const isOwned = pod?.metadata.ownerReferences?.some(({ uid }) => uid === owner.uid);
    if (pod && !isOwned) return { kind: 'waiting', message: `pod "${name}" already exists with a different owner` };
    // A pod that still has the finalizer belongs to this attempt, even if it is being deleted.
    if (!pod || pod.metadata.uid === replacedUid || (isReleased(pod) && pod.metadata.deletionTimestamp))
      return { kind: 'waiting', message: `waiting for the deletion of an earlier pod named "${name}"` };
    return { kind: 'adopted', uid: pod.metadata.uid ?? '' };
  }

  private async mergeTaskResult(pod: Pod, { report, taskResult }: PodAssessment): Promise<PodReport> {
    try {
      const outputs = await fetchTaskResultOutputs(this.cluster, pod, taskResult === 'required');
      return outputs ? { ...report, outputs: { ...outputs, ...report.outputs } } : report;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return report.phase === 'Succeeded' ? { ...report, phase: 'Error', message: error.message } : report;
    }
  }

  /** Returns false if `pod` was deleted or replaced, or if a precondition in `patch` failed. */
  private async patchPod(pod: Pod, patch: object): Promise<boolean> {
    return Boolean(await this.cluster.patch(PODS, getPodKey(pod), patch).catch(ignoreStatusCodes(404, 409)));
  }

  /** Patches `metadata` and terminates `pod`: by a deadline if scheduled and admission allows, else by deletion. */
  private async terminatePod(pod: Pod, metadata: object): Promise<boolean> {
    if (pod.spec?.nodeName) {
      const patch = { metadata, spec: EXPIRED_DEADLINE_SPEC };
      const isApplied = await this.patchPod(pod, patch).catch(ignoreStatusCodes(400, 403, 422));
      if (isApplied !== undefined) return isApplied;
    }
    const isApplied = await this.patchPod(pod, { metadata });
    if (isApplied) await this.cluster.delete(PODS, getPodKey(pod), { uid: pod.metadata.uid });
    return isApplied;
  }

  /** A pod on a dead node never changes, so an annotation at `dueMs` triggers a watch event and a new assessment. */
  private setOverdueTimer(pod: Pod, dueMs: number | undefined): void {
    const { uid } = pod.metadata;
    clearTimeout(this.overdueTimers.get(uid));
    this.overdueTimers.delete(uid);
    if (dueMs === undefined || isReleased(pod)) return;
    const annotatePod = (): void => {
      this.overdueTimers.delete(uid);
      const metadata = { uid, annotations: { [OVERDUE_ANNOTATION]: new Date().toISOString() } };
      this.patchPod(pod, { metadata }).catch(() => this.setOverdueTimer(pod, Date.now() + OVERDUE_RETRY_MS));
    };
    this.overdueTimers.set(uid, setTimeout(annotatePod, Math.min(dueMs - Date.now() + 1, MAX_TIMER_MS)).unref());
  }
}
