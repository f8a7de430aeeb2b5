// Lifecycle hooks and exit handlers. A hook's node name derives from its subject's, so it can start only once.

import type { LifecycleHook, WorkflowSpec } from '../../api/index.ts';
import { getDurationSeconds } from '../../api/status/timestamp.ts';
import { ExpressionError } from '../../expr/errors.ts';
import { evaluateCondition } from '../../expr/evaluate.ts';
import { isExemptFromCancellation } from '../nodes/cancellation.ts';
import { createNode } from '../nodes/create.ts';
import { findNode, getEffectivePhase, getItemNodes, getOwner, isCompleted, updateNodeStatus } from '../nodes/nodes.ts';
import { getTaskContext } from '../nodes/plan.ts';
import { findExceededLimit } from '../state/budget.ts';
import type { EngineState, HookState, Node, TransitionContext } from '../state/state.ts';
import { buildTaskScope } from '../variables/scope.ts';
import { renderText } from '../variables/text.ts';

export function enterPhase(context: TransitionContext, node: Node, phase: 'Pending' | 'Running'): void {
  updateNodeStatus(context, node, { phase });
  startHooks(context, node);
}

/** Starts the hooks that the current phase of `subject` triggers. */
export function startHooks(context: TransitionContext, subject: Node): void {
  if (!subject.shown || subject.settled || !['entry', 'task', 'item'].includes(subject.role)) return;
  const { state } = context;
  const hookSpec = getHookSpec(state, subject);
  if (!hookSpec.hooks && !hookSpec.onExit) return;
  const phase = getEffectivePhase(subject);
  if (phase === 'Skipped' || phase === 'Omitted') return;
  // In a DAG, a loop runs its lifecycle hooks once for the whole loop, and its exit handler for each item too.
  const isDagItem = subject.role === 'item' && getOwner(state, subject).shown;
  for (const [name, hook] of isDagItem ? [] : Object.entries(hookSpec.hooks ?? {})) {
    if (name !== 'exit') startHook(context, subject, subject, `hooks.${name}`, hook);
  }
  if (isCompleted(subject) && subject.role !== 'entry' && !isHandledByItems(state, subject)) {
    startExitHandler(context, subject, subject);
  }
}

/** As in Argo, if the last item's exit handler was a Suspend node of 0 seconds, the loop does not run its own. */
function isHandledByItems(state: EngineState, subject: Node): boolean {
  const lastItem = subject.status.type === 'TaskGroup' ? getItemNodes(state, subject).at(-1) : undefined;
  const handler = lastItem && findNode(state, `${lastItem.status.name}.onExit`);
  return handler?.status.type === 'Suspend' && getDurationSeconds(handler.status) === 0;
}

/** The workflow node owns the workflow's exit handler, which starts once the entrypoint's hooks are fulfilled. */
export function startExitHandler(context: TransitionContext, subject: Node, owner: Node): void {
  const { hooks, onExit } = getHookSpec(context.state, subject);
  const hook = onExit ? { template: onExit } : hooks?.exit;
  if (hook) startHook(context, subject, owner, 'onExit', hook);
}

function getHookSpec(state: EngineState, subject: Node): Pick<WorkflowSpec, 'hooks' | 'onExit'> {
  return subject.site ? getTaskContext(state, subject.site).task : state.library.spec;
}

function startHook(context: TransitionContext, subject: Node, owner: Node, suffix: string, hook: LifecycleHook): void {
  const { state } = context;
  const { site } = subject;
  const name = `${subject.status.name}.${suffix}`;
  const role = suffix === 'onExit' ? 'exit' : 'hook';
  const existingNode = findNode(state, name);
  if (existingNode && existingNode.role !== 'inherited') return;
  const hookState: HookState = { kind: 'hook', hook, subject: subject.status.name };
  if (!existingNode) {
    if (owner.halt && !isExemptFromCancellation(role, owner.halt)) return;
    // The workflow is about to be cancelled, which would discard the hook.
    if (role === 'hook' && state.usage && findExceededLimit(state.usage)) return;
    try {
      const scope = buildTaskScope(context, site, subject);
      if (hook.expression && !evaluateCondition(renderText(hook.expression, scope), scope)) return;
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      // Until `subject` has completed, the expression may reference outputs that do not exist yet.
      if (!isCompleted(subject)) return;
      hookState.mistake = error.message;
    }
  }
  const { templateScope } = subject.status;
  createNode(context, { name, role, owner, site, caller: hook, templateScope, work: hookState });
  owner.hooksRunning = (owner.hooksRunning ?? 0) + 1;
}
