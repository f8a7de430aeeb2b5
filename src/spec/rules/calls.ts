// Rules that steps and DAG tasks share: their callees, their loops, and the variables that they define.

import type { LifecycleHook, Sequence, Template, WorkflowStep } from '../../api/index.ts';
import { isIntegerText } from '../../api/json/integer.ts';
import { parseLargeInteger } from '../../api/json/large-integers.ts';
import { isRecord } from '../../api/json/values.ts';
import { MAX_LOOP_ITEMS } from '../../api/limits/maximums.ts';
import type { FieldPath } from '../diagnostics.ts';
import { applyTemplateDefaults, findTemplateByName, getReferenceScope, type TemplateCaller } from '../library.ts';
import { hasExpression, isDynamic } from '../substitute.ts';
import type { Resource, RuleScope } from './context.ts';
import { hasResult } from './traits.ts';
import { checkArguments, checkRequiredInputs } from './values.ts';
import type { VariableScope } from './variable-scope.ts';
import { checkTags, type VariableUse } from './variables.ts';

export interface Callee {
  resource: Resource;
  template: Template;
}

/** Reports at `fieldPath` if `resource` has no template with `name`. */
export function requireTemplate(
  fieldPath: FieldPath,
  resource: Resource,
  name: string,
  messageSuffix: string = '',
): Callee | undefined {
  const template = findTemplateByName(resource.spec, name);
  if (template) return { resource, template };
  const names = resource.spec.templates?.values().map((candidate) => candidate.name ?? '') ?? [];
  fieldPath.error(`template name '${name}' undefined${messageSuffix}`, { lookup: [name, names] });
  return undefined;
}

export function describeReference({ name, clusterScope }: { name?: string; clusterScope?: boolean }): string {
  return `${clusterScope ? 'ClusterWorkflowTemplate' : 'WorkflowTemplate'} '${name}'`;
}

/** Undefined if the callee does not exist, which is reported, or if its name resolves only at run time. */
function findCallee({ context, resource, fieldPath }: RuleScope, caller: TemplateCaller): Callee | undefined {
  const { template: name, templateRef: reference } = caller;
  if (!reference) {
    if (!name) fieldPath.error('one of template, templateRef and inline is required');
    return name && !hasExpression(name) ? requireTemplate(fieldPath.join('template'), resource, name) : undefined;
  }
  const refPath = fieldPath.join('templateRef');
  if (name) fieldPath.join('template').error('template name cannot be specified with templateRef');
  if (!reference.name) refPath.error('resource name is required');
  if (!reference.template) refPath.error('template name is required');
  if (!reference.name || !reference.template || isDynamic(reference.name + reference.template)) return undefined;
  const refResource = context.findResource(getReferenceScope(reference));
  const refText = describeReference(reference);
  if (refResource) return requireTemplate(refPath.join('template'), refResource, reference.template, ` in ${refText}`);
  const message = `template reference ${reference.name}.${reference.template} not found: there is no ${refText}`;
  refPath.join('name').error(message, { lookup: [reference.name, context.listResourceNames(reference.clusterScope)] });
  return undefined;
}

/** Checks the template that `call` names, and returns it with its defaults, if it resolves statically. */
export function checkCallee(scope: RuleScope, call: WorkflowStep): Template | undefined {
  const { context, fieldPath } = scope;
  const callee = call.inline && !call.template && !call.templateRef ? undefined : findCallee(scope, call);
  if (callee) context.enqueueTemplate(callee.resource, callee.template);
  const rawTemplate = call.inline ?? callee?.template;
  if (!rawTemplate) return undefined;
  const template = applyTemplateDefaults(rawTemplate, context.templateDefaults);
  checkRequiredInputs(fieldPath, template, call.arguments);
  return template;
}

/** Argo resolves a hook's template only when the hook fires, so a missing one is a warning. */
export function checkHooks(scope: RuleScope, hooks: Record<string, LifecycleHook> | undefined): void {
  for (const [name, hook] of Object.entries(hooks ?? {})) {
    const hookPath = scope.fieldPath.join('hooks', name);
    if (name !== 'exit' && !hook.expression) hookPath.error('expression is required, except in the exit hook');
    findCallee({ ...scope, fieldPath: hookPath.relaxRule('structure') }, hook);
  }
}

