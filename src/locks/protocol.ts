// The messages between the controllers and the lock manager workflow. It accepts updates and no signals, so every
// message is acknowledged, and a client that can only signal cannot change its state. Histories store these keys.
import type { LockRequest } from './table.ts';

/** The `node` of a workflow's request for a parallelism slot. It is not a valid node ID. */
export const PARALLELISM_HOLDER_ID = '#turn';
/** The number of requests that is guaranteed to fit in the continue-as-new payload. */
export const MAX_LOCK_REQUESTS = 25_000;

/** Also the lock manager's task queue. On `taskQueue` it would wait for slots held by workflows that wait for it. */
export function getLockManagerId(taskQueue: string): string {
  return `${taskQueue}-locks`;
}

/** Where a limit is configured. Without `namespace`, `parallelism` applies to the whole controller. */
export type LimitSource =
  | { kind: 'mutex' }
  | { kind: 'configMap'; namespace: string; name: string; key: string }
  | { kind: 'parallelism'; namespace?: string };

export interface LockLimit {
  lock: string;
  size: number;
  source: LimitSource;
}

export type LockRef = Omit<LockLimit, 'size'>;
export type LimitResult = LockLimit | (LockRef & { error: string });

export interface LockMessage {
  /** The Temporal workflow ID. */
  run: string;
  /** Each holder is released once its `pods` have terminated. */
  releases?: { node: string; pods: string[] }[];
  /** The workflow has completed: all of its locks are released once `pods` have terminated. */
  end?: { pods: string[] };
  /** Lock requests. */
  claims?: Omit<LockRequest, 'run'>[];
  limits?: LockLimit[];
  /** The workflow's session reads the response, so an immediate grant needs no signal. */
  isFromRun?: boolean;
}

export interface WorkflowLockState {
  /** The node IDs of the holders, and the number of waiters. */
  held: string[];
  waiting: number;
  /** Some of the message's requests were rejected because of `MAX_LOCK_REQUESTS`. */
  isFull?: boolean;
  /** Requests that were removed to break a deadlock. A request that is resent is evaluated again. */
  rejected?: RejectedRequest[];
  /** The lock manager's version after this update. */
  version?: number;
}

export interface RejectedRequest {
  node: string;
  message: string;
}

export interface LockSnapshot {
  runs: [workflowId: string, lockState: WorkflowLockState][];
  /** The limits of the locks that have waiters. */
  limits: LockLimit[];
}

/** Released locks whose holder still has running pods. In the lock table, `id` replaces the workflow ID. */
export interface PendingRelease {
  id: string;
  namespace: string;
  pods: string[];
}

/** `claims` are lock requests, `drains` are pending releases, and `toWake` are the workflows to signal. */
export interface LockManagerCheckpoint {
  claims: LockRequest[];
  limits: LockLimit[];
  drains: PendingRelease[];
  /** The number of pending releases created so far. */
  drainsBegun: number;
  toWake: string[];
  version?: number;
}

export interface HolderWithPods {
  /** The holder's granted request. */
  claim: LockRequest;
  pods: string[];
}

export interface RecoveredLocks {
  held: LockRequest[];
  /** Holders that no Workflow object records any more, and whose pods are still running. */
  pendingReleases?: HolderWithPods[];
  /** Two or more workflows are waiting. */
  hasRivals: boolean;
  /** The stored version, read before the objects. */
  version?: number;
}

export interface LockActivities {
  /** Reads the holders from the Workflow objects, and signals the waiters to resend their requests. */
  recoverLocks(): Promise<RecoveredLocks>;
  /** Returns, for each pending release, the number of leading `pods` that have terminated. */
  countEndedPods(releases: PendingRelease[]): Promise<number[]>;
}

/** A parallelism slot counts against two limits, either of which may be unset. */
export function getParallelismLocks(namespace: string): LockRef[] {
  return [
    { lock: 'parallelism', source: { kind: 'parallelism' } },
    { lock: `parallelism ${namespace}`, source: { kind: 'parallelism', namespace } },
  ];
}
