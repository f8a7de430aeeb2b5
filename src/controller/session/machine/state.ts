import type { PodRequest } from '../../../api/attempt.ts';
import type { NodeStatus, Pod } from '../../../api/index.ts';
import type { WorkflowRef } from '../../../api/workflow.ts';
import type { AddedMetadata, Command, Event, MutableSpecFields, StatusUpdate } from '../../../engine/index.ts';
import { WaitQueues } from '../../../locks/wait-queues.ts';
import { MAX_OBJECT_BYTES } from '../../../storage/nodes/status-view.ts';
import { formatPosition, type HistoryPosition } from '../../shared/history-position.ts';
import { NodeTable } from './node-table.ts';
import type { AcquireCommand, ActivityStart, Effect, TimerName } from './protocol.ts';

/** Sequence numbers of the reads and writes of the Workflow object. */
type Sequences = Record<'read' | 'write', number>;

export interface StatusOperation {
  kind: 'read' | 'write' | 'metadata';
  /** The sequence number that is complete once the operation succeeds. */
  sequence: number;
  desired: StatusState['desired'];
  changes: NodeStatus[];
  startedAtMs: number;
  sentAtMs: number;
}

class StatusState {
  readonly nodes = new NodeTable();
  /** Replaced on each update. `position` is the history position that produced it. */
  desired: { sequence: number; fields: StatusUpdate['status']; metadata?: AddedMetadata; position?: string } = {
    sequence: 0,
    fields: {},
  };
  persistedFields: StatusUpdate['status'] = {};
  /** The version of the object that the next write is conditional on. Undefined until the object is first read. */
  object?: { resourceVersion?: string; writerId?: string; finalizers?: string[] };
  readonly requestedSequence: Sequences = { read: 0, write: 0 };
  readonly completedSequence: Sequences = { read: 0, write: 0 };
  operation?: StatusOperation;
  /** Cleared when an operation of the `kind` that failed first succeeds. */
  retry?: { kind: StatusOperation['kind']; failureCount: number; rejectionCount: number; isInvalid?: boolean };
  /** Set once the retries are exhausted: the next read sets the workflow to Error with this cause. */
  failureCause?: string;
  /** The resource versions that this session wrote or read, until the watch reports a later one. */
  readonly observedVersions = new Set<string | undefined>();
  /** The latest watch event. It may be for the write in flight, so it is evaluated after that write. */
  watchEvent?: { resourceVersion: string | undefined };
  /** The position that this session started from. The previous session can write past it until this one first writes. */
  basePosition?: HistoryPosition;
  /** When the last request was sent whose response confirmed that this session owns the workflow. */
  confirmedAtMs = 0;
  lastWriteDurationMs = 0;
  maxObjectBytes = MAX_OBJECT_BYTES;
  bytesWithoutNodes = 0;
  isChunked = false;
  isLogMissing?: boolean;
}

interface TrackedStep {
  nodeId: string;
  uid: string | undefined;
  pod?: Pod;
  /** The watch has reported the pod, so it can be stopped. */
  isObserved?: boolean;
  isStopPending?: boolean;
  isDeleted?: boolean;
  lastReportJson: string;
}

class PodState {
  /** By pod name. */
  readonly steps = new Map<string, TrackedStep>();
  /** The pods whose latest version has no report yet, and those whose report could not be read. */
  readonly unreadPodNames = new Set<string>();
  readonly failedPodNames = new Set<string>();
  activeReadCount = 0;
  /** Nodes whose pod the watch reported after their result was persisted. The next write releases those pods. */
  readonly releasableNodeIds = new Set<string>();
}

class BlockedStepState {
  /** By node ID, oldest first. */
  readonly requests = new Map<string, { request: PodRequest; bytes: number }>();
  /** By node ID: the sizes of the requests that were not stored. The engine resends them when there is capacity. */
  readonly evictedBytes = new Map<string, number>();
  totalBytes = 0;
  /** Set during a round of checks: the remaining node IDs, last first. */
  uncheckedNodeIds?: string[];
}

export interface LocalLockRequest extends AcquireCommand {
  /** Equal for all requests for the same locks. */
  queueKey: string;
  isSent: boolean;
}

class LockState {
  /** By node ID. */
  readonly requests = new Map<string, LocalLockRequest>();
  readonly holders = new Set<LocalLockRequest>();
  readonly waiters = new WaitQueues<LocalLockRequest>();
  /** The requests of the update in flight. */
  sentRequests: LocalLockRequest[] = [];
  readonly releasedNodeIds = new Set<string>();
  /** By pod name: the node names of the pods that were stopped while the workflow had lock requests. */
  readonly stoppedPods = new Map<string, string>();
  /** The lock manager may have state for this workflow. */
  isUsed = false;
  isSyncDue = false;
  hasUnpersistedGrant = false;
  lastSync = { taskId: -1, atMs: 0 };
}

export interface Activity extends ActivityStart {
  /** Includes the commands of `snapshot`. */
  commands: Command[];
  stageIndex: number;
  /** The next stage runs once no awaited effect is in flight and the status has reached `barrier`. */
  pendingEffectCount: number;
  barrier: Sequences;
  results: Event[];
  resultBytes: number;
  /** The engine can act on a result. That a pod was created can wait for the pod's first report. */
  hasUrgentResult: boolean;
}

export interface SessionOptions {
  workflowRef: WorkflowRef;
  sessionId: string;
  replicaId: string;
  position: HistoryPosition;
  mutableSpec: MutableSpecFields;
  /** Another session has served the workflow, and may still have requests in flight. */
  hasPredecessor?: boolean;
}

/** All of it can be rebuilt from an engine snapshot and the cluster. */
export class SessionState {
  readonly options: SessionOptions;
  phase: 'awaitingActivity' | 'executing' | 'polling' | 'idle' | 'closed' = 'awaitingActivity';
  closeReason?: 'over' | 'reopened' | 'unknown';
  activity?: Activity;
  activityCount = 0;
  position: HistoryPosition;
  mutableSpec: MutableSpecFields;
  takeoverAtMs?: number;
  readonly timers = new Map<TimerName, number>();
  /** Events for the next activity result. A later event replaces an earlier one with the same key. */
  readonly buffer = { events: new Map<string, Event>(), bytes: 0, dueAtMs: Infinity };
  readonly status = new StatusState();
  readonly pods = new PodState();
  /** The Temporal steps that are watched. */
  readonly temporalNodeIds = new Set<string>();
  readonly blockedSteps = new BlockedStepState();
  readonly locks = new LockState();

  constructor(options: SessionOptions) {
    this.options = options;
    this.position = options.position;
    this.mutableSpec = options.mutableSpec;
  }

  /** Identifies the last activity result. The suffix distinguishes two results at one position. */
  get token(): string {
    return `${formatPosition(this.position)}.${this.options.sessionId}${this.activityCount}`;
  }
}

export interface SessionContext {
  state: SessionState;
  nowMs: number;
  effects: Effect[];
}
