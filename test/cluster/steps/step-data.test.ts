// Step inputs and outputs, with the default (non-root) executor image under a 128Mi limit.
import fs from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import type { Artifact, Template, Workflow } from '../../../src/api/index.ts';
import { defineResourceType } from '../../../src/api/resources.ts';
import { findStaticBusybox } from '../../../src/local/static-busybox.ts';
import { buildShellContainer } from '../../pod/support.ts';
import {
  cluster,
  createNamespace,
  environment,
  findFreeClusterPort,
  generateUniqueName,
  getNode,
  publishImage,
  startController,
  startService,
  type TestNamespace,
  waitUntil,
} from '../../support/cluster.ts';
import { CLUSTER_DIR, CLUSTER_NAME } from '../support/commands.ts';

const TIMEOUT_MS = 150_000;
const REGISTRY = '127.0.0.1:5000';
const EXECUTOR_NAME = `tiphys/executor-non-root-${CLUSTER_NAME}`;
const MUTATING_WEBHOOKS = defineResourceType('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', false);
const cleanups: (() => unknown)[] = [];
let namespace: TestNamespace;

async function publishImages(): Promise<void> {
  const executorRoot = path.join(CLUSTER_DIR, 'executor');
  const executorConfig = JSON.parse(fs.readFileSync(`${executorRoot}.json`, 'utf8'));
  await publishImage(EXECUTOR_NAME, executorRoot, JSON.stringify({ ...executorConfig, User: '8737:8737' }));
  const root = fs.mkdtempSync(path.join(CLUSTER_DIR, 'image-'));
  for (const directory of ['bin', 'etc', 'tmp', 'mnt', 'app']) fs.mkdirSync(path.join(root, directory));
  fs.chmodSync(root, 0o755);
  fs.chmodSync(path.join(root, 'tmp'), 0o1777);
  fs.copyFileSync(await findStaticBusybox(), path.join(root, 'bin/sh'));
  for (const tool of ['cat', 'id', 'mkdir', 'mv', 'stat', 'touch']) fs.symlinkSync('sh', path.join(root, 'bin', tool));
  fs.writeFileSync(path.join(root, 'etc/passwd'), 'app:x:1500:1500::/:/bin/sh\n');
  fs.writeFileSync(path.join(root, 'app/existing'), 'image\n');
  for (const User of ['', '1400', 'app']) await publishImage(`user-${User || 'root'}`, root, JSON.stringify({ User }));
}

async function startNamespace(executorImage: string): Promise<TestNamespace> {
  const config = { executor: { resources: { requests: { memory: '16Mi' }, limits: { memory: '128Mi' } } } };
  const controller = await startController({ settings: config, args: ['--executor-image', executorImage] });
  const newNamespace = await createNamespace({ instanceID: controller.instanceID });
  cleanups.push(controller.kill, () => newNamespace.delete());
  return newNamespace;
}

/** Runs `templates` as steps, one after another. */
async function runSteps(
  templates: (Template & { name: string; arguments?: object })[],
  target = namespace,
): Promise<Workflow> {
  const steps = templates.map(({ name, arguments: stepArguments }) => [
    { name, template: name, arguments: stepArguments },
  ]);
  const spec = {
    entrypoint: 'main',
    templates: [{ name: 'main', steps }, ...templates.map(({ arguments: _, ...template }) => template)],
  };
  const workflow = await target.waitForCompletion(await target.submit({ spec }), TIMEOUT_MS);
  const failedNode = Object.values(workflow.status?.nodes ?? {}).find(
    ({ type, phase }) => type === 'Pod' && phase !== 'Succeeded',
  );
  if (failedNode) throw new Error(`${failedNode.name} is ${failedNode.phase}: ${failedNode.message}`);
  if (workflow.status?.phase !== 'Succeeded') throw new Error(workflow.status?.message);
  return workflow;
}

const buildOutputs = (file: string) => ({ parameters: [{ name: 'value', valueFrom: { path: file } }] });
const getValue = (workflow: Workflow, step: string) => getNode(workflow, step).outputs?.parameters?.[0]?.value;
const buildRawInput = (name: string, inputPath: string, extraFields: object = {}): Artifact => ({
  name,
  path: inputPath,
  raw: { data: `${name}\n` },
  ...extraFields,
});

