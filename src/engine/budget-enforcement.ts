// Cancels a workflow that has exceeded its budget, and bounds the work of one transition.

import { describeLimit, MEBIBYTE } from '../api/limits/budget.ts';
import { getRecordedSteps, MAX_STEPS } from '../expr/budget.ts';
import { cancelNode } from './nodes/cancellation.ts';
import { findNodeById, getOwnedNodes, getWorkflowNode } from './nodes/nodes.ts';
import { chargeCommand, findExceededLimit, getTotals } from './state/budget.ts';
import { type Command, SMALL_WORKFLOW_BYTES } from './state/protocol.ts';
import type { EngineState, Node, TransitionContext } from './state/state.ts';

/** The fraction of each limit that exit handlers may use beyond it. */
const EXIT_HANDLER_ALLOWANCE = 0.05;
const MAX_BYTES_PER_TRANSITION = 4 * MEBIBYTE;
const MAX_NAME_LENGTH_IN_MESSAGE = 100;

/** Raises the limits so that exit handlers have their allowance, regardless of the usage so far. */
export function extendBudget({ usage, policy: { budget } }: EngineState): void {
  if (!usage || !budget) return;
  const totals = getTotals(usage);
  for (const limit of ['nodes', 'bytes', 'steps'] as const) {
    const extendedLimit = totals[limit] + Math.ceil(budget[limit] * EXIT_HANDLER_ALLOWANCE);
    usage.ceiling[limit] = Math.max(usage.ceiling[limit], extendedLimit);
  }
}

function describeLocation(state: EngineState, node: Node): string {
  const getTemplateName = (candidate: Node | undefined): string | undefined =>
    (candidate?.status.templateRef?.template ?? candidate?.status.templateName)?.slice(0, MAX_NAME_LENGTH_IN_MESSAGE);
  if (node.role === 'run') return 'in the workflow-level fields';
  const [calleeName, callerName] = [node, findNodeById(state, node.status.boundaryID)].map(getTemplateName);
  const template = calleeName ? `template '${calleeName}'` : 'an inline template';
  const step = `step '${node.status.displayName?.slice(0, MAX_NAME_LENGTH_IN_MESSAGE)}'`;
  return node.status.boundaryID && callerName
    ? `in ${template}, called by ${step} of template '${callerName}'`
    : `in ${template}`;
}

/** The first exceeded limit cancels every node except exit handlers. Exceeding their allowance cancels those too. */
function enforceBudget(context: TransitionContext, node: Node): void {
  const { state } = context;
  const { usage, policy } = state;
  const limit = usage && (usage.exceededLimit ?? findExceededLimit(usage));
  if (!limit || !policy.budget) return;
  usage.exceededLimit = undefined;
  const workflowNode = getWorkflowNode(state);
  if (usage.error) for (const root of getOwnedNodes(state, workflowNode)) cancelNode(context, root, 'budgetExhausted');
  else cancelNode(context, workflowNode, 'budget');
  usage.error ??= `workflow budget exceeded: ${describeLimit(policy.budget, limit)}, ${describeLocation(state, node)}`;
  extendBudget(state);
}

/** Meters one transition, so that it neither blocks the worker's thread nor sends the controller a large message. */
export class TransitionMeter {
  private stepCount = 0;
  private commandBytes = 0;
  private commandCount = 0;
  private readonly maxStateBytes: number;
  private readonly context: TransitionContext;

  constructor(context: TransitionContext) {
    this.context = context;
    const bytes = context.state.usage ? getTotals(context.state.usage).bytes : 0;
    // The controller can queue a workflow only between transitions, so a transition may at most double the state.
    this.maxStateBytes = Math.max(bytes + Math.min(bytes, MAX_BYTES_PER_TRANSITION), SMALL_WORKFLOW_BYTES);
  }

  get isFull(): boolean {
    const { usage } = this.context.state;
    if (!usage) return false;
    if (this.stepCount >= MAX_STEPS || this.commandBytes >= MAX_BYTES_PER_TRANSITION) return true;
    return getTotals(usage).bytes > this.maxStateBytes;
  }

  /** Calls `runAction` for `node`, charges its work, and enforces the budget, also if it throws. */
  measure<Result>(node: Node, runAction: () => Result): Result {
    const { context } = this;
    const { state } = context;
    if (!state.usage) return runAction();
    const initialStepCount = getRecordedSteps();
    // A request that is resent during an outage is not charged to the workflow.
    const isResend = node.postponements !== undefined;
    context.renderedLength = 0;
    try {
      return runAction();
    } finally {
      context.renderedLength = undefined;
      while (this.commandCount < context.commands.length) {
        const command = context.commands[this.commandCount++] as Command;
        this.commandBytes += chargeCommand(state, findNodeById(state, command.node), command);
      }
      const stepCount = getRecordedSteps() - initialStepCount;
      this.stepCount += stepCount;
      if (!isResend) state.usage.steps += stepCount;
      enforceBudget(context, node);
    }
  }
}
