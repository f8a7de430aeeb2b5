// The outputs of a steps or DAG template, and the workflow's global outputs.

import type { Artifact, Outputs, Parameter } from '../../api/index.ts';
import { ExpressionError } from '../../expr/errors.ts';
import { evaluateToText } from '../../expr/evaluate.ts';
import { getTemplate } from '../nodes/calls.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Node, TransitionContext } from '../state/state.ts';
import { resolveArtifact } from '../variables/arguments.ts';
import { getGraphSources } from '../variables/scope.ts';
import { createScope } from '../variables/source.ts';
import { renderDeep, renderText, type Scope } from '../variables/text.ts';

export function resolveGraphOutputs(context: TransitionContext, graph: Node): Outputs | undefined {
  const declaredOutputs = getTemplate(context.state, graph).outputs;
  if (!declaredOutputs?.parameters?.length && !declaredOutputs?.artifacts?.length) return undefined;
  const scope = createScope(context, getGraphSources(context, graph));
  return {
    parameters: resolveOutputParameters(context, graph, scope, ({ expression, parameter = '' }) =>
      expression ? evaluateToText(renderText(expression, scope), scope) : renderText(parameter, scope),
    ),
    artifacts: declaredOutputs.artifacts?.flatMap((artifact) => resolveOutputArtifact(artifact, scope) ?? []),
  };
}

type ValueReader = (valueFrom: NonNullable<Parameter['valueFrom']>) => string;

/** If `readValue` throws an `ExpressionError`, the parameter has its default. */
export function resolveOutputParameters(
  { state }: TransitionContext,
  node: Node,
  scope: Scope,
  readValue: ValueReader,
): Parameter[] | undefined {
  return getTemplate(state, node).outputs?.parameters?.map(({ valueFrom, value, ...parameter }) => ({
    ...renderDeep(parameter, scope),
    value: resolveOutputValue({ name: parameter.name, valueFrom, value }, scope, readValue),
  }));
}

function resolveOutputValue({ name, value, valueFrom }: Parameter, scope: Scope, readValue: ValueReader): string {
  try {
    const hasSource = valueFrom?.expression || valueFrom?.parameter !== undefined || valueFrom?.jsonPath;
    return hasSource ? readValue(valueFrom) : renderText(value ?? '', scope);
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error;
    if (valueFrom?.default !== undefined) return renderText(valueFrom.default, scope);
    throw new WorkflowError(`outputs.parameters.${name}: ${error.message}`);
  }
}

function resolveOutputArtifact(declaration: Artifact, scope: Scope): Artifact | undefined {
  const { name, globalName, optional, from, fromExpression } = declaration;
  const artifact = resolveArtifact(declaration, scope);
  if (artifact) return { ...artifact, globalName: globalName && renderText(globalName, scope) };
  if (optional) return undefined;
  throw new WorkflowError(`outputs.artifacts.${name}: ${from ?? fromExpression} was never produced`);
}

export function exportGlobalOutputs(context: TransitionContext, outputs: Outputs | undefined): void {
  const { status } = context.state;
  for (const { globalName: name, value } of outputs?.parameters ?? []) {
    if (!name || value === undefined) continue;
    status.outputs = { ...status.outputs, parameters: upsertByName(status.outputs?.parameters, { name, value }) };
    context.changedParts.add('outputs');
  }
  for (const { globalName: name, path: _, ...artifact } of outputs?.artifacts ?? []) {
    if (!name) continue;
    status.outputs = { ...status.outputs, artifacts: upsertByName(status.outputs?.artifacts, { ...artifact, name }) };
    context.changedParts.add('outputs');
  }
}

function upsertByName<Item extends { name: string }>(items: Item[] | undefined = [], item: Item): Item[] {
  const index = items.findIndex(({ name }) => name === item.name);
  return index < 0 ? [...items, item] : items.with(index, item);
}
