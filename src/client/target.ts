// A target stores workflows: a cluster, accessed with the caller's credentials, or this machine's run directories.
import { UserError } from '../api/errors.ts';
import type { Workflow } from '../api/index.ts';
import type { ClusterBackend, WorkflowHandle } from './handle.ts';

export type { WorkflowHandle };

/** The alias of the most recently created workflow. */
export const LATEST = '@latest';

export class WorkflowNotFoundError extends UserError {
  constructor(name: string, location: string) {
    super(`there is no workflow ${name === LATEST ? '' : `"${name}" `}in ${location}`);
  }
}

export interface TargetOptions {
  local?: boolean;
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  /** Selects the workflows of the controller with this `instanceID`. */
  instanceid?: string;
}

export interface WorkflowQuery {
  allNamespaces?: boolean;
  labelSelector?: string;
}

export interface ListedWorkflow {
  /** The stored object, whose nodes may be compressed or chunked. */
  workflow: Workflow;
  /** True for a local run whose process exited before the workflow completed. */
  isInterrupted: boolean;
  handle: WorkflowHandle;
}

export type Target = LocalTarget | ClusterTarget;

export interface LocalTarget extends BaseTarget {
  kind: 'local';
}

export interface ClusterTarget extends BaseTarget, ClusterBackend {
  namespace: string;
  /** Makes no request, so it suits a Workflow that was just created. */
  createHandle(workflow: Workflow): WorkflowHandle;
}

interface BaseTarget {
  /** `cluster "CONTEXT"` or `local runs`. */
  name: string;
  /** `name`, followed by the namespace if one is selected. */
  description: string;
  /** True if neither a flag nor TIPHYS_TARGET selected this target. */
  isDefault?: boolean;
  /** Newest first. */
  listWorkflows(query?: WorkflowQuery): Promise<ListedWorkflow[]>;
  /** Newest first. Cheaper than `listWorkflows`. */
  listNames(): Promise<string[]>;
  /**
   * `name` is a workflow name or `@latest`. Local runs can share a name: it opens the newest, and also accepts a UID.
   * @throws WorkflowNotFoundError
   */
  openWorkflow(name: string): Promise<WorkflowHandle>;
}
