// `metrics.prometheus` of templates and of the workflow. A metric that cannot be evaluated never fails a node.

import type { Metrics } from '../../api/index.ts';
import { getDurationSeconds } from '../../api/status/timestamp.ts';
import { evaluateWhen } from '../../expr/when.ts';
import { resolveTemplate } from '../../spec/library.ts';
import { findNode, getCallNode, getChildren } from '../nodes/nodes.ts';
import { estimateTimeMs } from '../nodes/timers.ts';
import { isWorkflowSpecError, WorkflowError } from '../state/errors.ts';
import type { MetricSample } from '../state/protocol.ts';
import type { EngineState, Node, TransitionContext } from '../state/state.ts';
import { getTaskSources, getTemplateSources } from '../variables/scope.ts';
import { createScope, createSource } from '../variables/source.ts';
import { renderText, type Scope } from '../variables/text.ts';

type Metric = NonNullable<Metrics['prometheus']>[number];
type ValueFunction = (metric: Metric, scope: Scope) => MetricSample['value'];

/** Starts the real-time gauges of a node that has just been added to the status. */
export function startRealtimeMetrics(context: TransitionContext, node: Node): void {
  const realtimeMetrics = getMetrics(context.state, node).filter(({ gauge }) => gauge?.realtime);
  const { startedAt } = node.status;
  emitMetrics(context, node, realtimeMetrics, () => ({ kind: 'clock', sinceMs: estimateTimeMs(context, startedAt) }));
}

export function recordMetrics(context: TransitionContext, node: Node): void {
  // The Retry node records the metrics of an attempt that succeeded.
  if (node.role === 'attempt' && node.status.phase === 'Succeeded') return;
  const isRecordedByAttempt = node.work.kind === 'retry' && node.status.phase !== 'Succeeded';
  if (!isRecordedByAttempt) emitMetrics(context, node, getMetrics(context.state, node), computeMetricValue);
}

function getMetrics(state: EngineState, node: Node): Metric[] {
  if (node.role === 'run') return state.library.spec.metrics?.prometheus ?? [];
  const { call, shown: isInStatus } = node;
  if (!isInStatus || !call?.inputs) return [];
  return resolveTemplate(state.library, call.scope, call.caller)?.template.metrics?.prometheus ?? [];
}

function emitMetrics(context: TransitionContext, node: Node, metrics: Metric[], computeValue: ValueFunction): void {
  if (metrics.length === 0) return;
  const scope = buildMetricScope(context, node);
  for (const metric of metrics) {
    try {
      const when = renderText(metric.when ?? '', scope);
      if (when && !evaluateWhen(when)) continue;
      const labels = (metric.labels ?? []).map(({ key, value }) => [key, renderText(value ?? '', scope)]);
      const [name, help] = [renderText(metric.name, scope), renderText(metric.help ?? '', scope)];
      const sample = { name, help, labels: Object.fromEntries(labels), value: computeValue(metric, scope) };
      context.commands.push({ kind: 'recordMetric', node: node.status.id, sample });
    } catch (error) {
      if (!isWorkflowSpecError(error)) throw error;
      context.state.metricsError = `metric '${metric.name}': ${error.message}`;
    }
  }
}

function computeMetricValue({ counter, gauge, histogram }: Metric, scope: Scope): MetricSample['value'] {
  const text = renderText((counter ?? gauge ?? histogram)?.value ?? '', scope);
  const amount = text.trim() === '' ? Number.NaN : Number(text);
  if (!Number.isFinite(amount)) throw new WorkflowError(`'${text}' is not a number`);
  if (counter) return { kind: 'counter', amount };
  if (histogram) return { kind: 'histogram', amount, buckets: (histogram.buckets ?? []).map(Number) };
  const { operation } = gauge ?? {};
  return { kind: 'gauge', amount, operation: operation === 'Add' || operation === 'Sub' ? operation : 'Set' };
}

function buildMetricScope(context: TransitionContext, node: Node): Scope {
  const { state } = context;
  const { phase, resourcesDuration } = node.status;
  const { outputs } = ((node.role === 'run' && findNode(state, state.workflow.name)) || node).status;
  const attempts = getChildren(state, getCallNode(state, node)).filter(({ status }) => status.nodeFlag?.retried);
  const metricSource = createSource({
    status: phase,
    duration: getDurationSeconds(node.status).toFixed(6),
    exitCode: outputs?.exitCode,
    retries: String(Math.max(attempts.length - 1, 0)),
    'outputs.result': outputs?.result,
    'resourcesDuration.cpu': String(resourcesDuration?.cpu ?? 0),
    'resourcesDuration.memory': String(resourcesDuration?.memory ?? 0),
    ...Object.fromEntries((outputs?.parameters ?? []).map(({ name, value }) => [`outputs.parameters.${name}`, value])),
  });
  const outerSources = node.role === 'run' ? getTaskSources(context) : getTemplateSources(context, node);
  return createScope(context, [metricSource, ...outerSources]);
}
