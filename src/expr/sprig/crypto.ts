import { cbc } from '@noble/ciphers/aes.js';
import { sha1 } from '@noble/hashes/legacy.js';
import { sha256, sha512 } from '@noble/hashes/sha2.js';
import { bytesToHex } from '@noble/hashes/utils.js';
import { hashSync } from 'bcrypt-ts/browser';
import { chargeSteps } from '../budget.ts';
import type { EvaluationContext } from '../context.ts';
import { decodeUtf8, throwError, toByteArray, toByteString } from '../go/bytes.ts';
import { BASE64 } from '../go/encodings.ts';
import { defineFunc, type FunctionTable, type Implementation } from '../go/functions.ts';
import { CONTEXT, STRING } from '../go/parameters.ts';
import { generateBytes } from './random.ts';

const ADLER_MODULUS = 65_521;
const AES_BLOCK_BYTES = 16;
const AES_KEY_BYTES = 32;
const BCRYPT_STEPS = 3_000_000;
const BCRYPT_MAX_PASSWORD_BYTES = 72;

function defineChecksum(computeDigest: (bytes: Uint8Array) => string): Implementation {
  return defineFunc([STRING], (subject: string): string => {
    chargeSteps(200 + subject.length);
    return computeDigest(toByteArray(subject));
  });
}

function computeAdler32(bytes: Uint8Array): string {
  let [low, high] = [1, 0];
  for (const byte of bytes) {
    low = (low + byte) % ADLER_MODULUS;
    high = (high + low) % ADLER_MODULUS;
  }
  return String(high * 2 ** 16 + low);
}

function hashBcrypt(context: EvaluationContext, password: string): string {
  if (password.length > BCRYPT_MAX_PASSWORD_BYTES) {
    return `failed to encrypt string with bcrypt: bcrypt: password length exceeds ${BCRYPT_MAX_PASSWORD_BYTES} bytes`;
  }
  chargeSteps(BCRYPT_STEPS);
  // bcrypt's alphabet is base64's with `.` for `+`. Its order differs, which does not matter for a random salt.
  const salt = BASE64.encode(toByteString(generateBytes(context, 18))).replaceAll('+', '.');
  return hashSync(decodeUtf8(password), `$2a$10$${salt.slice(0, 22)}`);
}

/** Sprig uses the password itself as the key, truncated or padded with zeros. */
function createCipher(password: string, iv: Uint8Array, lengthBytes: number): ReturnType<typeof cbc> {
  chargeSteps(1000 + lengthBytes);
  return cbc(toByteArray(password.slice(0, AES_KEY_BYTES).padEnd(AES_KEY_BYTES, '\0')), iv);
}

function encryptAes(context: EvaluationContext, password: string, plaintext: string): string {
  if (plaintext === '') return '';
  const iv = generateBytes(context, AES_BLOCK_BYTES);
  const ciphertext = createCipher(password, iv, plaintext.length).encrypt(toByteArray(plaintext));
  return BASE64.encode(toByteString(iv) + toByteString(ciphertext));
}

function decryptAes(password: string, encodedText: string): string {
  if (encodedText === '') return '';
  const bytes = toByteArray(BASE64.decode(encodedText));
  const errorMessage = 'cannot decrypt: the password is incorrect or the ciphertext is corrupt';
  if (bytes.length <= AES_BLOCK_BYTES) throwError(errorMessage);
  const cipher = createCipher(password, bytes.slice(0, AES_BLOCK_BYTES), bytes.length);
  try {
    return toByteString(cipher.decrypt(bytes.slice(AES_BLOCK_BYTES)));
  } catch {
    return throwError(errorMessage);
  }
}

export const CRYPTO_FUNCTIONS: FunctionTable = {
  sha1sum: defineChecksum((bytes: Uint8Array): string => bytesToHex(sha1(bytes))),
  sha256sum: defineChecksum((bytes: Uint8Array): string => bytesToHex(sha256(bytes))),
  sha512sum: defineChecksum((bytes: Uint8Array): string => bytesToHex(sha512(bytes))),
  adler32sum: defineChecksum(computeAdler32),
  bcrypt: defineFunc([CONTEXT, STRING], hashBcrypt),
  htpasswd: defineFunc([STRING, STRING, CONTEXT], (user: string, secret: string, context: EvaluationContext): string =>
    user.includes(':') ? `invalid username: ${user}` : `${user}:${hashBcrypt(context, secret)}`,
  ),
  encryptAES: defineFunc([CONTEXT, STRING, STRING], encryptAes),
  decryptAES: defineFunc([STRING, STRING], decryptAes),
};
