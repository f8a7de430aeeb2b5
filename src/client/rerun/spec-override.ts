// `--with`: replaces a workflow's spec, or the templates that it references, with those in local files.
import { UserError } from '../../api/errors.ts';
import type { Workflow, WorkflowSpec } from '../../api/index.ts';
import { isRecord } from '../../api/json/values.ts';
import { CLUSTER_WORKFLOW_TEMPLATES, WORKFLOW_TEMPLATES, WORKFLOWS } from '../../api/resources.ts';
import { type AdmittedWorkflow, admitWorkflow } from '../../spec/admit.ts';
import { checkDocuments, formatDiagnostic } from '../../spec/documents.ts';
import { getReferenceScope } from '../../spec/library.ts';
import type { FetchTemplate } from '../../spec/template-fetcher.ts';
import { applyOverrides, getParameterValues } from '../manifests/parameters.ts';
import { readSources } from '../manifests/sources.ts';

export interface SpecOverride extends Pick<AdmittedWorkflow, 'spec' | 'stored'> {
  workflow: Workflow;
  fetchTemplate: FetchTemplate;
  notices: string[];
}

type Document = Pick<Workflow, 'kind' | 'metadata' | 'spec'>;

function getTemplateScope({ kind, metadata }: Document): string | undefined {
  const clusterScope = kind === CLUSTER_WORKFLOW_TEMPLATES.kind;
  if (!clusterScope && kind !== WORKFLOW_TEMPLATES.kind) return undefined;
  return getReferenceScope({ name: metadata.name, clusterScope });
}

/** Keeps the submitted values of `oldSpec`, since a file cannot distinguish an edit from a default. Returns notices. */
function preserveSubmitOptions(spec: WorkflowSpec, oldSpec: WorkflowSpec, parameters: Map<string, string>): string[] {
  const notices: string[] = [];
  const oldValues = getParameterValues(oldSpec);
  for (const [name, value] of getParameterValues(spec)) {
    if (!oldValues.has(name) || oldValues.get(name) === value || parameters.has(name)) continue;
    notices.push(
      `The parameter ${name} remains "${oldValues.get(name)}". For the file's value, add -p ${name}=${value}`,
    );
  }
  const { entrypoint } = oldSpec;
  const hasEntrypoint = Array.isArray(spec.templates) && spec.templates.some((entry) => entry?.name === entrypoint);
  if (hasEntrypoint && spec.entrypoint !== entrypoint) notices.push(`The entrypoint remains ${entrypoint}.`);
  applyOverrides({ spec }, new Map([...oldValues, ...parameters]), hasEntrypoint ? entrypoint : undefined);
  spec.serviceAccountName ??= oldSpec.serviceAccountName;
  spec.priority ??= oldSpec.priority;
  return notices;
}

/** `workflow` must already include `parameters`. @throws UserError with the location and cause of each error. */
export async function applySpecOverride(
  workflow: Workflow,
  files: string[],
  parameters: Map<string, string>,
  fetchLiveTemplate: FetchTemplate,
): Promise<SpecOverride> {
  const notices: string[] = [];
  const { sources, diagnostics: readErrors } = await readSources(files);
  const { manifests, diagnostics } = checkDocuments(sources, ({ kind, spec }) => {
    if (kind === WORKFLOWS.kind && isRecord(spec))
      notices.push(...preserveSubmitOptions(spec, workflow.spec, parameters));
  });
  const errors = [...readErrors, ...diagnostics].filter(({ severity }) => severity === 'error');
  if (errors.length > 0) throw new UserError(`nothing was changed\n${errors.map(formatDiagnostic).join('\n')}`);
  const documents: Document[] = JSON.parse(JSON.stringify(manifests.map(({ object }) => object)));
  const [newWorkflow, extraWorkflow] = documents.filter(({ kind }) => kind === WORKFLOWS.kind);
  if (extraWorkflow) throw new UserError(`there is more than one Workflow in ${files.join(', ')}`);
  const templates = new Map<string, Document>();
  for (const document of documents) {
    const scope = getTemplateScope(document);
    if (scope) templates.set(scope, document);
    else if (document !== newWorkflow) notices.push(`A ${document.kind} in the files is ignored.`);
  }

  const spec = newWorkflow?.spec ?? workflow.spec;
  const fetchTemplate: FetchTemplate = async (name, clusterScope) =>
    templates.get(getReferenceScope({ name, clusterScope })) ?? fetchLiveTemplate(name, clusterScope);
  const isOverridden = (key: string): boolean => templates.has(key.slice(0, key.lastIndexOf('/')));
  const storedTemplates = Object.entries(workflow.status?.storedTemplates ?? {});
  const baseTemplate = spec.workflowTemplateRef && templates.get(getReferenceScope(spec.workflowTemplateRef));
  if (!newWorkflow && !baseTemplate && !storedTemplates.some(([key]) => isOverridden(key)))
    throw new UserError(`${files.join(', ')} has no Workflow, and no template that ${workflow.metadata.name} uses`);
  const status = {
    storedTemplates: Object.fromEntries(storedTemplates.filter(([key]) => !isOverridden(key))),
    storedWorkflowTemplateSpec: await buildStoredSpec(workflow, spec, baseTemplate, fetchLiveTemplate),
  };
  const admission = await admitWorkflow({ ...workflow, spec, status }, { fetchTemplate });
  if (!admission.ok) throw new UserError(`nothing was changed: ${admission.message}`);
  const storedWorkflowTemplateSpec = status.storedWorkflowTemplateSpec && admission.storedSpec;
  const { stored } = admission;
  const newStatus = { ...workflow.status, storedTemplates: stored, storedWorkflowTemplateSpec };
  return { workflow: { ...workflow, spec, status: newStatus }, spec: admission.spec, stored, fetchTemplate, notices };
}

/** Carries over the controller's `workflowDefaults` from the previous stored spec, since a client cannot read them. */
async function buildStoredSpec(
  { spec: { workflowTemplateRef: oldReference }, status }: Workflow,
  { workflowTemplateRef: reference }: WorkflowSpec,
  baseTemplate: Document | undefined,
  fetchLiveTemplate: FetchTemplate,
): Promise<WorkflowSpec | undefined> {
  const isSameReference = reference && oldReference && getReferenceScope(reference) === getReferenceScope(oldReference);
  const storedSpec = isSameReference ? status?.storedWorkflowTemplateSpec : undefined;
  if (!baseTemplate) return storedSpec;
  const liveTemplate = await fetchLiveTemplate(baseTemplate.metadata.name ?? '', reference?.clusterScope === true);
  const liveSpec = (liveTemplate as Document | undefined)?.spec ?? {};
  const defaults = Object.entries(storedSpec ?? {}).filter(([field]) => !Object.hasOwn(liveSpec, field));
  return { ...Object.fromEntries(defaults), ...baseTemplate.spec };
}
