// The variables that are in scope for a template, a step or a task.

import { getNode } from '../nodes/nodes.ts';
import type { Node, TaskPosition, TransitionContext } from '../state/state.ts';
import { createScope, type VariableSource } from './source.ts';
import { createTaskSource } from './task-variables.ts';
import { createItemSource, createTemplateSource } from './template-variables.ts';
import type { LazyValues, Scope } from './text.ts';
import { createWorkflowSource } from './workflow-variables.ts';

export function createCallSource(context: TransitionContext, node: Node, inputs?: LazyValues): VariableSource {
  return createTemplateSource(context, node, () => buildTemplateScope(context, node), inputs);
}

/** The variables of a template's fields. An inline template also has those of its enclosing step. */
export function getTemplateSources(context: TransitionContext, node: Node): VariableSource[] {
  const outerPosition = node.call?.caller.inline ? node.site : undefined;
  return [createCallSource(context, node), ...getTaskSources(context, outerPosition)];
}

/** The variables of a step's or task's fields. For a hook, `subject` is the hooked node, which may be a loop item. */
export function getTaskSources(context: TransitionContext, position?: TaskPosition, subject?: Node): VariableSource[] {
  if (!position) return [createWorkflowSource(context)];
  const graph = getNode(context.state, position.graph);
  const itemSources = position.item === undefined ? [] : [createItemSource(position.item)];
  return [...itemSources, ...getGraphSources(context, graph, subject)];
}

export function getGraphSources(context: TransitionContext, graph: Node, subject?: Node): VariableSource[] {
  return [createTaskSource(context.state, graph, subject), ...getTemplateSources(context, graph)];
}

export function buildTemplateScope(context: TransitionContext, node: Node): Scope {
  return createScope(context, getTemplateSources(context, node));
}

/** Without `position`, builds the scope of the workflow's own fields. */
export function buildTaskScope(context: TransitionContext, position?: TaskPosition, subject?: Node): Scope {
  return createScope(context, getTaskSources(context, position, subject));
}
