// Sorts the members of a group topologically, and wraps each overlong row in a `parallel` item.
import type { TreeItem } from './tree.ts';

const MAX_ROW_LENGTH = 10;
const collator = new Intl.Collator('en', { numeric: true });

/** Returns the `parallel` items that it created. */
export function sortAndGroupMembers(group: TreeItem): TreeItem[] {
  assignRanks(group.members);
  group.members.sort((a, b) => a.rank - b.rank || compareLabels(a, b));
  if (group.kind === 'loop') return [];
  const rows = groupByRank(group.members);
  group.members = rows.flatMap((row) => (row.length > MAX_ROW_LENGTH ? createParallelGroup(group, row) : row));
  return group.members.filter(({ kind }) => kind === 'parallel');
}

export function compareLabels(a: TreeItem, b: TreeItem): number {
  return collator.compare(a.label, b.label);
}

export function groupByRank(members: TreeItem[]): TreeItem[][] {
  return Object.values(Object.groupBy(members, ({ rank }) => rank)) as TreeItem[][];
}

/** Iterative, because a dependency chain can be thousands of items long. */
function assignRanks(members: TreeItem[]): void {
  const pendingCounts = new Map(members.map((member) => [member, member.dependencies.length]));
  const dependents = new Map(members.map((member): [TreeItem, TreeItem[]] => [member, []]));
  for (const member of members) for (const dependency of member.dependencies) dependents.get(dependency)?.push(member);
  const rankedMembers = members.filter(({ dependencies }) => dependencies.length === 0);
  for (const member of rankedMembers) {
    for (const dependent of dependents.get(member) ?? []) {
      dependent.rank = Math.max(dependent.rank, member.rank + 1);
      const pendingCount = (pendingCounts.get(dependent) ?? 0) - 1;
      pendingCounts.set(dependent, pendingCount);
      if (pendingCount === 0) rankedMembers.push(dependent);
    }
  }
}

function createParallelGroup(parent: TreeItem, members: TreeItem[]): TreeItem {
  const rank = members[0]?.rank ?? 0;
  const dependencies = [...new Set(members.flatMap((member) => member.dependencies))];
  const label = `${members[0]?.label} … ${members.at(-1)?.label}`;
  const name = `${parent.name}/${rank}`;
  const parallelItem: TreeItem = { name, label, kind: 'parallel', parent, members, dependencies, rank };
  for (const member of members) member.parent = parallelItem;
  return parallelItem;
}
