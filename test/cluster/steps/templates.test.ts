import { afterAll, describe, expect, test, vi } from 'vitest';
import type { Template, Workflow } from '../../../src/api/index.ts';
import { LABEL } from '../../../src/api/labels.ts';
import { CONFIG_MAPS } from '../../../src/api/resources.ts';
import { cluster, createNamespace, getNode, startController, type TestNamespace } from '../../support/cluster.ts';

const TIMEOUT_MS = 180_000;
const namespace = await createNamespace();
afterAll(() => namespace.delete());

/** Runs `groups` sequentially, and continues after a failure. Each step is named after its template. */
async function runSteps(groups: Template[][], spec: object = {}, target: TestNamespace = namespace): Promise<Workflow> {
  const continueOn = { failed: true };
  const steps = groups.map((group) => group.map(({ name }) => ({ name, template: name, continueOn })));
  const name = await target.submit({
    spec: { entrypoint: 'main', templates: [{ name: 'main', steps }, ...groups.flat()], ...spec },
  });
  return target.waitForCompletion(name, TIMEOUT_MS);
}

function getOutputValues(workflow: Workflow, step: string) {
  const { outputs, message } = getNode(workflow, step);
  return outputs?.parameters?.map(({ value }) => value) ?? message;
}

const buildConfigMapManifest = (name: string, data: object = {}) =>
  JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
const buildOutputs = (...sources: object[]) => ({
  parameters: sources.map((valueFrom, index) => ({ name: `p${index}`, valueFrom })),
});

