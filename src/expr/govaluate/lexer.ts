import { parseLargeInteger } from '../../api/json/large-integers.ts';
import { chargeSteps } from '../budget.ts';
import { SECOND_NS } from '../duration.ts';
import { ExpressionError } from '../errors.ts';
import { decodeUtf8, encodeUtf8 } from '../go/bytes.ts';
import { floorDivide } from '../go/calendar.ts';
import { formatValue } from '../go/format.ts';
import { parseGoFloat } from '../go/numbers.ts';
import { RFC3339 } from '../go/time-format.ts';
import { parseTime } from '../go/time-parse.ts';

// The names are those in govaluate's messages. A `VARIABLE` is a bare word, which Argo treats as a string.
const VALUE_KINDS = ['NUMERIC', 'BOOLEAN', 'STRING', 'VARIABLE', 'TIME', 'ACCESSOR'] as const;
const INFIX_KINDS = ['MODIFIER', 'COMPARATOR', 'LOGICALOP', 'TERNARY', 'SEPARATOR'] as const;

type TokenKind = (typeof VALUE_KINDS | typeof INFIX_KINDS)[number] | 'PREFIX' | 'CLAUSE' | 'CLAUSE_CLOSE';

export interface Token {
  kind: TokenKind;
  /** Strings are Go strings (see go/bytes.ts). */
  value: string | number | bigint | boolean;
}

const OPERATORS: [TokenKind, string[]][] = [
  ['MODIFIER', ['+', '-', '*', '/', '%', '**', '&', '|', '^', '<<', '>>']],
  ['LOGICALOP', ['&&', '||']],
  ['COMPARATOR', ['==', '!=', '>', '>=', '<', '<=', '=~', '!~']],
  ['TERNARY', ['?', ':', '??']],
];
const PUNCTUATION: Record<string, TokenKind> = { ',': 'SEPARATOR', '(': 'CLAUSE', ')': 'CLAUSE_CLOSE' };

export const INFIXES = new Set<TokenKind>(INFIX_KINDS);
const OPERAND_STARTS = new Set<TokenKind>([...VALUE_KINDS, 'PREFIX', 'CLAUSE']);
const OPERAND_ENDS = new Set<TokenKind | undefined>([...VALUE_KINDS, 'CLAUSE_CLOSE']);
/** Pairs that govaluate rejects although an operand and an operator alternate. */
const INVALID_PAIRS = new Set(['TIME TERNARY', 'MODIFIER TIME', 'PREFIX STRING', 'PREFIX TIME', 'PREFIX PREFIX']);

const TIME_LAYOUTS = [
  'Mon Jan _2 15:04:05 2006',
  'Mon Jan _2 15:04:05 MST 2006',
  'Mon Jan 02 15:04:05 -0700 2006',
  '3:04PM',
  RFC3339,
  '2006-01-02',
  '2006-01-02 15:04',
  '2006-01-02 15:04:05',
  '2006-01-02 15:04:05-07:00',
  '2006-01-02T15Z0700',
  '2006-01-02T15:04Z0700',
  '2006-01-02T15:04:05Z0700',
];
const TIME_PREFIX = /^(?:\d{4}-\d\d-\d\d|\d\d?:\d\d[AP]M$|[a-z]{3} +[a-z]{3} +\d)/i;

function throwSyntaxError(cause: string): never {
  throw new ExpressionError(cause);
}

