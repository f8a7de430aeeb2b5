import { isIntegerText } from '../api/json/integer.ts';
import { ExpressionError, wrapErrors } from './errors.ts';

export const MICROSECOND_NS = 1000n;
export const MILLISECOND_NS = 1_000_000n;
export const SECOND_NS = 1_000_000_000n;
export const MINUTE_NS = 60n * SECOND_NS;
export const HOUR_NS = 60n * MINUTE_NS;

const UNITS_NS = new Map([
  ['ns', 1n],
  ['us', MICROSECOND_NS],
  ['\u00b5s', MICROSECOND_NS],
  ['\u03bcs', MICROSECOND_NS],
  ['ms', MILLISECOND_NS],
  ['s', SECOND_NS],
  ['m', MINUTE_NS],
  ['h', HOUR_NS],
]);
const MAX_MAGNITUDE_NS = 2n ** 63n;
const MAX_FRACTION_DIGITS = 18;

/** Go's `time.ParseDuration`. Throws ExpressionError. */
export function parseGoDurationNs(text: string): bigint {
  function throwParseError(cause: string): never {
    throw new ExpressionError(`time: ${cause} duration ${JSON.stringify(text)}`);
  }
  const terms = text.replace(/^[-+]/, '');
  if (terms === '0') return 0n;
  if (terms === '') throwParseError('invalid');
  let magnitudeNs = 0n;
  for (const [term, integerPart = '', fraction = '', unit = ''] of terms.matchAll(/(\d*)(?:\.(\d*))?([^\d.]*)/g)) {
    if (term === '') break;
    if ((integerPart === '' && fraction === '') || Number(integerPart) > MAX_MAGNITUDE_NS) throwParseError('invalid');
    if (!unit) throwParseError('missing unit in');
    const unitNs = UNITS_NS.get(unit) ?? throwParseError(`unknown unit ${JSON.stringify(unit)} in`);
    const digits = fraction.slice(0, MAX_FRACTION_DIGITS);
    magnitudeNs +=
      BigInt(integerPart) * unitNs + BigInt(Math.trunc(Number(digits) * (Number(unitNs) / 10 ** digits.length)));
  }
  const durationNs = text.startsWith('-') ? -magnitudeNs : magnitudeNs;
  return BigInt.asIntN(64, durationNs) === durationNs ? durationNs : throwParseError('invalid');
}

/** Go's `time.ParseDuration`, such as `1h30m`. Throws ExpressionError. */
export function parseGoDurationMs(text: string): number {
  return Number(parseGoDurationNs(text)) / Number(MILLISECOND_NS);
}

/** A Go duration, or a bare integer of seconds. Throws ExpressionError. */
export function parseArgoDurationMs(text: string): number {
  return wrapErrors(
    (cause: string): string => `unable to parse ${text} as a duration: ${cause}`,
    (): number => parseGoDurationMs(isIntegerText(text) ? `${text}s` : text),
  );
}

/** Go's `Duration.String`, such as `1m30s`. */
export function formatGoDuration(durationMs: number): string {
  const fractionNs = BigInt(Math.round((durationMs % 1) * 1e6));
  return formatGoDurationNs(BigInt(Math.trunc(durationMs)) * MILLISECOND_NS + fractionNs);
}

export function formatGoDurationNs(durationNs: bigint): string {
  if (durationNs === 0n) return '0s';
  if (durationNs < 0n) return `-${formatGoDurationNs(-durationNs)}`;
  if (durationNs < MICROSECOND_NS) return `${durationNs}ns`;
  if (durationNs < MILLISECOND_NS) return `${formatInUnit(durationNs, MICROSECOND_NS)}\u00b5s`;
  if (durationNs < SECOND_NS) return `${formatInUnit(durationNs, MILLISECOND_NS)}ms`;
  const hours = durationNs >= HOUR_NS ? `${durationNs / HOUR_NS}h` : '';
  const minutes = durationNs >= MINUTE_NS ? `${(durationNs % HOUR_NS) / MINUTE_NS}m` : '';
  return `${hours}${minutes}${formatInUnit(durationNs % MINUTE_NS, SECOND_NS)}s`;
}

function formatInUnit(durationNs: bigint, unitNs: bigint): string {
  const fraction = String(unitNs + (durationNs % unitNs)).slice(1);
  return `${durationNs / unitNs}${`.${fraction}`.replace(/\.?0*$/, '')}`;
}