beforeAll(async () => {
  await publishImages();
  namespace = await startNamespace(`${EXECUTOR_NAME}:${Date.now()}`);
  await runSteps([
    {
      name: 'make',
      container: buildShellContainer(
        'mkdir -p /d/sub; echo private >/d/sub/key; ln -s sub/key /d/link; chmod 400 /d/sub/key; chmod 755 /d/sub',
      ),
      securityContext: { runAsUser: 0 },
      outputs: { artifacts: [{ name: 'directory', path: '/d', s3: { key: `${namespace.name}/directory.tgz` } }] },
    },
  ]);
});

afterAll(async () => {
  for (const cleanup of cleanups.toReversed()) await cleanup();
});

describe.concurrent('step data', { timeout: TIMEOUT_MS + 10_000 }, () => {
  test.for([
    ['runAsUser', 'user-root', { runAsUser: 1300, readOnlyRootFilesystem: true }, 1300],
    ["the image's numeric USER", 'user-1400', { runAsNonRoot: true }, 1400],
    ["the image's named USER", 'user-app', {}, 1500],
    ["the image's default", 'user-root', {}, 0],
  ] as const)(
    'inputs belong to the user from %s, who can write to their parent directories',
    async ([_, image, securityContext, userId], { expect }) => {
      const s3 = { key: `${namespace.name}/directory.tgz` };
      const absentFields = { optional: true, s3: { key: 'no-such-key' } };
      const artifacts = [
        { name: 'directory', path: '/src', s3 },
        { name: 'on-volume', path: '/volume/deep/src', s3 },
        buildRawInput('nested', '/tmp/job/inputs/nested'),
        buildRawInput('sibling', '/tmp/job/sibling', { optional: true }),
        buildRawInput('mnt', '/mnt/file'),
        buildRawInput('app', '/app/file', { optional: true, mode: 0o400 }),
        { name: 'absent', path: '/app/absent', ...absentFields },
        { name: 'absent-nested', path: '/tmp/job/absent/file', ...absentFields },
        { name: 'absent-on-volume', path: '/volume/absent/file', ...absentFields },
      ];
      const script = `exec >/volume/report 2>&1
      stat -c '%u %a' /src /src/sub/key /volume/deep/src/sub /volume/deep/src/sub/key /app/file
      mkdir /tmp/job/outputs; touch /tmp/job/inputs/beside /mnt/beside /volume/deep/beside /src/inside
      cat /src/link /tmp/job/inputs/nested /tmp/job/sibling /mnt/file /app/file /app/existing
      echo /app/* /tmp/job/* /volume/* /volume/.t*`;
      const workflow = await runSteps([
        {
          name: 'check',
          inputs: { artifacts },
          volumes: [{ name: 'volume', emptyDir: {} }],
          script: {
            image: `${REGISTRY}/${image}`,
            command: ['sh'],
            source: script,
            securityContext,
            volumeMounts: [{ name: 'volume', mountPath: '/volume' }],
          },
          outputs: buildOutputs('/volume/report'),
        },
      ]);
      expect(getValue(workflow, 'check')?.split('\n')).toEqual([
        ...['777', '400', '755', '400', '400'].map((mode) => `${userId} ${mode}`),
        ...['private', 'nested', 'sibling', 'mnt', 'app', 'image'],
        '/app/existing /app/file /tmp/job/inputs /tmp/job/outputs /tmp/job/sibling /volume/deep /volume/report /volume/.t*',
      ]);
    },
  );

  test('an input that the step replaced is output with its new content', async ({ expect }) => {
    const container = {
      ...buildShellContainer('echo new >/work/new; mv /work/new /work/file'),
      securityContext: { runAsUser: 1300 },
    };
    const inputs = { artifacts: [buildRawInput('file', '/work/file')] };
    expect(
      getValue(await runSteps([{ name: 'edit', container, inputs, outputs: buildOutputs('/work/file') }]), 'edit'),
    ).toBe('new');
  });

  test("a daemon's outputs are collected when its template completes", async ({ expect }) => {
    const container = {
      ...buildShellContainer('trap "echo stopped >/tmp/state; exit 0" TERM; touch /tmp/ready; sleep 600 & wait'),
      readinessProbe: { exec: { command: ['test', '-f', '/tmp/ready'] }, periodSeconds: 1 },
    };
    const outputs = { ...buildOutputs('/tmp/state'), artifacts: [{ name: 'state', path: '/tmp/state' }] };
    const workflow = await runSteps([{ name: 'server', daemon: true, container, outputs }]);
    expect(getNode(workflow, 'server').outputs).toMatchObject({
      parameters: [{ value: 'stopped' }],
      artifacts: [{ name: 'state' }],
    });
  });

  test('a 300 MB artifact passes through the executor', async ({ expect }) => {
    const generateScript = 'mkdir /d; head -c 150000000 /dev/urandom >/d/random; yes | head -c 150000000 >/d/text';
    const s3 = { key: `${namespace.name}/large.tgz` };
    const workflow = await runSteps([
      {
        name: 'make',
        container: buildShellContainer(generateScript),
        outputs: { artifacts: [{ name: 'd', path: '/d', s3 }] },
      },
      {
        name: 'count',
        inputs: { artifacts: [{ name: 'd', path: '/d', s3 }] },
        container: buildShellContainer('cat /d/* | wc -c >/tmp/size'),
        outputs: buildOutputs('/tmp/size'),
      },
    ]);
    expect(getValue(workflow, 'count')).toBe('300000000');
  });

  test('a step shares no process namespace with injected containers, and reports its outputs despite six of them', async ({
    expect,
  }) => {
    const pkiDirectory = path.join(path.dirname(environment.kubeconfig), 'pki');
    const port = await findFreeClusterPort();
    const program = path.join(import.meta.dirname, '../support/injecting-webhook.mjs');
    const server = await startService('webhook', [process.execPath, program, pkiDirectory, String(port)], (output) =>
      output.includes('ready'),
    );
    const metadata = { name: generateUniqueName('inject'), namespace: '' };
    const webhook = {
      name: 'pods.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      objectSelector: { matchLabels: { inject: metadata.name } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
      clientConfig: {
        url: `https://127.0.0.1:${port}`,
        caBundle: fs.readFileSync(`${pkiDirectory}/cert.pem`, 'base64'),
      },
    };
    await cluster.create(MUTATING_WEBHOOKS, { metadata, webhooks: [webhook] });
    cleanups.push(server.kill, () => cluster.delete(MUTATING_WEBHOOKS, metadata));
    const probeArguments = [
      'run',
      'probe',
      '--image=busybox',
      '--dry-run=server',
      '-oyaml',
      `-linject=${metadata.name}`,
      '--annotations=inject=1',
    ];
    await waitUntil(async () => expect(await namespace.runKubectl(...probeArguments)).toContain('injected-0'));

    const buildInjectionMetadata = (count: number) => ({
      labels: { inject: metadata.name },
      annotations: { inject: String(count) },
    });
    const [shimlessWorkflow, outputWorkflow] = await Promise.all([
      runSteps([{ name: 'lean', metadata: buildInjectionMetadata(1), container: buildShellContainer('true') }]),
      runSteps([
        {
          name: 'report',
          metadata: buildInjectionMetadata(6),
          container: buildShellContainer('printf %01800d 0 >/p'),
          outputs: buildOutputs('/p'),
        },
      ]),
    ]);
    const specs = namespace
      .listCreatedPods(shimlessWorkflow.metadata.name)
      .map(({ spec }) => [spec?.containers.at(-1)?.name, spec?.shareProcessNamespace]);
    expect(specs).toEqual([['injected-0', undefined]]);
    expect(getValue(outputWorkflow, 'report')).toBe('0'.repeat(1800));
  });

  test("a step runs once after a failed pull of the executor's image", async ({ expect }) => {
    const host = `${generateUniqueName('registry')}.test`;
    const hostDirectory = path.join(CLUSTER_DIR, 'hosts', host);
    const setRegistryPort = (port: number) =>
      fs.writeFileSync(
        path.join(hostDirectory, 'hosts.toml'),
        `server = "http://127.0.0.1:${port}"\n[host."http://127.0.0.1:${port}"]\n`,
      );
    fs.mkdirSync(hostDirectory);
    setRegistryPort(await findFreeClusterPort());
    const target = await startNamespace(`${host}/${EXECUTOR_NAME}`);
    const completion = runSteps(
      [{ name: 'work', container: buildShellContainer('echo ran >/p'), outputs: buildOutputs('/p') }],
      target,
    );
    const getMainReasons = () =>
      target
        .listCreatedPods()
        .map(({ status }) => status?.containerStatuses?.find(({ name }) => name === 'main')?.state?.terminated?.reason);
    await waitUntil(() => expect(getMainReasons()).toContain('StartError'), TIMEOUT_MS);
    setRegistryPort(5000);
    expect(getValue(await completion, 'work')).toBe('ran');
    await waitUntil(() => expect(getMainReasons()).toEqual(['StartError', 'Completed']));
  });
});
