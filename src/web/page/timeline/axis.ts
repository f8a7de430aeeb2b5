// Maps times to positions on the timeline.
const [SECOND_MS, MINUTE_MS, HOUR_MS, DAY_MS] = [1000, 60_000, 3_600_000, 86_400_000];
const TICK_STEPS_MS = [
  ...[100, 200, 500],
  ...[SECOND_MS, MINUTE_MS].flatMap((unitMs) => [1, 2, 5, 10, 15, 30].map((count) => count * unitMs)),
  ...[1, 2, 6, 12].map((count) => count * HOUR_MS),
];

export interface Axis {
  /** Offsets from the start of the axis. */
  ticksMs: number[];
  /** Both methods return CSS percentages. */
  getOffset(timeMs: number): string;
  getWidth(durationMs: number): string;
}

export function createAxis(startMs: number, endMs: number, maxTicks: number): Axis {
  const totalMs = Math.max(endMs - startMs, 1);
  const minStepMs = totalMs / Math.max(maxTicks, 2);
  const stepMs = TICK_STEPS_MS.find((candidate) => candidate >= minStepMs) ?? Math.ceil(minStepMs / DAY_MS) * DAY_MS;
  const getWidth = (durationMs: number): string => `${(100 * Math.max(durationMs, 0)) / totalMs}%`;
  return {
    ticksMs: Array.from({ length: Math.floor(totalMs / stepMs) + 1 }, (_, index) => index * stepMs),
    getOffset: (timeMs): string => getWidth(timeMs - startMs),
    getWidth,
  };
}
