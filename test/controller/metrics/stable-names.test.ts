// Alerts and dashboards select series by these names, so a change needs a migration.
import { globSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CRON_WORKFLOWS } from '../../../src/api/resources.ts';
import { CronReconciler } from '../../../src/controller/cron/reconciler.ts';
import { getExportedName, METRIC_DEFINITIONS } from '../../../src/controller/metrics/definitions.ts';
import { startObservability } from '../../../src/controller/metrics/index.ts';
import { PodRateLimiter } from '../../../src/controller/pods/rate-limiter.ts';
import { getQueueName, recordMetric } from '../../../src/controller/shared/record-metric.ts';
import { WorkQueue } from '../../../src/controller/shared/work-queue.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { silentLog } from '../../support/log.ts';
import { parseMetrics, WORKFLOW_REF } from './support.ts';

const LOCK_LABELS = 'lock_name namespace storage type';
const EXPECTED_LABELS_BY_METRIC = {
  argo_workflows_cronworkflows_concurrencypolicy_triggered: 'concurrency_policy name namespace',
  argo_workflows_cronworkflows_triggered_total: 'name namespace',
  argo_workflows_error_count: 'cause',
  argo_workflows_gauge: 'phase',
  argo_workflows_is_leader: '',
  argo_workflows_k8s_request_duration: 'kind status_code verb',
  argo_workflows_k8s_request_total: 'kind status_code verb',
  argo_workflows_locks_held: LOCK_LABELS,
  argo_workflows_locks_pending: LOCK_LABELS,
  argo_workflows_locks_taken_total: LOCK_LABELS,
  argo_workflows_log_messages: 'level',
  argo_workflows_pod_missing: 'node_phase recently_started',
  argo_workflows_pod_pending_count: 'namespace reason',
  argo_workflows_pod_restarts_total: 'condition namespace reason',
  argo_workflows_pods_gauge: 'phase',
  argo_workflows_pods_total_count: 'namespace phase',
  argo_workflows_queue_adds_count: 'queue_name',
  argo_workflows_queue_depth_gauge: 'queue_name',
  argo_workflows_queue_duration: 'queue_name',
  argo_workflows_queue_latency: 'queue_name',
  argo_workflows_queue_retries: 'queue_name',
  argo_workflows_resource_rate_limiter_latency: '',
  argo_workflows_total_count: 'namespace phase',
  argo_workflows_version: 'compiler platform version',
  argo_workflows_workers_busy_count: 'worker_type',
  argo_workflows_workflow_condition: 'status type',
  argo_workflows_workflowtemplate_runtime: 'cluster_scope name namespace',
  argo_workflows_workflowtemplate_triggered_total: 'cluster_scope name namespace phase',
  tiphys_custom_samples_refused_total: 'reason',
  tiphys_events_total: 'outcome',
  tiphys_history_bytes: '',
  tiphys_largest_history_bytes: '',
  tiphys_oldest_unwritten_status_seconds: '',
  tiphys_resident_memory_bytes: '',
  tiphys_run_takeovers_total: '',
  tiphys_status_lag_seconds: '',
  tiphys_temporal_backlog: '',
  tiphys_temporal_backlog_age_seconds: '',
  tiphys_temporal_up: '',
};

