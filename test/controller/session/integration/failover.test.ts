// A workflow moves to another replica, or restarts from its status, without a repeated pod.
import { EventEmitter } from 'node:events';
import { describe, it, vi } from 'vitest';
import { ClusterError } from '../../../../src/api/cluster.ts';
import { HISTORY_POSITION_ANNOTATION, KEEP_UNTIL_ANNOTATION, REPLICA_ANNOTATION } from '../../../../src/api/labels.ts';
import { PODS, WORKFLOWS } from '../../../../src/api/resources.ts';
import { isSuperseded } from '../../../../src/api/status/node-markers.ts';
import { useTemporal } from '../../../support/temporal.ts';
import { createEnvironment, NAMESPACE, overrideMethods, waitUntil } from '../../test-environment.ts';

const ONE_STEP = 'steps: [[{name: a, template: work}]]';
const QUOTA_MESSAGE = 'pods "p" is forbidden: exceeded quota: few, requested: pods=1, used: pods=0, limited: pods=0';

vi.setConfig({ testTimeout: 180_000 });

const temporal = useTemporal();

const buildNamedTemplate = (displayName) =>
  `{annotations: {workflows.argoproj.io/display-name: ${displayName}}, container: {image: i, command: [c]}}`;

describe.concurrent('after Temporal loses a run, a Pending node', () => {
  it.for(['a', 'a (superseded)'])(
    'named "%s" whose pod was deleted is set to Error',
    async (displayName, { expect, onTestFinished }) => {
      const environment = createEnvironment(temporal, { onTestFinished });
      environment.shouldCompletePods = false;
      const controller = await environment.startController();
      const workflowRef = await environment.submitWorkflow(buildNamedTemplate(displayName));
      const pod = { namespace: NAMESPACE, name: await environment.waitForPod(0) };
      await environment.waitForNode(displayName, 'Pending');
      await controller.stop();
      await temporal.getHandle(workflowRef).terminate();
      await environment.cluster.patch(PODS, pod, { metadata: { finalizers: null } });
      await environment.cluster.delete(PODS, pod);
      await environment.startController();
      const node = await environment.waitForNode(displayName, 'Error');
      expect([node.message, isSuperseded(node), environment.createdPodNames]).toEqual([
        'pod deleted',
        false,
        [pod.name],
      ]);
      expect(node.taskResultSynced).toBe(displayName === 'a' ? undefined : true);
    },
  );

  it.for(['a', 'a (superseded)'])(
    'named "%s" whose pod a quota rejected gets its pod',
    async (displayName, { expect, onTestFinished }) => {
      const environment = createEnvironment(temporal, { onTestFinished });
      const createObject = (type, ...args) =>
        type === PODS
          ? Promise.reject(new ClusterError(403, 'Forbidden', QUOTA_MESSAGE))
          : environment.cluster.create(type, ...args);
      const controller = await environment.startController(
        overrideMethods(environment.cluster, { create: createObject }),
      );
      const workflowRef = await environment.submitWorkflow(buildNamedTemplate(displayName));
      await environment.waitForNode(displayName, 'Pending');
      await controller.stop();
      await temporal.getHandle(workflowRef).terminate();
      await environment.startController();
      expect([(await environment.waitForCompletion()).status.phase, environment.createdPodNames.length]).toEqual([
        'Succeeded',
        1,
      ]);
    },
  );

  it('that is not yet in the status reserves its pod name against a late request', async ({
    expect,
    onTestFinished,
  }) => {
    const environment = createEnvironment(temporal, { onTestFinished });
    let workflowRef;
    const hangingRequests = Promise.withResolvers();
    const { promise: creationSent, resolve: markCreationSent } = Promise.withResolvers();
    let isBlocked = false;
    const createObject = (type, ...args) => {
      if (type !== PODS || workflowRef) return environment.cluster.create(type, ...args);
      isBlocked = true;
      markCreationSent();
      return hangingRequests.promise;
    };
    const patchObject = (...args) => (isBlocked ? hangingRequests.promise : environment.cluster.patch(...args));
    await environment.startController(
      overrideMethods(environment.cluster, { create: createObject, patch: patchObject }),
    );
    const submittedRef = await environment.submitWorkflow(ONE_STEP);
    await creationSent;
    await temporal.getHandle(submittedRef).terminate();
    workflowRef = submittedRef;
    await waitUntil(async () => expect((await temporal.getHandle(workflowRef).describe()).status.name).toBe('RUNNING'));
    isBlocked = false;
    const pod = await environment.getPod(await environment.waitForPod(0));
    hangingRequests.reject(new ClusterError(0, 'Unreachable', 'connection reset'));
    expect(pod.metadata.annotations).toHaveProperty([KEEP_UNTIL_ANNOTATION]);
  });
});

