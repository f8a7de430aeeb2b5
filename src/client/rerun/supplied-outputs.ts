// Validates the outputs that a user supplies for a skipped or stubbed step against its template's declarations.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import path from 'node:path';
import * as z from 'zod/mini';
import { hasLocationOrKey } from '../../api/artifacts/location.ts';
import { UserError } from '../../api/errors.ts';
import type { Artifact, Outputs } from '../../api/index.ts';
import { isRecord } from '../../api/json/values.ts';
import { artifact as artifactSchema } from '../../api/schema/artifacts.ts';
import { findNearestName } from '../../spec/diagnostics.ts';
import { readDataFile, toText } from '../manifests/parameters.ts';
import type { ArtifactFile } from './artifact-files.ts';
import type { StepDefinition } from './definitions.ts';

const OUTPUT_FIELDS = ['parameters', 'artifacts', 'result', 'exitCode'];

export interface SuppliedOutputs {
  /** `{result, parameters: {NAME: VALUE}, artifacts: {NAME: LOCATION}}`, or a node's `outputs` from a status. */
  outputs?: unknown;
  /** These take precedence over the parameters in `outputs`. */
  parameters?: ReadonlyMap<string, string>;
  /** The directory against which relative artifact paths are resolved. */
  baseDirectory?: string;
}

export async function readSuppliedOutputs(file: string | undefined): Promise<SuppliedOutputs> {
  return file === undefined ? {} : { outputs: await readDataFile(file), baseDirectory: path.dirname(file) };
}

function createUnknownNameError(kind: string, name: string, validNames: string[]): UserError {
  const suggestion = findNearestName(name, validNames);
  const alternatives = validNames.length > 0 ? `expected one of ${validNames.join(', ')}` : 'none is declared';
  const hint = suggestion ? `did you mean "${suggestion}"?` : alternatives;
  return new UserError(`there is no ${kind} "${name}": ${hint}`);
}

/** `values` is a map by name, or a list of entries that have a `name`. */
function parseNamedValues(kind: 'parameters' | 'artifacts', values: unknown): Map<string, unknown> {
  if (values === undefined || isRecord(values)) return new Map(Object.entries(values ?? {}));
  if (Array.isArray(values) && values.every((entry) => isRecord(entry) && typeof entry.name === 'string'))
    return new Map(values.map((entry) => [entry.name, kind === 'parameters' ? entry.value : entry]));
  throw new UserError(`${kind} must be a map of names to values`);
}

function parseArtifact(name: string, location: unknown, baseDirectory: string, files: ArtifactFile[]): Artifact {
  if (typeof location === 'string') {
    const source = path.resolve(baseDirectory, location);
    if (!existsSync(source)) throw new UserError(`the artifact "${name}" is invalid: ${source} does not exist`);
    const key = `supplied/${randomUUID()}/${path.basename(source)}`;
    files.push({ source, key });
    return { name, s3: { key }, archive: { none: {} } };
  }
  const { data } = z.safeParse(artifactSchema, isRecord(location) && { ...location, name });
  if (data && hasLocationOrKey(data)) return data;
  throw new UserError(`the artifact "${name}" must be a path, or a location such as {"s3": {"key": "data.tgz"}}`);
}

function validateOutputs(definition: StepDefinition, userOutputs: SuppliedOutputs, files: ArtifactFile[]): Outputs {
  const { outputs = {}, baseDirectory = '.' } = userOutputs;
  if (!isRecord(outputs)) throw new UserError(`expected a map with any of the fields ${OUTPUT_FIELDS.join(', ')}`);
  const unknownField = Object.keys(outputs).find((field) => !OUTPUT_FIELDS.includes(field));
  if (unknownField !== undefined) throw createUnknownNameError('field', unknownField, OUTPUT_FIELDS);
  const values = new Map([...parseNamedValues('parameters', outputs.parameters), ...(userOutputs.parameters ?? [])]);
  const locations = parseNamedValues('artifacts', outputs.artifacts);
  // An archived log is not a declared output.
  if (Array.isArray(outputs.artifacts)) locations.delete('main-logs');

  const toDeclarations = (entries: Map<string, unknown>): { name: string }[] =>
    Array.from(entries.keys(), (name) => ({ name }));
  const declaredOutputs: Outputs = definition.resolved
    ? { ...definition.resolved.template.outputs }
    : { parameters: toDeclarations(values), artifacts: toDeclarations(locations) };
  for (const [kind, names, declarations = []] of [
    ['output parameter', values, declaredOutputs.parameters],
    ['output artifact', locations, declaredOutputs.artifacts],
  ] as const) {
    const declaredNames = declarations.map(({ name }) => name);
    const unknownName = [...names.keys()].find((name) => !declaredNames.includes(name));
    if (unknownName !== undefined) throw createUnknownNameError(kind, unknownName, declaredNames);
  }

  const missingOutputs = definition.isResultRead && outputs.result === undefined ? ['result'] : [];
  const parameters = declaredOutputs.parameters?.map(({ name, globalName, value: fixedValue, valueFrom }) => {
    const value = values.get(name) ?? [fixedValue, valueFrom?.default].find((text) => text?.includes('{{') === false);
    if (value === undefined) missingOutputs.push(`parameter "${name}"`);
    return { name, globalName, value: toText(value) };
  });
  const artifacts = declaredOutputs.artifacts?.flatMap(({ name, globalName, optional }) => {
    if (locations.has(name)) return { ...parseArtifact(name, locations.get(name), baseDirectory, files), globalName };
    if (!optional) missingOutputs.push(`artifact "${name}"`);
    return [];
  });
  if (missingOutputs.length > 0) throw new UserError(`no value for ${missingOutputs.join(', ')}`);
  const result = outputs.result === undefined ? undefined : toText(outputs.result);
  return { parameters, artifacts, result, exitCode: toText(outputs.exitCode ?? '0') };
}

/** @throws UserError that names `stepName`, if an output is undeclared or a required one is missing. */
export function buildStepOutputs(
  stepName: string,
  definition: StepDefinition,
  userOutputs: SuppliedOutputs,
): { outputs: Outputs; files: ArtifactFile[] } {
  const files: ArtifactFile[] = [];
  try {
    return { outputs: validateOutputs(definition, userOutputs, files), files };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`invalid outputs for ${stepName}: ${error.message}`);
  }
}
