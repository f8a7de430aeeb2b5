// Progress and resource durations, maintained as running totals on the owners of each node.
import { hasOwnProgress } from '../../api/status/node-type.ts';
import type { Node, TransitionContext } from '../state/state.ts';
import { getOwner, updateNodeStatus } from './nodes.ts';

function parseProgress(progress: string | undefined): [done: number, total: number] {
  return progress ? [Number.parseInt(progress, 10), Number(progress.slice(progress.indexOf('/') + 1))] : [0, 0];
}

/** Skips completed owners, whose totals are final: they were restored, or `node` belongs to one of their hooks. */
function* listOwners({ state }: TransitionContext, node: Node): Generator<Node> {
  for (let owner = node; owner.role !== 'run';) {
    owner = getOwner(state, owner);
    if (owner.role === 'run' || !(hasOwnProgress(owner.status.type) || owner.status.finishedAt)) yield owner;
  }
}

export function addProgress(context: TransitionContext, node: Node, progress: string | undefined): void {
  addCounts(context, node, ...parseProgress(progress));
}

function addCounts(context: TransitionContext, node: Node, doneDelta: number, totalDelta: number): void {
  const [doneCount, totalCount] = parseProgress(node.status.progress);
  updateNodeStatus(context, node, { progress: `${doneCount + doneDelta}/${totalCount + totalDelta}` });
}

export function setProgress(context: TransitionContext, node: Node, progress: string): void {
  const [oldDone, oldTotal] = parseProgress(node.status.progress);
  const [newDone, newTotal] = parseProgress(progress);
  if (newDone === oldDone && newTotal === oldTotal) return;
  updateNodeStatus(context, node, { progress });
  for (const owner of listOwners(context, node)) addCounts(context, owner, newDone - oldDone, newTotal - oldTotal);
}

/** Removes a superseded step from the progress of `runningOwner` and its ancestors. */
export function subtractProgress(context: TransitionContext, { status }: Node, runningOwner: Node): void {
  if (!hasOwnProgress(status.type)) return;
  const [doneCount, totalCount] = parseProgress(status.progress);
  for (const owner of [runningOwner, ...listOwners(context, runningOwner)])
    addCounts(context, owner, -doneCount, -totalCount);
}

export function completeProgress(context: TransitionContext, node: Node): void {
  const [, totalCount] = parseProgress(node.status.progress);
  setProgress(context, node, totalCount === 1 ? '1/1' : `${totalCount}/${totalCount}`);
}

export function addResourcesDuration(context: TransitionContext, node: Node, seconds: Record<string, number>): void {
  const totalSeconds = { ...node.status.resourcesDuration };
  for (const [resource, amount] of Object.entries(seconds))
    totalSeconds[resource] = (totalSeconds[resource] ?? 0) + amount;
  updateNodeStatus(context, node, { resourcesDuration: totalSeconds });
}

export function setResourcesDuration(context: TransitionContext, node: Node, seconds: Record<string, number>): void {
  updateNodeStatus(context, node, { resourcesDuration: seconds });
  for (const owner of listOwners(context, node)) addResourcesDuration(context, owner, seconds);
}

/** Adds a node that was restored as completed to its owners' totals. Those of the workflow already include it. */
export function addRestoredTotals(context: TransitionContext, node: Node): void {
  if (node.role === 'stage') return;
  for (const owner of listOwners(context, node)) {
    if (owner.role === 'run' || owner.status.name === node.countedBy) return;
    addProgress(context, owner, node.status.progress);
    addResourcesDuration(context, owner, node.status.resourcesDuration ?? {});
  }
}
