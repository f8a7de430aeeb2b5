import type { Parameter } from '../../api/index.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { getCall, getTemplate } from '../nodes/calls.ts';
import { sendRequest } from '../nodes/requests.ts';
import { chargeUntilCompletion } from '../state/budget.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Argument, Binding, EngineState, Node, StoredText, TransitionContext } from '../state/state.ts';
import { createCallSource, getTaskSources } from '../variables/scope.ts';
import { loadText, storeText } from '../variables/shared-values.ts';
import { createScope } from '../variables/source.ts';
import { parseTemplate, renderDeep, resolveBindings, type ScopeBuilder } from '../variables/text.ts';

/** Binds a value to every input parameter. Returns false while `node` waits for ConfigMaps. */
export function bindInputs(context: TransitionContext, node: Node): boolean {
  const { state } = context;
  const call = getCall(node);
  const argumentsByName = new Map(call.arguments.parameters.map((argument) => [argument.name, argument]));
  const parameters = (getTemplate(state, node).inputs?.parameters ?? []).map((parameter) =>
    selectValueSource(state, parameter, argumentsByName.get(parameter.name)),
  );
  const outerSources = getTaskSources(context, call.caller.inline && node.site);
  const buildScope: ScopeBuilder = (values) =>
    createScope(context, [createCallSource(context, node, values), ...outerSources]);
  const bindings = bindParameters(context, node, parameters, buildScope);
  if (!bindings) return false;
  call.inputs = bindings.map(({ name, value }) => ({ name, value: storeText(state, value) }));
  chargeUntilCompletion(state, node, estimateJsonLength(call.inputs));
  return true;
}

function selectValueSource(state: EngineState, parameter: Parameter, argument?: Argument<StoredText>): Argument {
  if (argument?.value !== undefined || argument?.valueFrom)
    return { ...argument, value: argument.value && loadText(state, argument.value) };
  const valueFrom = parameter.valueFrom && { default: parameter.default, ...parameter.valueFrom };
  return { name: parameter.name, value: parseValue(parameter), valueFrom, absentOutput: argument?.absentOutput };
}

/** Returns the `value` of a declared parameter, or its `default` unless it reads a ConfigMap. */
export function parseValue(parameter: Parameter): Argument['value'] {
  const text = parameter.value ?? (parameter.valueFrom?.configMapKeyRef ? undefined : parameter.default);
  return text === undefined ? undefined : parseTemplate(text);
}

/** Returns undefined while `node` waits for ConfigMaps. */
export function bindParameters(
  context: TransitionContext,
  node: Node,
  parameters: Argument[],
  buildScope: ScopeBuilder,
): Binding[] | undefined {
  const prefix = node.role === 'run' ? 'workflow.parameters' : 'inputs.parameters';
  const values = new Map(parameters.map(({ name, value }) => [name, value]));
  const references = parameters.filter(({ value, valueFrom }) => value === undefined && valueFrom?.configMapKeyRef);
  if (references.length > 0) {
    const scope = buildScope(
      new Map(parameters.flatMap(({ name, value }) => (value === undefined ? [] : [[name, () => value]]))),
    );
    const selectors = references.map(({ valueFrom }) => ({ name: '', key: '', ...valueFrom?.configMapKeyRef }));
    const keys = renderDeep(selectors, scope);
    const result = sendRequest(context, node, 'values', () => ({ kind: 'readConfigMaps', keys }));
    if (!result) return undefined;
    for (const [index, { name, valueFrom }] of references.entries()) {
      const value = result.values[index] ?? parseValue({ name, default: valueFrom?.default });
      const selector = keys[index];
      if (value === undefined)
        throw new WorkflowError(`${prefix}.${name}: key '${selector?.key}' not found in ConfigMap '${selector?.name}'`);
      values.set(name, value);
    }
  }
  const bindings = parameters.map(({ name, absentOutput }) => {
    const value = values.get(name);
    if (value !== undefined) return { name, value };
    const cause = absentOutput ? `: {{${absentOutput}}} was never produced, and no default is set` : '';
    throw new WorkflowError(`${prefix}.${name} was not supplied${cause}`);
  });
  return resolveBindings(bindings, buildScope);
}
