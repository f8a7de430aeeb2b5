import type { NodeStatus } from '../../api/index.ts';

/** Uses the two largest units. */
export function formatDuration(durationMs: number): string {
  const seconds = Math.max(0, Math.floor(durationMs / 1000));
  const [days, hours, minutes] = [seconds / 86_400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  if (days) return `${days}d${hours}h`;
  if (hours) return `${hours}h${minutes}m`;
  return minutes ? `${minutes}m${seconds % 60}s` : `${seconds}s`;
}

export function formatElapsedTime(status: Pick<NodeStatus, 'startedAt' | 'finishedAt'>, nowMs: number): string {
  const { startedAt, finishedAt } = status;
  return startedAt ? formatDuration((finishedAt ? Date.parse(finishedAt) : nowMs) - Date.parse(startedAt)) : '';
}
