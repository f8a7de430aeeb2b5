// Cancels the Temporal steps that no engine will cancel: those of a Workflow that was deleted, or completed without it.
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { Cluster } from '../../api/cluster.ts';
import { getErrorMessage } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { LABEL, RETRY_ID_ANNOTATION } from '../../api/labels.ts';
import { getIdentity, getWorkflowByUid, type Identity, isCompleted } from '../../api/workflow.ts';
import type { OpenStep, StepClient } from '../../temporal/steps/step-client.ts';
import { WorkQueue } from '../shared/work-queue.ts';

/** Temporal's visibility list lags, so the sweep repeats at intervals that double from the minimum. */
const [MIN_INTERVAL_MS, MAX_INTERVAL_MS] = [1000, 60_000];
const CLOSE_MARGIN_MS = 5000;
const DEADLINE_TTL_MS = 3_600_000;
const SWEEP_KEY = 'sweep';

function getRetryId({ metadata }: Workflow): string | undefined {
  return metadata.annotations?.[RETRY_ID_ANNOTATION];
}

export class OrphanCanceler {
  /** By UID: the retry ID of each incomplete workflow. */
  private readonly retryIds = new Map<string, string | undefined>();
  /** By workflow ID: when a step that was canceled must have closed. */
  private readonly cancelDeadlines = new LRUCache<string, number>({ ttl: DEADLINE_TTL_MS, ttlAutopurge: true });
  private readonly queue: WorkQueue;
  private readonly cluster: Cluster;
  private readonly client: StepClient;
  private readonly log: Logger;
  private isStarted = false;
  private intervalMs = MIN_INTERVAL_MS;

  constructor(cluster: Cluster, client: StepClient, log: Logger) {
    this.cluster = cluster;
    this.client = client;
    this.log = log;
    this.queue = new WorkQueue(() => this.sweepNamespaces(), 1, log.child({ task: 'cancel orphaned steps' }));
  }

  /** Idempotent. Until this call, nothing is sent to Temporal. */
  start(): void {
    if (this.isStarted) return;
    this.isStarted = true;
    this.scheduleSweep();
  }

  onWorkflowChanged(workflow: Workflow): void {
    const { uid } = getIdentity(workflow);
    if (!isCompleted(workflow)) this.retryIds.set(uid, getRetryId(workflow));
    else if (this.retryIds.delete(uid) && workflow.metadata.labels?.[LABEL.phase] !== 'Succeeded') this.scheduleSweep();
  }

  onWorkflowRemoved({ uid }: Identity): void {
    if (this.retryIds.delete(uid)) this.scheduleSweep();
  }

  stop(): Promise<void> {
    return this.queue.stop();
  }

  private scheduleSweep(): void {
    this.intervalMs = MIN_INTERVAL_MS;
    if (this.isStarted) this.queue.addAfter(SWEEP_KEY, MIN_INTERVAL_MS);
  }

  private async sweepNamespaces(): Promise<void> {
    for (const namespace of await this.client.listNamespaces()) {
      await this.cancelOrphans(namespace).catch((error) => {
        this.log.warn({ namespace, cause: getErrorMessage(error) }, 'cannot cancel orphaned Temporal steps; retrying');
      });
    }
    this.intervalMs = Math.min(this.intervalMs * 2, MAX_INTERVAL_MS);
    this.queue.addAfter(SWEEP_KEY, this.intervalMs);
  }

  private async cancelOrphans(namespace: string): Promise<void> {
    const isWatched = ({ owner, retryId }: OpenStep): boolean =>
      this.retryIds.has(owner.uid) && this.retryIds.get(owner.uid) === retryId;
    const candidates: OpenStep[] = [];
    for await (const step of this.client.listOpenSteps(namespace)) if (!isWatched(step)) candidates.push(step);
    for (const steps of Map.groupBy(candidates, ({ owner }) => owner.uid).values()) {
      // The watch may lag. This read follows the list, so it is at least as new as the start of each step.
      const workflow = await getWorkflowByUid(this.cluster, (steps[0] as OpenStep).owner);
      for (const step of steps) {
        if (this.queue.isStopped) return;
        if (!workflow || isCompleted(workflow) || getRetryId(workflow) !== step.retryId) await this.closeOrphan(step);
      }
    }
  }

  /** After a database restore, a worker can discard the cancellation. */
  private async closeOrphan(step: OpenStep): Promise<void> {
    const deadlineMs = this.cancelDeadlines.get(step.workflowId);
    if (deadlineMs === undefined) {
      await this.client.cancel(step);
      this.cancelDeadlines.set(step.workflowId, Date.now() + this.client.options.gracePeriodMs + CLOSE_MARGIN_MS);
    } else if (Date.now() > deadlineMs) await this.client.terminate(step, 'its Workflow has completed or was deleted');
  }
}
