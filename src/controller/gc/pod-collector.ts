// `podGC`: deletes released pods. Its state is rebuilt from the cluster after a restart.

import type { Query, Watch } from '../../api/cluster.ts';
import type { LabelSelector, Pod, Workflow } from '../../api/index.ts';
import { narrowQuery } from '../../api/instance.ts';
import { ANNOTATION, LABEL } from '../../api/labels.ts';
import { matchesSelector } from '../../api/metadata/label-selector.ts';
import { PODS } from '../../api/resources.ts';
import {
  getIdentity,
  getWorkflowByUid,
  type Identity,
  isCompleted,
  type WorkflowObserver,
} from '../../api/workflow.ts';
import { parseGoDurationMs } from '../../expr/duration.ts';
import { getPodOwner } from '../../pod/owner.ts';
import { assessPodStatus } from '../../pod/status/assess-pod.ts';
import { getEffectiveField } from '../../spec/effective-spec.ts';
import type { ControllerServices } from '../shared/services.ts';
import { WorkQueue } from '../shared/work-queue.ts';

/** Matches the throughput of pod creation. */
const MAX_CONCURRENT_DELETIONS = 32;
const MAX_CONCURRENT_LISTS = 2;
const DEFAULT_DELAY = '5s';
const RELEASED_SELECTOR = `${LABEL.completed}=true,!${LABEL.component}`;

/** The workflow-level inputs of pod GC. The strategy and the delay are in an annotation of each pod. */
interface OwnerState {
  identity: Identity;
  selector?: LabelSelector;
  hasStrategy: boolean;
  outcome?: 'success' | 'failure';
}

interface PendingDeletion {
  pod: Identity;
  owner: Identity;
  strategy: string;
  labels?: Record<string, string>;
}

function isDue(strategy: string, { outcome }: Pick<OwnerState, 'outcome'>): boolean {
  if (strategy === 'OnWorkflowSuccess') return outcome === 'success';
  if (strategy === 'OnWorkflowCompletion') return outcome !== undefined;
  return strategy === 'OnPodCompletion' || strategy === 'OnPodSuccess';
}

/** As in Argo, an invalid `delay` is replaced by `defaultDelay`. */
function parseDelayMs(delay: string | undefined, defaultDelay: string): number {
  try {
    return parseGoDurationMs(delay || defaultDelay);
  } catch {
    return parseGoDurationMs(defaultDelay);
  }
}

export class PodCollector implements WorkflowObserver {
  private readonly ownersByUid = new Map<string, OwnerState>();
  private readonly deletionsByPodUid = new Map<string, PendingDeletion>();
  private readonly deletionQueue: WorkQueue;
  private readonly listQueue: WorkQueue;
  private initialList?: Watch;
  private readonly services: ControllerServices;

  constructor(services: ControllerServices) {
    this.services = services;
    const queueLog = services.log.child({ task: 'podGC' });
    this.deletionQueue = new WorkQueue((uid) => this.deletePodIfDue(uid), MAX_CONCURRENT_DELETIONS, queueLog);
    this.listQueue = new WorkQueue((uid) => this.scanOwnedPods(uid), MAX_CONCURRENT_LISTS, queueLog);
  }

  /** Schedules the pods that an earlier process did not delete. Call after the Workflow watch has synced. */
  async scanReleasedPods(instanceQuery: Query): Promise<void> {
    // A watch delivers its initial list page by page, so the pods are never all in memory.
    const query = narrowQuery(instanceQuery, LABEL.workflow, RELEASED_SELECTOR);
    const onChange = (pod: Pod): void => this.onPodReleased(pod);
    this.initialList = this.services.cluster.watch(PODS, query, { onChange, onRemove(): void {} });
    await this.initialList.synced;
    this.initialList.stop();
  }

  async stop(): Promise<void> {
    this.initialList?.stop();
    await Promise.all([this.deletionQueue.stop(), this.listQueue.stop()]);
  }

