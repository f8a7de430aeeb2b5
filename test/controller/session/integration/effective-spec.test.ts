// `workflowDefaults` and WorkflowTemplates across restarts, edits and retries.
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { ClusterError } from '../../../../src/api/cluster.ts';
import { CONTROLLER_CONFIG_MAP } from '../../../../src/api/instance.ts';
import { FINALIZER, LABEL } from '../../../../src/api/labels.ts';
import { CONFIG_MAPS, PODS, WORKFLOW_TEMPLATES, WORKFLOWS } from '../../../../src/api/resources.ts';
import { getEffectiveSpec } from '../../../../src/spec/effective-spec.ts';
import { useTemporal } from '../../../support/temporal.ts';
import { ControllerTestEnvironment, NAMESPACE, waitUntil } from '../../test-environment.ts';

const ONE_STEP = 'steps: [[{name: a, template: work}]]';
const configMapKey = { namespace: 'argo', name: CONTROLLER_CONFIG_MAP };

const temporal = useTemporal();
let environment;

beforeEach(async () => {
  environment = new ControllerTestEnvironment(temporal.address);
  await environment.cluster.create(CONFIG_MAPS, { metadata: configMapKey });
});
afterEach(() => environment.stop());

async function restartWithDefaults(workflowDefaults: object): Promise<void> {
  await environment.stop();
  await environment.cluster.patch(CONFIG_MAPS, configMapKey, {
    data: { workflowDefaults: JSON.stringify(workflowDefaults) },
  });
  await environment.startController();
}

/** Simulates `argo retry` of a workflow whose only step failed. */
async function retryWorkflow(): Promise<void> {
  const { status } = await environment.getWorkflow();
  for (const name of new Set(environment.createdPodNames)) {
    await environment.cluster.delete(PODS, { namespace: NAMESPACE, name }, { gracePeriodSeconds: 0 });
  }
  const resetFields = { phase: 'Running', finishedAt: null, message: null };
  const nodes = Object.values(status.nodes).map(({ id, type }) => [id, type === 'Pod' ? null : resetFields]);
  await environment.patchWorkflow({
    metadata: { labels: { [LABEL.completed]: null } },
    status: { ...resetFields, nodes: Object.fromEntries(nodes) },
  });
}

it('applies the original defaults to a retried workflow, and the current defaults to a copy', async () => {
  environment.shouldCompletePods = false;
  await restartWithDefaults({ spec: { serviceAccountName: 'old' } });
  await environment.submitWorkflow(ONE_STEP);
  await environment.completePod(await environment.waitForPod(0), 1);
  await environment.waitForCompletion();

  const spec = { serviceAccountName: 'new', nodeSelector: { pool: 'new' } };
  await restartWithDefaults({ metadata: { labels: { added: 'later' } }, spec });
  await retryWorkflow();
  const retriedPod = await environment.getPod(await environment.waitForPod(1));
  expect([retriedPod.spec.serviceAccountName, retriedPod.spec.nodeSelector]).toEqual(['old', undefined]);
  await environment.completePod(retriedPod.metadata.name);
  const workflow = await environment.waitForCompletion();
  expect(workflow.metadata.labels.added).toBeUndefined();

  const metadata = { namespace: NAMESPACE, name: 'copy', annotations: workflow.metadata.annotations };
  await environment.cluster.create(WORKFLOWS, { metadata, spec: workflow.spec });
  expect((await environment.getPod(await environment.waitForPod(2))).spec).toMatchObject(spec);
});

it("restores the WorkflowTemplate's parallelism, also in the stored spec, when the workflow's is removed", async () => {
  environment.shouldCompletePods = false;
  await environment.startController();
  const templates = [
    { name: 'main', steps: [[{ name: 'a', template: 'work', withSequence: { count: 3 } }]] },
    { name: 'work', container: { image: 'i', command: ['c'] } },
  ];
  await environment.cluster.create(WORKFLOW_TEMPLATES, {
    metadata: { namespace: NAMESPACE, name: 'base' },
    spec: { entrypoint: 'main', parallelism: 2, templates },
  });
  await environment.cluster.create(WORKFLOWS, {
    metadata: { namespace: NAMESPACE, name: 'wf' },
    spec: { workflowTemplateRef: { name: 'base' }, parallelism: 1 },
  });
  await environment.waitForNode('a(0:0)', 'Pending');
  const { spec, ...startedWorkflow } = await environment.getWorkflow();
  // The spec that a controller admits if the edit was made while no controller was running.
  expect(getEffectiveSpec({ ...startedWorkflow, spec: { ...spec, parallelism: undefined } }).parallelism).toBe(2);
  await environment.patchWorkflow({ spec: { parallelism: null } });
  await environment.waitForPod(1);
  await waitUntil(async () =>
    expect((await environment.getWorkflow()).status.storedWorkflowTemplateSpec.parallelism).toBe(2),
  );
  expect(environment.createdPodNames).toHaveLength(2);
});

it('deletes artifacts at each completion for a default artifactGC, also after the default is removed', async () => {
  environment.shouldCompletePods = false;
  await restartWithDefaults({ spec: { artifactGC: { strategy: 'OnWorkflowCompletion' } } });
  await environment.submitWorkflow(ONE_STEP);

  async function failStepAndCollectArtifacts(podIndex: number): Promise<void> {
    await environment.runPod(await environment.waitForPod(podIndex));
    const { id } = await environment.waitForNode('a', 'Running');
    const outputs = { artifacts: [{ name: 'file', s3: { endpoint: 'minio', bucket: 'b', key: 'file' } }] };
    await environment.patchWorkflow({ status: { nodes: { [id]: { phase: 'Failed', outputs } } } });
    const gcPodName = await environment.waitForPod(podIndex + 1);
    expect(gcPodName).toContain('artgc-wfcomp');
    await environment.completePod(gcPodName);
    await waitUntil(async () => {
      const { metadata, status } = await environment.getWorkflow();
      expect(status.nodes[id].outputs.artifacts[0].deleted).toBe(true);
      expect(metadata.finalizers ?? []).not.toContain(FINALIZER.artifactGC);
    });
  }

  await failStepAndCollectArtifacts(0);
  await restartWithDefaults({});
  await retryWorkflow();
  await failStepAndCollectArtifacts(2);
});

it('applies the remaining metadata when an admission policy rejects a label', async () => {
  const patchObject = environment.cluster.patch.bind(environment.cluster);
  vi.spyOn(environment.cluster, 'patch').mockImplementation(async (type, key, change) => {
    if (change.metadata?.labels?.forbidden) throw new ClusterError(422, 'Invalid', 'the policy denied request');
    return patchObject(type, key, change);
  });
  await environment.startController();
  const workflowMetadata = { labels: { forbidden: 'a', team: 'data' }, annotations: { note: 'b' } };
  await environment.submitWorkflow(ONE_STEP, { workflowMetadata, artifactGC: { strategy: 'OnWorkflowDeletion' } });
  environment.shouldCompletePods = false;
  const podName = await environment.waitForPod(0);
  const { metadata } = await environment.getWorkflow();
  expect(metadata).toMatchObject({
    labels: { team: 'data' },
    annotations: { note: 'b' },
    finalizers: [FINALIZER.artifactGC],
  });
  await environment.completePod(podName);
  expect((await environment.waitForCompletion()).status.phase).toBe('Succeeded');
});
