import { chargeElements, chargeSteps, tryEvaluate } from '../budget.ts';
import { encodeUtf8, throwError } from '../go/bytes.ts';
import { BASE32, BASE64, type Encoding } from '../go/encodings.ts';
import { formatValue, quoteString } from '../go/format.ts';
import { defineFunc, type FunctionTable, type Implementation } from '../go/functions.ts';
import { ANY, COUNT, REST_ANY, STRING } from '../go/parameters.ts';
import { findMatches, type Match, matchesPattern, replaceMatches, splitAtMatches } from '../go/regexp.ts';
import {
  findSubstring,
  joinStrings,
  repeatString,
  replaceString,
  splitString,
  trimPrefix,
  trimString,
  trimSuffix,
} from '../go/strings.ts';
import {
  Dict,
  getBytes,
  isList,
  type List,
  toNilIfEmpty,
  toSplitResult,
  toStringList,
  type Value,
} from '../go/values.ts';

const ELLIPSIS = '...';
/** Sprig's `nospace` and `initials` read each byte as a Latin-1 character. */
const LATIN1_SPACES = /[\t-\r \x85\xa0]+/g;

export function toText(value: Value): string {
  return getBytes(value) ?? formatValue(value);
}

/** Omits nil, and treats any other non-list `value` as a list of one item. */
export function toTexts(value: Value): string[] {
  const items = isList(value) ? value : [value];
  chargeSteps(items.length);
  return items.filter((item: Value): boolean => item !== null).map(toText);
}

function defineSpaceJoin(formatItem: (value: Value) => string): Implementation {
  return defineFunc([REST_ANY], (values: Value[]): string =>
    values.flatMap((value: Value): string | string[] => (value === null ? [] : formatItem(value))).join(' '),
  );
}

/** Returns at most `width` bytes that include the one at `offset`, with an ellipsis where text is omitted. */
function abbreviateText(offset: number, width: number, subject: string): string {
  if (width < 4 || (offset > 0 && width < 7) || subject.length <= width) return subject;
  const textWidth = width - ELLIPSIS.length;
  const start = Math.min(offset, subject.length - textWidth);
  if (start <= 4) return subject.slice(0, textWidth) + ELLIPSIS;
  return ELLIPSIS + abbreviateText(0, textWidth, subject.slice(start));
}

function getSubstring(start: number, end: number, subject: string): string {
  const from = Math.max(start, 0);
  const to = start >= 0 && (end < 0 || end > subject.length) ? subject.length : end;
  if (from > to || to > subject.length)
    throwError(`slice bounds out of range [${start}:${end}] with length ${subject.length}`);
  return subject.slice(from, to);
}

function wrapText(width: number, lineBreak: string, subject: string, canBreakWords: boolean): string {
  chargeSteps(subject.length * 2);
  const limit = Math.max(width, 1);
  const lines: string[] = [];
  let start = 0;
  while (subject.length - start > limit) {
    if (subject[start] === ' ') {
      start++;
      continue;
    }
    const lastSpace = subject.slice(start, start + limit + 1).lastIndexOf(' ');
    const isWordBreak = lastSpace < 0 && canBreakWords;
    const end = isWordBreak ? start + limit : subject.indexOf(' ', start + (lastSpace < 0 ? limit : lastSpace));
    if (end < 0) break;
    lines.push(subject.slice(start, end));
    start = isWordBreak ? end : end + 1;
  }
  return joinStrings([...lines, subject.slice(start)], lineBreak || '\n');
}

function indentText(width: number, subject: string): string {
  const margin = repeatString(' ', width);
  return margin + replaceString(subject, '\n', `\n${margin}`);
}

function splitToDict(separator: string, limit: number, subject: string): Dict {
  const parts = splitString(subject, separator, limit);
  chargeElements(parts.length * 2);
  chargeSteps(parts.length * 8);
  const entries = parts.map((part: string, index: number): [string, string] => [`_${index}`, part]);
  return new Dict(entries, 'string', 'string');
}

function removeSpaces(subject: string): string {
  const strippedText = subject.replace(LATIN1_SPACES, '');
  return strippedText === subject ? subject : encodeUtf8(strippedText);
}

/** Sprig returns the error message as the result. */
function defineDecoder(encoding: Encoding): Implementation {
  const decodeText = (text: string): string =>
    tryEvaluate((): string => encoding.decode(text)) ?? encoding.describeError(text);
  return defineFunc([STRING], decodeText);
}

function listMatches(pattern: string, subject: string, limit: number): string[] {
  return Array.from(findMatches(pattern, subject, limit), ({ start, end }: Match): string => subject.slice(start, end));
}

