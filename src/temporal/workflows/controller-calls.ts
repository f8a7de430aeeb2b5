// Calls the controller through local activities, which take milliseconds and whose inputs are not recorded.
// Their results are durable only once the workflow task completes, so every effect must be idempotent.
import { ApplicationFailure, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import type { WorkflowRef } from '../../api/workflow.ts';
import { computeDigest, getMemoryClaim, type Snapshot } from '../../engine/index.ts';
import {
  type ActivityInput,
  type ActivityResult,
  type AdmittedWorkflow,
  addNodePage,
  type Checkpoint,
  LOCAL_RETRY_THRESHOLD_MS,
  type LoopActivity,
  type NodePage,
  type SessionActivities,
  SUMMARY_PREFIX,
} from '../contract.ts';
import { formatActivitySummary } from '../visibility/summaries.ts';
import { continueWorkflowAsNew } from './checkpoint.ts';
import { endTask, historyActivities } from './history-budget.ts';
import { stageUpdate } from './staging.ts';

export function createActivityProxy(summary: string): SessionActivities {
  return proxyLocalActivities<SessionActivities>({
    startToCloseTimeout: '10 minutes',
    retry: { initialInterval: '500 milliseconds', maximumInterval: '10 seconds' },
    localRetryThreshold: LOCAL_RETRY_THRESHOLD_MS,
    summary: SUMMARY_PREFIX + summary,
  });
}

/** A replay fails if an activity's name differs, so changing this selection restarts running workflows. */
function selectActivity({ snapshot, finished, commands, update }: ActivityInput): LoopActivity {
  if (snapshot) return 'restoreSession';
  if (finished) return 'finalizeWorkflow';
  if (commands.length > 0) return 'executeCommands';
  return update ? 'updateStatus' : 'waitForEvents';
}

export async function callController(
  workflowRef: WorkflowRef,
  { state, token, outgoing: output }: Checkpoint,
  snapshot?: Snapshot,
): Promise<ActivityResult> {
  const { historyLength: taskId, historySize: historyBytes } = workflowInfo();
  const digest = computeDigest(output);
  const update = snapshot ? undefined : output.update;
  const usage = state.usage && { ...getMemoryClaim(state.usage), steps: state.usage.steps };
  const input = { ...output, update, snapshot, workflowRef, token, taskId, historyBytes, decisions: digest, usage };
  const activities = createActivityProxy(formatActivitySummary(state, output));
  // Only a workflow of version 0.1.0 has no `usage`. Its history has one activity name and no staged parts.
  const result = usage
    ? await activities[selectActivity(input)](await stageUpdate(activities, input))
    : await activities.exchange(input);
  // On replay, Temporal compares the order and names of local activities, but not their inputs.
  if ('decisions' in result && result.decisions !== digest) {
    const cause = `command digest ${digest} differs from recorded digest ${result.decisions}`;
    throw ApplicationFailure.nonRetryable(`nondeterministic replay: ${cause}; restarting from the Workflow status`);
  }
  return result;
}

/** Loads the engine's input from the Workflow object. Returns undefined if it has completed or was deleted. */
export async function loadWorkflow(
  workflowRef: WorkflowRef,
  isRestart?: boolean,
): Promise<AdmittedWorkflow | undefined> {
  const { load } = createActivityProxy('read and admit the Workflow');
  const result = await load(workflowRef, isRestart ?? false, workflowInfo().taskTimeoutMs);
  if (result.kind === 'over') return undefined;
  if (result.kind === 'timeoutTooShort')
    return continueWorkflowAsNew({ run: workflowRef, isRestart }, result.requiredTaskTimeoutMs);
  // The result is large, so it must not share a workflow task's 4 MB with others.
  if (result.nodePages) await endTask();
  for (const payload of result.nodePages ?? []) {
    const page = (await historyActivities.fetchPayload({ payload })) as NodePage | undefined;
    if (!page)
      throw ApplicationFailure.nonRetryable(`payload ${payload.id} has expired; restarting from the Workflow status`);
    addNodePage(result, page);
    await endTask();
  }
  return result;
}
