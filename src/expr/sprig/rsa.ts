import { invert, pow } from '@noble/curves/abstract/modular.js';
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex } from '@noble/hashes/utils.js';
import { chargeSteps } from '../budget.ts';
import type { EvaluationContext } from '../context.ts';
import { throwError, toByteArray } from '../go/bytes.ts';
import { decodeHex, encodeSequence, encodeUint } from './der.ts';
import { generateUnsigned } from './random.ts';

const PUBLIC_EXPONENT = 65_537n;
const PRIME_BYTES = 128;
/** FIPS 186-5, table B.1, requires five rounds on a random candidate of 1,024 bits. */
const MILLER_RABIN_ROUNDS = 5;
const SIEVE_LIMIT = 20_000;
/** A fixed charge for the average search, so that exceeding the budget does not depend on random values. */
const GENERATION_STEPS = 4_000_000;
const SHA256_DIGEST_INFO = '3031300d060960864801650304020105000420';
const MAX_MODULUS_BYTES = 512;

function listOddPrimes(): bigint[] {
  const primes: number[] = [];
  for (let candidate = 3; candidate < SIEVE_LIMIT; candidate += 2) {
    const lastDivisor = primes.find((prime: number): boolean => candidate % prime === 0 || prime * prime > candidate);
    if (lastDivisor === undefined || lastDivisor * lastDivisor > candidate) primes.push(candidate);
  }
  return primes.map(BigInt);
}

/** Candidates are 3 modulo 4, so a Miller-Rabin round is one power. Their top bits ensure a full-length modulus. */
function generatePrime(context: EvaluationContext, smallPrimes: bigint[]): bigint {
  const start = generateUnsigned(context, PRIME_BYTES) | (3n << BigInt(PRIME_BYTES * 8 - 2)) | 3n;
  const generateBase = (): bigint => generateUnsigned(context, PRIME_BYTES - 1) + 2n;
  const bases = Array.from({ length: MILLER_RABIN_ROUNDS }, generateBase);
  for (let candidate = start; ; candidate += 4n) {
    if (candidate % PUBLIC_EXPONENT === 1n || smallPrimes.some((prime: bigint): boolean => candidate % prime === 0n))
      continue;
    if (bases.every((base: bigint): boolean => [1n, candidate - 1n].includes(pow(base, candidate >> 1n, candidate))))
      return candidate;
  }
}

/** Returns a 2,048-bit key in PKCS #1 format. */
export function generateRsaKey(context: EvaluationContext): string {
  chargeSteps(GENERATION_STEPS);
  const smallPrimes = listOddPrimes();
  const [primeP, primeQ] = [generatePrime(context, smallPrimes), generatePrime(context, smallPrimes)];
  const exponent = invert(PUBLIC_EXPONENT, (primeP - 1n) * (primeQ - 1n));
  const crtValues = [exponent % (primeP - 1n), exponent % (primeQ - 1n), invert(primeQ, primeP)];
  const fields = [0n, primeP * primeQ, PUBLIC_EXPONENT, exponent, primeP, primeQ, ...crtValues];
  return encodeSequence(...fields.map(encodeUint));
}

/** RSASSA-PKCS1-v1_5 with SHA-256. */
export function signRsa(message: string, modulus: bigint, exponent: bigint): string {
  const lengthBytes = Math.ceil(modulus.toString(16).length / 2);
  if (lengthBytes < PRIME_BYTES || lengthBytes > MAX_MODULUS_BYTES || exponent >= modulus)
    throwError('an RSA key must have 1024 to 4096 bits');
  chargeSteps(lengthBytes ** 3 / 40);
  const digest = `00${SHA256_DIGEST_INFO}${bytesToHex(sha256(toByteArray(message)))}`;
  const paddedDigest = BigInt(`0x0001${digest.padStart(lengthBytes * 2 - 4, 'f')}`);
  return decodeHex(pow(paddedDigest, exponent, modulus).toString(16)).padStart(lengthBytes, '\0');
}
