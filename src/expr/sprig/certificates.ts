import { sha1 } from '@noble/hashes/legacy.js';
import { chargeSteps } from '../budget.ts';
import type { EvaluationContext } from '../context.ts';
import { HOUR_NS } from '../duration.ts';
import { throwError, toByteArray, toByteString } from '../go/bytes.ts';
import { toZonedTime } from '../go/calendar.ts';
import { BASE64 } from '../go/encodings.ts';
import { formatValue } from '../go/format.ts';
import { type Call, defineFunc, type FunctionTable } from '../go/functions.ts';
import { CONTEXT, defineExactParameter, defineParameter, INT, mapParameter, STRING } from '../go/parameters.ts';
import { Duration, type Time, toLocalTime } from '../go/time.ts';
import { formatTime } from '../go/time-format.ts';
import { Dict, GoObject, isList, type Value } from '../go/values.ts';
import { decodeHex, encodeBits, encodeDer, encodeOid, encodeSequence, encodeUint, readElement, TAG } from './der.ts';
import { generatePrivateKey, loadRsaKey, type PrivateKey, parsePrivateKey } from './keys.ts';
import { parsePem, toPem } from './pem.ts';
import { generateUnsigned } from './random.ts';
import { generateRsaKey } from './rsa.ts';

/** A certificate and its key, both as PEM. */
class Certificate extends GoObject {
  readonly type = 'sprig.certificate';
  readonly certificate: string;
  readonly key: string;

  constructor(certificate: string, key: string) {
    super();
    this.certificate = certificate;
    this.key = key;
  }

  override toString(): string {
    return `{${this.certificate} ${this.key}}`;
  }

  toJsonValue(): Dict {
    return new Dict(Object.entries({ Cert: this.certificate, Key: this.key }));
  }

  override getMember(name: string): Value | undefined {
    return this.toJsonValue().get(name);
  }
}

interface CertificateRequest {
  context: EvaluationContext;
  commonName: string;
  /** Each is a DER GeneralName. */
  alternativeNames: string[];
  validDays: bigint;
  isAuthority: boolean;
}

const OID = {
  commonName: '550403',
  subjectKey: '551d0e',
  keyUsage: '551d0f',
  alternativeNames: '551d11',
  basicConstraints: '551d13',
  extendedKeyUsage: '551d25',
  serverAuthentication: '2b06010505070301',
  clientAuthentication: '2b06010505070302',
};
/** Bit strings: digital signature and key encipherment, plus certificate signing for a CA. */
const KEY_USAGE = { leaf: '05a0', authority: '02a4' };
const DER_TRUE = encodeDer(TAG.boolean, '\xff');
const DNS_NAME = TAG.implicit + 2;
const IP_ADDRESS = TAG.implicit + 7;
const X509_VERSION_3 = encodeDer(TAG.explicit, encodeUint(2n));

const CERTIFICATE = defineExactParameter<Certificate>('sprig.certificate');
const PRIVATE_KEY = mapParameter(STRING, parsePrivateKey);
const STRINGS = defineParameter('[]string', toStrings, (): string[] => []);

function toStrings(value: Value): string[] | undefined {
  if (!isList(value)) return undefined;
  return value.map((item: Value): string =>
    typeof item === 'string' ? item : throwError(`${formatValue(item)} is not a string`),
  );
}

function parseIpAddress(address: string): string {
  chargeSteps(200);
  const octets = /^(?:(?:0|[1-9]\d{0,2})\.){3}(?:0|[1-9]\d{0,2})$/.test(address) ? address.split('.').map(Number) : [];
  if (octets.length > 0 && octets.every((octet: number): boolean => octet < 256)) return String.fromCharCode(...octets);
  if (!/^[\da-f:.]+$/i.test(address) || !URL.canParse(`http://[${address}]`))
    throwError(`error parsing ip: ${address}`);
  const sections = new URL(`http://[${address}]`).hostname.slice(1, -1).split('::');
  const [head = '', tail = ''] = sections.map((section: string): string =>
    section.replace(/:?(\w+)/g, (_: string, group: string): string => group.padStart(4, '0')),
  );
  return decodeHex(head + tail.padStart(32 - head.length, '0'));
}

const CA_REQUEST = mapParameter(STRING, (commonName: string, call: Call): CertificateRequest => {
  return { context: call.context, commonName, alternativeNames: [], validDays: INT.read(call), isAuthority: true };
});

const LEAF_REQUEST = mapParameter(STRING, (commonName: string, call: Call): CertificateRequest => {
  const addresses = STRINGS.read(call).map((ip: string): string => encodeDer(IP_ADDRESS, parseIpAddress(ip)));
  const dnsNames = STRINGS.read(call).map((name: string): string => encodeDer(DNS_NAME, name));
  const alternativeNames = [...dnsNames, ...addresses];
  return { context: call.context, commonName, alternativeNames, validDays: INT.read(call), isAuthority: false };
});

