// Determines whether a worker has started a step's callee. The step workflow's history does not record that.
import type { Client, DescribeWorkflowExecutionResponse } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import { type Callee, describeCallee, type TemporalStepReport } from '../../api/temporal-step.ts';
import { ACTIVITY_TASK_QUEUE, describeTaskQueue, WORKFLOW_TASK_QUEUE } from '../client/task-queue.ts';
import { readFailureMessage } from './outcome.ts';

/** A workflow's start, and its first task's scheduling. */
const UNSTARTED_HISTORY_LENGTH = 2;
/** Those, and the start and failure of that task. Its retries add no events. */
const FAILED_START_HISTORY_LENGTH = 4;

export interface StepProgress extends TemporalStepReport {
  /** No worker has started the callee, and none polls its task queue. */
  isUnserved?: boolean;
  /** The step workflow is open and awaits nothing, as when a worker's cache is ahead of a restored database. */
  isStalled?: boolean;
}

function describeExecution(client: Client, workflowId: string): Promise<DescribeWorkflowExecutionResponse> {
  const { namespace } = client.options;
  return client.workflowService.describeWorkflowExecution({ namespace, execution: { workflowId } });
}

async function listPollers(client: Client, taskQueue: string, type: number): Promise<string[]> {
  return (await describeTaskQueue(client, taskQueue, type)).pollers.map(({ identity }) => identity ?? '');
}

async function buildQueuedProgress(client: Client, taskQueue: string, type: number): Promise<StepProgress> {
  const isUnserved = (await listPollers(client, taskQueue, type)).length === 0;
  const queue = `task queue ${taskQueue} in the Temporal namespace ${client.options.namespace}`;
  const tasks = type === ACTIVITY_TASK_QUEUE ? 'activities' : 'workflows';
  const message = isUnserved ? `no worker polls ${queue}: it has no poller for ${tasks}` : `queued on ${queue}`;
  return { phase: 'Pending', message, isUnserved };
}

async function readChildProgress(client: Client, workflowId: string, codec?: PayloadCodec): Promise<StepProgress> {
  const { workflowExecutionInfo: info, pendingWorkflowTask } = await describeExecution(client, workflowId);
  const historyLength = Number(info?.historyLength);
  const isFirstRun = info?.firstRunId === info?.execution?.runId;
  if (isFirstRun && historyLength <= UNSTARTED_HISTORY_LENGTH)
    return buildQueuedProgress(client, info?.taskQueue ?? '', WORKFLOW_TASK_QUEUE);
  if ((pendingWorkflowTask?.attempt ?? 0) <= 1) return { phase: 'Running', message: `Temporal workflow ${workflowId}` };
  const request = { namespace: client.options.namespace, execution: { workflowId }, maximumPageSize: 2 };
  const { history } = await client.workflowService.getWorkflowExecutionHistoryReverse(request);
  const failure = history?.events?.map((event) => event.workflowTaskFailedEventAttributes?.failure).find(Boolean);
  const cause = failure ? `: ${await readFailureMessage(failure, codec)}` : '';
  const phase = isFirstRun && historyLength <= FAILED_START_HISTORY_LENGTH ? 'Pending' : 'Running';
  return { phase, message: `the workflow task of ${workflowId} keeps failing${cause}` };
}

/** Returns undefined before the callee is scheduled, and after it has closed. */
export async function readProgress(
  client: Client,
  stepId: string,
  callee: Callee,
  codec?: PayloadCodec,
): Promise<StepProgress | undefined> {
  const description = await describeExecution(client, stepId);
  const { pendingChildren, pendingActivities, pendingNexusOperations, pendingWorkflowTask } = description;
  const [child, activity, operation] = [pendingChildren?.[0], pendingActivities?.[0], pendingNexusOperations?.[0]];
  const awaitsNothing = !child && !activity && !operation && !pendingWorkflowTask;
  if (awaitsNothing && !description.workflowExecutionInfo?.closeTime) return { phase: 'Pending', isStalled: true };
  if (child?.runId) return readChildProgress(client, child.workflowId ?? '', codec);
  if (activity && callee.kind === 'activity') {
    if (!activity.lastStartedTime) return buildQueuedProgress(client, callee.taskQueue, ACTIVITY_TASK_QUEUE);
    const worker = activity.lastWorkerIdentity ?? '';
    const isPolling = (await listPollers(client, callee.taskQueue, ACTIVITY_TASK_QUEUE)).includes(worker);
    const hint = isPolling ? '' : ', which has stopped polling: it is at capacity or has exited';
    return { phase: 'Running', message: `activity ${callee.name} on the worker ${worker}${hint}` };
  }
  if (!operation) return undefined;
  if (operation.operationToken) return { phase: 'Running', message: describeCallee(callee) };
  const { lastAttemptFailure: failure, blockedReason } = operation;
  const cause = blockedReason || (failure && (await readFailureMessage(failure, codec)));
  const message = `waiting for a worker to start the ${describeCallee(callee)}`;
  return { phase: 'Pending', message: cause ? `${message}; Temporal retries after: ${cause}` : message };
}
