// Resolves the arguments of a template call in the caller's scope.

import { appendSubPath, hasLocationOrKey } from '../../api/artifacts/location.ts';
import type { Arguments, Artifact, Parameter } from '../../api/index.ts';
import { evaluateToJson } from '../../expr/evaluate.ts';
import { renderSegment } from '../../expr/render.ts';
import { parseTags, trimVariableName } from '../../expr/tags.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Argument, CallArguments, EngineState } from '../state/state.ts';
import { parseTemplate, renderDeep, renderText, resolveKnownTags, type Scope } from './text.ts';

export function resolveArguments(callArguments: Arguments | undefined, scope: Scope): CallArguments {
  return {
    parameters: (callArguments?.parameters ?? []).map((parameter) => resolveParameter(parameter, scope)),
    artifacts: (callArguments?.artifacts ?? []).flatMap((artifact) => resolveArtifact(artifact, scope) ?? []),
  };
}

/** Resolves the arguments of the entrypoint. An exit handler without arguments also receives them. */
export function resolveWorkflowArguments(state: EngineState, scope: Scope): CallArguments {
  const { artifacts } = resolveArguments({ artifacts: state.library.spec.arguments?.artifacts }, scope);
  return { parameters: state.parameters, artifacts };
}

function resolveParameter({ name, value, valueFrom }: Parameter, scope: Scope): Argument {
  if (value === undefined) return { name, valueFrom: renderDeep(valueFrom, scope) };
  const variable = parseVariableReference(value, scope);
  if (variable !== undefined && scope.variables.get(variable) === null) return { name, absentOutput: variable };
  return { name, value: resolveKnownTags(parseTemplate(value), scope) };
}

/** Returns the variable name if `text` consists of exactly one simple tag. */
function parseVariableReference(text: string, scope: Scope): string | undefined {
  const [segment, ...remainingSegments] = parseTags(text);
  if (segment?.kind !== 'variable' || remainingSegments.length > 0) return undefined;
  if (!segment.inner) return segment.name;
  return trimVariableName(segment.inner.map((part) => renderSegment(part, scope)).join(''));
}

/** Resolves `from` or `fromExpression`. Returns undefined if the referenced artifact was never produced. */
export function resolveArtifact(artifact: Artifact, scope: Scope): Artifact | undefined {
  const { name, from, fromExpression, subPath, optional } = artifact;
  if (!from && !fromExpression) return renderDeep(artifact, scope);
  const referencedValue = from
    ? scope.variables.get(parseVariableReference(from.trim(), scope) ?? from)
    : evaluateToJson(renderText(fromExpression ?? '', scope), scope);
  if (referencedValue === null) return undefined;
  if (typeof referencedValue !== 'object' || Array.isArray(referencedValue)) {
    if (optional) return undefined;
    throw new WorkflowError(`artifact '${name}': ${from ?? fromExpression} is not an artifact`);
  }
  const source = referencedValue as unknown as Artifact;
  if (!hasLocationOrKey(source)) return undefined;
  const location = subPath ? appendSubPath(source, renderText(subPath, scope)) : source;
  return { ...location, name, ...(optional && { optional }) };
}
