// Lock management outside the sessions: releases the locks of completed workflows, sends changed limits to the lock
// manager, and reconciles its state with the Workflow objects.
import type { Query } from '../../api/cluster.ts';
import { getErrorMessage } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { narrowQuery } from '../../api/instance.ts';
import { LABEL } from '../../api/labels.ts';
import type { HeldLocks } from '../../api/metadata/held-locks.ts';
import { WORKFLOW_NODE } from '../../api/node-names.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import {
  formatWorkflowId,
  getIdentity,
  getWorkflowByUid,
  isCompleted,
  parseWorkflowId,
  type WorkflowObserver,
  type WorkflowRef,
} from '../../api/workflow.ts';
import { isStatusInSync } from '../../locks/diff.ts';
import {
  getLockManagerId,
  getParallelismLocks,
  type LockActivities,
  type LockMessage,
  PARALLELISM_HOLDER_ID,
  type RecoveredLocks,
  type WorkflowLockState,
} from '../../locks/protocol.ts';
import { buildHolder, type LockStatus, parseLockStatus } from '../../locks/status.ts';
import type { LockRequest } from '../../locks/table.ts';
import { LockClient, type StoredLockVersion } from '../../temporal/client/lock-client.ts';
import type { RunningWorker, TemporalConnection } from '../../temporal/worker/connection.ts';
import { WorkQueue } from '../shared/work-queue.ts';
import { type LimitOptions, LockLimits } from './limits.ts';
import { countTerminatedPods, listHoldersOfLivePods, listLivePodNames } from './live-pods.ts';
import { readLockVersion } from './version-store.ts';

const RECONCILE_INTERVAL_MS = 15_000;
const MAX_CONCURRENT_RELEASES = 8;
/** The workflow ID of a message that only sets limits. */
const NO_WORKFLOW_ID = '';

export interface LockReconcilerOptions extends LimitOptions {
  temporal: TemporalConnection;
  taskQueue: string;
  /** Selects the workflows that this controller manages. */
  workflowQuery: Query;
  signalWorkflow(workflowRef: WorkflowRef): void;
}

export class LockReconciler implements WorkflowObserver {
  readonly limits: LockLimits;
  /** The workflows whose sessions must resync with the lock manager. All collections here use Temporal workflow IDs. */
  readonly resyncRequired = new Set<string>();
  /** One entry per incomplete workflow. */
  private readonly lockStatuses = new Map<string, LockStatus>();
  /** Workflows that started before a parallelism limit was set, and hold a slot that they did not request. */
  private readonly implicitSlotHolders = new Set<string>();
  private mismatchedIds = new Set<string>();
  private registeredLimitVersion?: number;
  private readonly client: LockClient;
  private readonly releaseQueue: WorkQueue;
  private readonly reconcileQueue: WorkQueue;
  private isSynced = false;
  private readonly options: LockReconcilerOptions;

  constructor(options: LockReconcilerOptions) {
    this.options = options;
    const { temporal, taskQueue, cluster, controllerNamespace, log } = options;
    this.limits = new LockLimits(options, () => this.reconcileQueue.add('limits'));
    const workflowId = getLockManagerId(taskQueue);
    const readVersion = (): Promise<StoredLockVersion> => readLockVersion(cluster, controllerNamespace, taskQueue);
    const activities: LockActivities = {
      recoverLocks: async () => this.recoverLocks((await readVersion()).version),
      countEndedPods: (releases) => Promise.all(releases.map((release) => countTerminatedPods(cluster, release))),
    };
    const startWorker = (): Promise<RunningWorker> => temporal.startWorker(activities, workflowId);
    this.client = new LockClient({ client: temporal.client, workflowId, readVersion, startWorker });
    const releaseLog = log.child({ task: 'free locks' });
    this.releaseQueue = new WorkQueue((id) => this.releaseLocksIfCompleted(id), MAX_CONCURRENT_RELEASES, releaseLog);
    const processKey = (key: string): Promise<void> => (key === 'limits' ? this.updateLimits() : this.reconcileLocks());
    this.reconcileQueue = new WorkQueue(processKey, 2, log.child({ task: 'look after locks' }));
  }

