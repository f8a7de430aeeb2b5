import { expect, it } from 'vitest';
import { formatWorkflowId } from '../../src/api/workflow.ts';
import { buildHistory } from '../../src/replay/history.ts';
import { Replayer } from '../../src/replay/replayer.ts';
import { POLL_SIGNAL } from '../../src/temporal/contract.ts';
import { createEnvironment, waitUntil } from '../controller/test-environment.ts';
import { startTestTemporal } from '../support/temporal.ts';

it("records the final results when a signal arrives during a run's last task", async ({ onTestFinished }) => {
  const { address, client } = await startTestTemporal({ onTestFinished });
  const environment = createEnvironment({ address }, { onTestFinished });
  environment.shouldCompletePods = false;
  const { readHistory } = await environment.startController();
  const workflowRef = await environment.submitWorkflow('container: {image: i, command: [c]}', {
    synchronization: { mutexes: [{ name: 'm' }] },
  });
  const pod = await environment.waitForPod(0);
  await client.workflow.getHandle(formatWorkflowId(workflowRef)).signal(POLL_SIGNAL);
  await environment.completePod(pod);
  const workflow = await environment.waitForCompletion();

  await waitUntil(async () => expect((await readHistory(workflowRef)).isOpen).toBe(false));
  const replayer = new Replayer(buildHistory(workflow, (await readHistory(workflowRef)).segments));
  expect([replayer.getWorkflow(replayer.lastFrameIndex).status.phase, replayer.warnings]).toEqual(['Succeeded', []]);
});
