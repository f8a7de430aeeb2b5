import { chargeBytes, chargeElements, chargeSteps, incrementDepth } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { formatValue } from '../go/format.ts';
import { computePower, FLOAT_OPERATORS, INT_OPERATORS, truncateToInt, wrapInt } from '../go/numbers.ts';
import { matchesPattern } from '../go/regexp.ts';
import { findSubstring } from '../go/strings.ts';
import { Duration, Time } from '../go/time.ts';
import {
  ANY_TYPE,
  createList,
  Dict,
  GoObject,
  getBytes,
  getNumber,
  getType,
  isDeepEqual,
  isList,
  isNil,
  type List,
  SizedInt,
  toByteList,
  type Value,
} from '../go/values.ts';

type Operator = (left: Value, right: Value) => Value | undefined;

function toInt(value: Value): bigint {
  return truncateToInt(getNumber(value) ?? throwError(`invalid operation: int(${getType(value)})`));
}

export function toBoolean(value: Value): boolean {
  return typeof value === 'boolean' ? value : throwError(`expected bool, but got ${getType(value)}`);
}

/** The `==` operator, for which `1` and `1.0` are equal, in lists too. */
export function isEqual(left: Value, right: Value, depth = 0): boolean {
  const order = typeof left === 'string' ? undefined : compareValues(left, right);
  if (order !== undefined) return order === 0;
  const isUntyped = (list: List): boolean => !list.elementType;
  if (
    isList(left) &&
    isList(right) &&
    (isUntyped(left) || isUntyped(right) || left.elementType === right.elementType)
  ) {
    const childDepth = incrementDepth(depth);
    if (left.length !== right.length) return false;
    chargeSteps(left.length);
    return left.every((item: Value, index: number): boolean => isEqual(item, right[index] ?? null, childDepth));
  }
  return (isNil(left) && isNil(right)) || isDeepEqual(left, right, depth);
}

function compareOrdered<Ordered extends bigint | number | string>(left: Ordered, right: Ordered): number {
  if (left === right) return 0;
  if (left < right) return -1;
  return left > right ? 1 : Number.NaN;
}

/** Negative, zero or positive; NaN for NaN; undefined where the types have no order. */
function compareValues(left: Value, right: Value): number | undefined {
  if (typeof left === 'string' && typeof right === 'string') {
    chargeSteps(Math.min(left.length, right.length) >> 6);
    return compareOrdered(left, right);
  }
  if (left instanceof Time && right instanceof Time) return compareOrdered(left.unixNs, right.unixNs);
  if (left instanceof Duration && right instanceof Duration) return compareOrdered(left.value, right.value);
  const [first, second] = [getNumber(left), getNumber(right)];
  if (first === undefined || second === undefined) return undefined;
  return typeof first === typeof second ? compareOrdered(first, second) : compareOrdered(Number(first), Number(second));
}

export function isLess(left: Value, right: Value): boolean {
  return applyBinary('<', left, right) === true;
}

function defineComparison(isMatch: (order: number) => boolean): Operator {
  return (left: Value, right: Value): boolean | undefined => {
    const order = compareValues(left, right);
    return order === undefined ? undefined : isMatch(order);
  };
}

/** Two integers stay integers where the operator has a form for them; otherwise both become floats. */
function defineArithmetic(
  applyFloats?: (left: number, right: number) => number,
  applyInts?: (left: bigint, right: bigint) => bigint,
): Operator {
  return (left: Value, right: Value): number | bigint | undefined => {
    const [first, second] = [getNumber(left), getNumber(right)];
    if (first === undefined || second === undefined) return undefined;
    if (applyInts && typeof first === 'bigint' && typeof second === 'bigint') return wrapInt(applyInts(first, second));
    return applyFloats?.(Number(first), Number(second));
  };
}

const addNumbers = defineArithmetic(FLOAT_OPERATORS['+'], INT_OPERATORS['+']);
const subtractNumbers = defineArithmetic(FLOAT_OPERATORS['-'], INT_OPERATORS['-']);
const multiplyNumbers = defineArithmetic(FLOAT_OPERATORS['*'], INT_OPERATORS['*']);

function addValues(left: Value, right: Value): Value | undefined {
  if (typeof left === 'string' && typeof right === 'string') {
    chargeBytes(left.length + right.length);
    return left + right;
  }
  if (left instanceof Time && right instanceof Duration) return left.add(right.value);
  if (left instanceof Duration && right instanceof Time) return right.add(left.value);
  if (left instanceof Duration && right instanceof Duration) return new Duration(left.value + right.value);
  return addNumbers(left, right);
}

function subtractValues(left: Value, right: Value): Value | undefined {
  if (left instanceof Time && right instanceof Time) return left.subtract(right);
  if (left instanceof Time && right instanceof Duration) return left.add(-right.value);
  if (left instanceof Duration && right instanceof Duration) return new Duration(left.value - right.value);
  return subtractNumbers(left, right);
}

