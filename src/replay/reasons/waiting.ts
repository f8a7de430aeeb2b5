// Explains what an incomplete node or workflow is waiting for.
import { stripGeneration, WORKFLOW_NODE } from '../../api/node-names.ts';
import { isFailurePhase, isTerminalPhase } from '../../api/status/node-phase.ts';
import { isPodBacked } from '../../api/status/node-type.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { describeCallee } from '../../api/temporal-step.ts';
import { decodeSynchronization } from '../../locks/status.ts';
import { hasPod } from '../../spec/node-template.ts';
import type { NodeView } from '../node-view.ts';
import { buildRetryDetails, listAttempts } from './completed.ts';
import { buildDetails, type ExplainedNode, type ExplanationContext, type Reason } from './context.ts';
import { explainLockWait, explainSlotWait } from './holders.ts';
import { buildDependencyDetails, listDependencies, type PlannedTask } from './planned-tasks.ts';
import { findRootCauses } from './root-causes.ts';

const SUSPENDED_SUMMARY = 'is waiting for `tiphys resume`: the workflow is suspended';

function formatTime(atMs: number | undefined): string | undefined {
  return atMs === undefined ? undefined : formatTimestamp(atMs);
}

/** Returns the innermost incomplete nodes under `root`: blocked nodes first, then running pods. */
function findBlockers(context: ExplanationContext, root: ExplainedNode): ExplainedNode[] {
  const findInnermost = (node: ExplainedNode): ExplainedNode[] => {
    const ownedNodes = context.getOwnedNodes(node).filter(({ type }) => type !== 'Container');
    const descendants = ownedNodes.flatMap(findInnermost);
    return descendants.length > 0 || isTerminalPhase(node.phase) || node.daemoned ? descendants : [node];
  };
  const getSortRank = ({ type, phase }: ExplainedNode): number => Number(type === 'Pod' && phase === 'Running');
  return findInnermost(root).sort((left, right) => getSortRank(left) - getSortRank(right));
}

export function explainWaitingNode(context: ExplanationContext, node: ExplainedNode): Reason {
  const view = context.getNodeView(node);
  const reason = explainWait(context, node, view);
  const { deadline, pendingDeadline } = view?.node.timers ?? {};
  const timeouts = buildDetails({ 'times out at': formatTime(deadline), 'must start by': formatTime(pendingDeadline) });
  return { ...reason, facts: [...(reason.facts ?? []), ...timeouts] };
}

function explainWait(context: ExplanationContext, node: ExplainedNode, view: NodeView | undefined): Reason {
  const { type, phase, message, synchronizationStatus } = node;
  const { awaits, locks, timers, work, postponements } = view?.node ?? {};
  const resumeTime = formatTime(timers?.wake);
  if (synchronizationStatus?.waiting)
    return explainLockWait(context, locks?.wanted.map(({ name }) => name) ?? [synchronizationStatus.waiting]);
  if (view && awaits === 'slot') return explainSlotWait(context, view);
  if (postponements) {
    const details = buildDetails({ 'failed requests': postponements, 'next retry by': resumeTime });
    return { summary: `cannot start yet: ${message}`, facts: details };
  }
  if (type === 'Suspend') {
    const missingOutputs = node.outputs?.parameters?.filter(({ value }) => value === undefined).map(({ name }) => name);
    const summary = `is waiting for \`tiphys resume\`${resumeTime ? `, or until ${resumeTime}` : ''}`;
    return { summary, facts: buildDetails({ 'outputs to supply': missingOutputs?.join(', '), message }) };
  }
  const causes = findBlockers(context, node).filter((blocker) => blocker !== node);
  if (type === 'Retry') {
    const attempts = listAttempts(context, node);
    const details = buildRetryDetails(view, attempts);
    if (causes.length > 0) return { summary: `is on attempt ${attempts.length}`, facts: details, causes };
    const backoff = resumeTime ? `until ${resumeTime}` : `(${message ?? 'briefly'})`;
    return { summary: `is backing off ${backoff} before attempt ${attempts.length + 1}`, facts: details };
  }
  if (causes.length > 0) return { summary: 'is waiting for its child nodes', causes };
  if (work?.kind === 'pod' && work.stopping) return { summary: 'is waiting for its pod to stop' };
  if (work?.kind === 'temporal' && work.isStopping)
    return { summary: `is waiting for the cancellation of the ${describeCallee(work.attempt.callee)}` };
  if (node.daemoned) return { summary: 'is running as a daemon until its template completes' };
  if (node.isHidden || !(isPodBacked(type) || type === 'Container'))
    return { summary: context.workflow.spec.suspend ? SUSPENDED_SUMMARY : 'is ready to continue' };
  const callee = work?.kind === 'temporal' ? describeCallee(work.attempt.callee) : undefined;
  if (phase === 'Pending') {
    const target =
      callee || (type === 'Plugin' && !hasPod(context.workflow, node)) ? 'a Temporal worker' : 'its pod to start';
    return {
      summary: message ? `cannot start yet: ${message}` : `is waiting for ${target}`,
      facts: buildDetails({ callee }),
    };
  }
  return {
    summary: 'is running',
    facts: buildDetails({ since: node.startedAt, host: node.hostNodeName, callee, message }),
  };
}

export function explainWaitingWorkflow(context: ExplanationContext): Reason {
  const { spec, status } = context.workflow;
  const root = context.findByName(context.workflowName);
  const causes = root ? findBlockers(context, root) : [];
  if (spec.shutdown) return { summary: `is shutting down with strategy ${spec.shutdown}`, causes };
  const locks = decodeSynchronization(status?.synchronization).awaited.map(({ name }) => name);
  if (!root && locks.length > 0) return explainLockWait(context, locks);
  if (spec.suspend) return { summary: SUSPENDED_SUMMARY, causes: causes.filter(({ type }) => type === 'Pod') };
  if (!status?.phase) return { summary: 'is waiting for a controller to start it' };
  if (status.message) return { summary: `is blocked: ${status.message}`, causes };
  const deadline = context.getNodeView({ id: WORKFLOW_NODE, phase: status.phase })?.node.timers?.deadline;
  return { summary: 'is running', facts: buildDetails({ 'times out at': formatTime(deadline) }), causes };
}

export function explainUnstartedTask(context: ExplanationContext, planned: PlannedTask): Reason {
  const { graph, plan, stage } = planned;
  if (isTerminalPhase(graph.phase)) {
    const summary = `never started: ${context.getShortName(graph)} completed first`;
    return { summary, causes: isFailurePhase(graph.phase) ? findRootCauses(context, graph) : [] };
  }
  if (plan.style === 'steps' && !context.findByName(`${stripGeneration(graph.name)}[${stage}]`))
    return { summary: 'is waiting for the preceding steps', causes: findBlockers(context, graph) };
  const dependencies = listDependencies(context, planned);
  const pending = dependencies.filter(({ node }) => !isTerminalPhase(node?.phase) && !node?.daemoned);
  if (pending.length === 0)
    return { summary: context.workflow.spec.suspend ? SUSPENDED_SUMMARY : 'is ready, and may be waiting for a slot' };
  return {
    summary: `is waiting for ${pending.map(({ name }) => name).join(', ')}`,
    facts: buildDependencyDetails(context, planned),
    causes: pending.flatMap(({ node }) => (node ? findBlockers(context, node) : [])),
  };
}
