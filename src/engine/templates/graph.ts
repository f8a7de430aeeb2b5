// The scheduler of steps and DAG templates. It creates the node of each task once its dependencies are fulfilled.

import { isFailurePhase } from '../../api/status/node-phase.ts';
import { completeNode } from '../lifecycle/completion.ts';
import { terminateDaemons } from '../lifecycle/daemons.ts';
import { completeCall } from '../lifecycle/memoize.ts';
import { resolveGraphOutputs } from '../lifecycle/outputs.ts';
import { getTemplate } from '../nodes/calls.ts';
import { buildCancelledResult, cancelNode } from '../nodes/cancellation.ts';
import { addNodeToStatus, createNode } from '../nodes/create.ts';
import { collectOutboundNodes } from '../nodes/edges.ts';
import { findNode, getChildren, getEffectivePhase, getNode, updateNodeStatus } from '../nodes/nodes.ts';
import type { GraphContext, Stage } from '../nodes/plan.ts';
import { getGraphContext, getStageNodeName, getTaskIndex, getTaskNode, getTaskNodeName } from '../nodes/plan.ts';
import { reserveNodes } from '../state/budget.ts';
import { createQueue } from '../state/queue.ts';
import { type Node, PASSIVE_STATE, type TransitionContext } from '../state/state.ts';
import { buildTemplateScope } from '../variables/scope.ts';
import { renderText } from '../variables/text.ts';
import { assessDagPhase, assessStepGroupPhase, findTaskFailure, traceFailedTasks } from './assessment.ts';

export const NOT_REQUIRED = -1;

export function startGraph(context: TransitionContext, graph: Node): void {
  graph.work = {
    kind: 'graph',
    stage: 0,
    unmet: [],
    targets: [],
    unsettled: 0,
    inbox: [],
    blame: {},
    slots: { used: 0, queue: createQueue() },
    slotLimit: Math.max(getTemplate(context.state, graph).parallelism ?? 0, 0),
  };
  const graphContext = getGraphContext(context.state, graph);
  if (graphContext.plan.stages.length > 0) startStage(context, graphContext);
  else graph.work.verdict = { phase: 'Succeeded' };
  advanceGraph(context, graph);
}

export function advanceGraph(context: TransitionContext, graph: Node): void {
  const graphContext = getGraphContext(context.state, graph);
  const { graphState } = graphContext;
  for (const taskIndex of graphState.inbox.splice(0)) handleTaskFulfilled(context, graphContext, taskIndex);
  while (graphState.unsettled === 0 && !graphState.verdict) completeStage(context, graphContext);
  const result = graphState.verdict;
  if (!result) graph.awaits = 'members';
  else if (terminateDaemons(context, graph)) {
    const outputs = result.phase === 'Succeeded' ? resolveGraphOutputs(context, graph) : undefined;
    completeCall(context, graph, { ...result, outputs });
  }
}

function startStage(context: TransitionContext, graphContext: GraphContext): void {
  const { graph, graphState, plan, scope: templateScope } = graphContext;
  const stage = plan.stages[graphState.stage] as Stage;
  reserveNodes(context, graph, stage.tasks.length + (plan.style === 'steps' ? 1 : 0));
  if (plan.style === 'steps') {
    const name = getStageNodeName(graph, graphState.stage);
    const site = { graph: graph.status.name, stage: graphState.stage, task: 0 };
    const group = createNode(context, { name, role: 'stage', owner: graph, site, templateScope, work: PASSIVE_STATE });
    addNodeToStatus(context, group, 'StepGroup');
    if (!group.status.finishedAt) updateNodeStatus(context, group, { phase: 'Running' });
  }
  graphState.targets = findTargets(context, graphContext, stage);
  // Depth first from the targets, which is the order in which Argo assigns parallelism slots.
  const requiredTasks = new Set<number>();
  for (const stack = graphState.targets.toReversed(); stack.length > 0;) {
    const taskIndex = stack.pop() as number;
    if (requiredTasks.has(taskIndex)) continue;
    requiredTasks.add(taskIndex);
    for (const dependency of stage.dependencies[taskIndex]?.toReversed() ?? []) stack.push(dependency);
  }
  graphState.unmet = stage.dependencies.map(({ length }, taskIndex) =>
    requiredTasks.has(taskIndex) ? length : NOT_REQUIRED,
  );
  graphState.unsettled = requiredTasks.size;
  graphState.blame = {};
  for (const taskIndex of requiredTasks)
    if (graphState.unmet[taskIndex] === 0) createTaskNode(context, graphContext, taskIndex);
}

