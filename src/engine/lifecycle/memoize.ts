import type { Memoize, Outputs } from '../../api/index.ts';
import { parseGoDurationMs } from '../../expr/duration.ts';
import { updateNodeStatus } from '../nodes/nodes.ts';
import { sendRequest } from '../nodes/requests.ts';
import type { Request } from '../state/protocol.ts';
import type { Node, NodeResult, TransitionContext } from '../state/state.ts';
import { buildTemplateScope } from '../variables/scope.ts';
import { renderDeep } from '../variables/text.ts';
import { completeNode } from './completion.ts';
import { addCallToStatus } from './start.ts';

/** Returns true on a cache miss. Otherwise `node` waits for the cache, or has completed with the cached outputs. */
export function checkCacheMiss(context: TransitionContext, node: Node, memoize: Memoize): boolean {
  const { key = '', maxAge, cache } = renderDeep(memoize, buildTemplateScope(context, node));
  const cacheName = cache?.configMap?.name ?? '';
  const entry = sendRequest(context, node, 'cacheEntry', () => ({
    kind: 'readCache',
    cache: cacheName,
    key,
    maxAgeMs: maxAge ? parseGoDurationMs(maxAge) : undefined,
  }));
  if (!entry) return false;
  updateNodeStatus(context, node, { memoizationStatus: { hit: entry.hit, key, cacheName } });
  if (!entry.hit) return true;
  addCallToStatus(context, node);
  completeNode(context, node, { phase: 'Succeeded', outputs: entry.outputs });
  return false;
}

export function saveToCache(context: TransitionContext, node: Node, outputs: Outputs | undefined): void {
  const { cacheName = '', key = '' } = node.status.memoizationStatus ?? {};
  node.work = { kind: 'memoizing', outputs };
  node.timers = undefined;
  const request: Request = { kind: 'writeCache', cache: cacheName, key, outputs };
  // A cancelled node does not resend a write that has failed.
  const isWriteSettled = (node.halt && node.postponements) || sendRequest(context, node, 'done', () => request);
  if (isWriteSettled) completeNode(context, node, { phase: 'Succeeded', outputs });
}

/** Completes a call. A memoized call first writes its outputs to the cache, so that later steps get a cache hit. */
export function completeCall(context: TransitionContext, node: Node, result: NodeResult): void {
  if (result.phase === 'Succeeded' && node.status.memoizationStatus) saveToCache(context, node, result.outputs);
  else completeNode(context, node, result);
}
