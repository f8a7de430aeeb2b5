// Checks one template of any kind.
import type { Arguments, Template } from '../../api/index.ts';
import { isIntegerText } from '../../api/json/integer.ts';
import { TEMPLATE_KINDS, type TemplateKind } from '../../api/template-kind.ts';
import type { FieldPath } from '../diagnostics.ts';
import { applyTemplateDefaults } from '../library.ts';
import { getValueOrPlaceholder, isDynamic, substituteTags } from '../substitute.ts';
import type { RuleScope } from './context.ts';
import { checkDag } from './dag.ts';
import { checkLeafTemplate } from './leaf.ts';
import { checkMetrics, checkPodResources, checkRetryStrategy } from './policies.ts';
import { checkSteps } from './steps.ts';
import { isLeaf, isPodTemplate } from './traits.ts';
import { checkInputs, checkLocation, checkOutputs } from './values.ts';
import { VariableScope } from './variable-scope.ts';
import { checkTags } from './variables.ts';

interface CallOptions {
  /** The arguments, if the workflow itself is the caller. Other callers may pass anything. */
  args?: Arguments;
  /** Argo fully validates only the first of a resource's inline templates, so errors in the others are warnings. */
  isRelaxed?: boolean;
}

function checkKind(fieldPath: FieldPath, template: Template): TemplateKind | undefined {
  const [kind, ...extraKinds] = TEMPLATE_KINDS.filter((name) => template[name]);
  if (!kind) fieldPath.error(`template type unspecified; choose one of: ${TEMPLATE_KINDS.join(', ')}`);
  for (const extraKind of extraKinds)
    fieldPath.join(extraKind).error(`multiple template types specified: ${kind} and ${extraKind}`);
  return extraKinds.length === 0 ? kind : undefined;
}

function checkKindFields(fieldPath: FieldPath, template: Template, kind: TemplateKind): void {
  const rejectField = (field: keyof Template): void =>
    fieldPath.join(field).error(`${kind} template doesn't support ${field}`);
  if (template.podResources && (kind === 'http' || kind === 'plugin')) rejectField('podResources');
  if (template.resourceClaims?.length && !isPodTemplate(template)) rejectField('resourceClaims');
  if (template.pendingTimeout && !isLeaf(template)) rejectField('pendingTimeout');
  if (template.timeout && !isLeaf(template)) rejectField('timeout');
  else if (isIntegerText(template.timeout ?? '')) {
    fieldPath.join('timeout').error(`invalid duration format: specify a unit, as in ${template.timeout}s`);
  }
  for (const [index, { name }] of template.initContainers?.entries() ?? []) {
    if (!name) fieldPath.join('initContainers', index).error('initContainers must all have container name');
  }
}

/** Returns the template's local variables, each with its value or a placeholder. */
function buildLocalValues({ context }: RuleScope, template: Template, args?: Arguments): Map<string, string> {
  const values = new Map<string, string>();
  const setValue = (name: string, value?: string): void => {
    values.set(name, getValueOrPlaceholder(name, substituteTags(value, context.getGlobalValue)));
  };
  const { parameters = [], artifacts = [] } = template.inputs ?? {};
  const argumentsByName = new Map(args?.parameters?.map((parameter) => [parameter.name, parameter]));
  for (const input of parameters) {
    const argument = argumentsByName.get(input.name);
    setValue(`inputs.parameters.${input.name}`, args && (argument ? argument.value : (input.value ?? input.default)));
  }
  setValue('inputs.parameters');
  if (isPodTemplate(template)) setValue('pod.name');
  if (template.retryStrategy) setValue('retries');
  for (const { name, path } of artifacts) {
    setValue(`inputs.artifacts.${name}`);
    if (isLeaf(template)) setValue(`inputs.artifacts.${name}.path`, path);
  }
  return values;
}

/** A caller's arguments replace the values and locations of inputs, so Argo does not read the tags in those. */
function checkLeafTags(scope: RuleScope, template: Template, args: Arguments | undefined): void {
  const { inputs, outputs: _outputs, ...bodyFields } = template;
  checkTags(scope, bodyFields);
  const fieldPath = scope.fieldPath.join('inputs');
  const { parameters = [], artifacts = [] } = inputs ?? {};
  const fixedFields = {
    parameters: parameters.map(({ value: _value, valueFrom: _valueFrom, ...declaration }) => declaration),
    artifacts: artifacts.map(({ path }) => ({ path })),
  };
  checkTags({ ...scope, fieldPath }, fixedFields);
  const argumentArtifacts = new Map(args?.artifacts?.map((artifact) => [artifact.name, artifact]));
  const overridableFields = {
    parameters: parameters.map(({ value, valueFrom }) => ({ value, valueFrom })),
    artifacts: artifacts.map(({ path: _path, ...location }) => argumentArtifacts.get(location.name) ?? location),
  };
  checkTags({ ...scope, fieldPath: args ? fieldPath : fieldPath.relaxRule('variable') }, overridableFields);
}

function declareGlobalOutputs({ context }: RuleScope, { outputs }: Template): void {
  for (const kind of ['parameters', 'artifacts'] as const) {
    for (const { globalName } of outputs?.[kind] ?? []) {
      if (globalName)
        context.globalOutputs.declared.add(`workflow.outputs.${kind}.${isDynamic(globalName) ? '*' : globalName}`);
    }
  }
}

/** `outerScope` has the template's field path and the variables that it inherits. */
export function checkTemplate(outerScope: RuleScope, rawTemplate: Template, { args, isRelaxed }: CallOptions): void {
  const { context } = outerScope;
  const kind = checkKind(outerScope.fieldPath, rawTemplate);
  declareGlobalOutputs(outerScope, rawTemplate);
  checkRetryStrategy(outerScope.fieldPath, rawTemplate.retryStrategy);
  checkPodResources(outerScope.fieldPath, rawTemplate.podResources);
  if (!kind) return;
  checkInputs(outerScope.fieldPath, rawTemplate);

  // Defaults add variables, but are exempt from the rules of each kind: a default `timeout` applies only to leaves.
  const locals = buildLocalValues(outerScope, applyTemplateDefaults(rawTemplate, context.templateDefaults), args);
  const template = substituteTags(rawTemplate, (name) => locals.get(name) ?? context.getGlobalValue(name));
  checkKindFields(outerScope.fieldPath, template, kind);

  const fieldPath = isRelaxed ? outerScope.fieldPath.relaxRule('structure') : outerScope.fieldPath;
  const scope = { ...outerScope, fieldPath: fieldPath, variables: new VariableScope(outerScope.variables) };
  for (const name of locals.keys()) scope.variables.add(name);
  if (template.steps) checkSteps(scope, template.steps);
  else if (template.dag) checkDag(scope, template.dag);
  else {
    checkLeafTags(scope, template, args);
    checkLeafTemplate(scope, template);
  }
  if ((template.steps || template.dag) && template.activeDeadlineSeconds !== undefined) {
    fieldPath.join('activeDeadlineSeconds').error('activeDeadlineSeconds is only valid for leaf templates');
  }
  checkTags({ ...scope, fieldPath: fieldPath.join('outputs') }, template.outputs);
  checkOutputs(fieldPath, template, kind);
  checkLocation(fieldPath.join('archiveLocation'), template.archiveLocation);
  checkMetrics(fieldPath, template.metrics);
}
