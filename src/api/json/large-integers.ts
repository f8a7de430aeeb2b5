// JSON whose integers above 2^53 keep every digit. Inside Tiphys such an integer is a one-key object, which survives
// Temporal's payloads, `structuredClone` and history files unchanged. It is a number again in JSON that leaves Tiphys.
import type { Json } from './values.ts';

const INTEGER_KEY = 'tiphys.io/integer';
const SERIALIZED_INTEGER = /\{\s*"tiphys\.io\/integer":\s*"(-?\d{16,20})"\s*\}/g;
/** A reviver is several times slower, so it runs only on text that has a number of 16 digits. */
const LONG_NUMBER_PATTERN = /(?:^|[\s:,[])-?\d{16}/;

export type LargeInteger = { [INTEGER_KEY]: string };

/** Parses decimal `text` if it is an integer that a double may round and that fits in Go's int64 or uint64. */
export function parseLargeInteger(text: string): bigint | undefined {
  if (!/^[+-]?\d{16,20}$/.test(text)) return undefined;
  const integer = BigInt(text);
  return Number.isSafeInteger(Number(integer)) || integer < -(2n ** 63n) || integer >= 2n ** 64n ? undefined : integer;
}

export function wrapLargeInteger(integer: bigint): LargeInteger {
  return { [INTEGER_KEY]: String(integer) };
}

/** Undefined unless `value` is a `LargeInteger`. */
export function unwrapLargeInteger(value: unknown): bigint | undefined {
  const digits = (value as Partial<LargeInteger> | null | undefined)?.[INTEGER_KEY];
  return typeof digits === 'string' ? parseLargeInteger(digits) : undefined;
}

function reviveLargeInteger(_key: string, value: unknown, context?: { source?: string }): unknown {
  const integer = typeof value === 'number' ? parseLargeInteger(context?.source ?? '') : undefined;
  return integer === undefined ? value : wrapLargeInteger(integer);
}

/** @throws SyntaxError */
export function parseExactJson<T = Json>(text: string): T {
  return JSON.parse(text, LONG_NUMBER_PATTERN.test(text) ? reviveLargeInteger : undefined);
}

export function stringifyExactJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, undefined, indent)?.replace(SERIALIZED_INTEGER, '$1');
}
