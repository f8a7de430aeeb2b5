// `-p`, `--parameter-file` and `--entrypoint`, with the semantics of `argo submit`.
import { UserError } from '../../api/errors.ts';
import type { WorkflowSpec } from '../../api/index.ts';
import { stringifyExactJson } from '../../api/json/large-integers.ts';
import { isRecord } from '../../api/json/values.ts';
import { parseYaml } from '../../api/yaml/parse.ts';
import { formatDiagnostic } from '../../spec/documents.ts';
import { readSources } from './sources.ts';

/** Parses a YAML or JSON file. */
export async function readDataFile(file: string): Promise<unknown> {
  const { sources, diagnostics } = await readSources([file]);
  if (diagnostics[0]) throw new UserError(formatDiagnostic(diagnostics[0]));
  const [source] = sources;
  if (!source || source.isDiscovered) throw new UserError(`${file}: expected a file, but this is a directory`);
  try {
    return parseYaml(source.text) ?? {};
  } catch (error) {
    throw error instanceof UserError ? new UserError(`${file}: ${error.message}`) : error;
  }
}

export function toText(value: unknown): string {
  return typeof value === 'string' ? value : stringifyExactJson(value);
}

/** `spec` need not be validated. */
export function getParameterValues(spec: WorkflowSpec): Map<string, string> {
  const declaredParameters = Array.isArray(spec.arguments?.parameters) ? spec.arguments.parameters : [];
  const setParameters = declaredParameters.filter((parameter) => parameter?.value !== undefined);
  return new Map(setParameters.map(({ name, value }) => [name, toText(value)]));
}

async function readParameterFile(file: string): Promise<[string, string][]> {
  const values = await readDataFile(file);
  if (!isRecord(values)) throw new UserError(`${file}: a parameter file must be a map of names to values`);
  return Object.entries(values).map(([name, value]) => [name, toText(value)]);
}

function parseAssignment(assignment: string): [string, string] {
  const equalsIndex = assignment.indexOf('=');
  if (equalsIndex < 1) throw new UserError(`-p ${assignment}: expected the form NAME=VALUE`);
  return [assignment.slice(0, equalsIndex), assignment.slice(equalsIndex + 1)];
}

/** `assignments` take precedence over `file`. */
export async function readParameters(assignments: string[] = [], file?: string): Promise<Map<string, string>> {
  return new Map([...(file === undefined ? [] : await readParameterFile(file)), ...assignments.map(parseAssignment)]);
}

/** `spec` is not validated yet, so a malformed field is left unchanged for validation to report. */
export function applyOverrides(
  { spec }: { spec?: unknown },
  parameters: Map<string, string>,
  entrypoint?: string,
): void {
  if (!isRecord(spec)) return;
  if (entrypoint !== undefined) spec.entrypoint = entrypoint;
  const specArguments = spec.arguments ?? {};
  const declaredParameters = isRecord(specArguments) ? (specArguments.parameters ?? []) : undefined;
  if (parameters.size === 0 || !Array.isArray(declaredParameters)) return;
  const undeclaredValues = new Map(parameters);
  const mergedParameters = declaredParameters.map((parameter: unknown) => {
    if (!isRecord(parameter) || !parameters.has(String(parameter.name))) return parameter;
    const { valueFrom: _, ...fields } = parameter;
    undeclaredValues.delete(String(parameter.name));
    return { ...fields, value: parameters.get(String(parameter.name)) };
  });
  const newParameters = Array.from(undeclaredValues, ([name, value]) => ({ name, value }));
  spec.arguments = { ...specArguments, parameters: [...mergedParameters, ...newParameters] };
}
