import { parseGoDurationMs } from '../../expr/duration.ts';

const DAY_MS = 24 * 60 * 60 * 1000;

/** Parses a Go duration, or whole days such as `7d`. Returns 0 for an empty `text`. */
export function parseTtlMs(text: string = ''): number {
  if (text === '') return 0;
  return /^\d+d$/.test(text) ? Number.parseInt(text, 10) * DAY_MS : parseGoDurationMs(text);
}