  onWorkflowChanged(workflow: Workflow): void {
    // The spec from a `workflowTemplateRef` is stored together with the first phase.
    if (!workflow.status?.phase) return;
    const owner = this.getOwnerState(workflow);
    const { uid } = owner.identity;
    const isNewlyCompleted = owner.outcome !== undefined && owner.outcome !== this.ownersByUid.get(uid)?.outcome;
    this.ownersByUid.set(uid, owner);
    // Also finds the pods from before a retry, and those that a replica released before it crashed.
    if (isNewlyCompleted && owner.hasStrategy && this.initialList) this.listQueue.add(uid);
  }

  onWorkflowRemoved({ uid }: Identity): void {
    this.ownersByUid.delete(uid);
  }

  onPodReleased(pod: Pod): void {
    const { annotations, labels, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    const [strategy, delay] = annotations?.[ANNOTATION.podGCStrategy]?.split('/') ?? [];
    // A DELETE request that is cancelled between the API server's two writes leaves the pod with a grace period of 0.
    if (!strategy || (deletionTimestamp && deletionGracePeriodSeconds !== 0)) return;
    const owner = getPodOwner(pod);
    if (!isDue(strategy, this.ownersByUid.get(owner.uid) ?? { outcome: 'success' })) return;
    // The pod's `status.phase` can lag one second behind the termination of its containers.
    if (strategy === 'OnPodSuccess' && assessPodStatus(pod, Date.now()).report.phase !== 'Succeeded') return;
    const identity = getIdentity(pod);
    this.deletionsByPodUid.set(identity.uid, { pod: identity, owner, strategy, labels });
    const defaultDelay = this.services.getConfig().podGCDeleteDelayDuration ?? DEFAULT_DELAY;
    this.deletionQueue.addAfter(identity.uid, parseDelayMs(delay, defaultDelay));
  }

  private getOwnerState(workflow: Workflow): OwnerState {
    const defaults = this.services.getConfig().workflowDefaults?.spec;
    const { strategy, labelSelector } = getEffectiveField(workflow, 'podGC', defaults) ?? {};
    const outcome = workflow.status?.phase === 'Succeeded' ? 'success' : 'failure';
    return {
      identity: getIdentity(workflow),
      selector: labelSelector,
      hasStrategy: Boolean(strategy),
      outcome: isCompleted(workflow) ? outcome : undefined,
    };
  }

  private async scanOwnedPods(ownerUid: string): Promise<void> {
    const owner = this.ownersByUid.get(ownerUid)?.identity;
    if (!owner) return;
    const query = { namespace: owner.namespace, labelSelector: `${LABEL.workflow}=${owner.name},${RELEASED_SELECTOR}` };
    await this.services.cluster.forEach(PODS, query, (pod) => this.onPodReleased(pod));
  }

  /** Checks the workflow's state last, because it may have been retried during the delay. */
  private async deletePodIfDue(uid: string): Promise<void> {
    const deletion = this.deletionsByPodUid.get(uid);
    if (!deletion) return;
    const owner = this.ownersByUid.get(deletion.owner.uid) ?? (await this.fetchOwnerState(deletion.owner));
    if (isDue(deletion.strategy, owner) && matchesSelector(owner.selector ?? '', deletion.labels)) {
      const gracePeriodSeconds = this.services.getConfig().podGCGracePeriodSeconds;
      await this.services.cluster.delete(PODS, deletion.pod, { uid, gracePeriodSeconds });
    }
    this.deletionsByPodUid.delete(uid);
  }

  /** A deleted workflow counts as failed. */
  private async fetchOwnerState(identity: Identity): Promise<Pick<OwnerState, 'selector' | 'outcome'>> {
    const workflow = identity.uid ? await getWorkflowByUid(this.services.cluster, identity) : undefined;
    return workflow ? this.getOwnerState(workflow) : { outcome: 'failure' };
  }
}
