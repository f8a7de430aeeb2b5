// Explains the phase of a completed node.
import { stripGeneration } from '../../api/node-names.ts';
import { isDependsNotMetMessage } from '../../api/status/node-messages.ts';
import { isFailurePhase, isTerminalPhase } from '../../api/status/node-phase.ts';
import { shouldContinueOn } from '../../engine/index.ts';
import { GROUP_NODE_TYPES } from '../../rerun/node-tree.ts';
import type { DetailField } from '../explanation.ts';
import type { NodeView } from '../node-view.ts';
import { buildDetails, type ExplainedNode, type ExplanationContext, type Reason } from './context.ts';
import { buildFieldDetails, buildRetryStrategyDetails, findTask } from './expressions.ts';
import { buildDependencyDetails, findPlannedTask, listDependencies } from './planned-tasks.ts';
import { findRootCauses } from './root-causes.ts';

const MAX_LISTED_ATTEMPTS = 5;
const EXPANSION_FIELDS = ['when', 'withParam', 'withSequence'] as const;

export function explainCompletedNode(context: ExplanationContext, node: ExplainedNode): Reason {
  const { phase, message, type, memoizationStatus: cache } = node;
  if (isFailurePhase(phase)) return explainFailure(context, node);
  if (phase === 'Omitted') return explainOmission(context, node);
  const view = context.getNodeView(node);
  if (phase === 'Skipped')
    return { summary: appendMessage('was skipped', message), facts: buildFieldDetails(view, ...EXPANSION_FIELDS) };
  if (cache?.hit) return { summary: `was a cache hit in ${cache.cacheName}`, facts: buildDetails({ key: cache.key }) };
  const attempts = type === 'Retry' ? listAttempts(context, node) : [];
  if (attempts.length > 1)
    return { summary: `succeeded on attempt ${attempts.length}`, facts: buildRetryDetails(view, attempts, -2) };
  return { summary: appendMessage('succeeded', message), facts: buildFieldDetails(view, 'when') };
}

function appendMessage(summary: string, message: string | undefined): string {
  return message ? `${summary}: ${message}` : summary;
}

export function describeFailure(phase: string, message?: string): string {
  return appendMessage(phase === 'Error' ? 'errored' : 'failed', message);
}

function getAttemptIndex({ name }: ExplainedNode): number {
  return Number(/\((\d+)\)$/.exec(stripGeneration(name))?.[1]);
}

export function listAttempts(context: ExplanationContext, retryNode: ExplainedNode): ExplainedNode[] {
  const attempts = context.getOwnedNodes(retryNode).filter(({ nodeFlag }) => nodeFlag?.retried);
  return attempts.sort((left, right) => getAttemptIndex(left) - getAttemptIndex(right));
}

function buildPhaseDetail(label: string, { phase, message }: ExplainedNode): DetailField {
  return { label, value: appendMessage(phase, message) };
}

/** Lists the completed `attempts`, then the `retryStrategy` as evaluated for the one at `offset` from their end. */
export function buildRetryDetails(view: NodeView | undefined, attempts: ExplainedNode[], offset = -1): DetailField[] {
  const completedAttempts = attempts.filter(({ phase }) => isTerminalPhase(phase));
  const listedAttempts = completedAttempts.slice(-MAX_LISTED_ATTEMPTS);
  const details = listedAttempts.map((attempt) => buildPhaseDetail(`attempt ${getAttemptIndex(attempt) + 1}`, attempt));
  return [
    ...details,
    ...buildRetryStrategyDetails(view, completedAttempts.at(offset), completedAttempts.length + offset),
  ];
}

function explainFailure(context: ExplanationContext, node: ExplainedNode): Reason {
  const { phase, message, type, inputs } = node;
  const summary = describeFailure(phase, message);
  const view = context.getNodeView(node);
  if (type === 'Retry') {
    const attempts = listAttempts(context, node);
    const causes = attempts.slice(-1).flatMap((lastAttempt) => findRootCauses(context, lastAttempt));
    return { summary, facts: buildRetryDetails(view, attempts), causes };
  }
  if (GROUP_NODE_TYPES.includes(type)) {
    const causes = findRootCauses(context, node).filter((cause) => cause !== node);
    if (causes.length > 0) return { summary: describeFailure(phase), causes };
    return { summary, facts: view && buildUnstartedStepDetails(context, view) };
  }
  if (type === 'Skipped') return { summary, facts: buildFieldDetails(view, ...EXPANSION_FIELDS, 'arguments') };
  const details = context
    .getOwnedNodes(node)
    .filter((ownedNode) => ownedNode.type === 'Container' && isFailurePhase(ownedNode.phase))
    .map((container) => buildPhaseDetail(`container ${container.displayName}`, container));
  for (const { name, value } of inputs?.parameters ?? [])
    details.push({ label: `inputs.parameters.${name}`, value: JSON.stringify(value ?? '') });
  details.push(...buildConsequenceDetails(context, node, view));
  return { summary, facts: details, showsLog: type === 'Pod' || undefined };
}

/** Reports a failure that did not fail its template: the node was retried, or `continueOn` applied. */
function buildConsequenceDetails(
  context: ExplanationContext,
  node: ExplainedNode,
  view: NodeView | undefined,
): DetailField[] {
  const retryNode = context.getOwner(node);
  if (retryNode && context.isOutdatedAttempt(node)) {
    const strategyDetails = buildRetryStrategyDetails(context.getNodeView(retryNode), node, getAttemptIndex(node));
    return [{ label: 'then', value: 'it was retried' }, ...strategyDetails];
  }
  const task = view && findTask(view);
  const isTolerated = task && isFailurePhase(node.phase) && shouldContinueOn(task, node.phase);
  return isTolerated ? [{ label: 'then', value: 'the workflow continued, because of continueOn' }] : [];
}

/** A step whose fields fail to resolve has no node in the status, so its group's explanation includes them. */
function buildUnstartedStepDetails(context: ExplanationContext, { context: { state }, node }: NodeView): DetailField[] {
  const graphName = node.role === 'stage' ? node.owner : state.namesById[node.status.id];
  const step = Object.values(state.nodes).find(
    (task) => task.dropped && task.faulted && task.site?.graph === graphName,
  );
  return buildFieldDetails(step && context.getNodeView(step.status), ...EXPANSION_FIELDS, 'arguments');
}

function explainOmission(context: ExplanationContext, node: ExplainedNode): Reason {
  const plannedTask = findPlannedTask(context, node);
  if (!plannedTask || !isDependsNotMetMessage(node.message)) return { summary: node.message ?? 'was omitted' };
  const causes = listDependencies(context, plannedTask).flatMap(({ node: dependency }) => {
    if (!dependency || dependency.phase === 'Succeeded') return [];
    return isFailurePhase(dependency.phase) ? findRootCauses(context, dependency) : dependency;
  });
  return {
    summary: 'was omitted: its dependencies were not met',
    facts: buildDependencyDetails(context, plannedTask),
    causes,
  };
}
