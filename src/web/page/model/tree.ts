import type { NodeInfo } from '../../api.ts';

/** `loop` also represents a loop in a Steps template, and `parallel` an overlong row. Argo has no node for either. */
export type ItemKind = 'root' | 'step' | 'template' | 'loop' | 'retry' | 'parallel';

export interface TreeItem {
  name: string;
  label: string;
  kind: ItemKind;
  node?: NodeInfo;
  parent?: TreeItem;
  /** In topological order. */
  members: TreeItem[];
  dependencies: TreeItem[];
  /** The length of the longest dependency chain before this item. */
  rank: number;
}

export interface WorkflowTree {
  root: TreeItem;
  byName: Map<string, TreeItem>;
}

/** Returns `item` and its ancestors, innermost first, excluding the root. */
export function getAncestry(item: TreeItem | undefined): TreeItem[] {
  const ancestry: TreeItem[] = [];
  for (let ancestor = item; ancestor?.parent; ancestor = ancestor.parent) ancestry.push(ancestor);
  return ancestry;
}

/** Returns the members as the spec declares them, with `parallel` items flattened. */
export function getDeclaredMembers({ members }: TreeItem): TreeItem[] {
  return members.flatMap((member) => (member.kind === 'parallel' ? member.members : member));
}
