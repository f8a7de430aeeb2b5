// A Go string is any sequence of bytes. Inside the evaluator it is a JavaScript string with one character for each
// byte, so that lengths, offsets, slices and order are Go's. `encodeUtf8` and `decodeUtf8` convert from and to text.
import { chargeSteps } from '../budget.ts';
import { ExpressionError } from '../errors.ts';

const MULTIBYTE_RUNE =
  '[\\xc2-\\xdf][\\x80-\\xbf]|(?:\\xe0[\\xa0-\\xbf]|[\\xe1-\\xec\\xee\\xef][\\x80-\\xbf]|\\xed[\\x80-\\x9f])[\\x80-\\xbf]|' +
  '(?:\\xf0[\\x90-\\xbf]|[\\xf1-\\xf3][\\x80-\\xbf]|\\xf4[\\x80-\\x8f])[\\x80-\\xbf]{2}';
const RUNE = new RegExp(`${MULTIBYTE_RUNE}|[^]`, 'g');
const NON_ASCII_RUNE = new RegExp(`${MULTIBYTE_RUNE}|[\\x80-\\xff]`, 'g');
const CHUNK_BYTES = 8192;

export function isAscii(text: string): boolean {
  return !/[\x80-\uffff]/.test(text);
}

export function toByteArray(bytes: string): Uint8Array {
  const array = new Uint8Array(bytes.length);
  for (let index = 0; index < bytes.length; index++) array[index] = bytes.charCodeAt(index);
  return array;
}

export function toByteString(array: Uint8Array): string {
  let bytes = '';
  for (let start = 0; start < array.length; start += CHUNK_BYTES) {
    bytes += Reflect.apply(String.fromCharCode, undefined, array.subarray(start, start + CHUNK_BYTES));
  }
  return bytes;
}

export function encodeUtf8(text: string): string {
  if (isAscii(text)) return text;
  chargeSteps(40 + (text.length >> 1));
  return toByteString(new TextEncoder().encode(text));
}

/** Go replaces each invalid byte with U+FFFD, whereas TextDecoder replaces a whole invalid sequence. */
export function decodeUtf8(bytes: string): string {
  return replaceNonAscii(bytes, (rune: string): string => String.fromCodePoint(getCodePoint(rune)));
}

/** Replaces each multibyte rune and each invalid byte. */
export function replaceNonAscii(bytes: string, replaceRune: (rune: string) => string): string {
  return bytes.replace(NON_ASCII_RUNE, (rune: string): string => {
    chargeSteps(2);
    return replaceRune(rune);
  });
}

export function getCodePoint(rune: string): number {
  const firstByte = rune.charCodeAt(0);
  if (rune.length === 1) return firstByte < 0x80 ? firstByte : 0xfffd;
  let codePoint = firstByte & (0x7f >> rune.length);
  for (let index = 1; index < rune.length; index++) codePoint = (codePoint << 6) | (rune.charCodeAt(index) & 0x3f);
  return codePoint;
}

export function encodeCodePoint(codePoint: number): string {
  return encodeUtf8(String.fromCodePoint(codePoint >= 0 && codePoint <= 0x10ffff ? codePoint : 0xfffd));
}

/** Returns the bytes of each rune. An invalid byte counts as one rune. */
export function splitRunes(bytes: string): string[] {
  chargeSteps(bytes.length);
  return bytes.match(RUNE) ?? [];
}

export function countRunes(bytes: string): number {
  return replaceNonAscii(bytes, (): string => '.').length;
}

/** Throws an ExpressionError whose message may quote Go strings. */
export function throwError(message: string): never {
  throw new ExpressionError(decodeUtf8(truncateText(message)));
}

const MAX_QUOTED_CHARACTERS = 2000;

/** Limits the size of a message, which is stored in a node's status. */
export function truncateText(text: string): string {
  return text.length > MAX_QUOTED_CHARACTERS ? `${text.slice(0, MAX_QUOTED_CHARACTERS)}...` : text;
}
