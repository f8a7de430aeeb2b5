import { chargeBytes, chargeElements, chargeSteps } from '../budget.ts';
import { decodeUtf8, encodeUtf8, isAscii, splitRunes, throwError } from './bytes.ts';

/** Charges for the worst case of a search, in which most of `part` matches at every position. */
export function chargeSearch(subject: string, part: string): void {
  chargeSteps((Math.max(subject.length - part.length, 0) * Math.max(part.length, 16)) / 128);
}

export function findSubstring(subject: string, part: string): number {
  chargeSearch(subject, part);
  return subject.indexOf(part);
}

/** Go maps case one rune to one rune, without context, so `ß` is unchanged and `Σ` is never final. */
function mapCase(bytes: string, method: 'toUpperCase' | 'toLowerCase'): string {
  if (isAscii(bytes)) return bytes[method]();
  chargeSteps(bytes.length * 2);
  const mapRune = (rune: string): string => {
    if (rune === 'İ' && method === 'toLowerCase') return 'i';
    return rune[method]().length === rune.length ? rune[method]() : rune;
  };
  return encodeUtf8(Array.from(decodeUtf8(bytes), mapRune).join(''));
}

export function toUpper(bytes: string): string {
  return mapCase(bytes, 'toUpperCase');
}

export function toLower(bytes: string): string {
  return mapCase(bytes, 'toLowerCase');
}

function isSpace(rune: string): boolean {
  return /^\p{White_Space}$/u.test(decodeUtf8(rune));
}

const MAX_RUNE_BYTES = 4;

function trimRunes(bytes: string, isTrimmed: (rune: string) => boolean): string {
  let [start, end] = [0, bytes.length];
  while (start < end) {
    const rune = splitRunes(bytes.slice(start, start + MAX_RUNE_BYTES))[0] ?? '';
    if (!isTrimmed(rune)) break;
    start += rune.length;
  }
  while (start < end) {
    const rune = splitRunes(bytes.slice(Math.max(start, end - MAX_RUNE_BYTES), end)).at(-1) ?? '';
    if (!isTrimmed(rune)) break;
    end -= rune.length;
  }
  return bytes.slice(start, end);
}

/** Trims the runes of `cutset`, or white space by default. */
export function trimString(bytes: string, cutset?: string): string {
  if (cutset === undefined) return trimRunes(bytes, isSpace);
  const runes = new Set(splitRunes(cutset));
  return trimRunes(bytes, (rune: string): boolean => runes.has(rune));
}

export function trimPrefix(bytes: string, prefix: string = ' '): string {
  return bytes.startsWith(prefix) ? bytes.slice(prefix.length) : bytes;
}

export function trimSuffix(bytes: string, suffix: string = ' '): string {
  return bytes.endsWith(suffix) ? bytes.slice(0, bytes.length - suffix.length) : bytes;
}

const MAX_PARTS = 2 ** 22;

/** Returns at most `limit` parts, of which the last is the remainder. A negative `limit` is unlimited. */
export function splitString(bytes: string, separator: string, limit = -1): string[] {
  if (limit === 0) return [];
  chargeSearch(bytes, separator);
  // More than MAX_PARTS parts would exceed the budget anyway.
  const parts = separator === '' ? splitRunes(bytes) : bytes.split(separator, MAX_PARTS);
  chargeElements(parts.length);
  return limitParts(parts, limit, separator);
}

function limitParts(parts: string[], limit: number, separator: string): string[] {
  if (limit < 0 || parts.length <= limit) return parts;
  return [...parts.slice(0, limit - 1), parts.slice(limit - 1).join(separator)];
}

export function joinStrings(parts: readonly string[], separator: string): string {
  chargeBytes(parts.reduce((length: number, part: string): number => length + part.length + separator.length, 0));
  return parts.join(separator);
}

/** Replaces the first `limit` occurrences. A negative `limit` is unlimited. */
export function replaceString(bytes: string, search: string, replacement: string, limit = -1): string {
  const partLimit = limit < 0 ? -1 : limit + 1;
  if (search !== '') return joinStrings(splitString(bytes, search, partLimit), replacement);
  return joinStrings(limitParts(['', ...splitRunes(bytes), ''], partLimit, ''), replacement);
}

export function repeatString(bytes: string, count: number): string {
  if (count < 0) throwError(`invalid argument for repeat (expected positive integer, got ${count})`);
  chargeBytes(bytes.length * count);
  return bytes === '' ? '' : bytes.repeat(count);
}
