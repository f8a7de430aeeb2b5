// Finds the failed descendants that caused a node to fail.
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { getGraphContext, getItemNodes, traceFailedTasks } from '../../engine/index.ts';
import { GROUP_NODE_TYPES } from '../../rerun/node-tree.ts';
import type { ExplainedNode, ExplanationContext } from './context.ts';

/** Returns the innermost failures that failed `node`, earliest first. It does not descend into a Retry node. */
export function findRootCauses(context: ExplanationContext, node: ExplainedNode): ExplainedNode[] {
  if (!GROUP_NODE_TYPES.includes(node.type)) return [node];
  const causes = findDirectCauses(context, node).flatMap((cause) => findRootCauses(context, cause));
  const compareFinishTimes = (left: ExplainedNode, right: ExplainedNode): number =>
    (left.finishedAt ?? '').localeCompare(right.finishedAt ?? '');
  return causes.length > 0 ? causes.sort(compareFinishTimes) : [node];
}

/** Without a history, failures that `continueOn` or `depends` handled cannot be excluded. */
function findDirectCauses(context: ExplanationContext, node: ExplainedNode): ExplainedNode[] {
  const failed = context
    .getOwnedNodes(node)
    .filter(({ phase, nodeFlag }) => isFailurePhase(phase) && (!nodeFlag?.hooked || node.nodeFlag?.hooked));
  const graph = node.type === 'StepGroup' ? context.getOwner(node) : node.type === 'DAG' && node;
  const view = failed.length > 1 && graph ? context.getNodeView(graph) : undefined;
  if (view?.node.work.kind !== 'graph') return failed;
  const { state } = view.context;
  const failedTasks = traceFailedTasks(state, getGraphContext(state, view.node));
  const failedSteps = failedTasks.flatMap((task) => (task.shown ? task : getItemNodes(state, task)));
  const causeIds = new Set(failedSteps.map(({ status }) => status.id));
  const causes = failed.filter(({ id }) => causeIds.has(id));
  return causes.length > 0 ? causes : failed;
}
