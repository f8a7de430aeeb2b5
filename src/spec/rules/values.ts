// Rules for arguments, inputs and outputs.
import { hasLocationOrKey, joinKey } from '../../api/artifacts/location.ts';
import type { Arguments, Artifact, ArtifactLocation, Parameter, Template } from '../../api/index.ts';
import type { TemplateKind } from '../../api/template-kind.ts';
import { isTemporalStep } from '../../api/temporal-step.ts';
import type { FieldPath } from '../diagnostics.ts';
import { isDynamic } from '../substitute.ts';
import { checkName, checkNames, VALUE_NAME } from './names.ts';
import { isLeaf } from './traits.ts';

function checkArgumentParameter(fieldPath: FieldPath, parameter: Parameter, canOmitValues: boolean): void {
  const { value, valueFrom, enum: choices } = parameter;
  if (value === undefined && !valueFrom && !canOmitValues) fieldPath.error('value or valueFrom is required');
  if (valueFrom) {
    const hasAllowedSource = valueFrom.configMapKeyRef || valueFrom.event || valueFrom.supplied;
    if (!hasAllowedSource || valueFrom.path || valueFrom.jsonPath || valueFrom.parameter || valueFrom.expression) {
      fieldPath.join('valueFrom').error('valueFrom only allows: default, configMapKeyRef and supplied');
    }
  }
  if (!choices) return;
  if (choices.length === 0) fieldPath.join('enum').error('enum should contain at least one value');
  else if (value === undefined && valueFrom && !canOmitValues) fieldPath.error('value is required with enum');
  else if (value !== undefined && !choices.includes(value)) {
    const message = `value '${value}' should be present in the enum list: ${choices.join(', ')}`;
    fieldPath.join('value').error(message, { lookup: [value, choices] });
  }
}

/** `canOmitValues` allows parameters whose values are supplied at submission. */
export function checkArguments(fieldPath: FieldPath, args: Arguments | undefined, canOmitValues: boolean): void {
  if (!args) return;
  checkNames(fieldPath.join('parameters'), args.parameters, VALUE_NAME);
  checkNames(fieldPath.join('artifacts'), args.artifacts, VALUE_NAME);
  for (const [index, parameter] of args.parameters?.entries() ?? []) {
    checkArgumentParameter(fieldPath.join('parameters', index), parameter, canOmitValues);
  }
  for (const [index, artifact] of args.artifacts?.entries() ?? []) {
    const artifactPath = fieldPath.join('artifacts', index);
    if (!artifact.from && !artifact.fromExpression && !hasLocationOrKey(artifact))
      artifactPath.error('from, artifact location, or key is required');
    if (artifact.from && artifact.fromExpression) artifactPath.error('specify only one of from and fromExpression');
  }
}

function hasValue({ value, valueFrom }: Parameter): boolean {
  return value !== undefined || valueFrom?.configMapKeyRef !== undefined;
}

/** The names of a template's inputs, and of those that a caller must supply. */
type InputNames = Record<'parameters' | 'artifacts', { allNames: Set<string>; requiredNames: string[] }>;
const inputNamesByTemplate = new WeakMap<Template, InputNames>();

function listInputNames({ inputs }: Template): InputNames {
  const { parameters = [], artifacts = [] } = inputs ?? {};
  const listNames = <T extends { name: string }>(
    items: T[],
    isRequired: (item: T) => boolean,
  ): InputNames['artifacts'] => ({
    allNames: new Set(items.map(({ name }) => name)),
    requiredNames: items.filter(isRequired).map(({ name }) => name),
  });
  return {
    parameters: listNames(parameters, (input) => input.default === undefined && !hasValue(input)),
    artifacts: listNames(artifacts, (input) => !input.optional && !hasLocationOrKey(input)),
  };
}

const MAX_MISSING_INPUTS = 20;

/** Reports, at the caller's `fieldPath`, the inputs of `template` that get no value. */
export function checkRequiredInputs(fieldPath: FieldPath, template: Template, args: Arguments | undefined): void {
  for (const kind of ['parameters', 'artifacts'] as const) {
    const { allNames, requiredNames } = inputNamesByTemplate.getOrInsertComputed(template, listInputNames)[kind];
    const names = new Set(args?.[kind]?.map(({ name }) => name));
    // An argument with no value still overrides the input's default.
    const emptyArgs = kind === 'parameters' ? args?.parameters?.filter((argument) => !hasValue(argument)) : undefined;
    const missingNames = emptyArgs?.map(({ name }) => name).filter((name) => allNames.has(name)) ?? [];
    for (const name of requiredNames) if (!names.has(name) && missingNames.push(name) >= MAX_MISSING_INPUTS) break;
    // An argument that matches no input is most likely a misspelling of the missing one.
    const unknownNames = [...names.difference(allNames)];
    const hint =
      unknownNames.length > 0 && unknownNames.length < 4 ? `; no input is named '${unknownNames.join("' or '")}'` : '';
    for (const name of missingNames) fieldPath.error(`inputs.${kind}.${name} was not supplied${hint}`);
  }
}