it.concurrent('preserves a write in flight when a workflow restarts from its status', async (context) => {
  const { expect } = context;
  const environment = createEnvironment(temporal, context);
  environment.shouldCompletePods = false;
  const controller = await environment.startController();
  const workflowRef = await environment.submitWorkflow(ONE_STEP);
  const { id } = await environment.waitForNode('a', 'Pending');
  await controller.stop();
  await temporal.getHandle(workflowRef).terminate();

  const outputs = { parameters: [{ name: 'exported', value: 'kept' }] };
  const completedNode = { phase: 'Succeeded', finishedAt: '2020-01-01T00:00:00Z' };
  const position = `${(await environment.getWorkflow()).metadata.annotations[HISTORY_POSITION_ANNOTATION]}9`;
  let lateWrite;
  async function getObject(type, key) {
    const object = await environment.cluster.get(type, key);
    if (type !== WORKFLOWS) return object;
    lateWrite ??= environment.patchWorkflow({
      metadata: { annotations: { [HISTORY_POSITION_ANNOTATION]: position } },
      status: { outputs, nodes: { [id]: completedNode } },
    });
    await lateWrite;
    return object;
  }
  await environment.startController(overrideMethods(environment.cluster, { get: getObject }));
  expect((await environment.waitForCompletion()).status).toMatchObject({
    phase: 'Succeeded',
    outputs,
    nodes: { [id]: completedNode },
  });
});

it.concurrent('creates the pod of a node named "a (superseded)" after its lock is granted', async (context) => {
  const environment = createEnvironment(temporal, context);
  await environment.startController();
  await environment.submitWorkflow(`{container: {image: i, command: [c]}, synchronization: {mutexes: [{name: m}]},
    annotations: {workflows.argoproj.io/display-name: "a (superseded)"}}`);
  context
    .expect([(await environment.waitForCompletion()).status.phase, environment.createdPodNames.length])
    .toEqual(['Succeeded', 1]);
});

it.concurrent('moves a workflow to another replica when its replica cannot reach Kubernetes', async ({
  expect,
  onTestFinished,
}) => {
  const environment = createEnvironment(temporal, { onTestFinished });
  const { promise: outageEnd, resolve: endOutage } = Promise.withResolvers();
  onTestFinished(() => endOutage());
  const { promise: outageStart, resolve: startOutage } = Promise.withResolvers();
  let isReachable = true;
  const blockDuringOutage =
    (method) =>
    async (type, ...args) => {
      if (type === PODS && method === 'create' && environment.createdPodNames.length === 0) {
        isReachable = false;
        startOutage();
      }
      if (!isReachable) await outageEnd;
      return environment.cluster[method](type, ...args);
    };
  const methods = Object.fromEntries(['create', 'patch', 'get'].map((method) => [method, blockDuringOutage(method)]));
  const apiServerMonitor = Object.assign(new EventEmitter(), { start() {}, stop() {} });
  const isolatedController = await environment.startController(overrideMethods(environment.cluster, methods), {
    apiServerMonitor,
  });
  await environment.submitWorkflow(ONE_STEP);
  await outageStart;
  const otherController = await environment.startController();
  apiServerMonitor.emit('reachability', false);
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');

  await otherController.stop();
  isReachable = true;
  endOutage();
  apiServerMonitor.emit('reachability', true);
  await environment.submitWorkflow(ONE_STEP, {}, 'later');
  const { metadata } = await environment.waitForCompletion('later');
  expect(metadata.annotations[REPLICA_ANNOTATION]).toBe(isolatedController.temporalClient.options.identity);
  expect(environment.createdPodNames).toHaveLength(2);
});
