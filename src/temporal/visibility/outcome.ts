// Builds the result or failure with which a Temporal run closes.
import type { NodePhase, NodeStatus, Outputs } from '../../api/index.ts';
import { setOwnValue } from '../../api/json/values.ts';
import { WORKFLOW_NODE } from '../../api/node-names.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { type EngineState, findNode, getItemNodes, type Node } from '../../engine/index.ts';
import type { WorkflowOutcome, WorkflowResult } from './protocol.ts';
import { formatStepName } from './step-names.ts';

/** In characters of JSON. At three bytes each, a result fits in a payload and beside a task's other commands. */
const MAX_OUTPUTS_LENGTH = 256 * 1024;
const MAX_OMITTED_NAMES = 100;
const MAX_TEXT_LENGTH = 1000;

export interface CompletedWorkflow {
  name: string;
  phase: NodePhase;
  message?: string;
  isStopped: boolean;
  entryOutputs?: Outputs;
  globalOutputs?: Outputs;
  rootCause?: NodeStatus;
}

export function truncateText(text: string): string {
  return text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH).toWellFormed()}...` : text;
}

/** A global output replaces the entrypoint's output of the same name. */
function buildResult({ phase, entryOutputs, globalOutputs }: CompletedWorkflow): WorkflowResult {
  const outputs: WorkflowResult['outputs'] = { parameters: {}, artifacts: {} };
  const omittedOutputs: string[] = [];
  let remainingLength = MAX_OUTPUTS_LENGTH;
  function reserveSpace(path: string, value: unknown): boolean {
    const { length } = JSON.stringify([path, value]);
    const isFitting = length <= remainingLength;
    if (isFitting) remainingLength -= length;
    else if (omittedOutputs.length < MAX_OMITTED_NAMES) omittedOutputs.push(truncateText(path));
    return isFitting;
  }
  function mergeByName<T extends { name?: string }>(entryItems: T[] = [], globalItems: T[] = []): Map<string, T> {
    return new Map([...entryItems, ...globalItems].map((item) => [item.name ?? '', item]));
  }
  for (const [name, { value }] of mergeByName(entryOutputs?.parameters, globalOutputs?.parameters))
    if (value !== undefined && reserveSpace(`parameters.${name}`, value)) setOwnValue(outputs.parameters, name, value);
  for (const [name, artifact] of mergeByName(entryOutputs?.artifacts, globalOutputs?.artifacts))
    if (reserveSpace(`artifacts.${name}`, artifact)) setOwnValue(outputs.artifacts, name, artifact);
  if (entryOutputs?.result !== undefined && reserveSpace('result', entryOutputs.result))
    outputs.result = entryOutputs.result;
  return { phase, outputs, omittedOutputs: omittedOutputs.length > 0 ? omittedOutputs : undefined };
}

export function buildOutcome(workflow: CompletedWorkflow): WorkflowOutcome {
  const { name, phase, rootCause } = workflow;
  const heading = `Workflow ${name} completed as ${phase}`;
  const causeMessage = rootCause?.message ?? workflow.message;
  const location = rootCause ? `${heading} at node ${truncateText(rootCause.name)}` : heading;
  return {
    result: buildResult(workflow),
    isStopped: workflow.isStopped && phase !== 'Succeeded',
    summary: rootCause ? `${heading} at step ${formatStepName(rootCause.name, name)}` : heading,
    message: causeMessage ? `${location}: ${truncateText(causeMessage)}` : location,
  };
}

function hasFailed(node: Node | undefined): boolean {
  return isFailurePhase(node?.status.phase);
}

/** Like `tiphys why`, this does not descend into a Retry node. */
function findRootCause(state: EngineState, node: Node): NodeStatus {
  const isLoop = node.role === 'task' && (node.status.type === 'TaskGroup' || !node.shown);
  const cause = isLoop
    ? getItemNodes(state, node).find(hasFailed)
    : node.failedTask && findNode(state, node.failedTask);
  return cause ? findRootCause(state, cause) : node.status;
}

/** `state` must be that of a finished engine. */
export function buildEngineOutcome(state: EngineState): WorkflowOutcome {
  const { name } = state.workflow;
  const { status, halt: cancellationReason } = findNode(state, WORKFLOW_NODE) as Node;
  const entry = findNode(state, name);
  const failedRoot = [entry, findNode(state, `${name}.onExit`)].find(hasFailed);
  return buildOutcome({
    name,
    phase: status.phase ?? 'Error',
    message: status.message,
    isStopped: cancellationReason === 'Stop' || cancellationReason === 'Terminate',
    entryOutputs: entry?.status.outputs,
    globalOutputs: state.status.outputs,
    rootCause: failedRoot && findRootCause(state, failedRoot),
  });
}
