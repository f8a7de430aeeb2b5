import type { VariableValue } from './context.ts';
import { decodeUtf8 } from './go/bytes.ts';
import { marshalJson, toGoValue } from './go/json.ts';

/** Go's `json.Marshal`: keys sorted by their bytes, and `<`, `>` and `&` escaped. */
export function toGoJson(value: VariableValue): string {
  return decodeUtf8(marshalJson(toGoValue(value, Number)));
}

/** Formats a variable for a tag: a string is unchanged, and anything else is JSON. */
export function toTagText(value: VariableValue): string {
  return typeof value === 'string' ? value : toGoJson(value);
}
