// Fetches the templates that a workflow reaches through `templateRef`, so that it never depends on live ones.

import type { Template, WorkflowSpec, WorkflowStep } from '../api/index.ts';
import { estimateJsonLength } from '../api/json/size.ts';
import { getOwnValue } from '../api/json/values.ts';
import { formatMebibytes } from '../api/limits/budget.ts';
import { MAX_REFERENCED_BYTES } from '../api/limits/maximums.ts';
import { workflowTemplate } from '../api/schema/objects.ts';
import { decodeObject } from './decode.ts';
import { type Diagnostic, FieldPath } from './diagnostics.ts';
import {
  findTemplateByName,
  getReferenceScope,
  getStoredKey,
  isLocalScope,
  type TemplateCaller,
  type TemplateScope,
} from './library.ts';
import type { Resource } from './rules/context.ts';
import type { FetchTemplate } from './template-fetcher.ts';

/** The caller's cache returns the same object until it changes, so each version is decoded once. */
const decodedSpecs = new WeakMap<object, WorkflowSpec>();

export function getCallers({ steps, dag }: Template): TemplateCaller[] {
  const calls: WorkflowStep[] = [...(steps?.flat() ?? []), ...(dag?.tasks ?? [])];
  return calls.flatMap((call) => [call, ...Object.values(call.hooks ?? {}), { template: call.onExit }]);
}

/** A template keeps its resource's `podMetadata` in the workflow that calls it. */
function applyPodMetadata(template: Template, { podMetadata }: WorkflowSpec): Template {
  if (!podMetadata) return template;
  const metadata = { ...template.metadata };
  for (const field of ['labels', 'annotations'] as const) {
    if (podMetadata[field]) metadata[field] = { ...podMetadata[field], ...metadata[field] };
  }
  return { ...template, metadata };
}

export class ReferenceResolver {
  /** By `<scope>/<template>`. */
  readonly stored: Record<string, Template>;
  /** The scope of each object that is the `root` of diagnostics. */
  readonly scopes = new Map<object, TemplateScope>();
  private readonly fetchedSpecs = new Map<TemplateScope, WorkflowSpec | undefined>();
  private readonly visitedKeys = new Set<string>();
  private referencedBytes = 0;
  private readonly fetchTemplate: FetchTemplate;
  private readonly diagnostics: Diagnostic[];

  /** `storedTemplates` take precedence over live ones. Malformed resources are reported in `diagnostics`. */
  constructor(fetchTemplate: FetchTemplate, diagnostics: Diagnostic[], storedTemplates: Record<string, Template> = {}) {
    this.fetchTemplate = fetchTemplate;
    this.diagnostics = diagnostics;
    this.stored = { ...storedTemplates };
  }

  hasFetched(scope: TemplateScope): boolean {
    return this.fetchedSpecs.has(scope);
  }

  async fetchSpec(scope: TemplateScope): Promise<WorkflowSpec | undefined> {
    if (this.fetchedSpecs.has(scope)) return this.fetchedSpecs.get(scope);
    const name = scope.slice(scope.indexOf('/') + 1);
    const object =
      name && this.referencedBytes <= MAX_REFERENCED_BYTES
        ? await this.fetchTemplate(name, scope.startsWith('cluster/'))
        : undefined;
    let spec: WorkflowSpec | undefined;
    if (typeof object === 'object' && object !== null) {
      const diagnosticCount = this.diagnostics.length;
      spec =
        decodedSpecs.get(object) ??
        decodeObject(workflowTemplate, object, this.createFieldPath(scope, object, this.diagnostics))?.spec;
      if (spec && this.diagnostics.length === diagnosticCount) decodedSpecs.set(object, spec);
    }
    this.fetchedSpecs.set(scope, spec);
    if (spec) this.chargeBytes(scope, spec);
    return spec;
  }

  /** Reports the `value` that exceeds the limit. Nothing more is fetched or stored after it. */
  private chargeBytes(scope: TemplateScope, value: object): void {
    if (this.referencedBytes > MAX_REFERENCED_BYTES) return;
    this.referencedBytes += estimateJsonLength(value);
    if (this.referencedBytes <= MAX_REFERENCED_BYTES) return;
    const message = `the referenced templates exceed the limit of ${formatMebibytes(MAX_REFERENCED_BYTES)}`;
    this.createFieldPath(scope, value, this.diagnostics).error(message);
  }

  /** Stores every template that `callers` reach. The rules report those that do not exist. */
  async storeReachableTemplates(scope: TemplateScope, callers: TemplateCaller[]): Promise<void> {
    const queue = [{ scope, callers }];
    for (const group of queue) {
      for (const { inline, templateRef, template } of group.callers) {
        if (inline) queue.push({ scope: group.scope, callers: getCallers(inline) });
        const targetScope = templateRef ? getReferenceScope(templateRef) : group.scope;
        const name = templateRef ? templateRef.template : template;
        if (
          !name ||
          isLocalScope(targetScope) ||
          targetScope.includes('{{') ||
          this.visitedKeys.has(getStoredKey(targetScope, name))
        )
          continue;
        this.visitedKeys.add(getStoredKey(targetScope, name));
        queue.push({ scope: targetScope, callers: await this.storeTemplate(targetScope, name) });
      }
    }
  }

  /** Returns the template's calls. A `name` with a tag may resolve to any template of the resource. */
  private async storeTemplate(scope: TemplateScope, name: string): Promise<TemplateCaller[]> {
    const key = getStoredKey(scope, name);
    const storedTemplate = getOwnValue(this.stored, key);
    if (storedTemplate) return getCallers(storedTemplate);
    const spec = await this.fetchSpec(scope);
    if (name.includes('{{')) {
      const templates = [...(spec?.templates ?? []), ...this.listStoredTemplates(scope)];
      return templates.map((template) => ({ template: template.name }));
    }
    const template = spec && findTemplateByName(spec, name);
    if (!template || this.referencedBytes > MAX_REFERENCED_BYTES) return [];
    this.stored[key] = applyPodMetadata(template, spec);
    this.chargeBytes(scope, this.stored[key]);
    return getCallers(template);
  }

  private listStoredTemplates(scope: TemplateScope): Template[] {
    return Object.entries(this.stored)
      .filter(([key, { name }]) => key === getStoredKey(scope, name))
      .map(([, template]) => template);
  }

  /** Returns the resource with stored templates before live ones. Its errors are reported in `diagnostics`. */
  findResource(scope: TemplateScope, diagnostics: Diagnostic[]): Resource | undefined {
    const liveSpec = this.fetchedSpecs.get(scope);
    const templates = [...this.listStoredTemplates(scope), ...(liveSpec?.templates ?? [])];
    if (!liveSpec && templates.length === 0) return undefined;
    const spec = { templates, templateDefaults: liveSpec?.templateDefaults };
    return { spec, fieldPath: this.createFieldPath(scope, { spec }, diagnostics).join('spec'), isPartial: !liveSpec };
  }

  createFieldPath(scope: TemplateScope, root: object, diagnostics: Diagnostic[]): FieldPath {
    this.scopes.set(root, scope);
    return new FieldPath(diagnostics, root);
  }
}
