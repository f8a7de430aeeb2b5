import { chargeSteps } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { type Call, defineFunc, type FunctionTable, type Implementation } from '../go/functions.ts';
import { INT_OPERATORS, roundHalfAway, wrapInt } from '../go/numbers.ts';
import { ANY, defineParameter, EXACT_INT, mapParameter } from '../go/parameters.ts';
import { getNumber, getType, isList, type Value } from '../go/values.ts';
import { applyUnary, isLess } from '../language/operators.ts';
import { flattenList } from './collections.ts';

const NUMERIC_VALUE = defineParameter('number', (value: Value): Value | undefined =>
  getNumber(value) === undefined ? undefined : value,
);

const NUMBER = defineParameter('number', getNumber);

const SHIFT_COUNT = mapParameter(EXACT_INT, (bits: bigint): bigint => {
  if (bits < 0n) throwError(`invalid operation: negative shift count ${bits} (type int)`);
  return bits > 64n ? 64n : bits;
});

/** The function accepts numbers, and lists of them nested to any depth. */
function defineAggregate(reduceNumbers: (numbers: Value[]) => Value): Implementation {
  return (call: Call): Value => {
    if (call.args.length === 0) throwError(`not enough arguments to call ${call.name}`);
    const numbers = flattenList(call.args);
    const invalidItem = numbers.find((item: Value): boolean => getNumber(item) === undefined);
    if (invalidItem !== undefined) throwError(`invalid argument for ${call.name} (type ${getType(invalidItem)})`);
    return reduceNumbers(numbers);
  };
}

function defineExtremum(isMoreExtreme: (candidate: Value, extremum: Value) => boolean): Implementation {
  const selectExtremum = defineAggregate(
    (numbers: Value[]): Value =>
      numbers.reduce(
        (extremum: Value, item: Value): Value => (extremum === null || isMoreExtreme(item, extremum) ? item : extremum),
        null,
      ),
  );
  return (call: Call): Value =>
    call.args.length === 1 && !isList(call.args[0]) ? ANY.read(call) : selectExtremum(call);
}

function computeMedian(numbers: Value[]): number {
  chargeSteps(numbers.length * 4);
  const sortedNumbers = Float64Array.from(numbers, Number).sort();
  const upperMiddle = sortedNumbers[sortedNumbers.length >> 1] ?? 0;
  return sortedNumbers.length % 2
    ? upperMiddle
    : ((sortedNumbers[(sortedNumbers.length >> 1) - 1] ?? 0) + upperMiddle) / 2;
}

export const NUMBER_BUILTINS: FunctionTable = {
  abs: defineFunc([NUMERIC_VALUE], (value: Value): Value => (isLess(value, 0n) ? applyUnary('-', value) : value)),
  ceil: defineFunc([NUMBER], (value: number | bigint): number => Math.ceil(Number(value))),
  floor: defineFunc([NUMBER], (value: number | bigint): number => Math.floor(Number(value))),
  round: defineFunc([NUMBER], (value: number | bigint): number => roundHalfAway(Number(value))),
  max: defineExtremum((candidate: Value, extremum: Value): boolean => isLess(extremum, candidate)),
  min: defineExtremum(isLess),
  mean: defineAggregate(
    (numbers: Value[]): number =>
      numbers.reduce<number>((total: number, item: Value): number => total + Number(item), 0) / (numbers.length || 1),
  ),
  median: defineAggregate(computeMedian),

  bitand: defineFunc([EXACT_INT, EXACT_INT], INT_OPERATORS['&']),
  bitor: defineFunc([EXACT_INT, EXACT_INT], INT_OPERATORS['|']),
  bitxor: defineFunc([EXACT_INT, EXACT_INT], INT_OPERATORS['^']),
  bitnand: defineFunc([EXACT_INT, EXACT_INT], (left: bigint, right: bigint): bigint => left & ~right),
  bitnot: defineFunc([EXACT_INT], (value: bigint): bigint => ~value),
  bitshl: defineFunc([EXACT_INT, SHIFT_COUNT], (value: bigint, bits: bigint): bigint => wrapInt(value << bits)),
  bitshr: defineFunc([EXACT_INT, SHIFT_COUNT], (value: bigint, bits: bigint): bigint => value >> bits),
  bitushr: defineFunc([EXACT_INT, SHIFT_COUNT], (value: bigint, bits: bigint): bigint =>
    wrapInt(BigInt.asUintN(64, value) >> bits),
  ),
};
