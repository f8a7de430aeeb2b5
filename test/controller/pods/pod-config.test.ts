// failedPodRestart and resourceRateLimit, through a whole controller.
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { CONTROLLER_CONFIG_MAP } from '../../../src/api/instance.ts';
import { CONFIG_MAPS, PODS } from '../../../src/api/resources.ts';
import { countReplicas } from '../../../src/temporal/client/task-queue.ts';
import { startTemporal } from '../../support/temporal.ts';
import { ControllerTestEnvironment, NAMESPACE } from '../test-environment.ts';

const CONFIG_KEY = { namespace: 'argo', name: CONTROLLER_CONFIG_MAP };
const CONTAINER_TEMPLATE = 'container: {image: i, command: [c]}';
let server;
let environment;

beforeAll(async () => {
  server = await startTemporal();
  environment = new ControllerTestEnvironment(server.address);
  await environment.cluster.create(CONFIG_MAPS, { metadata: CONFIG_KEY });
  await environment.startController();
});
afterAll(async () => {
  await environment.stop();
  await server.stop();
});
beforeEach(async () => {
  environment.shouldCompletePods = false;
  environment.createdPodNames.length = 0;
  await environment.cluster.patch(CONFIG_MAPS, CONFIG_KEY, { data: null });
});

const patchConfig = (data) => environment.cluster.patch(CONFIG_MAPS, CONFIG_KEY, { data });

async function evictPod(index, state = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } }) {
  const status = {
    phase: 'Failed',
    reason: 'Evicted',
    message: 'no disk',
    containerStatuses: [{ name: 'main', state }],
  };
  await environment.cluster.patch(
    PODS,
    { namespace: NAMESPACE, name: await environment.waitForPod(index) },
    { status },
  );
}

it('recreates a pod that was evicted before it started', async () => {
  await patchConfig({ failedPodRestart: 'enabled: true' });
  await environment.submitWorkflow(CONTAINER_TEMPLATE, {}, 'restarted');
  await evictPod(0);
  await evictPod(1);
  await environment.completePod(await environment.waitForPod(2));
  expect((await environment.waitForCompletion('restarted')).status.nodes.restarted).toMatchObject({
    phase: 'Succeeded',
    failedPodRestarts: 2,
  });
  expect(environment.createdPodNames).toEqual(['restarted', 'restarted', 'restarted']);
});

it('fails the node after maxRestarts', async () => {
  await patchConfig({ failedPodRestart: '{enabled: true, maxRestarts: 1}' });
  await environment.submitWorkflow(CONTAINER_TEMPLATE, {}, 'exhausted');
  await evictPod(0);
  await evictPod(1);
  expect((await environment.waitForCompletion('exhausted')).status.nodes.exhausted).toMatchObject({
    phase: 'Error',
    message: 'no disk',
    failedPodRestarts: 1,
  });
});

it.each([
  ['disabled', 'enabled: false', undefined],
  ['started', 'enabled: true', { terminated: { exitCode: 137, startedAt: '2030-01-01T00:00:00Z' } }],
])('does not recreate the pod when %s', async (name, failedPodRestart, state) => {
  await patchConfig({ failedPodRestart });
  await environment.submitWorkflow(CONTAINER_TEMPLATE, {}, name);
  await evictPod(0, state);
  expect((await environment.waitForCompletion(name)).status.phase).toBe('Error');
  expect(environment.createdPodNames).toEqual([name]);
});

it('counts the replicas that share the rate limit', async () => {
  const connection = await Connection.connect({ address: server.address });
  const secondClient = new Client({ connection, identity: 'a second replica' });
  await expect.poll(() => countReplicas(secondClient, environment.taskQueue), { timeout: 30_000 }).toBe(2);
  expect(await countReplicas(secondClient, 'unserved')).toBe(1);
  await connection.close();
});

it('reports a rate-limited pod in the node message, and creates it later', async () => {
  await patchConfig({ resourceRateLimit: '{limit: 0.4, burst: 1}' });
  environment.shouldCompletePods = true;
  await environment.submitWorkflow('steps: [[{name: a, template: work}, {name: b, template: work}]]');
  await environment.waitForNode('a', 'Succeeded');
  expect((await environment.waitForNode('b', 'Pending')).message).toBe('resource creation rate-limit reached');
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
});
