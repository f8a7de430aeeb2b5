// A workflow's lifecycle, from its object through Temporal and its pods to its status.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { ClusterError } from '../../../../src/api/cluster.ts';
import { FINALIZER, LABEL } from '../../../../src/api/labels.ts';
import { PODS, WORKFLOWS } from '../../../../src/api/resources.ts';
import { readNodes } from '../../../../src/storage/nodes/node-storage.ts';
import { EncryptionCodec } from '../../../../src/temporal/codec/encryption-codec.ts';
import { loadPayloadKeys } from '../../../../src/temporal/codec/payload-keys.ts';
import { useTemporal } from '../../../support/temporal.ts';
import { ControllerTestEnvironment, NAMESPACE, overrideMethods, waitUntil } from '../../test-environment.ts';

const TWO_STEPS = 'steps: [[{name: a, template: work}], [{name: b, template: work}]]';
const STEPS_WITH_SUSPEND =
  'steps: [[{name: a, template: work}], [{name: hold, template: gate}], [{name: b, template: work}]]';

const temporal = useTemporal({ dynamicConfig: { 'limit.historyCount.suggestContinueAsNew': 30 } });
let environment;

beforeEach(() => {
  environment = new ControllerTestEnvironment(temporal.address);
});
afterEach(() => environment.stop());

const waitUntilRunClosed = (metadata, expectedStatus = 'COMPLETED') =>
  waitUntil(async () => expect((await temporal.getHandle(metadata).describe()).status.name).toBe(expectedStatus));
const resumeWorkflow = async () =>
  environment.patchWorkflow({
    status: { nodes: { [(await environment.waitForNode('hold', 'Running')).id]: { phase: 'Succeeded' } } },
  });

