// Decides whether a step or task with fulfilled dependencies is omitted, skipped, a loop or a template call.

import { DEPENDS_NOT_MET_MESSAGE } from '../../api/status/node-messages.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { type DependsResult, evaluateDepends } from '../../expr/depends.ts';
import { evaluateWhen } from '../../expr/when.ts';
import { completeUnstartedNode, discardUnstartedNode } from '../lifecycle/completion.ts';
import { startCall } from '../lifecycle/start.ts';
import { findSkipResult, findStubResult } from '../lifecycle/stubs.ts';
import { getEffectivePhase, getItemNodes } from '../nodes/nodes.ts';
import type { Task, TaskContext } from '../nodes/plan.ts';
import { getTaskContext, getTaskIndex, getTaskNode, isLoop, shouldContinueOn } from '../nodes/plan.ts';
import type { EngineState, Node, TaskPosition, TransitionContext } from '../state/state.ts';
import { resolveArguments } from '../variables/arguments.ts';
import { buildTaskScope } from '../variables/scope.ts';
import { renderDeep, renderText } from '../variables/text.ts';
import { startLoop } from './loop.ts';

export function advanceTask(context: TransitionContext, node: Node): void {
  const position = node.site as TaskPosition;
  const taskContext = getTaskContext(context.state, position);
  const { task } = taskContext;
  if (node.role === 'task') {
    const isDiscarded = (index: number): boolean => getTaskNode(context.state, taskContext, 0, index).dropped === true;
    if (taskContext.stage.dependencies[position.task]?.some(isDiscarded)) return discardUnstartedNode(context, node);
    if (!areDependenciesMet(context.state, taskContext, position.task)) {
      return completeUnstartedNode(context, node, { phase: 'Omitted', message: DEPENDS_NOT_MET_MESSAGE });
    }
  }
  // A skip applies even after cancellation, because the request would otherwise be lost.
  const skipResult = findSkipResult(context.state, node);
  if (skipResult) return completeUnstartedNode(context, node, skipResult);
  if (node.halt && !node.shown && !(isLoop(task) && taskContext.plan.style === 'steps' && node.role === 'task'))
    return discardUnstartedNode(context, node);
  const scope = buildTaskScope(context, position);
  if (node.role === 'task' && isLoop(task)) return startLoop(context, node, taskContext, scope);
  const when = renderText(task.when ?? '', scope);
  if (when && !evaluateWhen(when))
    return completeUnstartedNode(context, node, { phase: 'Skipped', message: `when '${when}' evaluated false` });
  const stubResult = node.shown ? undefined : findStubResult(context.state, node);
  if (stubResult) return completeUnstartedNode(context, node, stubResult);
  const { template, templateRef, inline } = task;
  const caller = { ...renderDeep({ template, templateRef }, scope), inline };
  startCall(context, node, { caller, scope: taskContext.scope, arguments: resolveArguments(task.arguments, scope) });
}

function areDependenciesMet(state: EngineState, taskContext: TaskContext, index: number): boolean {
  const { stage, plan } = taskContext;
  const isMet = (dependency: number, result?: DependsResult): boolean =>
    hasResult(state, getTaskNode(state, taskContext, 0, dependency), stage.tasks[dependency] as Task, result);
  const condition = stage.conditions[index];
  if (!condition) return (stage.dependencies[index] ?? []).every((dependency) => isMet(dependency));
  return evaluateDepends(condition, (name, result) => isMet(getTaskIndex(plan.taskPositions, name), result));
}

function hasResult(state: EngineState, node: Node, task: Task, result: DependsResult | undefined): boolean {
  const phase = getEffectivePhase(node);
  const isTaskGroup = node.status.type === 'TaskGroup';
  switch (result) {
    case undefined:
      return isFailurePhase(phase) ? shouldContinueOn(task, phase) : phase !== 'Omitted';
    case 'Errored':
      return phase === 'Error';
    case 'Daemoned':
      return node.status.daemoned === true;
    case 'AnySucceeded':
      return isTaskGroup && getItemNodes(state, node).some((item) => getEffectivePhase(item) === 'Succeeded');
    case 'AllFailed':
      return isTaskGroup && getItemNodes(state, node).every((item) => getEffectivePhase(item) === 'Failed');
    default:
      return phase === result;
  }
}
