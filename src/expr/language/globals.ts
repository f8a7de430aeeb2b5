import { chargeSteps } from '../budget.ts';
import { convertToFloat, convertToInt } from '../builtins/conversions.ts';
import { defineFunc, type FunctionTable, findFunction } from '../go/functions.ts';
import { marshalJson } from '../go/json.ts';
import { ANY, STRING } from '../go/parameters.ts';
import { Dict, type Value } from '../go/values.ts';
import { queryDocument } from '../jsonpath/document.ts';
import { SPRIG_FUNCTIONS } from '../sprig/index.ts';
import type { Environment } from './environment.ts';

const ARGO_FUNCTIONS: FunctionTable = {
  asInt: convertToInt,
  asFloat: convertToFloat,
  toJson: defineFunc([ANY], marshalJson),
  jsonpath: defineFunc([STRING, STRING], queryDocument),
};

/** The globals that `$env` lists. Argo first evaluates each tag with only the workflow's variables. */
const ENV_KEYS = [...Object.keys(ARGO_FUNCTIONS), 'sprig', 'workflow'];
const SPRIG_KEYS = Object.keys(SPRIG_FUNCTIONS);

/** Created for each use, so that no mutation outlives the expression. */
class LazyDict extends Dict {
  private readonly keys: string[];
  private readonly findValue: (key: string) => Value | undefined;

  constructor(keys: string[], findValue: (key: string) => Value | undefined) {
    super();
    this.keys = keys;
    this.findValue = findValue;
  }

  override get(key: Value): Value | undefined {
    return this.findValue(String(key));
  }

  override has(key: Value): boolean {
    return this.entries().has(key);
  }

  override entries(): Map<Value, Value> {
    chargeSteps(this.keys.length * 4);
    return new Map(this.keys.map((key: string): [string, Value] => [key, this.findValue(key) ?? null]));
  }
}

/** Returns the value of a `name` that no `let` declares. */
export function findGlobal(name: string, environment: Environment): Value | undefined {
  if (name === 'sprig')
    return new LazyDict(SPRIG_KEYS, (key: string): Value | undefined => findFunction(SPRIG_FUNCTIONS, key));
  if (name === '$env') return new LazyDict(ENV_KEYS, (key: string): Value | undefined => findGlobal(key, environment));
  return findFunction(ARGO_FUNCTIONS, name) ?? environment.findValue(name);
}
