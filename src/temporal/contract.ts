// The interface between the Temporal workflows and the controller. Histories store the activity names, and the keys and
// `kind` values of the workflow inputs and activity results.
import type { NodeStatus } from '../api/index.ts';
import { setOwnValue } from '../api/json/values.ts';
import type { WorkflowRef } from '../api/workflow.ts';
import type {
  EngineInput,
  EngineState,
  Event,
  MemoryClaim,
  Snapshot,
  StatusUpdate,
  TransitionResult,
} from '../engine/index.ts';
import type { VisibilityActivities } from './visibility/protocol.ts';

export const RUN_WORKFLOW_TYPE = 'runWorkflow';
export const PAYLOAD_WORKFLOW_TYPE = 'storedPayload';
export const LOCK_WORKFLOW_TYPE = 'lockActor';
export const LOCK_UPDATE = 'submit';
export const LOCK_SNAPSHOT_QUERY = 'overview';
/** Has no payload, so a client that can only signal cannot make the workflow do anything new. */
export const POLL_SIGNAL = 'wake';

/** A local activity with a longer retry delay is retried by a timer, in a workflow task that any replica can take. */
export const LOCAL_RETRY_THRESHOLD_MS = 2000;

export interface WorkflowInput {
  run: WorkflowRef;
  /** The checkpoint from continue-as-new. Without it or `offer`, the Temporal run loads the Workflow object. */
  carried?: CheckpointHandle;
  /** A new workflow that was pre-admitted to save an activity. Valid only if the controller accepts its token. */
  offer?: AdmittedWorkflow;
  /** Temporal may have lost an earlier run of this workflow, whose requests can still be in flight. */
  isRestart?: boolean;
  /** The previous Temporal run received a cancellation request that the operator does not allow. */
  isCancellationRejected?: true;
}

/** A value that is stored outside the Temporal history. */
export interface ExternalPayload {
  id: string;
  /** The compressed size. */
  bytes: number;
  digest: string;
}

export interface PayloadOwner {
  workflowId: string;
  taskQueue: string;
}

/** When an activity returns this, the workflow receives the referenced value. */
export interface PayloadReference {
  externalPayload: ExternalPayload;
}

export interface NodePage {
  nodes: NodeStatus[];
}

export interface CheckpointChunk {
  text: string;
}

/** The last chunk. It follows `partsLeft` chunks in the previous run's history, and then `externalParts`. */
export interface CheckpointHandle extends CheckpointChunk {
  partsLeft: number;
  externalParts?: ExternalPayload[];
}

/** Engine output that has not been sent to the controller. */
export type PendingOutput = Omit<TransitionResult, 'update'> & Partial<Pick<TransitionResult, 'update'>>;

/** The workflow's complete state between two activities. */
export interface Checkpoint {
  state: EngineState;
  token: string;
  outgoing: PendingOutput;
}

export interface AdmittedWorkflow {
  kind: 'start';
  start: EngineInput;
  token: string;
  nowMs: number;
  /** Set if the result is large. These `NodePage`s belong in `start.earlier.nodes`. */
  nodePages?: ExternalPayload[];
  /** For a pre-admitted workflow: the search attributes that were registered when it was started. */
  searchAttributeNames?: string[];
}

export function addNodePage({ start }: AdmittedWorkflow, page: NodePage): void {
  for (const node of page.nodes) setOwnValue(start.earlier?.nodes ?? {}, node.id, node);
}

export type LoadResult =
  AdmittedWorkflow | { kind: 'over' } | { kind: 'timeoutTooShort'; requiredTaskTimeoutMs: number };

export interface StatusSize {
  nodeCount: number;
  /** The length of the nodes as JSON. Absent in histories of version 0.1.0. */
  statusBytes?: number;
}

