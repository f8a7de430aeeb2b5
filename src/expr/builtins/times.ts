import { throwError } from '../go/bytes.ts';
import { quoteString } from '../go/format.ts';
import { type Call, defineFunc, type FunctionTable, type Parameter } from '../go/functions.ts';
import { makeOptional, OPTIONAL_STRING, STRING } from '../go/parameters.ts';
import { LOCATION, NOW, parseDuration, Time } from '../go/time.ts';
import { RFC3339 } from '../go/time-format.ts';
import { parseTime } from '../go/time-parse.ts';
import { LOCAL, Location, loadLocation } from '../go/zones.ts';

const OPTIONAL_LOCATION = makeOptional(LOCATION);

const DATE_LAYOUTS = [
  '2006-01-02',
  '15:04:05',
  '2006-01-02 15:04:05',
  RFC3339,
  '02 Jan 06 15:04 MST',
  'Monday, 02-Jan-06 15:04:05 MST',
  'Mon, 02 Jan 2006 15:04:05 MST',
];

const LEADING_LOCATION: Parameter<Location | undefined> = {
  read: (call: Call): Location | undefined => (call.args[0] instanceof Location ? LOCATION.read(call) : undefined),
};

export function parseDate(defaultZone: Location | undefined, text: string, layout?: string, zone?: string): Time {
  const location = zone === undefined ? defaultZone : loadLocation(zone);
  for (const candidate of layout === undefined ? DATE_LAYOUTS : [layout]) {
    const instant = parseTime(candidate, text, location);
    if (instant) return new Time(instant);
  }
  if (layout === undefined) throwError(`invalid date ${text}`);
  return throwError(`cannot parse ${quoteString(text)} as ${quoteString(layout)}`);
}

export const TIME_BUILTINS: FunctionTable = {
  now: defineFunc([NOW, OPTIONAL_LOCATION], (now: Time, zone: Location = LOCAL): Time => now.toLocation(zone)),
  duration: defineFunc([STRING], parseDuration),
  date: defineFunc([LEADING_LOCATION, STRING, OPTIONAL_STRING, OPTIONAL_STRING], parseDate),
  timezone: defineFunc([STRING], loadLocation),
};
