// Builds the objects of a local run from manifest files. All validation happens here, before anything starts.
import type { KubeObject, ResourceType } from '../../api/cluster.ts';
import { UserError } from '../../api/errors.ts';
import type { Template, Workflow } from '../../api/index.ts';
import { isRecord, type Path } from '../../api/json/values.ts';
import { omitControllerLabels, STUBS_ANNOTATION } from '../../api/labels.ts';
import {
  CLUSTER_WORKFLOW_TEMPLATES,
  CONFIG_MAPS,
  SECRETS,
  SERVICE_ACCOUNTS,
  WORKFLOW_TEMPLATES,
  WORKFLOWS,
} from '../../api/resources.ts';
import { type AdmittedWorkflow, admitWorkflow } from '../../spec/admit.ts';
import { checkDocuments, formatDiagnostic, type Manifest, type SourceDiagnostic } from '../../spec/documents.ts';
import type { RunObjects } from '../local/create-run.ts';
import { applyOverrides, readParameters } from './parameters.ts';
import { collectExecutorAccounts, collectImages, findReachableTemplates } from './reachable-templates.ts';
import { readSources } from './sources.ts';

const SUPPORTING_TYPES: ResourceType[] = [WORKFLOW_TEMPLATES, CLUSTER_WORKFLOW_TEMPLATES, CONFIG_MAPS, SECRETS];

export interface InputFlags {
  parameter?: string[];
  parameterFile?: string;
  entrypoint?: string;
}

export interface PartialRunFlags {
  /** `STEP=FILE` */
  stub?: string[];
  /** The name of a node in the history file `from`. */
  only?: string;
  from?: string;
}

type SupportingObjects = RunObjects['supporting'];

export interface RunInput extends RunObjects {
  warnings: string[];
}

function createError(manifest: Manifest, path: Path, message: string): SourceDiagnostic {
  return { ...manifest.getPosition(path), severity: 'error', message };
}

function throwOnErrors(diagnostics: SourceDiagnostic[]): void {
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  if (errors.length > 0) throw new UserError(`the workflow cannot run\n${errors.map(formatDiagnostic).join('\n')}`);
}

function getSingleWorkflow(manifests: Manifest[], files: string[]): Manifest {
  const [workflow, ...duplicates] = manifests.filter(({ object }) => object.kind === WORKFLOWS.kind);
  if (!workflow) throw new UserError(`there is no object of kind Workflow in ${files.join(', ')}`);
  throwOnErrors(
    duplicates.map((duplicate) => createError(duplicate, ['kind'], 'found a second Workflow, but expected only one')),
  );
  return workflow;
}

/** Appends the errors that it finds to `errors`. */
function collectDependencies(manifests: Manifest[], namespace: string, errors: SourceDiagnostic[]): SupportingObjects {
  const identities = new Set<string>();
  return manifests.flatMap((manifest) => {
    const { kind, metadata: rawMetadata, data, stringData, binaryData } = manifest.object;
    const type = SUPPORTING_TYPES.find((candidate) => candidate.kind === kind);
    if (!type) return [];
    const addError = (path: Path, message: string): void => void errors.push(createError(manifest, path, message));
    const metadata = { namespace, name: undefined, ...(isRecord(rawMetadata) ? rawMetadata : {}) };
    const identity = `${kind} "${metadata.name}"${type.namespaced ? ` in namespace "${metadata.namespace}"` : ''}`;
    if (typeof metadata.name !== 'string') addError(['metadata'], `a ${kind} requires metadata.name`);
    else if (identities.has(identity)) addError(['metadata', 'name'], `${identity} is defined twice`);
    identities.add(identity);
    for (const [field, values] of Object.entries({ data, stringData, binaryData })) {
      const invalidEntries = Object.entries(values ?? {}).filter(([, value]) => typeof value !== 'string');
      for (const [key] of invalidEntries) addError([field, key], `${field}.${key} must be a string: put it in quotes`);
    }
    return [{ type, object: { ...manifest.object, metadata } }];
  });
}

function checkParameterValues(manifest: Manifest): SourceDiagnostic[] {
  const { spec } = manifest.object as Partial<Workflow>;
  return (spec?.arguments?.parameters ?? []).flatMap(({ name, value, valueFrom }, index) => {
    const message = `parameter "${name}" has no value: set it with -p ${name}=VALUE`;
    const isMissing = (value ?? valueFrom ?? spec?.workflowTemplateRef) === undefined;
    return isMissing ? [createError(manifest, ['spec', 'arguments', 'parameters', index], message)] : [];
  });
}

