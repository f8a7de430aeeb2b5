// Restores nodes from a status that Tiphys or Argo wrote. The scheduler reuses each one when it reaches its name.

import type { NodeStatus } from '../../api/index.ts';
import { getPodName, parseGeneration, stripGeneration } from '../../api/node-names.ts';
import { hasUserDefinedSuffix, isSuperseded } from '../../api/status/node-markers.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { hasOwnProgress, isPodBacked } from '../../api/status/node-type.ts';
import { completeNode } from '../lifecycle/completion.ts';
import { registerNode } from '../nodes/create.ts';
import { getWorkflowNode, isCompleted, updateNodeStatus } from '../nodes/nodes.ts';
import { addProgress, addResourcesDuration } from '../nodes/progress.ts';
import type { TransitionContext } from '../state/state.ts';
import { markNodeSuperseded } from './supersede.ts';

export function restoreNodesFromStatus(context: TransitionContext, nodes: NodeStatus[]): void {
  const { state } = context;
  const workflowNode = getWorkflowNode(state);
  // `taskResultSynced` is removed, because Argo would wait forever for a node where it is false.
  for (const { children = [], taskResultSynced, ...fields } of nodes) {
    const status: NodeStatus = fields;
    if (hasUserDefinedSuffix({ ...fields, taskResultSynced })) status.taskResultSynced = true;
    const { name } = status;
    // A superseded node must not overwrite its successor in `state.nodes`, even temporarily.
    status.name = isSuperseded(status) ? status.id : stripGeneration(name);
    const node = registerNode(state, status, 'inherited');
    if (status.name !== name) node.publishedName = name;
    node.children = children;
    node.shown = true;
    const { type, phase, resourcesDuration } = status;
    if (type === 'Pod' && isCompleted(node)) addResourcesDuration(context, workflowNode, resourcesDuration ?? {});
    if (isSuperseded(status)) {
      markNodeSuperseded(state, node);
      // `argo retry` resets the groups that enclose a failed node to Running.
      if (!isCompleted(node)) updateNodeStatus(context, node, { phase: 'Failed', finishedAt: status.startedAt });
      continue;
    }
    if (node.publishedName) state.repairs.generations[status.name] = parseGeneration(name);
    if (isFailurePhase(phase)) state.failedNodes.push(status.name);
    // The status does not record `lost`. But an incomplete Retry node has already decided to retry its last attempt,
    // unless it was suspended or queued first. After exit code 0, `retryPolicy` always decides.
    const canBeLost = type === 'Pod' && phase === 'Error' && status.outputs?.exitCode !== '0';
    if (canBeLost && !state.controls.suspend) node.lost = true;
    if (isCompleted(node)) {
      // A client that resumes a Suspend node does not update its progress.
      if (type === 'Suspend' && phase === 'Succeeded') updateNodeStatus(context, node, { progress: '1/1' });
      if (hasOwnProgress(type)) addProgress(context, workflowNode, status.progress);
      continue;
    }
    // These fields are recomputed when the scheduler reaches the node.
    status.progress = status.resourcesDuration = status.finishedAt = status.daemoned = undefined;
  }
}

/** Completes the restored nodes that the scheduler never reached, because the workflow took another branch. */
export function omitUnreachedNodes(context: TransitionContext): void {
  for (const node of Object.values(context.state.nodes)) {
    if (node.role !== 'inherited' || isCompleted(node)) continue;
    const podName = getPodName(context.state.workflow, node.status);
    if (isPodBacked(node.status.type)) context.commands.push({ kind: 'stopPod', node: node.status.id, podName });
    completeNode(context, node, { phase: 'Omitted', message: 'omitted: not reached after the workflow restarted' });
  }
}
