// Computes the result of a stage once all of its tasks are fulfilled.

import type { NodePhase } from '../../api/index.ts';
import { formatChildFailedMessage } from '../../api/status/node-messages.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { buildCancelledResult, getCancellationMessage } from '../nodes/cancellation.ts';
import { findNode, getItemNodes, getNode } from '../nodes/nodes.ts';
import { type GraphContext, getTaskNode, getTaskNodeName, shouldContinueOn, type Task } from '../nodes/plan.ts';
import type { EngineState, Node, NodeResult } from '../state/state.ts';

function getTaskAndNode(state: EngineState, graphContext: GraphContext, index: number): { task: Task; node: Node } {
  const { stage } = graphContext.graphState;
  const task = graphContext.plan.stages[stage]?.tasks[index] as Task;
  return { task, node: getTaskNode(state, graphContext, stage, index) };
}

/** `continueOn` applies to a task's own failure, never to the failure of a dependency that omitted it. */
export function findTaskFailure(state: EngineState, graphContext: GraphContext, index: number): NodePhase | undefined {
  const failure = graphContext.graphState.blame[index];
  if (!failure) return undefined;
  const { task, node } = getTaskAndNode(state, graphContext, index);
  return node.dropped || (node.status.phase !== 'Omitted' && shouldContinueOn(task, failure)) ? undefined : failure;
}

/** Traces from the failed targets, through omitted tasks, to the tasks that failed. Returns the earliest first. */
export function traceFailedTasks(state: EngineState, graphContext: GraphContext): Node[] {
  const { graph, graphState, plan } = graphContext;
  const { stage, targets, blame } = graphState;
  const failedTasks: Node[] = [];
  const indexes = new Set(targets.filter((index) => findTaskFailure(state, graphContext, index)));
  for (const taskIndex of indexes) {
    const node = findNode(state, getTaskNodeName(graph, plan, stage, taskIndex));
    if (node && isFailurePhase(node.status.phase)) failedTasks.push(node);
    else for (const index of plan.stages[stage]?.dependencies[taskIndex] ?? []) if (blame[index]) indexes.add(index);
  }
  const getFinishMs = ({ status }: Node): number => Date.parse(status.finishedAt ?? '');
  return failedTasks.sort((left, right) => getFinishMs(left) - getFinishMs(right));
}

export function assessDagPhase(state: EngineState, graphContext: GraphContext): NodeResult {
  const { graph, graphState, template } = graphContext;
  const failures = graphState.targets.flatMap((index) => findTaskFailure(state, graphContext, index) ?? []);
  const phase = template.dag?.failFast === false ? failures.at(-1) : failures[0];
  if (!phase) return assessGraphErrors(state, graphContext);
  return { phase, message: graph.halt === 'failFast' ? getCancellationMessage(graph.halt) : undefined };
}

export function assessStepGroupPhase(state: EngineState, graphContext: GraphContext): NodeResult {
  for (const index of graphContext.graphState.targets) {
    const { task, node } = getTaskAndNode(state, graphContext, index);
    const steps = node.shown ? [node] : getItemNodes(state, node);
    const failedStep = steps.find(({ status: { phase } }) => isFailurePhase(phase) && !shouldContinueOn(task, phase));
    if (!failedStep) continue;
    if (!failedStep.faulted) return buildChildFailure(failedStep);
    return { phase: 'Error', message: `step ${failedStep.status.displayName} errored: ${failedStep.status.message}` };
  }
  return assessGraphErrors(state, graphContext);
}

function assessGraphErrors(state: EngineState, { graph, graphState }: GraphContext): NodeResult {
  if (graphState.fault) return { phase: 'Error', message: graphState.fault };
  if (graphState.lostDaemon) return buildChildFailure(getNode(state, graphState.lostDaemon));
  return graphState.incomplete && graph.halt ? buildCancelledResult(graph.halt) : { phase: 'Succeeded' };
}

function buildChildFailure(child: Node): NodeResult {
  return { phase: 'Failed', message: formatChildFailedMessage(child.status.id) };
}
