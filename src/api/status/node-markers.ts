// The two markers that share a node's `taskResultSynced`. Argo's clients and CRDs drop unknown fields, and for them
// `true` in this field equals an absent value.
import type { NodeStatus } from '../index.ts';

type MarkerFields = Pick<NodeStatus, 'displayName' | 'taskResultSynced' | 'type' | 'phase'>;

/** The display name suffix of a node that was replaced after a retry or a skip in a running workflow. */
export const SUPERSEDED_SUFFIX = ' (superseded)';

export function hasSupersededSuffix({ displayName }: MarkerFields): boolean {
  return displayName?.endsWith(SUPERSEDED_SUFFIX) === true;
}

/** The engine's marker: the display name in the spec has the suffix. The marker is cleared on superseding the node. */
export function hasUserDefinedSuffix(node: MarkerFields): boolean {
  return hasSupersededSuffix(node) && (node.taskResultSynced !== undefined || canHavePodCreatedMarker(node));
}

export function isSuperseded(node: MarkerFields): boolean {
  return hasSupersededSuffix(node) && !hasUserDefinedSuffix(node);
}

/** A superseded Pod node has completed, so a Pending one does not need the engine's marker. */
export function canHavePodCreatedMarker(node: MarkerFields): boolean {
  return node.phase === 'Pending' && (node.type === 'Pod' || !hasSupersededSuffix(node));
}

/** The controller's marker: the pod of a Pending node was created. Argo also sets the field only for such a pod. */
export function hasPodCreatedMarker(node: MarkerFields): boolean {
  return canHavePodCreatedMarker(node) && node.taskResultSynced === true;
}
