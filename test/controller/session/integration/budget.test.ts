// Budgets on real Temporal: oversized workflows, the memory queue, and updates that are sent in parts.
import { expect, it } from 'vitest';
import { DEFAULT_BUDGET } from '../../../../src/api/limits/budget.ts';
import { WORKFLOWS } from '../../../../src/api/resources.ts';
import { OVERSIZED_CASES } from '../../../support/oversized-specs.ts';
import { listLocalActivities, useTemporal } from '../../../support/temporal.ts';
import { createEnvironment, NAMESPACE, waitUntil } from '../../test-environment.ts';

const temporal = useTemporal();

/** Waits until the first Temporal run of `workflowRef` has closed, and returns its local activities. */
async function listFirstRunActivities(workflowRef): Promise<string[]> {
  const { raw } = await temporal.getHandle(workflowRef).describe();
  const handle = temporal.getHandle(workflowRef, raw.workflowExecutionInfo.firstRunId);
  await waitUntil(async () => expect((await handle.describe()).status.name).not.toBe('RUNNING'));
  return listLocalActivities(await handle.fetchHistory());
}

it('sets a workflow that exceeds its budget to Error, and checkpoints to limit the work of a replay', async ({
  onTestFinished,
}) => {
  const environment = createEnvironment(temporal, { onTestFinished });
  await environment.startController(environment.cluster, { budget: { ...DEFAULT_BUDGET, steps: 130_000_000 } });
  const { spec } = OVERSIZED_CASES['metrics-per-item'];
  const workflowRef = await environment.cluster.create(WORKFLOWS, {
    metadata: { namespace: NAMESPACE, name: 'wf' },
    spec,
  });
  const { status } = await environment.waitForCompletion();
  expect(status).toMatchObject({ phase: 'Error', message: expect.stringContaining('130000000 evaluation steps') });
  expect(environment.createdPodNames).toEqual([expect.stringMatching(/^wf-cleanup-/)]);
  expect(await listFirstRunActivities(workflowRef)).toContain('lengthThatFits');
});

it('queues a large workflow behind another, but not a small one', async ({ onTestFinished }) => {
  const environment = createEnvironment(temporal, { onTestFinished });
  await environment.startController(environment.cluster, { sharedStateBytes: 1 });
  const loop = '{name: a, template: work, withSequence: {count: "300"}, when: "{{item}} == 0"}';
  await environment.submitWorkflow(`steps: [[${loop}], [{name: gate, template: gate}]]`);
  const gate = await environment.waitForNode('gate', 'Running');
  await environment.submitWorkflow(`steps: [[${loop}]]`, {}, 'queued');
  await waitUntil(async () =>
    expect((await environment.getWorkflow('queued')).status?.message).toMatch(/^Waiting for controller memory/),
  );
  await environment.submitWorkflow('steps: [[{name: a, template: work}]]', {}, 'small');
  expect((await environment.waitForCompletion('small')).status.phase).toBe('Succeeded');
  expect(environment.createdPodNames.filter((name) => name.startsWith('queued'))).toEqual([]);

  await environment.patchWorkflow({ status: { nodes: { [gate.id]: { phase: 'Succeeded' } } } });
  const { status } = await environment.waitForCompletion('queued');
  expect([status.phase, status.message]).toEqual(['Succeeded', undefined]);
});

it('sends a large snapshot to another controller in parts', async ({ onTestFinished }) => {
  const environment = createEnvironment(temporal, { onTestFinished });
  environment.shouldCompletePods = false;
  const firstController = await environment.startController();
  const argument = `{name: p, value: "{{=sprig.repeat(1000000, item)}}"}`;
  const inline = '{inputs: {parameters: [{name: p}]}, suspend: {duration: "0"}}';
  const loop = `{name: a, inline: ${inline}, withSequence: {count: "7"}, arguments: {parameters: [${argument}]}}`;
  const workflowRef = await environment.submitWorkflow(`steps: [[${loop}], [{name: b, template: work}]]`);
  const podName = await environment.waitForPod(0);
  await firstController.stop();
  await environment.startController();
  await environment.completePod(podName);
  expect((await environment.waitForCompletion()).status).toMatchObject({ phase: 'Succeeded', progress: '8/8' });
  const activities = await listFirstRunActivities(workflowRef);
  expect(activities).toContain('stagePart');
  expect(activities).not.toContain('load');
});
