import { SECOND_NS } from '../duration.ts';
import type { Location, Zone } from './zones.ts';

export const MONTH_NAMES =
  'January February March April May June July August September October November December'.split(' ');
export const WEEKDAY_NAMES = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

export interface Instant {
  readonly unixNs: bigint;
  readonly location: Location;
}

/** A wall-clock date and time. Months and days count from 1, and any field may overflow into the next. */
export interface WallTime {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  nanosecond: number;
}

export interface ZonedTime extends WallTime, Zone {
  weekday: number;
  yearDay: number;
}

export const DAY_SECONDS = 86_400;
// The calendar repeats every 400 years, which keeps any year within the range of `Date`.
const ERA_YEARS = 400;
const ERA_DAYS = 146_097;

export function floorDivide(dividend: bigint, divisor: bigint): bigint {
  return dividend / divisor - (dividend % divisor < 0n ? 1n : 0n);
}

export function countEpochDays(year: number, month: number, day: number): number {
  const normalizedYear = year + Math.floor((month - 1) / 12);
  const eraCount = Math.floor((normalizedYear - 2000) / ERA_YEARS);
  const monthStartMs = Date.UTC(2000 + floorModulo(normalizedYear, ERA_YEARS), floorModulo(month - 1, 12));
  return eraCount * ERA_DAYS + monthStartMs / 1000 / DAY_SECONDS + day - 1;
}

function floorModulo(dividend: number, divisor: number): number {
  return ((dividend % divisor) + divisor) % divisor;
}

export function toZonedTime({ unixNs, location }: Instant): ZonedTime {
  const unixSeconds = floorDivide(unixNs, SECOND_NS);
  const zone = location.getZone(Number(unixSeconds));
  const wallSeconds = Number(unixSeconds) + zone.offsetSeconds;
  const date = new Date(floorModulo(wallSeconds, ERA_DAYS * DAY_SECONDS) * 1000);
  const [yearInEra, month, day] = [date.getUTCFullYear(), date.getUTCMonth() + 1, date.getUTCDate()];
  return {
    year: yearInEra + Math.floor(wallSeconds / (ERA_DAYS * DAY_SECONDS)) * ERA_YEARS,
    month,
    day,
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    nanosecond: Number(unixNs - unixSeconds * SECOND_NS),
    weekday: date.getUTCDay(),
    yearDay: countEpochDays(yearInEra, month, day) - countEpochDays(yearInEra, 1, 0),
    ...zone,
  };
}

/** Go's `time.Date`, including its choice for a time that a change of offset skips or repeats. */
export function toInstant(wallTime: WallTime, location: Location): Instant {
  const epochDays = countEpochDays(wallTime.year, wallTime.month, wallTime.day);
  const wallSeconds = epochDays * DAY_SECONDS + wallTime.hour * 3600 + wallTime.minute * 60 + wallTime.second;
  const estimatedSeconds = wallSeconds - location.getZone(wallSeconds).offsetSeconds;
  const unixSeconds = wallSeconds - location.getZone(estimatedSeconds).offsetSeconds;
  return { unixNs: BigInt(unixSeconds) * SECOND_NS + BigInt(wallTime.nanosecond), location };
}
