import type { Client } from '@temporalio/client';
import { getTaskBacklog } from '../../temporal/client/task-queue.ts';
import type { GaugeSample } from './definitions.ts';

/** Below the scrape timeout, so that a Temporal outage does not hide the other metrics. */
const REQUEST_TIMEOUT_MS = 2000;

export async function fetchBacklogSamples(client: Client, taskQueue: string): Promise<GaugeSample[]> {
  try {
    const backlog = await client.withDeadline(Date.now() + REQUEST_TIMEOUT_MS, () => getTaskBacklog(client, taskQueue));
    return [
      ['tiphys_temporal_up', 1],
      ['tiphys_temporal_backlog', backlog.count],
      ['tiphys_temporal_backlog_age_seconds', backlog.ageSeconds],
    ];
  } catch {
    return [['tiphys_temporal_up', 0]];
  }
}
