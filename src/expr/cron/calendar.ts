// The five fields of a cron schedule, by the rules of robfig/cron. Times here are wall-clock times, encoded as UTC.
import { ExpressionError } from '../errors.ts';

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
/** From one 29 February to the next can be eight years. */
const SEARCH_LIMIT_MS = 9 * 366 * DAY_MS;

interface Range {
  min: number;
  max: number;
  /** The names of the values, starting at `min`. */
  names?: string[];
}

interface Field {
  /** Indexed by value. */
  isAllowed: boolean[];
  /** Written as `*` or `?` with no step, which affects how the two day fields combine. */
  isWildcard: boolean;
}

export type Calendar = Record<'minute' | 'hour' | 'dayOfMonth' | 'month' | 'dayOfWeek', Field>;

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];

function parseNumber(text: string, { min, names }: Partial<Range> = {}): number {
  const index = names?.indexOf(text.toLowerCase()) ?? -1;
  if (index >= 0) return (min ?? 0) + index;
  if (!/^\+?\d+$/.test(text)) throw new ExpressionError(`failed to parse int from ${text}`);
  return Number(text);
}

/** `*`, `a`, `a-b`, or any of them with `/step`. After a lone `a`, a step runs to the end of the range. */
function addTerm(field: Field, term: string, range: Range): void {
  const [span = '', stepText, ...extraSteps] = term.split('/');
  const [startText = '', endText, ...extraEnds] = span.split('-');
  if (extraSteps.length > 0) throw new ExpressionError(`too many slashes: ${term}`);
  if (extraEnds.length > 0) throw new ExpressionError(`too many hyphens: ${term}`);
  const isStar = startText === '*' || startText === '?';
  const step = stepText === undefined ? 1 : parseNumber(stepText);
  const rangeStart = isStar ? range.min : parseNumber(startText, range);
  const isOpenEnded = isStar || (endText === undefined && stepText !== undefined);
  const rangeEnd = isOpenEnded ? range.max : parseNumber(endText ?? startText, range);

  if (rangeStart < range.min)
    throw new ExpressionError(`beginning of range (${rangeStart}) below minimum (${range.min}): ${term}`);
  if (rangeEnd > range.max)
    throw new ExpressionError(`end of range (${rangeEnd}) above maximum (${range.max}): ${term}`);
  if (rangeStart > rangeEnd)
    throw new ExpressionError(`beginning of range (${rangeStart}) beyond end of range (${rangeEnd}): ${term}`);
  if (step === 0) throw new ExpressionError(`step of range should be a positive number: ${term}`);
  for (let value = rangeStart; value <= rangeEnd; value += step) field.isAllowed[value] = true;
  field.isWildcard ||= isStar && step === 1;
}

function parseField(text: string, range: Range): Field {
  const field: Field = { isAllowed: [], isWildcard: false };
  for (const term of text.split(',').filter(Boolean)) addTerm(field, term, range);
  return field;
}

export function parseCalendar(text: string): Calendar {
  const fields = text.split(/\s+/).filter(Boolean);
  if (fields.length !== 5) {
    throw new ExpressionError(`expected exactly 5 fields, found ${fields.length}: [${fields.join(' ')}]`);
  }
  const [minute = '', hour = '', dayOfMonth = '', month = '', dayOfWeek = ''] = fields;
  return {
    minute: parseField(minute, { min: 0, max: 59 }),
    hour: parseField(hour, { min: 0, max: 23 }),
    dayOfMonth: parseField(dayOfMonth, { min: 1, max: 31 }),
    month: parseField(month, { min: 1, max: 12, names: MONTHS }),
    dayOfWeek: parseField(dayOfWeek, { min: 0, max: 6, names: WEEKDAYS }),
  };
}

/** If both day fields are restricted, a match of either is sufficient. */
function matchesDay({ month, dayOfMonth, dayOfWeek }: Calendar, date: Date): boolean {
  if (!month.isAllowed[date.getUTCMonth() + 1]) return false;
  const isMonthDay = dayOfMonth.isAllowed[date.getUTCDate()] === true;
  const isWeekday = dayOfWeek.isAllowed[date.getUTCDay()] === true;
  return dayOfMonth.isWildcard || dayOfWeek.isWildcard ? isMonthDay && isWeekday : isMonthDay || isWeekday;
}

/** Returns the first whole minute at or after `fromMs` that `calendar` matches, or Infinity. */
export function findFirstMatchMs(calendar: Calendar, fromMs: number): number {
  if (calendar.minute.isAllowed.length === 0 || calendar.hour.isAllowed.length === 0) return Infinity;
  const getNextMultiple = (timeMs: number, unitMs: number): number => (Math.floor(timeMs / unitMs) + 1) * unitMs;
  for (let timeMs = getNextMultiple(fromMs - 1, MINUTE_MS); timeMs < fromMs + SEARCH_LIMIT_MS;) {
    const date = new Date(timeMs);
    if (!matchesDay(calendar, date)) timeMs = getNextMultiple(timeMs, DAY_MS);
    else if (!calendar.hour.isAllowed[date.getUTCHours()]) timeMs = getNextMultiple(timeMs, HOUR_MS);
    else if (!calendar.minute.isAllowed[date.getUTCMinutes()]) timeMs += MINUTE_MS;
    else return timeMs;
  }
  return Infinity;
}
