// Records in the status which Pending nodes have a pod, so that a restart from that status never creates one twice.
//
// The marker is Argo's `taskResultSynced`: its clients and CRDs drop unknown fields, and it sets this one only for a
// pod that has existed. It is sent with the next status write, so it costs no request.
import type { NodeStatus } from '../../../api/index.ts';
import { canHavePodCreatedMarker, hasPodCreatedMarker } from '../../../api/status/node-markers.ts';
import type { SessionContext, SessionState } from './state.ts';
import { applyUpdate } from './status.ts';

export function isPodCreationPersisted({ status }: SessionState, nodeId: string): boolean {
  const node = status.nodes.getPersistedNode(nodeId);
  return node !== undefined && (node.phase === 'Running' || hasPodCreatedMarker(node));
}

export function setMarker(context: SessionContext, nodeId: string, taskResultSynced: true | undefined): void {
  const node = context.state.status.nodes.getDesiredNode(nodeId);
  if (!node || !canHavePodCreatedMarker(node) || node.taskResultSynced === taskResultSynced) return;
  applyUpdate(context, { status: {}, nodes: [{ ...node, taskResultSynced }], edges: [] });
}

/** The engine's nodes have no markers, so this copies the current marker to `node` if it is still Pending. */
export function preserveMarker({ status: { nodes } }: SessionState, node: NodeStatus): NodeStatus {
  if (!canHavePodCreatedMarker(node)) return node;
  const isMarked = nodes.getDesiredNode(node.id)?.taskResultSynced ?? nodes.getPersistedNode(node.id)?.taskResultSynced;
  const taskResultSynced = isMarked || undefined;
  return node.taskResultSynced === taskResultSynced ? node : { ...node, taskResultSynced };
}