function encodeTime(time: Time): string {
  if (toZonedTime(time).year < 2050) return encodeDer(TAG.utcTime, `${formatTime(time, '060102150405')}Z`);
  return encodeDer(TAG.time, `${formatTime(time, '20060102150405')}Z`);
}

function encodeExtension(oid: string, value: string, criticalFlag = ''): string {
  return encodeSequence(encodeOid(oid), criticalFlag, encodeDer(TAG.octets, value));
}

function encodeExtensions({ isAuthority, alternativeNames }: CertificateRequest, key: PrivateKey): string {
  const keyUsage = encodeDer(TAG.bits, decodeHex(isAuthority ? KEY_USAGE.authority : KEY_USAGE.leaf));
  const extendedKeyUsage = encodeSequence(encodeOid(OID.serverAuthentication), encodeOid(OID.clientAuthentication));
  const keyId = encodeDer(TAG.octets, toByteString(sha1(toByteArray(key.publicKey))));
  return encodeSequence(
    encodeExtension(OID.keyUsage, keyUsage, DER_TRUE),
    encodeExtension(OID.extendedKeyUsage, extendedKeyUsage),
    encodeExtension(OID.basicConstraints, encodeSequence(isAuthority ? DER_TRUE : ''), DER_TRUE),
    isAuthority ? encodeExtension(OID.subjectKey, keyId) : '',
    alternativeNames.length > 0 ? encodeExtension(OID.alternativeNames, encodeSequence(alternativeNames.join(''))) : '',
  );
}

function readSubject(certificatePem: string): string {
  const { bytes } = parsePem(certificatePem);
  const hasVersion = readElement(bytes, 0, 0, 0).encoded.charCodeAt(0) === TAG.explicit;
  return readElement(bytes, 0, 0, hasVersion ? 5 : 4).encoded;
}

/** The certificate is self-signed if `issuer` is absent, and has a new RSA key if `privateKey` is absent. */
function issueCertificate(request: CertificateRequest, issuer?: Certificate, privateKey?: PrivateKey): Certificate {
  const { context, commonName, validDays } = request;
  const key = privateKey ?? loadRsaKey(generateRsaKey(context));
  const signer = issuer ? parsePrivateKey(issuer.key) : key;
  const subject = encodeSequence(
    commonName && encodeDer(TAG.set, encodeSequence(encodeOid(OID.commonName), encodeDer(TAG.utf8, commonName))),
  );
  const now = toLocalTime(context.nowMs);
  const body = encodeSequence(
    X509_VERSION_3,
    encodeUint(generateUnsigned(context, 16)),
    signer.signatureAlgorithm,
    issuer ? readSubject(issuer.certificate) : subject,
    encodeSequence(encodeTime(now), encodeTime(now.add(new Duration(validDays * 24n * HOUR_NS).value))),
    subject,
    encodeSequence(key.keyAlgorithm, encodeBits(key.publicKey)),
    encodeDer(TAG.explicit + 3, encodeExtensions(request, key)),
  );
  const certificate = encodeSequence(body, signer.signatureAlgorithm, encodeBits(signer.sign(body)));
  return new Certificate(toPem('CERTIFICATE', certificate), key.pem);
}

function issueSelfSignedCertificate(request: CertificateRequest, key: PrivateKey): Certificate {
  return issueCertificate(request, undefined, key);
}

function buildCustomCertificate(certificateBase64: string, keyBase64: string): Certificate {
  const certificate = new Certificate(BASE64.decode(certificateBase64), BASE64.decode(keyBase64));
  readSubject(certificate.certificate);
  parsePrivateKey(certificate.key);
  return certificate;
}

export const CERTIFICATE_FUNCTIONS: FunctionTable = {
  genPrivateKey: defineFunc([CONTEXT, STRING], generatePrivateKey),
  buildCustomCert: defineFunc([STRING, STRING], buildCustomCertificate),
  genCA: defineFunc([CA_REQUEST], issueCertificate),
  genCAWithKey: defineFunc([CA_REQUEST, PRIVATE_KEY], issueSelfSignedCertificate),
  genSelfSignedCert: defineFunc([LEAF_REQUEST], issueCertificate),
  genSelfSignedCertWithKey: defineFunc([LEAF_REQUEST, PRIVATE_KEY], issueSelfSignedCertificate),
  genSignedCert: defineFunc([LEAF_REQUEST, CERTIFICATE], issueCertificate),
  genSignedCertWithKey: defineFunc([LEAF_REQUEST, CERTIFICATE, PRIVATE_KEY], issueCertificate),
};
