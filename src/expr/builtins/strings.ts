import { throwError } from '../go/bytes.ts';
import { defineFunc, type FunctionTable } from '../go/functions.ts';
import { COUNT, LIST, OPTIONAL_COUNT, OPTIONAL_STRING, STRING } from '../go/parameters.ts';
import * as strings from '../go/strings.ts';
import { getType, type List, toSplitResult, type Value } from '../go/values.ts';

function splitAfterSeparator(subject: string, separator: string, limit?: number): List {
  const parts = strings.splitString(subject, separator, limit);
  const addSeparator = (part: string, index: number): string => (index < parts.length - 1 ? part + separator : part);
  return toSplitResult(parts.map(addSeparator), limit);
}

export const STRING_BUILTINS: FunctionTable = {
  trim: defineFunc([STRING, OPTIONAL_STRING], strings.trimString),
  trimPrefix: defineFunc([STRING, OPTIONAL_STRING], strings.trimPrefix),
  trimSuffix: defineFunc([STRING, OPTIONAL_STRING], strings.trimSuffix),
  upper: defineFunc([STRING], strings.toUpper),
  lower: defineFunc([STRING], strings.toLower),
  split: defineFunc(
    [STRING, STRING, OPTIONAL_COUNT],
    (subject: string, separator: string, limit?: number): Value =>
      toSplitResult(strings.splitString(subject, separator, limit), limit),
  ),
  splitAfter: defineFunc([STRING, STRING, OPTIONAL_COUNT], splitAfterSeparator),
  replace: defineFunc([STRING, STRING, STRING, OPTIONAL_COUNT], strings.replaceString),
  repeat: defineFunc([STRING, COUNT], strings.repeatString),
  join: defineFunc([LIST, OPTIONAL_STRING], (items: List, separator: string | undefined): string => {
    const parts = items.map((item: Value): string =>
      typeof item === 'string' ? item : throwError(`cannot join ${getType(item)}, which is not a string`),
    );
    return strings.joinStrings(parts, separator ?? '');
  }),
  indexOf: defineFunc([STRING, STRING], (text: string, part: string): bigint =>
    BigInt(strings.findSubstring(text, part)),
  ),
  lastIndexOf: defineFunc([STRING, STRING], (subject: string, substring: string): bigint => {
    strings.chargeSearch(subject, substring);
    return BigInt(subject.lastIndexOf(substring));
  }),
  hasPrefix: defineFunc([STRING, STRING], (subject: string, prefix: string): boolean => subject.startsWith(prefix)),
  hasSuffix: defineFunc([STRING, STRING], (subject: string, suffix: string): boolean => subject.endsWith(suffix)),
};
