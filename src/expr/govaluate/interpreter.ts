import { parseLargeInteger } from '../../api/json/large-integers.ts';
import { chargeBytes, chargeSteps } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { formatValue } from '../go/format.ts';
import { FLOAT_OPERATORS, INT_OPERATORS, truncateToInt } from '../go/numbers.ts';
import { matchesPattern } from '../go/regexp.ts';
import { isDeepEqual, isList, type Value } from '../go/values.ts';
import type { Condition, Operation } from './parser.ts';

function shiftBits(value: number, bits: number, direction: bigint): number {
  if (bits <= -1 || !(bits < 64)) return 0;
  const unsignedValue = BigInt.asUintN(64, value >= 2 ** 63 && value < 2 ** 64 ? BigInt(value) : truncateToInt(value));
  return Number(BigInt.asUintN(64, unsignedValue << (direction * truncateToInt(bits))));
}

const FLOAT_ARITHMETIC: Record<string, (left: number, right: number) => number> = {
  ...FLOAT_OPERATORS,
  '%': (left: number, right: number): number => left % right,
  '&': (left: number, right: number): number => Number(truncateToInt(left) & truncateToInt(right)),
  '|': (left: number, right: number): number => Number(truncateToInt(left) | truncateToInt(right)),
  '^': (left: number, right: number): number => Number(truncateToInt(left) ^ truncateToInt(right)),
  '<<': (left: number, right: number): number => shiftBits(left, right, 1n),
  '>>': (left: number, right: number): number => shiftBits(left, right, -1n),
};

const INTEGER_ARITHMETIC: Record<string, (left: bigint, right: bigint) => bigint | undefined> = {
  ...INT_OPERATORS,
  '%': (left: bigint, right: bigint): bigint | undefined => (right === 0n ? undefined : left % right),
};

/** A number is a float, as in Argo, except for an integer that a float would round. */
type Numeric = number | bigint;

function isNumeric(value: Value): value is Numeric {
  return typeof value === 'number' || typeof value === 'bigint';
}

/** Undefined unless both operands are exact integers and an operand or the result is above 2^53. */
function computeExactInt(operator: string, left: Numeric, right: Numeric): Numeric | undefined {
  if (![left, right].every((operand) => typeof operand === 'bigint' || Number.isSafeInteger(operand))) return undefined;
  const result = INTEGER_ARITHMETIC[operator]?.(BigInt(left), BigInt(right));
  if (result === undefined) return undefined;
  const hasLargeOperand = typeof left === 'bigint' || typeof right === 'bigint';
  return parseLargeInteger(String(result)) ?? (hasLargeOperand ? Number(result) : undefined);
}

function isEqual(left: Value, right: Value): boolean {
  return isNumeric(left) && isNumeric(right) ? left <= right && left >= right : isDeepEqual(left, right);
}

export function interpretCondition(condition: Condition): Value {
  switch (condition.kind) {
    case 'literal':
      return condition.value;
    case 'accessor':
      return throwError(`No parameter '${condition.path.split('.')[0]}' found.`);
    case 'prefix':
      return applyPrefix(condition.operator, interpretCondition(condition.operand));
    case 'infix': {
      const firstValue = interpretCondition(condition.first);
      if (condition.operations[0]?.[0] !== ',') return condition.operations.reduce(applyInfix, firstValue);
      const items = condition.operations.map(([, item]: Operation): Value => interpretCondition(item));
      return [...(isList(firstValue) ? firstValue : [firstValue]), ...items];
    }
  }
}

function applyPrefix(operator: string, operand: Value): Value {
  if (operator === '!' && typeof operand === 'boolean') return !operand;
  if (operator === '-' && isNumeric(operand)) return -operand;
  if (operator === '~' && typeof operand === 'bigint') return ~operand;
  if (operator === '~' && typeof operand === 'number') return Number(~truncateToInt(operand));
  return throwError(`Value '${formatValue(operand)}' cannot be used with the prefix '${operator}'`);
}

function throwTypeError(value: Value, role: string, operator: string, type: string): never {
  throwError(`Value '${formatValue(value)}' cannot be used with the ${role} '${operator}', it is not a ${type}`);
}

/** `a ? b : c` is two operators: `?` returns nil when false, and `:` replaces nil. */
function applyInfix(left: Value, [operator, operand]: Operation): Value {
  if (operator === ':' || operator === '??') return left ?? interpretCondition(operand);
  if (operator === '?' && left === false) return null;
  if ((operator === '&&' && left === false) || (operator === '||' && left === true)) return left;
  const right = interpretCondition(operand);
  if (operator === '?') return left === true ? right : throwTypeError(left, 'ternary operator', operator, 'bool');
  if (operator === '&&' || operator === '||') {
    if (typeof left === 'boolean' && typeof right === 'boolean') return right;
    return throwTypeError(typeof left === 'boolean' ? right : left, 'logical operator', operator, 'bool');
  }
  const applyArithmetic = FLOAT_ARITHMETIC[operator];
  if (!applyArithmetic) return applyComparison(operator, left, right);
  if (isNumeric(left) && isNumeric(right))
    return computeExactInt(operator, left, right) ?? applyArithmetic(Number(left), Number(right));
  if (operator === '+' && (typeof left === 'string' || typeof right === 'string')) {
    const joinedText = formatValue(left) + formatValue(right);
    chargeBytes(joinedText.length);
    return joinedText;
  }
  return throwTypeError(isNumeric(left) && operator !== '+' ? right : left, 'modifier', operator, 'number');
}

function applyComparison(operator: string, left: Value, right: Value): boolean {
  if (operator === '==' || operator === '!=') return isEqual(left, right) === (operator === '==');
  if (operator === 'in') {
    if (!isList(right)) throwTypeError(right, 'comparator', operator, 'number');
    chargeSteps(right.length);
    return right.some((item: Value): boolean => (isNumeric(item) ? isEqual(item, left) : item === left));
  }
  if (operator.endsWith('~')) {
    if (typeof left === 'string' && typeof right === 'string')
      return matchesPattern(right, left) === (operator === '=~');
    return throwTypeError(typeof left === 'string' ? right : left, 'comparator', operator, 'number');
  }
  const isOrdered = (isNumeric(left) && isNumeric(right)) || (typeof left === 'string' && typeof right === 'string');
  if (!isOrdered) return throwTypeError(left, 'comparator', operator, 'number');
  return (operator.startsWith('<') ? left < right : left > right) || (operator.endsWith('=') && isEqual(left, right));
}
