import { ed25519 } from '@noble/curves/ed25519.js';
import { p256, p384, p521 } from '@noble/curves/nist.js';
import { chargeSteps } from '../budget.ts';
import type { EvaluationContext } from '../context.ts';
import { throwError, toByteArray, toByteString } from '../go/bytes.ts';
import { encodeBits, encodeDer, encodeOid, encodeSequence, encodeUint, readElement, TAG, toUnsigned } from './der.ts';
import { parsePem, toPem } from './pem.ts';
import { generateBytes } from './random.ts';
import { signRsa } from './rsa.ts';

/** Algorithms are DER's AlgorithmIdentifier, and all strings hold bytes. */
export interface PrivateKey {
  pem: string;
  publicKey: string;
  keyAlgorithm: string;
  signatureAlgorithm: string;
  sign(message: string): string;
}

const RSA = encodeSequence(encodeOid('2a864886f70d010101'), encodeDer(TAG.null));
const RSA_WITH_SHA256 = encodeSequence(encodeOid('2a864886f70d01010b'), encodeDer(TAG.null));
const ED25519 = encodeSequence(encodeOid('2b6570'));
const EC_PUBLIC_KEY = encodeOid('2a8648ce3d0201');
const P256 = { ecdsa: p256, name: encodeOid('2a8648ce3d030107'), signatureAlgorithm: '2a8648ce3d040302' };
const CURVES = [
  P256,
  { ecdsa: p384, name: encodeOid('2b81040022'), signatureAlgorithm: '2a8648ce3d040303' },
  { ecdsa: p521, name: encodeOid('2b81040023'), signatureAlgorithm: '2a8648ce3d040304' },
];
const CURVE_STEPS = 500_000;
const ED25519_SECRET_BYTES = 32;

export function loadRsaKey(pkcs1: string): PrivateKey {
  const [modulus, publicExponent] = [readElement(pkcs1, 0, 1), readElement(pkcs1, 0, 2)];
  const exponent = toUnsigned(readElement(pkcs1, 0, 3).content);
  return {
    pem: toPem('RSA PRIVATE KEY', pkcs1),
    publicKey: encodeSequence(modulus.encoded, publicExponent.encoded),
    keyAlgorithm: RSA,
    signatureAlgorithm: RSA_WITH_SHA256,
    sign: (message: string): string => signRsa(message, toUnsigned(modulus.content), exponent),
  };
}

function loadEcdsaKey(curveName: string, secret: string): PrivateKey {
  chargeSteps(CURVE_STEPS);
  const curve =
    CURVES.find(({ name }: typeof P256): boolean => name === curveName) ?? throwError('unsupported elliptic curve');
  const [ecdsa, secretKey] = [curve.ecdsa, toByteArray(secret)];
  if (!ecdsa.utils.isValidSecretKey(secretKey)) throwError('malformed EC private key');
  const publicKey = toByteString(ecdsa.getPublicKey(secretKey, false));
  const fields = [encodeDer(TAG.explicit, curveName), encodeDer(TAG.explicit + 1, encodeBits(publicKey))];
  return {
    pem: toPem('EC PRIVATE KEY', encodeSequence(encodeUint(1n), encodeDer(TAG.octets, secret), ...fields)),
    publicKey,
    keyAlgorithm: encodeSequence(EC_PUBLIC_KEY, curveName),
    signatureAlgorithm: encodeSequence(encodeOid(curve.signatureAlgorithm)),
    sign: (message: string): string => toByteString(ecdsa.sign(toByteArray(message), secretKey, { format: 'der' })),
  };
}

function loadEd25519Key(secret: string): PrivateKey {
  chargeSteps(CURVE_STEPS);
  if (secret.length !== ED25519_SECRET_BYTES) throwError('malformed Ed25519 private key');
  const innerKey = encodeDer(TAG.octets, secret);
  return {
    pem: toPem('PRIVATE KEY', encodeSequence(encodeUint(0n), ED25519, encodeDer(TAG.octets, innerKey))),
    publicKey: toByteString(ed25519.getPublicKey(toByteArray(secret))),
    keyAlgorithm: ED25519,
    signatureAlgorithm: ED25519,
    sign: (message: string): string => toByteString(ed25519.sign(toByteArray(message), toByteArray(secret))),
  };
}

/** Reads PKCS #1, SEC 1 and PKCS #8. */
export function parsePrivateKey(pem: string): PrivateKey {
  const { label, bytes } = parsePem(pem);
  if (label === 'RSA PRIVATE KEY') return loadRsaKey(bytes);
  if (label === 'EC PRIVATE KEY')
    return loadEcdsaKey(readElement(bytes, 0, 2).content, readElement(bytes, 0, 1).content);
  if (label !== 'PRIVATE KEY') throwError(`cannot use a PEM block of type ${label} as a private key`);
  const [algorithm, innerKey] = [readElement(bytes, 0, 1).encoded, readElement(bytes, 0, 2).content];
  if (algorithm === RSA) return loadRsaKey(innerKey);
  if (algorithm === ED25519) return loadEd25519Key(readElement(innerKey, 0).content);
  return loadEcdsaKey(readElement(algorithm, 0, 1).encoded, readElement(innerKey, 0, 1).content);
}

export function generatePrivateKey(context: EvaluationContext, type: string): string {
  if (type === 'ed25519') return loadEd25519Key(toByteString(generateBytes(context, ED25519_SECRET_BYTES))).pem;
  if (type === 'ecdsa')
    return loadEcdsaKey(P256.name, toByteString(p256.utils.randomSecretKey(generateBytes(context, 48)))).pem;
  if (!['', 'rsa', 'dsa'].includes(type)) return `Unknown type ${type}`;
  const hint = "use 'ecdsa' or 'ed25519'";
  return throwError(`sprig.genPrivateKey('${type}') is not available: it exceeds the evaluation budget; ${hint}`);
}
