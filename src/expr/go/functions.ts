import { getOwnValue } from '../../api/json/values.ts';
import { chargeBytes, chargeElements } from '../budget.ts';
import type { EvaluationContext } from '../context.ts';
import { throwError } from './bytes.ts';
import { GoObject, isList, type Value } from './values.ts';

/** One call, whose arguments the parameters consume in order. */
export interface Call {
  name: string;
  args: readonly Value[];
  argIndex: number;
  context: EvaluationContext;
  /** A builtin converts numbers and rejects nil. Other functions need the exact type, and read nil as a zero value. */
  isBuiltin: boolean;
  /** The arguments are checked, but the function does not run. */
  isTypeCheck?: boolean;
}

export interface Parameter<Type> {
  read(call: Call): Type;
}

export type Implementation = (call: Call) => Value;
export type FunctionTable = Record<string, Implementation>;

export class GoFunction extends GoObject {
  readonly type = 'func';
  override readonly kind = 'func';
  readonly invoke: Implementation;

  constructor(invoke: Implementation) {
    super();
    this.invoke = invoke;
  }

  override toString(): string {
    return 'func';
  }

  toJsonValue(): Value {
    return throwError('json: unsupported type: func');
  }
}

/** Defines a function whose argument count and types are checked against `parameters`. */
export function defineFunc<Types extends unknown[]>(
  parameters: { [Index in keyof Types]: Parameter<Types[Index]> },
  runFunction: (...args: NoInfer<Types>) => Value,
): Implementation {
  return (call: Call): Value => {
    const args = parameters.map((parameter: Parameter<unknown>): unknown => parameter.read(call)) as Types;
    if (call.argIndex < call.args.length) throwError(`too many arguments to call ${call.name}`);
    const result = call.isTypeCheck ? null : runFunction(...args);
    if (typeof result === 'string') chargeBytes(result.length);
    else if (isList(result)) chargeElements(result.length);
    return result;
  };
}

export function findFunction(table: FunctionTable, name: string): GoFunction | undefined {
  const implementation = getOwnValue(table, name);
  return implementation && new GoFunction(implementation);
}

/** A method is a function in `methods` whose first parameter is the receiver. */
export function findMethod(methods: FunctionTable, receiver: Value, name: string): GoFunction | undefined {
  const invoke = getOwnValue(methods, name);
  return invoke && new GoFunction((call: Call): Value => invoke({ ...call, args: [receiver, ...call.args] }));
}
