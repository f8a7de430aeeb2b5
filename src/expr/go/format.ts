import { chargeBytes, chargeSteps, incrementDepth } from '../budget.ts';
import { getCodePoint, splitRunes } from './bytes.ts';
import { formatFloat } from './numbers.ts';
import { Dict, type DictEntry, isList, type Value } from './values.ts';

/** Go's `%v` format. */
export function formatValue(value: Value, depth = 0): string {
  const childDepth = incrementDepth(depth);
  const formatItem = (item: Value): string => formatValue(item, childDepth);
  if (isList(value)) return `[${value.map(formatItem).join(' ')}]`;
  if (value instanceof Dict) {
    const pairs = value.getSortedEntries().map((pair: DictEntry): string => pair.map(formatItem).join(':'));
    return `map[${pairs.join(' ')}]`;
  }
  if (typeof value !== 'string') chargeSteps(8);
  const text = typeof value === 'number' ? formatFloat(value) : String(value ?? '<nil>');
  // Each enclosing level copies the text once more.
  chargeSteps((text.length * depth) >> 6);
  chargeBytes(text.length + 1);
  return text;
}

const NAMED_ESCAPES = new Map(
  [...'\x07\b\f\n\r\t\v"\\'].map((rune: string, index: number): [string, string] => [rune, `\\${'abfnrtv"\\'[index]}`]),
);

export function formatHex(value: number, width: number): string {
  return value.toString(16).padStart(width, '0');
}

/** Go's `%q` format. */
export function quoteString(bytes: string): string {
  chargeSteps(bytes.length * 2);
  return `"${splitRunes(bytes).map(escapeRune).join('')}"`;
}

function escapeRune(rune: string): string {
  const namedEscape = NAMED_ESCAPES.get(rune);
  if (namedEscape) return namedEscape;
  if (rune.length === 1) return rune >= ' ' && rune <= '~' ? rune : `\\x${formatHex(rune.charCodeAt(0), 2)}`;
  const codePoint = getCodePoint(rune);
  if (/[\p{L}\p{M}\p{N}\p{P}\p{S} ]/u.test(String.fromCodePoint(codePoint))) return rune;
  return codePoint > 0xffff ? `\\U${formatHex(codePoint, 8)}` : `\\u${formatHex(codePoint, 4)}`;
}
