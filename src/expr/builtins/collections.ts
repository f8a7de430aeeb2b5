import { chargeElements, chargeSteps, incrementDepth } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { formatValue } from '../go/format.ts';
import { defineFunc, type FunctionTable } from '../go/functions.ts';
import { ANY, DICT, EXACT_INT, LIST, OPTIONAL_STRING, REST_LISTS } from '../go/parameters.ts';
import { ANY_TYPE, createList, Dict, isList, type List, toHashKey, toNilIfEmpty, type Value } from '../go/values.ts';
import { sortItems } from '../language/loops.ts';
import { findMember, isEqual } from '../language/operators.ts';

export function flattenList(items: List, depth = 0, flatItems: Value[] = []): Value[] {
  const childDepth = incrementDepth(depth);
  chargeSteps(items.length);
  chargeElements(items.length);
  for (const item of items) {
    if (isList(item)) flattenList(item, childDepth, flatItems);
    else flatItems.push(item);
  }
  return flatItems;
}

/** Keeps the first of equal items. Lists of strings or floats, the common long ones, avoid pairwise comparison. */
export function deduplicateItems(items: List, isEqual: (left: Value, right: Value) => boolean): Value[] {
  const [firstItem] = items;
  const canHash = (item: Value): boolean =>
    typeof item === typeof firstItem && !Number.isNaN(item) && !Object.is(item, -0);
  if (typeof firstItem !== 'object' && items.every(canHash)) {
    chargeSteps(items.length * 3);
    return [...new Set(items.map(toHashKey))];
  }
  const uniqueItems: Value[] = [];
  for (const item of items) {
    chargeSteps(uniqueItems.length);
    if (!uniqueItems.some((uniqueItem: Value): boolean => isEqual(uniqueItem, item))) uniqueItems.push(item);
  }
  return uniqueItems;
}

export function concatLists(lists: List[]): List {
  chargeElements(lists.reduce((length: number, items: List): number => length + items.length, 0));
  return toNilIfEmpty(lists.flat());
}

function convertPairs(pairs: List): Dict {
  chargeElements(pairs.length * 2);
  const entries = pairs.map((pair: Value): [Value, Value] => {
    if (!isList(pair) || pair.length !== 2) throwError(`invalid pair ${formatValue(pair)}`);
    return [pair[0] ?? null, pair[1] ?? null];
  });
  return new Dict(entries, ANY_TYPE);
}

function getElement(items: Value, index: bigint): Value {
  return isList(items) || typeof items === 'string' ? (findMember(items, index) ?? null) : null;
}

export const COLLECTION_BUILTINS: FunctionTable = {
  first: defineFunc([ANY], (items: Value): Value => getElement(items, 0n)),
  last: defineFunc([ANY], (items: Value): Value => getElement(items, -1n)),
  get: defineFunc([ANY, ANY], (target: Value, key: Value): Value => findMember(target, key) ?? null),
  take: defineFunc([LIST, EXACT_INT], (items: List, length: bigint): List => {
    if (length < 0n) throwError(`cannot take ${length} elements`);
    return createList(items.elementType, items.slice(0, Number(length)));
  }),
  reverse: defineFunc([LIST], (items: List): Value[] => items.toReversed()),
  uniq: defineFunc([LIST], (items: List): Value[] => deduplicateItems(items, isEqual)),
  concat: defineFunc([LIST, REST_LISTS], (firstList: List, lists: List[]): List => concatLists([firstList, ...lists])),
  flatten: defineFunc([LIST], flattenList),
  sort: defineFunc([LIST, OPTIONAL_STRING], (items: List, order?: string): List => sortItems(items, items, order)),
  keys: defineFunc([DICT], (map: Dict): Value[] => map.getSortedKeys()),
  values: defineFunc([DICT], (map: Dict): Value[] => map.getSortedValues()),
  toPairs: defineFunc([DICT], (map: Dict): [Value, Value][] => map.getSortedEntries()),
  fromPairs: defineFunc([LIST], convertPairs),
};
