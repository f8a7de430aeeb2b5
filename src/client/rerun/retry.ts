// `tiphys retry` and `tiphys skip`, for a completed or a running workflow.
import { UserError } from '../../api/errors.ts';
import type { NodeStatus, Workflow } from '../../api/index.ts';
import { isFailurePhase, isTerminalPhase } from '../../api/status/node-phase.ts';
import { hasOwnProgress } from '../../api/status/node-type.ts';
import { isPartialStatus } from '../../api/workflow.ts';
import { findReusableNodes } from '../../replay/dry-run/reusable-nodes.ts';
import { NodeTree } from '../../rerun/node-tree.ts';
import { getRerunBlocker, planRerun, type RerunOptions, type RerunPlan } from '../../rerun/plan.ts';
import type { RerunRequest } from '../../rerun/request.ts';
import { getNodesAfterRerun } from '../../rerun/reset-nodes.ts';
import { createTemplateFetcher } from '../../spec/template-fetcher.ts';
import { findManifest } from '../../storage/nodes/chunks/manifest.ts';
import { applyOverrides } from '../manifests/parameters.ts';
import { getNodes } from '../nodes.ts';
import { compileNodeSelector } from '../selectors.ts';
import type { WorkflowHandle } from '../target.ts';
import { formatInterruptionNotice } from '../watch.ts';
import { copyArtifactFiles } from './artifact-files.ts';
import { findStep, getNodeDefinition, loadTemplateLibrary } from './definitions.ts';
import { createRequestExecutor } from './dry-run-requests.ts';
import { generateRerunId, requestRerun } from './live-request.ts';
import { resetWorkflow } from './reset-workflow.ts';
import { applySpecOverride } from './spec-override.ts';
import { buildStepOutputs, type SuppliedOutputs } from './supplied-outputs.ts';

export interface RetryOptions {
  /** Retries only these failed nodes. Required if the workflow is running. */
  nodes?: string[];
  /** Also reruns the steps that this selector matches, whatever their phase. */
  restartSelector?: string;
  parameters?: Record<string, string>;
  /** Manifests that override the Workflow or its templates. */
  files?: string[];
}

/** A preview of a rerun. Nothing changes until `apply` is called. */
export interface PreparedRerun {
  workflow: Workflow;
  /** Whether the workflow is running. If it is not and is local, `continueLocalRun` must follow `apply`. */
  isLive: boolean;
  /** The steps to rerun, followed by their dependents. */
  steps: { name: string; reason: string }[];
  /** The number of succeeded steps that are reused. */
  reusedCount: number;
  notices: string[];
  /** Returns false if the controller did not respond in time, which leaves the request pending. */
  apply(): Promise<boolean>;
}

interface RerunContext {
  handle: WorkflowHandle;
  workflow: Workflow;
  tree: NodeTree;
  isLive: boolean;
}

interface RerunChange {
  request: Omit<RerunRequest, 'id'>;
  /** Why each step is rerun, by short name. */
  reasons: Map<string, string>;
  /** The Workflow after the rerun is applied. For a running workflow, it is used only to list the reused steps. */
  desired: Workflow;
  notices?: string[];
}

async function loadContext(handle: WorkflowHandle): Promise<RerunContext> {
  const workflow = await handle.read();
  const { name } = handle.key;
  const isLive = !isTerminalPhase(workflow.status?.phase);
  if (isLive && (await handle.isInterrupted())) throw new UserError(formatInterruptionNotice(handle));
  if (!isLive && findManifest(workflow))
    throw new UserError(
      `cannot read the status chunks of ${name}: they have been deleted or modified, or you may not get workflowtaskresults`,
    );
  if (!isLive && isPartialStatus(workflow))
    throw new UserError(`the status of ${name} is only a summary, so it cannot be retried: submit it again`);
  return { handle, workflow, isLive, tree: new NodeTree(Object.values(await getNodes(workflow)), name) };
}

function requirePlan({ tree, isLive }: RerunContext, options: RerunOptions): RerunPlan {
  const plan = planRerun(tree, { ...options, isRunning: isLive });
  if (plan.ok) return plan;
  const hint = `. Nothing was changed: repeat the command after ${tree.workflowName} has completed`;
  throw new UserError(plan.reason === 'downstreamStarted' ? plan.message + hint : plan.message);
}

function applyPlan(workflow: Workflow, { allNodes }: NodeTree, plan: RerunPlan): Workflow {
  return { ...workflow, status: { ...workflow.status, nodes: getNodesAfterRerun(allNodes, plan, Date.now()) } };
}

function selectSteps(tree: NodeTree, selector: string): NodeStatus[] {
  const matches = tree.nodes.filter(compileNodeSelector(selector)).map((node) => tree.getStep(node));
  const steps = matches.filter((step) => !getRerunBlocker(tree, step));
  if (steps.length === 0) throw new UserError(`no step of ${tree.workflowName} matches ${selector}`);
  return steps;
}

