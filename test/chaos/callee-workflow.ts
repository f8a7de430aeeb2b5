// The workflow that the chaos test's Temporal steps start.
import { proxyActivities, sleep, workflowInfo } from '@temporalio/workflow';

const { recordStart } = proxyActivities({ startToCloseTimeout: '5 seconds' });

export async function runCallee(attemptKey: string, value: string, durationMs: number): Promise<string> {
  await recordStart(attemptKey, workflowInfo().firstExecutionRunId);
  await sleep(durationMs);
  return `${value}w`;
}
