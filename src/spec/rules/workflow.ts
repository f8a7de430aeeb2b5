// Checks a workflow's spec and every template that it defines or reaches.
import type { Arguments, ExecutorPlugin, ObjectMeta, Template, WorkflowSpec } from '../../api/index.ts';
import { matchesSelector } from '../../api/metadata/label-selector.ts';
import { findKeyError } from '../../api/metadata/validation.ts';
import { type FieldPath, getParseError } from '../diagnostics.ts';
import { applyTemplateDefaults } from '../library.ts';
import { getValueOrPlaceholder, isDynamic, substituteTags } from '../substitute.ts';
import { checkHooks, requireTemplate } from './calls.ts';
import type { Resource, RuleScope, ValidationContext } from './context.ts';
import { checkNames, NODE_NAME } from './names.ts';
import { checkMetrics, checkPodResources, checkRetryStrategy } from './policies.ts';
import { checkTemplate } from './template.ts';
import { checkArguments, checkRequiredInputs } from './values.ts';
import { VariableScope } from './variable-scope.ts';

export interface ValidationTarget extends Pick<ValidationContext, 'findResource' | 'listResourceNames'> {
  /**
   * `run`: about to start. `lint`: parameters may be supplied at submission.
   * `library`: a template resource, whose callers supply the parameters and the entrypoint.
   */
  purpose: 'run' | 'lint' | 'library';
  metadata: ObjectMeta;
  /** With any `workflowTemplateRef` and defaults merged. */
  spec: WorkflowSpec;
  fieldPath: FieldPath;
  /** The resource that defines the templates of `spec`. */
  definingResource: Resource;
}

const POD_GC_STRATEGIES = ['OnPodCompletion', 'OnPodSuccess', 'OnWorkflowCompletion', 'OnWorkflowSuccess'];

const WORKFLOW_VARIABLES = ['name', 'namespace', 'uid', 'mainEntrypoint', 'serviceAccountName', 'status'];
const RUNTIME_PREFIXES = [
  'outputs',
  'steps.name',
  'tasks.name',
  'workflow.creationTimestamp',
  'workflow.scheduledTime',
  'workflow.duration',
];

function buildGlobalValues({ spec, metadata }: ValidationTarget): Map<string, string> {
  const values = new Map<string, string>();
  const setValue = (name: string, value?: string): void => {
    values.set(`workflow.${name}`, getValueOrPlaceholder(`workflow.${name}`, value));
  };
  for (const name of WORKFLOW_VARIABLES) setValue(name);
  if (spec.priority !== undefined) setValue('priority', String(spec.priority));
  if (spec.onExit || spec.hooks) setValue('failures');
  const { labels, labelsFrom, annotations } = spec.workflowMetadata ?? {};
  const groups = {
    labels: Object.keys({ ...metadata.labels, ...labels, ...labelsFrom }),
    annotations: Object.keys({ ...metadata.annotations, ...annotations }),
    ...(spec.arguments?.parameters?.length ? { parameters: [] } : {}),
  };
  for (const [group, keys] of Object.entries(groups)) {
    setValue(group);
    for (const key of ['json', ...keys]) setValue(`${group}.${key}`);
  }
  const getValue = (name: string): string | undefined => values.get(name);
  for (const { name, value } of spec.arguments?.parameters ?? [])
    setValue(`parameters.${name}`, substituteTags(value, getValue));
  return values;
}

function checkExecutorPlugin(fieldPath: FieldPath, { metadata, spec }: ExecutorPlugin): void {
  const { ports, resources, securityContext } = spec.sidecar.container;
  if (!metadata.name) fieldPath.join('metadata').error('name is required');
  const requiredFields = {
    ports: ports?.length,
    'resources.requests': resources?.requests,
    'resources.limits': resources?.limits,
    securityContext,
  };
  for (const [field, value] of Object.entries(requiredFields)) {
    if (!value) fieldPath.join('spec', 'sidecar', 'container').error(`${field} is required`);
  }
}

function checkMetadataKeys(fieldPath: FieldPath, metadata: WorkflowSpec['workflowMetadata']): void {
  for (const field of ['labels', 'labelsFrom', 'annotations'] as const) {
    for (const key of Object.keys(metadata?.[field] ?? {})) {
      const error = !isDynamic(key) && findKeyError(field === 'annotations' ? field : 'labels', key);
      if (error) fieldPath.join(field, key).error(error);
    }
  }
}

