// The engine's inputs and outputs. All are plain data, and reference nodes by ID. Temporal histories store their keys.

import type { PodReport, PodRequest } from '../../api/attempt.ts';
import type {
  ArtifactLocation,
  NodeStatus,
  Outputs,
  Template,
  TemplateRef,
  Workflow,
  WorkflowSpec,
  WorkflowStatus,
} from '../../api/index.ts';
import type { WorkflowBudget } from '../../api/limits/budget.ts';
import type { HeldLocks } from '../../api/metadata/held-locks.ts';
import type { TemporalAttempt, TemporalStepReport, TemporalStepRequest } from '../../api/temporal-step.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import type { Lock } from '../../locks/lock.ts';
import type { LockPriority } from '../../locks/table.ts';
import type { RerunRequest, Stub } from '../../rerun/request.ts';

/** The version of `EngineState`, which checkpoints and history files store. */
export const STATE_FORMAT = 1;

/** The fields that clients edit while a workflow runs. */
export interface MutableSpecFields extends WorkflowLimits, Pick<WorkflowSpec, 'suspend' | 'shutdown'> {
  /** The rerun requests since the workflow started or was last reset, oldest first. */
  repairs?: RerunRequest[];
}

/** The mutable fields that a WorkflowTemplate or `workflowDefaults` can also set. */
export type WorkflowLimits = Pick<WorkflowSpec, 'activeDeadlineSeconds' | 'parallelism'>;

/** An admitted workflow, with the resources that admission resolved. */
export interface EngineInput {
  workflow: WorkflowRef & {
    creationTimestamp: string;
    labels: Record<string, string>;
    annotations: Record<string, string>;
  };
  /** With its template reference and the controller's defaults merged in. */
  spec: WorkflowSpec;
  /** Referenced templates, keyed as in `status.storedTemplates`. */
  stored: Record<string, Template>;
  controls: MutableSpecFields;
  /** The values that apply once a client removes the workflow's own. */
  inheritedLimits?: WorkflowLimits;
  /** The fields that admission adds to the Workflow. They are published unchanged. */
  admitted: { metadata: AddedMetadata; storesSpec: boolean; status: StatusUpdate['status'] };
  /** The artifact repository, with tags in its key. */
  repository?: ArtifactLocation;
  /** The previous status to restore: after a retry, a memoized resubmit, or the loss of a Temporal run. */
  earlier?: Pick<WorkflowStatus, 'startedAt' | 'nodes' | 'outputs'>;
  /** The locks that are held in that status. The lock workflow has recorded them, so the holders do not wait again. */
  inheritedLocks?: HeldLocks;
  stubs?: Stub[];
  /** Secret entropy for expressions. */
  seed: string;
  policy: WorkflowPolicy;
}

export type AddedMetadata = Pick<Workflow['metadata'], 'labels' | 'annotations' | 'finalizers'>;

export interface WorkflowPolicy {
  /** True if the controller limits concurrent workflows, so this one must acquire a parallelism slot. */
  queued: boolean;
  transientErrorPattern?: string;
  /** How many times a pod that fails before it starts is recreated. */
  maxPodRestarts?: number;
  /** Absent for a workflow that started before budgets existed. It has no limits, so that its history replays. */
  budget?: WorkflowBudget;
}

/** A workflow whose state is at most this size is never queued for memory. */
export const SMALL_WORKFLOW_BYTES = 64 * 1024;

/** The size of a workflow's state, as its budget counts it. */
export interface MemoryClaim {
  /** Including the nodes that it has reserved. */
  bytes: number;
  allocatedBytes: number;
  isQueued: boolean;
}

export interface MetricSample {
  name: string;
  help: string;
  labels: Record<string, string>;
  value:
    | { kind: 'counter'; amount: number }
    | { kind: 'gauge'; amount: number; operation: 'Set' | 'Add' | 'Sub' }
    | { kind: 'histogram'; amount: number; buckets: number[] }
    /** A gauge that reports the seconds since `sinceMs`, until a later sample replaces it. */
    | { kind: 'clock'; sinceMs: number };
}

