import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, expect, test } from 'vitest';
import type { Cluster } from '../../../../src/api/cluster.ts';
import { TransientError } from '../../../../src/api/errors.ts';
import { ImageCommandResolver } from '../../../../src/controller/pods/images/command-resolver.ts';
import { parseImageName } from '../../../../src/controller/pods/images/registry-client.ts';
import type { PodBuildState } from '../../../../src/pod/build/build-state.ts';

const toBase64 = (text: string) => Buffer.from(text).toString('base64');
const documents: Record<string, object> = {
  'manifests/v1': {
    manifests: [
      { digest: 'sha256:00', platform: { os: 'unknown' } },
      { digest: 'sha256:01', platform: { os: 'linux', architecture: 'amd64' } },
    ],
  },
  'manifests/sha256:01': { config: { digest: 'sha256:02' } },
  'blobs/sha256:02': { config: { Entrypoint: ['/tool'], Cmd: null } },
};
let grantCount = 0;

/** A private registry with token authentication. */
const server = createServer(({ url = '', headers }, response) => {
  if (url.includes('unavailable')) return response.writeHead(503).end();
  if (url.startsWith('/token')) {
    const isAllowed = headers.authorization === `Basic ${toBase64('me:pass')}` && url.includes('team%2Ftool%3Apull');
    grantCount += Number(isAllowed);
    return response.writeHead(isAllowed ? 200 : 401).end('{"token":"granted"}');
  }
  if (headers.authorization !== 'Bearer granted') {
    return response
      .writeHead(401, { 'www-authenticate': `Bearer realm="http://${headers.host}/token",service="s"` })
      .end();
  }
  const document = documents[url.replace('/v2/team/tool/', '')];
  return response.writeHead(document ? 200 : 404).end(JSON.stringify(document));
}).listen(0, '127.0.0.1');
await once(server, 'listening');
afterAll(() => server.close());
const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;

const buildPullSecret = (password: string) => ({
  data: {
    '.dockerconfigjson': toBase64(JSON.stringify({ auths: { [`https://${host}/v1/`]: { username: 'me', password } } })),
  },
});
const objects: Record<string, object> = {
  'team/default': { imagePullSecrets: [{ name: 'valid' }] },
  'team/stale': buildPullSecret('old'),
  'team/valid': buildPullSecret('pass'),
};
const cluster = { get: async (_type, { namespace, name }) => objects[`${namespace}/${name}`] } as Cluster;
const images = { listed: { cmd: ['sh'] } };
const buildPodState = (namespace: string) =>
  ({
    owner: { namespace },
    config: { images },
    spec: { imagePullSecrets: [{ name: 'stale' }] },
  }) as unknown as PodBuildState;

test("fetches an entrypoint once with the pod's pull secrets, and denies it to a namespace without them", async () => {
  const resolver = new ImageCommandResolver(cluster);
  const image = `${host}/team/tool:v1`;
  const commands = await Promise.all([
    resolver.resolveCommand(image, buildPodState('team')),
    resolver.resolveCommand(image, buildPodState('team')),
  ]);
  expect([commands, grantCount]).toEqual([Array(2).fill({ entrypoint: ['/tool'], user: '' }), 1]);
  await expect(resolver.resolveCommand(image, buildPodState('other'))).rejects.toThrow(
    /failed to look-up entrypoint.*401/,
  );
});

test('prefers the config, and retries only an unavailable registry', async () => {
  const resolver = new ImageCommandResolver(cluster);
  expect(await resolver.resolveCommand('listed', buildPodState('team'))).toEqual({ cmd: ['sh'] });
  await expect(resolver.resolveCommand(`${host}/unavailable`, buildPodState('team'))).rejects.toBeInstanceOf(
    TransientError,
  );
  await expect(resolver.resolveCommand(`${host}/team/tool:v2`, buildPodState('team'))).rejects.not.toBeInstanceOf(
    TransientError,
  );
});

test.each([
  ['python', 'docker.io', 'library/python', 'latest'],
  ['team/tool:1.2', 'docker.io', 'team/tool', '1.2'],
  ['quay.io/a/b:1@sha256:ab', 'quay.io', 'a/b', 'sha256:ab'],
  ['registry:5000/tool', 'registry:5000', 'tool', 'latest'],
])('parses the image name %s', (image, registry, repository, version) => {
  expect(parseImageName(image)).toEqual({ registry, repository, version });
});