function getSequenceLength({ count, start = 0, end }: Sequence): number {
  if (count !== undefined) return Number(count);
  const [first, last] = [start, end ?? start].map((bound) => parseLargeInteger(String(bound)));
  return Math.abs(first && last ? Number(last - first) : Number(end ?? start) - Number(start)) + 1;
}

/** Argo parses these only when a workflow reaches the loop, so an invalid one is a warning. */
function checkSequenceNumbers(fieldPath: FieldPath, sequence: Sequence): void {
  for (const field of ['count', 'start', 'end'] as const) {
    const text = String(sequence[field] ?? 0);
    if (!isDynamic(text) && !isIntegerText(text)) fieldPath.join(field).warn(`must be an integer, not '${text}'`);
  }
}

/** Checks the loop of `call`, and adds the variables of its item to `scope.variables`. */
export function checkLoop({ fieldPath, variables }: RuleScope, call: WorkflowStep): void {
  const { withItems, withParam, withSequence } = call;
  if ([withItems?.length, withParam, withSequence].filter(Boolean).length > 1) {
    fieldPath.error('only one of withItems, withParam, withSequence can be specified');
  }
  if (withSequence?.count !== undefined && withSequence.end !== undefined) {
    fieldPath.join('withSequence').error('only one of count or end can be defined in withSequence');
  }
  if (withSequence) checkSequenceNumbers(fieldPath.join('withSequence'), withSequence);
  const length = withSequence ? getSequenceLength(withSequence) : (withItems?.length ?? 0);
  const loopPath = fieldPath.join(withSequence ? 'withSequence' : 'withItems');
  if (length > MAX_LOOP_ITEMS) loopPath.error(`${length} items exceed the limit of ${MAX_LOOP_ITEMS}`);
  if (withParam || withItems?.length === 0) variables.addPrefix('item');
  for (const item of withItems ?? []) {
    if (Array.isArray(item)) for (const index of item.keys()) variables.add(`item.[${index}]`);
    else if (isRecord(item)) for (const key of Object.keys(item)) variables.add(`item.${key}`);
  }
}

export function isLoop(call: WorkflowStep): boolean {
  return Boolean(call.withItems || call.withParam || call.withSequence);
}

const resultNamesByTemplate = new WeakMap<Template, Set<string>>();

function listResultNames(callee: Template): Set<string> {
  const names = new Set(['id', 'status', 'startedAt', 'finishedAt', 'hostNodeName']);
  if (callee.daemon) names.add('ip');
  if (hasResult(callee)) names.add('outputs.result').add('exitCode');
  for (const { name } of callee.outputs?.parameters ?? []) names.add(`outputs.parameters.${name}`);
  for (const { name } of callee.outputs?.artifacts ?? []) names.add(`outputs.artifacts.${name}`);
  return names;
}

/** Adds the variables of a completed step or task. `prefix` is `steps.<name>` or `tasks.<name>`. */
export function addResults(variables: VariableScope, prefix: string, call: WorkflowStep, callee?: Template): void {
  variables.addPrefix(prefix, callee ? resultNamesByTemplate.getOrInsertComputed(callee, listResultNames) : 'any');
  if (!isLoop(call)) return;
  variables.add(`${prefix}.outputs.parameters`);
  if (callee?.containerSet) for (const name of ['outputs.result', 'exitCode']) variables.add(`${prefix}.${name}`);
}

/** Checks the arguments, tags and inline template of `call`, and returns the variables that it uses. */
export function checkCallValues(scope: RuleScope, call: WorkflowStep): VariableUse[] {
  const { inline, ...callFields } = call;
  checkArguments(scope.fieldPath.join('arguments'), call.arguments, false);
  if (call.onExit && !isDynamic(call.onExit)) {
    requireTemplate(scope.fieldPath.join('onExit').relaxRule('structure'), scope.resource, call.onExit);
  }
  if (inline) scope.context.checkInlineTemplate({ ...scope, fieldPath: scope.fieldPath.join('inline') }, inline);
  return checkTags(scope, callFields);
}
