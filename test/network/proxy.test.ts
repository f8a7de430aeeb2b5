import { expect, it } from 'vitest';
import { findProxy } from '../../src/network/proxy.ts';

const PROXIES = { HTTP_PROXY: 'plain.invalid:3128', HTTPS_PROXY: 'http://secure.invalid:3128' };

// The expected values are those of Go's http.ProxyFromEnvironment.
it.each([
  ['', 'http://example.com', true],
  ['', 'http://localhost:8080', false],
  ['', 'https://127.1.2.3', false],
  ['', 'https://[::1]:6443', false],
  ['*', 'https://example.com', false],
  ['a.test, *', 'https://10.0.0.1', false],
  ['example.com', 'https://example.com', false],
  ['example.com', 'https://a.b.example.com', false],
  ['example.com', 'https://badexample.com', true],
  ['.example.com', 'https://example.com', true],
  ['.example.com', 'https://a.example.com', false],
  ['*.example.com', 'https://example.com', true],
  ['*.example.com', 'https://a.example.com', false],
  ['a.test , EXAMPLE.com ,', 'https://example.com', false],
  ['a.test example.com', 'https://example.com', true],
  ['example.com:443', 'https://example.com', false],
  ['example.com:443', 'http://example.com', true],
  ['.svc:9000', 'http://minio.argo.svc:9000', false],
  ['bücher.example', 'https://xn--bcher-kva.example', false],
  ['10.96.0.0/12', 'https://10.100.0.1:443', false],
  ['10.96.0.0/12', 'https://10.112.0.1', true],
  ['10.1.2.3/8', 'https://10.200.0.1', false],
  ['10.0.0.0/33', 'https://10.0.0.0', true],
  ['10.0.0.1', 'http://10.0.0.1:9000', false],
  ['10.0.0.1:80', 'http://10.0.0.1:9000', true],
  ['0.0.1', 'http://10.0.0.1', true],
  ['fd00::/8', 'https://[fd12::1]', false],
  ['fd00::/8', 'https://10.0.0.1', true],
  ['fd00:0::1', 'https://[fd00::1]', false],
  ['[fd00::1]:443', 'https://[fd00::1]', false],
  ['[fd00::1]:443', 'https://[fd00::1]:6443', true],
  [':443,.,/', 'https://example.com', true],
])('with NO_PROXY=%j, %s uses a proxy: %s', (NO_PROXY, url, expected) => {
  expect(findProxy(new URL(url), { ...PROXIES, NO_PROXY }) !== undefined).toBe(expected);
});

it("selects the variable by the URL's scheme, upper case first", () => {
  const [httpUrl, httpsUrl] = [new URL('http://example.com'), new URL('https://example.com')];
  expect(findProxy(httpUrl, PROXIES)?.href).toBe('http://plain.invalid:3128/');
  expect(findProxy(httpsUrl, { ...PROXIES, https_proxy: 'lower.invalid' })?.host).toBe('secure.invalid:3128');
  expect(findProxy(httpsUrl, { HTTPS_PROXY: '', https_proxy: 'lower.invalid' })?.host).toBe('lower.invalid');
  expect(findProxy(httpsUrl, { HTTP_PROXY: 'plain.invalid', ALL_PROXY: 'all.invalid' })).toBeUndefined();
});

it.each([
  ['http://user:secret@', /^HTTPS_PROXY is not a URL or host:port$/],
  ['socks5://user:secret@proxy.invalid', /^HTTPS_PROXY has the unsupported scheme "socks5:"(?!.*secret)/],
])('rejects the proxy %s without quoting it', (HTTPS_PROXY, message) => {
  expect(() => findProxy(new URL('https://example.com'), { HTTPS_PROXY })).toThrow(message);
});
