// Computes which groups are expanded, and which items are therefore visible.
import type { TreeItem } from './tree.ts';

const MAX_INITIAL_ITEMS = 40;

/** Expands templates, outermost first, up to MAX_INITIAL_ITEMS. Loops and the attempts of a pod stay collapsed. */
export function getInitiallyExpanded(root: TreeItem): Set<string> {
  const expandedNames = new Set<string>();
  const groups = [...root.members];
  let capacity = MAX_INITIAL_ITEMS;
  for (const { name, kind, members, parent } of groups) {
    const isGraph = kind === 'template' || (kind === 'retry' && members[0]?.kind === 'template');
    const isOutermost = parent === root || (parent?.parent === root && parent.kind === 'retry');
    if (!isGraph || (members.length > capacity && !isOutermost)) continue;
    expandedNames.add(name);
    capacity -= members.length;
    groups.push(...members);
  }
  return expandedNames;
}

export interface Row {
  item: TreeItem;
  depth: number;
}

export function listVisibleRows(group: TreeItem, expandedNames: Set<string>, depth: number = 0): Row[] {
  return group.members.flatMap((item) => [
    { item, depth },
    ...(expandedNames.has(item.name) ? listVisibleRows(item, expandedNames, depth + 1) : []),
  ]);
}
