// The series of `metrics.prometheus`. Their names and labels are user input, so each sample is validated.
import { getOwnValue } from '../../api/json/values.ts';
import type { WorkflowRef } from '../../api/workflow.ts';
import type { MetricSample } from '../../engine/index.ts';
import { parseTtlMs } from '../../spec/config/ttl.ts';
import { recordMetric } from '../shared/record-metric.ts';
import type { ControllerServices } from '../shared/services.ts';
import { type Labels, METRIC_DEFINITIONS } from './definitions.ts';
import { buildSeriesKey, filterLabels, getModifier, type MetricFamily, normalizeBuckets } from './series.ts';

/** A histogram's series counts once for each bucket. */
const MAX_SERIES = 20_000;
export const MAX_SERIES_PER_NAMESPACE = 5000;
const MAX_DESCRIPTOR_LENGTH = 2048;
/** Excludes `__`, which the serializer collapses to `_`, so that two names cannot collide. */
const METRIC_NAME = /^(?!.*__)[a-zA-Z0-9]\w*$/;
const LABEL_NAME = /^(?!.*__)[a-zA-Z_]\w*$/;
const HISTOGRAM_SUFFIXES = ['_bucket', '_count', '_sum'];
const EXPIRY_INTERVAL_MS = 1000;

/** The kind `clock` is a realtime gauge. */
type FinalValue = Exclude<MetricSample['value'], { kind: 'clock' }>;

interface Series {
  labels: Labels;
  /** The namespace whose limit the series counts against. */
  namespace: string;
  /** The value, or a histogram's sum. Undefined while the series has only realtime gauges. */
  amount?: number;
  bucketCounts: number[];
  /** The start times of the running realtime gauges, which take precedence over `amount`. */
  realtimeGauges: Set<{ sinceMs: number }>;
  updatedMs: number;
}

interface Metric extends Omit<MetricFamily, 'points'> {
  boundaries: number[];
  series: Map<string, Series>;
}

interface Rejection {
  /** A metric label value. `clash` means a name conflict. */
  reason: 'invalid' | 'clash' | 'limit';
  cause: string;
}

export class CustomMetrics {
  private readonly metrics = new Map<string, Metric>();
  private readonly seriesCountByNamespace = new Map<string, number>();
  private seriesCount = 0;
  private lastExpiryMs = 0;
  private readonly services: ControllerServices;

  constructor(services: ControllerServices) {
    this.services = services;
  }

  /** If `sample` starts a realtime gauge, returns the function that stops it. */
  recordSample(workflowRef: WorkflowRef, sample: MetricSample): (() => void) | undefined {
    const { name, help, value } = sample;
    const modifier = getModifier(this.services.getConfig().metricsConfig, name);
    if (modifier.disabled) return undefined;
    if (Date.now() - this.lastExpiryMs > EXPIRY_INTERVAL_MS) this.removeExpiredSeries();
    const kind = value.kind === 'clock' ? 'gauge' : value.kind;
    const boundaries = value.kind === 'histogram' ? normalizeBuckets(modifier.histogramBuckets ?? value.buckets) : [];
    const metric: Metric = this.metrics.get(name) ?? { name, help, kind, boundaries, series: new Map() };
    const labels = filterLabels(sample.labels, modifier);
    const key = buildSeriesKey(labels);
    const existingSeries = metric.series.get(key);
    const rejection =
      validateSample(sample) ??
      this.findConflict(metric, kind, help) ??
      (existingSeries ? undefined : this.checkSeriesLimits(metric, workflowRef.namespace));
    if (rejection) {
      recordMetric('tiphys_custom_samples_refused_total', { reason: rejection.reason });
      const details = { ...workflowRef, metric: name.slice(0, 100), cause: rejection.cause };
      this.services.log.warn(details, 'rejected a custom metric sample');
      return undefined;
    }
    const series = existingSeries ?? this.addSeries(metric, key, labels, workflowRef.namespace);
    series.updatedMs = Date.now();
    if (value.kind !== 'clock') {
      applySample(series, metric.boundaries, value);
      return undefined;
    }
    const gauge = { sinceMs: value.sinceMs };
    series.realtimeGauges.add(gauge);
    return (): void => {
      const wasLast = series.realtimeGauges.delete(gauge) && series.realtimeGauges.size === 0;
      if (wasLast && series.amount === undefined) this.removeSeries(metric, key, series);
    };
  }

  collectFamilies(): MetricFamily[] {
    this.removeExpiredSeries();
    return Array.from(this.metrics.values(), ({ name, help, kind, boundaries, series }) => ({
      name,
      help,
      kind,
      points: Array.from(series.values(), ({ labels: attributes, amount = 0, bucketCounts, realtimeGauges }) => {
        const gauge = [...realtimeGauges].at(-1);
        if (kind !== 'histogram') return { attributes, value: gauge ? (Date.now() - gauge.sinceMs) / 1000 : amount };
        const count = bucketCounts.reduce((total, bucketCount) => total + bucketCount);
        return { attributes, value: { buckets: { boundaries, counts: bucketCounts }, sum: amount, count } };
      }),
    }));
  }

