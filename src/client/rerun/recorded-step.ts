// `tiphys run --only NODE --from HISTORY`: builds a workflow that runs one step with its recorded inputs.
import { existsSync } from 'node:fs';
import {
  buildRepositoryLocation,
  getArtifactKey,
  hasLocationOrKey,
  LOCAL_STORE_ENDPOINT,
  resolveArtifactLocation,
} from '../../api/artifacts/location.ts';
import { UserError } from '../../api/errors.ts';
import type { Artifact, NodeStatus, Workflow, WorkflowSpec } from '../../api/index.ts';
import { CLUSTER_WORKFLOW_TEMPLATES, WORKFLOW_TEMPLATES, WORKFLOWS } from '../../api/resources.ts';
import { isPodBacked } from '../../api/status/node-type.ts';
import { getNodeInputs } from '../../api/status/shared-values.ts';
import { Replayer } from '../../replay/replayer.ts';
import { NodeTree } from '../../rerun/node-tree.ts';
import type { AdmittedWorkflow } from '../../spec/admit.ts';
import type { Source } from '../../spec/documents.ts';
import { getEffectiveSpec } from '../../spec/effective-spec.ts';
import { isLocalScope } from '../../spec/library.ts';
import { readManifests } from '../../spec/manifests.ts';
import { readHistoryFile } from '../history-file.ts';
import { openLocalTarget } from '../local/target.ts';
import { getParameterValues } from '../manifests/parameters.ts';
import { type ArtifactFile, getLocalArtifactPath } from './artifact-files.ts';
import { findStep, getNodeDefinition } from './definitions.ts';

const ENTRYPOINT = 'tiphys-only';

function parseScope(scope: string): { name: string; clusterScope: boolean } {
  return { name: scope.slice(scope.indexOf('/') + 1), clusterScope: scope.startsWith('cluster/') };
}

function getResourceKind(clusterScope: boolean | undefined): string {
  return (clusterScope ? CLUSTER_WORKFLOW_TEMPLATES : WORKFLOW_TEMPLATES).kind;
}

/** A recorded value is data, so `{{` in it must not be parsed as a tag once it is written into a spec. */
function escapeTags(value: string | undefined): string | undefined {
  return value?.replaceAll('{{', '{{= "{" + "{" }}');
}

export class RecordedStep {
  private readonly tree: NodeTree;
  private readonly step: NodeStatus;
  private readonly workflow: Workflow;
  private readonly historyFile: string;

  private constructor(workflow: Workflow, historyFile: string, nodeName: string) {
    this.workflow = workflow;
    this.historyFile = historyFile;
    this.tree = new NodeTree(Object.values(workflow.status?.nodes ?? {}), workflow.metadata.name ?? '');
    this.step = findStep(this.tree, nodeName);
    const { type, phase } = this.step;
    const name = this.tree.getShortName(this.step);
    if (type === 'TaskGroup' || type === 'StepGroup') throw new UserError(`${name} is a group: specify a step`);
    if (type === 'Skipped') throw new UserError(`${name} has no recorded inputs, because it was ${phase}`);
  }

  static async read(historyFile: string, nodeName: string): Promise<RecordedStep> {
    const replayer = new Replayer(await readHistoryFile(historyFile));
    return new RecordedStep(replayer.getWorkflow(replayer.lastFrameIndex), historyFile, nodeName);
  }

  private get spec(): WorkflowSpec {
    const { workflowTemplateRef: _, ...spec } = getEffectiveSpec(this.workflow);
    return spec;
  }

  get parameters(): Map<string, string> {
    return getParameterValues(this.spec);
  }

