// Lists and signals the Temporal workflows behind Nexus operations.
import type { Client } from '@temporalio/client';
import { ignoreNotFound } from '../client/history-events.ts';
import { buildOpenWorkflowsQuery } from '../client/task-queue.ts';
import { POLL_SIGNAL } from '../contract.ts';
import { OPERATION_WORKFLOW_TYPE } from './contract.ts';

export async function* listOpenOperationIds(client: Client, taskQueue: string): AsyncGenerator<string> {
  const query = `WorkflowType = '${OPERATION_WORKFLOW_TYPE}' AND ${buildOpenWorkflowsQuery(taskQueue)}`;
  for await (const { workflowId } of client.workflow.list({ query })) yield workflowId;
}

/** Returns false if the operation is closed. A busy one is not signaled, so an outage does not fill its history. */
export async function signalIdleOperation(client: Client, operationId: string): Promise<boolean> {
  const handle = client.workflow.getHandle(operationId);
  const description = await handle.describe().catch(ignoreNotFound);
  if (description?.status.name !== 'RUNNING') return false;
  const { pendingWorkflowTask, pendingActivities } = description.raw;
  if (!pendingWorkflowTask && !pendingActivities?.length) await handle.signal(POLL_SIGNAL).catch(ignoreNotFound);
  return true;
}