function prepareRerun({ handle, workflow, tree, isLive }: RerunContext, change: RerunChange): PreparedRerun {
  const { reasons, desired: newWorkflow, notices = [] } = change;
  let reusedCount = 0;
  for (const node of tree.nodes) {
    if (node.phase !== 'Succeeded' || !hasOwnProgress(node.type) || node.type === 'Container') continue;
    if (newWorkflow.status?.nodes?.[node.id]) reusedCount++;
    else reasons.getOrInsert(tree.getShortName(tree.getStep(node)), 'succeeded, but is not reused');
  }
  async function applyRetry(): Promise<boolean> {
    const request = { id: generateRerunId(), ...change.request };
    if (isLive) return requestRerun(handle, workflow, request);
    await resetWorkflow(handle, workflow, newWorkflow, request);
    return true;
  }
  const steps = Array.from(reasons, ([name, reason]) => ({ name, reason }));
  return { workflow, isLive, steps, reusedCount, notices, apply: applyRetry };
}

/** @throws UserError if the retry is rejected. */
export async function planRetry(handle: WorkflowHandle, options: RetryOptions = {}): Promise<PreparedRerun> {
  const { nodes: names = [], restartSelector, files = [] } = options;
  const parameters = new Map(Object.entries(options.parameters ?? {}));
  const context = await loadContext(handle);
  const { workflow, tree, isLive } = context;
  const { name, namespace } = handle.key;
  const flags = [
    ...files.map((file) => `--with ${file}`),
    ...parameters.keys().map((parameter) => `-p ${parameter}`),
    ...(restartSelector === undefined ? [] : [`restarting ${restartSelector}`]),
  ];
  if (isLive && (names.length === 0 || flags.length > 0))
    throw new UserError(`${name} is still running: only a failed step can be retried, unchanged, with --node`);
  if (workflow.status?.phase === 'Succeeded' && !names.length && !files.length && restartSelector === undefined)
    throw new UserError(`${name} has succeeded: select steps with --restart-successful and --node-field-selector`);

  const nodes = names.map((query) => findStep(tree, query).name);
  const request = { action: 'retry' as const, nodes, note: flags.join(', ') || undefined };
  const restartedSteps = restartSelector === undefined ? [] : selectSteps(tree, restartSelector);
  const library = await loadTemplateLibrary(workflow);
  function hasFailFast(graph: NodeStatus): boolean {
    const template = getNodeDefinition(library, tree, graph).resolved?.template;
    return files.length === 0 && Boolean(template?.failFast || template?.dag?.failFast);
  }
  const hasNewParameters = parameters.size > 0 && files.length === 0;
  const plan = requirePlan(context, { ...request, restartedSteps, hasNewParameters, hasFailFast });
  const workflowCopy = { ...workflow, spec: { ...workflow.spec } };
  applyOverrides(workflowCopy, parameters, undefined);
  if (files.length === 0) {
    const reasons = new Map<string, string>();
    for (const step of [...plan.causes, ...restartedSteps])
      reasons.set(tree.getShortName(step), isFailurePhase(step.phase) ? 'failed' : 'was selected');
    return prepareRerun(context, { request, reasons, desired: applyPlan(workflowCopy, tree, plan) });
  }
  return handle.accessObjects(async (client) => {
    const override = await applySpecOverride(workflowCopy, files, parameters, createTemplateFetcher(client, namespace));
    const executeRequest = createRequestExecutor(client, namespace, override.fetchTemplate);
    const specChange = { workflow, tree, plan, oldTemplates: library, newTemplates: override, executeRequest };
    const { reasons, ...reusedStatus } = await findReusableNodes(specChange, crypto.randomUUID(), Date.now());
    const newWorkflow = { ...override.workflow, status: { ...override.workflow.status, ...reusedStatus } };
    return prepareRerun(context, { request, reasons, desired: newWorkflow, notices: override.notices });
  });
}

/** @throws UserError if the skip is rejected. */
export async function planSkip(
  handle: WorkflowHandle,
  options: SuppliedOutputs & { node: string },
): Promise<PreparedRerun> {
  const context = await loadContext(handle);
  const { workflow, tree } = context;
  const step = findStep(tree, options.node);
  const name = tree.getShortName(step);
  const request = { action: 'skip' as const, nodes: [step.name] };
  const newWorkflow = applyPlan(workflow, tree, requirePlan(context, request));
  const definition = getNodeDefinition(await loadTemplateLibrary(workflow), tree, step);
  const { outputs, files } = buildStepOutputs(name, definition, options);
  const { backend } = handle;
  if (files[0] && backend.kind !== 'local')
    throw new UserError(`a cluster cannot read ${files[0].source}: specify the artifact's location in a repository`);
  const reasons = new Map([[name, 'failed, and is marked as succeeded']]);
  const rerun = prepareRerun(context, { request: { ...request, outputs }, reasons, desired: newWorkflow });
  async function applySkip(): Promise<boolean> {
    if (backend.kind === 'local') await copyArtifactFiles(backend.directory, files);
    return rerun.apply();
  }
  return { ...rerun, apply: applySkip };
}
