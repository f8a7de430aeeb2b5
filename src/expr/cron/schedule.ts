import { parseGoDurationMs } from '../duration.ts';
import { ExpressionError } from '../errors.ts';
import { loadLocation } from '../go/zones.ts';
import { type Calendar, DAY_MS, findFirstMatchMs, parseCalendar } from './calendar.ts';

const SECOND_MS = 1000;
/** No zone changes its offset twice within this time, or by as much. */
const STABLE_OFFSET_MS = 2 * DAY_MS;

const DESCRIPTORS = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);

/** Returns the first scheduled time after `afterMs`, or Infinity. Scheduled times are whole seconds. */
export type Schedule = (afterMs: number) => number;

/** Returns the first time in (`fromMs`, `toMs`] at which the monotonic predicate `isReached` is true. */
function bisectTime(fromMs: number, toMs: number, isReached: (timeMs: number) => boolean): number {
  let [lowMs, highMs] = [fromMs, toMs];
  while (highMs - lowMs > 1) {
    const middleMs = Math.floor((lowMs + highMs) / 2);
    if (isReached(middleMs)) highMs = middleMs;
    else lowMs = middleMs;
  }
  return highMs;
}

/** Matches wall-clock time: never in an hour that an offset change skips, and twice in one that it repeats. */
function findNextTimeMs(calendar: Calendar, getOffsetMs: (timeMs: number) => number, afterMs: number): number {
  for (let fromMs = afterMs + 1; ;) {
    const offsetMs = getOffsetMs(fromMs);
    const matchMs = findFirstMatchMs(calendar, fromMs + offsetMs) - offsetMs;
    if (matchMs === Infinity) return Infinity;
    const windowEndMs = Math.min(matchMs, fromMs + STABLE_OFFSET_MS);
    if (getOffsetMs(windowEndMs) !== offsetMs)
      fromMs = bisectTime(fromMs, windowEndMs, (timeMs) => getOffsetMs(timeMs) !== offsetMs);
    else if (windowEndMs === matchMs) return matchMs;
    else fromMs = Math.max(windowEndMs, matchMs - STABLE_OFFSET_MS);
  }
}

/** Parses a schedule as Argo does. The default zone is UTC; `@every` counts from `originMs`. Throws ExpressionError. */
export function parseSchedule(text: string, timezone: string = '', originMs: number = 0): Schedule {
  const [, zone = timezone, body = text] = /^(?:CRON_)?TZ=(\S*) +(.*)$/s.exec(text) ?? [];
  const location = loadLocation(zone);
  const getOffsetMs = (timeMs: number): number =>
    location.getZone(Math.floor(timeMs / SECOND_MS)).offsetSeconds * SECOND_MS;
  if (body.startsWith('@every ')) {
    const seconds = Math.floor(parseGoDurationMs(body.slice('@every '.length).trim()) / SECOND_MS);
    const periodMs = Math.max(seconds, 1) * SECOND_MS;
    return (afterMs: number): number => originMs + (Math.floor((afterMs - originMs) / periodMs) + 1) * periodMs;
  }
  const fields = body.startsWith('@') ? DESCRIPTORS.get(body.trim()) : body;
  if (fields === undefined) throw new ExpressionError(`unrecognized descriptor: ${body}`);
  const calendar = parseCalendar(fields);
  return (afterMs: number): number => findNextTimeMs(calendar, getOffsetMs, afterMs);
}

/** Returns the union of `schedules`. A time that several share occurs once. */
export function mergeSchedules(schedules: Schedule[]): Schedule {
  return (afterMs: number): number =>
    schedules.reduce((firstMs, getNextMs) => Math.min(firstMs, getNextMs(afterMs)), Infinity);
}

/** Returns the last scheduled time in (`afterMs`, `untilMs`], without enumerating the others. */
export function findLastScheduledMs(getNextMs: Schedule, afterMs: number, untilMs: number): number | undefined {
  if (getNextMs(afterMs) > untilMs) return undefined;
  return bisectTime(afterMs, untilMs, (timeMs) => getNextMs(timeMs) > untilMs);
}
