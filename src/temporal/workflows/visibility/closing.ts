import { ApplicationFailure, CancelledFailure } from '@temporalio/workflow';
import type { WorkflowOutcome, WorkflowResult } from '../../visibility/protocol.ts';
import { OUTCOME_FAILURE_TYPES } from '../../visibility/protocol.ts';

/** Returns the result of a Workflow that succeeded. For any other, throws the failure that closes the Temporal run. */
export function unwrapOutcome({ result, isStopped, summary, message }: WorkflowOutcome): WorkflowResult {
  if (result.phase === 'Succeeded') return result;
  if (isStopped) throw new CancelledFailure(summary);
  const type = OUTCOME_FAILURE_TYPES[result.phase === 'Failed' ? 'Failed' : 'Error'];
  throw ApplicationFailure.nonRetryable(summary, type, { message, result });
}
