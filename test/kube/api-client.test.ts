import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { PODS } from '../../src/api/resources.ts';
import { ApiClient } from '../../src/kube/api-client.ts';
import { FairSemaphore } from '../../src/kube/fair-semaphore.ts';
import { KubeCluster } from '../../src/kube/kube-cluster.ts';

type MockResponse = number | 'reset' | 'truncated' | 'denied' | { code: number; message: string };
const RBAC_DENIAL_BODY = JSON.stringify({ message: 'pods is forbidden: User "u" cannot create resource "pods"' });

/** Sends `mockResponses` in order, and then status 200. */
async function startServer(...mockResponses: MockResponse[]) {
  const requests: IncomingMessage[] = [];
  const server = createServer((request: IncomingMessage, response: ServerResponse) => {
    requests.push(request.resume());
    const mockResponse = mockResponses.shift() ?? 200;
    if (mockResponse === 'reset') request.socket.destroy();
    else if (mockResponse === 'truncated') response.write('{"meta', () => request.socket.destroy());
    else if (mockResponse === 'denied') response.writeHead(403).end(RBAC_DENIAL_BODY);
    else if (typeof mockResponse === 'object') response.writeHead(mockResponse.code).end(JSON.stringify(mockResponse));
    else if (mockResponse === 200) response.end('{"metadata":{"name":"created"}}');
    else if (mockResponse === 502) response.writeHead(mockResponse).end('<h1>Bad gateway</h1>');
    else
      response
        .writeHead(mockResponse)
        .end(JSON.stringify({ reason: 'Because', message: `rejected with ${mockResponse}` }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  let tokenCount = 0;
  const client = new ApiClient({
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}/prefix/`,
    tls: {},
    getCredentials: async () => ({ headers: { authorization: `token ${++tokenCount}` } }),
  });
  const cluster = new KubeCluster(client);
  const createPod = (metadata: object, options?) =>
    cluster.create(PODS, { metadata: { namespace: 'a', ...metadata } }, options);
  return { requests, cluster, create: createPod };
}

test.each<MockResponse>([408, 429, 500, 'reset', 'truncated'])(
  'retries the creation of a named object after %s',
  async (mockResponse) => {
    const { requests, create: createPod } = await startServer(mockResponse);
    expect(await createPod({ name: 'created' })).toEqual({ name: 'created' });
    expect(requests.map(({ url }) => url)).toEqual(Array(2).fill('/prefix/api/v1/namespaces/a/pods'));
  },
);

test('retries a creation with generateName only if the server did not process it', async () => {
  const { requests, create: createPod } = await startServer(429, 'reset');
  await expect(createPod({ generateName: 'x-' })).rejects.toMatchObject({ code: 0 });
  expect(requests).toHaveLength(2);
});

test("does not retry a rejected request, and preserves the server's message", async () => {
  const { requests, create: createPod } = await startServer(403);
  await expect(createPod({ name: 'x' })).rejects.toMatchObject({
    code: 403,
    reason: 'Because',
    message: 'rejected with 403',
  });
  expect(requests).toHaveLength(1);
});

test.each(['admission webhook "policy" denied the request', 'etcdserver: request is too large'])(
  'does not retry status 500 with the permanent message %s',
  async (message) => {
    const { requests, create: createPod } = await startServer({ code: 500, message });
    await expect(createPod({ name: 'x' })).rejects.toMatchObject({ code: 500, message });
    expect(requests).toHaveLength(1);
  },
);

test('retries an RBAC denial only after a recent connection loss', async () => {
  const { create: createPod } = await startServer('denied', 'reset', 'denied');
  await expect(createPod({ name: 'x' })).rejects.toMatchObject({ code: 403 });
  expect(await createPod({ name: 'created' })).toEqual({ name: 'created' });
});

test('neither sends a creation after sendDeadlineMs nor retries it', async () => {
  const { requests, create: createPod } = await startServer('reset');
  await expect(createPod({ name: 'x' }, { sendDeadlineMs: Date.now() - 1 })).rejects.toMatchObject({ code: 0 });
  expect(requests).toHaveLength(0);
  await expect(createPod({ name: 'x' }, { sendDeadlineMs: Date.now() + 60_000 })).rejects.toMatchObject({ code: 0 });
  expect(requests).toHaveLength(1);
});

test("fails with the proxy's response body after the last attempt", async () => {
  const { create: createPod } = await startServer(502, 502, 502, 502);
  await expect(createPod({ name: 'x' })).rejects.toMatchObject({ code: 502, message: '<h1>Bad gateway</h1>' });
});

test('caches a token until the server rejects it', async () => {
  const { requests, create: createPod } = await startServer(200, 401);
  await createPod({ name: 'x' });
  await createPod({ name: 'y' });
  expect(requests.map(({ headers }) => headers.authorization)).toEqual(['token 1', 'token 1', 'token 2']);
});

test('patches and deletes pods while creations in the same namespace are queued', async () => {
  const { requests, cluster, create: createPod } = await startServer();
  const existingPod = { namespace: 'a', name: 'old' };
  const creations = Array.from({ length: 300 }, (_, index) => createPod({ name: `new-${index}` }));
  await Promise.all([...creations, cluster.patch(PODS, existingPod, {}), cluster.delete(PODS, existingPod)]);
  expect(new Set(requests.slice(0, 150).map(({ method }) => method))).toEqual(new Set(['POST', 'PATCH', 'DELETE']));
});

test('serves queues round-robin, and releases the permit of a failed task', async () => {
  const semaphore = new FairSemaphore(1);
  const executionOrder: string[] = [];
  const runTask = (name: string) => semaphore.run(name.charAt(0), () => Promise.reject(executionOrder.push(name)));
  await Promise.allSettled(['a1', 'a2', 'a3', 'a4', 'b1', 'b2'].map(runTask));
  expect(executionOrder).toEqual(['a1', 'a2', 'b1', 'a3', 'b2', 'a4']);
});
