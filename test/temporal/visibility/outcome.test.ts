// How a Temporal run closes, and what a cancellation request does.
import { afterAll, describe, expect, it } from 'vitest';
import { ClusterError } from '../../../src/api/cluster.ts';
import { LABEL } from '../../../src/api/labels.ts';
import { CONFIG_MAPS, EVENTS, PODS, WORKFLOWS } from '../../../src/api/resources.ts';
import { formatWorkflowId } from '../../../src/api/workflow.ts';
import { startObservability } from '../../../src/controller/metrics/index.ts';
import { buildHistory } from '../../../src/replay/history.ts';
import { Replayer } from '../../../src/replay/replayer.ts';
import { TemporalWorkflowClient } from '../../../src/temporal/client/workflow-client.ts';
import { createEnvironment, NAMESPACE, overrideMethods, waitUntil } from '../../controller/test-environment.ts';
import { startTemporal } from '../../support/temporal.ts';
import { getHandle, resumeNode, retryWorkflow, STEP_THEN_SUSPEND, waitForRunStatus } from './support.ts';

const { address, client, stop: stopTemporal } = await startTemporal();
afterAll(stopTemporal);

const readFailure = (temporalClient, workflowRef) =>
  getHandle(temporalClient, workflowRef)
    .result()
    .then(expect.unreachable, ({ cause }) => cause);

describe('a Temporal run', () => {
  it('returns the phase and the outputs, encrypted, and lists those that exceed the size limit', async (context) => {
    const environment = createEnvironment({ address }, context);
    const { temporalClient } = await environment.startController();
    const parameters = [
      { name: 'large', valueFrom: { expression: 'repeat("x", 300000)' } },
      { name: 'small', valueFrom: { expression: '"private"' } },
    ];
    const steps = [[{ name: 'a', template: 'work' }]];
    const workflowRef = await environment.submitWorkflow(JSON.stringify({ steps, outputs: { parameters } }));
    await waitForRunStatus(client, workflowRef, 'COMPLETED');
    expect(await getHandle(temporalClient, workflowRef).result()).toEqual({
      phase: 'Succeeded',
      outputs: { parameters: { small: 'private' }, artifacts: {} },
      omittedOutputs: ['parameters.large'],
    });
    await expect(getHandle(client, workflowRef).result()).rejects.toThrow('binary/tiphys');
  });

  it('fails with the root cause, not with a handled failure, and completes after a retry', async (context) => {
    const environment = createEnvironment({ address }, context);
    environment.shouldCompletePods = false;
    const { temporalClient, readHistory } = await environment.startController();
    const workflowRef = await environment.submitWorkflow(`
      dag:
        tasks:
        - {name: ignored, template: work, continueOn: {failed: true}}
        - {name: test, template: work, dependencies: [ignored], withItems: [private]}
        - {name: deploy, template: work, dependencies: [test]}`);
    for (const index of [0, 1]) await environment.completePod(await environment.waitForPod(index), 1);
    await waitForRunStatus(client, workflowRef, 'FAILED');
    const { events } = await getHandle(client, workflowRef).fetchHistory();
    expect(events.at(-1).workflowExecutionFailedEventAttributes.failure).toMatchObject({
      message: 'Workflow wf completed as Failed at step test(0)',
      applicationFailureInfo: { type: 'WorkflowFailed' },
    });
    expect((await readFailure(temporalClient, workflowRef)).message).toMatch(
      /^Workflow wf completed as Failed at node wf\.test\(0:private\): .*exit code 1/,
    );
    const workflow = await environment.waitForCompletion();
    const replayer = new Replayer(buildHistory(workflow, (await readHistory(workflowRef)).segments));
    expect([replayer.getWorkflow(replayer.lastFrameIndex).status.phase, replayer.warnings]).toEqual(['Failed', []]);

    environment.shouldCompletePods = true;
    for (const name of environment.createdPodNames)
      await environment.cluster.delete(PODS, { namespace: NAMESPACE, name });
    await retryWorkflow(environment);
    await waitForRunStatus(client, workflowRef, 'COMPLETED');
  });

  it('fails with the same cause if a late signal starts it after the Workflow failed', async (context) => {
    const environment = createEnvironment({ address }, context);
    environment.shouldCompletePods = false;
    const { temporalClient } = await environment.startController();
    const workflowRef = await environment.submitWorkflow('steps: [[{name: a, template: work, withItems: [x]}]]');
    await environment.completePod(await environment.waitForPod(0), 1);
    const { runId } = await waitForRunStatus(client, workflowRef, 'FAILED');
    const { message } = await readFailure(temporalClient, workflowRef);
    expect(message).toContain('at node wf[0].a(0:x)');
    await new TemporalWorkflowClient(temporalClient, environment.taskQueue).signalWithStart(workflowRef, true);
    expect((await waitForRunStatus(client, workflowRef, 'FAILED')).runId).not.toBe(runId);
    expect((await readFailure(temporalClient, workflowRef)).message).toBe(message);
    expect(await getHandle(client, workflowRef).query('status')).toMatchObject({ phase: 'Failed' });
  });

  it('fails if admission rejects the Workflow, and has an ID of at most 255 bytes', async (context) => {
    const environment = createEnvironment({ address }, context);
    const { temporalClient } = await environment.startController();
    const workflowRef = await environment.submitWorkflow('suspend: {}', {}, 'n'.repeat(253));
    const { status } = await environment.waitForCompletion(workflowRef.name);
    expect((await waitForRunStatus(client, workflowRef, 'FAILED')).workflowId).toHaveLength(255);
    expect((await readFailure(temporalClient, workflowRef)).message).toContain(status.message);
    const longestValidRef = { namespace: 'n'.repeat(63), name: 'w'.repeat(63), uid: workflowRef.uid };
    expect(formatWorkflowId(longestValidRef)).toBe(Object.values(longestValidRef).join('/'));
  });

  it('fails if the engine succeeded but the final status could not be written', async (context) => {
    const environment = createEnvironment({ address }, context);
    async function patchObject(type, key, patch) {
      if (type !== WORKFLOWS || patch.status?.phase !== 'Succeeded') return environment.cluster.patch(type, key, patch);
      const metadata = { labels: { [LABEL.completed]: 'true' } };
      await environment.patchWorkflow({ metadata, status: { phase: 'Error', message: 'set by a client' } });
      throw new ClusterError(409, 'Conflict', 'the object has been modified');
    }
    await environment.startController(overrideMethods(environment.cluster, { patch: patchObject }));
    const workflowRef = await environment.submitWorkflow('container: {image: i, command: [c]}');
    await waitForRunStatus(client, workflowRef, 'FAILED');
  });

  it.for(['Stop', 'Terminate'])(
    'is cancelled by spec.shutdown %s, and completes after a retry',
    async (shutdown, context) => {
      const environment = createEnvironment({ address }, context);
      await environment.startController();
      const workflowRef = await environment.submitWorkflow('suspend: {}');
      await environment.waitForNode('wf', 'Running');
      await environment.patchWorkflow({ spec: { shutdown } });
      await waitForRunStatus(client, workflowRef, 'CANCELLED');
      expect(await getHandle(client, workflowRef).query('status')).toMatchObject({ phase: 'Failed' });
      await retryWorkflow(environment);
      await resumeNode(environment, 'wf');
      await waitForRunStatus(client, workflowRef, 'COMPLETED');
    },
  );

  it('is cancelled when its Workflow is deleted', async (context) => {
    const environment = createEnvironment({ address }, context);
    await environment.startController();
    const workflowRef = await environment.submitWorkflow('suspend: {}');
    await environment.waitForNode('wf', 'Running');
    await environment.cluster.delete(WORKFLOWS, workflowRef);
    await waitForRunStatus(client, workflowRef, 'CANCELLED');
  });
});

