// Cache entries, in the ConfigMap format that Argo uses.

import { UserError } from '../../api/errors.ts';
import type { ConfigMap, Outputs } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';

export const CACHE_TYPE = 'Cache';
/** Kubernetes' limit on a ConfigMap's data. */
const MAX_CACHE_BYTES = 1024 * 1024;
/** Eviction stops below the limit, to leave space for concurrent writes. */
const TARGET_CACHE_BYTES = 900 * 1024;

export interface CacheEntry {
  nodeID: string;
  outputs?: Outputs | null;
  creationTimestamp: string;
  lastHitTimestamp: string;
}

/** Returns undefined if `text` is absent or malformed. */
export function parseEntry(text: string | undefined): CacheEntry | undefined {
  try {
    const entry = JSON.parse(text ?? '');
    return typeof entry.creationTimestamp === 'string' ? entry : undefined;
  } catch {
    return undefined;
  }
}

export function getLastHitMs(text: string): number {
  return Date.parse(parseEntry(text)?.lastHitTimestamp ?? '') || 0;
}

/** Returns the patch of `data` that sets the `lastHitTimestamp` of `keys`, or undefined if none changes. */
export function buildHitPatch(data: ConfigMap['data'], keys: Set<string>, nowMs: number): object | undefined {
  const lastHitTimestamp = formatTimestamp(nowMs);
  const changes = [...keys].flatMap((key) => {
    const entry = parseEntry(getOwnValue(data, key));
    const isStale = entry && entry.lastHitTimestamp !== lastHitTimestamp;
    return isStale ? [[key, JSON.stringify({ ...entry, lastHitTimestamp })]] : [];
  });
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

/**
 * Returns the patch of `data` that stores `text` under `key`, and evicts the least recently hit entries if necessary.
 * @throws UserError if the entry alone exceeds a ConfigMap's limit.
 */
export function buildWritePatch(data: ConfigMap['data'], key: string, text: string): Record<string, string | null> {
  const entryBytes = Buffer.byteLength(key + text);
  if (entryBytes > MAX_CACHE_BYTES) {
    throw new UserError(`the outputs for cache key ${key} exceed ${MAX_CACHE_BYTES} bytes: pass them as artifacts`);
  }
  const patch: Record<string, string | null> = { [key]: text };
  const otherEntries = Object.entries(data ?? {}).filter(([otherKey]) => otherKey !== key);
  let totalBytes = otherEntries.reduce((sum, entry) => sum + Buffer.byteLength(entry.join('')), entryBytes);
  if (totalBytes <= TARGET_CACHE_BYTES) return patch;
  const candidates = otherEntries.map(([otherKey, value]) => ({ otherKey, value, lastHitMs: getLastHitMs(value) }));
  for (const { otherKey, value } of candidates.sort((left, right) => left.lastHitMs - right.lastHitMs)) {
    if (totalBytes <= TARGET_CACHE_BYTES) break;
    patch[otherKey] = null;
    totalBytes -= Buffer.byteLength(otherKey + value);
  }
  return patch;
}
