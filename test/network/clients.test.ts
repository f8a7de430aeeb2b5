// The controller's clients, behind a proxy and with a private CA. Only the proxy can resolve the `.invalid` names.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import net, { type AddressInfo } from 'node:net';
import path from 'node:path';
import { createServer } from 'node:tls';
import { NativeConnection } from '@temporalio/worker';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import { checkTemporal } from '../../src/cli/doctor/temporal.ts';
import { ApiClient } from '../../src/kube/api-client.ts';
import { loadKubeconfigEndpoint } from '../../src/kube/kubeconfig.ts';
import { loadTemporalSettings } from '../../src/temporal/client/connection-settings.ts';
import { startForwardProxy } from '../support/proxy.ts';
import { startHttpServer } from '../support/servers.ts';
import { startTemporal } from '../support/temporal.ts';
import { setUpPrivateNetwork } from './support.ts';

// grpc-js reads this at import, and then trusts no other certificates.
vi.hoisted(() => vi.stubEnv('GRPC_DEFAULT_SSL_ROOTS_FILE_PATH', undefined));
const temporal = await startTemporal();
afterAll(temporal.stop);
const { tls, routes, proxy, directory } = await setUpPrivateNetwork('kubernetes.invalid', 'temporal.invalid');

async function getVersion(cluster: object): Promise<unknown> {
  const file = path.join(directory, 'kubeconfig');
  const contexts = [{ name: 'test', context: { cluster: 'test' } }];
  writeFileSync(file, JSON.stringify({ 'current-context': 'test', contexts, clusters: [{ name: 'test', cluster }] }));
  return new ApiClient(await loadKubeconfigEndpoint(file)).requestJson({ method: 'GET', path: '/version' });
}

it("reaches the API server through HTTPS_PROXY, or through the kubeconfig's proxy-url", async () => {
  const apiServer = await startHttpServer((_, response) => response.end('{"major":"1"}'), tls);
  onTestFinished(apiServer.stop);
  routes['kubernetes.invalid:6443'] = apiServer.port;
  const otherProxy = await startForwardProxy(routes);
  onTestFinished(otherProxy.stop);
  const server = 'https://kubernetes.invalid:6443';

  expect(await getVersion({ server })).toEqual({ major: '1' });
  const explicitCluster = { server, 'proxy-url': otherProxy.url, 'certificate-authority-data': btoa(tls.cert) };
  expect(await getVersion(explicitCluster)).toEqual({ major: '1' });
  expect([proxy.targets, otherProxy.targets]).toEqual([['kubernetes.invalid:6443'], ['kubernetes.invalid:6443']]);
});

it('reaches Temporal through HTTPS_PROXY and trusts SSL_CERT_FILE, in the controller and in `doctor`', async () => {
  const tlsTerminator = createServer({ ...tls, ALPNProtocols: ['h2'] }, (socket) => {
    const upstream = net.connect(Number(temporal.address.split(':')[1]), '127.0.0.1');
    socket
      .on('error', () => upstream.destroy())
      .pipe(upstream.on('error', () => socket.destroy()))
      .pipe(socket);
  });
  await once(tlsTerminator.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void tlsTerminator.close());
  const address = 'temporal.invalid:7233';
  routes[address] = (tlsTerminator.address() as AddressInfo).port;
  vi.stubEnv('TEMPORAL_TLS', 'true');

  const connectionOptions = loadTemporalSettings({ temporalAddress: address }, process.env).connection;
  const connection = await NativeConnection.connect({ address, ...connectionOptions });
  const { namespaceInfo } = await connection.workflowService.describeNamespace({ namespace: 'default' });
  await connection.close();
  expect(namespaceInfo?.name).toBe('default');
  expect(await checkTemporal(address, 'default')).toMatchObject({
    verdict: 'ok',
    detail: expect.stringContaining('has the namespace'),
  });
  expect(
    loadTemporalSettings({ temporalAddress: address }, { ...process.env, NO_PROXY: '.invalid' }).connection.proxy,
  ).toBeUndefined();
});
