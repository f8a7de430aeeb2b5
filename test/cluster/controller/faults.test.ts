// The five Argo defects that Tiphys fixes, and a controller crash, on a real kubelet.
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { defineResourceType, PODS } from '../../../src/api/resources.ts';
import {
  api,
  cluster,
  createNamespace,
  environment,
  findFreeClusterPort,
  generateUniqueName,
  getNode,
  startController,
  startService,
  type TestNamespace,
  waitUntil,
} from '../../support/cluster.ts';

const WEBHOOKS = defineResourceType('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', false);
const QUOTAS = defineResourceType('v1', 'ResourceQuota');
const buildShellContainer = (script) => ({ image: 'busybox', command: ['sh', '-c', script] });
const buildWorkflow = (template, spec = {}) => ({
  spec: { entrypoint: 'main', ...spec, templates: [{ name: 'main', ...template }] },
});
const getNodePhases = ({ status }) =>
  Object.fromEntries(Object.values(status.nodes).map(({ displayName, phase }) => [displayName, phase]));

let sharedNamespace: TestNamespace;
beforeAll(async () => {
  sharedNamespace = await createNamespace();
});
afterAll(() => sharedNamespace.delete());

describe.concurrent('a container set that never starts fails, including all its container nodes', () => {
  const containerSet = {
    containers: [
      { name: 'one', ...buildShellContainer('true') },
      { name: 'two', ...buildShellContainer('true'), dependencies: ['one'] },
    ],
  };

  it.each([
    ['an init container fails', { initContainers: [{ name: 'setup', ...buildShellContainer('exit 1') }] }, 'setup'],
    ['the kubelet rejects it', { podSpecPatch: '{nodeName: node, nodeSelector: {absent: label}}' }, 'NodeAffinity'],
    ['it cannot be scheduled in time', { nodeSelector: { absent: 'label' }, pendingTimeout: '2s' }, 'timeout'],
  ])('when %s', async (_, fields, cause) => {
    const workflow = await sharedNamespace.runWorkflow(buildWorkflow({ containerSet, ...fields }));
    expect(workflow.status.message).toContain(cause);
    expect(Object.values(getNodePhases(workflow))).toEqual(Array(3).fill(expect.stringMatching(/^(Failed|Error)$/)));
  });
});

describe.concurrent('variables', () => {
  it('of a completed step always resolve, in many concurrent workflows', async () => {
    const workflow = `
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: list, template: list}]
        - [{name: each, template: take, withParam: "{{steps.list.outputs.result}}", arguments: {parameters: [{name: word, value: "{{item}}"}]}}]
    - {name: list, container: {image: busybox, command: [echo, '["red", "green"]']}}
    - {name: take, inputs: {parameters: [{name: word}]}, suspend: {duration: "0"}}`;
    for (const completedWorkflow of await Promise.all(
      Array.from({ length: 8 }, () => sharedNamespace.runWorkflow(workflow)),
    )) {
      expect(getNodePhases(completedWorkflow)).toMatchObject({
        'each(0:red)': 'Succeeded',
        'each(1:green)': 'Succeeded',
      });
    }
  });

  it('resolve to the actual pod name under a default retry strategy', async () => {
    const env = [{ name: 'REAL', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }];
    const workflow = await sharedNamespace.runWorkflow(
      buildWorkflow(
        { container: { ...buildShellContainer('test {{pod.name}} = $REAL && test {{retries}} = 1'), env } },
        { templateDefaults: { retryStrategy: { limit: 1 } } },
      ),
    );
    expect(workflow.status).toMatchObject({ phase: 'Succeeded', progress: '1/2' });
  });
});

describe.concurrent('a lost pod is an Error that the default policy retries', () => {
  const getPodPath = ({ namespace, name }) => `/api/v1/namespaces/${namespace}/pods/${name}`;

  it.each([
    ['deleted', (pod) => cluster.delete(PODS, pod), /deleted/],
    ['deleted by force', (pod) => cluster.delete(PODS, pod, { gracePeriodSeconds: 0 }), /deleted/],
    [
      'evicted',
      ({ namespace, name }) =>
        api.requestJson({
          method: 'POST',
          path: `${getPodPath({ namespace, name })}/eviction`,
          body: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } },
        }),
      /evict/i,
    ],
  ])('when it is %s', async (_, removePod, cause) => {
    const name = await sharedNamespace.submit(
      buildWorkflow({
        container: buildShellContainer('test {{retries}} = 1 || exec sleep 600'),
        retryStrategy: { limit: 1 },
      }),
    );
    await sharedNamespace.waitForNode(name, `${name}(0)`, 'Running');
    await removePod(sharedNamespace.listCreatedPods(name)[0].metadata);
    const workflow = await sharedNamespace.waitForCompletion(name);
    expect(getNode(workflow, `${name}(0)`)).toMatchObject({ phase: 'Error', message: expect.stringMatching(cause) });
    expect([workflow.status.phase, sharedNamespace.listCreatedPods(name).length]).toEqual(['Succeeded', 2]);
  });

  it("but a program's own exit with the same code is Failed", async () => {
    const workflow = await sharedNamespace.runWorkflow(
      buildWorkflow({
        container: buildShellContainer('exit 143'),
        retryStrategy: { limit: 1, retryPolicy: 'OnError' },
      }),
    );
    expect(workflow.status).toMatchObject({ phase: 'Failed', progress: '0/1' });
  });
});

