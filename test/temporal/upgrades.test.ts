// Runs new workflow code on the histories of older code.
import { Worker } from '@temporalio/worker';
import { describe, expect, it } from 'vitest';
import { formatWorkflowId } from '../../src/api/workflow.ts';
import { buildHistory } from '../../src/replay/history.ts';
import { Replayer } from '../../src/replay/replayer.ts';
import { readWorkflowHistory } from '../../src/temporal/client/history-reader.ts';
import { decodeFirstPayload, EncryptionCodec } from '../../src/temporal/codec/encryption-codec.ts';
import { createEnvironment, waitUntil, workflowBundle } from '../controller/test-environment.ts';
import { buildPatchedBundle, listLocalActivities, startTestTemporal } from '../support/temporal.ts';
import { buildReplayOptions, readHistory, TEST_KEYS } from './histories/files.ts';
import { finishScenarios, getCreatedPods, startScenarios, UPGRADE_SCENARIOS } from './histories/scenarios.ts';

const CHANGED_ENGINE_OUTPUT = [/MAX_ADVANCES_PER_TRANSITION = \w+/, 'MAX_ADVANCES_PER_TRANSITION = 1'];
const CHANGED_TEMPORAL_COMMANDS = [/BYTES_PER_TASK = \w+/, 'BYTES_PER_TASK = 0'];
const CHANGED_STATE_FORMAT = [/STATE_FORMAT = \d+/, 'STATE_FORMAT = -1'];

/** Counts the restarts from the Workflow object, over all Temporal runs of `workflowRef`. */
async function countLoads(client, workflowRef): Promise<number> {
  const query = `WorkflowId = '${formatWorkflowId(workflowRef)}'`;
  const runs = await Array.fromAsync(client.workflow.list({ query }).intoHistories());
  return runs.flatMap(({ history }) => listLocalActivities(history)).filter((name) => name === 'load').length;
}

it('restores the session with `restoreSession` after a controller restart', async (context) => {
  const { address, client } = await startTestTemporal(context);
  const environment = createEnvironment({ address }, context);
  const oldController = await environment.startController();
  const workflowRef = await environment.submitWorkflow('suspend: {}');
  await environment.waitForNode('wf', 'Running');
  await oldController.stop();
  await environment.startController();
  const handle = client.workflow.getHandle(formatWorkflowId(workflowRef));
  await waitUntil(async () => expect(listLocalActivities(await handle.fetchHistory())).toContain('restoreSession'));
});

describe('an upgrade during a fan-out, backoff, suspend and exit handler repeats no step', () => {
  it.concurrent.for([
    ['when the engine output differs', CHANGED_ENGINE_OUTPUT, {}],
    ['when the Temporal commands differ', CHANGED_TEMPORAL_COMMANDS, {}],
    ['when the checkpoint has another format', CHANGED_STATE_FORMAT, { 'limit.historyCount.suggestContinueAsNew': 2 }],
  ])('%s', { timeout: 180_000 }, async ([, edit, dynamicConfig], context) => {
    const { address, client } = await startTestTemporal(context, { dynamicConfig });
    const environment = createEnvironment({ address }, context);
    const temporal = {
      address: address,
      taskQueue: environment.taskQueue,
      workflowBundle: await buildPatchedBundle(context, [edit]),
    };

    const oldController = await environment.startController();
    const workflowRefs = await startScenarios(environment);
    await oldController.stop();
    await environment.startController(environment.cluster, { temporal });
    for (const workflowRef of workflowRefs)
      await waitUntil(async () => expect(await countLoads(client, workflowRef)).toBeGreaterThan(0));
    const completedWorkflows = await finishScenarios(environment);

    expect(completedWorkflows.map(({ status }) => status.phase)).toEqual(UPGRADE_SCENARIOS.map(() => 'Succeeded'));
    expect(UPGRADE_SCENARIOS.map(({ name }) => getCreatedPods(environment, name).length)).toEqual(
      UPGRADE_SCENARIOS.map(({ podCount }) => podCount),
    );
  });
});

describe.for(['0.1.0', 'current'])('the recorded histories of version %s', (version) => {
  const names = UPGRADE_SCENARIOS.map(({ name }) => name);

  async function findReplayFailures(codePath: string): Promise<string[]> {
    const histories = names.map((name) => ({ workflowId: name, history: readHistory(version, name) }));
    const results = await Array.fromAsync(Worker.runReplayHistories(buildReplayOptions(codePath), histories));
    return results.filter(({ error }) => error).map(({ workflowId }) => workflowId);
  }

  it('replay; after a deliberate change, `npm run record-histories` updates the current ones', async () => {
    expect(await findReplayFailures(workflowBundle)).toEqual([]);
  });

  it('do not replay on an engine whose output differs', async (context) => {
    expect(await findReplayFailures(await buildPatchedBundle(context, [CHANGED_ENGINE_OUTPUT]))).toEqual(names);
  });

  it.for(names)('are read as segments that the replayer reproduces: %s', async (name) => {
    const history = readHistory(version, name);
    const { input } = history.events[0].workflowExecutionStartedEventAttributes;
    const { run: workflowRef } = await decodeFirstPayload(new EncryptionCodec(TEST_KEYS, expect.fail), input.payloads);
    const handle = { describe: async () => ({ runId: 'run', status: {} }), fetchHistory: async () => history };
    const client = { options: { namespace: 'default' }, workflow: { getHandle: () => handle, list: () => [] } };
    const { segments } = await readWorkflowHistory(client, TEST_KEYS, workflowRef);
    const replayer = new Replayer(buildHistory({ metadata: workflowRef }, segments));
    expect([replayer.getWorkflow(replayer.lastFrameIndex).status.phase, replayer.warnings]).toEqual(['Succeeded', []]);
  });
});

it('names each activity after its input, and used one name in version 0.1.0', () => {
  expect(new Set(listLocalActivities(readHistory('0.1.0', 'suspend')))).toEqual(new Set(['exchange']));
  expect(new Set(listLocalActivities(readHistory('current', 'suspend')))).toEqual(
    new Set(['executeCommands', 'updateStatus', 'waitForEvents', 'finalizeWorkflow']),
  );
});