/** An idempotent request to the controller. `provision` creates the PVCs and the PDB, and `dispose` deletes them. */
export type Request =
  | { kind: 'readConfigMaps'; keys: { name: string; key: string }[] }
  | { kind: 'loadTemplates'; reference: TemplateRef }
  | { kind: 'readCache'; cache: string; key: string; maxAgeMs?: number }
  | { kind: 'writeCache'; cache: string; key: string; outputs?: Outputs }
  | { kind: 'provision'; claims: NonNullable<WorkflowSpec['volumeClaimTemplates']>; budget?: DisruptionBudget }
  | { kind: 'dispose'; claimNames: string[]; budget: boolean }
  | { kind: 'launchPod'; pod: PodRequest }
  | ({ kind: 'startTemporalStep' } & TemporalStepRequest);

type DisruptionBudget = NonNullable<WorkflowSpec['podDisruptionBudget']>;

export type RequestResult =
  | { kind: 'done' }
  /** `null` represents a key or a ConfigMap that does not exist. */
  | { kind: 'values'; values: (string | null)[] }
  | { kind: 'templates'; stored: Record<string, Template> }
  | { kind: 'cacheEntry'; hit: boolean; outputs?: Outputs }
  /** A transient error. The engine publishes `message` and resends; rarely if `isWatched`, since `askAgain` follows. */
  | { kind: 'later'; message: string; afterMs?: number; isWatched?: true }
  | { kind: 'refused'; message: string };

type LockAcquisition = { locks: Lock[]; rank: LockPriority; held?: boolean; enclosingHolders?: string[] };

export type Command =
  | { kind: 'request'; node: string; request: Request }
  /** Requests reports for an existing pod of a restored node. */
  | { kind: 'attachPod'; node: string; podName: string }
  | { kind: 'stopPod'; node: string; podName: string }
  | { kind: 'attachTemporalStep'; node: string; attempt: TemporalAttempt }
  | { kind: 'stopTemporalStep'; node: string; attempt: TemporalAttempt }
  /** Acquires `locks` atomically. The workflow requests as `WORKFLOW_NODE`, also for its parallelism slot. */
  | ({ kind: 'acquireLocks'; node: string } & LockAcquisition)
  | { kind: 'releaseLocks'; node: string }
  | { kind: 'recordMetric'; node: string; sample: MetricSample };

export type Event =
  | { kind: 'answer'; node: string; answer: RequestResult }
  /** Resends the node's postponed request, because the transient error may be resolved. */
  | { kind: 'askAgain'; node: string }
  | { kind: 'pod'; node: string; report: PodReport }
  | { kind: 'temporalStep'; node: string; report: TemporalStepReport }
  | { kind: 'locksGranted'; node: string }
  | { kind: 'locksRefused'; node: string; message: string }
  | { kind: 'controls'; controls: MutableSpecFields }
  /** A queued workflow still receives events, but starts no node until the controller has memory for it. */
  | { kind: 'memory'; isQueued: boolean }
  /** The Workflow has a newer status: a client edited the node, or its result was written just before a crash. */
  | { kind: 'recorded'; status: NodeStatus };

/** Changes to the Workflow. Each of `nodes` is complete except for its `children`, which are in `edges`. */
export interface StatusUpdate {
  metadata?: AddedMetadata;
  /** Fields to replace; `null` removes one. */
  status: { [Field in keyof WorkflowStatus]?: WorkflowStatus[Field] | null };
  nodes: NodeStatus[];
  edges: [parent: string, child: string][];
}

export interface TransitionResult {
  commands: Command[];
  update: StatusUpdate;
  /** When to run the next transition if no event arrives. */
  wakeAtMs?: number;
  finished: boolean;
}

/** The data from which a controller restores its session for a running workflow. */
export interface Snapshot {
  update: StatusUpdate;
  /** Commands that are still active, and must be executed again. */
  commands: Command[];
  controls: MutableSpecFields;
}
