import fs from 'node:fs';
import type { IncomingMessage, RequestListener } from 'node:http';
import https from 'node:https';
import { buffer, text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, it, onTestFinished, vi } from 'vitest';
import { deleteArtifact } from '../../src/artifacts/index.ts';
import { createSelfSignedCertificate, startHttpServer } from '../support/servers.ts';
import {
  createDirectory,
  createFile,
  ENVIRONMENT,
  loadTestArtifact,
  NO_ARCHIVE,
  readFiles,
  saveTestArtifact,
  selectSecret,
} from './support.ts';

async function startServer(handler: RequestListener, tls?: object): Promise<string> {
  const server = await startHttpServer(handler, tls);
  onTestFinished(server.stop);
  return server.url;
}

async function startFileServer() {
  const files = new Map<string | undefined, Buffer>();
  const requests: IncomingMessage[] = [];
  const url = await startServer(async (request, response) => {
    requests.push(request);
    if (request.method === 'PUT') files.set(request.url, await buffer(request));
    response.writeHead(files.has(request.url) ? 200 : 404).end(files.get(request.url));
  });
  return { url, files, requests };
}

const loadText = async (artifact: object) => fs.readFileSync(await loadTestArtifact(artifact), 'utf8');
const credentials = { usernameSecret: selectSecret('user'), passwordSecret: selectSecret('pass') };

it('saves and loads with headers and basic auth', async () => {
  const { url, requests } = await startFileServer();
  const headers = [1, 2].map((value) => ({ name: 'X-Token', value: String(value) }));
  const artifact = await saveTestArtifact(
    { http: { url: `${url}/d.tgz`, headers, auth: { basicAuth: credentials } } },
    createDirectory({ f: 'x' }),
  );
  expect(readFiles(await loadTestArtifact(artifact))).toEqual({ f: 'x' });
  const expectedHeaders = { 'x-token': '1, 2', authorization: 'Basic dXNlcjpwYXNz' };
  expect(requests.map(({ headers }) => headers)).toMatchObject([expectedHeaders, expectedHeaders]);
});

it('sends Artifactory its credentials, and the Content-Length of an unarchived file', async () => {
  const { url, requests } = await startFileServer();
  const artifact = await saveTestArtifact(
    { artifactory: { url: `${url}/repo/f`, ...credentials }, archive: NO_ARCHIVE },
    createFile('text'),
  );
  expect(await loadText(artifact)).toBe('text');
  expect(requests[0]?.headers).toMatchObject({ 'content-length': '4', authorization: 'Basic dXNlcjpwYXNz' });
});

it("follows WebHDFS's redirect with the content", async () => {
  const dataNode = await startFileServer();
  const nameNode = await startServer((request, response) =>
    response.writeHead(307, { location: `${dataNode.url}/f` }).end(request.url),
  );
  await saveTestArtifact({ http: { url: `${nameNode}/webhdfs/v1/f?op=CREATE` } }, createFile('text'));
  expect(await loadText({ http: { url: `${nameNode}/webhdfs/v1/f?op=OPEN` } })).toBe('text');
});

it('sends no credentials to another host, and rejects a 302 redirect of an upload', async () => {
  const otherServer = await startFileServer();
  otherServer.files.set('/f', Buffer.from('text'));
  const location = `${otherServer.url.replace('127.0.0.1', 'localhost')}/f`;
  const http = {
    url: await startServer((_, response) => response.writeHead(302, { location }).end()),
    auth: { basicAuth: credentials },
  };
  expect(await loadText({ http })).toBe('text');
  expect(otherServer.requests[0]?.headers.authorization).toBeUndefined();
  await expect(saveTestArtifact({ http }, createFile('lost'))).rejects.toThrow('redirected the PUT request to a GET');
});