describe('a cancellation request', () => {
  async function startWithEvents(context, options = {}) {
    const environment = createEnvironment({ address }, context);
    const metadata = { namespace: 'argo', name: 'workflow-controller-configmap' };
    await environment.cluster.create(CONFIG_MAPS, { metadata, data: { config: 'metricsConfig: {enabled: false}' } });
    await environment.startController(environment.cluster, { startObservability, ...options });
    const waitForEvents = (expectedReason, expectedCount) =>
      waitUntil(async () => {
        const events = await environment.cluster.list(EVENTS, { namespace: NAMESPACE });
        const matchingEvents = events.filter(({ reason }) => reason === expectedReason);
        expect(matchingEvents).toHaveLength(expectedCount);
        return matchingEvents;
      });
    return { environment, waitForEvents };
  }

  it('stops the Workflow and runs its exit handler, if the operator allows it', async (context) => {
    const { environment, waitForEvents } = await startWithEvents(context, { isCancellationAllowed: true });
    const workflowRef = await environment.submitWorkflow('suspend: {duration: 1h}', { onExit: 'work' });
    await environment.waitForNode('wf', 'Running');
    await getHandle(client, workflowRef).cancel();
    const { spec, status } = await environment.waitForCompletion();
    expect([spec.shutdown, status.message]).toEqual(['Stop', "Stopped with strategy 'Stop'"]);
    await environment.waitForNode('wf.onExit', 'Succeeded');
    await waitForRunStatus(client, workflowRef, 'CANCELLED');
    await waitForEvents('TemporalCancelAccepted', 1);
  });

  it('is rejected with an Event each time by default, and no step is repeated', async (context) => {
    const { environment, waitForEvents } = await startWithEvents(context);
    environment.shouldCompletePods = false;
    const workflowRef = await environment.submitWorkflow(STEP_THEN_SUSPEND);
    const handle = getHandle(client, workflowRef);
    async function cancelAndWaitForNextRun() {
      const { runId } = await handle.describe();
      await handle.cancel();
      await waitUntil(async () => expect((await handle.describe()).runId).not.toBe(runId));
    }
    const podName = await environment.waitForPod(0);
    await cancelAndWaitForNextRun();
    await environment.completePod(podName);
    await environment.waitForNode('hold', 'Running');
    await cancelAndWaitForNextRun();
    const [event] = await waitForEvents('TemporalCancelRejected', 2);
    expect(event).toMatchObject({ type: 'Warning', message: expect.stringContaining('--allow-temporal-cancel') });
    expect(await handle.query('status')).toMatchObject({ phase: 'Running', isCancellationRejected: true });
    await resumeNode(environment, 'hold');
    await waitForRunStatus(client, workflowRef, 'COMPLETED');
    expect(environment.createdPodNames).toEqual([podName]);
  });
});
