// A daemon unblocks its dependents once it is ready, and runs until the template that started it completes.
import { shouldArchiveLogs } from '../../api/artifacts/log-archiving.ts';
import { getTemplate } from '../nodes/calls.ts';
import { cancelNode } from '../nodes/cancellation.ts';
import { getOwnedNodes, getOwner, updateNodeStatus } from '../nodes/nodes.ts';
import { releaseSlots } from '../nodes/slots.ts';
import type { Node, TransitionContext } from '../state/state.ts';
import { notifyOwnerIfFulfilled } from './completion.ts';

export function handleDaemonReady(context: TransitionContext, node: Node, podIP: string): void {
  updateNodeStatus(context, node, { daemoned: true, podIP });
  // A daemon that held its slot could starve the steps that it serves.
  releaseSlots(context, node);
  if (node.role === 'attempt') handleDaemonReady(context, getOwner(context.state, node), podIP);
  else notifyOwnerIfFulfilled(context, node);
}

/** Returns true if a stopped daemon completes only when its pod does, because it holds a lock or has outputs. */
export function shouldAwaitDaemonPod({ state }: TransitionContext, node: Node): boolean {
  const template = getTemplate(state, node);
  const { parameters = [], artifacts = [] } = template.outputs ?? {};
  if (template.synchronization !== undefined || parameters.length + artifacts.length > 0) return true;
  return shouldArchiveLogs({ template, workflow: state.library.spec, repository: state.repository });
}

/** Stops the daemons of `node`. Returns true once all have completed; until then `node` waits. */
export function terminateDaemons(context: TransitionContext, node: Node): boolean {
  // The node also owns its lifecycle hooks. They run to completion, and the node is fulfilled after them.
  const daemons = getOwnedNodes(context.state, node).filter(({ role, settled }) => role !== 'hook' || settled);
  for (const daemon of daemons) cancelNode(context, daemon, 'retired');
  if (daemons.length > 0) node.awaits = 'members';
  return daemons.length === 0;
}
