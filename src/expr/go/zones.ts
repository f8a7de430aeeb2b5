import { chargeSteps, memoizePerBudget } from '../budget.ts';
import { memoizeByText } from '../memoize.ts';
import { throwError } from './bytes.ts';
import { defineFunc, findFunction } from './functions.ts';
import { Dict, GoObject, type Value } from './values.ts';
import { abbreviateZone } from './zone-names.ts';

export interface Zone {
  abbreviation: string;
  offsetSeconds: number;
}

export class Location extends GoObject {
  readonly type = '*time.Location';
  override readonly kind = 'ptr';
  readonly name: string;
  readonly getZone: (unixSeconds: number) => Zone;

  constructor(name: string, getZone: (unixSeconds: number) => Zone) {
    super();
    this.name = name;
    this.getZone = getZone;
  }

  override toString(): string {
    return this.name;
  }

  toJsonValue(): Value {
    return new Dict();
  }

  override getMember(name: string): Value | undefined {
    return findFunction({ String: defineFunc([], (): string => this.name) }, name);
  }
}

export function createFixedZone(abbreviation: string, offsetSeconds: number): Location {
  return new Location(abbreviation, (): Zone => ({ abbreviation, offsetSeconds }));
}

export const UTC = createFixedZone('UTC', 0);
/** Argo's controller runs in UTC, and results must not depend on a worker's time zone. */
export const LOCAL = new Location('Local', UTC.getZone);

const LOAD_STEPS = 5000;
const LOOKUP_STEPS = 200;
const MAX_DATE_MS = 8.64e15;
const CACHE_WEIGHT = 10_000;
const OFFSET = /([-+])(\d+):(\d+)(?::(\d+))?/;

const createLocationCached = memoizeByText(createNamedLocation, (): number => CACHE_WEIGHT);
const loadNamedLocation = memoizePerBudget('zone', createLocationCached, (): number => LOAD_STEPS);

/** Go's `time.LoadLocation`. */
export function loadLocation(name: string): Location {
  if (name === '' || name === 'UTC') return UTC;
  if (name === 'Local') return LOCAL;
  // Intl canonicalizes these to UTC, which loses their name.
  if (/^(?:Etc\/)?GMT(?:[-+]?0)?$/.test(name)) return new Location(name, createFixedZone('GMT', 0).getZone);
  // Intl also accepts offsets and any letter case, which the zone database does not.
  if (!/^[A-Z][\w+-]*(?:\/[A-Z][\w+-]*){0,2}$/.test(name)) throwError(`unknown time zone ${name}`);
  return loadNamedLocation(name);
}

function createNamedLocation(name: string): Location {
  const [offsetFormat, nameFormat] = [createZoneFormat(name, 'longOffset'), createZoneFormat(name, 'long')];
  return new Location(name, (unixSeconds: number): Zone => {
    chargeSteps(LOOKUP_STEPS);
    const unixMs = Math.max(-MAX_DATE_MS, Math.min(MAX_DATE_MS, unixSeconds * 1000));
    const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(formatZone(offsetFormat, unixMs)) ?? [];
    const offsetSeconds = (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
    return { offsetSeconds, abbreviation: abbreviateZone(formatZone(nameFormat, unixMs), offsetSeconds) };
  });
}

function createZoneFormat(timeZone: string, timeZoneName: 'long' | 'longOffset'): Intl.DateTimeFormat {
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName, year: 'numeric' });
  } catch {
    return throwError(`unknown time zone ${timeZone}`);
  }
}

function formatZone(format: Intl.DateTimeFormat, unixMs: number): string {
  const parts = format.formatToParts(unixMs);
  return parts.find(({ type }: Intl.DateTimeFormatPart): boolean => type === 'timeZoneName')?.value ?? '';
}
