import { parseExactJson, unwrapLargeInteger } from '../../api/json/large-integers.ts';
import { chargeBytes, chargeElements, chargeSteps, incrementDepth } from '../budget.ts';
import type { VariableValue } from '../context.ts';
import { decodeUtf8, encodeUtf8, replaceNonAscii, throwError } from './bytes.ts';
import { BASE64 } from './encodings.ts';
import { formatHex } from './format.ts';
import { formatFloat } from './numbers.ts';
import { Dict, type DictEntry, GoObject, getBytes, getType, isList, isNil, type Value } from './values.ts';

export interface JsonStyle {
  isIndented?: boolean;
  /** Leaves `<`, `>` and `&` unescaped. */
  isRaw?: boolean;
}

const ESCAPED_RUNES = new Map(Object.entries({ '\xe2\x80\xa8': '\\u2028', '\xe2\x80\xa9': '\\u2029' }));

/** Go's `json.Marshal`. */
export function marshalJson(value: Value, style: JsonStyle = {}): string {
  const parts: string[] = [];

  function writeText(text: string): void {
    chargeBytes(text.length + 8);
    parts.push(text);
  }
  function formatLineBreak(depth: number): string {
    return style.isIndented ? `\n${'  '.repeat(depth)}` : '';
  }
  function writeValue(rawValue: Value, depth: number): void {
    const childDepth = incrementDepth(depth);
    const item = toShallowJson(rawValue);
    if (isList(item)) {
      item.forEach((element: Value, index: number): void => {
        writeText((index ? ',' : '[') + formatLineBreak(childDepth));
        writeValue(element, childDepth);
      });
      writeText(item.length ? `${formatLineBreak(depth)}]` : '[]');
    } else if (item instanceof Dict) {
      const entries = item.getSortedEntries();
      entries.forEach(([key, element]: DictEntry, index: number): void => {
        const label = marshalString(String(key), style) + (style.isIndented ? ': ' : ':');
        writeText((index ? ',' : '{') + formatLineBreak(childDepth) + label);
        writeValue(element, childDepth);
      });
      writeText(entries.length ? `${formatLineBreak(depth)}}` : '{}');
    } else if (typeof item === 'number') {
      chargeSteps(8);
      writeText(Object.is(item, -0) ? '-0' : String(item));
    } else {
      writeText(typeof item === 'string' ? marshalString(item, style) : String(item));
    }
  }

  writeValue(value, 0);
  return parts.join('');
}

/** Converts the top level of a Go `value` to its JSON representation. */
export function toShallowJson(value: Value): Exclude<Value, GoObject> {
  if (value instanceof GoObject) return toShallowJson(value.toJsonValue());
  if (value instanceof Dict && value.keyType !== 'string') throwError(`json: unsupported type: ${getType(value)}`);
  if (typeof value === 'number' && !Number.isFinite(value))
    throwError(`json: unsupported value: ${formatFloat(value)}`);
  const bytes = getBytes(value);
  if (bytes !== undefined) return BASE64.encode(bytes);
  return isNil(value) ? null : value;
}

function marshalString(bytes: string, style: JsonStyle): string {
  chargeSteps(4 + (bytes.length >> 1));
  const quotedText = replaceNonAscii(JSON.stringify(bytes), (rune: string): string =>
    rune.length === 1 ? '\\ufffd' : (ESCAPED_RUNES.get(rune) ?? rune),
  );
  if (style.isRaw) return quotedText;
  return quotedText.replace(/[<>&]/g, (character: string): string => {
    chargeSteps(2);
    return `\\u${formatHex(character.charCodeAt(0), 4)}`;
  });
}

/** Go's `json.Unmarshal` into `any`, where a number is a float, except for an integer that a float would round. */
export function unmarshalJson(bytes: string): Value {
  chargeSteps(bytes.length);
  chargeBytes(bytes.length);
  const text = decodeUtf8(bytes);
  let parsedValue: VariableValue;
  try {
    parsedValue = parseExactJson(text);
  } catch {
    // The parser's message differs between versions of Node, and a replay must produce the same one.
    return throwError(text.trim() ? `invalid JSON: ${bytes.slice(0, 80)}` : 'unexpected end of JSON input');
  }
  return toGoValue(parsedValue, (number: number): number =>
    Number.isFinite(number) ? number : throwError('json: number out of range'),
  );
}

export function toGoValue(json: VariableValue, readNumber: (number: number) => Value, depth = 0): Value {
  const childDepth = incrementDepth(depth);
  chargeElements(1);
  if (typeof json === 'string') return encodeUtf8(json);
  if (typeof json === 'number') return readNumber(json);
  if (json === null || typeof json === 'boolean') return json;
  if (Array.isArray(json)) return json.map((item: VariableValue): Value => toGoValue(item, readNumber, childDepth));
  const integer = unwrapLargeInteger(json);
  if (integer !== undefined) return integer;
  chargeElements(6);
  chargeSteps(10);
  return convertRecord(json, (item: VariableValue): Value => toGoValue(item, readNumber, childDepth));
}

export function convertRecord<Item>(record: Record<string, Item>, convertItem: (item: Item) => Value): Dict {
  const toEntry = ([key, item]: [string, Item]): DictEntry => [encodeUtf8(key), convertItem(item)];
  return new Dict(Object.entries(record).map(toEntry));
}
