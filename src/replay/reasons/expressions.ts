// Lists the expressions that determined a node's phase, with the values of their variables.
import type { NodeStatus } from '../../api/index.ts';
import type { Scope, Task } from '../../engine/index.ts';
import {
  buildRetryScope,
  buildTaskScope,
  findNodeById,
  getRetryPolicy,
  getRetryStrategy,
  getTaskContext,
} from '../../engine/index.ts';
import { ExpressionError } from '../../expr/errors.ts';
import { listReferencedVariables } from '../../expr/references.ts';
import { isArgoVariable, parseTags } from '../../expr/tags.ts';
import type { DetailField } from '../explanation.ts';
import type { NodeView } from '../node-view.ts';
import { buildDetails } from './context.ts';

function catchExpressionError<Result>(computeValue: () => Result, fallback: Result): Result {
  try {
    return computeValue();
  } catch (error) {
    if (error instanceof ExpressionError) return fallback;
    throw error;
  }
}

function findCodeVariables(code: string): string[] {
  return catchExpressionError(() => listReferencedVariables(code), []);
}

function findTagVariables(text: string): string[] {
  return parseTags(text).flatMap((segment) => {
    if (segment.kind === 'expression') return findCodeVariables(segment.code);
    return segment.kind === 'variable' && isArgoVariable(segment.name) ? segment.name : [];
  });
}

/** Values are quoted, since unexpected whitespace is a common cause of failure. */
function buildVariableDetails(names: string[], { variables }: Scope): DetailField[] {
  return [...new Set(names)].map((name) => {
    const value = catchExpressionError(() => variables.get(name), undefined);
    return { label: name, value: value === undefined || value === null ? '(not set)' : JSON.stringify(value) };
  });
}

export function findTask({ context, node }: NodeView): Task | undefined {
  const isTask = node.role === 'task' || node.role === 'item';
  return isTask && node.site ? getTaskContext(context.state, node.site).task : undefined;
}

/** Returns the unresolved `fields` of the node's step or task, followed by the values of their variables. */
export function buildFieldDetails(
  view: NodeView | undefined,
  ...fields: ('when' | 'withParam' | 'withSequence' | 'arguments')[]
): DetailField[] {
  const task = view && findTask(view);
  if (!view || !task) return [];
  const { when, withParam, withSequence, arguments: args } = task;
  const detailsByField = {
    when: buildDetails({ when }),
    withParam: buildDetails({ withParam }),
    withSequence: buildDetails({ ...withSequence }).map(({ label, value }) => ({
      label: `withSequence.${label}`,
      value,
    })),
    arguments: (args?.parameters ?? []).flatMap(({ name, value }) =>
      value?.includes('{{') ? { label: `argument ${name}`, value } : [],
    ),
  };
  const details = fields.flatMap((field) => detailsByField[field]);
  const names = details.flatMap(({ value }) => findTagVariables(value));
  return [...details, ...buildVariableDetails(names, buildTaskScope(view.context, view.node.site))];
}

/** Returns the `retryStrategy` of a Retry node, with the variable values that it evaluated for `attempt`. */
export function buildRetryStrategyDetails(view?: NodeView, attempt?: NodeStatus, retryCount = 0): DetailField[] {
  if (!view?.node.call) return [];
  const { context, node } = view;
  const strategy = getRetryStrategy(context.state, node) ?? {};
  const { limit, expression } = strategy;
  const details = buildDetails({ retryPolicy: getRetryPolicy(strategy), limit, expression });
  const attemptNode = attempt && findNodeById(context.state, attempt.id);
  if (!expression || !attemptNode) return details;
  const scope = buildRetryScope(context, node, attemptNode, retryCount);
  return [
    ...details,
    ...buildVariableDetails([...findTagVariables(expression), ...findCodeVariables(expression)], scope),
  ];
}
