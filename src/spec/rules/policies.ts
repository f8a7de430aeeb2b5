// Rules for the fields that both a workflow and a template can set.
import type { Metrics, ResourceRequirements, RetryStrategy } from '../../api/index.ts';
import type { FieldPath } from '../diagnostics.ts';

const RETRY_POLICIES = ['Always', 'OnError', 'OnFailure', 'OnTransientError'];
const METRIC_NAME_PATTERN = /^[a-zA-Z_]\w*$/;

export function checkRetryStrategy(fieldPath: FieldPath, strategy: RetryStrategy | undefined): void {
  const policy = strategy?.retryPolicy;
  const policyPath = fieldPath.join('retryStrategy', 'retryPolicy');
  policyPath.checkEnum(policy, RETRY_POLICIES, `${policy} is not a valid RetryPolicy`);
}

/** The API server would reject these only at pod creation, after the workflow has started. */
export function checkPodResources(fieldPath: FieldPath, resources: ResourceRequirements | undefined): void {
  const resourcesPath = fieldPath.join('podResources');
  if (resources?.claims?.length) resourcesPath.join('claims').error('claims are not supported for pod-level resources');
  for (const field of ['limits', 'requests'] as const) {
    for (const name of Object.keys(resources?.[field] ?? {})) {
      if (/^(cpu$|memory$|hugepages-)/.test(name)) continue;
      resourcesPath.join(field, name).error('only cpu, memory and hugepages-* are valid pod-level resources');
    }
  }
}

function checkMetricName(fieldPath: FieldPath, role: string, name: string): void {
  if (METRIC_NAME_PATTERN.test(name)) return;
  fieldPath.error(`metric ${role} '${name}' is invalid: use letters, digits and '_', and do not start with a digit`);
}

export function checkMetrics(fieldPath: FieldPath, metrics: Metrics | undefined): void {
  for (const [index, metric] of metrics?.prometheus.entries() ?? []) {
    const metricPath = fieldPath.join('metrics', 'prometheus', index);
    checkMetricName(metricPath.join('name'), 'name', metric.name);
    for (const [labelIndex, { key }] of metric.labels?.entries() ?? []) {
      checkMetricName(metricPath.join('labels', labelIndex, 'key'), 'label', key);
    }
    if (!metric.help) metricPath.error('help is required');
    for (const kind of ['gauge', 'counter', 'histogram'] as const) {
      if (metric[kind]?.value === '') metricPath.join(kind).error(`missing ${kind}.value`);
    }
    if (metric.gauge?.realtime && metric.gauge.value.includes('resourcesDuration.')) {
      metricPath.join('gauge', 'value').error("'resourcesDuration.*' metrics cannot be used in real-time");
    }
  }
}
