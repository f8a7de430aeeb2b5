// Sends requests to the controller, and resends them with backoff after transient errors.

import { WorkflowError } from '../state/errors.ts';
import type { Request, RequestResult } from '../state/protocol.ts';
import type { Node, TransitionContext } from '../state/state.ts';
import { scheduleNode, updateNodeStatus } from './nodes.ts';
import { cancelTimer, sleepUntil } from './timers.ts';

const INITIAL_DELAY_MS = 1000;
const MAX_BACKOFF_MS = 30_000;
/** These retries take about ten minutes. */
const BACKOFF_RETRY_COUNT = 27;
const RETRIES_PER_DOUBLING = 5;
const MAX_INTERVAL_MS = 30 * 60_000;
const HOUR_MS = 3_600_000;

/** Returns the result if it has arrived. Otherwise `node` waits, and must repeat this call when it is next advanced. */
export function sendRequest<Kind extends RequestResult['kind']>(
  context: TransitionContext,
  node: Node,
  expectedKind: Kind,
  buildRequest: () => Request,
): Extract<RequestResult, { kind: Kind }> | undefined {
  const { answer: result } = node;
  node.answer = undefined;
  if (result?.kind === 'refused') throw new WorkflowError(result.message);
  if (result?.kind === expectedKind) return result as Extract<RequestResult, { kind: Kind }>;
  context.commands.push({ kind: 'request', node: node.status.id, request: buildRequest() });
  node.awaits = 'answer';
  return undefined;
}

/** The fallback if the controller crashes. It is capped at the next full hour, so that waiting nodes share a timer. */
function computeFallbackRetryMs(nowMs: number, retryCount: number): number {
  return Math.min(nowMs + INITIAL_DELAY_MS * 2 ** retryCount, nowMs - (nowMs % HOUR_MS) + HOUR_MS);
}

/** In a long outage the interval keeps growing, and is aligned so that all nodes of a workflow retry together. */
function computeNextRetryMs({ state, nowMs }: TransitionContext, retryCount: number): number {
  if (retryCount < BACKOFF_RETRY_COUNT) return nowMs + Math.min(INITIAL_DELAY_MS * 1.5 ** retryCount, MAX_BACKOFF_MS);
  const doublingCount = 1 + Math.floor((retryCount - BACKOFF_RETRY_COUNT) / RETRIES_PER_DOUBLING);
  const intervalMs = Math.min(MAX_BACKOFF_MS * 2 ** doublingCount, MAX_INTERVAL_MS);
  return nowMs + intervalMs - ((nowMs - (state.startedAtMs ?? 0)) % intervalMs);
}

export function resendRequest(context: TransitionContext, node: Node): void {
  if (!node.postponements || node.awaits !== 'timer') return;
  cancelTimer(node, 'wake');
  scheduleNode(context, node);
}

export function handleRequestResult(context: TransitionContext, node: Node, result: RequestResult): void {
  if (node.awaits !== 'answer') return;
  if (result.kind === 'later') {
    const retryCount = node.postponements ?? 0;
    node.postponements = retryCount + 1;
    updateNodeStatus(context, node, { message: result.message });
    const { afterMs, isWatched } = result;
    const atMs = afterMs === undefined ? computeNextRetryMs(context, retryCount) : context.nowMs + afterMs;
    sleepUntil(context, node, isWatched ? computeFallbackRetryMs(context.nowMs, retryCount) : atMs);
    if (node.halt) scheduleNode(context, node);
    return;
  }
  if (node.postponements) updateNodeStatus(context, node, { message: undefined });
  node.postponements = undefined;
  node.answer = result;
  scheduleNode(context, node);
}
