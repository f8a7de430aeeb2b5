// `inputs.*`, `pod.name`, `retries`, `lastRetry.*`, `item` and the other variables of one call.

import { getPodName } from '../../api/node-names.ts';
import { isPodBacked } from '../../api/status/node-type.ts';
import { getDurationSeconds } from '../../api/status/timestamp.ts';
import { recordSteps } from '../../expr/budget.ts';
import { getCall, getNodeType, getTemplate } from '../nodes/calls.ts';
import { getNode, getOwner } from '../nodes/nodes.ts';
import { getTaskContext, getTaskNodeName } from '../nodes/plan.ts';
import type { Node, TransitionContext } from '../state/state.ts';
import { renderInputParameters, resolveInputArtifact } from './input-values.ts';
import { formatItem, getItemFields } from './items.ts';
import { loadText } from './shared-values.ts';
import { createLazySource, type VariableSource, type VariableTable } from './source.ts';
import { type LazyValues, renderText, type Scope } from './text.ts';

const STEPS_PER_VARIABLE = 8;
const CALL_ROOTS = /^((inputs|outputs|node|pod|lastRetry)\.|retries$|(steps|tasks)\.(name)?$)/;

/** `getScope` resolves tags in paths and artifacts. `unresolvedInputs` replaces the inputs while they are bound. */
export function createTemplateSource(
  context: TransitionContext,
  node: Node,
  getScope: () => Scope,
  unresolvedInputs?: LazyValues,
): VariableSource {
  return createLazySource(CALL_ROOTS, () => {
    const { state } = context;
    const { attempt, inputs = [] } = getCall(node);
    const { inputs: declaredInputs, outputs } = getTemplate(state, node);
    const table: VariableTable = new Map();
    const setPath = (name: string, path: string | undefined): void => {
      if (path) table.set(`${name}.path`, () => renderText(path, getScope()));
    };

    const values = unresolvedInputs ?? inputs.map(({ name, value }) => [name, loadText(state, value)] as const);
    for (const [name, value] of values) table.set(`inputs.parameters.${name}`, value);
    if (!unresolvedInputs) table.set('inputs.parameters', () => renderInputParameters(context, node));
    for (const artifact of declaredInputs?.artifacts ?? []) {
      table.set(`inputs.artifacts.${artifact.name}`, () => resolveInputArtifact(node, artifact, getScope()));
      setPath(`inputs.artifacts.${artifact.name}`, artifact.path);
    }
    for (const { name, path } of outputs?.artifacts ?? []) setPath(`outputs.artifacts.${name}`, path);
    for (const { name, valueFrom } of outputs?.parameters ?? []) setPath(`outputs.parameters.${name}`, valueFrom?.path);

    const callNode = attempt ? getOwner(state, node) : node;
    table.set('node.name', callNode.status.name);
    if (callNode.site && (callNode.role === 'task' || callNode.role === 'item')) {
      const { graph, plan, task } = getTaskContext(state, callNode.site);
      const taskNodeName = getTaskNodeName(graph, plan, callNode.site.stage, callNode.site.task);
      table.set(`${plan.prefix}.name`, task.name + callNode.status.name.slice(taskNodeName.length));
    }
    if (isPodBacked(getNodeType(state, node))) table.set('pod.name', getPodName(state.workflow, node.status));
    if (attempt) {
      const previousAttempt = attempt.previous === undefined ? undefined : getNode(state, attempt.previous);
      for (const entry of Object.entries(getRetryVariables(attempt.number, '0', previousAttempt))) table.set(...entry);
    }
    recordSteps(table.size * STEPS_PER_VARIABLE);
    return table;
  });
}

/** For the first attempt, the previous `attempt` is undefined and the variables have empty values. */
export function getRetryVariables(retryCount: number, defaultExitCode: string, attempt?: Node): Record<string, string> {
  return {
    retries: String(retryCount),
    'lastRetry.exitCode': attempt?.status.outputs?.exitCode ?? defaultExitCode,
    'lastRetry.status': attempt?.status.phase ?? '',
    'lastRetry.duration': String(attempt ? getDurationSeconds(attempt.status) : 0),
    'lastRetry.message': attempt?.status.message ?? '',
  };
}

export function createItemSource(item: string): VariableSource {
  return createLazySource(/^item\b/, () => {
    const fields = getItemFields(item).map(([key, value]): [string, string] => [`item.${key}`, formatItem(value)]);
    return new Map([['item', formatItem(item)], ...fields]);
  });
}