export function tokenizeCondition(text: string): Token[] {
  const tokens: Token[] = [];
  let offset = 0;

  /** Reads the characters that match `pattern`, and any character that a backslash escapes. */
  function readEscaped(pattern: RegExp): string {
    let content = '';
    while (offset < text.length) {
      chargeSteps(1);
      pattern.lastIndex = offset;
      const part = text[offset] === '\\' ? text[++offset] : (pattern.exec(text)?.[0] ?? '');
      if (part === undefined) throwSyntaxError('Unexpected end of expression');
      if (!part) break;
      content += part;
      offset += part.length;
    }
    return content;
  }
  function readEnclosed(pattern: RegExp, errorMessage: string): string {
    offset++;
    const content = readEscaped(pattern);
    return offset++ < text.length ? encodeUtf8(content) : throwSyntaxError(errorMessage);
  }
  function readToken(char: string): Token {
    const punctuation = PUNCTUATION[char];
    if (punctuation) return { kind: punctuation, value: text.charAt(offset++) };
    if (char === '[') return { kind: 'VARIABLE', value: readEnclosed(/[^\]\\]+/y, 'Unclosed parameter bracket') };
    if (char === '"' || char === "'") return toQuotedToken(readEnclosed(/[^'"\\]+/y, 'Unclosed string literal'));
    if (text.startsWith('0x', offset) && offset + 2 < text.length) {
      offset += 2;
      return toHexToken(readEscaped(/[\da-f]+/iy));
    }
    if (/[\p{Nd}.]/u.test(char)) return toNumberToken(readEscaped(/[\p{Nd}.]+/uy));
    if (/\p{L}/u.test(char)) return toWordToken(readEscaped(/[\p{L}\p{Nd}_.]+/uy));
    return toOperatorToken(readEscaped(/[^\p{L}\p{Nd}\p{White_Space}()[\]'"\\]+/uy), tokens.at(-1));
  }

  while (offset < text.length) {
    const char = String.fromCodePoint(text.codePointAt(offset) ?? 0);
    const isBlank = /\p{White_Space}/u.test(char);
    chargeSteps(isBlank ? 1 : 20);
    if (isBlank) offset++;
    else tokens.push(readToken(char));
  }
  checkTokenOrder(tokens);
  return tokens;
}

function toHexToken(digits: string): Token {
  if (!/^0*[\da-f]{1,16}$/i.test(digits)) throwSyntaxError(`Unable to parse hex value '${digits}' to uint64\n`);
  return { kind: 'NUMERIC', value: parseLargeInteger(String(BigInt(`0x${digits}`))) ?? Number(`0x${digits}`) };
}

function toNumberToken(digits: string): Token {
  const value = parseLargeInteger(digits) ?? parseGoFloat(digits);
  return {
    kind: 'NUMERIC',
    value: value ?? throwSyntaxError(`Unable to parse numeric value '${digits}' to float64\n`),
  };
}

function toQuotedToken(content: string): Token {
  for (const layout of TIME_PREFIX.test(content) ? TIME_LAYOUTS : []) {
    const instant = parseTime(layout, content);
    if (instant) return { kind: 'TIME', value: Number(floorDivide(instant.unixNs, SECOND_NS)) };
  }
  return { kind: 'STRING', value: content };
}

function toWordToken(word: string): Token {
  if (word === 'true' || word === 'false') return { kind: 'BOOLEAN', value: word === 'true' };
  if (word === 'in' || word === 'IN') return { kind: 'COMPARATOR', value: 'in' };
  if (word.endsWith('.')) throwSyntaxError(`Hanging accessor on token '${word}'`);
  const [, ...fields] = word.split('.');
  const unexportedField = fields.find((field: string): boolean => /^\p{Ll}/u.test(field));
  if (unexportedField) throwSyntaxError(`Unable to access unexported field '${unexportedField}' in token '${word}'`);
  return { kind: fields.length > 0 ? 'ACCESSOR' : 'VARIABLE', value: encodeUtf8(word) };
}

function toOperatorToken(symbol: string, previousToken: Token | undefined): Token {
  if (['-', '!', '~'].includes(symbol) && canFollow(previousToken, 'PREFIX')) return { kind: 'PREFIX', value: symbol };
  const [kind] = OPERATORS.find(([, symbols]: [TokenKind, string[]]): boolean => symbols.includes(symbol)) ?? [];
  return { kind: kind ?? throwSyntaxError(`Invalid token: '${symbol}'`), value: symbol };
}

function canFollow(previousToken: Token | undefined, kind: TokenKind): boolean {
  if (INVALID_PAIRS.has(`${previousToken?.kind} ${kind}`)) return false;
  if (previousToken?.kind === 'CLAUSE' && kind === 'CLAUSE_CLOSE') return true;
  return OPERAND_ENDS.has(previousToken?.kind)
    ? INFIXES.has(kind) || kind === 'CLAUSE_CLOSE'
    : OPERAND_STARTS.has(kind);
}

function describeToken(token: Token | undefined): string {
  if (!token) return 'UNKNOWN [<nil>]';
  const value = token.kind.startsWith('CLAUSE') ? String(token.value).charCodeAt(0) : token.value;
  return `${token.kind} [${decodeUtf8(formatValue(value))}]`;
}

function checkTokenOrder(tokens: Token[]): void {
  const countTokens = (kind: TokenKind): number => tokens.filter((token: Token): boolean => token.kind === kind).length;
  if (countTokens('CLAUSE') !== countTokens('CLAUSE_CLOSE')) throwSyntaxError('Unbalanced parenthesis');
  tokens.forEach((token: Token, index: number): void => {
    const previousToken = tokens[index - 1];
    if (canFollow(previousToken, token.kind)) return;
    if (previousToken?.kind === 'VARIABLE' && token.kind === 'CLAUSE')
      throwSyntaxError(`Undefined function ${decodeUtf8(String(previousToken.value))}`);
    throwSyntaxError(`Cannot transition token types from ${describeToken(previousToken)} to ${describeToken(token)}`);
  });
  if (!OPERAND_ENDS.has(tokens.at(-1)?.kind)) throwSyntaxError('Unexpected end of expression');
}
