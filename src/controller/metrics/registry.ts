// Aggregates measurements in the OpenTelemetry SDK, and renders all metrics in the Prometheus text format.

import { PrometheusExporter, PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { DataPointType, MeterProvider, type MetricData } from '@opentelemetry/sdk-metrics';
import type { ControllerConfig } from '../../api/config.ts';
import { type Measurement, measurementChannel } from '../shared/record-metric.ts';
import { type GaugeSample, getExportedName, type Labels, METRIC_DEFINITIONS, type MetricName } from './definitions.ts';
import type { Modifier } from './series.ts';
import { buildSeriesKey, filterLabels, getModifier, type MetricFamily, normalizeBuckets } from './series.ts';

type Recorder = (amount: number, labels: Labels) => void;

export class MetricRegistry {
  private readonly reader = new PrometheusExporter({ preventServerStart: true });
  private readonly meter = new MeterProvider({ readers: [this.reader] }).getMeter('tiphys');
  private readonly serializer = new PrometheusSerializer(undefined, false, undefined, true, true);
  private readonly recorders = new Map<MetricName, Recorder>();
  private readonly handleMessage = (message: unknown): void => this.recordMeasurement(message as Measurement);
  private readonly getConfig: () => ControllerConfig;

  constructor(getConfig: () => ControllerConfig) {
    this.getConfig = getConfig;
    measurementChannel.subscribe(this.handleMessage);
  }

  stop(): void {
    measurementChannel.unsubscribe(this.handleMessage);
  }

  async renderMetrics(gaugeSamples: Iterable<GaugeSample>, customFamilies: MetricFamily[]): Promise<string> {
    const { resource, scopeMetrics } = (await this.reader.collect()).resourceMetrics;
    const families = [...this.groupIntoFamilies(gaugeSamples), ...customFamilies];
    const texts = [...scopeMetrics.flatMap(({ metrics }) => metrics), ...families.map(toMetricData)]
      .filter(({ descriptor }) => !getModifier(this.getConfig().metricsConfig, descriptor.name).disabled)
      .map((metric) => {
        const name = getExportedName(metric.descriptor.name);
        // The serializer would append `_total` to a counter's name, which Argo's dashboards do not expect.
        const metrics = [{ ...metric, descriptor: { ...metric.descriptor, name }, isMonotonic: false }];
        const text = this.serializer.serialize({ resource, scopeMetrics: [{ scope: { name: 'tiphys' }, metrics }] });
        const isCounter = metric.dataPointType === DataPointType.SUM && metric.isMonotonic;
        return isCounter ? text.replace(`\n# TYPE ${name} gauge\n`, `\n# TYPE ${name} counter\n`) : text;
      });
    return texts.join('');
  }

  private recordMeasurement({ name, labels, amount }: Measurement): void {
    const modifier = getModifier(this.getConfig().metricsConfig, name);
    const recordAmount = this.recorders.getOrInsertComputed(name, () => this.createRecorder(name, modifier));
    recordAmount(amount, filterLabels(labels, modifier));
  }

  private createRecorder(name: MetricName, { histogramBuckets }: Modifier): Recorder {
    const { kind, help: description, buckets = [] } = METRIC_DEFINITIONS[name];
    if (kind === 'histogram') {
      const advice = { explicitBucketBoundaries: normalizeBuckets(histogramBuckets ?? buckets) };
      const histogram = this.meter.createHistogram(name, { description, advice });
      return histogram.record.bind(histogram);
    }
    const methodName = kind === 'upDownCounter' ? 'createUpDownCounter' : 'createCounter';
    const counter = this.meter[methodName](name, { description });
    return counter.add.bind(counter);
  }

  /** Sums the samples of one series. */
  private groupIntoFamilies(gaugeSamples: Iterable<GaugeSample>): MetricFamily[] {
    const pointsByName = new Map<MetricName, Map<string, { attributes: Labels; value: number }>>();
    for (const [name, value, labels = {}] of gaugeSamples) {
      const attributes = filterLabels(labels, getModifier(this.getConfig().metricsConfig, name));
      const points = pointsByName.getOrInsert(name, new Map());
      points.getOrInsert(buildSeriesKey(attributes), { attributes, value: 0 }).value += value;
    }
    return Array.from(pointsByName, ([name, points]) => {
      return { name, help: METRIC_DEFINITIONS[name].help, kind: 'gauge', points: [...points.values()] };
    });
  }
}

/** Sets only the fields that the serializer reads. */
function toMetricData({ name, help, kind, points }: MetricFamily): MetricData {
  return {
    descriptor: { name, description: help, unit: '' },
    dataPointType: kind === 'histogram' ? DataPointType.HISTOGRAM : DataPointType.SUM,
    isMonotonic: kind === 'counter',
    dataPoints: points.map((point) => ({ ...point, startTime: [0, 0], endTime: [0, 0] })),
  } as MetricData;
}
