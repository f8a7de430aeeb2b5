import { isDeepStrictEqual } from 'node:util';
import { hasStatusCode, type Query, type Watch } from '../../api/cluster.ts';
import type { CronWorkflow, CronWorkflowSpec, Workflow } from '../../api/index.ts';
import { applyMergePatch } from '../../api/json/merge-patch.ts';
import { CRON_WORKFLOWS, WORKFLOWS } from '../../api/resources.ts';
import {
  canDeleteWorkflow,
  getIdentity,
  getWorkflowByUid,
  type Identity,
  type WorkflowObserver,
} from '../../api/workflow.ts';
import type { ControllerServices } from '../shared/services.ts';
import { WorkQueue } from '../shared/work-queue.ts';
import { type ChildWorkflow, findCronUid, listExcessChildren, summarizeChild } from './child-workflows.ts';
import { CronReconciler } from './reconciler.ts';

const MAX_CONCURRENT_RECONCILES = 16;
const CONFLICT_RETRY_DELAY_MS = 1000;

interface CronEntry {
  rawCron: CronWorkflow;
  /** The last spec whose validation result was persisted. */
  validatedSpec?: CronWorkflowSpec;
}

/** Schedules CronWorkflows on every replica, without leader election: all state is on the objects. */
export class CronController implements WorkflowObserver {
  /** Rejects with a UserError if CronWorkflows cannot be listed. */
  readonly synced: Promise<void>;
  /** Both maps are keyed by CronWorkflow UID. Either watch may report a UID first. */
  private readonly crons = new Map<string, CronEntry>();
  private readonly childrenByCronUid = new Map<string, Map<string, ChildWorkflow>>();
  private readonly cronUidsByChild = new Map<string, string>();
  private readonly startedMs = Date.now();
  private readonly queue: WorkQueue;
  private readonly watch: Watch;
  private readonly services: ControllerServices;

  /** `query` selects the CronWorkflows of this instance. */
  constructor(services: ControllerServices, query: Query) {
    this.services = services;
    const log = services.log.child({ task: 'cron' });
    this.queue = new WorkQueue((uid) => this.processCron(uid), MAX_CONCURRENT_RECONCILES, log);
    this.watch = services.cluster.watch(CRON_WORKFLOWS, query, {
      onChange: (cron: CronWorkflow): void => this.onCronChanged(cron),
      onRemove: ({ uid }: Identity): void => this.onCronRemoved(uid),
    });
    this.synced = this.watch.synced;
  }

  onWorkflowChanged(workflow: Workflow): void {
    const cronUid = findCronUid(workflow);
    const child = summarizeChild(workflow);
    const { uid } = child.identity;
    if (this.cronUidsByChild.get(uid) !== cronUid) this.onWorkflowRemoved(child.identity);
    if (cronUid === undefined) return;
    const children = this.childrenByCronUid.getOrInsert(cronUid, new Map());
    if (isDeepStrictEqual(children.get(uid), child)) return;
    children.set(uid, child);
    this.cronUidsByChild.set(uid, cronUid);
    this.queue.add(cronUid);
  }

  onWorkflowRemoved({ uid }: Identity): void {
    const cronUid = this.cronUidsByChild.get(uid);
    if (cronUid === undefined) return;
    this.cronUidsByChild.delete(uid);
    const child = this.childrenByCronUid.get(cronUid)?.get(uid);
    if (child) child.isDeleted = true;
    this.queue.add(cronUid);
  }

  stop(): Promise<void> {
    this.watch.stop();
    return this.queue.stop();
  }

  private onCronChanged(rawCron: CronWorkflow): void {
    const { uid } = getIdentity(rawCron);
    const entry = this.crons.get(uid);
    if (entry?.rawCron.metadata.resourceVersion === rawCron.metadata.resourceVersion) return;
    this.crons.getOrInsert(uid, { rawCron }).rawCron = rawCron;
    this.queue.add(uid);
  }

  private onCronRemoved(uid: string): void {
    this.crons.delete(uid);
    this.queue.add(uid);
  }

  private async processCron(uid: string): Promise<void> {
    const entry = this.crons.get(uid);
    const children = this.childrenByCronUid.get(uid) ?? new Map<string, ChildWorkflow>();
    const deletedChildren = [...children].filter(([, child]) => child.isDeleted);
    try {
      if (entry) await this.reconcileCron(entry, children);
    } catch (error) {
      if (!entry || !hasStatusCode(error, 404, 409)) throw error;
      this.queue.addAfter(uid, CONFLICT_RETRY_DELAY_MS);
      return this.refreshCron(getIdentity(entry.rawCron));
    }
    for (const [childUid, child] of deletedChildren) if (children.get(childUid) === child) children.delete(childUid);
    if (this.childrenByCronUid.get(uid)?.size === 0) this.childrenByCronUid.delete(uid);
  }

  private async refreshCron(identity: Identity): Promise<void> {
    const latestCron = await this.services.cluster.get(CRON_WORKFLOWS, identity);
    if (latestCron?.metadata.uid !== identity.uid) this.onCronRemoved(identity.uid);
    // A CronWorkflow that no longer matches the instance query is not added again.
    else if (this.crons.has(identity.uid)) this.onCronChanged(latestCron);
  }

  private async reconcileCron(entry: CronEntry, children: ReadonlyMap<string, ChildWorkflow>): Promise<void> {
    const { rawCron } = entry;
    const identity = getIdentity(rawCron);
    const reconciler = new CronReconciler(this.services, rawCron, { nowMs: Date.now(), startedMs: this.startedMs });
    await reconciler.syncActiveWorkflows(children);
    await reconciler.reconcileSchedule(!isDeepStrictEqual(rawCron.spec, entry.validatedSpec));
    const patch = reconciler.buildPatch();
    if (patch) {
      const metadata = await this.services.cluster.patch(CRON_WORKFLOWS, identity, patch);
      reconciler.recordMetrics();
      if (entry.rawCron === rawCron) entry.rawCron = { ...(applyMergePatch(rawCron, patch) as CronWorkflow), metadata };
    }
    entry.validatedSpec = rawCron.spec;
    this.queue.add(identity.uid, reconciler.requeueAtMs);
    if (!reconciler.isMalformed) await this.applyHistoryLimits(reconciler.desiredCron, children);
  }

  private async applyHistoryLimits(cron: CronWorkflow, children: ReadonlyMap<string, ChildWorkflow>): Promise<void> {
    const { cluster, getConfig } = this.services;
    const activeUids = new Set(cron.status?.active?.map(({ uid }) => uid));
    for (const { identity } of listExcessChildren(cron, [...children.values()])) {
      const workflow = activeUids.has(identity.uid) ? undefined : await getWorkflowByUid(cluster, identity);
      if (workflow && canDeleteWorkflow(workflow, getConfig())) await cluster.delete(WORKFLOWS, identity, identity);
    }
  }
}
