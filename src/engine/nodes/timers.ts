import { Heap } from 'heap-js';
import type { EngineState, Node, Timer, TimerPurpose, TransitionContext } from '../state/state.ts';
import { findNode } from './nodes.ts';

function compareTimers(left: Timer, right: Timer): number {
  return left.atMs - right.atMs || left.order - right.order;
}

export function setTimer({ state }: TransitionContext, node: Node, purpose: TimerPurpose, atMs: number): void {
  if (node.timers?.[purpose] === atMs) return;
  node.timers = { ...node.timers, [purpose]: atMs };
  Heap.heappush(state.timers, { atMs, order: state.timersSet++, node: node.status.name, purpose }, compareTimers);
}

export function cancelTimer(node: Node, purpose: TimerPurpose): void {
  if (node.timers) node.timers[purpose] = undefined;
}

export function sleepUntil(context: TransitionContext, node: Node, atMs: number): void {
  node.awaits = 'timer';
  setTimer(context, node, 'wake', atMs);
}

export function peekNextTimer(state: EngineState): Timer | undefined {
  const { timers } = state;
  const isCancelled = ({ node, purpose, atMs }: Timer): boolean => findNode(state, node)?.timers?.[purpose] !== atMs;
  while (timers[0] && isCancelled(timers[0])) Heap.heappop(timers, compareTimers);
  return timers[0];
}

/** Status timestamps are truncated to seconds. Returns the latest time, up to now, that `timestamp` can represent. */
export function estimateTimeMs({ nowMs }: TransitionContext, timestamp: string | undefined): number {
  return timestamp ? Math.min(Date.parse(timestamp) + 999, nowMs) : nowMs;
}
