// A workflow moves from one replica to another.
import { expect, it } from 'vitest';
import { PODS, WORKFLOWS } from '../../../../src/api/resources.ts';
import { useTemporal } from '../../../support/temporal.ts';
import { createEnvironment, NAMESPACE, overrideMethods, waitUntil } from '../../test-environment.ts';

const ONE_STEP = 'steps: [[{name: a, template: work}]]';

const temporal = useTemporal();

it("does not recreate a deleted pod when a replica's request arrives late", async ({ onTestFinished }) => {
  const environment = createEnvironment(temporal, { onTestFinished });
  let deliverRequest;
  const createObject = (type, object) =>
    type === PODS && !deliverRequest
      ? new Promise((resolve) => {
          deliverRequest = () => resolve(environment.cluster.create(type, object));
        })
      : environment.cluster.create(type, object);
  const slowController = await environment.startController(
    overrideMethods(environment.cluster, { create: createObject }),
  );
  const workflowRef = await environment.submitWorkflow(ONE_STEP);
  await environment.waitForNode('a', 'Pending');
  const shutdown = slowController.stop();
  await temporal.getHandle(workflowRef).terminate();
  await environment.startController();
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');

  // The release of a later, unfenced pod shows that an unfenced first pod would have been released too.
  await environment.submitWorkflow(ONE_STEP, {}, 'later');
  const unfencedPodName = await environment.waitForPod(1);
  await waitUntil(async () => expect((await environment.getPod(unfencedPodName)).metadata.finalizers).toBeUndefined());
  await environment.cluster.delete(PODS, { namespace: NAMESPACE, name: environment.createdPodNames[0] });
  deliverRequest();
  await shutdown;
  expect(environment.createdPodNames).toHaveLength(2);
});

it('signals the workflows whose pods a replica was watching when it stops', async ({ onTestFinished }) => {
  const environment = createEnvironment(temporal, { onTestFinished });
  environment.shouldCompletePods = false;
  const controller = await environment.startController();
  const workflowRefs = [
    await environment.submitWorkflow(ONE_STEP),
    await environment.submitWorkflow('suspend: {}', {}, 'gated'),
  ];
  const getPendingTaskFlags = () =>
    Promise.all(
      workflowRefs.map(async (workflowRef) =>
        Boolean((await temporal.getHandle(workflowRef).describe()).raw.pendingWorkflowTask),
      ),
    );
  await waitUntil(async () => expect(await getPendingTaskFlags()).toEqual([false, false]));
  await controller.stop();
  expect(await getPendingTaskFlags()).toEqual([true, false]);
});

it('does not rerun a completed workflow when the watch replays an old version', async ({ onTestFinished }) => {
  const environment = createEnvironment(temporal, { onTestFinished });
  const watchers = [];
  const watchObjects = (type, query, watcher) => {
    if (type === WORKFLOWS) watchers.push(watcher);
    return environment.cluster.watch(type, query, watcher);
  };
  const workflowRef = await environment.submitWorkflow(ONE_STEP);
  const submittedWorkflow = await environment.getWorkflow();
  await environment.startController(overrideMethods(environment.cluster, { watch: watchObjects }));
  await environment.waitForCompletion();
  const pod = { namespace: NAMESPACE, name: environment.createdPodNames[0] };
  await environment.cluster.delete(PODS, pod);
  await waitUntil(async () => expect(await environment.cluster.get(PODS, pod)).toBeUndefined());
  const handle = temporal.getHandle(workflowRef);
  const waitUntilRunClosed = () =>
    waitUntil(async () => expect((await handle.describe()).status.name).toBe('COMPLETED'));
  await waitUntilRunClosed();
  const { runId } = await handle.describe();

  const creationTimestamp = new Date(Date.now() - 16_000).toISOString();
  const replayedWorkflow = { ...submittedWorkflow, metadata: { ...submittedWorkflow.metadata, creationTimestamp } };
  for (const watcher of watchers) watcher.onChange(replayedWorkflow);
  await waitUntil(async () => expect((await handle.describe()).runId).not.toBe(runId));
  await waitUntilRunClosed();
  expect(environment.createdPodNames).toHaveLength(1);
});
