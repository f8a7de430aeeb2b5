// Builds the Workflows that `submit` creates, from files or from a resource in the cluster.
import type { KubeObject, ResourceType } from '../../api/cluster.ts';
import { UserError } from '../../api/errors.ts';
import type { CronWorkflow, Workflow } from '../../api/index.ts';
import { isRecord } from '../../api/json/values.ts';
import { ANNOTATION, LABEL, omitControllerLabels } from '../../api/labels.ts';
import { CLUSTER_WORKFLOW_TEMPLATES, CRON_WORKFLOWS, WORKFLOW_TEMPLATES, WORKFLOWS } from '../../api/resources.ts';
import { admitWorkflow } from '../../spec/admit.ts';
import { buildScheduledWorkflow } from '../../spec/cron/scheduled-workflow.ts';
import { describeDiagnostic } from '../../spec/diagnostics.ts';
import { formatDiagnostic } from '../../spec/documents.ts';
import { lintObjects } from '../../spec/lint.ts';
import { type Manifest, readManifests } from '../../spec/manifests.ts';
import type { ClusterTarget } from '../target.ts';
import { applyOverrides, readParameters } from './parameters.ts';
import type { InputFlags } from './run-input.ts';
import { readSources } from './sources.ts';

const KIND_PATTERNS: [ResourceType, RegExp][] = [
  [CRON_WORKFLOWS, /^(cronworkflows?|cronwf|cwf)$/i],
  [WORKFLOW_TEMPLATES, /^(workflowtemplates?|wftmpl)$/i],
  [CLUSTER_WORKFLOW_TEMPLATES, /^(clusterworkflowtemplates?|cwftmpl|cwft)$/i],
];

export interface SubmitOptions extends InputFlags {
  name?: string;
  generateName?: string;
  serviceaccount?: string;
  priority?: number;
  labels?: Record<string, string>;
  scheduledTime?: string;
  instanceid?: string;
  /** If false, only admission errors are reported, and lint is skipped. */
  strict?: boolean;
}

/** Also drops the status and controller labels of a Workflow that was exported from a cluster. */
export function applySubmitOptions({ metadata, spec }: Workflow, options: SubmitOptions, namespace: string): Workflow {
  const { serviceaccount: serviceAccountName = spec.serviceAccountName, priority = spec.priority } = options;
  const { scheduledTime, instanceid } = options;
  const labels = omitControllerLabels(metadata.labels);
  return {
    apiVersion: WORKFLOWS.apiVersion,
    kind: WORKFLOWS.kind,
    metadata: {
      name: options.name ?? (options.generateName ? undefined : metadata.name),
      generateName: options.generateName ?? metadata.generateName,
      namespace: metadata.namespace || namespace,
      labels: { ...labels, ...options.labels, ...(instanceid && { [LABEL.instanceId]: instanceid }) },
      annotations: { ...metadata.annotations, ...(scheduledTime && { [ANNOTATION.scheduledTime]: scheduledTime }) },
      finalizers: metadata.finalizers,
      ownerReferences: metadata.ownerReferences,
    },
    spec: { ...spec, serviceAccountName, priority },
  };
}

function buildWorkflow(type: ResourceType, source: KubeObject): Workflow {
  const { name } = source.metadata;
  const generateName = `${name}-`;
  if (type === CRON_WORKFLOWS) {
    const { metadata, spec } = buildScheduledWorkflow(source as CronWorkflow, Date.now());
    return { metadata: { ...metadata, name: undefined, generateName }, spec };
  }
  const clusterScope = !type.namespaced || undefined;
  const labels = { [clusterScope ? LABEL.clusterWorkflowTemplate : LABEL.workflowTemplate]: name ?? '' };
  return { metadata: { generateName, labels }, spec: { workflowTemplateRef: { name, clusterScope } } };
}

/**
 * Runs the controller's admission on `workflow` with the cluster's templates, and returns the errors.
 * If `manifest` is set it also lints, and prefers lint errors because they have source positions.
 */
