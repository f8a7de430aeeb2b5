// Substitutes the tags whose values are static, and inserts placeholders for those that resolve only at run time.
import { parseTags, type Segment, trimVariableName } from '../expr/tags.ts';

export type GetValue = (name: string) => string | undefined;

// Private-use characters: YAML reads them as plain text, and no name may contain them.
const PLACEHOLDER_PATTERN = /\uE000([^\uE001]*)\uE001/g;
const EXPRESSION_PREFIX = '\uE000=';

/** A longer value is too expensive to copy into every field that uses it. */
const MAX_STATIC_LENGTH = 4096;
/** For one call of `substituteTags`. Further values become placeholders, and the engine's budget limits them. */
const MAX_SUBSTITUTED_LENGTH = 1024 * 1024;

function createPlaceholder(name: string): string {
  return `\uE000${name}\uE001`;
}

export function getValueOrPlaceholder(name: string, value: string | undefined): string {
  return value !== undefined && value.length <= MAX_STATIC_LENGTH ? value : createPlaceholder(name);
}

/** Returns true if `text` contains a value that resolves when its template is called. */
export function hasPlaceholder(text: string): boolean {
  return text.includes('\uE000');
}

/** Returns true if part of `text` resolves only at run time. */
export function isDynamic(text: string): boolean {
  return hasPlaceholder(text) || text.includes('{{');
}

export function hasExpression(text: string): boolean {
  return text.includes(EXPRESSION_PREFIX);
}

export function replacePlaceholders(text: string, replacement: string): string {
  return text.replace(PLACEHOLDER_PATTERN, replacement);
}

export function formatPlaceholders(text: string): string {
  return text.replace(PLACEHOLDER_PATTERN, (_, name: string) => (name.startsWith('=') ? '{{=...}}' : `{{${name}}}`));
}

function renderSegments(segments: readonly Segment[], getValue: GetValue): string {
  let text = '';
  for (const segment of segments) {
    if (segment.kind === 'text') text += segment.text;
    // Equal expressions get equal placeholders, which contain no YAML syntax.
    else if (segment.kind === 'expression') text += createPlaceholder(`=${segment.code.replace(/\W/g, '_')}`);
    else if (segment.unclosed) text += segment.source;
    else if (!segment.inner) text += getValue(segment.name) ?? segment.source;
    else {
      const name = trimVariableName(renderSegments(segment.inner, getValue));
      text += isDynamic(name) ? createPlaceholder('=') : (getValue(name) ?? `{{${name}}}`);
    }
  }
  return text;
}

/** Tags with no value are unchanged. Parts with no tags are shared with `value`. */
export function substituteTags<T>(value: T, getValue: GetValue): T {
  let substitutedLength = 0;
  return substituteNestedTags(value, (name) => {
    const text = getValue(name);
    substitutedLength += text?.length ?? 0;
    return text !== undefined && substitutedLength > MAX_SUBSTITUTED_LENGTH ? createPlaceholder(name) : text;
  });
}

function substituteNestedTags<T>(value: T, getValue: GetValue): T {
  if (typeof value === 'string')
    return (value.includes('{{') ? renderSegments(parseTags(value), getValue) : value) as T;
  if (typeof value !== 'object' || value === null) return value;
  let copy: Record<string, unknown> | undefined;
  for (const key of Object.keys(value)) {
    const child = (value as Record<string, unknown>)[key];
    const substitutedChild = substituteNestedTags(child, getValue);
    if (substitutedChild === child) continue;
    copy ??= (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
    copy[key] = substitutedChild;
  }
  return (copy ?? value) as T;
}