describe('a workflow', () => {
  it('with artifact GC has its finalizer before its first pod', async () => {
    const finalizers = [];
    const create = async (type, object) => {
      if (type === PODS) finalizers.push((await environment.getWorkflow()).metadata.finalizers);
      return environment.cluster.create(type, object);
    };
    await environment.startController(overrideMethods(environment.cluster, { create }));
    await environment.submitWorkflow(TWO_STEPS, { artifactGC: { strategy: 'OnWorkflowDeletion' } });
    await environment.waitForPod(0);
    expect(finalizers[0]).toEqual([FINALIZER.artifactGC]);
  });

  it('completes with its status and labels written, its pods released, only local activities and no plaintext value', async () => {
    await environment.startController();
    const metadata = await environment.submitWorkflow(TWO_STEPS, {
      arguments: { parameters: [{ name: 'p', value: 'plain-as-day' }] },
    });
    const workflow = await environment.waitForCompletion();
    expect(workflow.metadata.labels).toMatchObject({ [LABEL.phase]: 'Succeeded' });
    expect(workflow.status).toMatchObject({ phase: 'Succeeded', progress: '2/2', finishedAt: expect.any(String) });
    expect(workflow.status.conditions).toContainEqual({ type: 'Completed', status: 'True' });
    await waitUntil(async () => {
      for (const name of environment.createdPodNames)
        expect((await environment.getPod(name)).metadata.finalizers).toBeUndefined();
    });
    await waitUntilRunClosed(metadata);
    const { events } = await temporal.getHandle(metadata).fetchHistory();
    const payloads = events.flatMap((event) =>
      Object.values(event.markerRecordedEventAttributes?.details ?? {}).flatMap((detail) => detail.payloads),
    );
    expect(payloads.length).toBeGreaterThan(0);
    expect(Buffer.concat(payloads.map(({ data }) => data)).includes('plain-as-day')).toBe(false);
    expect(events.filter((event) => event.activityTaskScheduledEventAttributes)).toEqual([]);
  });

  it('is rejected if invalid or malformed, without affecting other workflows', async () => {
    await environment.startController();
    await environment.submitWorkflow('steps: [[{name: a, template: absent}]]', {}, 'invalid');
    await environment.cluster.create(WORKFLOWS, {
      metadata: { namespace: NAMESPACE, name: 'malformed' },
      spec: { templates: 7, shutdown: [] },
      status: { nodes: 'x' },
    });
    await environment.submitWorkflow(TWO_STEPS);
    for (const name of ['invalid', 'malformed']) {
      expect((await environment.waitForCompletion(name)).status).toMatchObject({
        phase: 'Failed',
        message: expect.stringMatching(/^invalid spec: /),
      });
    }
    expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
    expect(environment.createdPodNames).toHaveLength(2);
  });

  it('continues as new without losing or repeating a pod', async () => {
    await environment.startController();
    const metadata = await environment.submitWorkflow(
      'parallelism: 2\nsteps: [[{name: a, template: work, withSequence: {count: "80"}}], [{name: hold, template: gate}], [{name: b, template: work, withSequence: {count: "40"}}]]',
    );
    await resumeWorkflow();
    expect((await environment.waitForCompletion()).status.progress).toBe('121/121');
    expect([environment.createdPodNames.length, new Set(environment.createdPodNames).size]).toEqual([120, 120]);
    await waitUntilRunClosed(metadata);
    const { events } = await temporal.getHandle(metadata).fetchHistory();
    expect(events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId).toBeTruthy();
  });

  it('closes its Temporal run when its object is deleted, even while no controller runs', async () => {
    const controller = await environment.startController();
    const metadata = await environment.submitWorkflow(STEPS_WITH_SUSPEND);
    await environment.waitForNode('hold', 'Running');
    await controller.stop();
    await environment.cluster.delete(WORKFLOWS, metadata);
    await environment.startController();
    await waitUntilRunClosed(metadata, 'CANCELLED');
    await waitUntil(async () => expect(await environment.cluster.list(PODS, {})).toEqual([]));
  });

  it('sets the node of a deleted pod to Error, and does not recreate the pod', async () => {
    environment.shouldCompletePods = false;
    const controller = await environment.startController();
    await environment.submitWorkflow(TWO_STEPS);
    const name = await environment.waitForPod(0);
    await environment.runPod(name);
    await environment.waitForNode('a', 'Running');
    await controller.stop();
    await environment.cluster.patch(PODS, { namespace: NAMESPACE, name }, { metadata: { finalizers: null } });
    await environment.cluster.delete(PODS, { namespace: NAMESPACE, name });
    await environment.startController();
    expect((await environment.waitForNode('a', 'Error')).message).toBe('pod deleted');
    expect(environment.createdPodNames).toEqual([name]);
  });

  it('preserves the result of a pod that was deleted while no controller ran', async () => {
    environment.shouldCompletePods = false;
    const controller = await environment.startController();
    await environment.submitWorkflow(TWO_STEPS);
    const name = await environment.waitForPod(0);
    await controller.stop();
    await environment.completePod(name);
    await environment.cluster.delete(PODS, { namespace: NAMESPACE, name });
    environment.shouldCompletePods = true;
    await environment.startController();
    expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
    expect(environment.createdPodNames).toHaveLength(2);
  });

  it('restarts from its object when its Temporal run is terminated', async () => {
    await environment.startController();
    const metadata = await environment.submitWorkflow(STEPS_WITH_SUSPEND);
    await environment.waitForNode('hold', 'Running');
    await temporal.getHandle(metadata).terminate();
    await resumeWorkflow();
    expect((await environment.waitForCompletion()).status).toMatchObject({ phase: 'Succeeded', progress: '3/3' });
    expect(environment.createdPodNames).toHaveLength(2);
  });

  it('completes only after its last pod has left Pending, so that clients show its logs', async () => {
    environment.shouldCompletePods = false;
    const podPhasesAtCompletion = [];
    const patch = async (type, key, body) => {
      if (type === WORKFLOWS && body.status?.finishedAt)
        podPhasesAtCompletion.push((await environment.getPod(name)).status.phase);
      return environment.cluster.patch(type, key, body);
    };
    await environment.startController(overrideMethods(environment.cluster, { patch }));
    await environment.submitWorkflow('steps: [[{name: a, template: work}]]');
    const name = await environment.waitForPod(0);
    const containerStatuses = [{ name: 'main', state: { terminated: { exitCode: 0, reason: 'Completed' } } }];
    await environment.cluster.patch(
      PODS,
      { namespace: NAMESPACE, name },
      { status: { phase: 'Pending', containerStatuses } },
    );
    await sleep(700);
    await environment.completePod(name);
    await environment.waitForCompletion();
    expect(podPhasesAtCompletion).toEqual(['Succeeded']);
  });

  it('has its pods garbage-collected when the response to their release is lost', async () => {
    const patch = async (type, ...rest) => {
      const metadata = await environment.cluster.patch(type, ...rest);
      if (type === PODS) throw new ClusterError(0, 'Unreachable', 'connection reset');
      return metadata;
    };
    await environment.startController(overrideMethods(environment.cluster, { patch }));
    await environment.submitWorkflow(STEPS_WITH_SUSPEND, {
      podGC: { strategy: 'OnPodCompletion', deleteDelayDuration: '0s' },
    });
    await environment.waitForNode('hold', 'Running');
    await waitUntil(async () => expect(await environment.cluster.list(PODS, {})).toEqual([]));
    expect(environment.createdPodNames).toHaveLength(1);
  });

  it('cannot be started without the payload key', async () => {
    await environment.startController();
    await environment.submitWorkflow(STEPS_WITH_SUSPEND);
    const workflowRef = { namespace: NAMESPACE, name: 'forged', uid: 'forged' };
    const forgedHandle = await temporal.client.workflow.start('runWorkflow', {
      workflowId: 'forged',
      taskQueue: environment.taskQueue,
      args: [{ run: workflowRef }],
    });
    const codec = new EncryptionCodec(await loadPayloadKeys(environment.cluster, 'argo'), () => {});
    const decryptingClient = new Client({
      connection: temporal.client.connection,
      dataConverter: { payloadCodecs: [codec] },
    });
    await expect(decryptingClient.workflow.getHandle(forgedHandle.workflowId).result()).rejects.toMatchObject({
      cause: { message: expect.stringContaining('not encrypted') },
    });
    await environment.waitForNode('hold', 'Running');
    expect(environment.createdPodNames).toHaveLength(1);
  });
});

