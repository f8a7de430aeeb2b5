// Loop items. Each is stored as its source JSON text, so that 1.50 or a 19-digit ID reaches a step unchanged.

import { parseLargeInteger, stringifyExactJson } from '../../api/json/large-integers.ts';
import { toGoJson } from '../../expr/go-json.ts';
import { formatSequence } from '../../expr/sequence.ts';
import type { Task } from '../nodes/plan.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Items } from '../state/state.ts';
import { compactJson, parseJson, splitJson } from './json-text.ts';
import { parseIntegerField, renderDeep, renderText, type Scope } from './text.ts';

const MAX_EXCERPT_LENGTH = 200;

export function resolveItems({ withItems, withParam, withSequence }: Task, scope: Scope): Items {
  if (withItems?.length) return { list: renderDeep(withItems, scope).map((item) => stringifyExactJson(item)) };
  if (withParam) return { list: splitList(renderText(withParam, scope)) };
  const { start = 0, end, count, format } = renderDeep(withSequence ?? {}, scope);
  const firstValue = parseSequenceBound(start, 'withSequence.start');
  if (end !== undefined) {
    const distance = Number(BigInt(parseSequenceBound(end, 'withSequence.end')) - BigInt(firstValue));
    return { first: firstValue, count: Math.abs(distance) + 1, step: distance < 0 ? -1 : 1, format };
  }
  if (count === undefined) throw new WorkflowError('neither end nor count was specified in withSequence');
  const length = parseIntegerField(count, 'withSequence.count');
  if (length < 0) throw new WorkflowError(`withSequence.count must not be negative, but is ${length}`);
  return { first: firstValue, count: length, step: 1, format };
}

function parseSequenceBound(value: string | number, field: string): number | string {
  const integer = parseIntegerField(value, field);
  if (Number.isSafeInteger(integer)) return integer;
  const largeInteger = parseLargeInteger(String(value));
  if (largeInteger === undefined) throw new WorkflowError(`${field} must fit in 64 bits, but is '${value}'`);
  return String(largeInteger);
}

function splitList(text: string): string[] {
  const value = parseJson(text);
  if (value === null) return [];
  if (Array.isArray(value)) return splitJson(text);
  const excerpt = text.trim().slice(0, MAX_EXCERPT_LENGTH);
  throw new WorkflowError(`withParam value could not be parsed as a JSON list: ${excerpt}`);
}

export function countItems(items: Items): number {
  return 'list' in items ? items.list.length : items.count;
}

export function getItem(items: Items, index: number): string {
  if ('list' in items) return items.list[index] as string;
  const number = BigInt(items.first) + BigInt(index * items.step);
  return JSON.stringify(items.format ? formatSequence(items.format, number) : String(number));
}

/** Formats `{{item}}`: the value of a string, or JSON with the keys of an object sorted. */
export function formatItem(item: string): string {
  if (item.startsWith('"')) return JSON.parse(item);
  if (!item.startsWith('{')) return item;
  return `{${getItemFields(item).map(([key, value]) => `${JSON.stringify(key)}:${value}`)}}`;
}

/** Returns the entries of an object, sorted by key, with each value as JSON text. */
export function getItemFields(item: string): [string, string][] {
  if (!item.startsWith('{')) return [];
  const parts = splitJson(item);
  const fields = parts.flatMap((key, index): [string, string][] =>
    index % 2 === 0 ? [[JSON.parse(key), parts[index + 1] as string]] : [],
  );
  return [...new Map(fields)].sort(([left], [right]) => (left < right ? -1 : 1));
}

/** Formats the suffix of an item's node name, such as `(0:image:debian,tag:9)`. */
export function formatItemLabel(index: number, item: string): string {
  const stripQuotes = (json: string): string => (json.startsWith('"') ? json.slice(1, -1) : json);
  let description = stripQuotes(item);
  if (item.startsWith('[')) description = `[${splitJson(item).map(stripQuotes).join(' ')}]`;
  if (item.startsWith('{')) {
    const fields = getItemFields(item).map(([key, value]) => `${key}:${stripQuotes(value)}`);
    description = fields.sort().join(',');
  }
  return `(${index}:${description.replace(/[()]/g, '')})`;
}

/** A result that is valid JSON is embedded as JSON, and any other result as a string. */
export function formatResultList(results: string[]): string {
  return `[${results.map((result) => (parseJson(result) === undefined ? toGoJson(result) : compactJson(result)))}]`;
}

/** `values` are embedded as strings, unless all of them are JSON objects or lists. */
export function formatValueList(values: string[]): string {
  const isStructured = values.map(parseJson).every((value) => typeof value === 'object' && value !== null);
  return isStructured ? `[${values.map(sortJsonKeys)}]` : toGoJson(values);
}

function sortJsonKeys(json: string): string {
  const text = compactJson(json);
  if (text.startsWith('[')) return `[${splitJson(text).map(sortJsonKeys)}]`;
  if (!text.startsWith('{')) return text;
  return `{${getItemFields(text).map(([key, value]) => `${toGoJson(key)}:${sortJsonKeys(value)}`)}}`;
}
