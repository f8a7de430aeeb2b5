// The subset of ASN.1 DER that keys and certificates need. All strings hold bytes.
import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js';
import { chargeSteps } from '../budget.ts';
import { throwError, toByteArray, toByteString } from '../go/bytes.ts';

export const TAG = {
  boolean: 1,
  integer: 2,
  bits: 3,
  octets: 4,
  null: 5,
  identifier: 6,
  utf8: 12,
  utcTime: 23,
  time: 24,
  sequence: 0x30,
  set: 0x31,
  // Add a field's number to one of these to get its tag.
  explicit: 0xa0,
  implicit: 0x80,
};

export function decodeHex(hex: string): string {
  return toByteString(hexToBytes(hex.length % 2 ? `0${hex}` : hex));
}

export function toUnsigned(bytes: string): bigint {
  return BigInt(`0x0${bytesToHex(toByteArray(bytes))}`);
}

export function encodeDer(tag: number, ...contents: string[]): string {
  const content = contents.join('');
  const length = decodeHex(content.length.toString(16));
  const header = content.length < 0x80 ? String.fromCharCode(tag) : String.fromCharCode(tag, 0x80 + length.length);
  return header + length + content;
}

export function encodeSequence(...contents: string[]): string {
  return encodeDer(TAG.sequence, ...contents);
}

export function encodeUint(value: bigint): string {
  return encodeDer(TAG.integer, decodeHex(value.toString(16)).replace(/^(?=[\x80-\xff])/, '\0'));
}

export function encodeBits(bytes: string): string {
  return encodeDer(TAG.bits, '\0', bytes);
}

export function encodeOid(hex: string): string {
  return encodeDer(TAG.identifier, decodeHex(hex));
}

interface Element {
  encoded: string;
  content: string;
}

/** Reads consecutive elements. */
function readElements(bytes: string): Element[] {
  const elements: Element[] = [];
  for (let start = 0; start < bytes.length;) {
    chargeSteps(20);
    const lengthByte = bytes.charCodeAt(start + 1);
    const contentStart = start + 2 + (lengthByte < 0x80 ? 0 : lengthByte - 0x80);
    const end =
      contentStart + (lengthByte < 0x80 ? lengthByte : Number(toUnsigned(bytes.slice(start + 2, contentStart))));
    if (!(end <= bytes.length)) throwError('malformed key or certificate');
    elements.push({ encoded: bytes.slice(start, end), content: bytes.slice(contentStart, end) });
    start = end;
  }
  return elements;
}

/** Each index in `path` selects a child of the previous element. */
export function readElement(bytes: string, ...path: number[]): Element {
  let element = { encoded: bytes, content: bytes };
  for (const index of path)
    element = readElements(element.content)[index] ?? throwError('malformed key or certificate');
  return element;
}
