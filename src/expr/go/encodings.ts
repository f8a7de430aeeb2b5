import { type BytesCoder, base32, base64 } from '@scure/base';
import { chargeSteps } from '../budget.ts';
import { throwError, toByteArray, toByteString } from './bytes.ts';

export interface Encoding {
  encode(bytes: string): string;
  decode(text: string): string;
  /** Returns Go's error message for `text` that cannot be decoded. */
  describeError(text: string): string;
}

function createEncoding(name: string, coder: BytesCoder, alphabet: string): Encoding {
  const digitBits = Math.log2(alphabet.length);

  /** Go ignores the bits of the last digit that belong to no byte, which the library rejects. */
  function clearPaddingBits(text: string): string {
    const length = text.indexOf('=');
    const lastDigit = alphabet.indexOf(text[length - 1] ?? '=');
    if (lastDigit < 0) return text;
    const paddingBits = (length * digitBits) % 8;
    return text.slice(0, length - 1) + alphabet[(lastDigit >> paddingBits) << paddingBits] + text.slice(length);
  }

  function describeError(text: string): string {
    return `illegal ${name} data at input byte ${findInvalidOffset(text, alphabet)}`;
  }

  return {
    describeError,
    encode(bytes: string): string {
      chargeSteps(bytes.length * 2);
      return coder.encode(toByteArray(bytes));
    },
    decode(text: string): string {
      chargeSteps(text.length * 2);
      const digits = text.replace(/[\r\n]/g, '');
      try {
        return toByteString(coder.decode(clearPaddingBits(digits)));
      } catch {
        return throwError(describeError(text));
      }
    },
  };
}

function findInvalidOffset(text: string, alphabet: string): number {
  const groupDigits = alphabet.length === 64 ? 4 : 8;
  const invalidIndex = text.split('').findIndex((digit: string): boolean => !`${alphabet}\r\n`.includes(digit));
  if (invalidIndex < 0) return text.length - (text.length % groupDigits);
  const paddingEnd = invalidIndex - (invalidIndex % groupDigits) + groupDigits;
  const isValidPadding = invalidIndex % groupDigits >= 2 && /^=+$/.test(text.slice(invalidIndex, paddingEnd));
  return isValidPadding ? Math.min(paddingEnd, text.length) : invalidIndex;
}

const UPPER_CASE = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';

export const BASE64 = createEncoding('base64', base64, `${UPPER_CASE}${UPPER_CASE.toLowerCase()}0123456789+/`);
export const BASE32 = createEncoding('base32', base32, `${UPPER_CASE}234567`);
