// The lock manager's state, and the transition for each message.
import { WORKFLOW_NODE } from '../api/node-names.ts';
import { parseWorkflowId } from '../api/workflow.ts';
import { type Deadlock, findDeadlock } from './deadlock.ts';
import {
  type LockLimit,
  type LockManagerCheckpoint,
  type LockMessage,
  type LockSnapshot,
  MAX_LOCK_REQUESTS,
  PARALLELISM_HOLDER_ID,
  type PendingRelease,
  type RejectedRequest,
  type WorkflowLockState,
} from './protocol.ts';
import { type LockRequest, LockTable } from './table.ts';

/** Bounds a workflow task's duration. A victim's workflow always sends another update, which resumes the search. */
const MAX_DEADLOCKS_PER_UPDATE = 20;
const MAX_LOCKS_IN_MESSAGE = 50;

function formatDeadlock({ cycle }: Deadlock): string {
  const edges = cycle.slice(0, MAX_LOCKS_IN_MESSAGE).map(({ lock, holder: { run: workflowId, node } }) => {
    const { namespace, name } = parseWorkflowId(workflowId);
    return `${lock}, held by ${namespace}/${name}${node === WORKFLOW_NODE ? '' : `/${node}`}`;
  });
  if (cycle.length > edges.length) edges.push(`a chain of ${cycle.length - edges.length} more locks and holders`);
  return `lock deadlock: this step waits for ${edges.join(', which waits for ')}, which waits for this step`;
}

export class LockManagerState {
  readonly pendingReleases = new Map<string, PendingRelease>();
  /** The IDs of the workflows that have not been notified of a grant or rejection. */
  readonly workflowsToSignal: Set<string>;
  releaseCount: number;
  /** While true, requests are queued but not granted. */
  isPaused = false;
  /** Increases with each update that follows a change. The controllers store it in Kubernetes. */
  version: number;
  private isModified = true;
  /** Locks whose waiters may have become deadlocked. */
  private readonly uncheckedLocks = new Set<string>();
  private readonly table = new LockTable();
  private readonly limits = new Map<string, LockLimit>();

  constructor(checkpoint: Partial<LockManagerCheckpoint>) {
    for (const request of checkpoint.claims ?? []) this.addRequest(request);
    for (const limit of checkpoint.limits ?? []) this.setLimit(limit);
    for (const release of checkpoint.drains ?? []) this.pendingReleases.set(release.id, release);
    this.releaseCount = checkpoint.drainsBegun ?? 0;
    this.workflowsToSignal = new Set(checkpoint.toWake);
    this.version = checkpoint.version ?? 0;
  }

  applyMessages(messages: LockMessage[]): WorkflowLockState[] {
    const isFullByIndex = messages.map((message) => !this.applyMessage(message));
    const victims = this.grantLocks(new Set(messages.flatMap((message) => (message.isFromRun ? message.run : []))));
    return messages.map(({ run: workflowId }, index) => ({
      ...this.getLockState(workflowId),
      isFull: isFullByIndex[index] || undefined,
      rejected: victims.get(workflowId),
    }));
  }

  /** Returns the deadlock victims by workflow ID. A workflow not in `requesterIds` is signalled to resend. */
  grantLocks(requesterIds?: Set<string>): Map<string, RejectedRequest[]> {
    if (this.isPaused) return new Map();
    const victims = this.breakDeadlocks();
    for (const workflowId of [...this.table.grantRequests().map((request) => request.run), ...victims.keys()]) {
      this.isModified = true;
      if (!requesterIds?.has(workflowId)) this.workflowsToSignal.add(workflowId);
    }
    return victims;
  }

  /** The version is a timestamp, so the versions of a lost lock manager are below those of its successor. */
  advanceVersion(nowMs: number): number {
    if (this.isModified) this.version = Math.max(this.version + 1, nowMs);
    this.isModified = false;
    return this.version;
  }

  addPendingRelease(workflowId: string, holders: LockRequest[], pods: string[]): void {
    const id = `#${this.releaseCount++}`;
    this.pendingReleases.set(id, { id, namespace: parseWorkflowId(workflowId).namespace, pods });
    for (const request of holders) this.table.add({ ...request, run: id });
  }