it.each(['header', 'form'])(
  'gets an OAuth2 token from a server that requires the secret in the %s',
  async (secretLocation) => {
    const tokenUrl = await startServer(async (request, response) => {
      const form = await text(request);
      const isAuthenticated =
        secretLocation === 'form'
          ? form.endsWith('client_id=id&client_secret=secret')
          : request.headers.authorization === 'Basic aWQ6c2VjcmV0';
      const isComplete = form.startsWith('grant_type=client_credentials&scope=a+b&resource=lake');
      response.writeHead(isAuthenticated && isComplete ? 200 : 401).end('{"access_token":"granted"}');
    });
    const oauth2 = {
      ...{
        clientIDSecret: selectSecret('id'),
        clientSecretSecret: selectSecret('secret'),
        tokenURLSecret: selectSecret(tokenUrl),
      },
      ...{ scopes: ['a', 'b'], endpointParams: [{ key: 'resource', value: 'lake' }] },
    };
    const url = await startServer((request, response) => response.end(request.headers.authorization));
    expect(await loadText({ http: { url, auth: { oauth2 } } })).toBe('Bearer granted');
  },
);

it('presents a client certificate', async () => {
  const [server, client] = [await createSelfSignedCertificate(), await createSelfSignedCertificate()];
  const url = await startServer((_, response) => response.end('known'), {
    ...server,
    ca: client.cert,
    requestCert: true,
  });
  // Only NODE_EXTRA_CA_CERTS could make this process trust the server, and it is read at start-up.
  const { createConnection } = https.Agent.prototype;
  const connectionSpy = vi.spyOn(https.Agent.prototype, 'createConnection').mockImplementation(function (
    this: https.Agent,
    options,
  ) {
    return createConnection.call(this, { ...options, ca: server.cert });
  });
  onTestFinished(() => connectionSpy.mockRestore());
  const clientCert = { clientCertSecret: selectSecret(client.cert), clientKeySecret: selectSecret(client.key) };
  expect(await loadText({ http: { url, auth: { clientCert } } })).toBe('known');
  await expect(loadTestArtifact({ http: { url } })).rejects.toThrow('failed to load');
});

it('retries after status 503 and a truncated download, and inflates a gzip-encoded body', async () => {
  let requestCount = 0;
  const url = await startServer((_, response) => {
    if (++requestCount === 1) response.writeHead(503).end();
    else if (requestCount === 2)
      response.writeHead(200, { 'content-length': 100 }).write('partial', () => response.destroy());
    else response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('complete'));
  });
  expect(await loadText({ http: { url } })).toBe('complete');
});

it('distinguishes status 404 from 403, and redacts the query', async () => {
  const url = await startServer((request, response) => response.writeHead(Number(request.url?.slice(1, 4))).end());
  await expect(loadTestArtifact({ http: { url: `${url}/404` } })).rejects.toMatchObject({ isNotFound: true });
  const message = `artifact sample failed to load: ${url}/403 returned 403 Forbidden`;
  await expect(loadTestArtifact({ http: { url: `${url}/403?signature=confidential` } })).rejects.toMatchObject({
    isNotFound: false,
    message,
  });
});

it('rejects operations that an HTTP location does not support', async () => {
  const http = { url: `${(await startFileServer()).url}/f` };
  await expect(saveTestArtifact({ http, archive: NO_ARCHIVE }, createDirectory({ f: 'x' }))).rejects.toThrow(
    'must be archived',
  );
  await expect(deleteArtifact({ name: 'sample', http }, ENVIRONMENT)).rejects.toThrow('cannot be deleted');
  await expect(loadTestArtifact({ http: { url: 'ftp://127.0.0.1/f' } })).rejects.toThrow('is not an http or https URL');
});

it.each([
  ['chunked', { 'transfer-encoding': 'chunked' }],
  ['of length 0', { 'content-length': 0 }],
])('loads an empty gzip-encoded response that is %s', async (_, headers) => {
  const url = await startServer((_, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip', ...headers }).end(),
  );
  expect(await loadText({ http: { url } })).toBe('');
});
