// Cancellation only marks and schedules nodes. Each node then shuts itself down when it is advanced.

import type { CancellationReason, Node, NodeResult, Role, TransitionContext } from '../state/state.ts';
import { getOwnedNodes, scheduleNode } from './nodes.ts';

/** In ascending priority. A reason replaces one of lower priority. */
const MESSAGES_BY_REASON: Record<CancellationReason, string> = {
  failFast: 'template has failed or errored children and failFast enabled',
  retired: 'the template that started this daemon has completed',
  timeout: 'timeout',
  deadline: 'Step exceeded its deadline',
  budget: 'stopped: the workflow exceeded its budget',
  Stop: "Stopped with strategy 'Stop'",
  budgetExhausted: 'stopped: the workflow exceeded its budget',
  Terminate: "Stopped with strategy 'Terminate'",
};
const REASONS_BY_PRIORITY = Object.keys(MESSAGES_BY_REASON);

export function cancelNode(context: TransitionContext, node: Node, reason: CancellationReason): void {
  if (node.halt && REASONS_BY_PRIORITY.indexOf(node.halt) >= REASONS_BY_PRIORITY.indexOf(reason)) return;
  node.halt = reason;
  // A pending request may have created a pod, so the node continues to wait for its result.
  if (node.awaits !== 'answer') scheduleNode(context, node);
  for (const ownedNode of getOwnedNodes(context.state, node)) {
    if (!isExemptFromCancellation(ownedNode.role, reason)) cancelNode(context, ownedNode, reason);
  }
}

export function getCancellationMessage(reason: CancellationReason): string {
  return MESSAGES_BY_REASON[reason];
}

export function buildCancelledResult(reason: CancellationReason): NodeResult {
  return { phase: 'Failed', message: MESSAGES_BY_REASON[reason] };
}

/** `failFast` starts no new node, but lets running nodes complete. */
export function shouldStopPods(reason: CancellationReason | undefined): boolean {
  return reason !== undefined && reason !== 'failFast';
}

/**
 * Only `argo terminate` and an exhausted budget allowance cancel an exit handler. A lifecycle hook is exempt from
 * `failFast` and from the timeout of its step.
 */
export function isExemptFromCancellation(role: Role, reason: CancellationReason): boolean {
  if (role === 'exit') return reason !== 'Terminate' && reason !== 'budgetExhausted';
  return role === 'hook' && (reason === 'failFast' || reason === 'timeout');
}
