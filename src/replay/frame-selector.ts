// Resolves the value of `--at` to a frame index.
import { UserError } from '../api/errors.ts';
import { parseGoDurationMs } from '../expr/duration.ts';
import { ExpressionError } from '../expr/errors.ts';
import type { Replayer } from './replayer.ts';

/** Requires a time zone, so that the result does not depend on the local one. */
const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;
const REST_OF_SECOND_MS = 999;

function parseTimeMs(selector: string, startMs: number): number {
  const [timestamp, fraction] = RFC_3339.exec(selector) ?? [];
  // A status has whole seconds, so a timestamp copied from it must include every event of that second.
  if (timestamp) return Date.parse(timestamp) + (fraction ? 0 : REST_OF_SECOND_MS);
  try {
    return startMs + parseGoDurationMs(selector);
  } catch (error) {
    if (error instanceof ExpressionError) return Number.NaN;
    throw error;
  }
}

/** `selector` is an event number, a duration since the start, or a timestamp. Defaults to the last frame. */
export function resolveFrameIndex(replayer: Replayer, selector: string | undefined): number {
  if (selector === undefined) return replayer.lastFrameIndex;
  const startMs = replayer.frames[0]?.atMs;
  if (startMs === undefined) throw new UserError('the history has no events: the workflow never started');
  if (/^\d+$/.test(selector)) return replayer.checkFrameIndex(Number(selector));
  const timeMs = parseTimeMs(selector, startMs);
  if (Number.isNaN(timeMs))
    throw new UserError(`"${selector}" is not an event number, a duration (1m30s) or a time (2030-01-02T03:04:05Z)`);
  if (timeMs < startMs)
    throw new UserError(`${selector} is before the history begins, at ${new Date(startMs).toISOString()}`);
  return replayer.findFrameIndex(timeMs);
}