  /** Returns the recorded Workflow and templates as manifests, except those that `sources` already define. */
  buildMissingSources(sources: Source[]): Source[] {
    const getManifestKey = ({ kind, metadata }: Partial<Workflow>): string =>
      kind === WORKFLOWS.kind ? kind : `${kind} ${metadata?.name}`;
    const manifests = sources.flatMap((source) => readManifests(source, []));
    const suppliedKeys = new Set(manifests.map(({ object }) => getManifestKey(object)));
    const { metadata, spec, status } = this.workflow;
    const { namespace, labels, annotations } = metadata;
    const storedTemplates = Object.entries(status?.storedTemplates ?? {});
    const entriesByScope = Map.groupBy(storedTemplates, ([key]) => key.slice(0, key.lastIndexOf('/')));
    const objects = Array.from(entriesByScope, ([scope, entries]): Workflow => {
      const { name, clusterScope } = parseScope(scope);
      const templates = entries.map(([, template]) => template);
      return { kind: getResourceKind(clusterScope), metadata: { name }, spec: { templates } };
    });
    const baseRef = spec.workflowTemplateRef;
    const isBaseSupplied = baseRef && suppliedKeys.has(`${getResourceKind(baseRef.clusterScope)} ${baseRef.name}`);
    const newMetadata = { generateName: 'only-', namespace, labels, annotations };
    objects.push({ kind: WORKFLOWS.kind, metadata: newMetadata, spec: isBaseSupplied ? spec : this.spec });
    return objects
      .filter((object) => !suppliedKeys.has(getManifestKey(object)))
      .map((object) => ({
        file: `${this.historyFile} (${getManifestKey(object)})`,
        text: JSON.stringify({ apiVersion: WORKFLOWS.apiVersion, ...object }),
      }));
  }

  /** Returns the admitted `spec` with an entrypoint that runs only this step, and the artifact files to copy. */
  async buildSingleStepSpec(admission: AdmittedWorkflow): Promise<{ spec: WorkflowSpec; files: ArtifactFile[] }> {
    const { step, tree } = this;
    const { spec, stored } = admission;
    const { task, resolved: resolvedTemplate } = getNodeDefinition(
      { workflowName: tree.workflowName, spec, stored },
      tree,
      step,
    );
    if (!resolvedTemplate)
      throw new UserError(`the template of ${tree.getShortName(step)} is not defined in the files`);
    const { template, scope } = resolvedTemplate;
    const templateRef = isLocalScope(scope) ? undefined : { ...parseScope(scope), template: template.name };
    const caller = task?.inline ? { inline: task.inline } : templateRef ? { templateRef } : { template: template.name };
    // The inputs of a Steps or DAG template may still contain tags that its steps resolve, such as `{{pod.name}}`.
    const inputNode = tree.isGroup(step) ? step : (tree.findLastAttempt(step) ?? step);
    const inputs = getNodeInputs(tree.allNodes, inputNode);
    const isLeaf = isPodBacked(inputNode.type) || inputNode.type === 'Suspend';
    const parameters = inputs?.parameters?.map(({ name, value }) => ({
      name,
      value: isLeaf ? escapeTags(value) : value,
    }));
    const files: ArtifactFile[] = [];
    const artifacts = await Promise.all(
      (inputs?.artifacts ?? []).filter(hasLocationOrKey).map((artifact) => this.resolveInputArtifact(artifact, files)),
    );
    const steps = [[{ name: task?.name ?? 'step', ...caller, arguments: { parameters, artifacts } }]];
    const { workflowTemplateRef, onExit, hooks, shutdown, suspend, templates: allTemplates = [], ...fields } = spec;
    const templates = [...allTemplates.filter(({ name }) => name !== ENTRYPOINT), { name: ENTRYPOINT, steps }];
    return { spec: JSON.parse(JSON.stringify({ ...fields, entrypoint: ENTRYPOINT, templates })), files };
  }

  /** Adds an artifact of a local run to `files`, to be copied from its directory. Others keep their location. */
  private async resolveInputArtifact(input: Artifact, files: ArtifactFile[]): Promise<Artifact> {
    const { path, mode, recurseMode, globalName, ...artifact } = input;
    const { metadata, status } = this.workflow;
    const repository = buildRepositoryLocation(status?.artifactRepositoryRef?.artifactRepository);
    const location = resolveArtifactLocation(artifact, repository);
    if (location.s3?.endpoint !== LOCAL_STORE_ENDPOINT) return location;
    const [key, bucket] = [getArtifactKey(location) ?? '', location.s3.bucket];
    const localRuns = await openLocalTarget().listWorkflows();
    const backend = localRuns.find(({ handle }) => handle.key.uid === metadata.uid)?.handle.backend;
    const source = backend?.kind === 'local' ? getLocalArtifactPath(backend.directory, key, bucket) : undefined;
    if (source && existsSync(source)) files.push({ source, key, bucket });
    else if (!artifact.optional)
      throw new UserError(`the input artifact "${artifact.name}" of the local run ${metadata.name} has been deleted`);
    return location;
  }
}