export const STRING_FUNCTIONS: FunctionTable = {
  hello: defineFunc([], (): string => 'Hello!'),
  toString: defineFunc([ANY], toText),
  toStrings: defineFunc([ANY], (value: Value): List => toStringList(toTexts(value))),
  quote: defineSpaceJoin((value: Value): string => quoteString(toText(value))),
  squote: defineSpaceJoin((value: Value): string => `'${formatValue(value)}'`),
  cat: defineSpaceJoin(formatValue),
  join: defineFunc([STRING, ANY], (separator: string, value: Value): string => joinStrings(toTexts(value), separator)),
  plural: defineFunc([STRING, STRING, COUNT], (singular: string, plural: string, count: number): string =>
    count === 1 ? singular : plural,
  ),

  contains: defineFunc([STRING, STRING], (part: string, subject: string): boolean => findSubstring(subject, part) >= 0),
  hasPrefix: defineFunc([STRING, STRING], (prefix: string, subject: string): boolean => subject.startsWith(prefix)),
  hasSuffix: defineFunc([STRING, STRING], (suffix: string, subject: string): boolean => subject.endsWith(suffix)),
  trim: defineFunc([STRING], trimString),
  trimAll: defineFunc([STRING, STRING], (cutset: string, subject: string): string => trimString(subject, cutset)),
  trimPrefix: defineFunc([STRING, STRING], (prefix: string, subject: string): string => trimPrefix(subject, prefix)),
  trimSuffix: defineFunc([STRING, STRING], (suffix: string, subject: string): string => trimSuffix(subject, suffix)),
  trunc: defineFunc([COUNT, STRING], (length: number, subject: string): string =>
    length < 0 ? subject.slice(length) : subject.slice(0, length),
  ),
  substr: defineFunc([COUNT, COUNT, STRING], getSubstring),
  abbrev: defineFunc([COUNT, STRING], (width: number, subject: string): string => abbreviateText(0, width, subject)),
  abbrevboth: defineFunc([COUNT, COUNT, STRING], abbreviateText),
  nospace: defineFunc([STRING], removeSpaces),
  initials: defineFunc([STRING], (subject: string): string => {
    const words = splitString(subject.replace(LATIN1_SPACES, ' '), ' ');
    return encodeUtf8(words.map((word: string): string => word.charAt(0)).join(''));
  }),
  repeat: defineFunc([COUNT, STRING], (count: number, subject: string): string => repeatString(subject, count)),
  replace: defineFunc([STRING, STRING, STRING], (search: string, replacement: string, subject: string): string =>
    replaceString(subject, search, replacement),
  ),
  wrap: defineFunc([COUNT, STRING], (width: number, subject: string): string => wrapText(width, '\n', subject, false)),
  wrapWith: defineFunc([COUNT, STRING, STRING], (width: number, lineBreak: string, subject: string): string =>
    wrapText(width, lineBreak, subject, true),
  ),
  indent: defineFunc([COUNT, STRING], indentText),
  nindent: defineFunc([COUNT, STRING], (width: number, subject: string): string => `\n${indentText(width, subject)}`),
  split: defineFunc([STRING, STRING], (separator: string, text: string): Dict => splitToDict(separator, -1, text)),
  splitn: defineFunc([STRING, COUNT, STRING], splitToDict),
  splitList: defineFunc(
    [STRING, STRING],
    (separator: string, subject: string): Value => toStringList(splitString(subject, separator)),
  ),

  b64enc: defineFunc([STRING], BASE64.encode),
  b64dec: defineDecoder(BASE64),
  b32enc: defineFunc([STRING], BASE32.encode),
  b32dec: defineDecoder(BASE32),

  regexMatch: defineFunc([STRING, STRING], (pattern: string, subject: string): boolean =>
    Boolean(tryEvaluate((): boolean => matchesPattern(pattern, subject))),
  ),
  mustRegexMatch: defineFunc([STRING, STRING], matchesPattern),
  regexFind: defineFunc(
    [STRING, STRING],
    (pattern: string, text: string): string => listMatches(pattern, text, 1)[0] ?? '',
  ),
  regexFindAll: defineFunc(
    [STRING, STRING, COUNT],
    (pattern: string, subject: string, limit: number): Value =>
      toNilIfEmpty(toStringList(listMatches(pattern, subject, limit))),
  ),
  regexReplaceAll: defineFunc([STRING, STRING, STRING], replaceMatches),
  regexReplaceAllLiteral: defineFunc(
    [STRING, STRING, STRING],
    (pattern: string, text: string, literal: string): string => replaceMatches(pattern, text, literal, true),
  ),
  regexSplit: defineFunc(
    [STRING, STRING, COUNT],
    (pattern: string, subject: string, limit: number): Value =>
      toSplitResult(splitAtMatches(pattern, subject, limit), limit),
  ),
  regexQuoteMeta: defineFunc([STRING], (subject: string): string => subject.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&')),
};