  private findConflict(metric: Metric, kind: Metric['kind'], help: string): Rejection | undefined {
    const buildRejection = (cause: string): Rejection => ({ reason: 'clash', cause });
    if (metric.kind !== kind) return buildRejection(`the metric is already registered as a ${metric.kind}`);
    if (metric.help !== help) return buildRejection('the metric is already registered with a different help text');
    if (metric.series.size > 0) return undefined;
    const { name } = metric;
    const findKind = (metricName: string): string | undefined =>
      (getOwnValue(METRIC_DEFINITIONS, metricName) ?? this.metrics.get(metricName))?.kind;
    const hasSuffixConflict = HISTOGRAM_SUFFIXES.some(
      (suffix) =>
        (kind === 'histogram' && findKind(name + suffix)) ||
        (name.endsWith(suffix) && findKind(name.slice(0, -suffix.length)) === 'histogram'),
    );
    return hasSuffixConflict || findKind(name) ? buildRejection('the name conflicts with another metric') : undefined;
  }

  private checkSeriesLimits(metric: Metric, namespace: string): Rejection | undefined {
    const weight = getSeriesWeight(metric);
    if ((this.seriesCountByNamespace.get(namespace) ?? 0) + weight > MAX_SERIES_PER_NAMESPACE)
      return { reason: 'limit', cause: `the namespace exceeds the limit of ${MAX_SERIES_PER_NAMESPACE} series` };
    if (this.seriesCount + weight <= MAX_SERIES) return undefined;
    return { reason: 'limit', cause: `the controller exceeds the limit of ${MAX_SERIES} series` };
  }

  private addSeries(metric: Metric, key: string, labels: Labels, namespace: string): Series {
    const bucketCounts = new Array<number>(getSeriesWeight(metric)).fill(0);
    const series: Series = { labels, namespace, bucketCounts, realtimeGauges: new Set(), updatedMs: 0 };
    metric.series.set(key, series);
    this.metrics.set(metric.name, metric);
    this.adjustSeriesCount(namespace, getSeriesWeight(metric));
    return series;
  }

  private removeSeries(metric: Metric, key: string, { namespace }: Series): void {
    metric.series.delete(key);
    if (metric.series.size === 0) this.metrics.delete(metric.name);
    this.adjustSeriesCount(namespace, -getSeriesWeight(metric));
  }

  private adjustSeriesCount(namespace: string, weight: number): void {
    const seriesCount = (this.seriesCountByNamespace.get(namespace) ?? 0) + weight;
    this.seriesCount += weight;
    if (seriesCount === 0) this.seriesCountByNamespace.delete(namespace);
    else this.seriesCountByNamespace.set(namespace, seriesCount);
  }

  private removeExpiredSeries(): void {
    this.lastExpiryMs = Date.now();
    const ttlMs = parseTtlMs(this.services.getConfig().metricsConfig?.metricsTTL);
    if (ttlMs === 0) return;
    for (const metric of this.metrics.values()) {
      for (const [key, series] of metric.series) {
        if (series.realtimeGauges.size === 0 && series.updatedMs + ttlMs < this.lastExpiryMs)
          this.removeSeries(metric, key, series);
      }
    }
  }
}

function getSeriesWeight({ boundaries }: Metric): number {
  return boundaries.length + 1;
}

function validateSample({ name, help, labels, value }: MetricSample): Rejection | undefined {
  const buildRejection = (cause: string): Rejection => ({ reason: 'invalid', cause });
  if (JSON.stringify([name, help, labels]).length > MAX_DESCRIPTOR_LENGTH)
    return buildRejection(`name, help and labels exceed ${MAX_DESCRIPTOR_LENGTH} characters`);
  if (!METRIC_NAME.test(name)) return buildRejection('name must consist of letters, digits and single underscores');
  const isInvalidLabel = (key: string): boolean =>
    !LABEL_NAME.test(key) || (key === 'le' && value.kind === 'histogram');
  const label = Object.keys(labels).find(isInvalidLabel);
  if (label !== undefined) return buildRejection(`invalid label name "${label}"`);
  return value.kind === 'counter' && value.amount < 0 ? buildRejection('a counter cannot decrease') : undefined;
}

function applySample(series: Series, boundaries: number[], value: FinalValue): void {
  const operation = value.kind === 'gauge' ? value.operation : 'Add';
  const base = operation === 'Set' ? 0 : (series.amount ?? 0);
  series.amount = base + (operation === 'Sub' ? -value.amount : value.amount);
  const bucketIndex = boundaries.filter((boundary) => boundary < value.amount).length;
  series.bucketCounts[bucketIndex] = (series.bucketCounts[bucketIndex] ?? 0) + 1;
}
