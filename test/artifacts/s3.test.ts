import fs from 'node:fs';
import type { RequestListener } from 'node:http';
import { ListMultipartUploadsCommand, PutBucketPolicyCommand, S3 } from '@aws-sdk/client-s3';
import getPort from 'get-port';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import type { S3Artifact } from '../../src/api/index.ts';
import { listArtifact } from '../../src/artifacts/index.ts';
import {
  createSelfSignedCertificate,
  forwardRequest,
  MINIO_CREDENTIALS,
  type Server,
  startHttpServer,
  startMinio,
} from '../support/servers.ts';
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
  testStoreContract,
} from './support.ts';

const REGION = 'eu-test-1';
const KMS_KEY = `test-key:${Buffer.alloc(32).toString('base64')}`;
const LARGE_CONTENT = generateBytes(17 * MIB);
let minio: Server;
let adminClient: S3;

beforeAll(async () => {
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
  minio = await startMinio([`MINIO_SITE_REGION=${REGION}`, `MINIO_KMS_SECRET_KEY=${KMS_KEY}`]);
  const endpoint = `http://127.0.0.1:${minio.port}`;
  adminClient = new S3({ endpoint, region: REGION, credentials: { ...MINIO_CREDENTIALS }, forcePathStyle: true });
  await adminClient.createBucket({ Bucket: 'bucket' });
});
afterAll(() => minio?.stop());

function buildLocation(key: string, overrides: S3Artifact = {}) {
  const credentials = {
    accessKeySecret: selectSecret(MINIO_CREDENTIALS.accessKeyId),
    secretKeySecret: selectSecret(`${MINIO_CREDENTIALS.secretAccessKey}\n`),
  };
  return {
    s3: {
      endpoint: `127.0.0.1:${minio.port}`,
      insecure: true,
      region: REGION,
      bucket: 'bucket',
      key,
      ...credentials,
      ...overrides,
    },
  };
}

/** Starts a proxy for MinIO. A request is not forwarded if `interceptRequest` returns a truthy value. */
async function startProxy(
  interceptRequest: (...handlerArguments: Parameters<RequestListener>) => unknown,
  tls?: object,
) {
  const proxy = await startHttpServer(
    (request, response) => interceptRequest(request, response) || forwardRequest(request, response, minio.port),
    tls,
  );
  onTestFinished(proxy.stop);
  return `127.0.0.1:${proxy.port}`;
}

async function expectLargeRoundTrip(location: object) {
  const artifact = await saveTestArtifact({ ...location, archive: NO_ARCHIVE }, createFile(LARGE_CONTENT));
  expect(computeDigest(fs.readFileSync(await loadTestArtifact(artifact)))).toBe(computeDigest(LARGE_CONTENT));
}