function multiplyValues(left: Value, right: Value): Value | undefined {
  const unwrapDuration = (value: Value): Value => (value instanceof Duration ? value.value : value);
  const product = multiplyNumbers(unwrapDuration(left), unwrapDuration(right));
  const isDuration = typeof product === 'bigint' && (left instanceof Duration || right instanceof Duration);
  return isDuration ? new Duration(product) : product;
}

/** Returns `length` integers from `start`. */
export function createRange(start: bigint, length: number, step = 1n): List {
  chargeElements(length);
  chargeSteps(Math.max(length, 0));
  const items: Value[] = [];
  for (let item = start; items.length < length; item += step) items.push(item);
  return createList('int', items);
}

/** A map's keys have one type, and nil converts to that type's zero value. */
function toDictKey(dict: Dict, key: Value): Value {
  if (dict.keyType === ANY_TYPE) return key;
  if (key !== null && typeof key !== 'string') throwError(`cannot use ${getType(key)} as key of ${getType(dict)}`);
  return key ?? '';
}

function isMember(value: Value, collection: Value): boolean | undefined {
  if (collection instanceof Dict) return collection.has(toDictKey(collection, value));
  if (collection instanceof GoObject && typeof value === 'string' && collection.kind === 'struct')
    return collection.getMember(value) !== undefined;
  if (!isList(collection)) return collection === null ? false : undefined;
  chargeSteps(collection.length);
  return collection.some((item: Value): boolean => isEqual(item, value));
}

function defineStringTest(isMatch: (subject: string, part: string) => boolean): Operator {
  return (left: Value, right: Value): boolean | undefined => {
    if (left === null || right === null) return false;
    if (typeof left !== 'string' || typeof right !== 'string') return undefined;
    chargeSteps(left.length >> 4);
    return isMatch(left, right);
  };
}

const testPattern = defineStringTest((subject: string, pattern: string): boolean => matchesPattern(pattern, subject));

const BINARY_OPERATORS: Record<string, Operator> = {
  '==': isEqual,
  '!=': (left: Value, right: Value): boolean => !isEqual(left, right),
  '<': defineComparison((order: number): boolean => order < 0),
  '>': defineComparison((order: number): boolean => order > 0),
  '<=': defineComparison((order: number): boolean => order <= 0),
  '>=': defineComparison((order: number): boolean => order >= 0),
  '+': addValues,
  '-': subtractValues,
  '*': multiplyValues,
  '/': defineArithmetic(FLOAT_OPERATORS['/']),
  '%': defineArithmetic(undefined, (left: bigint, right: bigint): bigint =>
    right === 0n ? throwError('integer divide by zero') : left % right,
  ),
  '**': defineArithmetic(computePower),
  '..': (left: Value, right: Value): List => createRange(toInt(left), Number(toInt(right) - toInt(left)) + 1),
  in: isMember,
  contains: defineStringTest((subject: string, part: string): boolean => findSubstring(subject, part) >= 0),
  startsWith: defineStringTest((subject: string, part: string): boolean => subject.startsWith(part)),
  endsWith: defineStringTest((subject: string, part: string): boolean => subject.endsWith(part)),
  matches: (left: Value, right: Value): Value | undefined => testPattern(getBytes(left) ?? left, right),
};

/** Applies any binary operator that does not short-circuit. */
export function applyBinary(operator: string, left: Value, right: Value): Value {
  const result = BINARY_OPERATORS[operator]?.(left, right);
  return result ?? throwError(`invalid operation: ${getType(left)} ${operator} ${getType(right)}`);
}

export function applyUnary(operator: string, operand: Value): Value {
  if (operator === '!') return !toBoolean(operand);
  if (operator === '+') return operand;
  const number = getNumber(operand) ?? throwError(`invalid operation: - ${getType(operand)}`);
  if (typeof number === 'number') return -number;
  return operand instanceof SizedInt ? new SizedInt(operand.type, wrapInt(-number)) : wrapInt(-number);
}

/** Returns an element, a key's value, a field or a method. */
export function findMember(target: Value, key: Value): Value | undefined {
  if (target instanceof Dict) return target.get(toDictKey(target, key));
  if (target instanceof GoObject) return typeof key === 'string' ? target.getMember(key) : undefined;
  if (isList(target)) return target.at(Number(toInt(key)));
  const byte = typeof target === 'string' ? target.at(Number(toInt(key))) : undefined;
  return byte === undefined ? undefined : toByteList(byte)[0];
}

export function requireMember(target: Value, key: Value): Value {
  const member = findMember(target, key);
  if (member !== undefined) return member;
  if (target instanceof Dict) return target.elementType === 'string' ? '' : null;
  if (typeof target === 'string' || isList(target))
    throwError(`index out of range: ${formatValue(key)} (array length is ${target.length})`);
  return throwError(`cannot fetch ${formatValue(key)} from ${getType(target)}`);
}

export function sliceValue(target: Value, from: Value, to: Value | undefined): Value {
  const [start, end] = [Number(toInt(from)), to === undefined ? undefined : Number(toInt(to))];
  if (typeof target === 'string') return target.slice(start, end);
  if (!isList(target)) throwError(`cannot slice ${getType(target)}`);
  const items = target.slice(start, end);
  chargeElements(items.length);
  return createList(target.elementType, items);
}
