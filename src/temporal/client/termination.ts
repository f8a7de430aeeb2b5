import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { getLockManagerId } from '../../locks/protocol.ts';
import { ignoreNotFound } from './history-events.ts';
import { buildOpenWorkflowsQuery } from './task-queue.ts';

const MAX_CONCURRENT_TERMINATIONS = 8;
/** The typical lag of Temporal's visibility store. */
const VISIBILITY_LAG_MS = 1500;

/** Terminates every open workflow of `taskQueue`, and its lock manager. */
export async function terminateAllWorkflows(client: Client, taskQueue: string, reason: string): Promise<void> {
  const terminateWorkflow = (id: string): Promise<unknown> =>
    client.workflow.getHandle(id).terminate(reason).catch(ignoreNotFound);
  for (;;) {
    await sleep(VISIBILITY_LAG_MS);
    const openWorkflowIds: string[] = [];
    for (const query of [taskQueue, getLockManagerId(taskQueue)].map(buildOpenWorkflowsQuery)) {
      for await (const { workflowId } of client.workflow.list({ query })) openWorkflowIds.push(workflowId);
    }
    if (openWorkflowIds.length === 0) return;
    await pLimit(MAX_CONCURRENT_TERMINATIONS).map(openWorkflowIds, terminateWorkflow);
  }
}
