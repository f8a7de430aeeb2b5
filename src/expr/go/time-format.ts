import { chargeSteps } from '../budget.ts';
import { type Instant, MONTH_NAMES, toZonedTime, type WallTime, WEEKDAY_NAMES, type ZonedTime } from './calendar.ts';
import { formatOffset } from './zone-names.ts';

export const RFC3339 = '2006-01-02T15:04:05Z07:00';
export const RFC3339_NANO = '2006-01-02T15:04:05.999999999Z07:00';

const ELEMENT =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|0[1-6]|002|15|2006|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?!\d))/;

type NumericField = keyof WallTime | 'yearDay';

const ONE_OR_TWO_DIGITS = /^\d\d?/;
const TWO_DIGITS = /^\d\d/;

export const NUMERIC_ELEMENTS: Record<string, [field: NumericField, digits: RegExp, min: number, max: number]> = {
  '2006': ['year', /^\d{4}/, 0, 9999],
  '06': ['year', TWO_DIGITS, 0, 99],
  '1': ['month', ONE_OR_TWO_DIGITS, 1, 12],
  '01': ['month', TWO_DIGITS, 1, 12],
  '2': ['day', ONE_OR_TWO_DIGITS, 1, 31],
  '02': ['day', TWO_DIGITS, 1, 31],
  _2: ['day', /^ ?\d\d?/, 1, 31],
  '002': ['yearDay', /^\d{3}/, 1, 366],
  __2: ['yearDay', /^ {0,2}\d{1,3}/, 1, 366],
  '15': ['hour', ONE_OR_TWO_DIGITS, 0, 23],
  '3': ['hour', ONE_OR_TWO_DIGITS, 0, 12],
  '03': ['hour', TWO_DIGITS, 0, 12],
  '4': ['minute', ONE_OR_TWO_DIGITS, 0, 59],
  '04': ['minute', TWO_DIGITS, 0, 59],
  '5': ['second', ONE_OR_TWO_DIGITS, 0, 59],
  '05': ['second', TWO_DIGITS, 0, 59],
};

/** Returns the names of a month or weekday `element`, in full or abbreviated. */
export function listNames(element: string): string[] {
  const names = element.startsWith('Jan') ? MONTH_NAMES : WEEKDAY_NAMES;
  return element.length === 3 ? names.map((name: string): string => name.slice(0, 3)) : names;
}

/** Returns literal text at even indexes, and the elements of Go's reference time at odd ones. */
export function splitLayout(layout: string): string[] {
  chargeSteps(60 + layout.length * 4);
  return layout.split(ELEMENT);
}

/** Go's `Time.Format`. */
export function formatTime(instant: Instant, layout: string): string {
  const time = toZonedTime(instant);
  return splitLayout(layout)
    .map((part: string, index: number): string => (index % 2 ? formatElement(part, time) : part))
    .join('');
}

function padNumber(value: number, width: number, padding = '0'): string {
  return (value < 0 ? '-' : '') + String(Math.abs(value)).padStart(width, padding);
}

function formatElement(element: string, time: ZonedTime): string {
  if (element === '06') return padNumber(Math.max(time.year, 0) % 100, 2);
  if (element === '3' || element === '03') return padNumber(time.hour % 12 || 12, element.length);
  const [field] = NUMERIC_ELEMENTS[element] ?? [];
  if (field) return padNumber(time[field], element.length, element.startsWith('_') ? ' ' : '0');
  if (element.startsWith('Jan')) return listNames(element)[time.month - 1] ?? '';
  if (element.startsWith('Mon')) return listNames(element)[time.weekday] ?? '';
  if (element === 'PM') return time.hour < 12 ? 'AM' : 'PM';
  if (element === 'pm') return time.hour < 12 ? 'am' : 'pm';
  if (element === 'MST') return time.abbreviation || formatOffset(time.offsetSeconds, '-0700');
  if (/^[.,]/.test(element)) return formatFraction(element, time.nanosecond);
  return element.startsWith('Z') && time.offsetSeconds === 0 ? 'Z' : formatOffset(time.offsetSeconds, element);
}

function formatFraction(element: string, nanosecond: number): string {
  const fraction = element[0] + padNumber(nanosecond, 9).slice(0, element.length - 1);
  return element[1] === '9' ? fraction.replace(/[.,]?0*$/, '') : fraction;
}
