// This build takes over a workflow of version 0.1.0 whose status is only a summary: see record-summary.sh.
// Four of its pods have completed and been deleted. The pod `slow` and the suspend step `hold` are running.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { formatWorkflowId } from '../../src/api/workflow.ts';
import { ObjectStore } from '../../src/local/object-store.ts';
import { buildHistory } from '../../src/replay/history.ts';
import { Replayer } from '../../src/replay/replayer.ts';
import { readNodes } from '../../src/storage/nodes/node-storage.ts';
import { createEnvironment, waitUntil, workflowBundle } from '../controller/test-environment.ts';
import { buildPatchedBundle, createTestDirectory, startTestTemporal } from '../support/temporal.ts';

const RUNNING_POD = 'wf-slow-3462560175';
const SUSPEND_NODE_ID = 'wf-2948954487';
const readFixture = (name) => gunzipSync(readFileSync(path.join(import.meta.dirname, 'fixtures/0.1.0-summary', name)));

async function restoreFixture(context) {
  const directory = createTestDirectory(context);
  const [databaseFile, objectDirectory] = [`${directory}/temporal.db`, `${directory}/objects`];
  writeFileSync(databaseFile, readFixture('temporal.db.gz'));
  mkdirSync(objectDirectory);
  for (const entry of JSON.parse(readFixture('objects.json.gz').toString()))
    writeFileSync(`${objectDirectory}/${entry.type.plural}-${entry.object.metadata.uid}.json`, JSON.stringify(entry));
  const { address, client } = await startTestTemporal(context, { databaseFile });
  const environment = createEnvironment({ address }, context, new ObjectStore(objectDirectory));
  environment.shouldCompletePods = false;
  const { metadata } = await environment.getWorkflow();
  const { workflowId, runId } = await client.workflow.getHandle(formatWorkflowId(metadata)).describe();
  const startController = (bundle = workflowBundle) =>
    environment.startController(environment.cluster, {
      temporal: { address, taskQueue: 'tiphys', workflowBundle: bundle },
    });
  return { environment, startController, originalRun: client.workflow.getHandle(workflowId, runId) };
}

it.for([
  ['replays', undefined, /COMPLETED|CONTINUED_AS_NEW/],
  ['has other engine output', [/MAX_ADVANCES_PER_TRANSITION = \w+/, 'MAX_ADVANCES_PER_TRANSITION = 1'], /FAILED/],
  ['has other Temporal commands', [/BYTES_PER_TASK = \w+/, 'BYTES_PER_TASK = 0'], /FAILED/],
])('completes it without repeating a step when its history %s', async ([, edit, expectedRunStatus], context) => {
  const { environment, startController, originalRun } = await restoreFixture(context);
  await environment.patchWorkflow({ status: { nodes: { [SUSPEND_NODE_ID]: { phase: 'Succeeded' } } } });
  await environment.completePod(RUNNING_POD);
  const controller = await startController(edit && (await buildPatchedBundle(context, [edit])));
  await environment.completePod(await environment.waitForPod(1));

  const workflow = await environment.waitForCompletion();
  expect(workflow.status).toMatchObject({ phase: 'Succeeded', progress: '7/7' });
  expect(environment.createdPodNames).toHaveLength(2);
  const nodes = Object.values(await readNodes(workflow, { cluster: environment.cluster }));
  const podNodeNames = nodes.filter(({ type }) => type === 'Pod').map(({ displayName }) => displayName);
  expect(podNodeNames.sort()).toEqual(['first(0:0)', 'first(1:1)', 'first(2:2)', 'last', 'second', 'slow']);
  await waitUntil(async () => {
    expect((await originalRun.describe()).status.name).toMatch(expectedRunStatus);
    const replayer = new Replayer(buildHistory(workflow, (await controller.readHistory(workflow.metadata)).segments));
    expect(replayer.getWorkflow(replayer.lastFrameIndex).status.phase).toBe('Succeeded');
  });
});

it('fails it instead of repeating a step when its history lacks the result of a deleted pod', async (context) => {
  const { environment, startController, originalRun } = await restoreFixture(context);
  await originalRun.terminate();
  await environment.patchWorkflow({ status: { progress: '5/6' } });
  await startController();
  expect((await environment.waitForCompletion()).status).toMatchObject({
    phase: 'Error',
    message: expect.stringContaining("its progress 4/6 is behind the workflow's progress 5/6"),
  });
  expect(environment.createdPodNames).toEqual([RUNNING_POD]);
});
