// Stop, terminate, suspend and resume, as the same patches that Argo's clients send.
import { setTimeout as sleep } from 'node:timers/promises';
import { hasStatusCode } from '../api/cluster.ts';
import { UserError } from '../api/errors.ts';
import type { NodeStatus, Parameter, Workflow } from '../api/index.ts';
import { createMergePatch } from '../api/json/merge-patch.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import { formatTimestamp } from '../api/status/timestamp.ts';
import type { StatusPatch } from '../storage/nodes/chunks/chunked-status.ts';
import { findManifest } from '../storage/nodes/chunks/manifest.ts';
import { compressNodes } from '../storage/nodes/node-storage.ts';
import { getNodes } from './nodes.ts';
import { compileNodeSelector } from './selectors.ts';
import type { WorkflowHandle } from './target.ts';

const MAX_ATTEMPTS = 20;
const MAX_RETRY_DELAY_MS = 200;

export interface ResumeOptions {
  /** Resumes only the matching Suspend nodes, and leaves `spec.suspend` set. */
  nodeFieldSelector?: string;
  /** Values for outputs that are `valueFrom: {supplied: {}}`. */
  outputs?: ReadonlyMap<string, string>;
}

/**
 * Applies the result of `buildPatch`, and returns false if that is undefined. On a resourceVersion conflict it reads
 * the Workflow and calls `buildPatch` again, so neither write is lost.
 */
export async function editWorkflow(
  handle: WorkflowHandle,
  buildPatch: (storedWorkflow: Workflow) => Promise<{ metadata?: object; spec?: object; status?: object } | undefined>,
): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    const storedWorkflow = await handle.readStored();
    try {
      const patch = await buildPatch(storedWorkflow);
      if (!patch) return false;
      const { resourceVersion } = storedWorkflow.metadata;
      await handle.patch({ ...patch, metadata: { ...patch.metadata, resourceVersion } });
      return true;
    } catch (error) {
      if (attempt === MAX_ATTEMPTS || !hasStatusCode(error, 409)) throw error;
      await sleep(Math.random() * MAX_RETRY_DELAY_MS);
    }
  }
}

function assertNotCompleted({ metadata, status: { phase } = {} }: Workflow): void {
  if (isTerminalPhase(phase)) throw new UserError(`workflow ${metadata.name} is already completed: ${phase}`);
}

/** Sends no resourceVersion, so frequent status writes cannot starve the patch. */
export async function patchSpec(handle: WorkflowHandle, spec: Workflow['spec']): Promise<void> {
  assertNotCompleted(await handle.readStored());
  await handle.patch({ spec });
}

export function isAwaitingResume({ type, phase }: NodeStatus): boolean {
  return type === 'Suspend' && phase === 'Running';
}

/** Applies `completeNodes` to the waiting Suspend nodes that match `selector`. Undefined if none is waiting. */
async function buildCompletionPatch(
  handle: WorkflowHandle,
  storedWorkflow: Workflow,
  selector: string | undefined,
  completeNodes: (waitingNodes: NodeStatus[]) => NodeStatus[],
): Promise<StatusPatch | undefined> {
  const isMatch = compileNodeSelector(selector);
  assertNotCompleted(storedWorkflow);
  const fullWorkflow = await handle.expandStatus(storedWorkflow);
  const nodes = await getNodes(fullWorkflow);
  const waitingNodes = Object.values(nodes).filter((node) => isAwaitingResume(node) && isMatch(node));
  if (selector !== undefined && waitingNodes.length === 0) {
    throw new UserError(`no suspend node of ${storedWorkflow.metadata.name} is waiting and matches ${selector}`);
  }
  const finishedAt = formatTimestamp(Date.now());
  const completedNodes = completeNodes(waitingNodes).map((node) => ({ ...node, finishedAt }));
  return completedNodes.length > 0 ? buildNodesPatch(handle, storedWorkflow, fullWorkflow, completedNodes) : undefined;
}

