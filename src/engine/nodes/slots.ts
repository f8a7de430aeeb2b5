// `parallelism`: the workflow's limit counts pods, and a template's counts the calls directly inside it.

import { dequeueItem, enqueueItem, getQueueLength } from '../state/queue.ts';
import type { EngineState, Node, Slots, TransitionContext } from '../state/state.ts';
import { findNode, isCompleted, scheduleNode } from './nodes.ts';

type SlotKind = 'pod' | 'graph';

export function getPodLimit({ controls, library, policy }: EngineState): number {
  return Math.min(controls.parallelism ?? library.spec.parallelism ?? Infinity, policy.budget?.pods ?? Infinity);
}

function findSlotPool(state: EngineState, node: Node, kind: SlotKind): { slots: Slots; limit: number } | undefined {
  if (kind === 'pod') return { slots: state.podSlots, limit: getPodLimit(state) };
  const graphState = node.site && findNode(state, node.site.graph)?.work;
  if (graphState?.kind !== 'graph' || !graphState.slotLimit) return undefined;
  return { slots: graphState.slots, limit: graphState.slotLimit };
}

/** Returns false if `node` must wait. It is scheduled once it holds the slot. */
export function acquireSlot(context: TransitionContext, node: Node, kind: SlotKind): boolean {
  const pool = findSlotPool(context.state, node, kind);
  if (!pool || node.slots?.[kind]) return true;
  if (pool.slots.used < pool.limit) {
    assignSlot(node, pool.slots, kind);
    return true;
  }
  enqueueItem(pool.slots.queue, node.status.name);
  node.awaits = 'slot';
  return false;
}

export function releaseSlots(context: TransitionContext, node: Node): void {
  const heldSlots = node.slots;
  node.slots = undefined;
  for (const kind of ['pod', 'graph'] as const) {
    const pool = heldSlots?.[kind] && findSlotPool(context.state, node, kind);
    if (!pool) continue;
    pool.slots.used--;
    admitWaiters(context, node, kind);
  }
}

/** Assigns the free slots of the pool that `node` uses to waiting nodes. */
export function admitWaiters(context: TransitionContext, node: Node, kind: SlotKind): void {
  const pool = findSlotPool(context.state, node, kind);
  while (pool && pool.slots.used < pool.limit && getQueueLength(pool.slots.queue) > 0) {
    const waiter = findNode(context.state, dequeueItem(pool.slots.queue) as string);
    if (waiter?.awaits !== 'slot' || isCompleted(waiter)) continue;
    assignSlot(waiter, pool.slots, kind);
    scheduleNode(context, waiter);
  }
}

function assignSlot(node: Node, slots: Slots, kind: SlotKind): void {
  slots.used++;
  node.slots = { ...node.slots, [kind]: true };
}
