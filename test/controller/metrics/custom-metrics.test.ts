import * as fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { CustomMetrics, MAX_SERIES_PER_NAMESPACE } from '../../../src/controller/metrics/custom-metrics.ts';
import { MetricRegistry } from '../../../src/controller/metrics/registry.ts';
import { WorkflowSamples } from '../../../src/controller/metrics/workflow-samples.ts';
import { recordMetric } from '../../../src/controller/shared/record-metric.ts';
import { silentLog } from '../../support/log.ts';
import { parseMetrics, WORKFLOW_REF } from './support.ts';

let config;
let registry;
let customMetrics;
beforeEach(() => {
  vi.useFakeTimers({ toFake: ['Date'], now: 1_000_000 });
  config = {};
  registry = new MetricRegistry(() => config);
  customMetrics = new CustomMetrics({ getConfig: () => config, log: silentLog });
});
afterEach(() => {
  registry.stop();
  vi.useRealTimers();
});

const INCREMENT = { kind: 'counter', amount: 1 };
const buildSample = (name, value, labels = {}, help = 'help') => ({ name, help, labels, value });
const recordSample = (...fields) => customMetrics.recordSample(WORKFLOW_REF, buildSample(...fields));
const renderMetrics = (gaugeSamples = []) => registry.renderMetrics(gaugeSamples, customMetrics.collectFamilies());
const collectValues = async (gaugeSamples) => parseMetrics(await renderMetrics(gaugeSamples));
const buildCommand = (node, ...fields) => ({ kind: 'recordMetric', node, sample: buildSample(...fields) });

describe('custom metrics', () => {
  it('exports counters, gauges and histograms under Argo metric names', async () => {
    recordSample('runs', INCREMENT, { a: '1', b: 'say "hi"\n' });
    recordSample('runs', INCREMENT, { b: 'say "hi"\n', a: '1' });
    for (const [operation, amount] of Object.entries({ Set: 5, Add: 3, Sub: 1 }))
      recordSample('level', { kind: 'gauge', operation, amount });
    for (const amount of [1, 2, 9]) recordSample('size', { kind: 'histogram', amount, buckets: [5, 1, 1] });
    expect(await renderMetrics()).toContain('# TYPE argo_workflows_runs counter\n');
    expect(await collectValues()).toEqual({
      'argo_workflows_runs{a="1",b="say \\"hi\\"\\n"}': 2,
      argo_workflows_level: 7,
      argo_workflows_size_count: 3,
      argo_workflows_size_sum: 12,
      'argo_workflows_size_bucket{le="1"}': 1,
      'argo_workflows_size_bucket{le="5"}': 2,
      'argo_workflows_size_bucket{le="+Inf"}': 3,
    });
  });

  it.each([
    ['invalid', 'has-dash', INCREMENT],
    ['invalid', 'valid', INCREMENT, JSON.parse('{"__proto__": "x"}')],
    ['invalid', 'valid', INCREMENT, { long: 'x'.repeat(3000) }],
    ['invalid', 'valid', { kind: 'counter', amount: -1 }],
    ['invalid', 'valid', { kind: 'histogram', amount: 1, buckets: [] }, { le: '1' }],
    ['clash', 'existing', INCREMENT, {}, 'other help'],
    ['clash', 'existing', { kind: 'gauge', amount: 1, operation: 'Set' }],
    ['clash', 'total_count', INCREMENT],
    ['clash', 'queue_latency_sum', INCREMENT],
    ['clash', 'total', { kind: 'histogram', amount: 1, buckets: [] }],
  ])('rejects a sample with reason %s: %s %j', async (reason, ...fields) => {
    recordSample('existing', INCREMENT);
    recordSample(...fields);
    expect(await collectValues()).toEqual({
      argo_workflows_existing: 1,
      [`tiphys_custom_samples_refused_total{reason="${reason}"}`]: 1,
    });
  });

  it('renders valid Prometheus text for arbitrary samples', async () => {
    const nameArbitrary = fc.oneof(
      fc.constantFrom('a', 'a_count', 'a_b', 'a__b', 'le', 'constructor', ''),
      fc.string(),
    );
    const valueArbitrary = fc.constantFrom(INCREMENT, { kind: 'histogram', amount: 1, buckets: [Number.NaN, 2] });
    const samples = fc.tuple(
      nameArbitrary,
      valueArbitrary,
      fc.dictionary(nameArbitrary, nameArbitrary, { maxKeys: 2 }),
      fc.constantFrom('', 'a\nb\\'),
    );
    for (const fields of await fc.sample(samples, { seed: 1, numRuns: 2000 })) recordSample(...fields);
    expect(Object.keys(await collectValues()).length).toBeGreaterThan(20);
  });

  it('bounds the series of a namespace, and removes them after metricsTTL', async () => {
    for (let index = 0; index <= MAX_SERIES_PER_NAMESPACE; index++)
      recordSample('wide', INCREMENT, { index: String(index) });
    customMetrics.recordSample({ ...WORKFLOW_REF, namespace: 'other' }, buildSample('narrow', INCREMENT));
    expect(await collectValues()).toMatchObject({
      argo_workflows_narrow: 1,
      'tiphys_custom_samples_refused_total{reason="limit"}': 1,
    });
    config = { metricsConfig: { metricsTTL: '1m' } };
    vi.setSystemTime(Date.now() + 61_000);
    recordSample('wide', INCREMENT, { index: 'new' }, 'new help');
    expect(customMetrics.collectFamilies()).toMatchObject([{ name: 'wide', points: [{ value: 1 }] }]);
  });

  it('applies modifiers to every kind of metric', async () => {
    const modifiers = {
      runs: { disabledAttributes: ['id'] },
      hidden: { disabled: true },
      pod_missing: { disabled: true },
      gauge: { disabledAttributes: ['phase'] },
      queue_latency: { histogramBuckets: [7], disabledAttributes: ['queue_name'] },
    };
    config = { metricsConfig: { modifiers } };
    for (const id of ['1', '2']) recordSample('runs', INCREMENT, { id });
    recordSample('hidden', INCREMENT);
    recordMetric('pod_missing');
    recordMetric('queue_latency', { queue_name: 'q' }, 3);
    const gaugeSamples = ['Running', 'Failed'].map((phase) => ['gauge', 2, { phase }]);
    expect(await collectValues(gaugeSamples)).toEqual({
      argo_workflows_runs: 2,
      argo_workflows_gauge: 4,
      argo_workflows_queue_latency_count: 1,
      argo_workflows_queue_latency_sum: 3,
      'argo_workflows_queue_latency_bucket{le="7"}': 1,
      'argo_workflows_queue_latency_bucket{le="+Inf"}': 1,
    });
  });
});

