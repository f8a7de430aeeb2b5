// Static analysis of the templates, images and service accounts that a local run can use.
import type { Template } from '../../api/index.ts';
import type { AdmittedWorkflow } from '../../spec/admit.ts';
import { getLocalScope, type ResolvedTemplate, resolveTemplate, type TemplateCaller } from '../../spec/library.ts';
import { getCallers } from '../../spec/references.ts';
import { isDynamic, substituteTags } from '../../spec/substitute.ts';

export function findReachableTemplates(
  { spec, stored: storedTemplates }: AdmittedWorkflow,
  stubbedCallers?: Set<TemplateCaller | undefined>,
): ResolvedTemplate[] {
  const library = { workflowName: '', spec, stored: storedTemplates };
  const visitedTemplates = new Map<Template, ResolvedTemplate>();
  const roots = [{ template: spec.entrypoint }, { template: spec.onExit }, ...Object.values(spec.hooks ?? {})];
  const calls = roots.map((caller: TemplateCaller) => ({ scope: getLocalScope(library), caller }));
  for (const { scope, caller } of calls) {
    const callee = resolveTemplate(library, scope, caller);
    if (!callee || stubbedCallers?.has(caller) || visitedTemplates.has(callee.template)) continue;
    visitedTemplates.set(callee.template, callee);
    for (const nestedCaller of getCallers(callee.template)) calls.push({ scope: callee.scope, caller: nestedCaller });
  }
  return [...visitedTemplates.values()];
}

/** Substitutes workflow parameters, and omits names that still contain a tag. */
function resolveStaticNames(names: string[], { spec }: AdmittedWorkflow): string[] {
  const values = new Map(spec.arguments?.parameters?.map(({ name, value }) => [`workflow.parameters.${name}`, value]));
  return [...new Set(substituteTags(names, (tag) => values.get(tag)))].filter((name) => !isDynamic(name));
}

export function collectImages(templates: Template[], admission: AdmittedWorkflow): string[] {
  const containers = templates.flatMap(({ container, script, containerSet, initContainers = [], sidecars = [] }) =>
    [container, script, containerSet?.containers, initContainers, sidecars].flat(),
  );
  const names = containers.flatMap((container) => container?.image || []);
  return resolveStaticNames(names, admission);
}

export function collectExecutorAccounts(templates: Template[], admission: AdmittedWorkflow): string[] {
  const names = [admission.spec, ...templates].flatMap(({ executor }) => executor?.serviceAccountName || []);
  return resolveStaticNames(names, admission);
}
