import { beforeEach, expect, it } from 'vitest';
import { ANNOTATION, LABEL } from '../../../src/api/labels.ts';
import { PODS, WORKFLOWS } from '../../../src/api/resources.ts';
import { PodCollector } from '../../../src/controller/gc/pod-collector.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { silentLog } from '../../support/log.ts';
import {
  advanceSeconds,
  attachObserver,
  completeWorkflow,
  installFakeClock,
  namespace,
  resetWorkflow,
} from '../support.ts';

let cluster;
let owner;

beforeEach(() => {
  installFakeClock('2030-01-01');
  cluster = new ObjectStore();
});

async function createWorkflow(podGC, status = {}) {
  owner = await cluster.create(WORKFLOWS, {
    metadata: { name: 'wf' },
    spec: { podGC },
    status: { phase: 'Running', ...status },
  });
}

async function createPod(name, policy, { exitCode = 0, labels = {} } = {}) {
  const metadata = {
    name,
    labels: { [LABEL.workflow]: 'wf', [LABEL.completed]: 'true', ...labels },
    annotations: { [ANNOTATION.podGCStrategy]: policy },
    ownerReferences: [{ kind: 'Workflow', name: 'wf', uid: owner.uid }],
  };
  const status = {
    phase: exitCode ? 'Failed' : 'Running',
    containerStatuses: [{ name: 'main', state: { terminated: { exitCode, finishedAt: '2030-01-01T00:00:00Z' } } }],
  };
  await cluster.create(PODS, { metadata, spec: { containers: [{ name: 'main' }] }, status });
  return cluster.get(PODS, { namespace, name });
}

async function startCollector(config = {}) {
  const collector = new PodCollector({ cluster, getConfig: () => config, log: silentLog });
  await attachObserver(cluster, collector).watch.synced;
  await collector.scanReleasedPods({ labelSelector: `!${LABEL.instanceId}` });
  return collector;
}

async function listPodsAfterSeconds(seconds) {
  await advanceSeconds(seconds);
  return (await cluster.list(PODS, {})).map(({ metadata }) => metadata.name);
}

it.each([
  ['OnPodCompletion', 'Failed', [], []],
  ['OnPodSuccess', 'Succeeded', ['failed'], ['failed']],
  ['OnWorkflowCompletion', 'Failed', ['succeeded', 'failed'], []],
  ['OnWorkflowSuccess', 'Failed', ['succeeded', 'failed'], ['succeeded', 'failed']],
  ['OnWorkflowSuccess', 'Succeeded', ['succeeded', 'failed'], []],
  ['', 'Succeeded', ['succeeded', 'failed'], ['succeeded', 'failed']],
])(
  'applies strategy %j to a workflow with the final phase %s',
  async (strategy, phase, expectedWhileRunning, expectedAfterCompletion) => {
    await createWorkflow({ strategy });
    const collector = await startCollector();
    collector.onPodReleased(await createPod('succeeded', `${strategy}/0s`));
    collector.onPodReleased(await createPod('failed', `${strategy}/0s`, { exitCode: 1 }));
    expect(await listPodsAfterSeconds(1)).toEqual(expectedWhileRunning);
    await completeWorkflow(cluster, 'wf', phase);
    expect(await listPodsAfterSeconds(1)).toEqual(expectedAfterCompletion);
  },
);

it("deletes released pods after a restart, each after its delay, by the selector of the workflow's template", async () => {
  await createWorkflow(undefined, {
    storedWorkflowTemplateSpec: {
      podGC: { labelSelector: { matchExpressions: [{ key: 'keep', operator: 'DoesNotExist' }] } },
    },
  });
  await createPod('custom-delay', 'OnPodCompletion/1m');
  await createPod('invalid-delay', 'OnPodCompletion/soon');
  await createPod('unselected', 'OnPodCompletion/0s', { labels: { keep: 'yes' } });
  await createPod('unreleased', 'OnPodCompletion/0s', { labels: { [LABEL.completed]: 'false' } });
  await startCollector({ podGCDeleteDelayDuration: '20s' });
  expect(await listPodsAfterSeconds(19)).toEqual(['custom-delay', 'invalid-delay', 'unselected', 'unreleased']);
  expect(await listPodsAfterSeconds(2)).toEqual(['custom-delay', 'unselected', 'unreleased']);
  expect(await listPodsAfterSeconds(40)).toEqual(['unselected', 'unreleased']);
});

it('retains the pods of a workflow that is retried during the delay, until it completes again', async () => {
  await createWorkflow({ strategy: 'OnWorkflowCompletion' });
  await createPod('earlier', 'OnWorkflowCompletion/10s');
  await startCollector();
  await completeWorkflow(cluster, 'wf', 'Failed');
  await advanceSeconds(5);
  await resetWorkflow(cluster, 'wf');
  expect(await listPodsAfterSeconds(10)).toEqual(['earlier']);
  await completeWorkflow(cluster, 'wf', 'Failed');
  expect(await listPodsAfterSeconds(11)).toEqual([]);
});

it('deletes with podGCGracePeriodSeconds', async () => {
  await createWorkflow({ strategy: 'OnPodCompletion' });
  const collector = await startCollector({ podGCGracePeriodSeconds: 7 });
  const pod = await createPod('bound', 'OnPodCompletion/0s');
  await cluster.patch(PODS, pod.metadata, { spec: { nodeName: 'host' } });
  collector.onPodReleased(pod);
  await advanceSeconds(1);
  expect((await cluster.get(PODS, pod.metadata)).metadata.deletionGracePeriodSeconds).toBe(7);
});

it('repeats a deletion that was cancelled after its first write, but not one in its grace period', async () => {
  await createWorkflow({ strategy: 'OnPodCompletion' });
  const collector = await startCollector();
  for (const [name, deletionGracePeriodSeconds] of Object.entries({ interrupted: 0, terminating: 30 })) {
    const pod = await createPod(name, 'OnPodCompletion/0s');
    const deletion = { deletionTimestamp: '2030-01-01T00:00:00Z', deletionGracePeriodSeconds };
    collector.onPodReleased({ ...pod, metadata: { ...pod.metadata, ...deletion } });
  }
  expect(await listPodsAfterSeconds(1)).toEqual(['terminating']);
});
