import { raw } from 'jq-wasm';
import { parseExactJson } from '../../api/json/large-integers.ts';
import type { Json } from '../../api/json/values.ts';
import { toTagText } from '../../expr/go-json.ts';

/** Returns one line per result: a string verbatim, and any other value as JSON. */
export async function applyJqFilter(json: string, filter: string): Promise<string> {
  // An array distinguishes zero or several results from a failure. The newline ends a trailing comment in `filter`.
  const results = parseExactJson<Json[]>(await raw(json, `[${filter}\n]`, ['-c']));
  return results.map(toTagText).join('\n').trim();
}