describe('S3, on MinIO', () => {
  testStoreContract(buildLocation);

  it('round-trips a tarball with more parts than buffers', async () => {
    const bytes = generateBytes(43 * MIB);
    expect(
      computeDigest(
        fs.readFileSync(await loadTestArtifact(await saveTestArtifact(buildLocation('many'), createFile(bytes)))),
      ),
    ).toBe(computeDigest(bytes));
  });

  it('detects the region if it is not set', () => expectLargeRoundTrip(buildLocation('region', { region: undefined })));

  it("uses credentials from the SDK's chain", async () => {
    vi.stubEnv('AWS_ACCESS_KEY_ID', MINIO_CREDENTIALS.accessKeyId);
    vi.stubEnv('AWS_SECRET_ACCESS_KEY', MINIO_CREDENTIALS.secretAccessKey);
    const location = buildLocation('page.html', {
      accessKeySecret: undefined,
      secretKeySecret: undefined,
      useSDKCreds: true,
    });
    await saveTestArtifact({ ...location, archive: NO_ARCHIVE }, createFile('<p>'));
    expect((await adminClient.headObject({ Bucket: 'bucket', Key: 'page.html' })).ContentType).toBe('text/html');
  });

  it('creates a bucket with Object Lock and encryption', async () => {
    const encryptionOptions = { enableEncryption: true, kmsKeyId: 'test-key', kmsEncryptionContext: '{"team":"a"}' };
    const location = buildLocation('locked', {
      bucket: 'created',
      createBucketIfNotPresent: { objectLocking: true },
      encryptionOptions,
    });
    await expectLargeRoundTrip(location);
    await saveTestArtifact(location, createFile('the bucket is there now'));
    expect((await adminClient.headObject({ Bucket: 'created', Key: 'locked' })).ServerSideEncryption).toBe('aws:kms');
    const { ObjectLockConfiguration } = await adminClient.getObjectLockConfiguration({ Bucket: 'created' });
    expect(ObjectLockConfiguration?.ObjectLockEnabled).toBe('Enabled');
  });

  it('adds a digest to parts once the store requires one', async () => {
    const errorBody =
      '<Error><Code>InvalidRequest</Code><Message>Content-MD5 HTTP header is required</Message></Error>';
    const endpoint = await startProxy((request, response) => {
      if (request.method !== 'PUT' || request.headers['content-md5']) return false;
      return request.resume().on('end', () => response.writeHead(400).end(errorBody));
    });
    await expectLargeRoundTrip(buildLocation('digest', { endpoint }));
  });

  it('trusts a private CA only if it is in caSecret', async () => {
    const tls = await createSelfSignedCertificate();
    const location = { endpoint: await startProxy(() => false, tls), insecure: false };
    await saveTestArtifact(buildLocation('tls', { ...location, caSecret: selectSecret(tls.cert) }), createFile('x'));
    await expect(loadTestArtifact(buildLocation('tls', location))).rejects.toThrow('self-signed certificate');
  });

  it("derives a customer's key for each object, and sends it only over TLS", async () => {
    const tls = await createSelfSignedCertificate();
    const keys: unknown[] = [];
    const endpoint = await startProxy((request, response) => {
      keys.push(request.headers['x-amz-server-side-encryption-customer-key']);
      return request.resume().on('end', () => response.end());
    }, tls);
    const encryptionOptions = { enableEncryption: true, serverSideCustomerKeySecret: selectSecret('password') };
    const location = { endpoint, caSecret: selectSecret(tls.cert), encryptionOptions };
    await saveTestArtifact(buildLocation('sealed', { ...location, insecure: false }), createFile('x'));
    // From the reference Argon2id, with the parameters of Argo's client, whose salt is the bucket and the key.
    expect(keys).toEqual(['B/exmzdK8qQ0NhcYWkFx/NqYa1Jjt4MsaxBQVEfvZIE=']);
    await expect(saveTestArtifact(buildLocation('sealed', location), createFile('x'))).rejects.toThrow(
      'cannot be used with insecure',
    );
  });

  it('follows pages of a listing', async () => {
    const buildPage = (keys: string[], nextToken: string) =>
      `<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>${nextToken !== ''}</IsTruncated>` +
      `<NextContinuationToken>${nextToken}</NextContinuationToken>` +
      `${keys.map((key) => `<Contents><Key>${key}</Key></Contents>`).join('')}</ListBucketResult>`;
    const pages: Record<string, string> = {
      null: buildPage(['d/', 'd/a+b%2B'], '1'),
      1: buildPage([], '2'),
      2: buildPage(['d/c'], ''),
    };
    const endpoint = await startProxy((request, response) =>
      response.end(pages[String(new URLSearchParams(request.url?.split('?')[1]).get('continuation-token'))]),
    );
    expect(await listArtifact({ name: 'sample', ...buildLocation('d', { endpoint }) }, ENVIRONMENT)).toEqual([
      'd/a b+',
      'd/c',
    ]);
  });

  it('retries only the requests that fail', async () => {
    const requestCounts = new Map<string, number>();
    const endpoint = await startProxy((request, response) => {
      const requestKey = `${request.method} ${request.url} ${request.headers.range}`;
      const requestCount = (requestCounts.get(requestKey) ?? 0) + 1;
      requestCounts.set(requestKey, requestCount);
      if (requestCount === 1) return request.resume().on('end', () => response.writeHead(503).end('<html>busy'));
      if (requestCount > 2) return false;
      if (request.method !== 'GET') return request.socket.destroy();
      response.writeHead(206, { 'content-length': 1000, 'content-range': `bytes 0-999/${LARGE_CONTENT.length}` });
      response.write('truncated', () => response.destroy());
      return true;
    });
    await expectLargeRoundTrip(buildLocation('flaky', { endpoint }));
    expect([...requestCounts.values()]).toEqual(Array(8).fill(3));
  });

  it('leaves no object and no parts when an upload fails', async () => {
    const endpoint = await startProxy(
      (request, response) =>
        request.url?.includes('partNumber=2') && request.resume().on('end', () => response.writeHead(500).end()),
    );
    await expect(saveTestArtifact(buildLocation('partial', { endpoint }), createFile(LARGE_CONTENT))).rejects.toThrow(
      /failed to save: .*tried 3 times/,
    );
    await expect(loadTestArtifact(buildLocation('partial'))).rejects.toMatchObject({ isNotFound: true });
    expect(
      (await adminClient.send(new ListMultipartUploadsCommand({ Bucket: 'bucket', Prefix: 'partial' }))).Uploads,
    ).toBeUndefined();
  });

  it('fails if the object is replaced during a download', async () => {
    await saveTestArtifact({ ...buildLocation('moving'), archive: NO_ARCHIVE }, createFile(LARGE_CONTENT));
    let replacement: Promise<unknown> | undefined;
    const endpoint = await startProxy((request, response) => {
      if (request.headers.range?.startsWith('bytes=0-')) return false;
      replacement ??= adminClient.putObject({
        Bucket: 'bucket',
        Key: 'moving',
        Body: Buffer.alloc(LARGE_CONTENT.length),
      });
      return replacement.then(() => forwardRequest(request, response, minio.port));
    });
    await expect(loadTestArtifact(buildLocation('moving', { endpoint }))).rejects.toThrow('PreconditionFailed');
  });

  it('reports the cause of a rejected request, and not a missing key', async () => {
    const causes: [S3Artifact, RegExp][] = [
      [{ secretKeySecret: selectSecret('mistyped') }, /: SignatureDoesNotMatch: /],
      [{ bucket: 'absent' }, /: NoSuchBucket: /],
      [{ endpoint: `127.0.0.1:${await getPort({ host: '127.0.0.1' })}` }, /ECONNREFUSED .* \(tried 3 times\)$/],
      [{ endpoint: 'http://minio' }, /with no scheme or path/],
      [{ endpoint: undefined }, /artifact storage is not configured/],
    ];
    for (const [overrides, message] of causes) {
      await expect(loadTestArtifact(buildLocation('x', overrides))).rejects.toMatchObject({
        isNotFound: false,
        message: expect.stringMatching(message),
      });
    }
  });

  it('redacts a Secret that the store echoes', async () => {
    const endpoint = await startProxy((_request, response) =>
      response
        .writeHead(403)
        .end(`<Error><Code>Denied</Code><Message>not ${MINIO_CREDENTIALS.accessKeyId}</Message></Error>`),
    );
    await expect(loadTestArtifact(buildLocation('x', { endpoint }))).rejects.toThrow(/Denied: not \*\*\*$/);
  });
});

