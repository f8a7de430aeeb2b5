// Queries about a Temporal task queue: its pollers, its owner and its backlog.
import type { Client } from '@temporalio/client';

export const WORKFLOW_TASK_QUEUE = 1;
export const ACTIVITY_TASK_QUEUE = 2;
/** A live worker polls at least once a minute. Temporal lists a terminated worker for five minutes. */
const POLLER_TIMEOUT_SECONDS = 130;

type QueueDescription = ReturnType<Client['workflowService']['describeTaskQueue']>;

export function describeTaskQueue({ workflowService, options }: Client, name: string, type: number): QueueDescription {
  const { namespace } = options;
  return workflowService.describeTaskQueue({ namespace, taskQueue: { name }, taskQueueType: type, reportStats: true });
}

/** Returns the identities of the processes that poll `taskQueue`, including this one. */
export async function listReplicas(client: Client, taskQueue: string): Promise<Set<string>> {
  // Temporal reports one partition only, and a worker has enough activity pollers to appear in each.
  const { pollers } = await describeTaskQueue(client, taskQueue, ACTIVITY_TASK_QUEUE);
  // The time of the latest poll approximates the server's clock.
  const pollSeconds = pollers.map(({ lastAccessTime }) => Number(lastAccessTime?.seconds));
  const minSeconds = Math.max(...pollSeconds) - POLLER_TIMEOUT_SECONDS;
  const livePollers = pollers.filter(({ lastAccessTime }) => Number(lastAccessTime?.seconds) > minSeconds);
  return new Set([client.options.identity, ...livePollers.map(({ identity }) => identity ?? '')]);
}

export async function countReplicas(client: Client, taskQueue: string): Promise<number> {
  return (await listReplicas(client, taskQueue)).size;
}

/** Returns the host names of the workers that polled recently. In Kubernetes, these are pod names. */
export async function listPollerHosts(client: Client, taskQueue: string): Promise<string[]> {
  const { pollers } = await describeTaskQueue(client, taskQueue, WORKFLOW_TASK_QUEUE);
  // An identity ends in `@HOST`.
  return pollers.flatMap(({ identity }) => identity?.match(/@([a-z\d.-]+)$/)?.[1] ?? []);
}

/**
 * True if `installationId` is the first to claim `taskQueue`. The claim is an open workflow that no worker executes:
 * its ID is unique in the Temporal namespace, and its own task queue names the owner.
 */
export async function claimTaskQueue(client: Client, taskQueue: string, installationId: string): Promise<boolean> {
  const workflowId = `${taskQueue}-owner`;
  const ownerQueue = `${workflowId}-${installationId}`;
  const claim = await client.workflow.start('taskQueueClaim', {
    workflowId,
    taskQueue: ownerQueue,
    workflowIdConflictPolicy: 'USE_EXISTING',
  });
  return (await claim.describe()).taskQueue === ownerQueue;
}

export function buildOpenWorkflowsQuery(taskQueue: string): string {
  return `TaskQueue = ${JSON.stringify(taskQueue)} AND ExecutionStatus = 'Running'`;
}

export async function getTaskBacklog(client: Client, name: string): Promise<{ count: number; ageSeconds: number }> {
  const { stats } = await describeTaskQueue(client, name, WORKFLOW_TASK_QUEUE);
  const { seconds, nanos } = stats?.approximateBacklogAge ?? {};
  return { count: Number(stats?.approximateBacklogCount ?? 0), ageSeconds: Number(seconds ?? 0) + (nanos ?? 0) / 1e9 };
}
