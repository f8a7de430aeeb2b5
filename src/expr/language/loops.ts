import { chargeElements, chargeSteps } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { formatValue } from '../go/format.ts';
import { sortPdq } from '../go/sort.ts';
import {
  ANY_TYPE,
  chargeList,
  Dict,
  type DictEntry,
  GoObject,
  getType,
  isList,
  type List,
  toByteList,
  toHashKey,
  type Value,
} from '../go/values.ts';
import { applyBinary, isLess, toBoolean } from './operators.ts';
import type { LoopName } from './syntax.ts';

/** The values of `#`, `#index` and `#acc`. */
export interface Pointers {
  element: Value;
  index: number;
  accumulator?: Value;
}

type Predicate = (pointers: Pointers) => Value;

export function runLoop(name: LoopName, source: Value, runPredicate: Predicate, extraArg: Value | undefined): Value {
  const items = getElements(source, name);
  const mapElement = (element: Value, index: number): Value => {
    chargeSteps(1);
    return runPredicate({ element, index });
  };
  const isMatch = (element: Value, index: number): boolean => toBoolean(mapElement(element, index));
  switch (name) {
    case 'all':
      return items.every(isMatch);
    case 'any':
      return items.some(isMatch);
    case 'none':
      return !items.some(isMatch);
    case 'one':
      return items.filter(isMatch).length === 1;
    case 'count':
      return BigInt(items.filter(isMatch).length);
    case 'filter':
      return chargeList(items.filter(isMatch));
    case 'map':
      return chargeList(items.map(mapElement));
    case 'sum':
      return items.reduce(
        (total: Value, item: Value, index: number): Value => applyBinary('+', mapElement(item, index), total),
        0n,
      );
    case 'find':
      return items.find(isMatch) ?? null;
    case 'findLast':
      return items.findLast(isMatch) ?? null;
    case 'findIndex':
      return toIndexOrNil(items.findIndex(isMatch));
    case 'findLastIndex':
      return toIndexOrNil(items.findLastIndex(isMatch));
    case 'groupBy':
      return groupItems(items, items.map(mapElement));
    case 'sortBy':
      return chargeList(sortItems(items, items.map(mapElement), extraArg));
    case 'reduce':
      return reduceItems(items, runPredicate, extraArg);
  }
}

function getElements(source: Value, name: string): List {
  if (isList(source)) return source;
  if (typeof source !== 'string') throwError(`builtin ${name} takes only array (got ${getType(source)})`);
  chargeElements(source.length * 2);
  return toByteList(source);
}

function toIndexOrNil(index: number): Value {
  return index < 0 ? null : BigInt(index);
}

function groupItems(items: List, keys: List): Dict {
  chargeElements(items.length * 2);
  const groups = new Map<Value, Value[]>();
  // A Map compares objects by identity, and Go by value.
  const objectKeys = new Map<string, Value>();
  keys.forEach((rawKey: Value, index: number): void => {
    const isObject = rawKey instanceof GoObject;
    const key = isObject ? objectKeys.getOrInsert(`${rawKey.type} ${rawKey}`, rawKey) : toHashKey(rawKey);
    groups.getOrInsertComputed(key, (): Value[] => []).push(items[index] ?? null);
  });
  return new Dict(groups, ANY_TYPE, `[]${ANY_TYPE}`);
}

export function sortItems(items: List, keys: List, order: Value = 'asc'): List {
  if (order !== 'asc' && order !== 'desc') throwError(`invalid order ${formatValue(order)}, expected asc or desc`);
  const entries = items.map((item: Value, index: number): DictEntry => [keys[index] ?? null, item]);
  sortPdq(entries, ([left]: DictEntry, [right]: DictEntry): boolean =>
    order === 'asc' ? isLess(left, right) : isLess(right, left),
  );
  return entries.map(([, item]: DictEntry): Value => item);
}

function reduceItems(items: List, runPredicate: Predicate, initialValue: Value | undefined): Value {
  const reduceElement = (accumulator: Value, element: Value, index: number): Value =>
    runPredicate({ element, index, accumulator });
  if (initialValue !== undefined) return items.reduce(reduceElement, initialValue);
  return items.length > 0 ? items.reduce(reduceElement) : throwError('reduce of empty array with no initial value');
}
