// Events and `load` results that exceed Temporal's default limit of 2 MiB for a payload.
import { hash, randomBytes } from 'node:crypto';
import { expect, it, onTestFinished } from 'vitest';
import { LABEL } from '../../src/api/labels.ts';
import { CONFIG_MAPS, WORKFLOWS } from '../../src/api/resources.ts';
import { formatWorkflowId } from '../../src/api/workflow.ts';
import { buildHistory } from '../../src/replay/history.ts';
import { Replayer } from '../../src/replay/replayer.ts';
import { listPayloadParts } from '../../src/temporal/client/external-payloads.ts';
import { PAYLOAD_WORKFLOW_TYPE } from '../../src/temporal/contract.ts';
import { createEnvironment, NAMESPACE, waitUntil } from '../controller/test-environment.ts';
import { SizeLimitedStore } from '../support/size-limited-store.ts';
import { startTestTemporal } from '../support/temporal.ts';

const VALUE_NAMES = ['a', 'b', 'c'];

async function startLargeWorkflow() {
  // By default, a deletion waits up to a minute for Temporal's queues to acknowledge that the workflow has closed.
  const dynamicConfig = {
    'history.transferProcessorEnsureCloseBeforeDelete': false,
    'history.visibilityProcessorEnsureCloseBeforeDelete': false,
  };
  const { address, client } = await startTestTemporal({ onTestFinished }, { dynamicConfig });
  const environment = createEnvironment({ address }, { onTestFinished }, new SizeLimitedStore());
  const controller = await environment.startController();

  const values = VALUE_NAMES.map(() => randomBytes(800_000).toString('base64'));
  for (const [index, name] of VALUE_NAMES.entries())
    await environment.cluster.create(CONFIG_MAPS, {
      metadata: { namespace: NAMESPACE, name, labels: { [LABEL.configMapType]: 'Parameter' } },
      data: { key: values[index] },
    });
  const exporter = {
    name: 'export',
    inputs: { parameters: VALUE_NAMES.map((name) => ({ name, valueFrom: { configMapKeyRef: { name, key: 'key' } } })) },
    steps: [[{ name: 'pod', template: 'work' }]],
    outputs: {
      parameters: VALUE_NAMES.map((name) => ({
        name,
        globalName: name,
        valueFrom: { parameter: `{{inputs.parameters.${name}}}` },
      })),
    },
  };
  const integrityChecks = VALUE_NAMES.map(
    (name, index) => `sprig.sha256sum(workflow.outputs.parameters.${name}) == '${hash('sha256', values[index])}'`,
  );
  const steps = [
    [{ name: 'export', template: 'export', withItems: [1, 2] }],
    [{ name: 'hold', template: 'gate' }],
    [{ name: 'check', template: 'work', when: `{{=${integrityChecks.join(' && ')}}}` }],
  ];
  const leafTemplates = [
    { name: 'work', container: { image: 'i', command: ['c'] } },
    { name: 'gate', suspend: {} },
  ];
  const workflowRef = await environment.submitWorkflow('{}', {
    templates: [{ name: 'main', steps }, exporter, ...leafTemplates],
  });
  return { client, environment, controller, workflowRef };
}

it('delivers an event of 3 MB, restarts from a status of over 10 MB, and stores both encrypted until deletion', async () => {
  const { client, environment, controller, workflowRef } = await startLargeWorkflow();
  const { id } = await environment.waitForNode('hold', 'Running');
  await client.workflow.getHandle(formatWorkflowId(workflowRef)).terminate();
  await environment.patchWorkflow({ status: { nodes: { [id]: { phase: 'Succeeded' } } } });

  const completedWorkflow = await environment.waitForCompletion();
  expect([
    completedWorkflow.status.phase,
    completedWorkflow.status.progress,
    environment.createdPodNames.length,
  ]).toEqual(['Succeeded', '4/4', 3]);
  await waitUntil(async () => {
    const replayer = new Replayer(
      buildHistory(completedWorkflow, (await controller.readHistory(workflowRef)).segments),
    );
    expect(replayer.getWorkflow(replayer.lastFrameIndex).status).toMatchObject({ phase: 'Succeeded', progress: '4/4' });
  });
  const storedWorkflows = await Array.fromAsync(
    client.workflow.list({ query: `WorkflowType = '${PAYLOAD_WORKFLOW_TYPE}'` }).intoHistories(),
  );
  const encodings = storedWorkflows.map(({ history }) =>
    String(history.events[0].workflowExecutionStartedEventAttributes.input.payloads[0].metadata.encoding),
  );
  expect(new Set(encodings)).toEqual(new Set(['binary/tiphys']));

  await environment.cluster.delete(WORKFLOWS, workflowRef);
  await waitUntil(async () => expect(await listPayloadParts(client, environment.taskQueue)).toEqual([]));
});

it('restarts from the status when a replay needs an expired payload', async () => {
  const { client, environment, controller, workflowRef } = await startLargeWorkflow();
  const { id } = await environment.waitForNode('hold', 'Running');
  await controller.stop();
  const handle = client.workflow.getHandle(formatWorkflowId(workflowRef));
  const { runId } = await handle.describe();
  const parts = await listPayloadParts(client, environment.taskQueue);
  expect(parts).not.toEqual([]);
  for (const part of parts) await part.delete();
  await waitUntil(async () => expect(await listPayloadParts(client, environment.taskQueue)).toEqual([]));

  await environment.patchWorkflow({ status: { nodes: { [id]: { phase: 'Succeeded' } } } });
  await environment.startController();
  const { status } = await environment.waitForCompletion();
  expect([status.phase, status.progress, environment.createdPodNames.length]).toEqual(['Succeeded', '4/4', 3]);
  expect((await client.workflow.getHandle(formatWorkflowId(workflowRef), runId).describe()).status.name).toBe('FAILED');
});