  removeTerminatedPods(release: PendingRelease, podCount: number): void {
    release.pods.splice(0, podCount);
    if (release.pods.length > 0) return;
    this.pendingReleases.delete(release.id);
    for (const { node } of this.table.getRequests(release.id)) this.table.remove(release.id, node);
  }

  getSnapshot(): LockSnapshot {
    const ownerIds = new Set(this.table.getAllRequests().map((request) => request.run));
    const workflowIds = ownerIds.difference(this.pendingReleases);
    return { runs: Array.from(workflowIds, (id) => [id, this.getLockState(id)]), limits: this.getAwaitedLimits() };
  }

  /** Every request is sent with its limits, so only those of locks with waiters are saved. */
  toCheckpoint(): LockManagerCheckpoint {
    return {
      claims: this.table.getAllRequests(),
      limits: this.getAwaitedLimits(),
      drains: [...this.pendingReleases.values()],
      drainsBegun: this.releaseCount,
      toWake: [...this.workflowsToSignal],
      version: this.version,
    };
  }

  private addRequest(request: LockRequest): void {
    this.table.add(request);
    if (request.enclosingHolders && !request.held) for (const lock of request.locks) this.uncheckedLocks.add(lock);
  }

  private breakDeadlocks(): Map<string, RejectedRequest[]> {
    const victims = new Map<string, RejectedRequest[]>();
    for (let deadlockCount = 0; deadlockCount < MAX_DEADLOCKS_PER_UPDATE; deadlockCount++) {
      const deadlock = findDeadlock(this.table, this.uncheckedLocks);
      if (!deadlock) {
        this.uncheckedLocks.clear();
        break;
      }
      const message = formatDeadlock(deadlock);
      for (const { run: workflowId, node } of deadlock.victims) {
        this.table.remove(workflowId, node);
        victims.getOrInsert(workflowId, []).push({ node, message });
      }
    }
    return victims;
  }

  /** Returns false if a request was rejected because of `MAX_LOCK_REQUESTS`. */
  private applyMessage({ run: id, releases = [], end, claims: requests = [], limits = [] }: LockMessage): boolean {
    this.isModified ||= releases.length + requests.length > 0 || end !== undefined;
    for (const { node, pods } of releases) this.releaseLocks(id, [this.table.find(id, node) ?? []].flat(), pods);
    if (end) this.releaseLocks(id, this.table.getRequests(id), end.pods);
    for (const limit of limits) this.setLimit(limit);
    let hasCapacity = true;
    for (const request of requests) {
      const isAccepted = this.table.size < MAX_LOCK_REQUESTS || request.held || this.table.find(id, request.node);
      if (isAccepted) this.addRequest({ ...request, run: id });
      else hasCapacity = false;
    }
    return hasCapacity;
  }

  /** A pending release has its own holder ID, so that a retry of the same node queues behind its earlier pods. */
  private releaseLocks(workflowId: string, requests: LockRequest[], pods: string[]): void {
    const holders = pods.length > 0 ? requests.filter(({ held, node }) => held && node !== PARALLELISM_HOLDER_ID) : [];
    if (holders.length > 0) this.addPendingRelease(workflowId, holders, pods);
    for (const { node } of requests) this.table.remove(workflowId, node);
  }

  private setLimit(limit: LockLimit): void {
    const isChanged = limit.size !== this.table.getLimit(limit.lock);
    if (isChanged && this.table.isAwaited(limit.lock)) this.uncheckedLocks.add(limit.lock);
    this.limits.set(limit.lock, limit);
    this.table.setLimit(limit.lock, limit.size);
  }

  private getAwaitedLimits(): LockLimit[] {
    return [...this.limits.values()].filter(({ lock }) => this.table.isAwaited(lock));
  }

  private getLockState(workflowId: string): WorkflowLockState {
    const requests = this.table.getRequests(workflowId);
    const holderIds = requests.flatMap(({ held: holderIds, node }) => (holderIds ? node : []));
    return { held: holderIds, waiting: requests.length - holderIds.length };
  }
}
