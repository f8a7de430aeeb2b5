// `tiphys history` and `why` against the controller, through the API server's proxy and under the shipped roles.
import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { dump, load } from 'js-yaml';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { getIdentity } from '../../../src/api/workflow.ts';
import { ApiClient } from '../../../src/kube/api-client.ts';
import { loadKubeconfigEndpoint } from '../../../src/kube/kubeconfig.ts';
import { parseHistory } from '../../../src/replay/history.ts';
import { Replayer } from '../../../src/replay/replayer.ts';
import {
  computeTicketProof,
  HISTORY_PATH,
  HISTORY_SERVICE,
  HistoryChannel,
  TICKET_PATH,
} from '../../../src/temporal/client/history-protocol.ts';
import { createNamespace, environment, runInCluster, type TestNamespace, waitUntil } from '../../support/cluster.ts';
import { CLUSTER_DIR, runCommand } from '../support/commands.ts';

/** The controller runs outside any pod, on the node's address. A `hostNetwork` pod makes the Service route to it. */
const SERVICE_MANIFESTS = `
{apiVersion: v1, kind: Service, metadata: {name: tiphys}, spec: {selector: {app: history}, ports: [{name: history, port: 6061}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: history}}
---
apiVersion: v1
kind: Pod
metadata: {name: history, labels: {app: history}}
spec:
  hostNetwork: true
  serviceAccountName: history
  terminationGracePeriodSeconds: 0
  containers: [{name: main, image: busybox, command: [sleep, "600"]}]
`;
const buildMutexWorkflow = (name, script) =>
  `metadata: {name: ${name}}\nspec: {entrypoint: main, templates: [{name: main, synchronization: {mutexes: [{name: shared}]}, container: {image: busybox, command: [sh, -c, "${script}"]}}]}`;

let namespace: TestNamespace;
let tempDirectory;
let failedWorkflow;

beforeAll(async () => {
  [namespace, tempDirectory] = await Promise.all([createNamespace(), mkdtemp(path.join(tmpdir(), 'tiphys-history-'))]);
  await runInCluster('kubectl', ['-n', 'argo', 'apply', '-f', '-'], SERVICE_MANIFESTS);
  await namespace.runKubectl('create', 'serviceaccount', 'reader');
  await namespace.runKubectl(
    'create',
    'role',
    'reader',
    '--verb=get',
    '--resource=workflows.argoproj.io,pods/log',
    '--resource-name=failed',
  );
  await namespace.runKubectl(
    'create',
    'rolebinding',
    'reader',
    '--role=reader',
    '--user=ada',
    `--serviceaccount=${namespace.name}:reader`,
  );
  failedWorkflow = await namespace.runWorkflow(buildMutexWorkflow('failed', 'echo the cause; exit 1'));
  await waitUntil(async () => expect((await runTiphys(environment.kubeconfig, 'history', 'failed')).code).toBe(0));
});
afterAll(async () => {
  await runInCluster('kubectl', ['-n', 'argo', 'delete', '--wait=false', '-f', '-'], SERVICE_MANIFESTS);
  await Promise.all([namespace.delete(), rm(tempDirectory, { recursive: true })]);
});

function runTiphys(kubeconfig, ...args) {
  return new Promise<{ code; stdout; stderr }>((resolve) => {
    const command = [environment.tiphys, ...args, '--kubeconfig', kubeconfig, '-n', namespace.name];
    execFile(process.execPath, command, (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }));
  });
}

async function writeKubeconfig(name, user) {
  const config = load(await readFile(environment.kubeconfig, 'utf8'));
  config.users[0].user = user;
  await writeFile(path.join(tempDirectory, name), dump(config));
  return path.join(tempDirectory, name);
}

async function writeCertificateKubeconfig(name) {
  const [key, certificate] = [path.join(tempDirectory, `${name}.key`), path.join(tempDirectory, `${name}.crt`)];
  await runCommand('openssl', [
    ...['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', `/CN=${name}`, '-keyout', key, '-out', certificate],
    ...['-CA', `${CLUSTER_DIR}/pki/cert.pem`, '-CAkey', `${CLUSTER_DIR}/pki/key.pem`],
  ]);
  return writeKubeconfig(name, { 'client-certificate': certificate, 'client-key': key });
}

const writeTokenKubeconfig = async (name) =>
  writeKubeconfig(name, { token: (await namespace.runKubectl('create', 'token', name)).trim() });

it.each([
  ['a token', () => writeTokenKubeconfig('reader')],
  ['a client certificate', () => writeCertificateKubeconfig('ada')],
])('serves a caller with %s who may read just that Workflow', async (_, createKubeconfig) => {
  const file = await createKubeconfig();
  await waitUntil(async () => {
    const { stdout, stderr } = await runTiphys(file, 'history', 'failed');
    const replayer = new Replayer(parseHistory(stdout, stderr));
    expect(replayer.getWorkflow(replayer.lastFrameIndex).status).toEqual(failedWorkflow.status);
  });
});

it('rejects a caller who may not read the Workflow, even with access to the port', async () => {
  const kubeconfig = await writeCertificateKubeconfig('grace');
  expect(await runTiphys(kubeconfig, 'history', 'failed')).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('User "grace" cannot get resource "workflows"'),
  });
  const client = new ApiClient(await loadKubeconfigEndpoint(kubeconfig));
  const postJson = (requestPath, body) =>
    client.requestJson({
      method: 'POST',
      path: `/api/v1/namespaces/argo/services/${HISTORY_SERVICE}/proxy${requestPath}`,
      body,
    });
  expect(await postJson(TICKET_PATH, getIdentity(failedWorkflow))).toEqual({});
  const { publicKey } = new HistoryChannel('');
  const request = {
    ...getIdentity(failedWorkflow),
    publicKey,
    expiresAtMs: Date.now() + 60_000,
    proof: computeTicketProof('', publicKey),
  };
  await expect(postJson(HISTORY_PATH, request)).rejects.toThrow("has no valid proof of the workflow's ticket");
});

it("shows a failed step's log, and names the workflow that holds a lock", async () => {
  const runWhy = async (name) => (await runTiphys(environment.kubeconfig, 'why', name)).stdout;
  expect(await runWhy('failed')).toContain('│ the cause');
  await namespace.waitForNode(await namespace.submit(buildMutexWorkflow('holder', 'sleep 600')), 'holder', 'Running');
  await namespace.waitForNode(await namespace.submit(buildMutexWorkflow('waiter', 'true')), 'waiter', 'Pending');
  expect(await runWhy('waiter')).toContain(`held by: holder in ${namespace.name}/holder`);
});
