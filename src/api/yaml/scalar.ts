import { parseLargeInteger } from '../json/large-integers.ts';

// Kubernetes and Argo resolve unquoted scalars by go-yaml's rules, which mix YAML 1.1 and 1.2.

const KEYWORDS = new Map<string, boolean | null>([
  ...'y Y yes Yes YES true True TRUE on On ON'.split(' ').map((word) => [word, true] as const),
  ...'n N no No NO false False FALSE off Off OFF'.split(' ').map((word) => [word, false] as const),
  ...['', '~', 'null', 'Null', 'NULL'].map((word) => [word, null] as const),
]);

const PREFIXED_INTEGER = /^([+-]?)0(x[\da-f]+|o[0-7]+|b[01]+|[0-7]+)$/i;
const DECIMAL_PATTERN = /^[+-]?(\.\d+|\d+(\.\d*)?)(e[+-]?\d+)?$/i;

export function resolvePlainScalar(text: string): string | number | bigint | boolean | null {
  const keywordValue = KEYWORDS.get(text);
  if (keywordValue !== undefined) return keywordValue;
  if (!/^[\d.+-]/.test(text)) return text;
  const digits = text.startsWith('.') ? text : text.replaceAll('_', '');
  const [, sign, body] = PREFIXED_INTEGER.exec(digits) ?? [];
  if (body) {
    const literal = /^\d/.test(body) ? `0o${body}` : `0${body}`;
    const magnitude = Number(literal);
    if (magnitude <= 2 ** 64)
      return parseLargeInteger(`${sign}${BigInt(literal)}`) ?? (sign === '-' ? 0 - magnitude : magnitude);
  }
  return DECIMAL_PATTERN.test(digits) && Number.isFinite(Number(digits))
    ? (parseLargeInteger(digits) ?? Number(digits))
    : text;
}