/** Fails the waiting Suspend nodes that match. The workflow continues as after any failed step. */
export async function failSuspendNodes(handle: WorkflowHandle, selector: string, message?: string): Promise<void> {
  const failNode = (node: NodeStatus): NodeStatus => ({ ...node, phase: 'Failed', message: message ?? node.message });
  await editWorkflow(handle, (storedWorkflow) =>
    buildCompletionPatch(handle, storedWorkflow, selector, (nodes) => nodes.map(failNode)),
  );
}

export function getSuppliedOutputs(node: NodeStatus): Parameter[] {
  return node.outputs?.parameters?.filter(({ valueFrom }) => valueFrom?.supplied) ?? [];
}

/** As in Argo, an output may remain unset if the node is resumed by `nodeFieldSelector`. */
function resumeNode(node: NodeStatus, { nodeFieldSelector, outputs }: ResumeOptions): NodeStatus {
  const parameters = node.outputs?.parameters?.map((parameter) => {
    const { valueFrom, ...output } = parameter;
    if (!valueFrom?.supplied) return parameter;
    const value = outputs?.get(output.name) ?? valueFrom.default;
    if (value !== undefined) return { ...output, value };
    if (nodeFieldSelector !== undefined) return parameter;
    const hint = `set it with -p ${output.name}=VALUE`;
    throw new UserError(`the output "${output.name}" of ${node.displayName} has no value and no default: ${hint}`);
  });
  return { ...node, phase: 'Succeeded', outputs: node.outputs && { ...node.outputs, parameters } };
}

/** Returns false if nothing was suspended. */
export function resumeWorkflow(handle: WorkflowHandle, options: ResumeOptions = {}): Promise<boolean> {
  function resumeNodes(waitingNodes: NodeStatus[]): NodeStatus[] {
    const expectedNames = new Set(waitingNodes.flatMap(getSuppliedOutputs).map(({ name }) => name));
    const unexpectedName = [...(options.outputs?.keys() ?? [])].find((name) => !expectedNames.has(name));
    if (unexpectedName !== undefined) {
      const suffix = expectedNames.size > 0 ? `, only for ${[...expectedNames].join(', ')}` : '';
      throw new UserError(`no node of ${handle.key.name} is waiting for an output "${unexpectedName}"${suffix}`);
    }
    return waitingNodes.map((node) => resumeNode(node, options));
  }
  return editWorkflow(handle, async (storedWorkflow) => {
    const nodesPatch = await buildCompletionPatch(handle, storedWorkflow, options.nodeFieldSelector, resumeNodes);
    const spec = storedWorkflow.spec.suspend && options.nodeFieldSelector === undefined ? { suspend: null } : undefined;
    return (spec || nodesPatch) && { ...nodesPatch, spec };
  });
}

/** Builds a patch that replaces `editedNodes`, in `storedWorkflow`'s storage mode. `fullWorkflow` has all nodes. */
export async function buildNodesPatch(
  handle: WorkflowHandle,
  storedWorkflow: Workflow,
  fullWorkflow: Workflow,
  editedNodes: NodeStatus[],
): Promise<StatusPatch> {
  const { nodes: previousNodes = {}, outputs } = fullWorkflow.status ?? {};
  const nodes = { ...previousNodes, ...Object.fromEntries(editedNodes.map((node) => [node.id, node])) };
  // If only the summary could be read, patch the summary, as Argo's clients do.
  const edit = { nodes, outputs, changedNodes: editedNodes };
  const chunkedPatch = !findManifest(fullWorkflow) && (await handle.appendStatusEdit(storedWorkflow, edit));
  if (chunkedPatch) return chunkedPatch;
  if (!storedWorkflow.status?.compressedNodes) return { status: { nodes: createMergePatch(previousNodes, nodes) } };
  return { status: { compressedNodes: await compressNodes(JSON.stringify(nodes)) } };
}
