// Computes wait times, run times and the critical path.
import { isTerminalPhase } from '../../../api/status/node-phase.ts';
import type { Frame } from './frame.ts';
import { getAncestry, getDeclaredMembers, type TreeItem } from './tree.ts';

/** An item waits from `readyMs` to `runningMs`, and runs from then to `endMs`. */
export interface Span {
  readyMs: number;
  runningMs: number;
  endMs: number;
}

export function computeSpan(item: TreeItem, frame: Frame): Span | undefined {
  const state = frame.states.get(item);
  if (state?.startMs === undefined) return undefined;
  const { phase, startMs } = state;
  const endMs = Math.max(state.endMs ?? frame.nowMs, startMs);
  if (phase === 'Skipped' || phase === 'Omitted') return { readyMs: endMs, runningMs: endMs, endMs };
  const isOnlyWaiting = phase === 'Pending' || item.node?.type === 'Suspend';
  const runningMs = isOnlyWaiting ? endMs : Math.min(state.runningMs ?? startMs, endMs);
  return { readyMs: Math.min(getReadyMs(item, frame) ?? startMs, startMs), runningMs, endMs };
}

/** A node that waits for parallelism or a retry backoff is not in the status yet, but that time counts as waiting. */
function getReadyMs(item: TreeItem, frame: Frame): number | undefined {
  const lastCompletedItem = findLastCompletedItem(item.dependencies, frame);
  const state = frame.states.get(lastCompletedItem ?? item.parent ?? item);
  return lastCompletedItem ? state?.endMs : state?.startMs;
}

function findLastCompletedItem(items: TreeItem[], { states }: Frame): TreeItem | undefined {
  let lastCompletedItem: TreeItem | undefined;
  let lastEndMs = -Infinity;
  for (const item of items) {
    const state = states.get(item);
    if (!state || state.phase === 'Omitted') continue;
    const endMs = isTerminalPhase(state.phase) ? (state.endMs ?? 0) : Infinity;
    if (endMs >= lastEndMs) [lastCompletedItem, lastEndMs] = [item, endMs];
  }
  return lastCompletedItem;
}

/** In each group on the path, starts at the last member to complete and follows each last-completed dependency. */
export function computeCriticalPath(root: TreeItem, frame: Frame): Set<TreeItem> {
  const path = new Set<TreeItem>();
  const groups = [root];
  for (const group of groups) {
    let item = findLastCompletedItem(getDeclaredMembers(group), frame);
    for (; item && !path.has(item); item = findLastCompletedItem(item.dependencies, frame)) {
      for (const ancestor of getAncestry(item)) path.add(ancestor);
      groups.push(item);
    }
  }
  return path;
}
