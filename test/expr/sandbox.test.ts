import { fileURLToPath } from 'node:url';
import { runInNewContext } from 'node:vm';
import { buildSync } from 'esbuild';
import { afterEach, expect, test, vi } from 'vitest';
import { createContext } from './evaluation.ts';

afterEach(() => {
  vi.unstubAllEnvs();
});

test("evaluation needs only the sandbox's globals, and does not depend on the host's time zone", () => {
  vi.stubEnv('TZ', 'Pacific/Auckland');
  const entryPoints = [fileURLToPath(new URL('../../src/expr/render.ts', import.meta.url))];
  const [bundle] = buildSync({ entryPoints, bundle: true, write: false, globalName: 'expr' }).outputFiles;
  const source = `Date.now = () => 0; Math.random = () => { throw new Error('not deterministic'); };
    ${bundle?.text}
    (text, context) => expr.renderTags(text, { ...context, getRandomBytes: (length) => Uint8Array.from(context.getRandomBytes(length)) })`;
  const globals = { TextEncoder, TextDecoder, URL, setTimeout };
  const renderInSandbox = runInNewContext(source, globals, { contextCodeGeneration: { strings: false } });

  expect(renderInSandbox('{{=now()}} {{=now().In(timezone("Asia/Tokyo")).Format("15 MST")}}', createContext())).toBe(
    '2025-06-15T12:30:00Z 21 JST',
  );
  expect(
    renderInSandbox(
      "{{=[upper('é') matches 'É', fromBase64(toBase64('é')), sprig.sha1sum('')[:4] ]}}",
      createContext(),
    ),
  ).toBe('[true,"é","da39"]');
  const cryptoTag = `{{=[
    sprig.decryptAES('k', sprig.encryptAES('k', 'a')),
    len(sprig.bcrypt('a')),
    map(['ecdsa', 'ed25519'], sprig.genSelfSignedCertWithKey('a', ['::1'], nil, 1, sprig.genPrivateKey(#)).Cert[:10])
  ]}}`;
  expect(renderInSandbox(cryptoTag, createContext())).toBe('["a",60,["-----BEGIN","-----BEGIN"]]');
});
