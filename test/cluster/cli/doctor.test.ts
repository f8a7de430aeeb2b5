import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { expect, onTestFinished, test } from 'vitest';
import { checkCluster } from '../../../src/cli/doctor/cluster.ts';
import { openTarget } from '../../../src/client/open-target.ts';
import { createCliHarness } from '../../support/cli.ts';
import { createNamespace, environment, runInCluster } from '../../support/cluster.ts';

async function runDoctor(kubeconfig: string, namespace: string, controllerNamespace: string) {
  const diagnostics = await checkCluster(await openTarget({ kubeconfig, namespace }), controllerNamespace);
  return Object.fromEntries(diagnostics.map((diagnostic) => [diagnostic.subject, diagnostic]));
}

async function createTemporaryNamespace() {
  const namespace = await createNamespace();
  onTestFinished(() => namespace.delete());
  return namespace;
}

test('reports an incomplete installation, whose permissions the shipped role fixes', async () => {
  const namespace = await createTemporaryNamespace();
  const checkNamespace = () => runDoctor(environment.kubeconfig, namespace.name, namespace.name);
  expect(await checkNamespace()).toMatchObject({
    Cluster: { verdict: 'ok' },
    CRDs: { verdict: 'ok' },
    'User permissions': { verdict: 'ok' },
    'Step permissions': { verdict: 'ok' },
    Controller: { verdict: 'warning', advice: expect.stringContaining('Helm') },
  });

  await namespace.runKubectl('create', 'deployment', 'tiphys', '--image=none', '--replicas=0');
  await namespace.runKubectl('label', 'deployment', 'tiphys', 'app.kubernetes.io/name=tiphys');
  await namespace.runKubectl('set', 'serviceaccount', 'deployment', 'tiphys', 'tiphys');
  expect(await checkNamespace()).toMatchObject({
    Controller: { verdict: 'failed', detail: expect.stringContaining('0 of 0') },
    'Controller permissions': {
      verdict: 'failed',
      detail: expect.stringContaining('create, get, list, watch, delete workflowtaskresults'),
    },
  });

  const binding = ['--clusterrole=tiphys-argo-workflows', `--serviceaccount=${namespace.name}:tiphys`];
  await namespace.runKubectl('create', 'rolebinding', 'tiphys', ...binding);
  await expect
    .poll(async () => (await checkNamespace())['Controller permissions'].verdict, { timeout: 20_000 })
    .toBe('ok');
});

test('suggests a command that grants permissions to steps, and skips checks that the caller may not run', async () => {
  const namespace = await createTemporaryNamespace();
  await namespace.runKubectl('delete', 'rolebinding,role', '--all');
  const checkStepPermissions = async () =>
    (await runDoctor(environment.kubeconfig, namespace.name, namespace.name))['Step permissions'];
  await expect.poll(async () => (await checkStepPermissions()).verdict, { timeout: 20_000 }).toBe('warning');
  await runInCluster('sh', ['-c', (await checkStepPermissions()).advice.replace(/^.*?: /, '')]);
  await expect.poll(async () => (await checkStepPermissions()).verdict, { timeout: 20_000 }).toBe('ok');

  const config = load(readFileSync(environment.kubeconfig, 'utf8'));
  const { writeFile } = createCliHarness();
  const writeTokenKubeconfig = (token: string) =>
    writeFile('kubeconfig', { ...config, users: [{ ...config.users[0], user: { token } }] });
  const token = (await namespace.runKubectl('create', 'token', 'default')).trim();
  expect(await runDoctor(writeTokenKubeconfig(token), namespace.name, namespace.name)).toMatchObject({
    'User permissions': { verdict: 'failed', detail: expect.stringContaining('get pods/log') },
    'Step permissions': { verdict: 'skipped' },
    Controller: { verdict: 'skipped' },
  });
  expect(await runDoctor(writeTokenKubeconfig('expired'), namespace.name, namespace.name)).toMatchObject({
    Cluster: { verdict: 'failed' },
  });
});
