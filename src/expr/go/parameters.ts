// The parameter types of `defineFunc`. Each reads and converts its arguments of a call.
import { chargeSteps } from '../budget.ts';
import type { EvaluationContext } from '../context.ts';
import { throwError } from './bytes.ts';
import type { Call, Parameter } from './functions.ts';
import { truncateToInt } from './numbers.ts';
import { Dict, getNumber, getType, isList, type List, type Value } from './values.ts';

/** An argument of any type, with no charge, for a function that does not traverse it. */
export const ANY: Parameter<Value> = {
  read(call: Call): Value {
    const value = call.args[call.argIndex++];
    return value === undefined ? throwError(`not enough arguments to call ${call.name}`) : value;
  },
};

/** Supplies the time and the entropy. It consumes no argument. */
export const CONTEXT: Parameter<EvaluationContext> = { read: (call: Call): EvaluationContext => call.context };

/** Defines a parameter of one `type`, which charges for one pass over its argument. */
export function defineParameter<Type>(
  type: string,
  convertValue: (value: Value, call: Call) => Type | undefined,
  createZero?: () => Type,
): Parameter<Type> {
  return mapParameter(ANY, (value: Value, call: Call): Type => {
    if (value === null && createZero && !call.isBuiltin) return createZero();
    if (typeof value === 'string') chargeSteps(value.length >> 4);
    else if (isList(value)) chargeSteps(value.length);
    const argument = convertValue(value, call);
    return argument ?? throwError(`cannot use ${getType(value)} as argument (type ${type}) to call ${call.name}`);
  });
}

/** Defines a parameter that accepts exactly the values for which `getType` returns `type`. */
export function defineExactParameter<Type extends Value>(type: string, createZero?: () => Type): Parameter<Type> {
  const matchType = (value: Value): Type | undefined => (getType(value) === type ? (value as Type) : undefined);
  return defineParameter(type, matchType, createZero);
}

export function mapParameter<In, Out>(source: Parameter<In>, mapValue: (value: In, call: Call) => Out): Parameter<Out> {
  return { read: (call: Call): Out => mapValue(source.read(call), call) };
}

export function makeOptional<Type>(source: Parameter<Type>): Parameter<Type | undefined> {
  return { read: (call: Call): Type | undefined => (call.argIndex < call.args.length ? source.read(call) : undefined) };
}

export function makeVariadic<Type>(source: Parameter<Type>): Parameter<Type[]> {
  return { read: (call: Call): Type[] => call.args.slice(call.argIndex).map((): Type => source.read(call)) };
}

function toList(value: Value): List | undefined {
  return isList(value) ? value : undefined;
}

function toDict(value: Value, { isBuiltin }: Call): Dict | undefined {
  return value instanceof Dict && (isBuiltin || getType(value) === getType(new Dict())) ? value : undefined;
}

function toInt(value: Value, { isBuiltin }: Call): bigint | undefined {
  const number = isBuiltin || typeof value === 'bigint' ? getNumber(value) : undefined;
  return number === undefined ? undefined : truncateToInt(number);
}

export const STRING = defineExactParameter<string>('string', String);
export const BOOL = defineExactParameter<boolean>('bool', Boolean);
export const FLOAT = defineExactParameter<number>('float64', Number);
export const LIST = defineParameter('array', toList);
export const LIST_OR_NIL = defineParameter('array', toList, (): List => []);
export const DICT = defineParameter('map', toDict, (): Dict => new Dict());
export const INT = defineParameter('int', toInt, (): bigint => 0n);
/** An `int` that is a size or an index, for which a float is precise enough. */
export const COUNT = mapParameter(INT, Number);
/** An integer of any size, but no float. */
export const EXACT_INT = defineParameter('int', (value: Value): bigint | undefined => {
  const number = getNumber(value);
  return typeof number === 'bigint' ? number : undefined;
});
/** Any value, with a charge for reading it. */
export const CHARGED_ANY = defineParameter<Value>(
  'any',
  (value: Value): Value => value,
  (): Value => null,
);

// These are constants because TypeScript cannot infer `makeOptional(STRING)` inside the arguments of `defineFunc`.
export const OPTIONAL_STRING = makeOptional(STRING);
export const OPTIONAL_COUNT = makeOptional(COUNT);
export const REST_ANY = makeVariadic(ANY);
export const REST_LISTS = makeVariadic(LIST);
