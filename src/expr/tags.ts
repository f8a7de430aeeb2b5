import { memoizeByText } from './memoize.ts';

interface Tag {
  /** The whole tag as written. */
  source: string;
  /** The segments of the tag's content, if it contains nested tags. */
  inner?: readonly Segment[];
  /** The text ended before the closing braces, so the tag cannot be rendered. */
  unclosed?: true;
}

export type Segment =
  | { kind: 'text'; text: string }
  | ({ kind: 'variable'; name: string } & Tag)
  | ({ kind: 'expression'; code: string } & Tag);

const RESERVED_ROOT = /^(?:workflow|inputs|outputs|steps|tasks|item|pod)\./;
const CONTEXTUAL_NAME = /^(?:item|retries|node\.name|lastRetry\.(?:exitCode|status|duration|message))$/;
const NESTED_VARIABLE = /(?:workflow|inputs|outputs|steps|tasks|item|pod|lastRetry)\.|(?:item|retries|node\.name)\}\}/y;
const MAX_TAG_DEPTH = 32;

/** Returns true if `name` is an Argo variable, rather than a tag of another template language. */
export function isArgoVariable(name: string): boolean {
  return isRequiredVariable(name) || CONTEXTUAL_NAME.test(name);
}

/** Returns true if an unresolved `name` is an error. Argo leaves other tags, even `{{item}}`, unchanged. */
export function isRequiredVariable(name: string): boolean {
  return RESERVED_ROOT.test(name);
}

/** Only spaces pad a name: Argo reads tags in JSON text, where tabs and line breaks are escapes. */
export function trimVariableName(content: string): string {
  let start = 0;
  let end = content.length;
  while (content[start] === ' ') start++;
  while (end > start && content[end - 1] === ' ') end--;
  return content.slice(start, end);
}

const parseTagsCached = memoizeByText(splitText);

/** Splits `text` into tags and literal text. It never throws. */
export function parseTags(text: string): readonly Segment[] {
  if (text.includes('{{')) return parseTagsCached(text);
  return text ? [{ kind: 'text', text }] : [];
}

function splitText(text: string): readonly Segment[] {
  const segments: Segment[] = [];
  let offset = 0;
  for (let start = text.indexOf('{{'); start >= 0; start = text.indexOf('{{', offset)) {
    appendText(segments, text.slice(offset, start));
    offset = readTag(text, start, segments, 1);
  }
  appendText(segments, text.slice(offset));
  return segments;
}

function appendText(segments: Segment[], text: string): void {
  const lastSegment = segments.at(-1);
  if (lastSegment?.kind === 'text') lastSegment.text += text;
  else if (text) segments.push({ kind: 'text', text });
}

/** Appends the tag that opens at `start`, and returns its end offset. */
function readTag(text: string, start: number, segments: Segment[], depth: number): number {
  const isExpression = text[start + 2] === '=';
  const contentStart = start + (isExpression ? 3 : 2);
  const inner: Segment[] = [];
  const braces = /\{\{|\}\}/g;
  let offset = contentStart;
  braces.lastIndex = offset;
  let match = braces.exec(text);
  for (; match?.[0] === '{{'; match = braces.exec(text)) {
    if (depth === MAX_TAG_DEPTH || match.index === start + 2 || !isNestedTagStart(text, match.index)) continue;
    appendText(inner, text.slice(offset, match.index));
    offset = readTag(text, match.index, inner, depth + 1);
    braces.lastIndex = offset;
  }
  const hasInner = offset > contentStart;
  const contentEnd = match ? match.index : text.length;
  const end = match ? contentEnd + 2 : contentEnd;
  appendText(inner, text.slice(offset, contentEnd));

  const content = text.slice(contentStart, contentEnd);
  const name = trimVariableName(content);
  const tag: Tag = { source: text.slice(start, end), ...(hasInner && { inner }), ...(!match && { unclosed: true }) };
  if (isExpression) segments.push({ kind: 'expression', code: content, ...tag });
  else if (isRequiredVariable(name) || (match && !hasInner)) segments.push({ kind: 'variable', name, ...tag });
  else appendForeignTag(segments, inner, text.slice(contentEnd, end));
  return end;
}

/** The braces of another language's tag are text, so a value substituted inside them cannot form an Argo tag. */
function appendForeignTag(segments: Segment[], inner: readonly Segment[], closingBraces: string): void {
  appendText(segments, '{{');
  for (const segment of inner) {
    if (segment.kind === 'text') appendText(segments, segment.text);
    else segments.push(segment);
  }
  appendText(segments, closingBraces);
}

function isNestedTagStart(text: string, start: number): boolean {
  NESTED_VARIABLE.lastIndex = start + 2;
  return text[start + 2] === '=' || NESTED_VARIABLE.test(text);
}
