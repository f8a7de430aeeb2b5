// Entrypoint look-up against mock registries and mock clouds. A local proxy maps every host name to loopback.
import { writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import type { Cluster } from '../../../../src/api/cluster.ts';
import { TransientError, UserError } from '../../../../src/api/errors.ts';
import { isCloudRegistry } from '../../../../src/controller/pods/images/cloud-logins.ts';
import { ImageCommandResolver } from '../../../../src/controller/pods/images/command-resolver.ts';
import type { PodBuildState } from '../../../../src/pod/build/build-state.ts';
import { setUpPrivateNetwork, stubVariables } from '../../../network/support.ts';
import { createSelfSignedCertificate, startHttpServer } from '../../../support/servers.ts';

const ECR = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
const ARTIFACT_REGISTRY = 'europe-docker.pkg.dev';
const ACR = 'team.azurecr.io';
const HOSTS = [ECR, ARTIFACT_REGISTRY, ACR, 'registry.invalid', 'registry-1.docker.io'];
const MINUTE_MS = 60_000;
const { tls, routes, directory } = await setUpPrivateNetwork(...HOSTS);
afterEach(() => void vi.useRealTimers());

async function startServer(handleRequest: RequestListener, tlsOptions?: object) {
  const server = await startHttpServer(handleRequest, tlsOptions);
  onTestFinished(server.stop);
  return server;
}

/** Serves the tag `latest` at `target`, which is `host:port`. The image's entrypoint is its digest. */
async function startRegistry(
  target: string,
  tlsOptions: object | undefined,
  interceptRequest?: (...exchange) => unknown,
) {
  const state = { digest: 'sha256:01', manifestGetCount: 0, status: 200 };
  const server = await startServer((request, response) => {
    if (interceptRequest?.(request, response)) return;
    const [, kind, id] = /(manifests|blobs)\/(.+)/.exec(request.url ?? '') ?? [];
    if (kind === 'manifests' && request.method === 'GET') state.manifestGetCount++;
    const document = kind === 'blobs' ? { config: { Entrypoint: [id], User: '1000' } } : { config: { digest: id } };
    response.writeHead(state.status, { 'docker-content-digest': state.digest }).end(JSON.stringify(document));
  }, tlsOptions);
  routes[target] = server.port;
  onTestFinished(() => void delete routes[target]);
  return state;
}

function createLookup() {
  const resolver = new ImageCommandResolver({ get: async () => undefined } as unknown as Cluster);
  return (image: string, namespace = 'team') =>
    resolver.resolveCommand(image, { owner: { namespace, uid: namespace }, config: {}, spec: {} } as PodBuildState);
}

function advanceClock(durationMs: number): void {
  vi.setSystemTime(Date.now() + durationMs);
}

const requireLogin = (login: string) => (request, response) =>
  request.headers.authorization !== `Basic ${btoa(login)}` &&
  response.writeHead(401, { 'www-authenticate': 'Basic realm="registry"' }).end();
const EXPECTED_COMMAND = { entrypoint: ['sha256:01'], user: '1000' };

it('reaches a registry through HTTPS_PROXY and trusts SSL_CERT_FILE', async () => {
  await startRegistry('registry.invalid:443', tls);
  expect(await createLookup()('registry.invalid/tool')).toEqual(EXPECTED_COMMAND);
});

it.each([
  ['registry.ci.svc.cluster.local:5000', 'registry.ci.svc.cluster.local:5000'],
  ['kind-registry:5000', 'kind-registry:5000'],
  ['registry.local', 'registry.local:80'],
])('uses plain HTTP for the private registry %s', async (registry, target) => {
  await startRegistry(target, undefined);
  expect(await createLookup()(`${registry}/tool`)).toEqual(EXPECTED_COMMAND);
});

it('fails immediately for an untrusted certificate, and for plain HTTP at a public name', async () => {
  await startRegistry('registry.invalid:443', await createSelfSignedCertificate('registry.invalid'));
  await startRegistry('registry.invalid:5000', undefined);
  for (const [registry, message] of [
    ['registry.invalid', /cannot verify the certificate of registry.invalid .*SSL_CERT_FILE/],
    ['registry.invalid:5000', /registry.invalid:5000 does not support TLS/],
  ] as const) {
    const error = await createLookup()(`${registry}/tool`).catch((error) => error);
    expect([error instanceof UserError, error.message]).toEqual([true, expect.stringMatching(message)]);
  }
});

it.each([
  ['unreachable', 2],
  ['overloaded', 60],
])('retries a registry that is %s for %i minutes for each workflow', async (condition, minutes) => {
  if (condition === 'overloaded') (await startRegistry('registry.invalid:443', tls)).status = 503;
  const resolveCommand = createLookup();
  for (const durationMs of [minutes * MINUTE_MS - 1, 1]) {
    advanceClock(0);
    await expect(resolveCommand('registry.invalid/tool')).rejects.toBeInstanceOf(TransientError);
    advanceClock(durationMs);
  }
  const error = await resolveCommand('registry.invalid/tool').catch((error) => error);
  expect([error instanceof UserError, error.message]).toEqual([
    true,
    expect.stringContaining(`for ${minutes} minutes`),
  ]);
  expect(error.message).not.toContain('pass');
  await expect(resolveCommand('registry.invalid/tool', 'other')).rejects.toBeInstanceOf(TransientError);
});

it("uses one pull of Docker Hub's quota for each digest, and follows a tag that moves", async () => {
  const hub = await startRegistry('registry-1.docker.io:443', tls);
  const resolveCommand = createLookup();
  for (let round = 0; round < 3; round++) {
    expect(await Promise.all([resolveCommand('python'), resolveCommand('python', 'other')])).toEqual([
      EXPECTED_COMMAND,
      EXPECTED_COMMAND,
    ]);
    advanceClock(10 * MINUTE_MS);
  }
  expect(hub.manifestGetCount).toBe(1);

  hub.digest = 'sha256:02';
  expect((await resolveCommand('python')).entrypoint).toEqual(['sha256:02']);
  hub.status = 429;
  advanceClock(10 * MINUTE_MS);
  expect((await resolveCommand('python')).entrypoint).toEqual(['sha256:02']);
  hub.status = 401;
  advanceClock(10 * MINUTE_MS);
  await expect(resolveCommand('python')).rejects.toBeInstanceOf(UserError);
});

it('logs in to ECR with web identity, and sends no credentials to the host of a blob', async () => {
  const aws = await startServer(async (request, response) => {
    if ((await text(request)).includes('WebIdentityToken=pod-token')) {
      const keys = '<AccessKeyId>role-key</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>';
      const result = `<AssumeRoleWithWebIdentityResult><Credentials>${keys}</Credentials></AssumeRoleWithWebIdentityResult>`;
      return response.end(`<AssumeRoleWithWebIdentityResponse>${result}</AssumeRoleWithWebIdentityResponse>`);
    }
    const isSigned = /Credential=role-key\/\d+\/eu-west-1\/ecr\//.test(request.headers.authorization ?? '');
    const authorizationData = [{ authorizationToken: btoa('AWS:ecr-password') }];
    return response.writeHead(isSigned ? 200 : 403).end(JSON.stringify({ authorizationData }));
  });
  writeFileSync(path.join(directory, 'token'), 'pod-token');
  stubVariables({
    AWS_ENDPOINT_URL: aws.url,
    AWS_ROLE_ARN: 'arn:aws:iam::123456789012:role/controller',
    AWS_WEB_IDENTITY_TOKEN_FILE: path.join(directory, 'token'),
  });
  await startRegistry(
    `${ECR}:8443`,
    tls,
    ({ headers }, response) => headers.authorization && response.writeHead(400).end(),
  );
  await startRegistry(`${ECR}:443`, tls, (request, response) => {
    if (!request.url.includes('/blobs/')) return requireLogin('AWS:ecr-password')(request, response);
    return response.writeHead(307, { location: `https://${ECR}:8443${request.url}` }).end();
  });
  expect(await createLookup()(`${ECR}/tool`)).toEqual(EXPECTED_COMMAND);
});

it("logs in to Artifact Registry with the metadata server's token", async () => {
  const metadata = await startServer(({ url }, response) => {
    response.writeHead(200, { 'metadata-flavor': 'Google', 'content-type': 'application/json' });
    response.end(url?.includes('/token') ? '{"access_token":"google-token","expires_in":3600}' : 'googleapis.com');
  });
  stubVariables({
    GCE_METADATA_HOST: `127.0.0.1:${metadata.port}`,
    METADATA_SERVER_DETECTION: 'assume-present',
  });
  await startRegistry(`${ARTIFACT_REGISTRY}:443`, tls, requireLogin('oauth2accesstoken:google-token'));
  expect(await createLookup()(`${ARTIFACT_REGISTRY}/project/tool`)).toEqual(EXPECTED_COMMAND);
});

it("exchanges a managed identity's token at ACR, and reports a rejected exchange", async () => {
  const identity = await startServer((_, response) => {
    const grant = { access_token: 'entra-token', expires_on: Math.round(Date.now() / 1000) + 3600 };
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(grant));
  });
  stubVariables({
    AZURE_TOKEN_CREDENTIALS: 'ManagedIdentityCredential',
    IDENTITY_ENDPOINT: identity.url,
    IDENTITY_HEADER: 'header',
  });
  let expectedForm = `grant_type=access_token&service=${ACR}&access_token=entra-token`;
  await startRegistry(`${ACR}:443`, tls, (request, response) => {
    if (request.url !== '/oauth2/exchange')
      return requireLogin('00000000-0000-0000-0000-000000000000:acr-token')(request, response);
    return text(request).then((form) =>
      response.writeHead(form === expectedForm ? 200 : 403).end('{"refresh_token":"acr-token"}'),
    );
  });
  expect(await createLookup()(`${ACR}/tool`)).toEqual(EXPECTED_COMMAND);
  expectedForm = '';
  await expect(createLookup()(`${ACR}/tool`)).rejects.toThrow(/401 Unauthorized, and .* Azure identity .* 403/);
});

it.each(['gcr.io.example.com', 'notgcr.io', `${ECR}.example.com`, 'azurecr.io.example.com', 'gcr.io:5000'])(
  'has no cloud login for %s',
  (registry) => expect(isCloudRegistry(registry)).toBe(false),
);