  /** Call once every existing workflow has been observed. */
  startReconciling(): void {
    this.isSynced = true;
    this.reconcileQueue.add('locks');
  }

  async stop(): Promise<void> {
    await Promise.all([this.releaseQueue.stop(), this.reconcileQueue.stop(), this.client.stop()]);
    this.limits.stop();
  }

  onWorkflowChanged(workflow: Workflow): void {
    const workflowRef = getIdentity(workflow);
    const id = formatWorkflowId(workflowRef);
    if (!isCompleted(workflow)) return void this.lockStatuses.set(id, parseLockStatus(workflow));
    const { synchronization, phase } = workflow.status ?? {};
    // A workflow releases its locks when it completes, unless it failed admission or a client marked it completed.
    const mayHaveSlot = phase !== 'Succeeded' && this.limits.hasParallelismLimit(workflowRef.namespace);
    const hadImplicitSlot = this.implicitSlotHolders.delete(id);
    if (this.lockStatuses.delete(id) && (synchronization || mayHaveSlot || hadImplicitSlot)) this.releaseQueue.add(id);
  }

  onWorkflowRemoved(workflowRef: WorkflowRef): void {
    const id = formatWorkflowId(workflowRef);
    const { held: heldLocks, isWaiting } = this.lockStatuses.get(id) ?? {};
    const mayHaveLocks = heldLocks?.length || isWaiting || this.limits.hasParallelismLimit(workflowRef.namespace);
    this.implicitSlotHolders.delete(id);
    if (this.lockStatuses.delete(id) && mayHaveLocks) this.releaseQueue.add(id);
  }

  /** Releases all locks of `workflowRef` if its Workflow has completed or was deleted. */
  scheduleRelease(workflowRef: WorkflowRef): void {
    this.releaseQueue.add(formatWorkflowId(workflowRef));
  }

  /** Registers the holders in the status of a restarting `workflow` with the lock manager, and returns them. */
  async restoreLocks(workflow: Workflow): Promise<HeldLocks | undefined> {
    const lockStatus = parseLockStatus(workflow);
    const holders = [...lockStatus.held, ...this.listSlotHolders(lockStatus)];
    if (holders.length === 0) return undefined;
    const id = formatWorkflowId(lockStatus.workflowRef);
    await this.sendMessage({ run: id, claims: holders });
    this.resyncRequired.add(id);
    const heldLocks = Object.fromEntries(lockStatus.held.map(({ node, locks }) => [node, locks]));
    // An empty list means that the workflow holds only its parallelism slot.
    return lockStatus.isRunning ? { [WORKFLOW_NODE]: [], ...heldLocks } : heldLocks;
  }

  async sendMessage(message: LockMessage): Promise<WorkflowLockState> {
    this.registerRunningWorkflows();
    const lockState = await this.client.send(message);
    const hasUnwatchedLimit = message.limits?.some(({ source }) => !this.limits.isWatched(source));
    if (lockState.waiting > 0 && hasUnwatchedLimit) this.reconcileQueue.add('limits');
    return lockState;
  }

  /** Running workflows count against a new parallelism limit. These messages precede any request under that limit. */
  private registerRunningWorkflows(): void {
    const version = this.limits.getParallelismVersion();
    if (version === this.registeredLimitVersion || !this.isSynced) return;
    this.registeredLimitVersion = version;
    for (const lockStatus of this.lockStatuses.values()) this.registerRunningWorkflow(lockStatus);
  }

  /** Returns one holder for a running workflow that has a parallelism limit, and otherwise none. */
  private listSlotHolders({ workflowRef, isRunning }: LockStatus): LockRequest[] {
    if (!isRunning || !this.limits.hasParallelismLimit(workflowRef.namespace)) return [];
    const locks = getParallelismLocks(workflowRef.namespace).map(({ lock }) => lock);
    return [buildHolder(workflowRef, PARALLELISM_HOLDER_ID, locks)];
  }

