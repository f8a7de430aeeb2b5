// Checkpoints that are too large for one payload.
import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { formatWorkflowId } from '../../../src/api/workflow.ts';
import { createHistoryActivities } from '../../../src/temporal/activities/history.ts';
import { compressBytes } from '../../../src/temporal/codec/encryption-codec.ts';
import { CheckpointParser, serializeCheckpoint } from '../../../src/temporal/workflows/checkpoint-text.ts';
import { createEnvironment, waitUntil } from '../../controller/test-environment.ts';
import { Simulation } from '../../engine/support/simulator.ts';
import { buildPatchedBundle, listLocalActivities, startTestTemporal } from '../../support/temporal.ts';

it('parses a checkpoint from chunks split at any character', async () => {
  const simulation = await Simulation.start(`
    entrypoint: main
    templates:
    - {name: main, steps: [[{name: a, template: work, withItems: ["two\\nlines", "🚀"]}]]}
    - {name: work, container: {image: i, command: [c]}}`);
  const checkpoint = { state: simulation.state, token: 'token', outgoing: { commands: [], finished: false } };
  const parser = new CheckpointParser();
  for (const codeUnit of [...serializeCheckpoint(checkpoint)].join('').split('')) parser.addChunk({ text: codeUnit });
  expect(parser.checkpoint).toEqual(checkpoint);
});

it('splits incompressible text at the payload size limit', async () => {
  const text = randomBytes(3_000_000).toString('base64');
  const length = await createHistoryActivities().lengthThatFits({ text });
  expect((await compressBytes(Buffer.from(text.slice(0, length)))).length).toBeLessThan(2 ** 21);
  expect(length).toBeGreaterThan(1_000_000);
});

it.for([
  ['in the old history', 'partLeft', 24_000_000],
  ['stored externally once the history is large', 'fetchPayload', 0],
])(
  'continues as new with checkpoint chunks %s, without loading the object',
  async ([, activity, maxHistoryBytes], context) => {
    const workflowBundle = await buildPatchedBundle(context, [
      [/CHARACTERS_PER_PART = \w+/, 'CHARACTERS_PER_PART = 5000'],
      [/MAX_INLINE_HISTORY_BYTES = \w+/, `MAX_INLINE_HISTORY_BYTES = ${maxHistoryBytes}`],
    ]);
    const dynamicConfig = { 'limit.historyCount.suggestContinueAsNew': 2 };
    const { address, client } = await startTestTemporal(context, { dynamicConfig });
    const environment = createEnvironment({ address }, context);
    const temporal = { address, taskQueue: environment.taskQueue, workflowBundle };
    await environment.startController(environment.cluster, { temporal });

    const workflowRef = await environment.submitWorkflow(
      'steps: [[{name: a, template: work, withSequence: {count: "40"}}], [{name: b, template: work}]]',
    );
    expect((await environment.waitForCompletion()).status.progress).toBe('41/41');
    expect(environment.createdPodNames).toHaveLength(41);
    const handle = client.workflow.getHandle(formatWorkflowId(workflowRef));
    await waitUntil(async () => expect((await handle.describe()).status.name).toBe('COMPLETED'));
    const activities = listLocalActivities(await handle.fetchHistory());
    expect(activities.filter((name) => name === activity).length).toBeGreaterThan(1);
    expect(activities).not.toContain('load');
  },
);
