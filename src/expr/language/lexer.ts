import { ExpressionError } from '../errors.ts';
import { encodeCodePoint, encodeUtf8 } from '../go/bytes.ts';

export interface Token {
  kind: 'name' | 'number' | 'string' | 'bytes' | 'symbol' | 'pointer' | 'end';
  /** A Go string, unescaped. */
  value: string;
  offset: number;
}

const KEYWORDS = new Set('not in or and matches contains startsWith endsWith let if else'.split(' '));
const WHITESPACE = /\p{White_Space}+|\/\/[^\n]*|\/\*[\s\S]*?\*\//uy;
const NUMBER =
  /(?:0[xX][\da-fA-F_]*|0[oO][0-7_]*|0[bB][01_]*|\d[\d_]*|(?=\.\d))(?:\.(?!\.)[\d_]*)?(?:[eE][-+]?[\d_]*)?/y;
const WORD = /[\p{L}\p{Nd}_$]+/uy;
const SYMBOL = /\?[.?]?|\|\|?|::?|\.\.?|[&!=*<>][&=*]?|[()[\]{},;%+\-^/]/y;
const QUOTE = /[bB]?['"]|`/y;
const ESCAPE =
  /\\(?:x([\da-fA-F]{2})|([0-3][0-7]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]{1,6})\}|U([\da-fA-F]{8})|([\s\S]))/g;
const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', '\\': '\\' };
const MAX_TOKENS = 40_000;

export function createSyntaxError(code: string, offset: number, cause: string): ExpressionError {
  const lines = code.slice(0, offset).split('\n');
  return new ExpressionError(`${cause} (${lines.length}:${(lines.at(-1)?.length ?? 0) + 1})`);
}

export function tokenizeExpression(code: string): Token[] {
  const tokens: Token[] = [];
  let cursor = 0;

  function readMatch(pattern: RegExp): string {
    pattern.lastIndex = cursor;
    const text = pattern.exec(code)?.[0] ?? '';
    cursor += text.length;
    return text;
  }
  function throwSyntaxError(cause: string): never {
    throw createSyntaxError(code, cursor, cause);
  }
  function readRawString(): string {
    let end = code.indexOf('`', cursor);
    while (end >= 0 && code[end + 1] === '`') end = code.indexOf('`', end + 2);
    if (end < 0) throwSyntaxError('literal not terminated');
    const body = code.slice(cursor, end);
    cursor = end + 1;
    return encodeUtf8(body.replaceAll('``', '`'));
  }
  function readQuotedString(quote: string, isBytes: boolean): string {
    const start = cursor;
    for (; code[cursor] !== quote; cursor += code[cursor] === '\\' ? 2 : 1) {
      if (cursor >= code.length || code[cursor] === '\n') throwSyntaxError('literal not terminated');
    }
    const body = encodeUtf8(code.slice(start, cursor++)).replaceAll('\r', '\n');
    return body.replace(ESCAPE, (_: string, hex?: string, octal?: string, ...rest: (string | undefined)[]): string => {
      const [hex4, bracedHex, hex8, letter] = rest;
      if (letter) return letter === quote ? quote : (ESCAPES[letter] ?? throwSyntaxError('invalid char escape'));
      const codePoint = octal ? Number.parseInt(octal, 8) : Number.parseInt(hex ?? hex4 ?? bracedHex ?? hex8 ?? '', 16);
      if (codePoint > 0x10ffff || (isBytes && !hex && !octal)) throwSyntaxError('unable to unescape string');
      return isBytes ? String.fromCharCode(codePoint) : encodeCodePoint(codePoint);
    });
  }
  function readToken(): [Token['kind'], string] {
    const quote = readMatch(QUOTE);
    if (quote === '`') return ['string', readRawString()];
    if (quote) return [quote.length > 1 ? 'bytes' : 'string', readQuotedString(quote.slice(-1), quote.length > 1)];
    const number = readMatch(NUMBER);
    if (number) return readMatch(WORD) ? throwSyntaxError('bad number syntax') : ['number', number];
    const word = readMatch(WORD);
    if (word) return [KEYWORDS.has(word) ? 'symbol' : 'name', encodeUtf8(word)];
    if (readMatch(/#/y)) return ['pointer', encodeUtf8(readMatch(WORD))];
    if (code.startsWith('/*', cursor)) throwSyntaxError('unclosed comment');
    const symbol = readMatch(SYMBOL);
    return ['symbol', symbol || throwSyntaxError(`unrecognized character: ${JSON.stringify(readMatch(/./suy))}`)];
  }

  while (cursor < code.length) {
    if (readMatch(WHITESPACE)) continue;
    if (tokens.length === MAX_TOKENS) throwSyntaxError(`expression has more than ${MAX_TOKENS} tokens`);
    const offset = cursor;
    const [kind, value] = readToken();
    tokens.push({ kind, value, offset });
  }
  return tokens;
}