/** Locates the error at the template's definition if a manifest has it by name, and otherwise at `workflow`. */
function rejectResourceTemplate({ name }: Template, manifests: Manifest[], workflow: Manifest): SourceDiagnostic {
  const message = `template "${name ?? 'inline'}" is a resource template, which requires a cluster`;
  for (const manifest of manifests) {
    const templates = (manifest.object as Partial<Workflow>).spec?.templates;
    if (!Array.isArray(templates)) continue;
    const index = templates.findIndex((template) => template?.name === name && template.resource);
    if (index >= 0) return createError(manifest, ['spec', 'templates', index, 'resource'], message);
  }
  return createError(workflow, ['spec'], message);
}

/** A local run has no API server to authenticate to, so a ServiceAccount only has to exist, with an empty token. */
function buildPlaceholderAccounts(names: string[], namespace: string | undefined): SupportingObjects {
  if (names.length === 0) return [];
  const token = { name: 'tiphys-empty-token' };
  const accounts = names.map((name) => ({ metadata: { namespace, name }, secrets: [token] }));
  return [
    { type: SECRETS, object: { metadata: { namespace, ...token } } },
    ...accounts.map((object) => ({ type: SERVICE_ACCOUNTS, object })),
  ];
}

/** Lets a Workflow that was exported from a cluster run from the start under the local controller. */
function stripClusterState({ metadata, spec }: Workflow): Workflow {
  const { name, generateName } = metadata;
  const namespace = metadata.namespace || 'default';
  const { [STUBS_ANNOTATION]: _, ...userAnnotations } = metadata.annotations ?? {};
  const annotations = metadata.annotations && userAnnotations;
  const labels = omitControllerLabels(metadata.labels);
  const { apiVersion, kind } = WORKFLOWS;
  return { apiVersion, kind, metadata: { name, generateName, namespace, labels, annotations }, spec };
}

/** @throws UserError with the position and cause of each error. */
export async function readRunInput(files: string[], flags: InputFlags & PartialRunFlags): Promise<RunInput> {
  const { only: nodeName, from: historyFile = '' } = flags;
  const recordedStep =
    nodeName === undefined
      ? undefined
      : await (await import('../rerun/recorded-step.ts')).RecordedStep.read(historyFile, nodeName);
  const overrides = await readParameters(flags.parameter, flags.parameterFile);
  const parameters = new Map([...(recordedStep?.parameters ?? []), ...overrides]);
  const { sources, diagnostics: readErrors } = await readSources(files);
  const allSources = [...sources, ...(recordedStep?.buildMissingSources(sources) ?? [])];
  const { manifests, diagnostics } = checkDocuments(allSources, (object) => {
    if (object.kind === WORKFLOWS.kind) applyOverrides(object, parameters, flags.entrypoint);
  });
  throwOnErrors([...readErrors, ...diagnostics]);

  const manifest = getSingleWorkflow(manifests, files);
  const workflow = stripClusterState(manifest.object as unknown as Workflow);
  const { metadata } = workflow;
  const dependencies = collectDependencies(manifests, metadata.namespace ?? '', diagnostics);
  throwOnErrors([...diagnostics, ...checkParameterValues(manifest)]);

  async function fetchTemplate(name: string, clusterScope: boolean): Promise<KubeObject | undefined> {
    const expectedType = clusterScope ? CLUSTER_WORKFLOW_TEMPLATES : WORKFLOW_TEMPLATES;
    const templates = dependencies.filter(({ type, object }) => type === expectedType && object.metadata.name === name);
    return templates.find(({ object }) => clusterScope || object.metadata.namespace === metadata.namespace)?.object;
  }
  async function getAdmission(): Promise<AdmittedWorkflow> {
    const result = await admitWorkflow(workflow, { fetchTemplate });
    if (result.ok) return result;
    throw new UserError(formatDiagnostic(createError(manifest, ['spec'], result.message)));
  }

  let admission = await getAdmission();
  const singleStep = await recordedStep?.buildSingleStepSpec(admission);
  if (singleStep) {
    workflow.spec = singleStep.spec;
    admission = await getAdmission();
  }
  const stubPlan = flags.stub && (await (await import('../rerun/stubs.ts')).readStubs(flags.stub, admission));
  if (stubPlan) metadata.annotations = { ...metadata.annotations, [STUBS_ANNOTATION]: JSON.stringify(stubPlan.stubs) };
  const templates = findReachableTemplates(admission, stubPlan?.tasks).map(({ template }) => template);
  const resourceTemplates = templates.filter(({ resource }) => resource);
  throwOnErrors(resourceTemplates.map((template) => rejectResourceTemplate(template, manifests, manifest)));
  dependencies.push(...buildPlaceholderAccounts(collectExecutorAccounts(templates, admission), metadata.namespace));
  return {
    workflow,
    supporting: dependencies,
    images: collectImages(templates, admission),
    artifactFiles: [...(singleStep?.files ?? []), ...(stubPlan?.files ?? [])],
    warnings: diagnostics.map(formatDiagnostic),
  };
}
