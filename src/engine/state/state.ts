// The engine's state. It must survive a JSON round trip. Checkpoints store its keys, so renaming one needs a migration.

import type {
  Artifact,
  DAGTask,
  LifecycleHook,
  NodePhase,
  NodeStatus,
  Outputs,
  Parameter,
  WorkflowStatus,
} from '../../api/index.ts';
import type { BudgetLimit } from '../../api/limits/budget.ts';
import type { SharedValueRef } from '../../api/status/shared-values.ts';
import type { TemporalAttempt } from '../../api/temporal-step.ts';
import type { Lock } from '../../locks/lock.ts';
import type { RerunRequest } from '../../rerun/request.ts';
import type { TemplateLibrary, TemplateScope } from '../../spec/library.ts';
import type { AddedMetadata, Command, EngineInput, Event, RequestResult, STATE_FORMAT } from './protocol.ts';
import type { Queue } from './queue.ts';

export interface EngineState extends Omit<EngineInput, 'spec' | 'stored' | 'earlier'> {
  format: typeof STATE_FORMAT;
  library: TemplateLibrary;
  /** The fields of the workflow's status that the workflow node does not hold. */
  status: Pick<WorkflowStatus, 'outputs' | 'persistentVolumeClaims'>;
  startedAtMs?: number;
  metadata: AddedMetadata;
  parameters: Binding[];
  /** By name, since IDs collide. */
  nodes: Record<string, Node>;
  namesById: Record<string, string>;
  /** The ready queue: the names of the nodes to advance, oldest first. */
  agenda: Queue<string>;
  /** A min-heap. A timer is cancelled by removing it from `Node.timers`. */
  timers: Timer[];
  timersSet: number;
  podSlots: Slots;
  failedNodes: string[];
  lockHolders: Record<string, true>;
  /** How many nodes await each lock, by kind and name. */
  lockWaiters: Record<Lock['kind'], Record<string, number>>;
  randomBlocksDrawn: number;
  metricsError?: string;
  repairs: RerunState;
  /** Present if `policy.budget` is. */
  usage?: Usage;
  sharedValues?: Record<string, SharedValue>;
  /** Events that exceeded the capacity of an earlier transition. Never empty. */
  deferredEvents?: Queue<Event>;
}

/** What the workflow has charged to its budget. */
export interface Usage {
  nodes: number;
  /** The number of nodes that running loops and stages have yet to create. */
  reservedNodes: number;
  /** The number of `nodes` that were restored from a status, and that the scheduler has not reached. */
  inheritedNodes: number;
  /** Without the fixed charge for each node. */
  bytes: number;
  steps: number;
  /** Bytes of shared values that the status repeats in full. */
  repeatedBytes: number;
  /** The budget's limits, until they are extended for exit handlers. */
  ceiling: { nodes: number; bytes: number; steps: number };
  /** Set if a reservation for the current node was rejected, until the workflow is cancelled. */
  exceededLimit?: BudgetLimit;
  /** The workflow's final message, once it has exceeded its budget. */
  error?: string;
  /** True while the workflow waits for controller memory. */
  isQueued?: boolean;
}

export interface SharedValue {
  text: string;
  /** True if a node's published inputs contain it. */
  isPublished?: true;
  /** True if a node's `sharedValues` contains it. */
  isReferenced?: true;
}

interface RerunState {
  waiting: RerunRequest[];
  /** Responses by request ID. */
  answers: Record<string, string>;
  /** The outputs of skipped nodes, by node name. */
  skips: Record<string, Outputs>;
  /** By node name: how many nodes of that name have been superseded. */
  generations: Record<string, number>;
}

/** Text with tags that only the template which receives it can resolve, such as `{{pod.name}}` in an argument. */
export type DeferredTemplate = string | (string | { tag: string })[];

/** A `DeferredTemplate` whose long fragments are in `EngineState.sharedValues`. */
export type StoredText = string | (string | { tag: string } | SharedValueRef)[];

