// The wire format between the controller and the executor.
import type { Artifact, ArtifactLocation, Outputs, Template } from '../api/index.ts';

export const INIT_CONTAINER = 'init';
/** Runs `finish-inputs.sh` in the step's image, as the step's user. */
export const INPUTS_CONTAINER = 'init-inputs';
export const WAIT_CONTAINER = 'wait';
export const MAIN_CONTAINER = 'main';

/** Argo's exit code for a command that cannot be executed, and for an executor error. */
export const EXECUTOR_EXIT_CODE = 64;

/** Set in a local run's executor containers: the file for WorkflowTaskResults, and the directory for artifacts. */
export const TASK_RESULT_FILE_VARIABLE = 'TIPHYS_TASK_RESULT_FILE';
export const LOCAL_STORE_VARIABLE = 'TIPHYS_LOCAL_STORE';

/** In `wait`: the base64 of a script's source, which `install-shim.sh` writes to the staging volume. */
export const SCRIPT_VARIABLE = 'TIPHYS_SCRIPT';

/** Identifies the WorkflowTaskResult that the executor writes. */
export interface ReportAddress {
  namespace: string;
  nodeId: string;
  labels: Record<string, string>;
  /** The largest termination message that the kubelet will not truncate. */
  messageLimitBytes: number;
}

/** The default location of output artifacts. `takesLogs` is Argo's `archiveLogs`. */
export interface ArchiveConfig {
  /** The template's `archiveLocation`. */
  location?: ArtifactLocation;
  repository?: ArtifactLocation;
  takesLogs: boolean;
}

export interface ArtifactInput {
  /** Has a complete location. */
  source: Artifact;
  destination: string;
  /** Set if the input is mounted from the input volume, and not written to a user volume. */
  mount?: InputMount;
}

export interface InputMount {
  /** In the user's container. */
  path: string;
  /** The subdirectory of INPUT_DATA_DIR that contains the input at `path`. */
  tree: string;
  /** The input is mounted only if it exists. */
  isConditional?: true;
  /** Ancestors of `path`, outermost first. The first that the step's image lacks is mounted too, to be writable. */
  ancestors?: string[];
}

/** The task of the `init` container. */
export interface PrepareTask {
  kind: 'prepare';
  installsShim: boolean;
  /** File contents by file name under STAGING_DIR. */
  files: Record<string, string>;
  artifacts: ArtifactInput[];
  /** Set if `init-inputs` runs next. With `copiesInputs`, it copies the inputs so that the step's user owns them. */
  finish?: { copiesInputs: boolean };
  messageLimitBytes?: number;
}

/** The task of the `wait` container. */
export interface CollectTask {
  kind: 'collect';
  address: ReportAddress;
  /** `main`, or the members of a container set. */
  mainContainers: string[];
  /** The paths that the shim copies from `main`. Each copy is named by its index in this list. */
  paths: { path: string; onVolume: boolean }[];
  outputs: Outputs;
  capturesResult: boolean;
  archive: ArchiveConfig;
}

/** The task of the `main` container in a resource, data, http or plugin step. */
export interface TemplateTask {
  kind: 'template';
  address: ReportAddress;
  template: Template;
  archive: ArchiveConfig;
  plugins?: PluginAddress[];
}

export interface PluginAddress {
  container: string;
  port: number;
}

/** The task of an artifact GC pod. */
export interface DeleteTask {
  kind: 'delete';
  artifacts: Artifact[];
  /** Completes the artifacts that have only a key. */
  repository?: ArtifactLocation;
}

export type ExecutorTask = PrepareTask | CollectTask | TemplateTask | DeleteTask;

/** The termination message of the executor's container. */
export interface TaskOutcome {
  /** Set if the task failed. */
  failure?: { phase: 'Failed' | 'Error'; message: string };
  outputs?: Outputs;
  progress?: string;
  /** `UID:GID` of the `main` container. Set only for a step with output artifacts, since another may load them. */
  mainUser?: string;
  /** The message of a template that succeeded. */
  message?: string;
  /** After a failed `DeleteTask`: one character per artifact, `1` if it was deleted and otherwise `0`. */
  deleted?: string;
  /** The outputs did not fit here, and are in the node's WorkflowTaskResult. */
  inTaskResult?: true;
}

const TASK_VARIABLE_PREFIX = 'TIPHYS_TASK_';
/** Linux limits a variable to 128 KiB, and a character is at most four bytes. */
const TASK_CHUNK_PATTERN = /.{1,30000}/gsu;

/** The kubelet expands `$(NAME)` and `$$` in commands and variables. */
export function escapeEnvExpansion(text: string): string {
  return text.replaceAll('$', () => '$$');
}

/** Splits the task's JSON across numbered variables. The controller offloads a large task to `TASK_PARTS_DIR`. */
export function encodeTaskEnvVars(task: ExecutorTask): { name: string; value: string }[] {
  const chunks = JSON.stringify(task).match(TASK_CHUNK_PATTERN) ?? [];
  return chunks.map((chunk, index) => ({ name: TASK_VARIABLE_PREFIX + index, value: escapeEnvExpansion(chunk) }));
}

export function isTaskVariable({ name }: { name: string }): boolean {
  return name.startsWith(TASK_VARIABLE_PREFIX) && /^\d+$/.test(name.slice(TASK_VARIABLE_PREFIX.length));
}

/** Returns undefined if there are no task variables. Deletes them, so that child processes do not inherit them. */
export function readTaskFromEnv(environment: Record<string, string | undefined>): ExecutorTask | undefined {
  let json = '';
  for (let index = 0; TASK_VARIABLE_PREFIX + index in environment; index++) {
    json += environment[TASK_VARIABLE_PREFIX + index];
    delete environment[TASK_VARIABLE_PREFIX + index];
  }
  return json ? JSON.parse(json) : undefined;
}

/** Returns true if `text` is self-reported progress: `N/M`, with N at most M. */
export function isProgress(text: string | undefined): text is string {
  const [, completedCount, totalCount] = /^(\d{1,15})\/(\d{1,15})$/.exec(text ?? '') ?? [];
  return Number(totalCount) > 0 && Number(completedCount) <= Number(totalCount);
}