describe("a client's edit", () => {
  it('is preserved when a status write is in flight', async () => {
    environment.shouldCompletePods = false;
    let onBeforeWrite;
    const patch = async (type, ...rest) => {
      const applyEdit = type === WORKFLOWS ? onBeforeWrite : undefined;
      if (applyEdit) onBeforeWrite = undefined;
      await applyEdit?.();
      return environment.cluster.patch(type, ...rest);
    };
    await environment.startController(overrideMethods(environment.cluster, { patch }));
    await environment.submitWorkflow('steps: [[{name: a, template: work}, {name: hold, template: gate}]]');
    await environment.waitForNode('hold', 'Running');
    onBeforeWrite = resumeWorkflow;
    await environment.completePod(await environment.waitForPod(0));
    expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
  });

  it('resets a completed workflow, and only the removed nodes run again', async () => {
    environment.shouldCompletePods = false;
    await environment.startController();
    await environment.submitWorkflow(TWO_STEPS);
    await environment.completePod(await environment.waitForPod(0));
    const failedPodName = await environment.waitForPod(1);
    await environment.completePod(failedPodName, 1);
    const { nodes } = (await environment.waitForCompletion()).status;
    const getNodeId = (displayName) => Object.values(nodes).find((node) => node.displayName === displayName).id;
    const reset = { phase: 'Running', message: null, finishedAt: null };
    environment.shouldCompletePods = true;
    await environment.cluster.delete(PODS, { namespace: NAMESPACE, name: failedPodName });
    await environment.patchWorkflow({
      metadata: { labels: { [LABEL.completed]: null } },
      status: {
        ...reset,
        phase: null,
        nodes: { wf: reset, [getNodeId('[1]')]: { ...reset, children: null }, [getNodeId('b')]: null },
      },
    });
    expect((await environment.waitForCompletion()).status).toMatchObject({ phase: 'Succeeded', progress: '2/2' });
    expect(environment.createdPodNames.slice(1)).toEqual([failedPodName, failedPodName]);
  });
});

describe('a large status', () => {
  /** Skipped items add nodes without pods. */
  const buildSkippedLoop = (items) =>
    `dag: {tasks: [{name: a, template: work, when: "1 == 2", withItems: ${JSON.stringify(items)}}, {name: hold, template: gate, depends: a}, {name: b, template: work, depends: hold}]}`;

  it('is compressed', async () => {
    await environment.startController();
    await environment.submitWorkflow(buildSkippedLoop(Array.from({ length: 3500 }, (_, index) => index)));
    const suspendNode = await environment.waitForNode('hold', 'Running');
    const workflow = await environment.getWorkflow();
    expect(workflow.status.nodes).toBeUndefined();
    const nodes = { ...(await readNodes(workflow)), [suspendNode.id]: { ...suspendNode, phase: 'Succeeded' } };
    const compressedNodes = execFileSync('gzip', { input: JSON.stringify(nodes) }).toString('base64');
    await environment.patchWorkflow({ status: { compressedNodes } });
    const completedWorkflow = await environment.waitForCompletion();
    expect([completedWorkflow.status.phase, Object.keys(await readNodes(completedWorkflow)).length]).toEqual([
      'Succeeded',
      3504,
    ]);
  });
});
