import { chargeElements, incrementDepth, tryEvaluate } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { defineFunc, type FunctionTable } from '../go/functions.ts';
import { marshalJson, unmarshalJson } from '../go/json.ts';
import { ANY, BOOL, REST_ANY, STRING } from '../go/parameters.ts';
import { createList, Dict, getKind, getType, isDeepEqual, isList, isNil, SizedInt, type Value } from '../go/values.ts';

/** Returns true if `value` is the zero value of its type. */
export function isEmpty(value: Value): boolean {
  if (value instanceof Dict) return value.entries().size === 0;
  if (value instanceof SizedInt) return value.value === 0n;
  return isList(value) ? value.length === 0 : !value && !Number.isNaN(value);
}

function copyValue(value: Value, depth = 0): Value {
  const childDepth = incrementDepth(depth);
  chargeElements(value instanceof Dict ? 8 : 1);
  const copyItem = (item: Value): Value => copyValue(item, childDepth);
  if (isList(value) && !isNil(value)) return createList(value.elementType, value.map(copyItem));
  if (!(value instanceof Dict)) return value;
  const entries = Array.from(value.entries(), ([key, item]: [Value, Value]): [Value, Value] => [key, copyItem(item)]);
  return new Dict(entries, value.keyType, value.elementType);
}

function marshalIndented(value: Value): string {
  return marshalJson(value, { isIndented: true });
}

export const VALUE_FUNCTIONS: FunctionTable = {
  empty: defineFunc([ANY], isEmpty),
  default: defineFunc(
    [ANY, REST_ANY],
    (fallback: Value, [value = null]: Value[]): Value => (isEmpty(value) ? fallback : value),
  ),
  coalesce: defineFunc(
    [REST_ANY],
    (values: Value[]): Value => values.find((value: Value): boolean => !isEmpty(value)) ?? null,
  ),
  all: defineFunc([REST_ANY], (values: Value[]): boolean => !values.some(isEmpty)),
  any: defineFunc([REST_ANY], (values: Value[]): boolean => !values.every(isEmpty)),
  ternary: defineFunc([ANY, ANY, BOOL], (left: Value, right: Value, isLeft: boolean): Value => (isLeft ? left : right)),
  fail: defineFunc([STRING], throwError),

  fromJson: defineFunc([STRING], (json: string): Value => tryEvaluate((): Value => unmarshalJson(json)) ?? null),
  toJson: defineFunc([ANY], (value: Value): string => tryEvaluate((): string => marshalJson(value)) ?? ''),
  toPrettyJson: defineFunc([ANY], (value: Value): string => tryEvaluate((): string => marshalIndented(value)) ?? ''),
  toRawJson: defineFunc([ANY], (value: Value): string => marshalJson(value, { isRaw: true })),
  mustFromJson: defineFunc([STRING], unmarshalJson),
  mustToJson: defineFunc([ANY], marshalJson),
  mustToPrettyJson: defineFunc([ANY], marshalIndented),

  deepCopy: defineFunc([ANY], (value: Value): Value => copyValue(value ?? throwError('cannot copy nil'))),
  deepEqual: defineFunc([ANY, ANY], isDeepEqual),
  typeOf: defineFunc([ANY], getType),
  typeIs: defineFunc([STRING, ANY], (type: string, value: Value): boolean => getType(value) === type),
  typeIsLike: defineFunc([STRING, ANY], (type: string, value: Value): boolean =>
    [type, `*${type}`].includes(getType(value)),
  ),
  kindOf: defineFunc([ANY], getKind),
  kindIs: defineFunc([STRING, ANY], (kind: string, value: Value): boolean => getKind(value) === kind),
};
