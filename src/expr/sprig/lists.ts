import { chargeSteps } from '../budget.ts';
import { concatLists, deduplicateItems } from '../builtins/collections.ts';
import { throwError } from '../go/bytes.ts';
import { defineFunc, type FunctionTable } from '../go/functions.ts';
import { ANY, COUNT, LIST, LIST_OR_NIL, REST_ANY, REST_LISTS } from '../go/parameters.ts';
import {
  ANY_TYPE,
  createList,
  isDeepEqual,
  isList,
  type List,
  toNilIfEmpty,
  toStringList,
  type Value,
} from '../go/values.ts';
import { REST_CAST_INTS } from './numbers.ts';
import { toText, toTexts } from './strings.ts';
import { isEmpty } from './values.ts';

function includesValue(items: List, value: Value): boolean {
  chargeSteps(items.length);
  return items.some((item: Value): boolean => isDeepEqual(item, value));
}

function sliceList(items: List, [start = 0n, end = BigInt(items.length)]: bigint[]): Value {
  if (items.length === 0) return null;
  if (start < 0n || start > end || end > items.length)
    throwError(`slice bounds out of range [${start}:${end}] with length ${items.length}`);
  return createList(items.elementType, items.slice(Number(start), Number(end)));
}

function chunkList(size: number, items: List): List {
  if (size < 1) throwError(`chunk size must be at least 1, not ${size}`);
  const chunks = Array.from({ length: Math.ceil(items.length / size) }, (_: unknown, index: number): Value[] =>
    items.slice(index * size, (index + 1) * size),
  );
  return createList(`[]${ANY_TYPE}`, chunks);
}

function sortAsStrings(value: Value): List {
  const texts = isList(value) ? toTexts(value) : [toText(value)];
  const passSteps = texts.reduce((steps: number, item: string): number => steps + 1 + (item.length >> 6), 0);
  chargeSteps(passSteps * Math.log2(texts.length + 2));
  return toStringList(texts.sort());
}

export const LIST_FUNCTIONS: FunctionTable = {
  list: defineFunc([REST_ANY], (items: Value[]): Value[] => items),
  append: defineFunc([LIST, ANY], (items: List, item: Value): Value[] => [...items, item]),
  prepend: defineFunc([LIST, ANY], (items: List, item: Value): Value[] => [item, ...items]),
  concat: defineFunc([REST_LISTS], concatLists),
  first: defineFunc([LIST], (items: List): Value => items[0] ?? null),
  last: defineFunc([LIST], (items: List): Value => items.at(-1) ?? null),
  rest: defineFunc([LIST], (items: List): List => (items.length > 0 ? items.slice(1) : toNilIfEmpty([]))),
  initial: defineFunc([LIST], (items: List): List => (items.length > 0 ? items.slice(0, -1) : toNilIfEmpty([]))),
  reverse: defineFunc([LIST], (items: List): Value[] => items.toReversed()),
  uniq: defineFunc([LIST], (items: List): Value[] => deduplicateItems(items, isDeepEqual)),
  without: defineFunc([LIST, REST_ANY], (items: List, omittedItems: Value[]): Value[] =>
    items.filter((item: Value): boolean => !includesValue(omittedItems, item)),
  ),
  has: defineFunc([ANY, LIST_OR_NIL], (value: Value, items: List): boolean => includesValue(items, value)),
  compact: defineFunc([LIST], (items: List): Value[] => items.filter((item: Value): boolean => !isEmpty(item))),
  slice: defineFunc([LIST, REST_CAST_INTS], sliceList),
  chunk: defineFunc([COUNT, LIST], chunkList),
  sortAlpha: defineFunc([ANY], sortAsStrings),
};