describe('admission', () => {
  const pkiDirectory = path.join(path.dirname(environment.kubeconfig), 'pki');

  async function createWebhookNamespace(port) {
    const namespace = await createNamespace();
    const metadata = { name: generateUniqueName('hook'), namespace: '' };
    const webhook = {
      name: 'pods.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace.name } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
      clientConfig: { url: `https://127.0.0.1:${port}`, caBundle: readFileSync(`${pkiDirectory}/cert.pem`, 'base64') },
    };
    await cluster.create(WEBHOOKS, { metadata, webhooks: [webhook] });
    const deleteWebhook = () => cluster.delete(WEBHOOKS, metadata);
    onTestFinished(() => Promise.all([deleteWebhook(), namespace.delete()]));
    await waitUntil(() =>
      expect(namespace.runKubectl('run', 'probe', '--image=busybox', '--dry-run=server')).rejects.toThrow('webhook'),
    );
    return { namespace, deleteWebhook };
  }

  it("fails the workflow with Error and the webhook's message when a webhook denies the pod", async () => {
    const port = await findFreeClusterPort();
    const server = await startService(
      'webhook',
      [process.execPath, path.join(import.meta.dirname, '../support/denying-webhook.mjs'), pkiDirectory, String(port)],
      (output) => output.includes('ready'),
    );
    onTestFinished(() => server.kill());
    const { namespace } = await createWebhookNamespace(port);
    expect(
      (await namespace.runWorkflow(buildWorkflow({ container: buildShellContainer('true') }))).status,
    ).toMatchObject({
      phase: 'Error',
      message: expect.stringContaining('no pods here'),
    });
  });

  it('retries while a webhook is unavailable, with the reason in the node message', async () => {
    const { namespace, deleteWebhook } = await createWebhookNamespace(await findFreeClusterPort());
    const name = await namespace.submit(buildWorkflow({ container: buildShellContainer('true') }));
    await namespace.waitForWorkflow(name, (workflow) => /webhook/.test(getNode(workflow, name).message));
    await deleteWebhook();
    expect((await namespace.waitForCompletion(name)).status.phase).toBe('Succeeded');
  });

  it('retries while the quota is exceeded, with the reason in the node message', async () => {
    const namespace = await createNamespace();
    onTestFinished(() => namespace.delete());
    const quota = { namespace: namespace.name, name: 'none' };
    await cluster.create(QUOTAS, { metadata: quota, spec: { hard: { pods: '0' } } });
    const name = await namespace.submit(buildWorkflow({ container: buildShellContainer('true') }));
    await namespace.waitForWorkflow(name, (workflow) => /quota/.test(getNode(workflow, name).message));
    await cluster.delete(QUOTAS, quota);
    expect((await namespace.waitForCompletion(name)).status.phase).toBe('Succeeded');
  });
});

it('a controller that is killed in the middle of a DAG finishes it when started again, and runs no pod twice', {
  timeout: 120_000,
}, async () => {
  const controller = await startController();
  const namespace = await createNamespace({ instanceID: controller.instanceID });
  onTestFinished(() => Promise.all([controller.kill(), namespace.delete()]));
  const buildTask = (name, depends) => ({ name, depends, template: 'work' });
  const name = await namespace.submit({
    spec: {
      entrypoint: 'main',
      podGC: { strategy: 'OnPodCompletion', deleteDelayDuration: '0s' },
      templates: [
        {
          name: 'main',
          dag: { tasks: [buildTask('a'), buildTask('b', 'a'), buildTask('c', 'a'), buildTask('d', 'b && c')] },
        },
        { name: 'work', container: buildShellContainer('sleep 1') },
      ],
    },
  });
  await namespace.waitForNode(name, 'a', 'Succeeded');
  await controller.kill('SIGKILL');
  await controller.start();
  expect((await namespace.waitForCompletion(name)).status).toMatchObject({ phase: 'Succeeded', progress: '4/4' });
  expect(namespace.listCreatedPods(name)).toHaveLength(4);
});
