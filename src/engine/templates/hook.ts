import { startCall } from '../lifecycle/start.ts';
import { getNode } from '../nodes/nodes.ts';
import { WorkflowError } from '../state/errors.ts';
import type { HookState, Node, TransitionContext } from '../state/state.ts';
import { resolveArguments, resolveWorkflowArguments } from '../variables/arguments.ts';
import { buildTaskScope } from '../variables/scope.ts';
import { renderDeep } from '../variables/text.ts';

export function advanceHook(context: TransitionContext, node: Node, hookState: HookState): void {
  const { hook, subject, mistake: expressionError } = hookState;
  if (expressionError) throw new WorkflowError(expressionError);
  const { state } = context;
  const scope = buildTaskScope(context, node.site, getNode(state, subject));
  const caller = renderDeep({ template: hook.template, templateRef: hook.templateRef }, scope);
  const usesHookArgs = node.role !== 'exit' || hook.arguments?.parameters?.length || hook.arguments?.artifacts?.length;
  const args = usesHookArgs ? resolveArguments(hook.arguments, scope) : resolveWorkflowArguments(state, scope);
  startCall(context, node, { caller, scope: node.status.templateScope as string, arguments: args });
}
