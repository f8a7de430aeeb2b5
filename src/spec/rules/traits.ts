// Predicates on a template's kind.
import type { Template } from '../../api/index.ts';
import { getTemplateKind, type TemplateKind } from '../../api/template-kind.ts';

const POD_KINDS: readonly (TemplateKind | undefined)[] = ['container', 'containerSet', 'script', 'resource', 'data'];

export function isPodTemplate(template: Template): boolean {
  return POD_KINDS.includes(getTemplateKind(template));
}

/** Returns true if `template` neither calls other templates nor suspends. */
export function isLeaf(template: Template): boolean {
  return isPodTemplate(template) || template.http !== undefined || template.plugin !== undefined;
}

export function hasMainContainer(containerSet: Template['containerSet']): boolean {
  return containerSet?.containers.some((container) => container.name === 'main') ?? false;
}

export function hasResult({ container, containerSet, script, data, http, plugin }: Template): boolean {
  return Boolean(container ?? script ?? data ?? http ?? plugin) || hasMainContainer(containerSet);
}