async function findErrors({ cluster }: ClusterTarget, workflow: Workflow, manifest?: Manifest): Promise<string[]> {
  const object = JSON.parse(JSON.stringify(workflow));
  const templates: Record<string, unknown>[] = [];
  const admission = await admitWorkflow(object, {
    async fetchTemplate(name: string, clusterScope: boolean): Promise<unknown> {
      const type = clusterScope ? CLUSTER_WORKFLOW_TEMPLATES : WORKFLOW_TEMPLATES;
      const template = await cluster.get(type, { namespace: object.metadata.namespace, name });
      if (template) templates.push({ ...template });
      return template;
    },
  });
  const errors = (manifest ? lintObjects([object, ...templates]) : []).flatMap((diagnostic) => {
    const { root, severity, path, excerpt } = diagnostic;
    const position = root === object && severity === 'error' && manifest?.getPosition(path, excerpt);
    return position ? formatDiagnostic({ ...position, severity, message: describeDiagnostic(diagnostic) }) : [];
  });
  return errors.length > 0 || admission.ok ? errors : [admission.message];
}

function throwOnErrors(errors: string[]): void {
  if (errors.length > 0) throw new UserError(`nothing was submitted\n${errors.join('\n')}`);
}

/** Returns the Workflows in `files`, and the kinds of the other objects. @throws UserError if any is invalid. */
export async function readWorkflowFiles(
  target: ClusterTarget,
  files: string[],
  options: SubmitOptions,
): Promise<{ workflows: Workflow[]; otherKinds: string[] }> {
  const parameters = await readParameters(options.parameter, options.parameterFile);
  const { sources, diagnostics } = await readSources(files);
  const manifests = sources.flatMap((source) => readManifests(source, diagnostics));
  // Warnings are included, because one may name the cause of an error, such as a pasted code fence.
  if (diagnostics.some(({ severity }) => severity === 'error')) throwOnErrors(diagnostics.map(formatDiagnostic));
  const otherKinds = new Set<string>();
  const workflows: Workflow[] = [];
  const errors: string[] = [];
  for (const manifest of manifests) {
    if (manifest.object.kind !== WORKFLOWS.kind) {
      otherKinds.add(String(manifest.object.kind));
      continue;
    }
    applyOverrides(manifest.object, parameters, options.entrypoint);
    // A manifest may omit `metadata` if the command line supplies the name.
    const rawWorkflow = { metadata: {}, ...manifest.object, status: undefined } as Workflow;
    const isWellFormed = isRecord(rawWorkflow.metadata) && isRecord(rawWorkflow.spec);
    const workflow = isWellFormed ? applySubmitOptions(rawWorkflow, options, target.namespace) : rawWorkflow;
    // Validation includes the fields that are not sent, so that it reports a misspelled one.
    const metadata = { ...rawWorkflow.metadata, ...workflow.metadata };
    const lintInput = isWellFormed ? { ...rawWorkflow, metadata, spec: workflow.spec } : rawWorkflow;
    errors.push(...(await findErrors(target, lintInput, options.strict === false ? undefined : manifest)));
    workflows.push(workflow);
  }
  throwOnErrors(errors);
  if (workflows.length === 0) throw new UserError(`there is no object of kind Workflow in ${files.join(', ')}`);
  return { workflows, otherKinds: [...otherKinds] };
}

/** `sourceRef` has the form `KIND/NAME`. */
export async function buildFromSource(
  target: ClusterTarget,
  sourceRef: string,
  options: SubmitOptions,
): Promise<Workflow> {
  const [, kind = '', name] = /^([^/]+)\/(.+)$/.exec(sourceRef) ?? [];
  const type = KIND_PATTERNS.find(([, pattern]) => pattern.test(kind))?.[0];
  if (!type || !name) throw new UserError(`--from ${sourceRef}: expected cronwf/NAME, wftmpl/NAME or cwftmpl/NAME`);
  const source = await target.cluster.get(type, { namespace: target.namespace, name });
  if (!source) throw new UserError(`there is no ${type.kind} "${name}" in ${target.description}`);
  const workflow = applySubmitOptions(buildWorkflow(type, source), options, target.namespace);
  applyOverrides(workflow, await readParameters(options.parameter, options.parameterFile), options.entrypoint);
  throwOnErrors(await findErrors(target, workflow));
  return workflow;
}
