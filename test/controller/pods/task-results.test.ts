import { expect, test } from 'vitest';
import type { Outputs } from '../../../src/api/index.ts';
import { TASK_RESULTS } from '../../../src/api/resources.ts';
import { fetchTaskResultOutputs } from '../../../src/controller/pods/task-results.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';

const pod = { metadata: { namespace: 'team', uid: 'pod', annotations: { 'workflows.argoproj.io/node-id': 'node' } } };

async function fetchOutputs(
  outputs: Outputs,
  extraAnnotations: Record<string, string> = {},
): Promise<Outputs | undefined> {
  const cluster = new ObjectStore();
  const annotations = { 'tiphys.io/pod-uid': 'pod', ...extraAnnotations };
  await cluster.create(TASK_RESULTS, { metadata: { namespace: 'team', name: 'node', annotations }, outputs });
  return fetchTaskResultOutputs(cluster, pod, true);
}

test('reads a task result with no part counts, as the executor of 0.1.0 writes it', async () => {
  const outputs = { result: 'text', parameters: [{ name: 'p', value: '1' }] };
  expect(await fetchOutputs(outputs)).toEqual(outputs);
});

test.each([
  ['[["result",1]]', 'WorkflowTaskResult "node-output-result-0" does not exist'],
  ['[["result",1000]]', 'invalid tiphys.io/output-part-counts annotation'],
  ['[', 'invalid tiphys.io/output-part-counts annotation'],
])('rejects the part counts %s', async (partCounts, expectedMessage) => {
  await expect(fetchOutputs({}, { 'tiphys.io/output-part-counts': partCounts })).rejects.toThrow(expectedMessage);
});
