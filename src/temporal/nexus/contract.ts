// The interface between the Nexus service, the workflow behind each operation, and the controller.
// Histories store the activity names, and the keys and `kind` values of the inputs and results.
import type { ObjectKey } from '../../api/cluster.ts';
import type { WorkflowResult } from '../visibility/protocol.ts';

export const OPERATION_WORKFLOW_TYPE = 'nexusRun';
/** The ID of a Workflow's own Temporal workflow has its UID in this position. */
const OPERATION_ID_SUFFIX = '/nexus';

/** `name` is derived from the request ID. */
export interface RunRequest extends ObjectKey {
  workflowTemplate: string;
  parameters: Record<string, string>;
}

/** The caller receives an application failure with this `type` and `message`. */
export interface OperationFailure {
  kind: 'failed';
  type: 'RequestRejected' | 'WorkflowFailed' | 'WorkflowError' | 'WorkflowDeleted' | 'OutputsUnavailable';
  message: string;
}

export interface RunOutput extends WorkflowResult {
  name: string;
}

export type OperationOutcome = OperationFailure | { kind: 'succeeded'; output: RunOutput };

export interface NexusActivities {
  /** Creates the Workflow unless it exists. */
  submitWorkflow(request: RunRequest): Promise<OperationFailure | undefined>;
  stopWorkflow(key: ObjectKey): Promise<void>;
  /** Returns undefined while the Workflow is running. */
  readWorkflowOutcome(key: ObjectKey): Promise<OperationOutcome | undefined>;
}

/** An activity is retried after this long without a heartbeat. */
export const HEARTBEAT_TIMEOUT_MS = 10_000;

export function formatOperationId({ namespace, name }: ObjectKey): string {
  return `${namespace}/${name}${OPERATION_ID_SUFFIX}`;
}

export function parseOperationId(workflowId: string): ObjectKey | undefined {
  const [namespace = '', name = ''] = workflowId.split('/');
  return formatOperationId({ namespace, name }) === workflowId ? { namespace, name } : undefined;
}