export interface Binding<Text = DeferredTemplate> {
  name: string;
  value: Text;
}

export interface Argument<Text = DeferredTemplate> {
  name: string;
  value?: Text;
  valueFrom?: Parameter['valueFrom'];
  /** The name of the output that the value references, if its node never produced it. */
  absentOutput?: string;
}

export interface CallArguments<Text = DeferredTemplate> {
  parameters: Argument<Text>[];
  artifacts: Artifact[];
}

export type Caller = Pick<DAGTask, 'template' | 'templateRef' | 'inline'>;

export interface Slots {
  used: number;
  queue: Queue<string>;
}

export interface Timer {
  atMs: number;
  /** Timers that are due together fire in the order in which they were set. */
  order: number;
  node: string;
  purpose: TimerPurpose;
}

export type TimerPurpose = 'wake' | 'deadline' | 'pendingDeadline' | 'stopGrace';

/**
 * `retired` applies to a daemon whose template has completed. `budget` exempts exit handlers; `budgetExhausted`
 * follows if they also exceed their allowance.
 */
export type CancellationReason =
  'failFast' | 'retired' | 'timeout' | 'deadline' | 'budget' | 'Stop' | 'budgetExhausted' | 'Terminate';

type WaitReason = 'answer' | 'lock' | 'slot' | 'timer' | 'pod' | 'callee' | 'resume' | 'members';

/** The relation of a node to its owner. `run` is the workflow node; `inherited` is restored and not yet reached. */
export type Role =
  'run' | 'entry' | 'stage' | 'task' | 'item' | 'attempt' | 'container' | 'hook' | 'exit' | 'inherited' | 'superseded';

/** The step or task that a node runs for. */
export interface TaskPosition {
  graph: string;
  stage: number;
  task: number;
  /** A loop's item, as JSON text. */
  item?: string;
}

export interface Node {
  /** The published status, except for `children` and `publishedName`. */
  status: NodeStatus;
  /** Set for a node that was superseded, and for its successor. */
  publishedName?: string;
  /** For a node that a rerun reuses: the name of the innermost ancestor whose totals still include it. */
  countedBy?: string;
  children: string[];
  /** True if the node is in the status. A node that waits for a slot is not yet, and a loop in steps never is. */
  shown: boolean;
  role: Role;
  owner?: string;
  /** The owned nodes that are not fulfilled, and the running daemons. */
  members?: Record<string, true>;
  /** Cleared for an item once it is fulfilled. */
  site?: TaskPosition;
  /** The number of enclosing template calls. */
  depth: number;
  call?: Call;
  /** The node's own state machine. */
  work: NodeState;
  /** Absent only while the node is in the ready queue, and once it has completed. */
  awaits?: WaitReason;
  scheduled?: true;
  answer?: RequestResult;
  /** The number of consecutive transient errors of the current request. */
  postponements?: number;
  timers?: Partial<Record<TimerPurpose, number>>;
  slots?: { pod?: true; graph?: true };
  /** `wanted` lists the requested locks. */
  locks?: { wanted: Lock[]; held: boolean };
  /** A client's edit of a restored Suspend node that the scheduler has not reached yet. */
  pendingEdit?: NodeStatus;
  /** Set once the node is cancelled. */
  halt?: CancellationReason;
  inExitHandler?: true;
  hooksRunning?: number;
  /** True once the node is fulfilled: its owner was notified that it completed, or is a ready daemon. */
  settled?: true;
  /** True if the node was discarded before it was added to the status, so it never ran. */
  dropped?: true;
  /** True if the node completed with Error because of an invalid spec or a rejected request, not a failed pod. */
  faulted?: true;
  /** For a failed steps or DAG node: the name of the task whose failure failed it first. */
  failedTask?: string;
  /** True if the cluster deleted or evicted its pod. */
  lost?: true;
  /** Its part of `Usage.reservedNodes`. */
  reservedNodes?: number;
  /** Its part of `Usage.bytes` that is refunded when it completes. */
  temporaryBytes?: number;
}

