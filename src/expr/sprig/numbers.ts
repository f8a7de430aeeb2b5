import { isIntegerText } from '../../api/json/integer.ts';
import { chargeSteps } from '../budget.ts';
import { throwError } from '../go/bytes.ts';
import { formatValue } from '../go/format.ts';
import { defineFunc, type FunctionTable, type Implementation } from '../go/functions.ts';
import {
  computePower,
  INT_OPERATORS,
  MAX_INT,
  MIN_INT,
  parseDecimalInt,
  parseGoFloat,
  parseInt64,
  truncateToInt,
  wrapInt,
} from '../go/numbers.ts';
import { ANY, COUNT, FLOAT, INT, makeVariadic, mapParameter, STRING } from '../go/parameters.ts';
import { type List, SizedInt, toInt64, type Value } from '../go/values.ts';
import { createRange } from '../language/operators.ts';

const CAST_INT = mapParameter(ANY, castInt);
const CAST_FLOAT = mapParameter(ANY, castFloat);
const DIVISOR = mapParameter(CAST_INT, (value: bigint): bigint => value || throwError('integer divide by zero'));
export const REST_CAST_INTS = makeVariadic(CAST_INT);
const REST_CAST_FLOATS = makeVariadic(CAST_FLOAT);
const REST_FLOATS = makeVariadic(FLOAT);
const REST_INTS = makeVariadic(INT);

const QUOTIENT_DECIMALS = 16n;

function castNumber(value: Value): bigint | number {
  if (value instanceof SizedInt) return value.value;
  return typeof value === 'number' || typeof value === 'bigint' ? value : Number(value === true);
}

/** Accepts any type. A string is parsed as a Go literal, without its fraction, and a non-numeric value is 0. */
function castInt(value: Value): bigint {
  if (typeof value !== 'string') return truncateToInt(castNumber(value));
  chargeSteps(10 + value.length);
  const integerPart = /^[-+]?\d*\.\d*$/.test(value) ? value.slice(0, value.indexOf('.')) : value;
  const [, sign = '', digits] = /^([-+]?)(\d\w*)$/.exec(integerPart.replace(/(?<=[\da-fox])_(?=[\da-f])/gi, '')) ?? [];
  const literal = digits?.replace(/^0(?=\d)/, '0o') ?? '';
  return (/^(?:\d+|0x[\da-f]+|0o[0-7]+|0b[01]+)$/i.test(literal) && parseInt64(sign, literal)) || 0n;
}

function castFloat(value: Value): number {
  if (typeof value !== 'string') return Number(castNumber(value));
  chargeSteps(10 + value.length);
  return parseGoFloat(value) ?? 0;
}

/** Sprig's float arithmetic is decimal, so that `addf(0.1, 0.2)` is 0.3. */
interface Decimal {
  digits: bigint;
  exponent: bigint;
}

function toDecimal(value: number): Decimal {
  if (!Number.isFinite(value)) throwError(`cannot create a decimal from ${formatValue(value)}`);
  const [, integerPart = '', fraction = '', exponent] = /^(-?\d)\.?(\d*)e(.*)$/.exec(value.toExponential()) ?? [];
  return { digits: BigInt(integerPart + fraction), exponent: BigInt(Number(exponent) - fraction.length) };
}

function addDecimals(left: Decimal, right: Decimal): Decimal {
  const [low, high] = left.exponent < right.exponent ? [left, right] : [right, left];
  return { digits: low.digits + high.digits * 10n ** (high.exponent - low.exponent), exponent: low.exponent };
}

function multiplyDecimals(left: Decimal, right: Decimal): Decimal {
  return { digits: left.digits * right.digits, exponent: left.exponent + right.exponent };
}

function subtractDecimals(left: Decimal, right: Decimal): Decimal {
  return addDecimals(left, { ...right, digits: -right.digits });
}

function divideDecimals(left: Decimal, right: Decimal): Decimal {
  if (right.digits === 0n) throwError('decimal division by 0');
  // One extra digit, to round half away from zero.
  const shift = left.exponent - right.exponent + QUOTIENT_DECIMALS + 1n;
  const scaledQuotient =
    shift < 0n ? left.digits / (right.digits * 10n ** -shift) : (left.digits * 10n ** shift) / right.digits;
  return { digits: (scaledQuotient + (scaledQuotient < 0n ? -5n : 5n)) / 10n, exponent: -QUOTIENT_DECIMALS };
}

function foldDecimals(first: number, terms: number[], applyOperator: typeof addDecimals = addDecimals): number {
  chargeSteps(60 * (1 + terms.length) ** 2);
  const { digits, exponent } = terms.map(toDecimal).reduce(applyOperator, toDecimal(first));
  return Number(`${digits}e${exponent}`);
}

