// `withItems`, `withParam` and `withSequence`. In a DAG a loop is a TaskGroup node; in steps only its items are nodes.

import type { NodePhase } from '../../api/index.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { MAX_LOOP_ITEMS } from '../../api/limits/maximums.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { evaluateWhen } from '../../expr/when.ts';
import { completeNode, completeUnstartedNode } from '../lifecycle/completion.ts';
import { enterPhase } from '../lifecycle/hooks.ts';
import { getCancellationMessage } from '../nodes/cancellation.ts';
import { addNodeToStatus, createNode } from '../nodes/create.ts';
import { findNode, getChildren, getItemNodes, isCompleted } from '../nodes/nodes.ts';
import { getStageNodeName, getTaskContext, type Task, type TaskContext } from '../nodes/plan.ts';
import { chargeUntilCompletion, reserveNodes } from '../state/budget.ts';
import { isWorkflowSpecError, tryEvaluate, WorkflowError } from '../state/errors.ts';
import type { EngineState, Items, LoopState, Node, TaskPosition, TransitionContext } from '../state/state.ts';
import { countItems, formatItemLabel, getItem, resolveItems } from '../variables/items.ts';
import { renderText, type Scope } from '../variables/text.ts';

/** Limits the items that wait for a slot or a request. The later items of a wide loop use no memory. */
const MAX_PENDING_ITEMS = 100;

export function startLoop(context: TransitionContext, loop: Node, taskContext: TaskContext, scope: Scope): void {
  const group = findNode(context.state, getStageNodeName(taskContext.graph, (loop.site as TaskPosition).stage));
  if (group && isCompleted(group)) {
    // The group was restored as completed, possibly with other items than the current parameters produce.
    const statuses = getChildren(context.state, group).map(({ status }) => status);
    loop.children = statuses.filter(({ name }) => name.startsWith(`${loop.status.name}(`)).map(({ id }) => id);
    return completeNode(context, loop, { phase: findLastFailure(context.state, loop) ?? 'Succeeded' });
  }
  const items = resolveItemsUnlessSkipped(taskContext.task, scope);
  const itemCount = countItems(items);
  if (itemCount === 0)
    return completeUnstartedNode(context, loop, { phase: 'Skipped', message: 'Skipped, empty params' });
  reserveNodes(context, loop, itemCount);
  if (itemCount > MAX_LOOP_ITEMS)
    throw new WorkflowError(`the loop has ${itemCount} items: the limit is ${MAX_LOOP_ITEMS}`);
  chargeUntilCompletion(context.state, loop, estimateJsonLength(items));
  const loopState: LoopState = { kind: 'loop', items, started: 0, unsettled: 0, waiting: 0 };
  loop.work = loopState;
  if (taskContext.plan.style === 'dag') {
    addNodeToStatus(context, loop, 'TaskGroup');
    enterPhase(context, loop, 'Running');
  }
  advanceLoop(context, loop, loopState);
}

/** The list of a skipped loop may be the output of a step that was skipped for the same reason. */
function resolveItemsUnlessSkipped(task: Task, scope: Scope): Items {
  const hasOutputReference = /\{\{[^}]*\b(steps|tasks)\b/.test(JSON.stringify([task.withParam, task.withSequence]));
  if (hasOutputReference && isEveryItemSkipped(task, scope)) return { list: [] };
  try {
    return resolveItems(task, scope);
  } catch (error) {
    if (isWorkflowSpecError(error) && isEveryItemSkipped(task, scope)) return { list: [] };
    throw error;
  }
}

/** Returns true if `when` is false regardless of the item. */
function isEveryItemSkipped({ when }: Task, scope: Scope): boolean {
  if (!when || /\bitem\b/.test(when)) return false;
  return tryEvaluate(() => evaluateWhen(renderText(when, scope))) === false;
}

export function advanceLoop(context: TransitionContext, loop: Node, loopState: LoopState): void {
  const itemCount = countItems(loopState.items);
  for (; loopState.started < itemCount && loopState.waiting < MAX_PENDING_ITEMS; loopState.started++) {
    const { items, started: index } = loopState;
    // After cancellation, only restored items are activated, so that they can be stopped.
    if (loop.halt && !findNode(context.state, getItemNodeName(loop, index, getItem(items, index)))) break;
    createItemNode(context, loop, loopState, index);
  }
  loop.awaits = 'members';
  if (loopState.unsettled > 0) return;
  const phase = findLastFailure(context.state, loop);
  if (!loop.halt || (loopState.started === itemCount && !loopState.incomplete))
    return completeNode(context, loop, { phase: phase ?? 'Succeeded' });
  getTaskContext(context.state, loop.site as TaskPosition).graphState.incomplete = true;
  completeNode(context, loop, { phase: phase ?? 'Failed', message: getCancellationMessage(loop.halt) });
}

function getItemNodeName(loop: Node, index: number, item: string): string {
  return loop.status.name + formatItemLabel(index, item);
}

export function createItemNode(context: TransitionContext, loop: Node, loopState: LoopState, index: number): void {
  const site = { ...(loop.site as TaskPosition), item: getItem(loopState.items, index) };
  const { task: caller, scope: templateScope } = getTaskContext(context.state, site);
  const name = getItemNodeName(loop, index, site.item);
  const work = { kind: 'task' } as const;
  const node = createNode(context, { name, role: 'item', owner: loop, site, caller, templateScope, work });
  loopState.unsettled++;
  if (!node.shown) loopState.waiting++;
  else if (!loop.shown) loop.children.push(node.status.id);
}

function findLastFailure(state: EngineState, loop: Node): NodePhase | undefined {
  return getItemNodes(state, loop).findLast(({ status }) => isFailurePhase(status.phase))?.status.phase;
}