  private registerRunningWorkflow(lockStatus: LockStatus): void {
    for (const holder of this.listSlotHolders(lockStatus)) {
      this.implicitSlotHolders.add(holder.run);
      this.client.send({ run: holder.run, claims: [holder] }).catch((error) => {
        const fields = { ...lockStatus.workflowRef, cause: getErrorMessage(error) };
        this.options.log.warn(fields, 'cannot register the parallelism slot of a running workflow');
      });
    }
  }

  private async releaseLocksIfCompleted(id: string): Promise<void> {
    const workflowRef = parseWorkflowId(id);
    const pods = await listLivePodNames(this.options.cluster, workflowRef);
    const workflow = await getWorkflowByUid(this.options.cluster, workflowRef);
    if (!workflow || isCompleted(workflow)) await this.sendMessage({ run: id, end: { pods } });
  }

  /** If a limit has become missing or invalid, existing waiters keep its previous value. */
  private async updateLimits(): Promise<void> {
    this.registerRunningWorkflows();
    const currentLimits = (await this.client.getSnapshot())?.limits ?? [];
    this.limits.watchSources(currentLimits.map(({ source }) => source));
    const results = await Promise.all(currentLimits.map((limit) => this.limits.readLimit(limit)));
    const limits = results.flatMap((result, index) =>
      'size' in result && result.size !== currentLimits[index]?.size ? result : [],
    );
    if (limits.length > 0) await this.sendMessage({ run: NO_WORKFLOW_ID, limits });
  }

  /** Repairs the differences that a crash or the loss of the lock manager can cause. */
  private async reconcileLocks(): Promise<void> {
    this.reconcileQueue.addAfter('locks', RECONCILE_INTERVAL_MS);
    const snapshot = await this.client.getSnapshot();
    const lockStates = new Map(snapshot?.runs);
    const previousMismatchedIds = this.mismatchedIds;
    this.mismatchedIds = new Set();
    this.resyncRequired.clear();
    for (const [id, lockStatus] of this.lockStatuses) {
      const lockState = lockStates.get(id);
      if (!lockState?.held.includes(PARALLELISM_HOLDER_ID)) this.registerRunningWorkflow(lockStatus);
      if (isStatusInSync(lockStatus, lockState)) continue;
      this.mismatchedIds.add(id);
      this.resyncRequired.add(id);
      // The status lags, so most mismatches resolve without a signal.
      if (previousMismatchedIds.has(id)) this.options.signalWorkflow(lockStatus.workflowRef);
    }
    if (!snapshot) return;
    this.reconcileQueue.add('limits');
    for (const id of lockStates.keys()) if (!this.lockStatuses.has(id)) this.releaseQueue.add(id);
  }

  private async recoverLocks(version: number): Promise<RecoveredLocks> {
    const { cluster, workflowQuery, signalWorkflow } = this.options;
    const podHolders = await listHoldersOfLivePods(cluster, workflowQuery);
    const statuses: LockStatus[] = [];
    const query = narrowQuery(workflowQuery, `${LABEL.completed}=false`);
    await cluster.forEach(WORKFLOWS, query, (workflow) => statuses.push(parseLockStatus(workflow)));
    const slotHolders = statuses.flatMap((lockStatus) => this.listSlotHolders(lockStatus));
    const waiters = statuses.filter(({ isWaiting }) => isWaiting);
    for (const holder of slotHolders) this.implicitSlotHolders.add(holder.run);
    for (const { workflowRef } of waiters) signalWorkflow(workflowRef);
    const holders = statuses.flatMap(({ held: heldLocks }) => heldLocks);
    const holderIds = new Set(holders.map((holder) => `${holder.run} ${holder.node}`));
    const pendingReleases = podHolders.filter(({ claim: holder }) => !holderIds.has(`${holder.run} ${holder.node}`));
    return { held: [...holders, ...slotHolders], pendingReleases, hasRivals: waiters.length > 1, version };
  }
}