function checkSpecFields(fieldPath: FieldPath, spec: WorkflowSpec): void {
  checkMetadataKeys(fieldPath.join('workflowMetadata'), spec.workflowMetadata);
  const { strategy, labelSelector } = spec.podGC ?? {};
  fieldPath.join('podGC', 'strategy').checkEnum(strategy, POD_GC_STRATEGIES, `unknown strategy '${strategy}'`);
  const selectorError = labelSelector && getParseError(() => matchesSelector(labelSelector));
  if (selectorError) fieldPath.join('podGC', 'labelSelector').error(selectorError);
  if ((spec.parallelism ?? 1) < 1) fieldPath.join('parallelism').warn('no pod starts until parallelism is at least 1');
  checkPodResources(fieldPath, spec.podResources);
  for (const [index, plugin] of spec.executorPlugins?.entries() ?? []) {
    checkExecutorPlugin(fieldPath.join('executorPlugins', index), plugin);
  }
  if (!isDynamic(spec.retryStrategy?.retryPolicy ?? ''))
    checkRetryStrategy(fieldPath.relaxRule('structure'), spec.retryStrategy);
  checkMetrics(fieldPath.relaxRule('structure'), spec.metrics);
}

function checkGlobalOutputs({ declared: declaredNames, used: outputUses }: ValidationContext['globalOutputs']): void {
  for (const { name, fieldPath, excerpt } of outputUses) {
    if (declaredNames.has(name) || declaredNames.has(`${name.split('.', 3).join('.')}.*`)) continue;
    fieldPath.error(`failed to resolve ${excerpt}`, { rule: 'variable', excerpt, lookup: [name, declaredNames] });
  }
}

const templateIndexes = new WeakMap<WorkflowSpec, Map<Template, number>>();

function getTemplatePath({ spec, fieldPath }: Resource, template: Template): FieldPath {
  const indexes = templateIndexes.get(spec) ?? new Map(spec.templates?.map((item, index) => [item, index]));
  templateIndexes.set(spec, indexes);
  return fieldPath.join('templates', indexes.get(template) ?? 0);
}

/** Reports diagnostics at the field paths of `target` and of the resources that it calls. */
export function checkWorkflow(target: ValidationTarget): void {
  const { purpose, spec, fieldPath, definingResource } = target;
  const values = buildGlobalValues(target);
  const globals = new VariableScope();
  for (const name of values.keys()) globals.add(name);
  for (const prefix of RUNTIME_PREFIXES) globals.addPrefix(prefix);
  if (purpose === 'library') globals.addPrefix('workflow.parameters');

  const queue = new Map<Template, { resource: Resource; args?: Arguments }>();
  const specsWithInline = new Set<WorkflowSpec>();
  const context: ValidationContext = {
    templateDefaults: spec.templateDefaults,
    getGlobalValue: (name) => values.get(name),
    globalOutputs: { declared: new Set(), used: [] },
    findResource: target.findResource,
    listResourceNames: target.listResourceNames,
    enqueueTemplate(resource, template): void {
      if (!queue.has(template)) queue.set(template, { resource });
    },
    checkInlineTemplate(scope: RuleScope, template: Template): void {
      const isRelaxed = !template.name && specsWithInline.has(scope.resource.spec);
      if (!template.name) specsWithInline.add(scope.resource.spec);
      checkTemplate(scope, template, { isRelaxed });
    },
  };

  checkArguments(fieldPath.join('arguments'), spec.arguments, purpose !== 'run');
  checkSpecFields(fieldPath, spec);
  checkHooks({ context, resource: definingResource, fieldPath, variables: globals }, spec.hooks);
  if (!spec.entrypoint && purpose !== 'library') fieldPath.error('spec.entrypoint is required');
  for (const field of ['entrypoint', 'onExit'] as const) {
    const name = spec.workflowTemplateRef ? substituteTags(spec[field], context.getGlobalValue) : spec[field];
    if (!name || (spec.workflowTemplateRef && isDynamic(name))) continue;
    const { template } = requireTemplate(fieldPath.join(field), definingResource, name) ?? {};
    if (!template || (purpose === 'library' && field === 'entrypoint')) continue;
    checkRequiredInputs(fieldPath.join(field), applyTemplateDefaults(template, spec.templateDefaults), spec.arguments);
    if (!queue.has(template)) queue.set(template, { resource: definingResource, args: spec.arguments ?? {} });
  }

  checkNames(definingResource.fieldPath.join('templates'), definingResource.spec.templates, NODE_NAME);
  for (const template of definingResource.spec.templates ?? []) context.enqueueTemplate(definingResource, template);
  for (const [template, { resource, args }] of queue) {
    const templatePath = getTemplatePath(resource, template);
    checkTemplate({ context, resource, fieldPath: templatePath, variables: globals }, template, { args });
  }
  checkGlobalOutputs(context.globalOutputs);
}

/** A workflow's name is used as a label value, which Kubernetes limits to 63 characters. */
export function checkObjectName(fieldPath: FieldPath, { name = '' }: ObjectMeta, maxLength: number = 63): void {
  if (name.length <= maxLength) return;
  const message = `name must not be more than ${maxLength} characters long (currently ${name.length})`;
  fieldPath.join('metadata', 'name').error(message);
}

/** `spec` must be the workflow's spec before merging. */
export function checkTemplateRefConflict(fieldPath: FieldPath, spec: WorkflowSpec): void {
  if (spec.workflowTemplateRef && spec.templates?.length) {
    fieldPath.join('templates').error('templates cannot be specified together with workflowTemplateRef');
  }
}
