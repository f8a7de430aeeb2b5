import { expect, it } from 'vitest';
import { REPLICA_ANNOTATION } from '../../../src/api/labels.ts';
import { NewWorkflowCache } from '../../../src/controller/workflow/new-workflow-cache.ts';

const formatSecondsAgo = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();
const buildNewWorkflow = (ageSeconds) => ({ metadata: { creationTimestamp: formatSecondsAgo(ageSeconds) }, spec: {} });
const buildCompletedWorkflow = (replicaId, finishedSecondsAgo) => ({
  metadata: { creationTimestamp: formatSecondsAgo(60), annotations: { [REPLICA_ANNOTATION]: replicaId } },
  spec: {},
  status: { phase: 'Succeeded', finishedAt: formatSecondsAgo(finishedSecondsAgo) },
});

it("returns an old workflow only while this replica's own timestamps show that the watch is current", () => {
  const cache = new NewWorkflowCache({ replicaId: 'local' });
  const oldWorkflow = buildNewWorkflow(60);
  cache.update('old', oldWorkflow);
  expect(cache.find('old')).toBeUndefined();
  cache.update('future', buildCompletedWorkflow('local', -3600));
  cache.update('remote', buildCompletedWorkflow('remote', 0));
  expect(cache.find('old')).toBeUndefined();
  cache.update('local', buildCompletedWorkflow('local', 0));
  expect([cache.find('old'), cache.find('local')]).toEqual([oldWorkflow, undefined]);
});

it("converts creationTimestamp to the local clock when the API server's clock is ahead", () => {
  const cache = new NewWorkflowCache({ replicaId: 'local', apiServerMonitor: { clockOffsetMs: 60_000 } });
  cache.update('old', buildNewWorkflow(0));
  expect(cache.find('old')).toBeUndefined();
  const newWorkflow = buildNewWorkflow(-60);
  cache.update('new', newWorkflow);
  expect(cache.find('new')).toBe(newWorkflow);
});
