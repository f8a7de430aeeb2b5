import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import getPort from 'get-port';
import { afterAll, expect, test, vi } from 'vitest';
import { connectCluster } from '../../src/kube/index.ts';
import { loadKubeconfigEndpoint } from '../../src/kube/kubeconfig.ts';

const directory = mkdtempSync(path.join(tmpdir(), 'kubeconfig-'));
afterAll(() => rmSync(directory, { recursive: true }));

function writeTestFile(name: string, content: object | string): string {
  writeFileSync(path.join(directory, name), typeof content === 'string' ? content : JSON.stringify(content));
  return path.join(directory, name);
}

function writeKubeconfig(user: object, cluster: object = {}): string {
  return writeTestFile('config', {
    'current-context': 'here',
    contexts: [{ name: 'here', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server: 'https://cluster.invalid', ...cluster } }],
    users: [{ name: 'u', user }],
  });
}

test('resolves files relative to the kubeconfig, and rereads a token file', async () => {
  writeTestFile('ca.pem', 'authority');
  writeTestFile('token', 'first\n');
  const user = { tokenFile: 'token', 'client-certificate-data': btoa('certificate'), as: 'someone' };
  const endpoint = await loadKubeconfigEndpoint(writeKubeconfig(user, { 'certificate-authority': 'ca.pem' }));
  expect(endpoint.tls).toEqual({ ca: 'authority', rejectUnauthorized: true });
  expect(await endpoint.getCredentials()).toEqual({
    headers: { Authorization: 'Bearer first', 'Impersonate-User': 'someone' },
    cert: 'certificate',
    ca: 'authority',
  });
  writeTestFile('token', 'second');
  expect((await endpoint.getCredentials()).headers.Authorization).toBe('Bearer second');
});

test('inline certificates are reloaded, unless the file is invalid or names another server', async () => {
  const writeCertificates = (name: string, cluster = {}) =>
    writeKubeconfig(
      { 'client-certificate-data': btoa(name) },
      { 'certificate-authority-data': btoa(`${name}-ca`), ...cluster },
    );
  const endpoint = await loadKubeconfigEndpoint(writeCertificates('first'));
  const expected = { cert: 'renewed', ca: 'renewed-ca' };
  writeCertificates('renewed');
  expect(await endpoint.getCredentials()).toMatchObject(expected);
  writeCertificates('foreign', { server: 'https://other.invalid' });
  expect(await endpoint.getCredentials()).toMatchObject(expected);
  writeTestFile('config', 'users: [');
  expect(await endpoint.getCredentials()).toMatchObject(expected);
});

test('a credential plugin is run', async () => {
  const exec = { command: 'echo', args: ['{"status":{"token":"from-plugin"}}'] };
  const endpoint = await loadKubeconfigEndpoint(writeKubeconfig({ exec }));
  expect((await endpoint.getCredentials()).headers).toEqual({ Authorization: 'Bearer from-plugin' });
});

test('uses the first file that defines a name', async () => {
  const firstFile = writeTestFile('first', { clusters: [{ name: 'c', cluster: { server: 'https://first.invalid' } }] });
  expect((await loadKubeconfigEndpoint([firstFile, writeKubeconfig({})].join(path.delimiter))).server).toBe(
    'https://first.invalid',
  );
});

test('selects the requested context, and skips a missing file in the search path', async () => {
  const otherFile = writeTestFile('other', {
    contexts: [{ name: 'there', context: { cluster: 'c', namespace: 'team' } }],
  });
  const searchPath = [path.join(directory, 'absent'), writeKubeconfig({}), otherFile].join(path.delimiter);
  expect(await loadKubeconfigEndpoint(searchPath)).toMatchObject({ context: 'here', namespace: undefined });
  expect(await loadKubeconfigEndpoint(searchPath, 'there')).toMatchObject({ context: 'there', namespace: 'team' });
});

test.each([
  [() => path.join(directory, 'absent'), /^cannot read the kubeconfig: .*absent/],
  [() => writeTestFile('empty', ''), /has no current-context$/],
  [() => writeTestFile('broken', 'token: [hunter2'), /^the kubeconfig \S+broken is not YAML: (?!.*hunter2)/s],
  [() => writeTestFile('dangling', { 'current-context': 'x' }), /has no context named "x"$/],
  [() => writeKubeconfig({}, { server: 'cluster' }), /server "cluster" is not an http or https URL$/],
  [
    () => writeKubeconfig({}, { 'proxy-url': 'socks5://proxy.invalid' }),
    /proxy-url has the unsupported scheme "socks5:"/,
  ],
  [() => writeKubeconfig({ username: 'admin' }), /uses username, which is not supported$/],
])('rejects an invalid kubeconfig with the cause: %#', async (createFile, message) => {
  await expect(loadKubeconfigEndpoint(createFile())).rejects.toMatchObject({
    name: 'UserError',
    message: expect.stringMatching(message),
  });
});

test('names an unreachable server in the error', async () => {
  const server = `https://127.0.0.1:${await getPort()}`;
  vi.stubEnv('KUBECONFIG', writeKubeconfig({}, { server }));
  await expect(connectCluster()).rejects.toMatchObject({
    name: 'UserError',
    message: expect.stringContaining(`cannot reach the Kubernetes API server at ${server}: connect ECONNREFUSED`),
  });
});
