// The built controller, with the real API server and a real Temporal behind TLS proxies that the test controls.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { TLSSocket } from 'node:tls';
import { Connection } from '@temporalio/client';
import getPort from 'get-port';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { CONFIG_MAPS, NAMESPACES, WORKFLOWS } from '../../../src/api/resources.ts';
import { cluster, endpoint, environment, generateUniqueName } from '../../support/cluster.ts';
import { startTemporal } from '../../support/temporal.ts';
import { createCertificate, startTemporalTlsProxy } from '../../support/tls.ts';

const POLL_OPTIONS = { timeout: 40_000 };
const temporal = await startTemporal();
afterAll(() => temporal.stop());
const authority = await createCertificate('authority');
const { cert, key } = await createCertificate('server.test', authority);
const MUTUAL_TLS = { cert, key, ca: authority.cert, requestCert: true, rejectUnauthorized: true };

/** Accepts the client certificates of `state.users` as the administrator. */
async function startApiProxy(port: number) {
  const state = { hasCrds: true, users: ['first'] };
  const credentials = await endpoint.getCredentials();
  const proxy = createServer(MUTUAL_TLS, (clientRequest, response) => {
    const user = (clientRequest.socket as TLSSocket).getPeerCertificate().subject.CN;
    if (!state.users.includes(user)) return response.writeHead(401).end('Unauthorized');
    if (!state.hasCrds && clientRequest.url.startsWith('/apis/argoproj.io')) return response.writeHead(404).end();
    const { host: _host, ...headers } = clientRequest.headers;
    const options = { ...endpoint.tls, method: clientRequest.method, headers: { ...headers, ...credentials.headers } };
    const upstreamRequest = request(endpoint.server + clientRequest.url, options, (upstreamResponse) =>
      upstreamResponse.pipe(response.writeHead(upstreamResponse.statusCode, upstreamResponse.headers)),
    );
    response.on('close', () => upstreamRequest.destroy());
    clientRequest.pipe(upstreamRequest.on('error', () => response.destroy()));
  });
  await once(proxy.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());
  return state;
}

