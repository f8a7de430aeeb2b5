// Every store behind a proxy, with a private CA, and with downloads that break or stall. The servers are mocks.
import { generateKeyPairSync } from 'node:crypto';
import fs from 'node:fs';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { setUpPrivateNetwork, stubVariables } from '../network/support.ts';
import { createSelfSignedCertificate, startHttpServer } from '../support/servers.ts';
import { AZURE_KEY } from './emulators.ts';
import {
  computeDigest,
  createFile,
  ENVIRONMENT,
  generateBytes,
  loadTestArtifact,
  MIB,
  NO_ARCHIVE,
  saveTestArtifact,
  selectSecret,
} from './support.ts';

const STS_HOSTS = ['sts.eu-west-1.amazonaws.com', 'sts.us-east-1.amazonaws.com'];
const GOOGLE_HOSTS = ['storage.googleapis.com', 'www.googleapis.com', 'oauth2.googleapis.com'];
const HOSTS = ['store.invalid', 'bucket.store.invalid', ...GOOGLE_HOSTS, ...STS_HOSTS];
const storeTls = await createSelfSignedCertificate();
const { tls, routes, directory } = await setUpPrivateNetwork(...HOSTS);

const CONTENT = generateBytes(100_000);
const KEYS = { accessKeySecret: selectSecret('the-id'), secretKeySecret: selectSecret('the-key') };
const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
const private_key = privateKey.export({ type: 'pkcs8', format: 'pem' });
const serviceAccountKeySecret = selectSecret(JSON.stringify({ client_email: 'test@example.invalid', private_key }));
const STORES = {
  s3: { s3: { endpoint: 'store.invalid', bucket: 'bucket', key: 'object', ...KEYS } },
  oss: { oss: { endpoint: 'https://store.invalid', bucket: 'bucket', key: 'object', ...KEYS } },
  gcs: { gcs: { bucket: 'bucket', key: 'object', serviceAccountKeySecret } },
  azure: {
    azure: {
      endpoint: 'https://store.invalid',
      container: 'box',
      blob: 'object',
      accountKeySecret: selectSecret(AZURE_KEY),
    },
  },
  http: { http: { url: 'https://store.invalid/object' } },
};

async function startRoutedServer(targets: string[], handler: RequestListener, tlsOptions?: object): Promise<number> {
  const server = await startHttpServer(handler, tlsOptions);
  onTestFinished(server.stop);
  for (const target of targets) routes[target] = server.port;
  return server.port;
}

