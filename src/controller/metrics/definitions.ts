// The built-in metrics. Those named `argo_workflows_*` have Argo's names, labels and buckets.

const ARGO_PREFIX = 'argo_workflows_';

export interface MetricDefinition {
  /** An `upDownCounter` sums the recorded amounts. A `gauge` is computed at scrape time. */
  kind: 'counter' | 'upDownCounter' | 'histogram' | 'gauge';
  help: string;
  buckets?: number[];
}

const REQUEST_BUCKETS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 60, 180];
const DELAY_BUCKETS = [0, 0.1, 0.5, 1, 5, 10, 30, 60, 180];
const RUNTIME_BUCKETS = [0, 5, 10, 25, 50, 75, 100, 250, 500, 750, 1000, 2500, 5000, 7500, 10_000];
const HISTORY_BUCKETS = [1e4, 1e5, 1e6, 4e6, 1e7, 2.5e7, 5e7];

const defineCounter = (help: string): MetricDefinition => ({ kind: 'counter', help });
const defineUpDownCounter = (help: string): MetricDefinition => ({ kind: 'upDownCounter', help });
const defineGauge = (help: string): MetricDefinition => ({ kind: 'gauge', help });
const defineHistogram = (help: string, buckets: number[]): MetricDefinition => ({ kind: 'histogram', help, buckets });

/** Keyed by the names that `metricsConfig.modifiers` uses. */
export const METRIC_DEFINITIONS = {
  cronworkflows_concurrencypolicy_triggered: defineCounter('Scheduled times at which a concurrencyPolicy applied'),
  cronworkflows_triggered_total: defineCounter('Workflows that CronWorkflows started'),
  error_count: defineCounter('Errors, by cause'),
  gauge: defineGauge('Workflows in each phase; the same on every replica'),
  is_leader: defineGauge('Always 1: every replica runs workflows'),
  k8s_request_duration: defineHistogram('Duration of Kubernetes API requests in seconds', REQUEST_BUCKETS),
  k8s_request_total: defineCounter('Requests to the Kubernetes API'),
  locks_held: defineGauge('Holders of each lock; the same on every replica'),
  locks_pending: defineGauge('Workflows waiting for each lock; the same on every replica'),
  locks_taken_total: defineCounter('Acquisitions of each lock'),
  log_messages: defineCounter('Log lines, by level'),
  pod_missing: defineCounter('Pods that were deleted before their node completed'),
  pod_pending_count: defineCounter('Reasons for which pods were pending'),
  pod_restarts_total: defineCounter('Pods recreated by failedPodRestart'),
  pods_gauge: defineGauge('Pending and running pods; the same on every replica'),
  pods_total_count: defineCounter('Pods that entered each phase'),
  queue_adds_count: defineCounter('Work queue tasks that became due'),
  queue_depth_gauge: defineUpDownCounter('Work queue tasks that are due but not started'),
  queue_duration: defineHistogram('Duration of work queue tasks in seconds', REQUEST_BUCKETS),
  queue_latency: defineHistogram('Queueing delay of work queue tasks in seconds', [1, 5, 20, 60, 180]),
  queue_retries: defineCounter('Retries of work queue tasks'),
  resource_rate_limiter_latency: defineHistogram('Seconds that resourceRateLimit delayed a pod', DELAY_BUCKETS),
  total_count: defineCounter('Workflows that entered each phase'),
  version: defineGauge('The version of the controller'),
  workers_busy_count: defineUpDownCounter('Running work queue tasks'),
  workflow_condition: defineGauge('Running workflows by condition; the same on every replica'),
  workflowtemplate_runtime: defineHistogram('Seconds that workflows with a workflowTemplateRef ran', RUNTIME_BUCKETS),
  workflowtemplate_triggered_total: defineCounter('Workflows with a workflowTemplateRef that entered each phase'),
  tiphys_custom_samples_refused_total: defineCounter('Samples of custom metrics that were rejected, by reason'),
  tiphys_events_total: defineCounter('Kubernetes Events, by whether they were sent, dropped or failed'),
  tiphys_history_bytes: defineHistogram('Size of a Temporal history before its last workflow task', HISTORY_BUCKETS),
  tiphys_largest_history_bytes: defineGauge('Size of the largest Temporal history among the runs of this replica'),
  tiphys_oldest_unwritten_status_seconds: defineGauge('Age of the oldest unwritten status change'),
  tiphys_resident_memory_bytes: defineGauge('Resident set size of this replica'),
  tiphys_run_takeovers_total: defineCounter('Takeovers of running workflows by this replica'),
  tiphys_status_lag_seconds: defineHistogram('Seconds from a status change to its write', REQUEST_BUCKETS),
  tiphys_temporal_backlog: defineGauge('Queued Temporal workflow tasks; the same on every replica'),
  tiphys_temporal_backlog_age_seconds: defineGauge('Age of the oldest queued Temporal workflow task'),
  tiphys_temporal_up: defineGauge('1 if Temporal responded during this scrape'),
};

export type MetricName = keyof typeof METRIC_DEFINITIONS;
export type Labels = Record<string, string>;
export type GaugeSample = [name: MetricName, value: number, labels?: Labels];

export function getExportedName(name: string): string {
  return Object.hasOwn(METRIC_DEFINITIONS, name) && name.startsWith('tiphys_') ? name : ARGO_PREFIX + name;
}
