import { chargeSteps } from '../budget.ts';
import { countRunes, throwError } from '../go/bytes.ts';
import { BASE64 } from '../go/encodings.ts';
import { formatValue } from '../go/format.ts';
import { defineFunc, type FunctionTable } from '../go/functions.ts';
import { marshalJson, unmarshalJson } from '../go/json.ts';
import { parseDecimalInt, parseGoFloat, truncateToInt, wrapInt } from '../go/numbers.ts';
import { ANY, CHARGED_ANY, STRING } from '../go/parameters.ts';
import { Dict, GoObject, getKind, getNumber, getType, isList, SizedInt, type Value } from '../go/values.ts';

/** By `reflect.Kind`. */
const TYPE_NAMES: Record<string, string> = { invalid: 'nil', slice: 'array', ptr: 'unknown' };

function getLength(value: Value): bigint {
  if (typeof value === 'string') {
    chargeSteps(value.length >> 4);
    return BigInt(countRunes(value));
  }
  if (value instanceof Dict) return BigInt(value.entries().size);
  return isList(value) ? BigInt(value.length) : throwError(`invalid argument for len (type ${getType(value)})`);
}

function getTypeName(value: Value): string {
  if (value instanceof GoObject && value.kind !== 'ptr' && value.type.includes('.')) return value.type;
  // Sized numeric types, such as `int64`, are named without their size.
  return TYPE_NAMES[getKind(value)] ?? getKind(value).replace(/\d+$/, '');
}

export const convertToInt = defineFunc([CHARGED_ANY], (value: Value): bigint => {
  if (typeof value === 'string') return parseDecimalInt(value) ?? throwError(`invalid operation: int(${value})`);
  if (value instanceof SizedInt) return wrapInt(value.value);
  return truncateToInt(getNumber(value) ?? throwError(`invalid operation: int(${getType(value)})`));
});

export const convertToFloat = defineFunc([CHARGED_ANY], (value: Value): number => {
  if (typeof value === 'string') return parseGoFloat(value) ?? throwError(`invalid operation: float(${value})`);
  return Number(getNumber(value) ?? throwError(`invalid operation: float(${getType(value)})`));
});

export const CONVERSION_BUILTINS: FunctionTable = {
  len: defineFunc([ANY], getLength),
  type: defineFunc([ANY], getTypeName),
  int: convertToInt,
  float: convertToFloat,
  string: defineFunc([ANY], formatValue),

  toJSON: defineFunc([ANY], (value: Value): string => marshalJson(value, { isIndented: true })),
  fromJSON: defineFunc([STRING], unmarshalJson),
  toBase64: defineFunc([STRING], BASE64.encode),
  fromBase64: defineFunc([STRING], BASE64.decode),
};
