import { tryEvaluate } from '../budget.ts';
import { parseDate } from '../builtins/times.ts';
import { HOUR_NS, MINUTE_NS, SECOND_NS } from '../duration.ts';
import { floorDivide } from '../go/calendar.ts';
import { type Call, defineFunc, type FunctionTable } from '../go/functions.ts';
import { parseDecimalInt } from '../go/numbers.ts';
import { ANY, mapParameter, STRING } from '../go/parameters.ts';
import { Duration, NOW, parseDuration, roundDuration, TIME, Time, ZERO_TIME } from '../go/time.ts';
import { formatTime } from '../go/time-format.ts';
import { parseTime } from '../go/time-parse.ts';
import { getNumber, SizedInt, type Value } from '../go/values.ts';
import { LOCAL, type Location, loadLocation, UTC } from '../go/zones.ts';

const DAY_NS = 24n * HOUR_NS;
const ROUND_UNITS_NS = { y: 365n * DAY_NS, mo: 30n * DAY_NS, d: DAY_NS, h: HOUR_NS, m: MINUTE_NS, s: SECOND_NS };
const HTML_DATE = '2006-01-02';

/** A time, or an integer of Unix seconds. Anything else, even a date string, means the current time. */
const ANY_TIME = mapParameter(ANY, (value: Value, call: Call): Time => {
  const seconds = getNumber(value);
  if (typeof seconds === 'bigint') return new Time({ unixNs: seconds * SECOND_NS, location: LOCAL });
  return value instanceof Time ? value : NOW.read(call);
});

const ZONE_OR_UTC = mapParameter(
  STRING,
  (name: string): Location => tryEvaluate((): Location => loadLocation(name)) ?? UTC,
);

function formatInZone(layout: string, time: Time, zone: Location = LOCAL): string {
  return formatTime(time.toLocation(zone), layout);
}

/** Sprig's duration functions read an `int64`, but treat a plain `int` as zero. */
function getInt64(value: Value): bigint {
  return value instanceof SizedInt && value.type === 'int64' ? value.value : 0n;
}

function parseDurationOrZero(text: string): bigint {
  return tryEvaluate((): bigint => parseDuration(text).value) ?? 0n;
}

function formatLargestUnit(now: Time, value: Value): string {
  let durationNs = typeof value === 'string' ? parseDurationOrZero(value) : getInt64(value);
  if (value instanceof Time) durationNs = now.subtract(value).value;
  const magnitudeNs = durationNs < 0n ? -durationNs : durationNs;
  const unit = Object.entries(ROUND_UNITS_NS).find(([, unitNs]: [string, bigint]): boolean => magnitudeNs > unitNs);
  return unit ? `${magnitudeNs / unit[1]}${unit[0]}` : '0s';
}

export const DATE_FUNCTIONS: FunctionTable = {
  now: defineFunc([NOW], (now: Time): Time => now),
  ago: defineFunc([NOW, ANY_TIME], (now: Time, time: Time): string =>
    String(roundDuration(now.subtract(time).value, SECOND_NS)),
  ),
  date: defineFunc([STRING, ANY_TIME], formatInZone),
  dateInZone: defineFunc([STRING, ANY_TIME, ZONE_OR_UTC], formatInZone),
  htmlDate: defineFunc([ANY_TIME], (time: Time): string => formatInZone(HTML_DATE, time)),
  htmlDateInZone: defineFunc([ANY_TIME, ZONE_OR_UTC], (time: Time, zone: Location): string =>
    formatInZone(HTML_DATE, time, zone),
  ),
  dateModify: defineFunc([STRING, TIME], (offset: string, time: Time): Time => time.add(parseDurationOrZero(offset))),
  mustDateModify: defineFunc([STRING, TIME], (text: string, time: Time): Time => time.add(parseDuration(text).value)),
  toDate: defineFunc(
    [STRING, STRING],
    (layout: string, text: string): Time => new Time(parseTime(layout, text, LOCAL) ?? ZERO_TIME),
  ),
  mustToDate: defineFunc([STRING, STRING], (layout: string, text: string): Time => parseDate(LOCAL, text, layout)),
  unixEpoch: defineFunc([TIME], (time: Time): string => String(floorDivide(time.unixNs, SECOND_NS))),
  duration: defineFunc([ANY], (value: Value): string => {
    const seconds = typeof value === 'string' ? (parseDecimalInt(value) ?? 0n) : getInt64(value);
    return String(new Duration(seconds * SECOND_NS));
  }),
  durationRound: defineFunc([NOW, ANY], formatLargestUnit),
};
