// The declared `outputs.parameters` of templates that run in the executor.

import { getErrorMessage } from '../../api/errors.ts';
import type { Parameter, Template } from '../../api/index.ts';
import type { VariableValue } from '../../expr/context.ts';
import type { TemplateResult } from './environment.ts';

/** Returns undefined if `valueFrom` names no source that the template type has. */
export type ValueReader = (valueFrom: NonNullable<Parameter['valueFrom']>) => Promise<string | undefined>;

/**
 * Adds each declared parameter that `result` lacks. An unreadable parameter uses its default. Without a default it
 * changes the phase from Succeeded to Failed, and the other parameters are still reported.
 */
export async function addOutputParameters(
  result: TemplateResult,
  { outputs }: Template,
  readValue: ValueReader = async () => undefined,
): Promise<TemplateResult> {
  const parameters = [...(result.outputs?.parameters ?? [])];
  const errors: string[] = [];
  for (const declared of outputs?.parameters ?? []) {
    const { name, valueFrom } = declared;
    if (parameters.some((parameter) => parameter.name === name)) continue;
    let value = declared.value ?? valueFrom?.default;
    try {
      value = (valueFrom && (await readValue(valueFrom))) ?? value;
    } catch (error) {
      if (value === undefined) errors.push(`output parameter ${name}: ${getErrorMessage(error)}`);
    }
    if (value !== undefined) parameters.push({ ...declared, value });
  }
  const failure: Partial<TemplateResult> =
    errors.length > 0 && result.phase === 'Succeeded' ? { phase: 'Failed', message: errors.join('; ') } : {};
  return { ...result, ...failure, ...(parameters.length > 0 && { outputs: { ...result.outputs, parameters } }) };
}

/** `jqFilter` and `jsonPath` query `json`. An `expression` reads `variables` and the template's input parameters. */
export function createResultReader(
  json: string,
  { inputs }: Template,
  variables: Record<string, VariableValue>,
): ValueReader {
  return async ({ expression, jqFilter, jsonPath }) => {
    if (jqFilter) return (await import('./jq.ts')).applyJqFilter(json, jqFilter);
    if (!expression && !jsonPath) return undefined;
    const { createContext, evaluateJsonPath, evaluateTag } = await import('./expressions.ts');
    if (jsonPath) return evaluateJsonPath(json, jsonPath, createContext({}));
    const inputValues = (inputs?.parameters ?? []).map(({ name, value = '' }) => [`inputs.parameters.${name}`, value]);
    return evaluateTag(expression ?? '', createContext({ ...Object.fromEntries(inputValues), ...variables }));
  };
}
