// `tiphys replay --eval`: evaluates an expression in a node's scope.
import { UserError } from '../api/errors.ts';
import { createCallSource, createScope, createTaskSource, getTaskSources, renderText } from '../engine/index.ts';
import { ExpressionError } from '../expr/errors.ts';
import { evaluateTag } from '../expr/evaluate.ts';
import { findNodeByName } from './node-names.ts';
import { ExplanationContext } from './reasons/context.ts';
import type { Replayer } from './replayer.ts';

/**
 * `expression` is expr code, or text with tags. Variables resolve in the scope of the node's template, then in the
 * scope of its step or task.
 * @throws UserError if `nodeName` does not exist at `frameIndex`, or `expression` is invalid.
 */
export function evaluateAtFrame(replayer: Replayer, frameIndex: number, nodeName: string, expression: string): string {
  const tree = new ExplanationContext({ workflow: replayer.getWorkflow(frameIndex), replayer, frameIndex });
  const targetNode = findNodeByName(tree.nodes, nodeName, tree.workflowName);
  // The scope of a node that a retry reused exists only in the segment that ran it.
  const nodeView =
    replayer.getCurrentNodeView(targetNode.id, frameIndex) ?? replayer.getNodeView(targetNode.id, frameIndex);
  if (!nodeView) throw new UserError(`the history does not contain the scope of ${nodeName}`);
  const { context, node } = nodeView;
  const templateSources = node.call ? [createCallSource(context, node)] : [];
  const taskSources = node.call && node.work.kind === 'graph' ? [createTaskSource(context.state, node)] : [];
  const scope = createScope(context, [...taskSources, ...templateSources, ...getTaskSources(context, node.site)]);
  try {
    return expression.includes('{{') ? renderText(expression, scope) : evaluateTag(expression, scope);
  } catch (error) {
    throw error instanceof ExpressionError ? new UserError(error.message) : error;
  }
}
