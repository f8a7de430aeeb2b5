let cache = { seconds: Number.NaN, timestamp: '' };

/** Kubernetes' time format: RFC 3339, in UTC, to the second. */
export function formatTimestamp(epochMs: number): string {
  const seconds = Math.floor(epochMs / 1000);
  // The cache lets the many nodes of one second share one string.
  if (seconds !== cache.seconds) cache = { seconds, timestamp: `${new Date(epochMs).toISOString().slice(0, 19)}Z` };
  return cache.timestamp;
}

/** The duration of a workflow, a node or a container. It is 0 unless both `times` are set. */
export function getDurationSeconds(times: { startedAt?: string | null; finishedAt?: string | null }): number {
  return Math.max((Date.parse(times.finishedAt ?? '') - Date.parse(times.startedAt ?? '')) / 1000, 0) || 0;
}
