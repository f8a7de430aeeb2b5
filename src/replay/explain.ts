// `tiphys why`: explains the phase of a workflow or a node.
import { isChildFailedMessage } from '../api/status/node-messages.ts';
import { isFailurePhase, isTerminalPhase } from '../api/status/node-phase.ts';
import type { Explanation, ExplanationInput } from './explanation.ts';
import { findNodeByName } from './node-names.ts';
import { describeFailure, explainCompletedNode } from './reasons/completed.ts';
import { type ExplainedNode, ExplanationContext, type Reason } from './reasons/context.ts';
import { listUnstartedTasks } from './reasons/planned-tasks.ts';
import { findRootCauses } from './reasons/root-causes.ts';
import { explainUnstartedTask, explainWaitingNode, explainWaitingWorkflow } from './reasons/waiting.ts';

export type { Explanation, ExplanationInput };

/** These limits keep an explanation short, however wide or deep the workflow is. */
const MAX_CAUSES_BY_DEPTH = [5, 2, 1];
const MAX_DETAILS = 20;

/** `nodeName` is an ID, a name or a name's suffix. @throws UserError unless exactly one node matches. */
export function buildExplanation(input: ExplanationInput, nodeName?: string): Explanation {
  const context = new ExplanationContext(input);
  if (nodeName === undefined)
    return { phase: input.workflow.status?.phase ?? 'Pending', ...expandReason(context, explainWorkflow(context), 0) };
  const match = findNodeByName([...context.nodes, ...listUnstartedTasks(context)], nodeName, context.workflowName);
  if (!('task' in match)) return explainNode(context, match, 0);
  const reason = explainUnstartedTask(context, match);
  return { node: { name: match.name }, phase: 'Pending', ...expandReason(context, reason, 0) };
}

function explainNode(context: ExplanationContext, node: ExplainedNode, depth: number): Explanation {
  const { id, name, phase, isHidden } = node;
  const reason = isTerminalPhase(phase) ? explainCompletedNode(context, node) : explainWaitingNode(context, node);
  return { node: { id: isHidden ? undefined : id, name }, phase, ...expandReason(context, reason, depth) };
}

function expandReason(context: ExplanationContext, reason: Reason, depth: number): Omit<Explanation, 'node' | 'phase'> {
  const { summary, showsLog, facts = [], causes = [] } = reason;
  const listedCauses = causes.slice(0, MAX_CAUSES_BY_DEPTH[depth] ?? 0);
  const truncationDetails =
    facts.length > MAX_DETAILS ? [{ label: 'and', value: `${facts.length - MAX_DETAILS} more` }] : [];
  return {
    summary,
    facts: [...facts.slice(0, MAX_DETAILS), ...truncationDetails],
    causes: listedCauses.map((cause) => explainNode(context, cause, depth + 1)),
    omittedCauses: causes.length - listedCauses.length || undefined,
    showsLog,
  };
}

function explainWorkflow(context: ExplanationContext): Reason {
  const { workflow, workflowName } = context;
  const { phase, message } = workflow.status ?? {};
  if (!isTerminalPhase(phase)) return explainWaitingWorkflow(context);
  if (!isFailurePhase(phase)) return { summary: 'succeeded' };
  const roots = [workflowName, `${workflowName}.onExit`].flatMap((name) => context.findByName(name) ?? []);
  const causes = roots.filter((node) => isFailurePhase(node.phase)).flatMap((node) => findRootCauses(context, node));
  // A message that only names a child, or repeats a cause's message, adds nothing to the causes.
  const isRedundant = isChildFailedMessage(message) || causes.some((cause) => cause.message === message);
  return { summary: describeFailure(phase, isRedundant ? undefined : message), causes };
}
