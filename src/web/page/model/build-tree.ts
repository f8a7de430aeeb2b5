// Builds a tree from Argo's nodes: the parent of each, and its dependencies among its siblings.
import type { NodeInfo } from '../../api.ts';
import { compareLabels, sortAndGroupMembers } from './ordering.ts';
import { getAncestry, type ItemKind, type TreeItem, type WorkflowTree } from './tree.ts';

const ATTEMPT_SUFFIX = /\(\d+\)$/;
const HOOK_SUFFIX = /\.(onExit|hooks\.[^.]+)$/;
const LOOP_ITEM_PATTERN = /^([^(.]+)\(\d+:/;

/** If several nodes have the same name, the last is used. */
export function buildTree(nodes: NodeInfo[]): WorkflowTree {
  const root = createItem('', '', 'root');
  const visibleNodes = nodes.filter(({ type }) => type !== 'StepGroup');
  const byName = new Map(
    visibleNodes.map((node) => [node.name, createItem(node.name, node.label, getItemKind(node), node)]),
  );
  const tree = { root, byName };
  // A hook's name is longer than its owner's, so the owner's parent is resolved first.
  const items = [...byName.values()].sort((a, b) => a.name.length - b.name.length);
  for (const item of items) addMember(resolveParent(item, tree), item);
  linkByEdges(items, tree);
  for (const group of [root, ...byName.values()]) {
    if (group.members.length === 0) continue;
    if (group.node?.type === 'Steps') linkStepGroups(group);
    if (group.kind === 'retry') linkAttempts(group);
    for (const parallelItem of sortAndGroupMembers(group)) byName.set(parallelItem.name, parallelItem);
  }
  return tree;
}

function createItem(name: string, label: string, kind: ItemKind, node?: NodeInfo): TreeItem {
  return { name, label, kind, node, members: [], dependencies: [], rank: 0 };
}

function getItemKind({ type }: NodeInfo): ItemKind {
  if (type === 'DAG' || type === 'Steps') return 'template';
  if (type === 'TaskGroup') return 'loop';
  return type === 'Retry' ? 'retry' : 'step';
}

function addMember(parent: TreeItem, member: TreeItem): TreeItem {
  member.parent = parent;
  parent.members.push(member);
  return member;
}

function resolveParent(item: TreeItem, { root, byName }: WorkflowTree): TreeItem {
  const { name, label, node } = item;
  const retryItem = byName.get(name.replace(ATTEMPT_SUFFIX, ''));
  if (retryItem !== item && retryItem?.kind === 'retry') return retryItem;
  const hookOwner = node?.isHook ? byName.get(name.replace(HOOK_SUFFIX, '')) : undefined;
  if (hookOwner?.parent) {
    item.dependencies = [hookOwner];
    if (hookOwner.parent === root) item.label = name.slice(hookOwner.name.length + 1);
    return hookOwner.parent;
  }
  const boundary = byName.get(node?.boundary ?? '') ?? root;
  const [, taskName] = LOOP_ITEM_PATTERN.exec(label) ?? [];
  if (!taskName) return boundary;
  const loopName = name.slice(0, -label.length) + taskName;
  const loop = byName.get(loopName) ?? addMember(boundary, createItem(loopName, taskName, 'loop'));
  byName.set(loopName, loop);
  return loop;
}

/** Argo's edges start at the last pods inside a task. In the tree they start at the task itself. */
function linkByEdges(items: TreeItem[], { byName }: WorkflowTree): void {
  const dependencies = new Map<TreeItem, Set<TreeItem>>();
  for (const source of items) {
    for (const childName of source.node?.children ?? []) {
      const child = byName.get(childName);
      const groupType = child?.parent?.node?.type;
      if (!child || child.dependencies.length > 0 || (groupType !== 'DAG' && groupType !== 'Pod')) continue;
      const sibling = getAncestry(source).find(({ parent }) => parent === child.parent);
      if (sibling && sibling !== child)
        dependencies.set(child, (dependencies.get(child) ?? new Set<TreeItem>()).add(sibling));
    }
  }
  for (const [item, siblings] of dependencies) item.dependencies = [...siblings];
}

/** A step, named `TEMPLATE[GROUP].STEP`, depends on the whole previous step group. A hook depends on its step. */
function linkStepGroups({ name, members }: TreeItem): void {
  const stepGroups: TreeItem[][] = [];
  for (const member of members.filter(({ dependencies }) => dependencies.length === 0)) {
    const groupIndex = Number.parseInt(member.name.slice(name.length + 1), 10);
    stepGroups[groupIndex] ??= [];
    stepGroups[groupIndex].push(member);
  }
  const nonEmptyGroups = Object.values(stepGroups);
  for (const [index, stepGroup] of nonEmptyGroups.entries())
    for (const member of stepGroup) member.dependencies = nonEmptyGroups[index - 1] ?? [];
}

function linkAttempts({ members }: TreeItem): void {
  members.sort(compareLabels);
  for (const [index, attempt] of members.entries()) attempt.dependencies = members.slice(Math.max(index - 1, 0), index);
}