export function checkLocation(fieldPath: FieldPath, location: ArtifactLocation | undefined): void {
  if (location?.git && !location.git.repo) fieldPath.join('git').error('git.repo is required');
}

/** Returns true if a `..` in `path` leaves the directory that precedes it. */
function escapesDirectory(path: string): boolean {
  const directoryEnd = path.search(/\/\.\.(\/|$)/);
  return directoryEnd > 0 && !joinKey(path).startsWith(`${path.slice(0, directoryEnd)}/`);
}

function checkArtifactPath(fieldPath: FieldPath, { path }: Artifact, template: Template): void {
  if (!isLeaf(template)) {
    if (path) fieldPath.join('path').error('path is only valid in container/script templates');
  } else if (!path) {
    fieldPath.error('the artifact did not specify a path');
  } else if (escapesDirectory(path)) {
    fieldPath.join('path').error("the path escapes its directory through '..', which is not permitted");
  }
}

/** `fieldPath` is that of the template. */
export function checkInputs(fieldPath: FieldPath, template: Template): void {
  const { parameters, artifacts } = template.inputs ?? {};
  checkNames(fieldPath.join('inputs', 'parameters'), parameters, VALUE_NAME);
  checkNames(fieldPath.join('inputs', 'artifacts'), artifacts, VALUE_NAME);
  for (const [index, artifact] of artifacts?.entries() ?? []) {
    const artifactPath = fieldPath.join('inputs', 'artifacts', index);
    checkArtifactPath(artifactPath, artifact, template);
    if (artifact.from) artifactPath.join('from').error('from is not valid in inputs');
    checkLocation(artifactPath, artifact);
  }
}

const OUTPUT_SOURCES = ['path', 'jqFilter', 'jsonPath', 'parameter', 'expression', 'supplied'] as const;
type OutputKind = TemplateKind | 'Temporal';
const SOURCES_BY_KIND: Partial<Record<OutputKind, readonly (typeof OUTPUT_SOURCES)[number][]>> = {
  container: ['path'],
  containerSet: ['path'],
  script: ['path'],
  resource: ['jqFilter', 'jsonPath'],
  Temporal: ['jsonPath', 'expression'],
  steps: ['parameter', 'expression'],
  dag: ['parameter', 'expression'],
};

function checkOutputSource(fieldPath: FieldPath, { value, valueFrom }: Parameter, kind: OutputKind): void {
  if (!valueFrom) {
    if (value === undefined) fieldPath.error('does not have valueFrom or value specified');
    return;
  }
  const allowedSources = SOURCES_BY_KIND[kind] ?? OUTPUT_SOURCES;
  const [source, ...extraSources] = OUTPUT_SOURCES.filter((name) => valueFrom[name]);
  if (value !== undefined) fieldPath.error('has both valueFrom and value specified, choose one');
  else if (extraSources.length > 0)
    fieldPath.join('valueFrom').error(`specify only one of ${source} and ${extraSources.join(' and ')}`);
  else if (!source || !allowedSources.includes(source)) {
    fieldPath.join('valueFrom').error(`${allowedSources.join(' or ')} must be specified for ${kind} templates`);
  }
}

function checkGlobalName(fieldPath: FieldPath, { globalName }: { globalName?: string }): void {
  if (globalName && !isDynamic(globalName)) checkName(fieldPath.join('globalName'), globalName, VALUE_NAME);
}

/** `fieldPath` is that of the template. */
export function checkOutputs(fieldPath: FieldPath, template: Template, kind: TemplateKind): void {
  const { parameters, artifacts } = template.outputs ?? {};
  checkNames(fieldPath.join('outputs', 'parameters'), parameters, VALUE_NAME);
  checkNames(fieldPath.join('outputs', 'artifacts'), artifacts, VALUE_NAME);
  for (const [index, parameter] of parameters?.entries() ?? []) {
    checkOutputSource(
      fieldPath.join('outputs', 'parameters', index),
      parameter,
      isTemporalStep(template) ? 'Temporal' : kind,
    );
    checkGlobalName(fieldPath.join('outputs', 'parameters', index), parameter);
  }
  for (const [index, artifact] of artifacts?.entries() ?? []) {
    checkArtifactPath(fieldPath.join('outputs', 'artifacts', index), artifact, template);
    checkGlobalName(fieldPath.join('outputs', 'artifacts', index), artifact);
  }
}
