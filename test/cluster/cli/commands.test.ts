import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { afterAll, expect, test } from 'vitest';
import { PODS } from '../../../src/api/resources.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../../support/cli.ts';
import { cluster, createNamespace, environment, getNode, waitUntil } from '../../support/cluster.ts';

const namespace = await createNamespace();
afterAll(() => namespace.delete());

function createCli() {
  const { spawnCli, writeFile } = createCliHarness({
    KUBECONFIG: environment.kubeconfig,
    ARGO_NAMESPACE: namespace.name,
  });
  return { spawnCli, writeFile, runTiphys: (...args: string[]) => spawnCli(...args).result };
}

const buildExpectedFailure = (text: string) => ({ code: 1, stderr: expect.stringContaining(text) });

test('a workflow is submitted, resumed with an output, watched, and shown with the same logs as in argo', async () => {
  const { runTiphys, spawnCli, writeFile } = createCli();
  const messageParameter = {
    name: 'message',
    value: '{{workflow.parameters.to}} {{steps.approve.outputs.parameters.verdict}}',
  };
  const steps = [
    [{ name: 'approve', template: 'approve' }],
    [{ name: 'print', template: 'print', arguments: { parameters: [messageParameter] } }],
  ];
  const templates = [
    { name: 'main', steps },
    { name: 'approve', suspend: {}, outputs: { parameters: [{ name: 'verdict', valueFrom: { supplied: {} } }] } },
    {
      ...buildShellTemplate('print', 'echo hello; sleep 1; echo {{inputs.parameters.message}}'),
      inputs: { parameters: [{ name: 'message' }] },
    },
  ];
  const manifest = writeFile('w.yaml', buildWorkflow({ archiveLogs: true, templates }));
  const submitProcess = spawnCli(
    'submit',
    manifest,
    '--name',
    'gate',
    '-p',
    'to=all',
    '-l',
    'team=data',
    '--log',
    '-o',
    'name',
  );
  await namespace.waitForNode('gate', 'approve', 'Running');
  expect((await runTiphys('list', '-l', 'team=data')).stdout).toMatch(/^gate +Running \(Suspended\) /m);
  expect(await runTiphys('resume', 'gate', '-p', 'verdict=yes')).toMatchObject({ code: 0 });

  const { code, stdout, stderr } = await submitProcess.result;
  const logs = await namespace.runArgo('logs', 'gate', '--no-color');
  expect([code, stdout, stderr]).toEqual([0, `gate\n${logs}`, expect.stringContaining('gate Succeeded')]);
  expect(logs).toMatch(/: hello\n.*: all yes\n$/);
  expect((await runTiphys('logs', 'gate', 'print', '--tail', '1', '--timestamps')).stdout).toMatch(
    /^\S+: \S+Z all yes\n$/,
  );
  const { status } = load((await runTiphys('get', '@latest', '-o', 'yaml')).stdout);
  expect(status.nodes).toEqual((await namespace.getWorkflow('gate')).status.nodes);

  const name = logs.slice(0, logs.indexOf(':'));
  await cluster.delete(PODS, { namespace: namespace.name, name });
  await waitUntil(async () => expect(await cluster.get(PODS, { namespace: namespace.name, name })).toBeUndefined());
  expect(await runTiphys('logs', 'gate')).toMatchObject(
    buildExpectedFailure(`archived in s3 under the key ${namespace.name}/gate/`),
  );
});

test('workflows from a template are suspended, stopped, terminated and deleted', async () => {
  const { runTiphys, spawnCli, writeFile } = createCli();
  const templates = [
    { name: 'main', suspend: {} },
    { name: 'cleanup', suspend: { duration: '0' } },
  ];
  const spec = { entrypoint: 'main', onExit: 'cleanup', templates };
  await namespace.submit({ kind: 'WorkflowTemplate', metadata: { name: 'hold' }, spec });
  const referenceManifest = writeFile('w.yaml', buildWorkflow({ workflowTemplateRef: { name: 'hold' } }));
  for (const name of ['hold-1', 'hold-2']) {
    const source = name === 'hold-1' ? '--from=wftmpl/hold' : referenceManifest;
    expect(await runTiphys('submit', source, '--name', name, '-l', `id=${name}`)).toMatchObject({ code: 0 });
    await namespace.waitForNode(name, name, 'Running');
  }
  const watchProcess = spawnCli('watch', 'hold-1', '-o', 'json');
  expect((await runTiphys('suspend', 'hold-2')).code).toBe(0);
  expect((await namespace.getWorkflow('hold-2')).spec.suspend).toBe(true);
  expect((await runTiphys('stop', 'hold-1')).stdout).toBe('workflow hold-1 stopped\n');
  expect((await runTiphys('terminate', '-l', 'id=hold-2')).stdout).toBe('workflow hold-2 terminated\n');

  const { code, stdout } = await watchProcess.result;
  expect([code, getNode(JSON.parse(stdout), 'hold-1.onExit').phase]).toEqual([1, 'Succeeded']);
  expect(Object.keys((await namespace.waitForCompletion('hold-2')).status.nodes)).toEqual(['hold-2']);
  expect((await runTiphys('list', '-o', 'name')).stdout.split('\n').sort()).toEqual(
    (await namespace.runArgo('list', '-o', 'name')).split('\n').sort(),
  );
  expect((await runTiphys('delete', '--prefix', 'hold-', '--status', 'Failed')).stdout).toMatch(/^(.* deleted\n){2}$/);
  expect(await runTiphys('get', 'hold-1')).toMatchObject(buildExpectedFailure('For a local run, add --local'));
});

test('nothing is submitted if one workflow is invalid, or by a dry run', async () => {
  const { runTiphys, writeFile } = createCli();
  const validWorkflow = {
    ...buildWorkflow({ templates: [buildShellTemplate('main', 'true')] }),
    metadata: { name: 'unsent' },
  };
  const danglingRefWorkflow = buildWorkflow({ workflowTemplateRef: { name: 'absent' } });
  expect(await runTiphys('submit', writeFile('two.yaml', validWorkflow, danglingRefWorkflow))).toMatchObject(
    buildExpectedFailure("'absent' not found"),
  );
  const invalidFile = writeFile('misspelt.yaml', { ...validWorkflow, spec: { ...validWorkflow.spec, paralelism: 1 } });
  expect(await runTiphys('submit', invalidFile)).toMatchObject(buildExpectedFailure('misspelt.yaml:'));
  const dryRunResult = await runTiphys('submit', invalidFile, '--strict=false', '--server-dry-run', '--priority', '3');
  expect(load(dryRunResult.stdout)).toMatchObject({ metadata: { uid: expect.any(String) }, spec: { priority: 3 } });
  await expect(namespace.getWorkflow('unsent')).rejects.toThrow('there is no workflow');
});

test("a kubeconfig context determines the namespace and the user's permissions", async () => {
  const { spawnCli, writeFile } = createCliHarness();
  const config = load(readFileSync(environment.kubeconfig, 'utf8'));
  config.users.push({ name: 'guest', user: { ...config.users[0].user, as: 'guest' } });
  const context = { ...config.contexts[0].context, user: 'guest', namespace: namespace.name };
  config.contexts.push({ name: 'visit', context });
  const { code, stderr } = await spawnCli('list', '--kubeconfig', writeFile('config', config), '--context', 'visit')
    .result;
  expect([code, ...stderr.trim().split('\n')]).toEqual([
    1,
    `Using cluster "visit", namespace "${namespace.name}".`,
    expect.stringMatching(/^tiphys: .*User "guest" cannot list/),
  ]);
});
