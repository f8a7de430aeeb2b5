// Workflows whose status does not fit in their object, on real Temporal with its default limits.
import { randomBytes } from 'node:crypto';
import { expect, it, onTestFinished } from 'vitest';
import { LABEL, MANIFEST_ANNOTATION } from '../../../../src/api/labels.ts';
import { CONFIG_MAPS, TASK_RESULTS, WORKFLOWS } from '../../../../src/api/resources.ts';
import { resumeWorkflow } from '../../../../src/client/actions.ts';
import { ClusterWorkflowHandle } from '../../../../src/client/cluster/handle.ts';
import { planRetry } from '../../../../src/client/rerun/retry.ts';
import { findManifest } from '../../../../src/storage/nodes/chunks/manifest.ts';
import { readNodes } from '../../../../src/storage/nodes/node-storage.ts';
import { SizeLimitedStore } from '../../../support/size-limited-store.ts';
import { useTemporal } from '../../../support/temporal.ts';
import { createEnvironment, NAMESPACE, waitUntil } from '../../test-environment.ts';

const temporal = useTemporal();

async function startEnvironment() {
  const environment = createEnvironment(temporal, { onTestFinished }, new SizeLimitedStore());
  environment.shouldCompletePods = false;
  return { environment, controller: await environment.startController() };
}

const openWorkflow = async (environment) =>
  new ClusterWorkflowHandle({ kind: 'cluster', cluster: environment.cluster }, await environment.getWorkflow());

/** Submits the pod `first`, 500 skipped items with incompressible names, the task `next` and the pod `last`. */
async function submitManyNodes(environment, nextTemplate: string) {
  const items = JSON.stringify(Array.from({ length: 500 }, () => randomBytes(700).toString('hex')));
  const workflowRef = await environment.submitWorkflow(`dag: {tasks: [
    {name: first, template: work},
    {name: wide, template: work, when: "1 == 2", withItems: ${items}, depends: first},
    {name: next, template: ${nextTemplate}, depends: wide},
    {name: last, template: work, depends: next}]}`);
  await environment.completePod(await environment.waitForPod(0));
  return workflowRef;
}

/** Removes the fields and the label that `argo retry` always removes. */
function patchAsArgoRetry(environment, nodes) {
  const status = { phase: null, message: null, finishedAt: null, nodes };
  return environment.patchWorkflow({ metadata: { labels: { [LABEL.completed]: null } }, status });
}

it.for([
  ['tiphys retry', async (environment) => (await planRetry(await openWorkflow(environment))).apply()],
  ['argo retry, which leaves the failed pod and no node', (environment) => patchAsArgoRetry(environment, null)],
])('repeats only the failed step of a summarized workflow after %s', async ([, retryWorkflow]) => {
  const { environment } = await startEnvironment();
  await submitManyNodes(environment, 'work');
  const failedPod = await environment.waitForPod(1);
  await environment.completePod(failedPod, 1);
  const failedWorkflow = await environment.waitForCompletion();
  expect([failedWorkflow.status.phase, findManifest(failedWorkflow).isViewComplete]).toEqual(['Failed', false]);

  environment.shouldCompletePods = true;
  await retryWorkflow(environment);
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
  expect(environment.createdPodNames.slice(1)).toEqual([failedPod, failedPod, expect.any(String)]);
  expect(Object.keys((await (await openWorkflow(environment)).read()).status.nodes)).toHaveLength(505);
});

it('applies an argo retry of a complete view, and preserves the values that the view omits', async () => {
  const { environment } = await startEnvironment();
  const value = randomBytes(900_000).toString('base64');
  const metadata = { namespace: NAMESPACE, name: 'large', labels: { [LABEL.configMapType]: 'Parameter' } };
  await environment.cluster.create(CONFIG_MAPS, { metadata, data: { value } });
  await environment.submitWorkflow(`
    inputs: {parameters: [{name: value, valueFrom: {configMapKeyRef: {name: large, key: value}}}]}
    dag: {tasks: [{name: first, template: work}, {name: last, template: work, depends: first}]}`);
  await environment.completePod(await environment.waitForPod(0));
  const failedPod = await environment.waitForPod(1);
  await environment.completePod(failedPod, 1);
  const failedWorkflow = await environment.waitForCompletion();
  expect(findManifest(failedWorkflow).isViewComplete).toBe(true);

  environment.shouldCompletePods = true;
  const [firstId] = failedWorkflow.status.nodes.wf.children;
  const [lastId] = failedWorkflow.status.nodes[firstId].children;
  const resetFields = { phase: 'Running', message: null, finishedAt: null, outboundNodes: null };
  await patchAsArgoRetry(environment, { wf: resetFields, [firstId]: { children: null }, [lastId]: null });
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
  expect(environment.createdPodNames.slice(1)).toEqual([failedPod, failedPod]);
  expect((await (await openWorkflow(environment)).read()).status.nodes.wf.inputs.parameters[0].value).toBe(value);
});

