import type { Template } from './index.ts';

export const TEMPLATE_KINDS = [
  'container',
  'containerSet',
  'steps',
  'dag',
  'script',
  'resource',
  'data',
  'suspend',
  'http',
  'plugin',
] as const;

export type TemplateKind = (typeof TEMPLATE_KINDS)[number];

export function getTemplateKind(template: Template): TemplateKind | undefined {
  return TEMPLATE_KINDS.find((kind) => template[kind] !== undefined);
}
