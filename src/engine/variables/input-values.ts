// Reads the inputs of a call, after they are bound.

import { hasLocationOrKey } from '../../api/artifacts/location.ts';
import type { Artifact, Parameter } from '../../api/index.ts';
import { getCall, getTemplate } from '../nodes/calls.ts';
import { reserveText } from '../state/budget.ts';
import { WorkflowError } from '../state/errors.ts';
import type { DeferredTemplate, Node, TransitionContext } from '../state/state.ts';
import { escapeLikeGo } from './json-text.ts';
import { loadText } from './shared-values.ts';
import { getFragments, renderDeep, type Scope } from './text.ts';

export function buildInputParameters(
  { state }: TransitionContext,
  node: Node,
  getValueFields: (value: DeferredTemplate) => Pick<Parameter, 'value'>,
): Parameter[] | undefined {
  const { inputs = [] } = getCall(node);
  return getTemplate(state, node).inputs?.parameters?.map((parameter, index) => ({
    ...parameter,
    ...getValueFields(loadText(state, inputs[index]?.value ?? '')),
  }));
}

/** Renders `{{inputs.parameters}}`. */
export function renderInputParameters(context: TransitionContext, node: Node): string {
  let length = 0;
  const parameters = buildInputParameters(context, node, (value) => {
    const fragments = getFragments(value);
    for (const fragment of fragments) {
      reserveText(context, fragment.length, length);
      length += fragment.length;
    }
    return { value: fragments.join('') };
  });
  return formatParametersJson(parameters);
}

export function resolveInputArtifact(node: Node, declaration: Artifact, scope: Scope): Artifact {
  const argument = getCall(node).arguments.artifacts.find(({ name }) => name === declaration.name);
  if (!argument && !declaration.optional && !hasLocationOrKey(declaration)) {
    throw new WorkflowError(`inputs.artifacts.${declaration.name} was not supplied`);
  }
  const renderedArtifact = renderDeep(declaration, scope);
  if (!argument) return renderedArtifact;
  const { path, mode, recurseMode } = renderedArtifact;
  return { ...argument, path, mode, recurseMode, optional: argument.optional || renderedArtifact.optional };
}

const PARAMETER_FIELDS = ['name', 'default', 'value', 'valueFrom', 'globalName', 'enum', 'description'] as const;

/** Formats `{{inputs.parameters}}` or `{{workflow.parameters}}`, with the fields in Argo's order. */
export function formatParametersJson(parameters: Parameter[] | undefined): string {
  const objects = parameters?.map((item) => Object.fromEntries(PARAMETER_FIELDS.map((key) => [key, item[key]])));
  return escapeLikeGo(JSON.stringify(objects ?? null));
}
