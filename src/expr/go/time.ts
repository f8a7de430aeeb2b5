import { chargeSteps } from '../budget.ts';
import {
  formatGoDurationNs,
  HOUR_NS,
  MICROSECOND_NS,
  MILLISECOND_NS,
  MINUTE_NS,
  parseGoDurationNs,
  SECOND_NS,
} from '../duration.ts';
import { decodeUtf8, encodeUtf8, throwError, truncateText } from './bytes.ts';
import {
  countEpochDays,
  DAY_SECONDS,
  floorDivide,
  type Instant,
  MONTH_NAMES,
  toInstant,
  toZonedTime,
  type WallTime,
  WEEKDAY_NAMES,
  type ZonedTime,
} from './calendar.ts';
import {
  type Call,
  defineFunc,
  type FunctionTable,
  findFunction,
  findMethod,
  type Implementation,
  type Parameter,
} from './functions.ts';
import { MAX_INT, MIN_INT, wrapInt } from './numbers.ts';
import { ANY, COUNT, defineExactParameter, defineParameter, mapParameter, STRING } from './parameters.ts';
import { formatTime, RFC3339_NANO } from './time-format.ts';
import { GoObject, SizedInt, toInt64, type Value } from './values.ts';
import { LOCAL, type Location, UTC } from './zones.ts';

const ZERO_TIME_UNIX_NS = BigInt(countEpochDays(1, 1, 1) * DAY_SECONDS) * SECOND_NS;
const METHOD_STEPS = 20;

export class Time extends GoObject implements Instant {
  readonly type = 'time.Time';
  readonly unixNs: bigint;
  readonly location: Location;

  constructor({ unixNs, location }: Instant) {
    super();
    this.unixNs = unixNs;
    this.location = location;
  }

  add(durationNs: bigint): Time {
    return new Time({ unixNs: this.unixNs + durationNs, location: this.location });
  }

  subtract(otherTime: Time): Duration {
    return clampDuration(this.unixNs - otherTime.unixNs);
  }

  toLocation(location: Location): Time {
    return new Time({ unixNs: this.unixNs, location });
  }

  override toString(): string {
    return formatTime(this, '2006-01-02 15:04:05.999999999 -0700 MST');
  }

  toJsonValue(): Value {
    const { year } = toZonedTime(this);
    if (year < 0 || year > 9999) throwError('json: year outside of range [0,9999]');
    return formatTime(this, RFC3339_NANO);
  }

  override getMember(name: string): Value | undefined {
    chargeSteps(METHOD_STEPS);
    return findMethod(TIME_METHODS, this, name);
  }
}

export class Duration extends SizedInt {
  constructor(durationNs: bigint) {
    super('time.Duration', wrapInt(durationNs), 'int64');
  }

  override toString(): string {
    chargeSteps(40);
    return encodeUtf8(formatGoDurationNs(this.value));
  }

  override getMember(name: string): Value | undefined {
    chargeSteps(METHOD_STEPS);
    return findMethod(DURATION_METHODS, this, name);
  }
}

/** A month or a weekday: a number that is formatted as a name. */
class NamedInt extends SizedInt {
  private readonly name: string;

  constructor(type: string, value: number, name: string | undefined) {
    super(type, BigInt(value), 'int');
    this.name = name ?? '';
  }

  override toString(): string {
    return this.name;
  }

  override getMember(name: string): Value | undefined {
    return findFunction({ String: defineFunc([], (): string => this.name) }, name);
  }
}

export const ZERO_TIME = new Time({ unixNs: ZERO_TIME_UNIX_NS, location: UTC });

export function toLocalTime(unixMs: number): Time {
  return new Time({ unixNs: BigInt(Math.trunc(unixMs)) * MILLISECOND_NS, location: LOCAL });
}

export function parseDuration(bytes: string): Duration {
  chargeSteps(20 + bytes.length * 8);
  return new Duration(parseGoDurationNs(truncateText(decodeUtf8(bytes))));
}

export const NOW: Parameter<Time> = { read: ({ context }: Call): Time => toLocalTime(context.nowMs) };
export const TIME = defineExactParameter('time.Time', (): Time => ZERO_TIME);
export const LOCATION = defineExactParameter<Location>('*time.Location');
const DURATION_NS = defineParameter('time.Duration', (value: Value): bigint | undefined => {
  if (value instanceof Duration) return value.value;
  return typeof value === 'bigint' ? value : undefined;
});

function clampDuration(durationNs: bigint): Duration {
  if (durationNs > MAX_INT) return new Duration(MAX_INT);
  return new Duration(durationNs < MIN_INT ? MIN_INT : durationNs);
}

/** Multiples of `unitNs` count from the zero time. A `biasNs` of half a unit rounds to the nearest one. */
function floorTime(time: Time, unitNs: bigint, biasNs: bigint = 0n): Time {
  if (unitNs <= 0n) return time;
  const sinceZeroNs = time.unixNs - ZERO_TIME_UNIX_NS;
  return time.add(floorDivide(sinceZeroNs + biasNs, unitNs) * unitNs - sinceZeroNs);
}

function addDate(time: Time, years: number, months: number, days: number): Time {
  const wallTime = toZonedTime(time);
  const date = { year: wallTime.year + years, month: wallTime.month + months, day: wallTime.day + days };
  return new Time(toInstant({ ...wallTime, ...date }, time.location));
}

function isDaylightSaving(time: Time): boolean {
  const wallTime = toZonedTime(time);
  const getOffset = (month: number): number =>
    toZonedTime(toInstant({ ...wallTime, month }, time.location)).offsetSeconds;
  return getOffset(1) < wallTime.offsetSeconds || getOffset(7) < wallTime.offsetSeconds;
}

