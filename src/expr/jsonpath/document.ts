// A loop often selects one part of the same large document for each item, so the last parsed document is cached.
import { memoizeLastResult } from '../budget.ts';
import { unmarshalJson } from '../go/json.ts';
import { Dict, type DictEntry, isList, type Value } from '../go/values.ts';
import { queryJsonPath } from './query.ts';

const parseDocument = memoizeLastResult(unmarshalJson);

export function queryDocument(json: string, path: string): Value {
  return copyValue(queryJsonPath(path, parseDocument(json)), new Map());
}

/** Sprig mutates maps, so the cached document is copied. A part that was selected twice is copied once. */
function copyValue(value: Value, copies: Map<Value, Value>): Value {
  if (!(value instanceof Dict || isList(value))) return value;
  return copies.getOrInsertComputed(value, (): Value => {
    if (isList(value)) return value.map((item: Value): Value => copyValue(item, copies));
    return new Dict(Array.from(value.entries(), ([key, item]: DictEntry): DictEntry => [key, copyValue(item, copies)]));
  });
}