// OSS has no emulator. Its object requests match S3's, except for the signature and the position of the bucket name.
describe('OSS, on a public MinIO bucket', () => {
  let proxy: Server;
  beforeAll(async () => {
    await adminClient.createBucket({ Bucket: 'oss' });
    const Statement = [
      { Effect: 'Allow', Principal: '*', Action: 's3:*', Resource: ['arn:aws:s3:::oss', 'arn:aws:s3:::oss/*'] },
    ];
    await adminClient.send(
      new PutBucketPolicyCommand({ Bucket: 'oss', Policy: JSON.stringify({ Version: '2012-10-17', Statement }) }),
    );
    proxy = await startHttpServer((request, response) => {
      if (!request.headers.authorization?.startsWith('OSS the-id:')) return response.writeHead(403).end();
      delete request.headers.authorization;
      forwardRequest(request, response, minio.port, `/oss${request.url}`);
    });
  });
  afterAll(() => proxy?.stop());

  const credentials = { accessKeySecret: selectSecret('the-id'), secretKeySecret: selectSecret('the-key') };
  testStoreContract((key) => ({
    oss: { endpoint: `http://127.0.0.1:${proxy.port}`, bucket: 'oss', key, ...credentials },
  }));

  it('names an endpoint that is not a URL', async () => {
    const oss = { endpoint: 'no host', bucket: 'oss', key: 'x', ...credentials };
    await expect(loadTestArtifact({ oss })).rejects.toThrow('the endpoint "no host" is not a host or a URL');
  });
});
