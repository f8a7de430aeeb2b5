import { afterAll, expect, onTestFinished, test } from 'vitest';
import { ANNOTATION } from '../../../src/api/labels.ts';
import { buildShellTemplate, buildWorkflow, createCliHarness } from '../../support/cli.ts';
import {
  createNamespace,
  environment,
  getNode,
  startController,
  type TestNamespace,
  waitUntil,
} from '../../support/cluster.ts';

const sharedNamespace = await createNamespace();
afterAll(() => sharedNamespace.delete());

function createCli(namespace: TestNamespace) {
  const { spawnCli, writeFile } = createCliHarness({
    KUBECONFIG: environment.kubeconfig,
    ARGO_NAMESPACE: namespace.name,
  });
  return { writeFile, runTiphys: (...args: string[]) => spawnCli(...args).result };
}

function listExecutedNodes(namespace: TestNamespace, name) {
  const pods = namespace.listCreatedPods(name);
  return pods.map(({ metadata }) => metadata.annotations[ANNOTATION.nodeName].slice(name.length + 1)).sort();
}

function buildPipeline(script, extraTasks = []) {
  const tasks = [
    { name: 'a', template: 'pass' },
    { name: 'b', template: 'flaky', depends: 'a' },
    { name: 'c', template: 'pass', depends: 'b' },
    ...extraTasks,
  ];
  const templates = [
    { name: 'main', dag: { tasks } },
    buildShellTemplate('pass', 'true'),
    buildShellTemplate('flaky', script),
    { name: 'gate', suspend: {} },
  ];
  return buildWorkflow({ templates });
}

test('a completed workflow is retried unchanged, and then with --with', { timeout: 120_000 }, async () => {
  const { runTiphys, writeFile } = createCli(sharedNamespace);
  const { name } = (await sharedNamespace.runWorkflow(buildPipeline('exit 3'))).metadata;
  expect(await runTiphys('retry', name, '--wait')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('b   failed'),
  });
  expect(
    await runTiphys('retry', name, '--with', writeFile('fixed.yaml', buildPipeline('echo override-ran')), '--log'),
  ).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('override-ran'),
  });
  expect(listExecutedNodes(sharedNamespace, name)).toEqual(['a', 'b', 'b', 'b', 'c']);
});

test('a retry of a running workflow survives a controller restart, and argo can read and retry it after a skip', {
  timeout: 180_000,
}, async () => {
  const controller = await startController();
  onTestFinished(() => controller.kill());
  const namespace = await createNamespace({ instanceID: controller.instanceID });
  onTestFinished(() => namespace.delete());
  const runTiphys = (...args) => createCli(namespace).runTiphys(...args, '--instanceid', controller.instanceID);
  const name = await namespace.submit(buildPipeline('exit 3', [{ name: 'gate', template: 'gate' }]));
  await namespace.waitForNode(name, 'c', 'Omitted');

  const retryPromise = runTiphys('retry', name, '--node', 'b');
  await waitUntil(() => expect(listExecutedNodes(namespace, name)).toContain('b~1'));
  await controller.kill();
  await controller.start();
  expect((await retryPromise).code).toBe(0);
  await namespace.waitForNode(name, `${name}.c~1`, 'Omitted');

  expect((await runTiphys('skip', name, 'b')).code).toBe(0);
  await namespace.waitForNode(name, 'c', 'Succeeded');
  expect(await namespace.runArgo('get', name)).toContain('b (superseded)');
  await namespace.runArgo('stop', name, '--node-field-selector', 'displayName=gate');
  expect((await namespace.waitForCompletion(name)).status.phase).toBe('Failed');
  await namespace.runArgo('retry', name, '--restart-successful', '--node-field-selector', 'displayName=gate');
  await namespace.waitForNode(name, 'gate', 'Running');
  await namespace.runArgo('resume', name);
  const completedWorkflow = await namespace.waitForCompletion(name);
  expect([completedWorkflow.status.phase, getNode(completedWorkflow, 'b').phase]).toEqual(['Succeeded', 'Succeeded']);
  expect(listExecutedNodes(namespace, name)).toEqual(['a', 'b', 'b~1', 'c~2']);
});
