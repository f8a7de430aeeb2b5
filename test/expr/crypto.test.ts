import { createDecipheriv, createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { compareSync } from 'bcrypt-ts';
import { expect, test } from 'vitest';
import { evaluateTag } from '../../src/expr/evaluate.ts';
import { createContext, evaluateCode, NOW_MS } from './evaluation.ts';

test.each([
  ['sprig.randAlphaNum(40)', /^[a-zA-Z\d]{40}$/],
  ['sprig.randAlpha(40)', /^[a-zA-Z]{40}$/],
  ['sprig.randNumeric(40)', /^\d{40}$/],
  ['sprig.randAscii(40)', /^[ -~]{40}$/],
  ['sprig.randBytes(30)', /^[\w+/]{40}$/],
  ['sprig.randInt(100000, 1000000)', /^\d{6}$/],
  ["sprig.shuffle('abcdefghié')", /^(?!.*(.).*\1)[a-ié]{10}$/],
  ['sprig.uuidv4()', /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/],
])("%s uses only the context's entropy", (code, pattern) => {
  expect(evaluateCode(code)).toMatch(pattern);
  expect(evaluateCode(code)).toBe(evaluateCode(code));
  expect(evaluateCode(code)).not.toBe(evaluateTag(code, createContext({}, 'other')));
});

test('htpasswd contains a bcrypt hash of the password', () => {
  const [user, hash = ''] = evaluateCode("sprig.htpasswd('ann', 'pässword')").split(':');
  expect([user, hash.slice(0, 7), compareSync('pässword', hash)]).toEqual(['ann', '$2a$10$', true]);
});

test('AES is CBC, with the IV first and the password as the key', () => {
  const ciphertext = evaluateCode("sprig.encryptAES('key', 'sécret')");
  const bytes = Buffer.from(ciphertext, 'base64');
  const decipher = createDecipheriv('aes-256-cbc', 'key'.padEnd(32, '\0'), bytes.subarray(0, 16));
  expect(Buffer.concat([decipher.update(bytes.subarray(16)), decipher.final()]).toString()).toBe('sécret');
  expect(evaluateCode("sprig.decryptAES('key', encrypted)", { encrypted: ciphertext })).toBe('sécret');
  expect(() => evaluateCode("sprig.decryptAES('wrong', encrypted)", { encrypted: ciphertext })).toThrow(
    'cannot decrypt',
  );
});

test('a new authority signs a certificate for names and addresses', () => {
  const [authority, leaf] = JSON.parse(
    evaluateCode(
      "let ca = sprig.genCA('root', 10000); [ca, sprig.genSignedCert('db', ['10.0.0.1', '::1'], ['db.local'], 1, ca)]",
    ),
  );
  const [issuer, certificate] = [new X509Certificate(authority.Cert), new X509Certificate(leaf.Cert)];
  expect([issuer.ca, certificate.ca, certificate.subject]).toEqual([true, false, 'CN=db']);
  expect(certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey)).toBe(true);
  expect(certificate.checkPrivateKey(createPrivateKey(leaf.Key))).toBe(true);
  expect(certificate.publicKey.asymmetricKeyDetails?.modulusLength).toBe(2048);
  expect(certificate.subjectAltName).toBe('DNS:db.local, IP Address:10.0.0.1, IP Address:0:0:0:0:0:0:0:1');
  expect(Date.parse(issuer.validTo) - NOW_MS).toBe(10_000 * 86_400_000);
});

test.each([
  ['a generated ECDSA key', () => evaluateCode("sprig.genPrivateKey('ecdsa')")],
  ['a generated Ed25519 key', () => evaluateCode("sprig.genPrivateKey('ed25519')")],
  [
    'a P-384 key in PKCS #8',
    () => generateKeyPairSync('ec', { namedCurve: 'P-384' }).privateKey.export({ type: 'pkcs8', format: 'pem' }),
  ],
  [
    'an RSA key in PKCS #8',
    () => generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs8', format: 'pem' }),
  ],
])('%s signs its own certificate', (_, generateKey) => {
  const key = String(generateKey());
  const code = `let own = sprig.genSelfSignedCertWithKey('me', nil, nil, 1, key);
    sprig.buildCustomCert(toBase64(own.Cert), toBase64(own.Key)).Cert`;
  const certificate = new X509Certificate(evaluateCode(code, { key }));
  expect(certificate.verify(certificate.publicKey) && certificate.checkPrivateKey(createPrivateKey(key))).toBe(true);
});

test.each(["sprig.getHostByName('localhost')", "sprig.genPrivateKey('rsa')"])('reports %s as unavailable', (code) => {
  expect(() => evaluateCode(code)).toThrow(/sprig\.ge\w+.* is not available/);
});
