// Validates a workflow before it starts, and fetches the templates that it references.
import type { Template, TemplateRef, Workflow, WorkflowSpec } from '../api/index.ts';
import { getOwnValue, isRecord } from '../api/json/values.ts';
import { LABEL } from '../api/labels.ts';
import { findMetadataError } from '../api/metadata/validation.ts';
import { workflow as workflowSchema } from '../api/schema/objects.ts';
import { decodeObject } from './decode.ts';
import { type Diagnostic, describeDiagnostic, FieldPath } from './diagnostics.ts';
import { getBaseSpec, hasRecordedDefaults, omitControlFields } from './effective-spec.ts';
import { getReferenceScope, getStoredKey, type TemplateScope } from './library.ts';
import { mergeSpec } from './merge-spec.ts';
import { ReferenceResolver } from './references.ts';
import { findRestrictionError, isSameSpec } from './restrictions.ts';
import { describeReference } from './rules/calls.ts';
import type { Resource } from './rules/context.ts';
import { checkObjectName, checkTemplateRefConflict, checkWorkflow } from './rules/workflow.ts';
import { isDynamic, substituteTags } from './substitute.ts';
import type { FetchTemplate } from './template-fetcher.ts';
import { checkSupportedFields } from './unsupported.ts';

export interface AdmissionSources {
  /** Ignored for a workflow that has a record of the defaults that it started with. */
  workflowDefaults?: Partial<Workflow>;
  /** Its errors, such as a connection failure, propagate to the caller. */
  fetchTemplate: FetchTemplate;
  templateReferencing?: 'Strict' | 'Secure';
}

type AddedMetadata = Record<'labels' | 'annotations', Record<string, string>>;

export interface AdmittedWorkflow {
  ok: true;
  /** The decoded object. */
  workflow: Workflow;
  /** With `workflowTemplateRef` and then `workflowDefaults` merged. */
  spec: WorkflowSpec;
  /** The part of `spec` that is inherited. */
  baseSpec?: WorkflowSpec;
  /** For `status.storedWorkflowTemplateSpec`. */
  storedSpec?: WorkflowSpec;
  /** For `status.storedTemplates`. */
  stored: Record<string, Template>;
  /** To add to the object. Omits the entries of `workflowMetadata` whose tags resolve only at run time. */
  metadata: AddedMetadata;
}

export interface Rejection {
  ok: false;
  phase: 'Failed' | 'Error';
  message: string;
}

export type Admission = AdmittedWorkflow | Rejection;

const MAX_ERRORS_IN_MESSAGE = 10;
const MAX_ERROR_LENGTH = 1000;
const LOCAL_SCOPE: TemplateScope = 'local/';

function buildErrorRejection(message: string): Rejection {
  return { ok: false, phase: 'Error', message };
}

export function describeErrors(diagnostics: Diagnostic[], references?: ReferenceResolver): string | undefined {
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  const lines = errors.slice(0, MAX_ERRORS_IN_MESSAGE).map((error) => {
    const scope = references?.scopes.get(error.root);
    return `${scope ? `in ${scope}: ` : ''}${describeDiagnostic(error)}`.slice(0, MAX_ERROR_LENGTH);
  });
  if (errors.length > lines.length) lines.push(`and ${errors.length - lines.length} more`);
  return lines.join('; ') || undefined;
}

function findRejection(diagnostics: Diagnostic[], references?: ReferenceResolver): Rejection | undefined {
  const errorText = describeErrors(diagnostics, references);
  return errorText === undefined ? undefined : { ok: false, phase: 'Failed', message: `invalid spec: ${errorText}` };
}

/** Returns the spec that the workflow's spec is merged over, or an error message. */
async function resolveBaseSpec(
  workflow: Workflow,
  sources: AdmissionSources,
  references: ReferenceResolver,
): Promise<WorkflowSpec | undefined | string> {
  const { spec, status } = workflow;
  const defaults = sources.workflowDefaults?.spec;
  const reference = spec.workflowTemplateRef;
  if (!reference) return getBaseSpec({ ...workflow, status: undefined }, defaults);
  const storedBase = status?.storedWorkflowTemplateSpec && getBaseSpec(workflow);
  if (storedBase && sources.templateReferencing !== 'Secure') return storedBase;
  const template = await references.fetchSpec(getReferenceScope(reference));
  if (!template)
    return `${reference.clusterScope ? 'cluster' : ''}workflowtemplate.argoproj.io "${reference.name ?? ''}" not found`;
  // Uses the current defaults, as Argo does: a client could edit the recorded ones to pass the comparison.
  const liveBase = omitControlFields(mergeSpec(defaults, template));
  if (!storedBase || isSameSpec(mergeSpec(storedBase, spec), mergeSpec(liveBase, spec))) return liveBase;
  return 'WorkflowSpec may not change during execution when the controller is set `templateReferencing: Secure`';
}

function buildAddedMetadata(workflow: Workflow, spec: WorkflowSpec, sources: AdmissionSources): AddedMetadata {
  const defaults = hasRecordedDefaults(workflow) ? undefined : sources.workflowDefaults;
  const values = new Map(spec.arguments?.parameters?.map(({ name, value }) => [`workflow.parameters.${name}`, value]));
  for (const field of ['name', 'namespace', 'uid'] as const) values.set(`workflow.${field}`, workflow.metadata[field]);
  const collectEntries = (field: 'labels' | 'annotations'): Record<string, string> => {
    const inheritedEntries = Object.entries(defaults?.metadata?.[field] ?? {});
    const declaredEntries = Object.entries(
      substituteTags(spec.workflowMetadata?.[field] ?? {}, (tag) => values.get(tag)),
    );
    return Object.fromEntries([
      ...inheritedEntries.filter(([key]) => getOwnValue(workflow.metadata[field], key) === undefined),
      ...declaredEntries.filter(([key, value]) => !isDynamic(key) && !isDynamic(value)),
    ]);
  };
  const labels = collectEntries('labels');
  const reference = workflow.spec.workflowTemplateRef;
  if (reference?.name)
    labels[reference.clusterScope ? LABEL.clusterWorkflowTemplate : LABEL.workflowTemplate] = reference.name;
  return { labels, annotations: collectEntries('annotations') };
}