describe("a workflow's samples", () => {
  it('count once when a task is repeated before the write, and not at all when it is repeated after', async () => {
    const samples = new WorkflowSamples(WORKFLOW_REF, customMetrics);
    samples.addSamples([buildCommand('n', 'runs', INCREMENT)]);
    samples.addSamples([buildCommand('n', 'runs', INCREMENT)]);
    expect(await collectValues()).toEqual({});
    samples.onNodeCompleted('n', true);
    samples.addSamples([buildCommand('n', 'runs', INCREMENT)]);
    samples.onNodeCompleted('n', false);
    expect(await collectValues()).toEqual({ argo_workflows_runs: 1 });
  });

  it('run a realtime gauge until completion, then export its final value or remove it', async () => {
    const samples = new WorkflowSamples(WORKFLOW_REF, customMetrics);
    const realtimeValue = { kind: 'clock', sinceMs: Date.now() };
    samples.addSamples([buildCommand('n', 'age', realtimeValue), buildCommand('remote', 'other', realtimeValue)]);
    vi.setSystemTime(Date.now() + 4000);
    expect(await collectValues()).toEqual({ argo_workflows_age: 4, argo_workflows_other: 4 });
    samples.addSamples([buildCommand('n', 'age', { kind: 'gauge', operation: 'Set', amount: 5 })]);
    samples.onNodeCompleted('n', true);
    samples.stopRealtimeGauges((node) => node === 'remote');
    vi.setSystemTime(Date.now() + 4000);
    expect(await collectValues()).toEqual({ argo_workflows_age: 5 });
  });
});