/** Returns the indexes of the tasks whose phases determine the phase of `stage`. */
function findTargets(context: TransitionContext, { graph, template, plan }: GraphContext, stage: Stage): number[] {
  if (plan.style === 'steps') return [...stage.tasks.keys()];
  const targetNames =
    renderText(template.dag?.target ?? '', buildTemplateScope(context, graph)).match(/\S+/g) ??
    stage.tasks.flatMap(({ name }, taskIndex) => (stage.dependents[taskIndex]?.length ? [] : name)).sort();
  return Array.from(new Set(targetNames), (name) => getTaskIndex(plan.taskPositions, name));
}

export function createTaskNode(context: TransitionContext, graphContext: GraphContext, taskIndex: number): void {
  const { graph, graphState, plan, scope: templateScope } = graphContext;
  const name = getTaskNodeName(graph, plan, graphState.stage, taskIndex);
  const site = { graph: graph.status.name, stage: graphState.stage, task: taskIndex };
  const caller = plan.stages[graphState.stage]?.tasks[taskIndex];
  createNode(context, { name, role: 'task', owner: graph, site, caller, templateScope, work: { kind: 'task' } });
}

function handleTaskFulfilled(context: TransitionContext, graphContext: GraphContext, taskIndex: number): void {
  const { graph, graphState, template, plan } = graphContext;
  const stage = plan.stages[graphState.stage] as Stage;
  const phase = getEffectivePhase(getTaskNode(context.state, graphContext, graphState.stage, taskIndex));
  const upstreamTasks = phase === 'Skipped' || phase === 'Omitted' ? stage.dependencies[taskIndex] : undefined;
  const failure = isFailurePhase(phase) ? phase : upstreamTasks?.map((index) => graphState.blame[index]).find(Boolean);
  if (failure) graphState.blame[taskIndex] = failure;
  graphState.unsettled--;

  if (
    template.dag?.failFast &&
    findTaskFailure(context.state, graphContext, taskIndex) &&
    graphState.targets.includes(taskIndex)
  )
    cancelNode(context, graph, 'failFast');
  for (const dependent of stage.dependents[taskIndex] ?? []) {
    const unmetCount = graphState.unmet[dependent] ?? NOT_REQUIRED;
    if (unmetCount === NOT_REQUIRED) continue;
    graphState.unmet[dependent] = unmetCount - 1;
    if (unmetCount === 1) createTaskNode(context, graphContext, dependent);
  }
}

function completeStage(context: TransitionContext, graphContext: GraphContext): void {
  const { state } = context;
  const { graph, graphState, plan } = graphContext;
  const group = plan.style === 'steps' ? getNode(state, getStageNodeName(graph, graphState.stage)) : undefined;
  const isNextGroupRestored = findNode(state, getStageNodeName(graph, graphState.stage + 1)) !== undefined;
  let result = group ? assessStepGroupPhase(state, graphContext) : assessDagPhase(state, graphContext);
  if (group?.status.phase === 'Succeeded' && isNextGroupRestored) {
    // A restored group succeeded before its daemon failed. That failure must not skip the next group's steps.
    const failedDaemon = getChildren(state, group).find(({ status }) => status.podIP && isFailurePhase(status.phase));
    if (failedDaemon && isFailurePhase(result.phase)) graphState.lostDaemon ??= failedDaemon.status.name;
    if (graphState.lostDaemon) result = { phase: 'Succeeded' };
  }
  if (group) completeNode(context, group, result);
  const hasNextStage = result.phase === 'Succeeded' && graphState.stage + 1 < plan.stages.length;
  if (hasNextStage && (!graph.halt || isNextGroupRestored)) {
    graphState.stage++;
    return startStage(context, graphContext);
  }
  if (hasNextStage && graph.halt) graphState.verdict = buildCancelledResult(graph.halt);
  else graphState.verdict = group && result.phase === 'Error' ? { ...result, phase: 'Failed' } : result;
  if (result.phase !== 'Succeeded')
    graph.failedTask = traceFailedTasks(state, graphContext)[0]?.status.name ?? graphState.lostDaemon;
  const lastNodes = group
    ? getChildren(state, group)
    : graphState.targets
        .map((taskIndex) => getTaskNode(state, graphContext, 0, taskIndex))
        .filter((node) => node.shown);
  const outboundNodes = collectOutboundNodes(state, lastNodes).map((node) => node.status.id);
  updateNodeStatus(context, graph, { outboundNodes });
}