it('continues a summarized workflow that Temporal has lost, and resumes it', async () => {
  const { environment } = await startEnvironment();
  const workflowRef = await submitManyNodes(environment, 'gate');
  await environment.waitForNode('next', 'Running');
  await temporal.getHandle(workflowRef).terminate();
  environment.shouldCompletePods = true;
  await resumeWorkflow(await openWorkflow(environment));
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
  expect(environment.createdPodNames).toHaveLength(2);
});

it('migrates a summary without chunks, as version 0.1.0 wrote it, to chunks', async () => {
  const { environment, controller } = await startEnvironment();
  await submitManyNodes(environment, 'gate');
  const { id } = await environment.waitForNode('next', 'Running');
  await controller.stop();
  await environment.patchWorkflow({ metadata: { annotations: { [MANIFEST_ANNOTATION]: null } } });
  for (const { metadata } of await environment.cluster.list(TASK_RESULTS, {}))
    await environment.cluster.delete(TASK_RESULTS, metadata);
  await environment.patchWorkflow({ status: { nodes: { [id]: { phase: 'Succeeded' } } } });

  environment.shouldCompletePods = true;
  await environment.startController();
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
  expect(environment.createdPodNames).toHaveLength(2);
  expect(Object.keys((await (await openWorkflow(environment)).read()).status.nodes)).toHaveLength(505);

  await environment.patchWorkflow({ metadata: { annotations: { [MANIFEST_ANNOTATION]: null } } });
  await patchAsArgoRetry(environment, null);
  await waitUntil(async () => expect((await environment.getWorkflow()).status.message).toContain('only a summary'));
  expect(environment.createdPodNames).toHaveLength(2);
});

/** Argo's client copies the spec, the annotations and the view's reusable nodes, which it renames. */
function resubmitMemoized(environment, { metadata, spec }, name: string) {
  const labels = { [LABEL.resubmittedFrom]: metadata.name };
  return environment.cluster.create(WORKFLOWS, {
    metadata: { namespace: NAMESPACE, name, labels, annotations: metadata.annotations },
    spec,
    status: { nodes: { [name]: { id: name, name, displayName: name, type: 'DAG', phase: 'Running' } } },
  });
}

it('repeats only the failed step after argo resubmit --memoized, and needs the original only at the start', async () => {
  const { environment } = await startEnvironment();
  const originalRef = await submitManyNodes(environment, 'work');
  await environment.completePod(await environment.waitForPod(1), 1);
  const failedWorkflow = await environment.waitForCompletion();

  environment.shouldCompletePods = true;
  const copyRef = await resubmitMemoized(environment, failedWorkflow, 'copy');
  expect((await environment.waitForCompletion('copy')).status.phase).toBe('Succeeded');
  expect(environment.createdPodNames.slice(2)).toEqual([
    expect.stringMatching(/^copy-work-/),
    expect.stringMatching(/^copy-work-/),
  ]);
  await environment.cluster.delete(WORKFLOWS, originalRef);
  const nodes = Object.values(await readNodes(await environment.getWorkflow(copyRef.name), environment));
  expect(nodes.filter(({ id, name }) => id.startsWith('copy') && name.startsWith('copy'))).toHaveLength(505);
  expect(nodes.find(({ name }) => name === 'copy.first')).toMatchObject({ type: 'Skipped', boundaryID: 'copy' });

  await resubmitMemoized(environment, failedWorkflow, 'late');
  expect((await environment.waitForCompletion('late')).status.message).toMatch(
    /original workflow: .* has been deleted/,
  );
});
