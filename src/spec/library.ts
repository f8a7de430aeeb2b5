// Resolves the template that a step, task or hook calls. This runs in the sandbox, so it imports no schemas.
import type { Template, TemplateRef, WorkflowSpec } from '../api/index.ts';
import { mergeDefaults } from '../api/json/strategic-merge.ts';
import { getOwnValue } from '../api/json/values.ts';
import { getTemplateKind, TEMPLATE_KINDS } from '../api/template-kind.ts';

/** Where a template is defined: `local/<workflow name>`, `namespaced/<name>` or `cluster/<name>`. */
export type TemplateScope = string;

export interface TemplateLibrary {
  workflowName: string;
  spec: WorkflowSpec;
  /** Templates of other resources, by `<scope>/<template>`. Entries may be added at any time. */
  stored: Record<string, Template>;
}

export interface TemplateCaller {
  template?: string;
  templateRef?: TemplateRef;
  inline?: Template;
}

export interface ResolvedTemplate {
  template: Template;
  /** The scope in which the template's calls are resolved. */
  scope: TemplateScope;
}

const templatesBySpec = new WeakMap<WorkflowSpec, Map<string | undefined, Template>>();
const mergedByDefaults = new WeakMap<Template, WeakMap<Template, Template>>();

export function getLocalScope(library: Pick<TemplateLibrary, 'workflowName'>): TemplateScope {
  return `local/${library.workflowName}`;
}

export function getReferenceScope(reference: { name?: string; clusterScope?: boolean }): TemplateScope {
  return `${reference.clusterScope ? 'cluster' : 'namespaced'}/${reference.name ?? ''}`;
}

export function isLocalScope(scope: TemplateScope): boolean {
  return scope.startsWith('local/');
}

export function getStoredKey(scope: TemplateScope, templateName: string | undefined): string {
  return `${scope}/${templateName ?? ''}`;
}

function indexTemplates({ templates }: WorkflowSpec): Map<string | undefined, Template> {
  return new Map(templates?.toReversed().map((template) => [template.name, template]));
}

/** Returns the first template with `name`, without `templateDefaults`. */
export function findTemplateByName(spec: WorkflowSpec, name: string | undefined): Template | undefined {
  const templatesByName = templatesBySpec.getOrInsertComputed(spec, indexTemplates);
  return name ? templatesByName.get(name) : undefined;
}

/** Omits the defaults for other template kinds: those of `container` do not make a script a container. */
export function applyTemplateDefaults(template: Template, defaults: Template | undefined): Template {
  if (!defaults) return template;
  const cache = mergedByDefaults.getOrInsertComputed(defaults, () => new WeakMap());
  return cache.getOrInsertComputed(template, () => {
    const applicableDefaults = { ...defaults };
    const templateKind = getTemplateKind(template);
    for (const kind of TEMPLATE_KINDS) if (kind !== templateKind) delete applicableDefaults[kind];
    return mergeDefaults(applicableDefaults, template);
  });
}

/** The template has the workflow's `templateDefaults` merged. It is shared, and must not be mutated. */
export function resolveTemplate(
  { spec, stored }: TemplateLibrary,
  callerScope: TemplateScope,
  caller: TemplateCaller,
): ResolvedTemplate | undefined {
  const scope = caller.templateRef && !caller.inline ? getReferenceScope(caller.templateRef) : callerScope;
  const name = caller.templateRef ? caller.templateRef.template : caller.template;
  const template =
    caller.inline ??
    (isLocalScope(scope) ? findTemplateByName(spec, name) : getOwnValue(stored, getStoredKey(scope, name)));
  return template && { template: applyTemplateDefaults(template, spec.templateDefaults), scope };
}