function sendJson(response: ServerResponse, body: object): void {
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

/** One server for all stores. Only requests for an object's content are passed to `handleTransfer`. */
function startStore(handleTransfer: RequestListener): Promise<number> {
  function handleRequest(request: IncomingMessage, response: ServerResponse): void {
    const { url = '', headers } = request;
    if (url.endsWith('/token')) return sendJson(response, { access_token: 'google-token', expires_in: 3600 });
    if (headers.host === 'storage.googleapis.com') {
      if (headers.authorization !== 'Bearer google-token') return void response.writeHead(401).end();
      if (url.includes('uploadType=resumable'))
        return void response.writeHead(200, { location: 'https://storage.googleapis.com/upload/session' }).end();
      if (request.method === 'GET' && !url.includes('alt=media'))
        return sendJson(response, { size: CONTENT.length, generation: 1 });
    }
    handleTransfer(request, response);
  }
  return startRoutedServer(
    HOSTS.map((host) => `${host}:443`),
    handleRequest,
    tls,
  );
}

function writeHead(request: IncomingMessage, response: ServerResponse): ServerResponse {
  const isRange = request.headers.range ?? request.headers['x-ms-range'];
  const range = isRange && { 'content-range': `bytes 0-${CONTENT.length - 1}/${CONTENT.length}` };
  return response.writeHead(isRange ? 206 : 200, { 'content-length': CONTENT.length, etag: '"1"', ...range });
}

const FAULTS: Record<string, RequestListener> = {
  'disconnects during its body': (request, response) => {
    writeHead(request, response).write(CONTENT.subarray(0, 1000), () => response.destroy());
  },
  'stalls in its body': (request, response) => void writeHead(request, response).write(CONTENT.subarray(0, 1000)),
  'stalls before its headers': () => {},
};
/** On a loaded machine a healthy request may time out too, so there are many retries. */
const SHORT_TIMEOUT = { ...ENVIRONMENT, idleTimeoutMs: 300, retryDelaysMs: Array(20).fill(1) };

describe.each(Object.entries(STORES))('%s, through HTTPS_PROXY', (_, location) => {
  it.each(Object.keys(FAULTS))('retries a download that %s', async (fault) => {
    let requestCount = 0;
    await startStore((request, response) =>
      ++requestCount === 1 ? FAULTS[fault](request, response) : writeHead(request, response).end(CONTENT),
    );
    expect(computeDigest(fs.readFileSync(await loadTestArtifact(location, SHORT_TIMEOUT)))).toBe(
      computeDigest(CONTENT),
    );
    expect(requestCount).toBeGreaterThan(1);
  });

  it.each([1, 9 * MIB])('fails an upload of %i bytes that always stalls', async (sizeBytes) => {
    await startStore(() => {});
    const environment = { ...SHORT_TIMEOUT, retryDelaysMs: [1] };
    const savePromise = saveTestArtifact(
      { ...location, archive: NO_ARCHIVE },
      createFile(Buffer.alloc(sizeBytes)),
      environment,
    );
    await expect(savePromise).rejects.toThrow(/failed to save: .*\(tried 2 times\)$/s);
  });

  it("bypasses the proxy for loopback by Go's rules, and not by the SDK's", async () => {
    const handler = vi.fn((_, response) => response.writeHead(403).end());
    const port = await startRoutedServer([], handler);
    const directLocation = JSON.parse(
      JSON.stringify(location).replace('https:', 'http:').replace('store.invalid', `127.0.0.1:${port}`),
    );
    vi.stubEnv('TIPHYS_GCS_ENDPOINT', `http://127.0.0.1:${port}`);
    onTestFinished(() => void vi.stubEnv('TIPHYS_GCS_ENDPOINT', undefined));
    if (directLocation.s3) directLocation.s3.insecure = true;
    await expect(loadTestArtifact(directLocation)).rejects.toThrow('failed to load');
    expect(handler).toHaveBeenCalledOnce();
  });
});

it('sends plain HTTP through HTTP_PROXY, for git too', async () => {
  const paths: unknown[] = [];
  await startRoutedServer(['store.invalid:80'], ({ url }, response) => {
    paths.push(url);
    response.end();
  });
  await loadTestArtifact({ http: { url: 'http://store.invalid/file' } });
  await loadTestArtifact({ git: { repo: 'http://store.invalid/repo' } });
  expect(paths.slice(0, 2)).toEqual(['/file', '/repo/info/refs?service=git-upload-pack']);
});

it('clones through HTTPS_PROXY from a server that only SSL_CERT_FILE certifies', async () => {
  await startRoutedServer(['store.invalid:443'], (_, response) => response.end(), tls);
  expect(fs.readdirSync(await loadTestArtifact({ git: { repo: 'https://store.invalid/empty' } }))).toEqual(['.git']);
});

describe('web identity', () => {
  async function loadWithWebIdentity(overrides: object, stsStatusCode = 200) {
    const calls: string[] = [];
    const handleSts: RequestListener = async (request, response) => {
      const action = new URLSearchParams(await text(request)).get('Action');
      calls.push(`${request.headers.host} ${action}`);
      const keys = `<Credentials><AccessKeyId>${action}</AccessKeyId><SecretAccessKey>s</SecretAccessKey></Credentials>`;
      const successBody = `<${action}Response><${action}Result>${keys}</${action}Result></${action}Response>`;
      const errorBody =
        '<ErrorResponse><Error><Code>AccessDenied</Code><Message>wrong role</Message></Error></ErrorResponse>';
      response.writeHead(stsStatusCode).end(stsStatusCode === 200 ? successBody : errorBody);
    };
    await startRoutedServer(
      STS_HOSTS.map((host) => `${host}:443`),
      handleSts,
      tls,
    );
    const handleS3: RequestListener = (request, response) => {
      calls.push(`s3 ${/Credential=(\w+)/.exec(request.headers.authorization ?? '')?.[1]}`);
      writeHead(request, response).end(CONTENT);
    };
    const port = await startRoutedServer([], handleS3, storeTls);
    const store = { endpoint: `127.0.0.1:${port}`, region: 'auto', caSecret: selectSecret(storeTls.cert) };
    await loadTestArtifact({ s3: { ...store, bucket: 'bucket', key: 'object', ...overrides } });
    return calls;
  }
  const tokenFile = path.join(directory, 'token');
  fs.writeFileSync(tokenFile, 'pod-token');
  stubVariables({ AWS_ROLE_ARN: 'arn:aws:iam::123456789012:role/pod', AWS_WEB_IDENTITY_TOKEN_FILE: tokenFile });

  it.each([
    ['eu-west-1', 'sts.eu-west-1.amazonaws.com'],
    [undefined, 'sts.us-east-1.amazonaws.com'],
  ])("with AWS_REGION=%s, calls %s without the store's region, CA or proxy", async (region, host) => {
    vi.stubEnv('AWS_REGION', region);
    const webIdentityCall = `${host} AssumeRoleWithWebIdentity`;
    expect(await loadWithWebIdentity({})).toEqual([webIdentityCall, 's3 AssumeRoleWithWebIdentity']);
    expect(await loadWithWebIdentity({ roleARN: 'arn:aws:iam::123456789012:role/other' })).toEqual([
      webIdentityCall,
      `${host} AssumeRole`,
      's3 AssumeRole',
    ]);
  });

  it("reports STS's own error", () => expect(loadWithWebIdentity({}, 403)).rejects.toThrow('AccessDenied: wrong role'));
});