describe.concurrent('templates with no container', { timeout: TIMEOUT_MS }, () => {
  test('resource applies, patches, reads and deletes', async () => {
    const applyResource = {
      action: 'apply',
      setOwnerReference: true,
      manifest: buildConfigMapManifest('thing', { a: '1', b: '<2>' }),
    };
    const patch = {
      action: 'patch',
      mergeStrategy: 'json',
      flags: ['cm', 'thing'],
      manifest: '[{op: remove, path: /data/a}]',
    };
    const workflow = await runSteps([
      [
        {
          name: 'apply',
          resource: applyResource,
          outputs: buildOutputs(
            { jsonPath: '{.metadata.ownerReferences[0].kind}/{.data.a}' },
            { jqFilter: '.data | keys[]' },
          ),
        },
      ],
      [{ name: 'patch', resource: patch, outputs: buildOutputs({ jqFilter: '.data' }) }],
      [
        { name: 'delete', resource: { action: 'delete', manifest: buildConfigMapManifest('thing') } },
        {
          name: 'absent',
          resource: { action: 'get', flags: ['--ignore-not-found'], manifest: buildConfigMapManifest('absent') },
          outputs: buildOutputs({ jqFilter: '.', default: 'none' }),
        },
        {
          name: 'bad-filter',
          resource: { action: 'create', manifest: buildConfigMapManifest('other') },
          outputs: buildOutputs({ jqFilter: '.kind | keys' }),
        },
      ],
    ]);
    expect(['apply', 'patch', 'absent', 'bad-filter'].map((step) => getOutputValues(workflow, step))).toEqual([
      ['Workflow/1', 'a\nb'],
      ['{"b":"\\u003c2\\u003e"}'],
      ['none'],
      expect.stringMatching(/output parameter p0: .*has no keys/),
    ]);
    expect(await cluster.get(CONFIG_MAPS, { namespace: namespace.name, name: 'thing' })).toBeUndefined();
  });

  test('resource has outputs after its failureCondition, and for a get by selector', async () => {
    const buildCreateTemplate = (name: string) => ({
      name,
      resource: {
        action: 'create',
        failureCondition: 'data.state == failed',
        manifest: `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}, labels: {listed: 'yes'}}\ndata: {state: ${name}}`,
      },
      outputs: buildOutputs({ jsonPath: '{.data.state}' }, { jqFilter: '.metadata.name' }),
    });
    const buildListTemplate = (name: string, selector: string) => ({
      name,
      resource: { action: 'get', flags: ['configmaps', '--selector', selector] },
      outputs: buildOutputs({ jsonPath: '{.items[*].metadata.name}' }, { jqFilter: '.items | length' }),
    });
    const workflow = await runSteps([
      [buildCreateTemplate('failed'), buildCreateTemplate('passed')],
      [buildListTemplate('two', 'listed=yes'), buildListTemplate('none', 'listed=no')],
    ]);
    expect(
      ['failed', 'two', 'none'].map((step) => [getNode(workflow, step).phase, getOutputValues(workflow, step)]),
    ).toEqual([
      ['Failed', ['failed', 'failed']],
      ['Succeeded', ['failed passed', '2']],
      ['Succeeded', ['', '0']],
    ]);
  });

  test('setOwnerReference never crosses the namespace of the workflow', async ({ onTestFinished }) => {
    const [workflowNamespace, otherNamespace] = await Promise.all([createNamespace(), createNamespace()]);
    const roleName = workflowNamespace.name;
    onTestFinished(async () => {
      await workflowNamespace.runKubectl(
        'delete',
        'clusterrole,clusterrolebinding',
        roleName,
        `${roleName}-made`,
        '--ignore-not-found',
      );
      await Promise.all([workflowNamespace.delete(), otherNamespace.delete()]);
    });
    await workflowNamespace.runKubectl(
      'create',
      'clusterrole',
      roleName,
      '--verb=create,get,patch',
      '--resource=configmaps,clusterroles',
    );
    await workflowNamespace.runKubectl(
      'create',
      'clusterrolebinding',
      roleName,
      `--clusterrole=${roleName}`,
      `--serviceaccount=${workflowNamespace.name}:default`,
    );
    await Promise.all(
      [workflowNamespace, otherNamespace].map((target) => target.runKubectl('create', 'configmap', 'existing')),
    );
    const buildOwnerTemplate = (name: string, action: string, manifest: string, flags?: string[]) => ({
      name,
      resource: { action, manifest, flags, setOwnerReference: true },
      outputs: buildOutputs({ jqFilter: '.metadata.ownerReferences | length' }),
    });
    const foreignManifest = `{apiVersion: v1, kind: ConfigMap, metadata: {name: made, namespace: ${otherNamespace.name}}}`;
    const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ${roleName}-made}}`;
    const steps = [
      buildOwnerTemplate('by-manifest', 'create', foreignManifest),
      buildOwnerTemplate('by-flag', 'apply', buildConfigMapManifest('made'), [
        '--server-side',
        '-n',
        otherNamespace.name,
      ]),
      buildOwnerTemplate('by-patch', 'patch', 'data: {a: b}', [
        'configmap',
        'existing',
        `--namespace=${otherNamespace.name}`,
      ]),
      buildOwnerTemplate('own-patch', 'patch', buildConfigMapManifest('existing', { a: 'b' })),
      buildOwnerTemplate('cluster-scoped', 'create', role),
    ];
    const workflow = await runSteps([steps], {}, workflowNamespace);
    const rejection = expect.stringContaining(`is in namespace "${otherNamespace.name}"`);
    expect(steps.map(({ name }) => getOutputValues(workflow, name))).toEqual([
      rejection,
      rejection,
      rejection,
      ['1'],
      ['0'],
    ]);
    expect(getNode(workflow, 'cluster-scoped')).toMatchObject({
      phase: 'Succeeded',
      message: `a workflow cannot own the cluster-scoped ClusterRole "${roleName}-made"`,
    });
    expect(await cluster.get(CONFIG_MAPS, { namespace: otherNamespace.name, name: 'made' })).toBeUndefined();
  });

  test("resource waits for its conditions, has only the workflow's permissions, and archives its log", async () => {
    const buildPodResource = (name: string, exitCode: number) => ({
      action: 'create',
      successCondition: 'status.phase == Succeeded',
      failureCondition: 'status.phase == Failed',
      manifest: JSON.stringify({
        ...{ apiVersion: 'v1', kind: 'Pod', metadata: { name } },
        spec: {
          restartPolicy: 'Never',
          containers: [{ name: 'c', image: 'busybox', command: ['sh', '-c', `exit ${exitCode}`] }],
        },
      }),
    });
    const steps = [
      { name: 'good', resource: buildPodResource('good', 0) },
      { name: 'bad', resource: buildPodResource('bad', 1) },
      { name: 'secret', resource: { action: 'get', flags: ['secret', 'minio'] } },
    ];
    const workflow = await runSteps([steps], { archiveLogs: true });
    expect(steps.map(({ name }) => getNode(workflow, name))).toMatchObject([
      { phase: 'Succeeded', outputs: { exitCode: '0', artifacts: [{ name: 'main-logs' }] } },
      {
        phase: 'Failed',
        outputs: { exitCode: '64' },
        message: expect.stringContaining("'status.phase==Failed' evaluated true"),
      },
      { phase: 'Failed', message: expect.stringContaining(`serviceaccount:${namespace.name}:default" cannot get`) },
    ]);
  });

  test("http calls from the workflow's network, and reads Secrets as its service account", async () => {
    const source = "require('http').createServer((_, reply) => reply.end('x'.repeat(9000))).listen(8080)";
    const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1 };
    const server = {
      name: 'server',
      daemon: true,
      container: { image: 'node', command: ['node', '-e', source], readinessProbe },
    };
    const buildHttpTemplate = (name: string, headers: object[]) => ({
      name,
      inputs: { parameters: [{ name: 'ip' }] },
      http: { url: 'http://{{inputs.parameters.ip}}:8080/', headers },
    });
    const calls = [
      buildHttpTemplate('plain', []),
      buildHttpTemplate('secret', [{ name: 'X', valueFrom: { secretKeyRef: { name: 'minio', key: 'secretkey' } } }]),
    ];
    const parameters = [{ name: 'ip', value: '{{steps.server.ip}}' }];
    const steps = [
      [{ name: 'server', template: 'server' }],
      calls.map(({ name }) => ({ name, template: name, arguments: { parameters } })),
    ];
    const workflow = await namespace.runWorkflow({
      spec: { entrypoint: 'main', templates: [{ name: 'main', steps }, server, ...calls] },
    });
    expect(getNode(workflow, 'plain')).toMatchObject({
      type: 'HTTP',
      phase: 'Succeeded',
      outputs: { result: 'x'.repeat(9000) },
    });
    expect(getNode(workflow, 'secret')).toMatchObject({
      phase: 'Failed',
      message: expect.stringContaining('forbidden'),
    });
  });

  test("a plugin gets its own token, and not the workflow's", async ({ onTestFinished }) => {
    vi.stubEnv('ARGO_EXECUTOR_PLUGINS', 'true');
    const controller = await startController();
    const pluginNamespace = await createNamespace({ instanceID: controller.instanceID });
    onTestFinished(() => Promise.all([controller.kill(), pluginNamespace.delete()]));
    const source = `
      const fs = require('fs');
      require('http').createServer(async (request, reply) => {
        const { template } = await require('stream/consumers').json(request);
        const isKnown = request.headers.authorization === 'Bearer ' + fs.readFileSync('/var/run/argo/token');
        const result = JSON.stringify([isKnown, fs.readdirSync('/var/run/secrets/kubernetes.io/serviceaccount')]);
        reply.end(JSON.stringify({ node: { phase: 'Succeeded', message: template.plugin.hello.to, outputs: { result } } }));
      }).listen(4355)`;
    const container = {
      name: 'hello',
      image: 'node',
      command: ['node', '-e', source],
      ports: [{ containerPort: 4355 }],
      resources: { requests: { cpu: '10m' }, limits: { cpu: '1' } },
      securityContext: { runAsUser: 1000 },
    };
    await pluginNamespace.submit({
      ...{ apiVersion: 'v1', kind: 'ConfigMap', data: { 'sidecar.container': JSON.stringify(container) } },
      metadata: { name: 'hello-executor-plugin', labels: { [LABEL.configMapType]: 'ExecutorPlugin' } },
    });

    const pluginTemplate = { name: 'greet', plugin: { hello: { to: 'you' } } };
    const workflow = await runSteps([[pluginTemplate]], {}, pluginNamespace);
    expect(getNode(workflow, 'greet')).toMatchObject({
      type: 'Plugin',
      phase: 'Succeeded',
      message: 'you',
      outputs: { result: '[true,[]]' },
    });
    const executorPlugins = [{ metadata: { name: 'hello' }, spec: { sidecar: { container } } }];
    const rejectedWorkflow = await runSteps([[pluginTemplate]], { executorPlugins }, pluginNamespace);
    expect(getNode(rejectedWorkflow, 'greet').message).toContain('requires ARGO_WORKFLOW_LEVEL_EXECUTOR_PLUGINS=true');
  });
});