export interface ActivityInput extends PendingOutput {
  workflowRef: WorkflowRef;
  /** From the previous result. It proves that the controller's session matches the workflow's state. */
  token: string;
  /** Attached after a result of kind `unknown`. */
  snapshot?: Snapshot;
  /** Identifies the workflow task. The results of earlier tasks are durable in Temporal's history. */
  taskId: number;
  historyBytes?: number;
  /** The digest of the engine's output. The result repeats it, so that a replay can detect nondeterminism. */
  decisions: number;
  /** Absent for a workflow that has no budget. `steps` is its evaluation work so far. */
  usage?: MemoryClaim & { steps: number };
  /** The number of `UpdatePart`s that precede the nodes and edges of `snapshot.update` or `update`. */
  stagedPartCount?: number;
}

/** `token` is that of the activity that follows. */
export interface UpdatePart
  extends Pick<ActivityInput, 'workflowRef' | 'token'>,
    Pick<StatusUpdate, 'nodes' | 'edges'> {
  index: number;
}

interface ResultMetadata extends StatusSize {
  token: string;
  /** The digest in the activity's input. */
  decisions: number;
  nowMs: number;
}

type SessionResult =
  | ({ kind: 'events'; events: Event[]; bytes: number } & ResultMetadata)
  /** No event is imminent. The controller sends a signal when one arrives. */
  | ({ kind: 'idle' } & ResultMetadata)
  /** The controller has no session, or one that is ahead of the history. It did nothing, and needs a snapshot. */
  | { kind: 'unknown' }
  /** The Workflow object is ahead of the history, or a client has reset it. The workflow must restart from it. */
  | { kind: 'reopened' }
  /** The workflow has completed or was deleted. With `isDiscarded`, the engine's final status was not written. */
  | { kind: 'over'; isDiscarded?: true };

/** `searchAttributeNames` is absent if none is registered. */
export type ActivityResult = SessionResult & { searchAttributeNames?: string[] };

/** The port that the controller implements. */
export interface ControllerActivities {
  /** Reads and admits the Workflow object. */
  load(workflowRef: WorkflowRef, isRestart: boolean, taskTimeoutMs: number): Promise<LoadResult>;
  /** Executes a batch of commands, applies the status update, and waits for the next batch of events. */
  exchange(input: ActivityInput): Promise<ActivityResult>;
  /** Buffers a part of a large update in memory for the next activity. */
  stagePart(part: UpdatePart): Promise<void>;
}

/** The event loop calls one of these per iteration. Each has the contract of `exchange`. */
export type LoopActivity = 'restoreSession' | 'finalizeWorkflow' | 'executeCommands' | 'updateStatus' | 'waitForEvents';
export type SessionActivities = ControllerActivities &
  VisibilityActivities &
  Record<LoopActivity, ControllerActivities['exchange']>;

export interface HistoryActivities {
  /** Returns the length of a prefix of `chunk.text` that fits in one payload. */
  lengthThatFits(chunk: CheckpointChunk): Promise<number>;
  /** A regular activity that does nothing: awaiting it completes the workflow task and records its input. */
  endTask(chunk?: CheckpointChunk): Promise<void>;
  /** Returns the input of an `endTask` of an earlier Temporal run, or undefined if that history has expired. */
  partLeft(location: { workflowId: string; runId: string; index: number }): Promise<CheckpointChunk | undefined>;
  storePart(owner: PayloadOwner, chunk: CheckpointChunk): Promise<ExternalPayload>;
  /** The workflow receives the stored value, or undefined if it has expired. */
  fetchPayload(request: { payload: ExternalPayload }): Promise<unknown>;
}

/** After a failover, a replica must rebuild the state within one workflow task. Temporal allows at most 120 s. */
export function computeTaskTimeoutMs({ nodeCount, statusBytes = 0 }: StatusSize): number {
  const size = Math.max(nodeCount, statusBytes / 1000);
  return size <= 10_000 ? 10_000 : size <= 40_000 ? 40_000 : 120_000;
}

/** Marks a summary for Temporal's UI. Summaries are not encrypted, so they must contain no user values. */
export const SUMMARY_PREFIX = 'Tiphys: ';