function getIsoYear(time: Time): bigint {
  return BigInt(toZonedTime(addDate(time, 0, 0, 4 - (toZonedTime(time).weekday || 7))).year);
}

function defineFieldGetter(field: keyof WallTime | 'yearDay'): Implementation {
  return defineFunc([TIME], (time: Time): bigint => BigInt(toZonedTime(time)[field]));
}

function defineUnixGetter(unitNs: bigint): Implementation {
  return defineFunc([TIME], (time: Time): SizedInt => toInt64(floorDivide(time.unixNs, unitNs)));
}

const ZONED_TIME = mapParameter(TIME, toZonedTime);

const TIME_METHODS: FunctionTable = {
  Year: defineFieldGetter('year'),
  Month: defineFunc(
    [ZONED_TIME],
    ({ month }: ZonedTime): Value => new NamedInt('time.Month', month, MONTH_NAMES[month - 1]),
  ),
  Day: defineFieldGetter('day'),
  Hour: defineFieldGetter('hour'),
  Minute: defineFieldGetter('minute'),
  Second: defineFieldGetter('second'),
  Nanosecond: defineFieldGetter('nanosecond'),
  Weekday: defineFunc(
    [ZONED_TIME],
    ({ weekday }: ZonedTime): Value => new NamedInt('time.Weekday', weekday, WEEKDAY_NAMES[weekday]),
  ),
  YearDay: defineFieldGetter('yearDay'),
  // An expression gets only the first of a method's two results: here the year, and the abbreviation.
  ISOWeek: defineFunc([TIME], getIsoYear),
  Zone: defineFunc([TIME], (time: Time): string => toZonedTime(time).abbreviation),
  Unix: defineUnixGetter(SECOND_NS),
  UnixMilli: defineUnixGetter(MILLISECOND_NS),
  UnixMicro: defineUnixGetter(MICROSECOND_NS),
  UnixNano: defineUnixGetter(1n),
  Add: defineFunc([TIME, DURATION_NS], (time: Time, durationNs: bigint): Time => time.add(durationNs)),
  AddDate: defineFunc([TIME, COUNT, COUNT, COUNT], addDate),
  Sub: defineFunc([TIME, TIME], (left: Time, right: Time): Duration => left.subtract(right)),
  After: defineFunc([TIME, TIME], (left: Time, right: Time): boolean => left.unixNs > right.unixNs),
  Before: defineFunc([TIME, TIME], (left: Time, right: Time): boolean => left.unixNs < right.unixNs),
  Equal: defineFunc([TIME, TIME], (left: Time, right: Time): boolean => left.unixNs === right.unixNs),
  Compare: defineFunc([TIME, TIME], (left: Time, right: Time): bigint =>
    BigInt(Math.sign(Number(left.unixNs - right.unixNs))),
  ),
  IsZero: defineFunc([TIME], (time: Time): boolean => time.unixNs === ZERO_TIME_UNIX_NS),
  IsDST: defineFunc([TIME], isDaylightSaving),
  Round: defineFunc([TIME, DURATION_NS], (time: Time, unitNs: bigint): Time => floorTime(time, unitNs, unitNs / 2n)),
  Truncate: defineFunc([TIME, DURATION_NS], floorTime),
  In: defineFunc([TIME, LOCATION], (time: Time, zone: Location): Time => time.toLocation(zone)),
  UTC: defineFunc([TIME], (time: Time): Time => time.toLocation(UTC)),
  Local: defineFunc([TIME], (time: Time): Time => time.toLocation(LOCAL)),
  Location: defineFunc([TIME], (time: Time): Location => time.location),
  Format: defineFunc([TIME, STRING], formatTime),
  String: defineFunc([TIME], String),
};

function defineFloatGetter(unitNs: bigint): Implementation {
  const toFloat = (valueNs: bigint): number => Number(valueNs / unitNs) + Number(valueNs % unitNs) / Number(unitNs);
  return defineFunc([DURATION_NS], toFloat);
}

export function roundDuration(valueNs: bigint, unitNs: bigint): Duration {
  if (unitNs <= 0n) return new Duration(valueNs);
  return clampDuration(((valueNs + (valueNs < 0n ? -unitNs : unitNs) / 2n) / unitNs) * unitNs);
}

const DURATION_METHODS: FunctionTable = {
  Hours: defineFloatGetter(HOUR_NS),
  Minutes: defineFloatGetter(MINUTE_NS),
  Seconds: defineFloatGetter(SECOND_NS),
  Milliseconds: defineFunc([DURATION_NS], (valueNs: bigint): SizedInt => toInt64(valueNs / MILLISECOND_NS)),
  Microseconds: defineFunc([DURATION_NS], (valueNs: bigint): SizedInt => toInt64(valueNs / MICROSECOND_NS)),
  Nanoseconds: defineFunc([DURATION_NS], toInt64),
  Abs: defineFunc([DURATION_NS], (valueNs: bigint): Duration => clampDuration(valueNs < 0n ? -valueNs : valueNs)),
  Round: defineFunc([DURATION_NS, DURATION_NS], roundDuration),
  Truncate: defineFunc(
    [DURATION_NS, DURATION_NS],
    (valueNs: bigint, unitNs: bigint): Duration => new Duration(unitNs > 0n ? valueNs - (valueNs % unitNs) : valueNs),
  ),
  String: defineFunc([ANY], String),
};
