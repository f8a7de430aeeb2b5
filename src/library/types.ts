// The library's public types. This file has no imports, so the declarations depend on no other package.

export type Phase = 'Pending' | 'Running' | 'Succeeded' | 'Failed' | 'Error' | 'Skipped' | 'Omitted';

/** One or more manifest files or directories. */
export type Paths = string | readonly string[];

export interface Problem {
  file: string;
  line: number;
  column: number;
  severity: 'error' | 'warning';
  message: string;
}

export interface LintResult {
  /** True if there are no errors. Warnings are allowed. */
  valid: boolean;
  problems: Problem[];
}

/** A step, a task, a retry attempt or a group of them. */
export interface WorkflowNode {
  /** The node name without the workflow name prefix, such as `build.test(0:linux)`. */
  name: string;
  /** Argo's node type, such as `Pod`, `DAG` or `Retry`. */
  type: string;
  phase: Phase;
  message?: string;
  /** Parameter values by name. */
  inputs: Record<string, string>;
  outputs: Record<string, string>;
  /** The step's stdout. As in Argo, it is captured only if the workflow references it. */
  result?: string;
  exitCode?: number;
}

/** A workflow's state at one point in time. */
export interface Snapshot {
  name: string;
  phase: Phase;
  message?: string;
  nodes: WorkflowNode[];
  /** `name` is a node name or its last segment. Throws, listing the candidates, unless exactly one node matches. */
  node(name: string): WorkflowNode;
  /** The Workflow object, as `kubectl get -o json` prints it. */
  workflow: { metadata: object; spec: object; status?: object };
}

export interface RunOptions {
  parameters?: Record<string, string | number | boolean>;
  entrypoint?: string;
  /** Maps the name of a step to stub to the file with its outputs, as for `tiphys run --stub`. */
  stubs?: Record<string, string>;
  /** Defaults to the first of these that is available. */
  runtime?: 'docker' | 'podman' | 'bubblewrap';
  /** The maximum number of concurrent steps. */
  maxPods?: number;
  /** The Temporal frontend on which Temporal steps run, as `HOST:PORT`, and their default namespace. */
  temporalAddress?: string;
  temporalNamespace?: string;
  /** Kills the steps, and makes `run` reject with the signal's reason. */
  signal?: AbortSignal;
}

export interface RunResult extends Snapshot {
  /** The run directory, which contains the logs and artifacts. */
  folder: string;
  /** Returns the output of the main container of `node`. */
  logs(node: string): Promise<string>;
  /** Returns the input for `replay`. Serialized as JSON, it equals the output of `tiphys history`. */
  history(): Promise<object>;
  /** Removes the run directory. */
  delete(): Promise<void>;
}

export interface ReplayOptions {
  /** A zero-based event index, or a time. Defaults to the last event. */
  at?: number | Date;
}

export interface ReplayResult extends Snapshot {
  /** The number of events in the history. */
  events: number;
  /** For example, that this version of Tiphys made different decisions than the recorded ones. */
  warnings: string[];
}

/** The input of the operation `run` of the Nexus service `tiphys`. */
export interface NexusRunInput {
  /** The Kubernetes namespace of the template and of the Workflow. */
  namespace: string;
  /** The name of a WorkflowTemplate that has the annotation `tiphys.io/nexus: "true"`. */
  workflowTemplate: string;
  /** Parameters that the template declares. Tags in a value are not resolved. */
  parameters?: Record<string, string | number | boolean>;
}

export interface NexusRunOutput {
  /** The Workflow's name. */
  name: string;
  phase: 'Succeeded';
  /** The entrypoint's outputs and the global ones, by name. An artifact is its location, as in a Workflow's status. */
  outputs: { parameters: Record<string, string>; artifacts: Record<string, object>; result?: string };
  /** The outputs that exceed the size limit of a result, such as `parameters.report`. */
  omittedOutputs?: string[];
}

/** The `type` of the application failure of an operation that failed. */
export type NexusRunFailureType =
  'RequestRejected' | 'WorkflowFailed' | 'WorkflowError' | 'WorkflowDeleted' | 'OutputsUnavailable';
