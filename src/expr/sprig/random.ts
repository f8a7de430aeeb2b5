import { bytesToHex } from '@noble/hashes/utils.js';
import { chargeSteps } from '../budget.ts';
import type { EvaluationContext } from '../context.ts';
import { splitRunes, throwError, toByteString } from '../go/bytes.ts';
import { BASE64 } from '../go/encodings.ts';
import { defineFunc, type FunctionTable, type Implementation } from '../go/functions.ts';
import { CONTEXT, COUNT, INT, STRING } from '../go/parameters.ts';

const GENERATE_STEPS = 200;
const STEPS_PER_BYTE = 8;

export function generateBytes(context: EvaluationContext, length: number): Uint8Array {
  if (length < 0) throwError(`cannot generate ${length} random bytes`);
  chargeSteps(GENERATE_STEPS + length * STEPS_PER_BYTE);
  return context.getRandomBytes(length);
}

export function generateUnsigned(context: EvaluationContext, lengthBytes: number): bigint {
  return BigInt(`0x${bytesToHex(generateBytes(context, lengthBytes))}`);
}

/** Generating twice as many bits as an `int` has makes the modulo bias negligible. */
function generateInt(context: EvaluationContext, min: bigint, max: bigint): bigint {
  if (max <= min) throwError(`the max of randInt (${max}) must be greater than its min (${min})`);
  return min + (generateUnsigned(context, 16) % (max - min));
}

/** Rejection sampling: bytes that match `excludedPattern` are discarded, so the others are equally likely. */
function defineRandomText(excludedPattern: RegExp): Implementation {
  return defineFunc([CONTEXT, COUNT], (context: EvaluationContext, length: number): string => {
    let text = '';
    while (text.length < length) {
      const bytes = generateBytes(context, Math.max(32, (length - text.length) * 2));
      text += toByteString(bytes.map((byte: number): number => byte & 0x7f)).replace(excludedPattern, '');
    }
    return text.slice(0, length);
  });
}

function shuffleRunes(context: EvaluationContext, subject: string): string {
  type RankedRune = [rank: bigint, rune: string];
  const runes = splitRunes(subject).map((rune: string): RankedRune => [generateUnsigned(context, 8), rune]);
  runes.sort(([left]: RankedRune, [right]: RankedRune): number => Number(left - right));
  return runes.map(([, rune]: RankedRune): string => rune).join('');
}

function generateUuid(context: EvaluationContext): string {
  const hex = bytesToHex(generateBytes(context, 16));
  const variant = '89ab'[Number.parseInt(hex.charAt(16), 16) % 4];
  return hex.replace(/(.{8})(.{4}).(.{3}).(.{3})/, `$1-$2-4$3-${variant}$4-`);
}

export const RANDOM_FUNCTIONS: FunctionTable = {
  randAlphaNum: defineRandomText(/[^a-zA-Z\d]/g),
  randAlpha: defineRandomText(/[^a-zA-Z]/g),
  randNumeric: defineRandomText(/\D/g),
  randAscii: defineRandomText(/[^ -~]/g),
  randBytes: defineFunc([CONTEXT, COUNT], (context: EvaluationContext, length: number): string =>
    BASE64.encode(toByteString(generateBytes(context, length))),
  ),
  randInt: defineFunc([CONTEXT, INT, INT], generateInt),
  shuffle: defineFunc([CONTEXT, STRING], shuffleRunes),
  uuidv4: defineFunc([CONTEXT], generateUuid),
};
