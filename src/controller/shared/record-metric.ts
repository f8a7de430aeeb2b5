// Records metrics from any component. A no-op while no registry is subscribed, as in a local run.
import { channel } from 'node:diagnostics_channel';
import type { Labels, MetricName } from '../metrics/definitions.ts';

export interface Measurement {
  name: MetricName;
  labels: Labels;
  amount: number;
}

export const measurementChannel = channel('tiphys:measurements');

/** Maps the `task` of a work queue's logger to the name of Argo's equivalent queue. */
const QUEUE_NAMES = new Map([
  ['start a workflow', 'workflow_queue'],
  ['signal a workflow', 'workflow_queue'],
  ['cron', 'cron_wf_queue'],
  ['podGC', 'pod_cleanup_queue'],
  ['ttlStrategy', 'workflow_ttl_queue'],
  ['archive', 'workflow_archive_queue'],
]);

export function recordMetric(name: MetricName, labels: Labels = {}, amount: number = 1): void {
  if (measurementChannel.hasSubscribers) measurementChannel.publish({ name, labels, amount } satisfies Measurement);
}

export function getElapsedSeconds(startedAtMs: number): number {
  return (performance.now() - startedAtMs) / 1000;
}

export function getQueueName(task: string = 'other'): string {
  return QUEUE_NAMES.get(task) ?? task.replace(/\W+/g, '_');
}

/** Records that a task was queued, and returns a wrapper of `runTask` that records its latency and duration. */
export function instrumentTask(queueName: string, runTask: () => Promise<void>): () => Promise<void> {
  const queueLabels = { queue_name: queueName };
  const workerLabels = { worker_type: queueName };
  const queuedAtMs = performance.now();
  recordMetric('queue_adds_count', queueLabels);
  recordMetric('queue_depth_gauge', queueLabels, 1);
  return async (): Promise<void> => {
    const startedAtMs = performance.now();
    recordMetric('queue_depth_gauge', queueLabels, -1);
    recordMetric('queue_latency', queueLabels, getElapsedSeconds(queuedAtMs));
    recordMetric('workers_busy_count', workerLabels, 1);
    try {
      await runTask();
    } finally {
      recordMetric('workers_busy_count', workerLabels, -1);
      recordMetric('queue_duration', queueLabels, getElapsedSeconds(startedAtMs));
    }
  };
}
