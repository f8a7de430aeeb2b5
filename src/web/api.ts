// The types of the HTTP API. The server and the page share nothing else.
import type { NodePhase, NodeType } from '../api/index.ts';
import type { DetailField, Explanation } from '../replay/explanation.ts';

export interface WorkflowSummary {
  /** Identifies the workflow in URLs. */
  key: string;
  name: string;
  namespace: string;
  /** The history file that the workflow was read from. */
  file?: string;
  phase: NodePhase;
  message?: string;
  progress?: string;
  startMs?: number;
  endMs?: number;
  /** True if the workflow is not completed and a controller is executing it. */
  isLive: boolean;
}

export interface SourceInfo {
  /** Names the cluster, the local runs or the history files. */
  description: string;
}

/** Small enough to poll twice a second. The page refetches a recording when its revision changes. */
export interface WorkflowRevision {
  summary: WorkflowSummary;
  currentRevision: number;
  historyRevision: number;
  /** Why the watch of the workflow ended. */
  watchError?: string;
}

/** The fields of a node that are constant over time, except that `children` can grow. */
export interface NodeInfo {
  name: string;
  label: string;
  type: NodeType;
  template?: string;
  /** `boundary` and `children` are node names. */
  boundary?: string;
  isHook?: boolean;
  children: string[];
}

export interface NodeState {
  /** A rerun creates a node with the same name and a new ID. Undefined for the workflow's state. */
  id?: string;
  phase: NodePhase;
  message?: string;
  startMs?: number;
  /** When the node was first observed running. Only available from a history. */
  runningMs?: number;
  endMs?: number;
}

/** The state from `eventIndex` onward. It is null after a retry removes the node. */
export type StateVersion = [eventIndex: number, state: NodeState | null];

export interface RecordedNode extends NodeInfo {
  versions: StateVersion[];
}

/** Every state of a workflow. The current state is represented as a recording with one event. */
export interface Recording {
  /** Indexed by event. */
  timesMs: number[];
  workflow: StateVersion[];
  nodes: RecordedNode[];
  /** For example, that the start of the history is missing. */
  warnings: string[];
}

/** The details of a node or of the workflow at one event. */
export interface NodeDetail {
  /** Undefined for a node that did not exist at that event. */
  explanation?: Explanation;
  inputs: DetailField[];
  outputs: DetailField[];
  fields: DetailField[];
}

export interface LogTail {
  lines: string[];
  /** True if earlier lines were omitted. */
  isTruncated: boolean;
  /** The names of the containers that the pod's template declares. */
  containers: string[];
}

export interface ErrorResponse {
  message: string;
}