function defineFloatOperator(foldTerms: (first: number, terms: number[]) => number): Implementation {
  return defineFunc([CAST_FLOAT, REST_CAST_FLOATS], foldTerms);
}

function defineIntOperator(applyOperator: (left: bigint, right: bigint) => bigint): Implementation {
  const foldTerms = (first: bigint, terms: bigint[]): SizedInt => toInt64(terms.reduce(applyOperator, first));
  return defineFunc([CAST_INT, REST_CAST_INTS], foldTerms);
}

function roundFloat(value: number, decimals: number, [threshold = 0.5]: number[]): number {
  const scale = computePower(10, decimals);
  return ((value * scale) % 1 >= threshold ? Math.ceil(value * scale) : Math.floor(value * scale)) / scale;
}

function createStepRange(start: bigint, stop: bigint, step: bigint): List {
  return createRange(start, step === 0n ? 0 : Math.ceil(Number(stop - start) / Number(step)), step);
}

/** Like the Unix command: `last`, `first last` or `first step last`. */
function formatSeq(bounds: bigint[]): string {
  const lastBound = bounds.at(-1);
  if (lastBound === undefined || bounds.length > 3) return '';
  const firstBound = (bounds.length > 1 ? bounds[0] : undefined) ?? 1n;
  const direction = lastBound < firstBound ? -1n : 1n;
  const items = createStepRange(
    firstBound,
    lastBound + direction,
    (bounds.length === 3 ? bounds[1] : undefined) ?? direction,
  );
  chargeSteps(items.length * 4);
  return items.join(' ');
}

/** Returns 0 if `digits` is not an integer. */
function parseClampedInt(digits: string): bigint {
  if (!isIntegerText(digits)) return 0n;
  return parseDecimalInt(digits) ?? (digits.startsWith('-') ? MIN_INT : MAX_INT);
}

function parseOctal(value: Value): Value {
  const [, sign = '', digits = '0'] = /^([-+]?)([0-7]+)$/.exec(formatValue(value)) ?? [];
  return toInt64(parseInt64(sign, `0o${digits}`) ?? 0n);
}

export const NUMBER_FUNCTIONS: FunctionTable = {
  atoi: defineFunc([STRING], parseClampedInt),
  int: defineFunc([CAST_INT], wrapInt),
  int64: defineFunc([CAST_INT], toInt64),
  float64: defineFunc([CAST_FLOAT], Number),
  toDecimal: defineFunc([ANY], parseOctal),

  add1: defineFunc([CAST_INT], (value: bigint): SizedInt => toInt64(value + 1n)),
  add: defineFunc([REST_CAST_INTS], (terms: bigint[]): SizedInt => toInt64(terms.reduce(INT_OPERATORS['+'], 0n))),
  sub: defineFunc([CAST_INT, CAST_INT], (left: bigint, right: bigint): SizedInt => toInt64(left - right)),
  div: defineFunc([CAST_INT, DIVISOR], (left: bigint, right: bigint): SizedInt => toInt64(left / right)),
  mod: defineFunc([CAST_INT, DIVISOR], (left: bigint, right: bigint): SizedInt => toInt64(left % right)),
  mul: defineIntOperator((left: bigint, right: bigint): bigint => wrapInt(left * right)),
  max: defineIntOperator((left: bigint, right: bigint): bigint => (right > left ? right : left)),
  min: defineIntOperator((left: bigint, right: bigint): bigint => (right < left ? right : left)),

  add1f: defineFunc([CAST_FLOAT], (value: number): number => foldDecimals(value, [1])),
  addf: defineFunc([REST_CAST_FLOATS], (terms: number[]): number => foldDecimals(0, terms)),
  subf: defineFloatOperator((first: number, terms: number[]): number => foldDecimals(first, terms, subtractDecimals)),
  mulf: defineFloatOperator((first: number, terms: number[]): number => foldDecimals(first, terms, multiplyDecimals)),
  divf: defineFloatOperator((first: number, terms: number[]): number => foldDecimals(first, terms, divideDecimals)),
  maxf: defineFloatOperator((first: number, terms: number[]): number => Math.max(first, ...terms)),
  minf: defineFloatOperator((first: number, terms: number[]): number => Math.min(first, ...terms)),
  ceil: defineFunc([CAST_FLOAT], Math.ceil),
  floor: defineFunc([CAST_FLOAT], Math.floor),
  round: defineFunc([CAST_FLOAT, COUNT, REST_FLOATS], roundFloat),

  until: defineFunc([INT], (stop: bigint): List => createStepRange(0n, stop, stop < 0n ? -1n : 1n)),
  untilStep: defineFunc([INT, INT, INT], createStepRange),
  seq: defineFunc([REST_INTS], formatSeq),
};
