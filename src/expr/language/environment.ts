import { isRecord } from '../../api/json/values.ts';
import { chargeElements, chargeSteps } from '../budget.ts';
import type { Variables, VariableValue } from '../context.ts';
import { decodeUtf8, encodeUtf8 } from '../go/bytes.ts';
import { convertRecord, toGoValue } from '../go/json.ts';
import { toLocalTime } from '../go/time.ts';
import { Dict, type Value } from '../go/values.ts';
import { toTagText } from '../go-json.ts';

const LOOKUP_STEPS = 20;
/** These are maps even while empty, so that an error reports the full name of the variable. */
const NAMESPACES = new Set(['workflow', 'inputs', 'outputs', 'steps', 'tasks']);

/** Exposes flat dotted variables as nested maps, reading only those that an expression accesses. */
export class Environment {
  private readonly variables: Variables;
  /** Each name is converted once, so mutations by Sprig's `set` last until the expression ends. */
  private readonly cache = new Map<string, Value | undefined>();

  constructor(variables: Variables) {
    this.variables = variables;
  }

  /** Returns the value of a dotted `name`, or the map of the names below it. */
  findValue(name: string): Value | undefined {
    chargeSteps(1 + (name.length >> 3));
    if (!this.cache.has(name)) {
      chargeSteps(LOOKUP_STEPS + name.length);
      chargeElements(2);
      this.cache.set(name, this.readValue(name));
    }
    return this.cache.get(name);
  }

  /** Returns the next part of every name below `name`. */
  listChildKeys(name: string): Set<string> {
    const prefix = `${decodeUtf8(name)}.`;
    const keys = new Set<string>();
    for (const childName of this.variables.listNames(prefix)) {
      chargeSteps(LOOKUP_STEPS);
      keys.add(encodeUtf8(childName.slice(prefix.length).split('.', 1)[0] ?? ''));
    }
    return keys;
  }

  hasChildren(name: string): boolean {
    for (const _ of this.variables.listNames(`${decodeUtf8(name)}.`)) return true;
    return false;
  }

  private readValue(name: string): Value | undefined {
    if (NAMESPACES.has(name)) return new VariableDict(this, name);
    const text = decodeUtf8(name);
    const isItem = text === 'item' || text.startsWith('item.');
    // As in Argo, a name with names below it, such as `workflow.parameters`, evaluates to their map, not to its text.
    if (this.hasChildren(name)) {
      const artifact = text.includes('.artifacts.') ? this.variables.get(text) : undefined;
      return isRecord(artifact) ? convertJson(artifact) : new VariableDict(this, name);
    }
    const value = this.variables.get(text);
    if (value === undefined) return undefined;
    if (text === 'cronworkflow.lastScheduledTime' && typeof value === 'string') return toLocalTime(Date.parse(value));
    if (!isItem) return convertJson(value);
    // Argo exposes a loop's item, and each of its fields, as text.
    if (text !== 'item' || !isRecord(value)) return encodeUtf8(toTagText(value));
    return convertRecord(value, (field: VariableValue): string => encodeUtf8(toTagText(field)));
  }
}

function convertJson(value: VariableValue): Value {
  return toGoValue(value, (number: number): Value => (Number.isSafeInteger(number) ? BigInt(number) : number));
}

export class VariableDict extends Dict {
  readonly name: string;
  private readonly environment: Environment;
  private isListed = false;

  constructor(environment: Environment, name: string) {
    super();
    this.environment = environment;
    this.name = name;
  }

  override get(key: Value): Value | undefined {
    if (this.isListed && !String(key).includes('.')) return super.get(key);
    return this.environment.findValue(`${this.name}.${key}`);
  }

  isEmpty(): boolean {
    return !this.environment.hasChildren(this.name);
  }

  /** Returns the map below `key`, which is empty if no variable has that prefix. */
  getChildDict(key: Value): Value {
    return this.get(key) ?? new VariableDict(this.environment, `${this.name}.${key}`);
  }

  override entries(): Map<Value, Value> {
    if (!this.isListed) {
      for (const key of this.environment.listChildKeys(this.name)) this.contents.set(key, this.get(key) ?? null);
      this.isListed = true;
    }
    return this.contents;
  }
}
