// Evaluates a CronWorkflow's `when` and `stopStrategy`. Both functions can throw ExpressionError.
import { randomBytes } from 'node:crypto';
import type { CronWorkflow } from '../../api/index.ts';
import type { EvaluationContext, VariableValue } from '../../expr/context.ts';
import { createVariables, evaluateCondition } from '../../expr/evaluate.ts';
import { renderTags } from '../../expr/render.ts';
import { evaluateWhen } from '../../expr/when.ts';

function buildMapVariables(prefix: string, map: Record<string, string> = {}): Record<string, VariableValue> {
  const entries = Object.entries(map).map(([key, value]) => [`${prefix}.${key}`, value]);
  return { ...Object.fromEntries(entries), [`${prefix}.json`]: JSON.stringify(map) };
}

function buildEvaluationContext({ metadata, status }: CronWorkflow, nowMs: number): EvaluationContext {
  const variables = createVariables({
    'cronworkflow.name': metadata.name ?? '',
    'cronworkflow.namespace': metadata.namespace ?? '',
    'cronworkflow.succeeded': status?.succeeded ?? 0,
    'cronworkflow.failed': status?.failed ?? 0,
    'cronworkflow.lastScheduledTime': status?.lastScheduledTime ?? null,
    ...buildMapVariables('cronworkflow.labels', metadata.labels),
    ...buildMapVariables('cronworkflow.annotations', metadata.annotations),
  });
  return { variables, nowMs, getRandomBytes: randomBytes };
}

export function evaluateCronWhen(cron: CronWorkflow, nowMs: number): boolean {
  const { when } = cron.spec;
  return !when || evaluateWhen(renderTags(when, buildEvaluationContext(cron, nowMs)));
}

export function hasMetStopStrategy(cron: CronWorkflow, nowMs: number): boolean {
  const { stopStrategy } = cron.spec;
  return stopStrategy !== undefined && evaluateCondition(stopStrategy.expression, buildEvaluationContext(cron, nowMs));
}
