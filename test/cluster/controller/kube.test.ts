import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { afterAll, afterEach, describe, expect, onTestFinished, test } from 'vitest';
import type { Cluster, Watch } from '../../../src/api/cluster.ts';
import { UserError } from '../../../src/api/errors.ts';
import type { ConfigMap } from '../../../src/api/index.ts';
import { CONFIG_MAPS, defineResourceType, SECRETS, WORKFLOW_TEMPLATES } from '../../../src/api/resources.ts';
import { ApiClient } from '../../../src/kube/api-client.ts';
import { KubeCluster } from '../../../src/kube/kube-cluster.ts';
import { loadKubeconfigEndpoint } from '../../../src/kube/kubeconfig.ts';
import { buildQueryPath } from '../../../src/kube/paths.ts';
import {
  cluster,
  createNamespace,
  endpoint,
  environment,
  generateUniqueName,
  waitUntil,
} from '../../support/cluster.ts';

const testNamespace = await createNamespace();
const namespace = testNamespace.name;
afterAll(() => testNamespace.delete());

const watches: Watch[] = [];
afterEach(() => {
  for (const watch of watches.splice(0)) watch.stop();
});

/** Starts a TCP proxy to the API server that can reset or stall its connections. */
async function startProxy() {
  const sockets = new Set<Socket>();
  const proxy = { connectionCount: 0, isRejecting: false };
  const server = createServer((clientSocket) => {
    if (proxy.isRejecting) return clientSocket.resetAndDestroy();
    proxy.connectionCount++;
    const upstream = connect(Number(new URL(endpoint.server).port), '127.0.0.1');
    for (const socket of [clientSocket, upstream]) sockets.add(socket.on('error', () => {}));
    clientSocket.pipe(upstream).pipe(clientSocket);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  function resetConnections() {
    for (const socket of sockets) socket.destroy();
  }
  function stallConnections() {
    for (const socket of sockets) socket.unpipe();
  }
  onTestFinished(() => {
    server.close();
    resetConnections();
  });
  const client = new ApiClient({ ...endpoint, server: `https://127.0.0.1:${(server.address() as AddressInfo).port}` });
  return Object.assign(proxy, {
    client,
    cluster: new KubeCluster(client, { timeoutSeconds: 2 }),
    reset: resetConnections,
    stall: stallConnections,
  });
}

/** Returns helpers for ConfigMaps with a label that is unique to one test. */
function createConfigMapGroup() {
  const label = generateUniqueName('group');
  const getKey = (name: string) => ({ namespace, name: `${label}.${name}` });
  const getShortName = (name = '') => name.slice(label.length + 1);
  return {
    getKey,
    query: { namespace, labelSelector: `group=${label}` },
    create: (name: string, value = '1', client: Cluster = cluster) =>
      client.create(CONFIG_MAPS, { metadata: { ...getKey(name), labels: { group: label } }, data: { value } }),
    async watch(client: Cluster) {
      const events: string[] = [];
      const watch = client.watch(CONFIG_MAPS, this.query, {
        onChange({ metadata, data }: ConfigMap) {
          events.push(`${getShortName(metadata.name)}=${data?.value}`);
          if (data?.value === 'throw') throw new Error('handler error');
        },
        onRemove: ({ name }, lastState) =>
          void events.push(`-${getShortName(name)}${lastState ? '' : ' (no last state)'}`),
      });
      watches.push(watch);
      await watch.synced;
      return events;
    },
  };
}

describe('requests', () => {
  test('create, get, patch and delete enforce their preconditions', async () => {
    const configMaps = createConfigMapGroup();
    const key = configMaps.getKey('a');
    const { uid, resourceVersion } = await configMaps.create('a', 'ü🙂');
    await expect(configMaps.create('a')).rejects.toMatchObject({ code: 409, reason: 'AlreadyExists' });
    expect(await cluster.get(CONFIG_MAPS, key)).toMatchObject({ kind: 'ConfigMap', data: { value: 'ü🙂' } });

    await cluster.patch(CONFIG_MAPS, key, { metadata: { uid, resourceVersion }, data: { value: '2' } });
    for (const metadata of [{ resourceVersion }, { uid: 'another' }]) {
      await expect(cluster.patch(CONFIG_MAPS, key, { metadata, data: { value: '3' } })).rejects.toMatchObject({
        code: 409,
        reason: 'Conflict',
      });
    }
    await cluster.delete(CONFIG_MAPS, key, { uid: 'another' });
    expect((await cluster.get(CONFIG_MAPS, key))?.data).toEqual({ value: '2' });
    await cluster.delete(CONFIG_MAPS, key, { uid });
    await cluster.delete(CONFIG_MAPS, key);
    expect(await cluster.get(CONFIG_MAPS, key)).toBeUndefined();
  });

  test("a custom object's UID is a precondition too", async () => {
    const key = { namespace, name: 'template' };
    await cluster.create(WORKFLOW_TEMPLATES, { metadata: key, spec: {} });
    const patch = { metadata: { uid: 'another' }, spec: { entrypoint: 'main' } };
    await expect(cluster.patch(WORKFLOW_TEMPLATES, key, patch)).rejects.toMatchObject({ reason: 'Conflict' });
  });

  test.each(['', '..', '../secrets/minio'])('the name "%s" reaches no other path', async (name) => {
    await expect(cluster.get(CONFIG_MAPS, { namespace, name })).rejects.toMatchObject({ code: 400 });
  });

  test('many requests share a few connections, and a paginated list is complete', async () => {
    const proxy = await startProxy();
    const configMaps = createConfigMapGroup();
    await Promise.all(Array.from({ length: 250 }, (_, index) => configMaps.create(`n${index}`, '1', proxy.cluster)));
    expect(proxy.connectionCount).toBeLessThanOrEqual(32);
    expect(await cluster.list(CONFIG_MAPS, configMaps.query)).toHaveLength(250);
    expect(await configMaps.watch(cluster)).toHaveLength(250);
  });

  test('a metadata-only list may be empty, and has no data', async () => {
    const configMaps = createConfigMapGroup();
    const query = { ...configMaps.query, isMetadataOnly: true };
    expect(await cluster.list(CONFIG_MAPS, query)).toEqual([]);
    await configMaps.create('a');
    expect((await cluster.list(CONFIG_MAPS, query)).map(({ data }) => data)).toEqual([undefined]);
  });

  test('the error for an unreachable server includes its address', async () => {
    const proxy = await startProxy();
    proxy.isRejecting = true;
    await expect(proxy.cluster.get(CONFIG_MAPS, { namespace, name: 'a' })).rejects.toMatchObject({
      code: 0,
      message: expect.stringContaining(proxy.client.server),
    });
  });
});

describe('watches', () => {
  test('report existing objects and each change, even if a handler throws', async () => {
    const configMaps = createConfigMapGroup();
    await configMaps.create('a');
    const events = await configMaps.watch(cluster);
    expect(events).toEqual(['a=1']);
    const largeValue = 'ü'.repeat(200_000);
    await configMaps.create('b', 'throw');
    await configMaps.create('c', largeValue);
    await cluster.delete(CONFIG_MAPS, configMaps.getKey('a'));
    await cluster.patch(CONFIG_MAPS, configMaps.getKey('b'), { metadata: { labels: { group: null } } });
    await waitUntil(() => expect(events).toEqual(['a=1', 'b=throw', `c=${largeValue}`, '-a', '-b']));
  });

  test.each(['reset', 'stall'] as const)('neither lose nor repeat events after a connection %s', async (fault) => {
    const proxy = await startProxy();
    const configMaps = createConfigMapGroup();
    const events = await configMaps.watch(proxy.cluster);
    await configMaps.create('a');
    await waitUntil(() => expect(events).toEqual(['a=1']));
    proxy[fault]();
    await configMaps.create('b');
    await waitUntil(() => expect(events).toEqual(['a=1', 'b=1']));
  });

  test('relist when their resourceVersion has expired, and distinguish a recreated object from an edited one', async () => {
    const proxy = await startProxy();
    const configMaps = createConfigMapGroup();
    for (const name of ['edited', 'deleted', 'recreated', 'same']) await configMaps.create(name);
    // Instead of waiting for the resourceVersion to expire, request one from before the CRD existed, which is rejected.
    const openStream = proxy.client.openStream.bind(proxy.client);
    let expireVersion = () => {};
    const expiryPromise = new Promise<void>((resolve) => {
      expireVersion = resolve;
    });
    proxy.client.openStream = async (_path, ...rest) => {
      proxy.client.openStream = openStream;
      await expiryPromise;
      return openStream(buildQueryPath(WORKFLOW_TEMPLATES, {}, { watch: 'true', resourceVersion: '1' }), ...rest);
    };
    const events = await configMaps.watch(proxy.cluster);
    events.length = 0;
    await cluster.patch(CONFIG_MAPS, configMaps.getKey('edited'), { data: { value: '2' } });
    await cluster.delete(CONFIG_MAPS, configMaps.getKey('deleted'));
    await cluster.delete(CONFIG_MAPS, configMaps.getKey('recreated'));
    await configMaps.create('recreated', 'new');
    expireVersion();
    await waitUntil(() =>
      expect(events).toEqual(['edited=2', '-recreated (no last state)', 'recreated=new', '-deleted (no last state)']),
    );
  });

  test('wait for a server that is down at the start', async () => {
    const proxy = await startProxy();
    const configMaps = createConfigMapGroup();
    await configMaps.create('a');
    proxy.isRejecting = true;
    const eventsPromise = configMaps.watch(proxy.cluster);
    await expect(proxy.cluster.list(CONFIG_MAPS, configMaps.query)).rejects.toMatchObject({ code: 0 });
    proxy.isRejecting = false;
    expect(await eventsPromise).toEqual(['a=1']);
  });

  test('report a missing CRD or permission', async () => {
    const watcher = { onChange() {}, onRemove() {} };
    const unknownTypeWatch = cluster.watch(defineResourceType('argoproj.io/v1alpha1', 'Absent'), {}, watcher);
    await expect(unknownTypeWatch.synced).rejects.toEqual(
      new UserError("the cluster has no absents in argoproj.io/v1alpha1: install Argo's CRDs first"),
    );
    const { getCredentials } = await loadKubeconfigEndpoint(environment.controllerKubeconfig);
    const controllerCluster = new KubeCluster(new ApiClient({ ...endpoint, getCredentials }));
    await expect(controllerCluster.watch(SECRETS, {}, watcher).synced).rejects.toThrow(
      /^cannot watch secrets across the cluster: .*"system:serviceaccount:argo:tiphys" cannot list/,
    );
  });
});
