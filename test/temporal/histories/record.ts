// `npm run record-histories`: records the upgrade scenarios in current/, with the build in dist/.
import { writeFile } from 'node:fs/promises';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { expect, it } from 'vitest';
import { SECRETS } from '../../../src/api/resources.ts';
import { formatWorkflowId } from '../../../src/api/workflow.ts';
import { waitUntil, createEnvironment } from '../../controller/test-environment.ts';
import { startTestTemporal } from '../../support/temporal.ts';
import { getHistoryPath, TEST_KEY } from './files.ts';
import { startScenarios, finishScenarios } from './scenarios.ts';

it('records the upgrade scenarios', async ({ onTestFinished }) => {
  const { address, client } = await startTestTemporal({ onTestFinished });
  const environment = createEnvironment({ address }, { onTestFinished });
  const data = { [TEST_KEY.id]: TEST_KEY.key.toString('base64') };
  await environment.cluster.create(SECRETS, { metadata: { namespace: 'argo', name: 'tiphys-payload-keys' }, data });
  await environment.startController();
  const workflowRefs = await startScenarios(environment);
  const handles = await Promise.all(
    workflowRefs.map(async (workflowRef) => {
      const latestRun = client.workflow.getHandle(formatWorkflowId(workflowRef));
      // Temporal may retry a first task that also completes the run, which then records almost no history.
      await waitUntil(async () => expect((await latestRun.describe()).raw.pendingWorkflowTask).toBeFalsy());
      return client.workflow.getHandle(latestRun.workflowId, (await latestRun.describe()).runId);
    }),
  );
  await finishScenarios(environment);
  for (const [index, handle] of handles.entries()) {
    await waitUntil(async () => expect((await handle.describe()).closeTime).toBeDefined());
    const json = historyToJSON(await handle.fetchHistory());
    await writeFile(getHistoryPath('current', workflowRefs[index].name), gzipSync(json));
  }
});