const TASK_LITERAL = /\b(?:task: |createQueue\()(['"])(.+?)\1/g;
const EXPECTED_QUEUE_NAMES = [
  'archiveTTL',
  'artifactGC',
  'cache_gc',
  'cache_hits',
  'cancel_orphaned_steps',
  'check_a_Nexus_operation',
  'check_a_signal',
  'cron_wf_queue',
  'delete_orphans',
  'free_locks',
  'list_Nexus_operations',
  'list_Temporal_s_runs',
  'look_after_locks',
  'offload_clean_up',
  'pod_cleanup_queue',
  'release_a_pod',
  'retentionPolicy',
  'stop_a_pod',
  'sweep_pods',
  'workflow_archive_queue',
  'workflow_queue',
  'workflow_ttl_queue',
];

function reportWorkflow(observability) {
  const mutex = {
    holding: [{ mutex: 'team/Mutex/a', holder: 'wf' }],
    waiting: [{ mutex: 'team/Mutex/b', holder: 'x' }],
  };
  const status = { phase: 'Failed', synchronization: { mutex } };
  const workflow = { metadata: WORKFLOW_REF, spec: { workflowTemplateRef: { name: 'template' } }, status };
  const invalidSample = { name: 'invalid-name', help: '', labels: {}, value: { kind: 'clock', sinceMs: 0 } };
  const nodes = [
    { phase: 'Pending', message: 'Unschedulable: no nodes' },
    { phase: 'Pending', message: 'Pod auto-restarting due to Evicted: DiskPressure', failedPodRestarts: 1 },
    { phase: 'Error', message: 'pod deleted' },
  ].map((fields, index) => ({ after: { id: `node-${index}`, name: 'node', type: 'Pod', ...fields } }));
  observability.onWorkflowChanged(workflow);
  const reporter = observability.createReporter(WORKFLOW_REF);
  reporter.onWorkflowRead(workflow);
  const commands = [{ kind: 'recordMetric', node: 'node-0', sample: invalidSample }];
  reporter.onActivityStarted({ commands, snapshot: {}, historyBytes: 1 });
  reporter.onStatusWritten({ nodes, statusBefore: {}, status });
}

async function reconcileCron(services, name, entrypoint) {
  const key = { namespace: 'team', name };
  const workflowSpec = { entrypoint, templates: [{ name: 'main', suspend: {} }] };
  const spec = { schedules: ['* * * * *'], concurrencyPolicy: 'Replace', workflowSpec };
  await services.cluster.create(CRON_WORKFLOWS, { metadata: key, spec, status: { active: [{ name: 'earlier' }] } });
  const cronWorkflow = await services.cluster.get(CRON_WORKFLOWS, key);
  const reconciler = new CronReconciler(services, cronWorkflow, { nowMs: Date.now() + 60_000, startedMs: 0 });
  await reconciler.reconcileSchedule(true);
  reconciler.recordMetrics();
}

/** Returns the sorted label names of each metric in `text`, without a histogram's `le`. */
function parseLabelNames(text) {
  const allSeries = Object.keys(parseMetrics(text));
  const entries = [...text.matchAll(/^# TYPE (\w+) (\w+)$/gm)].map(([, name, type]) => {
    const seriesName = type === 'histogram' ? `${name}_count` : name;
    const series = allSeries.filter((candidate) => candidate.split('{')[0] === seriesName);
    return [name, [...new Set(series.join().match(/\w+(?==")/g))].sort().join(' ')];
  });
  return Object.fromEntries(entries);
}

test('exports every built-in metric with its stable name and labels', async () => {
  const getConfig = () => ({ resourceRateLimit: { limit: 1, burst: 1 } });
  const services = { cluster: new ObjectStore(), getConfig, log: silentLog, controllerNamespace: 'argo' };
  const observability = await startObservability(services);
  onTestFinished(() => observability.stop());
  const client = { options: { namespace: 'default' }, withDeadline: async () => ({ count: 0, ageSeconds: 0 }) };
  observability.attachComponents({ temporal: { client, taskQueue: 'tiphys' }, podInformer: { listPods: () => [] } });
  observability.setReady(true);

  reportWorkflow(observability);
  await reconcileCron(services, 'valid', 'main');
  await reconcileCron(services, 'invalid', 'missing');
  await new PodRateLimiter(getConfig, async () => 1).acquireToken(WORKFLOW_REF.uid);
  const queue = new WorkQueue(() => Promise.reject(new Error('an outage')), 1, silentLog);
  onTestFinished(() => queue.stop());
  queue.add('key');
  // The logger of `tiphys controller` records this metric.
  recordMetric('log_messages', { level: 'info' });

  expect(Object.keys(METRIC_DEFINITIONS).map(getExportedName)).toEqual(Object.keys(EXPECTED_LABELS_BY_METRIC));
  await vi.waitFor(
    async () => expect(parseLabelNames(await observability.renderMetrics())).toEqual(EXPECTED_LABELS_BY_METRIC),
    10_000,
  );
});

test('derives the stable queue_name values from the task of each work queue', () => {
  const files = globSync(`${import.meta.dirname}/../../../src/controller/**/*.ts`);
  const matches = files.flatMap((file) => [...readFileSync(file, 'utf8').matchAll(TASK_LITERAL)]);
  expect([...new Set(matches.map(([, , task]) => getQueueName(task)))].sort()).toEqual(EXPECTED_QUEUE_NAMES);
});