function checkStoredFields(references: ReferenceResolver, diagnostics: Diagnostic[]): void {
  for (const [key, template] of Object.entries(references.stored)) {
    checkSupportedFields(template, references.createFieldPath(key, template, diagnostics), 'error');
  }
}

/** The rules can resolve a reference whose name is a parameter. They then run again with that resource fetched. */
async function validateWorkflow(workflow: Workflow, references: ReferenceResolver): Promise<Diagnostic[]> {
  const { spec, metadata } = workflow;
  const inlineCallers = [...(spec.templates ?? []), spec.templateDefaults].map((template) => ({ inline: template }));
  await references.storeReachableTemplates(LOCAL_SCOPE, [...inlineCallers, ...Object.values(spec.hooks ?? {})]);
  for (;;) {
    const diagnostics: Diagnostic[] = [];
    const resources = new Map<TemplateScope, Resource | undefined>();
    const findResource = (scope: TemplateScope): Resource | undefined =>
      resources.getOrInsertComputed(scope, () => references.findResource(scope, diagnostics));
    const fieldPath = new FieldPath(diagnostics, workflow).join('spec');
    const definingResource = { spec, fieldPath };
    const index = { findResource, listResourceNames: (): string[] => [] };
    checkWorkflow({ purpose: 'run', metadata, spec, fieldPath, definingResource, ...index });
    const unfetchedEntries = [...resources].filter(([scope, resource]) => !resource && !references.hasFetched(scope));
    if (unfetchedEntries.length === 0) {
      checkSupportedFields(spec, fieldPath, 'error');
      checkStoredFields(references, diagnostics);
      return diagnostics;
    }
    for (const [scope] of unfetchedEntries) await references.storeReachableTemplates(scope, [{ template: '{{any}}' }]);
  }
}

/** Never throws for a malformed `object`. Templates stored in its status take precedence over live ones. */
export async function admitWorkflow(object: unknown, sources: AdmissionSources): Promise<Admission> {
  if (!isRecord(object)) return { ok: false, phase: 'Failed', message: 'invalid spec: a workflow must be a map' };
  const diagnostics: Diagnostic[] = [];
  const fieldPath = new FieldPath(diagnostics, object);
  const workflow = decodeObject(workflowSchema, object, fieldPath);
  if (workflow) {
    checkObjectName(fieldPath, workflow.metadata);
    checkTemplateRefConflict(fieldPath.join('spec'), workflow.spec);
  }
  const decodeRejection = findRejection(diagnostics);
  if (decodeRejection || !workflow) return decodeRejection ?? buildErrorRejection('the workflow cannot be decoded');

  const restrictionError = sources.templateReferencing && findRestrictionError(workflow.spec);
  if (restrictionError) return buildErrorRejection(restrictionError);
  const references = new ReferenceResolver(sources.fetchTemplate, diagnostics, workflow.status?.storedTemplates);
  const baseSpec = await resolveBaseSpec(workflow, sources, references);
  if (typeof baseSpec === 'string') return findRejection(diagnostics, references) ?? buildErrorRejection(baseSpec);
  const spec = mergeSpec(baseSpec, workflow.spec);

  const metadata = buildAddedMetadata(workflow, spec, sources);
  const labels = { ...workflow.metadata.labels, ...metadata.labels };
  const annotations = { ...workflow.metadata.annotations, ...metadata.annotations };
  const ruleDiagnostics = await validateWorkflow({ metadata: { labels, annotations }, spec }, references);
  const rejection = findRejection(diagnostics.concat(ruleDiagnostics), references);
  if (rejection) return rejection;

  const metadataError = findMetadataError(metadata);
  if (metadataError) return buildErrorRejection(metadataError);
  const storedSpec = workflow.spec.workflowTemplateRef && { storedSpec: spec };
  return { ok: true, workflow, spec, baseSpec, ...storedSpec, stored: references.stored, metadata };
}

/** Fetches a template whose resource name resolved only at run time, and every template that it reaches. */
export async function loadReference(
  reference: TemplateRef,
  fetchTemplate: FetchTemplate,
): Promise<{ ok: true; stored: Record<string, Template> } | { ok: false; message: string }> {
  const diagnostics: Diagnostic[] = [];
  const references = new ReferenceResolver(fetchTemplate, diagnostics);
  const scope = getReferenceScope(reference);
  await references.storeReachableTemplates(LOCAL_SCOPE, [{ templateRef: reference }]);
  checkStoredFields(references, diagnostics);
  const message = describeErrors(diagnostics, references);
  if (message) return { ok: false, message };
  const { stored } = references;
  if (getOwnValue(stored, getStoredKey(scope, reference.template))) return { ok: true, stored };
  const templatePrefix = (await references.fetchSpec(scope)) ? `template ${reference.template} in ` : '';
  return { ok: false, message: `${templatePrefix}${describeReference(reference)} not found` };
}
