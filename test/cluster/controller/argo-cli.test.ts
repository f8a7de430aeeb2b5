// The unmodified Argo CLI operates on workflows by editing their objects.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { CONFIG_MAPS, VOLUME_CLAIMS } from '../../../src/api/resources.ts';
import {
  cluster,
  createNamespace,
  generateUniqueName,
  getNode,
  type TestNamespace,
  waitUntil,
} from '../../support/cluster.ts';

const LEAF_TEMPLATES = `
    - {name: echo, inputs: {parameters: [{name: text, default: hello}]}, container: {image: busybox, command: [echo, "{{inputs.parameters.text}}"]}}
    - {name: hang, container: {image: busybox, command: [sleep, "600"]}}
    - {name: approve, suspend: {}, outputs: {parameters: [{name: decision, valueFrom: {supplied: {}}}]}}`;
const buildWorkflow = (steps, specFields = '') =>
  `spec:\n  entrypoint: main\n  ${specFields}\n  templates:\n    - {name: main, steps: ${steps}}${LEAF_TEMPLATES}`;
const buildEchoStep = (name, value) =>
  `{name: ${name}, template: echo, arguments: {parameters: [{name: text, value: "${value}"}]}}`;

let namespace: TestNamespace;
beforeAll(async () => {
  namespace = await createNamespace();
});
afterAll(() => namespace.delete());

/** Returns the name of a workflow whose second step has failed, and would succeed if it ran again. */
async function runFailingWorkflow() {
  const key = { namespace: namespace.name, name: generateUniqueName('switch') };
  await cluster.create(CONFIG_MAPS, { metadata: key, data: { code: '1' } });
  const configurableContainer = `{image: busybox, command: [sh, -c, 'exit $CODE'], env: [{name: CODE, valueFrom: {configMapKeyRef: {name: ${key.name}, key: code}}}]}`;
  const steps = `[[{name: first, template: echo}], [{name: second, inline: {container: ${configurableContainer}}}], [${buildEchoStep('third', '{{steps.first.outputs.result}}')}]]`;
  const { metadata, status } = await namespace.runWorkflow(buildWorkflow(steps));
  expect(status.phase).toBe('Failed');
  await cluster.patch(CONFIG_MAPS, key, { data: { code: '0' } });
  return metadata.name;
}

describe.concurrent('argo', () => {
  it('node set and resume pass a value to the next step', async () => {
    const name = await namespace.submit(
      buildWorkflow(
        `[[{name: approve, template: approve}], [${buildEchoStep('use', '{{steps.approve.outputs.parameters.decision}}')}]]`,
      ),
    );
    await namespace.waitForNode(name, 'approve', 'Running');
    await namespace.runArgo(
      'node',
      'set',
      name,
      '--node-field-selector=displayName=approve',
      '--output-parameter=decision=yes',
    );
    await namespace.runArgo('resume', name);
    expect(getNode(await namespace.waitForCompletion(name), 'use').inputs.parameters[0].value).toBe('yes');
    expect(await namespace.runArgo('get', name, '--no-color')).toMatch(/Status: +Succeeded/);
  });

  it.each([
    ['stop', 2],
    ['terminate', 1],
  ])('%s stops the running step, and %i pods run in total', async (subcommand, podCount) => {
    const name = await namespace.submit(
      buildWorkflow('[[{name: work, template: hang}], [{name: later, template: echo}]]', 'onExit: echo'),
    );
    await namespace.waitForNode(name, 'work', 'Running');
    await namespace.runArgo(subcommand, name);
    expect((await namespace.waitForCompletion(name)).status).toMatchObject({
      phase: 'Failed',
      message: expect.stringMatching(new RegExp(subcommand, 'i')),
    });
    expect(namespace.listCreatedPods(name)).toHaveLength(podCount);
  });

  it('retry runs only the steps that had not succeeded', async () => {
    const name = await runFailingWorkflow();
    await namespace.runArgo('retry', name);
    const workflow = await namespace.waitForCompletion(name);
    expect([workflow.status.phase, getNode(workflow, 'third').inputs.parameters[0].value]).toEqual([
      'Succeeded',
      'hello',
    ]);
    expect(namespace.listCreatedPods(name)).toHaveLength(4);
  });

  it('resubmit --memoized runs only the steps that had not succeeded, in a new workflow', async () => {
    const resubmittedName = (
      await namespace.runArgo('resubmit', await runFailingWorkflow(), '--memoized', '-o', 'name')
    ).trim();
    const workflow = await namespace.waitForCompletion(resubmittedName);
    expect([workflow.status.phase, getNode(workflow, 'third').inputs.parameters[0].value]).toEqual([
      'Succeeded',
      'hello',
    ]);
    expect(namespace.listCreatedPods(resubmittedName)).toHaveLength(2);
  });

  it('resume completes a workflow, whose volume claim is deleted on success', async () => {
    const claims =
      'volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]';
    const name = await namespace.submit(buildWorkflow('[[{name: hold, inline: {suspend: {}}}]]', claims));
    const getClaim = () => cluster.get(VOLUME_CLAIMS, { namespace: namespace.name, name: `${name}-data` });
    await namespace.waitForNode(name, 'hold', 'Running');
    expect((await getClaim()).metadata.ownerReferences[0].name).toBe(name);
    await namespace.runArgo('resume', name);
    await waitUntil(async () => expect(await getClaim()).toBeUndefined());
  });
});
