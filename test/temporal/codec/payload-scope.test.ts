// The namespace labels that a controller writes to a real Temporal server.
import { expect, it } from 'vitest';
import { formatWorkflowId, parseWorkflowId } from '../../../src/api/workflow.ts';
import { getPayloadNamespace, isEncryptedPayload } from '../../../src/temporal/codec/encryption-codec.ts';
import { DETAILED_STATUS_QUERY } from '../../../src/temporal/visibility/protocol.ts';
import { createEnvironment, NAMESPACE } from '../../controller/test-environment.ts';
import { startTestTemporal } from '../../support/temporal.ts';
import { waitForRunStatus } from '../visibility/support.ts';

function listEncryptedPayloads(value) {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return [];
  return isEncryptedPayload(value) ? [value] : Object.values(value).flatMap(listEncryptedPayloads);
}

it("labels a workflow's history and query results, and does not run a copy of its input", async (context) => {
  const server = await startTestTemporal(context);
  const environment = createEnvironment(server, context);
  await environment.startController();
  const metadata = await environment.submitWorkflow(
    'steps: [[{name: a, template: work}], [{name: hold, template: gate}]]',
  );
  const { id: nodeId } = await environment.waitForNode('hold', 'Running');
  const { workflowService, workflow: workflowClient } = server.client;
  const handle = workflowClient.getHandle(formatWorkflowId(metadata));
  const queryResponse = await workflowService.queryWorkflow({
    namespace: 'default',
    execution: { workflowId: handle.workflowId },
    query: { queryType: DETAILED_STATUS_QUERY },
  });
  expect(listEncryptedPayloads(queryResponse).map(getPayloadNamespace)).toEqual([NAMESPACE]);

  const { input, workflowType, taskQueue } = (await handle.fetchHistory()).events[0]
    .workflowExecutionStartedEventAttributes;
  const workflowId = 'other/copy/uid';
  await workflowService.startWorkflowExecution({
    namespace: 'default',
    requestId: 'copy',
    workflowId,
    workflowType,
    taskQueue,
    input,
  });
  const copyHandle = workflowClient.getHandle(workflowId);
  await waitForRunStatus(server.client, parseWorkflowId(workflowId), 'FAILED');
  expect((await copyHandle.fetchHistory()).events.filter((event) => event.markerRecordedEventAttributes)).toEqual([]);

  await environment.patchWorkflow({ status: { nodes: { [nodeId]: { phase: 'Succeeded' } } } });
  await waitForRunStatus(server.client, metadata, 'COMPLETED');
  const namespaces = listEncryptedPayloads(await handle.fetchHistory()).map(getPayloadNamespace);
  expect(new Set(namespaces)).toEqual(new Set([NAMESPACE]));
});