async function createInstallation(configData: Record<string, string> = {}) {
  const namespace = generateUniqueName('startup');
  await cluster.create(NAMESPACES, { metadata: { name: namespace } });
  const data = { instanceID: namespace, metricsConfig: 'enabled: false', ...configData };
  await cluster.create(CONFIG_MAPS, { metadata: { namespace, name: 'workflow-controller-configmap' }, data });
  const directory = mkdtempSync(path.join(tmpdir(), 'tiphys-startup-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const ports = { api: await getPort(), temporal: await getPort(), health: await getPort() };

  async function writeKubeconfig(userName: string) {
    const user = await createCertificate(userName, authority);
    const tls = { 'certificate-authority-data': btoa(authority.cert), 'tls-server-name': 'server.test' };
    const kubeconfig = {
      'current-context': 'test',
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      clusters: [{ name: 'test', cluster: { server: `https://127.0.0.1:${ports.api}`, ...tls } }],
      users: [
        { name: 'test', user: { 'client-certificate-data': btoa(user.cert), 'client-key-data': btoa(user.key) } },
      ],
    };
    writeFileSync(`${directory}/kubeconfig`, JSON.stringify(kubeconfig));
  }

  async function writeTemporalCertificate(name: string, notAfter?: Date) {
    const client = await createCertificate(name, authority, notAfter);
    writeFileSync(`${directory}/tls.pem`, `${client.cert}\n${client.key}`);
  }

  function startController(variables: Record<string, string> = {}) {
    const args = [
      ...['controller', `--namespace=${namespace}`, '--namespaced', '--executor-image=unused'],
      ...['--listen-address=127.0.0.1', `--health-port=${ports.health}`, '--history-port=0'],
    ];
    const env = {
      KUBECONFIG: `${directory}/kubeconfig`,
      TEMPORAL_ADDRESS: `127.0.0.1:${ports.temporal}`,
      TEMPORAL_TLS_SERVER_NAME: 'server.test',
      TEMPORAL_TLS_SERVER_CA_CERT_DATA: authority.cert,
      TEMPORAL_TLS_CLIENT_CERT_PATH: `${directory}/tls.pem`,
      TEMPORAL_TLS_CLIENT_KEY_PATH: `${directory}/tls.pem`,
      ...variables,
    };
    const child = spawn(process.execPath, [environment.tiphys, ...args], { env });
    onTestFinished(() => void child.kill('SIGKILL'));
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (bytes) => (output += bytes));
    return {
      child,
      exited: once(child, 'close').then(([code]) => ({ code, output })),
      waitForLog: (pattern: string | RegExp) => expect.poll(() => output, POLL_OPTIONS).toMatch(pattern),
    };
  }

  const fetchStatusCode = async (urlPath: string) => (await fetch(`http://127.0.0.1:${ports.health}${urlPath}`)).status;
  const waitForReadyz = (statusCode: number) =>
    expect
      .poll(() => Promise.all([fetchStatusCode('/healthz'), fetchStatusCode('/readyz')]), POLL_OPTIONS)
      .toEqual([200, statusCode]);

  async function runWorkflow() {
    const labels = { 'workflows.argoproj.io/controller-instanceid': namespace };
    const spec = { entrypoint: 'main', templates: [{ name: 'main', suspend: { duration: '0' } }] };
    const { name } = await cluster.create(WORKFLOWS, { metadata: { namespace, generateName: 'w-', labels }, spec });
    await expect
      .poll(async () => (await cluster.get(WORKFLOWS, { namespace, name })).status?.phase, POLL_OPTIONS)
      .toBe('Succeeded');
  }

  await Promise.all([writeKubeconfig('first'), writeTemporalCertificate('first')]);
  return { ports, writeKubeconfig, writeTemporalCertificate, startController, waitForReadyz, runWorkflow };
}

test('waits for Kubernetes, the CRDs and Temporal, and is live but not ready meanwhile', async () => {
  const { ports, startController, waitForReadyz, runWorkflow } = await createInstallation();
  const controller = startController();
  await controller.waitForLog('cannot reach the Kubernetes API server');
  await waitForReadyz(503);
  const apiState = await startApiProxy(ports.api);
  apiState.hasCrds = false;
  await controller.waitForLog("install Argo's CRDs");
  await waitForReadyz(503);
  apiState.hasCrds = true;
  await controller.waitForLog('cannot use Temporal');
  await waitForReadyz(503);
  await startTemporalTlsProxy(temporal.address, MUTUAL_TLS, ports.temporal);
  await waitForReadyz(200);
  await runWorkflow();
  controller.child.kill('SIGTERM');
  expect((await controller.exited).code).toBe(0);
});

test('waits for its Temporal namespace to be registered', async () => {
  const { ports, startController, waitForReadyz } = await createInstallation();
  await Promise.all([startApiProxy(ports.api), startTemporalTlsProxy(temporal.address, MUTUAL_TLS, ports.temporal)]);
  const controller = startController({ TEMPORAL_NAMESPACE: 'late' });
  await controller.waitForLog(/late is not found.*retrying startup/);
  await waitForReadyz(503);
  const connection = await Connection.connect({ address: temporal.address });
  onTestFinished(() => connection.close());
  await connection.workflowService.registerNamespace({
    namespace: 'late',
    workflowExecutionRetentionPeriod: { seconds: 86_400 },
  });
  await waitForReadyz(200);
});

test('exits on SIGTERM while it waits, and on an invalid setting', async () => {
  const { ports, startController } = await createInstallation({ parallelism: 'many' });
  const waitingController = startController();
  await waitingController.waitForLog('retrying startup');
  waitingController.child.kill('SIGTERM');
  expect((await waitingController.exited).code).toBe(0);
  const expectFailure = async (variables: Record<string, string>, message: RegExp) =>
    expect(await startController(variables).exited).toEqual({ code: 1, output: expect.stringMatching(message) });
  await expectFailure({ TEMPORAL_TLS: 'maybe' }, /^tiphys: TEMPORAL_TLS must be true or false/);
  await startApiProxy(ports.api);
  await expectFailure({}, /^tiphys: ConfigMap .* is invalid: .*parallelism/m);
});

test("exits if Temporal's certificate is from an unknown authority", async () => {
  const { ports, startController } = await createInstallation();
  const foreignAuthority = await createCertificate('foreign');
  await startApiProxy(ports.api);
  await startTemporalTlsProxy(temporal.address, MUTUAL_TLS, ports.temporal);
  const { exited: exitPromise } = startController({ TEMPORAL_TLS_SERVER_CA_CERT_DATA: foreignAuthority.cert });
  expect(await exitPromise).toEqual({
    code: 1,
    output: expect.stringMatching(/^tiphys: cannot use Temporal .*UnknownIssuer/m),
  });
});

test('is not ready while a client certificate is invalid, and uses a renewed one without a restart', async () => {
  const installation = await createInstallation();
  const { ports, waitForReadyz } = installation;
  const apiState = await startApiProxy(ports.api);
  const { proxy } = await startTemporalTlsProxy(temporal.address, MUTUAL_TLS, ports.temporal);
  const clientNames: string[] = [];
  proxy.on('secureConnection', (socket) => clientNames.push(socket.getPeerCertificate().subject.CN));
  const controller = installation.startController();
  await waitForReadyz(200);

  apiState.users = ['renewed'];
  await waitForReadyz(503);
  await installation.writeKubeconfig('renewed');
  await waitForReadyz(200);

  await installation.writeTemporalCertificate('expired', new Date(Date.now() - 1000));
  await controller.waitForLog('retaining the current ones');
  await waitForReadyz(200);
  await installation.writeTemporalCertificate('short-lived', new Date(Date.now() + 10_000));
  await controller.waitForLog(/reconnecting.*the controller is running/s);
  await waitForReadyz(200);
  await waitForReadyz(503);
  await installation.writeTemporalCertificate('renewed');
  await expect.poll(() => clientNames.filter((name) => name === 'renewed').length, POLL_OPTIONS).toBeGreaterThan(1);
  await waitForReadyz(200);
  await installation.runWorkflow();
});
