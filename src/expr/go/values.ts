import { chargeElements, chargeSteps, incrementDepth } from '../budget.ts';
import { throwError } from './bytes.ts';

/** `bigint` is Go's `int`, `number` its `float64`, and `string` holds bytes (see bytes.ts). */
export type Value = null | boolean | bigint | number | string | List | Dict | GoObject;

/** Lists are immutable. Without `elementType` the slice is `[]any`. */
export type List = readonly Value[] & { readonly elementType?: string; readonly isNil?: boolean };
export type DictEntry = [key: Value, value: Value];

export const ANY_TYPE = 'interface {}';

/** A Go value with no counterpart among JavaScript's primitives. */
export abstract class GoObject {
  /** Go's `%T` format. */
  abstract readonly type: string;
  /** The name of its `reflect.Kind`. */
  readonly kind: string = 'struct';
  /** Go's `%v` format. */
  abstract toString(): string;
  abstract toJsonValue(): Value;

  equals(object: GoObject): boolean {
    return this.toString() === object.toString();
  }

  /** Returns a field, or a method bound to this value. */
  getMember(_name: string): Value | undefined {
    return undefined;
  }
}

/** An integer of any type but `int`, such as the `int64` of Sprig's arithmetic. */
export class SizedInt extends GoObject {
  override readonly kind: string;
  readonly type: string;
  readonly value: bigint;

  constructor(type: string, value: bigint, kind = type) {
    super();
    this.type = type;
    this.kind = kind;
    this.value = value;
  }

  override toString(): string {
    return String(this.value);
  }

  toJsonValue(): Value {
    return this.value;
  }
}

export function toInt64(value: bigint): SizedInt {
  return new SizedInt('int64', BigInt.asIntN(64, value));
}

export class Dict {
  readonly keyType: string;
  readonly elementType: string;
  protected readonly contents = new Map<Value, Value>();

  constructor(entries: Iterable<Readonly<DictEntry>> = [], keyType = 'string', elementType = ANY_TYPE) {
    for (const [key, value] of entries) this.contents.set(toHashKey(key), value);
    this.keyType = keyType;
    this.elementType = elementType;
  }

  get(key: Value): Value | undefined {
    return this.contents.get(toHashKey(key));
  }

  has(key: Value): boolean {
    return this.get(key) !== undefined;
  }

  /** Returns the underlying map, which Sprig's `set` and `merge` mutate. */
  entries(): Map<Value, Value> {
    return this.contents;
  }

  /** Go's iteration order is random. Sorted order is one valid order, and it is deterministic. */
  getSortedEntries(): DictEntry[] {
    const entries = [...this.entries()];
    chargeSteps(entries.length * Math.log2(entries.length + 2));
    return entries.sort(([left]: DictEntry, [right]: DictEntry): number => compareKeys(left, right));
  }

  getSortedKeys(): Value[] {
    return this.getSortedEntries().map(([key]: DictEntry): Value => key);
  }

  /** Sorted by key. */
  getSortedValues(): Value[] {
    return this.getSortedEntries().map(([, value]: DictEntry): Value => value);
  }
}

function compareKeys(left: Value, right: Value): number {
  if (typeof left === 'string') chargeSteps(left.length >> 6);
  if (typeof left !== typeof right) return typeof left < typeof right ? -1 : 1;
  if (left === null || right === null) return Number(left !== null) - Number(right !== null);
  return left < right ? -1 : Number(left > right);
}

export function isList(value: Value | undefined): value is List {
  return Array.isArray(value);
}

export function createList(elementType: string | undefined, items: Value[]): List {
  return elementType ? Object.assign(items, { elementType }) : items;
}

export function toStringList(items: string[]): List {
  return createList('string', items);
}

/** For functions that return a nil slice for an empty result, which is `null` in JSON. */
export function toNilIfEmpty(list: List): List {
  return list.length > 0 ? list : Object.assign([], list, { isNil: true });
}

/** A `limit` of zero returns a nil slice. */
export function toSplitResult(parts: string[], limit: number | undefined): List {
  return limit === 0 ? toNilIfEmpty(toStringList(parts)) : toStringList(parts);
}

export function chargeList<Result extends Value | undefined>(value: Result): Result {
  if (isList(value)) chargeElements(value.length);
  return value;
}

export function isNil(value: Value): boolean {
  return value === null || (isList(value) && value.isNil === true);
}

export function toByteList(bytes: string): List {
  const bytesAsInts = Array.from(bytes, (byte: string): Value => new SizedInt('uint8', BigInt(byte.charCodeAt(0))));
  return createList('uint8', bytesAsInts);
}

/** The bytes of a `[]byte`, or undefined for any other value. */
export function getBytes(value: Value): string | undefined {
  if (!isList(value) || value.elementType !== 'uint8') return undefined;
  return value.map((byte: Value): string => String.fromCharCode(Number(byte))).join('');
}

/** Returns the value of a built-in numeric type of Go, which excludes named types such as `time.Duration`. */
export function getNumber(value: Value | undefined): bigint | number | undefined {
  if (typeof value === 'bigint' || typeof value === 'number') return value;
  return value instanceof SizedInt && value.type === value.kind ? value.value : undefined;
}

/** Go's `%T` format. */
export function getType(value: Value): string {
  if (value === null) return '<nil>';
  if (isList(value)) return `[]${value.elementType ?? ANY_TYPE}`;
  if (value instanceof Dict) return `map[${value.keyType}]${value.elementType}`;
  return value instanceof GoObject ? value.type : getKind(value);
}

/** Returns the name of the `reflect.Kind`. */
export function getKind(value: Value): string {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'bigint') return 'int';
  if (typeof value === 'number') return 'float64';
  if (typeof value === 'boolean') return 'bool';
  if (value === null) return 'invalid';
  if (isList(value)) return 'slice';
  return value instanceof Dict ? 'map' : value.kind;
}

/** V8 hashes longer strings by their length alone, so a map compares them with each other. */
const MAX_HASHED_LENGTH = 16_383;

/** Checks that `key` is hashable, and charges for the lookup. */
export function toHashKey(key: Value): Value {
  if (typeof key === 'string') chargeSteps(key.length > MAX_HASHED_LENGTH ? key.length : key.length >> 3);
  return isList(key) || key instanceof Dict ? throwError(`hash of unhashable type ${getType(key)}`) : key;
}

/** Go's `reflect.DeepEqual`, for which `1` and `1.0` differ. */
export function isDeepEqual(left: Value, right: Value | undefined, depth = 0): boolean {
  if (typeof left === 'string') chargeSteps(left.length >> 6);
  if (left === right) return true;
  if (typeof left !== 'object' || !left || !right || getType(left) !== getType(right)) return false;
  const childDepth = incrementDepth(depth);
  if (left instanceof GoObject) return right instanceof GoObject && left.equals(right);
  if (left instanceof Dict) {
    if (!(right instanceof Dict) || left.entries().size !== right.entries().size) return false;
    chargeSteps(left.entries().size * 2);
    const isEntryEqual = ([key, item]: DictEntry): boolean => isDeepEqual(item, right.get(key), childDepth);
    return [...left.entries()].every(isEntryEqual);
  }
  if (!isList(right) || left.length !== right.length || left.isNil !== right.isNil) return false;
  chargeSteps(left.length);
  return left.every((item: Value, index: number): boolean => isDeepEqual(item, right[index], childDepth));
}
