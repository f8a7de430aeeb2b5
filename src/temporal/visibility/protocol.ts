// What Temporal's clients see of a workflow, and the activities that keep it current. These names are public.
import type { Artifact, NodePhase } from '../../api/index.ts';
import type { WorkflowRef } from '../../api/workflow.ts';

/** Its result is not encrypted. */
export const STATUS_QUERY = 'status';
export const DETAILED_STATUS_QUERY = 'detailedStatus';
/** A payload with this metadata key is not encrypted. */
export const PLAINTEXT_METADATA_KEY = 'tiphys-plaintext';

/** A failure of these types has a plaintext message, and one detail: its encrypted `message` and `result`. */
export const OUTCOME_FAILURE_TYPES = { Failed: 'WorkflowFailed', Error: 'WorkflowError' };

export interface WorkflowResult {
  phase: NodePhase;
  outputs: { parameters: Record<string, string>; artifacts: Record<string, Artifact>; result?: string };
  /** The outputs that exceed the size limit of a result, such as `parameters.report`. */
  omittedOutputs?: string[];
}

export interface WorkflowOutcome {
  result: WorkflowResult;
  /** True if the Workflow was stopped, terminated or deleted. */
  isStopped: boolean;
  /** Describes a failure without user values. */
  summary: string;
  /** Describes a failure with the root cause's full name and message. */
  message: string;
}

/** The state of the Workflow object. Without `outcome`, it is incomplete. */
export interface StoredOutcome {
  outcome?: WorkflowOutcome;
  labels?: Record<string, string>;
  searchAttributeNames?: string[];
}

export interface VisibilityActivities {
  readOutcome(workflowRef: WorkflowRef): Promise<StoredOutcome>;
  /** Stops the Workflow. Returns false if the operator does not allow cancellation from Temporal. */
  handleCancellation(workflowRef: WorkflowRef): Promise<boolean>;
}
