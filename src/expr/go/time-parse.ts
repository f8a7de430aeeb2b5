import { SECOND_NS } from '../duration.ts';
import { countEpochDays, type Instant, toInstant, toZonedTime, type WallTime, type ZonedTime } from './calendar.ts';
import { listNames, NUMERIC_ELEMENTS, splitLayout } from './time-format.ts';
import { createFixedZone, LOCAL, type Location, UTC } from './zones.ts';

type Fields = Partial<ZonedTime> & { meridiem?: string };

const FRACTION = /^[.,]\d+/;
const ABBREVIATION =
  /^(?:UTC|ChST|MeST|(?:GMT)?[-+]0*(?:2[0-3]|1?\d)(?!\d)|GMT|(?:WITA|[A-Z]{3,4}T|[A-Z]{3})(?![A-Z]))/;

/** Go's `time.ParseInLocation`, or `time.Parse` with no `location`. Undefined if `text` does not match `layout`. */
export function parseTime(layout: string, text: string, location?: Location): Instant | undefined {
  const parts = splitLayout(layout);
  const fields: Fields = {};
  let remainder = text;
  for (const [index, part] of parts.entries()) {
    const length = index % 2 ? readElement(part, remainder, fields) : matchLiteral(part, remainder);
    if (length === undefined) return undefined;
    remainder = remainder.slice(length);
    // Seconds may have a fraction that is not in the layout.
    if (index % 2 && /^0?5$/.test(part) && !/^[.,]/.test(parts[index + 2] ?? '')) {
      remainder = remainder.slice(readElement('.9', remainder, fields));
    }
  }
  const wallTime = remainder === '' ? toWallTime(fields) : undefined;
  return wallTime && resolveZone(wallTime, fields, location);
}

/** A sequence of spaces in a layout matches any sequence of spaces. */
function matchLiteral(literal: string, text: string): number | undefined {
  let offset = 0;
  for (const [part] of literal.matchAll(/ +|[^ ]+/g)) {
    const expectedText = part[0] === ' ' ? ' ' : part;
    if (expectedText === ' ' && offset === text.length) continue;
    if (!text.startsWith(expectedText, offset)) return undefined;
    offset += expectedText.length;
    while (expectedText === ' ' && text[offset] === ' ') offset++;
  }
  return offset;
}

/** Stores the element that `text` starts with, and returns its length. */
function readElement(element: string, text: string, fields: Fields): number | undefined {
  const numericElement = NUMERIC_ELEMENTS[element];
  if (numericElement) {
    const [field, pattern, min, max] = numericElement;
    const digits = pattern.exec(text)?.[0];
    const value = Number(digits);
    fields[field] = element === '06' ? value + (value >= 69 ? 1900 : 2000) : value;
    return value >= min && value <= max ? digits?.length : undefined;
  }
  if (/^(?:Jan|Mon)/.test(element)) {
    const names = listNames(element).map((name: string): string => name.toLowerCase());
    const index = names.findIndex((name: string): boolean => text.slice(0, name.length).toLowerCase() === name);
    if (element.startsWith('Jan')) fields.month = index + 1;
    return names[index]?.length;
  }
  if (element === 'PM' || element === 'pm') {
    fields.meridiem = (element === 'PM' ? /^[AP]M/ : /^[ap]m/).exec(text)?.[0].toUpperCase();
    return fields.meridiem?.length;
  }
  if (element === 'MST') {
    fields.abbreviation = ABBREVIATION.exec(text)?.[0];
    return fields.abbreviation?.length;
  }
  return /^[.,]/.test(element) ? readFraction(element, text, fields) : readOffset(element, text, fields);
}

function readFraction(element: string, text: string, fields: Fields): number | undefined {
  const isFixed = element[1] === '0';
  const fraction = FRACTION.exec(text)?.[0].slice(0, isFixed ? element.length : undefined) ?? '';
  if (fraction) fields.nanosecond = Number(fraction.slice(1, 10).padEnd(9, '0'));
  return isFixed && fraction.length < element.length ? undefined : fraction.length;
}

function readOffset(element: string, text: string, fields: Fields): number | undefined {
  if (element.startsWith('Z') && text.startsWith('Z')) {
    fields.abbreviation = 'UTC';
    return 1;
  }
  const offsetText = text.slice(0, element.length);
  if (!/^[-+]/.test(offsetText) || offsetText.slice(1).replace(/\d/g, '0') !== element.slice(1).replace('7', '0'))
    return undefined;
  const [hours = 0, minutes = 0, seconds = 0] = offsetText.match(/\d\d/g)?.map(Number) ?? [];
  fields.offsetSeconds = (offsetText[0] === '-' ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
  return hours > 24 || minutes > 60 || seconds > 60 ? undefined : offsetText.length;
}

function toWallTime(fields: Fields): WallTime | undefined {
  const { year = 0, month = 1, day = 1, minute = 0, second = 0, nanosecond = 0, yearDay, meridiem } = fields;
  let hour = fields.hour ?? 0;
  if (meridiem === 'PM' && hour < 12) hour += 12;
  if (meridiem === 'AM' && hour === 12) hour = 0;
  const wallTime = { year, month, day, hour, minute, second, nanosecond };
  if (yearDay === undefined)
    return countEpochDays(year, month, day) < countEpochDays(year, month + 1, 1) ? wallTime : undefined;
  const date = toZonedTime(toInstant({ ...wallTime, month: 1, day: yearDay }, UTC));
  const isConsistent =
    date.year === year && date.month === (fields.month ?? date.month) && date.day === (fields.day ?? date.day);
  return isConsistent ? date : undefined;
}

function resolveZone(
  wallTime: WallTime,
  { offsetSeconds, abbreviation }: Fields,
  location: Location | undefined,
): Instant {
  if (abbreviation === 'UTC') return toInstant(wallTime, UTC);
  const localZone = location ?? LOCAL;
  if (offsetSeconds !== undefined) {
    const instant = toInstant(wallTime, createFixedZone(abbreviation ?? '', offsetSeconds));
    const zone = localZone.getZone(Number(instant.unixNs / SECOND_NS));
    const isLocal = zone.offsetSeconds === offsetSeconds && zone.abbreviation === (abbreviation ?? zone.abbreviation);
    return isLocal ? { ...instant, location: localZone } : instant;
  }
  if (abbreviation === undefined) return toInstant(wallTime, location ?? UTC);
  const sampleZone = (month: number): ZonedTime => toZonedTime(toInstant({ ...wallTime, month }, localZone));
  const zoneSamples = [wallTime.month, 1, 7].map(sampleZone);
  const matchedZone = zoneSamples.find((zone: ZonedTime): boolean => zone.abbreviation === abbreviation);
  const { unixNs } = toInstant(wallTime, createFixedZone('', matchedZone?.offsetSeconds ?? 0));
  // Go parses a time in an unknown zone as UTC, even if it then displays it at the offset of `GMT+3`.
  const displayOffsetSeconds = abbreviation.startsWith('GMT') ? Number(abbreviation.slice(3)) * 3600 : 0;
  return { unixNs, location: matchedZone ? localZone : createFixedZone(abbreviation, displayOffsetSeconds) };
}
