import { chargeElements, chargeSteps, incrementDepth } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { defineFunc, type FunctionTable, type Implementation } from '../go/functions.ts';
import { ANY, DICT, makeVariadic, REST_ANY, STRING } from '../go/parameters.ts';
import { Dict, type DictEntry, getType, toHashKey, toStringList, type Value } from '../go/values.ts';
import { toText } from './strings.ts';
import { isEmpty } from './values.ts';

const REST_DICTS = makeVariadic(DICT);
const REST_STRINGS = makeVariadic(STRING);

function createDict(entries: DictEntry[]): Dict {
  chargeElements(6 + entries.length * 2);
  chargeSteps(entries.length * 4);
  return new Dict(entries);
}

function pairArguments(items: Value[]): Dict {
  const entries: DictEntry[] = [];
  for (let index = 0; index < items.length; index += 2) {
    const [key = null, value = ''] = items.slice(index, index + 2);
    entries.push([toText(key), value]);
  }
  return createDict(entries);
}

function filterKeys(map: Dict, keys: string[], shouldKeep: boolean): Dict {
  const keySet = new Set<Value>(keys);
  return createDict(map.getSortedEntries().filter(([key]: DictEntry): boolean => keySet.has(key) === shouldKeep));
}

/** Mutates `target`. Without `shouldOverwrite`, only its empty values are replaced. */
function mergeDict(target: Dict, source: Dict, shouldOverwrite: boolean, depth: number): Dict {
  const childDepth = incrementDepth(depth);
  chargeElements(source.entries().size);
  for (const [key, value] of source.getSortedEntries()) {
    const existingValue = target.get(key) ?? null;
    if (existingValue instanceof Dict && value instanceof Dict)
      mergeDict(existingValue, value, shouldOverwrite, childDepth);
    else if (shouldOverwrite || (value !== null && isEmpty(existingValue))) target.entries().set(key, value);
  }
  return target;
}

function defineMerge(shouldOverwrite: boolean): Implementation {
  return defineFunc([DICT, REST_DICTS], (target: Dict, sources: Dict[]): Dict => {
    for (const source of sources) mergeDict(target, source, shouldOverwrite, 0);
    return target;
  });
}

/** The arguments are keys, a default and a map. */
function getNestedValue(args: Value[]): Value {
  if (args.length < 3) throwError(`dig requires at least 3 arguments, got ${args.length}`);
  const [fallback = null, root = null] = args.slice(-2);
  const keys = args.slice(0, -2);
  if (keys.some((key: Value): boolean => typeof key !== 'string')) throwError('the keys of dig must be strings');
  let currentValue: Value = root;
  for (const key of keys) {
    if (!(currentValue instanceof Dict)) throwError(`dig cannot read a key of ${getType(currentValue)}`);
    const child = currentValue.get(key);
    if (child === undefined) return fallback;
    currentValue = child;
  }
  return currentValue;
}

export const DICT_FUNCTIONS: FunctionTable = {
  dict: defineFunc([REST_ANY], pairArguments),
  get: defineFunc([DICT, STRING], (map: Dict, key: string): Value => (map.has(key) ? (map.get(key) ?? null) : '')),
  hasKey: defineFunc([DICT, STRING], (map: Dict, key: string): boolean => map.has(key)),
  set: defineFunc([DICT, STRING, ANY], (map: Dict, key: string, value: Value): Dict => {
    chargeElements(2);
    map.entries().set(toHashKey(key), value);
    return map;
  }),
  unset: defineFunc([DICT, STRING], (map: Dict, key: string): Dict => {
    map.entries().delete(key);
    return map;
  }),
  pluck: defineFunc([STRING, REST_DICTS], (key: string, maps: Dict[]): Value[] =>
    maps
      .map((map: Dict): Value | undefined => map.get(key))
      .filter((value: Value | undefined): value is Value => value !== undefined),
  ),
  keys: defineFunc(
    [REST_DICTS],
    (maps: Dict[]): Value => toStringList(maps.flatMap((map: Dict): string[] => map.getSortedKeys().map(String))),
  ),
  values: defineFunc([DICT], (map: Dict): Value[] => map.getSortedValues()),
  pick: defineFunc([DICT, REST_STRINGS], (map: Dict, keys: string[]): Dict => filterKeys(map, keys, true)),
  omit: defineFunc([DICT, REST_STRINGS], (map: Dict, keys: string[]): Dict => filterKeys(map, keys, false)),
  merge: defineMerge(false),
  mergeOverwrite: defineMerge(true),
  dig: defineFunc([REST_ANY], getNestedValue),
};
