// Computes a scenario's cost in Temporal from its histories.
import { Client, Connection } from '@temporalio/client';
import type { History } from '@temporalio/common/lib/proto-utils';
import pLimit from 'p-limit';
import { roundMeasurement } from '../support/numbers.ts';

const MAX_CONCURRENT_FETCHES = 8;
type HistoryEvent = NonNullable<History['events']>[number];

function countEventActions(event: HistoryEvent, previousEvent: HistoryEvent | undefined): number {
  if (event.startChildWorkflowExecutionInitiatedEventAttributes) return 2;
  // A signal-with-start is one action.
  if (event.workflowExecutionSignaledEventAttributes)
    return previousEvent?.workflowExecutionStartedEventAttributes ? 0 : 1;
  // A task that no other event caused follows a workflow task heartbeat.
  if (event.workflowTaskScheduledEventAttributes)
    return previousEvent?.workflowTaskCompletedEventAttributes || previousEvent?.markerRecordedEventAttributes ? 1 : 0;
  if (event.activityTaskStartedEventAttributes) return (event.activityTaskStartedEventAttributes.attempt ?? 1) - 1;
  const { meteringMetadata } = event.workflowTaskCompletedEventAttributes ?? {};
  if (meteringMetadata?.nonfirstLocalActivityExecutionAttempts) return 1;
  const isBillable =
    event.workflowExecutionStartedEventAttributes ??
    event.workflowExecutionUpdateAcceptedEventAttributes ??
    event.timerStartedEventAttributes ??
    event.activityTaskScheduledEventAttributes ??
    event.nexusOperationScheduledEventAttributes ??
    event.upsertWorkflowSearchAttributesEventAttributes;
  return isBillable ? 1 : 0;
}

/** Counts by https://docs.temporal.io/cloud/actions. Queries and activity heartbeats leave no event to count. */
export function countBillableActions(events: HistoryEvent[]): number {
  // All local activities of one workflow task count as one action.
  const tasks = events.flatMap((event) => event.markerRecordedEventAttributes?.workflowTaskCompletedEventId ?? []);
  const markerActionCount = new Set(tasks.map(String)).size;
  return events.reduce((sum, event, index) => sum + countEventActions(event, events[index - 1]), markerActionCount);
}

/** Covers the Temporal runs that started after `since`. `workflowTasks` is keyed by worker identity. */
export async function measureTemporalCosts(address: string, scenario: { since: Date; steps: number }): Promise<object> {
  const client = new Client({ connection: await Connection.connect({ address }) });
  const runs = [];
  for await (const run of client.workflow.list()) if (run.startTime >= scenario.since) runs.push(run);
  const totals = { actions: 0, events: 0, bytes: 0 };
  const workflowTasks: Record<string, number> = {};
  await pLimit(MAX_CONCURRENT_FETCHES).map(runs, async ({ workflowId, runId }) => {
    const handle = client.workflow.getHandle(workflowId, runId);
    const events = (await handle.fetchHistory()).events ?? [];
    const { historySize = 0 } = await handle.describe();
    totals.actions += countBillableActions(events);
    totals.events += events.length;
    totals.bytes += historySize;
    for (const identity of events.flatMap((event) => event.workflowTaskCompletedEventAttributes?.identity ?? [])) {
      workflowTasks[identity] = (workflowTasks[identity] ?? 0) + 1;
    }
  });
  await client.connection.close();
  const perStep = Object.entries(totals).map(([name, sum]) => [name, roundMeasurement(sum / scenario.steps)]);
  return { temporalRuns: runs.length, workflowTasks, temporalPerStep: Object.fromEntries(perStep) };
}