export interface Call {
  caller: Caller;
  scope: TemplateScope;
  arguments: CallArguments<StoredText>;
  /** Set once every input parameter has its value. */
  inputs?: Binding<StoredText>[];
  attempt?: { number: number; previous?: string };
}

export type NodeState =
  | WorkflowNodeState
  | { kind: 'task' }
  | HookState
  | LoopState
  | StartingState
  | RetryState
  | PodState
  | TemporalStepState
  | { kind: 'suspend'; resumesAtMs?: number }
  | GraphState
  | { kind: 'memoizing'; outputs?: Outputs }
  /** Another node controls this node, or it has completed. */
  | { kind: 'none' };

export const PASSIVE_STATE: NodeState = { kind: 'none' };

export interface WorkflowNodeState {
  kind: 'run';
  next: 'parameters' | 'locks' | 'provision' | 'exitHandler' | 'verdict' | 'dispose';
  /** The error of a hook that could not start. */
  fault?: string;
  verdict?: NodeResult;
}

export interface HookState {
  kind: 'hook';
  hook: LifecycleHook;
  subject: string;
  /** The error from evaluating `hook.expression`. */
  mistake?: string;
}

export interface LoopState {
  kind: 'loop';
  items: Items;
  started: number;
  /** The number of created items that are not fulfilled. */
  unsettled: number;
  /** The number of created items that are not yet in the status. */
  waiting: number;
  /** True if cancellation prevented some items from starting. */
  incomplete?: true;
}

/** `first` is decimal text if it is above 2^53. */
export type Items = { list: string[] } | { first: number | string; count: number; step: 1 | -1; format?: string };

export interface StartingState {
  kind: 'starting';
  next: 'inputs' | 'locks' | 'cache' | 'body';
}

export interface RetryState {
  kind: 'retry';
  attempts: number;
  /** True once the last attempt has been assessed, and the next one must start. */
  due: boolean;
  deadlineMs?: number;
}

export interface PodState {
  kind: 'pod';
  podName: string;
  launched: boolean;
  /** The UID of the previous pod with this name, which failed before it started. */
  replaces?: string;
  stopping: boolean;
}

export interface TemporalStepState {
  kind: 'temporal';
  attempt: TemporalAttempt;
  isStarted: boolean;
  isStopping: boolean;
}

export interface GraphState {
  kind: 'graph';
  stage: number;
  /** For each task of the stage, the number of unfulfilled dependencies; -1 if no target requires the task. */
  unmet: number[];
  targets: number[];
  /** The number of required tasks that are not fulfilled. */
  unsettled: number;
  /** The tasks that were fulfilled since the graph was last advanced. */
  inbox: number[];
  /** For each task, its failure phase or, if it was skipped or omitted, that of a dependency. */
  blame: Record<number, 'Failed' | 'Error'>;
  slots: Slots;
  slotLimit?: number;
  /** The error of a hook that could not start, or of a step whose fields could not be resolved. */
  fault?: string;
  /** True if cancellation prevented some tasks from starting. */
  incomplete?: true;
  /** The name of a daemon that failed before the template completed. */
  lostDaemon?: string;
  verdict?: NodeResult;
}

export interface NodeResult {
  phase: NodePhase;
  message?: string;
  outputs?: Outputs;
}

/** The state, the time and the accumulated output of one transition. */
export interface TransitionContext {
  state: EngineState;
  nowMs: number;
  commands: Command[];
  changedNodes: Set<Node>;
  edges: [string, string][];
  /** Parts of the Workflow that rarely change and may be large. */
  changedParts: Set<'metadata' | 'outputs' | 'templates' | 'locks'>;
  observer?: NodeCompletionObserver;
  /** The number of characters that the current node has rendered. Absent while no node is being metered. */
  renderedLength?: number;
}

/** For replay: called for each completed node, before its `call` and `work` are cleared. */
export type NodeCompletionObserver = (context: TransitionContext, node: Node) => void;
