import { beforeEach, expect, it, vi } from 'vitest';
import { resolveArtifactLocation } from '../../../src/api/artifacts/location.ts';
import { ClusterError } from '../../../src/api/cluster.ts';
import type { Artifact, Pod, Workflow, WorkflowLevelArtifactGC } from '../../../src/api/index.ts';
import { FINALIZER, LABEL } from '../../../src/api/labels.ts';
import { PODS, WORKFLOWS } from '../../../src/api/resources.ts';
import { ArtifactCollector } from '../../../src/controller/gc/artifact-collector.ts';
import { getArtifactGCSpec } from '../../../src/controller/gc/artifact-plan.ts';
import { ObjectStore } from '../../../src/local/object-store.ts';
import { type DeleteTask, readTaskFromEnv } from '../../../src/pod/executor-contract.ts';
import { needsArtifactFinalizer } from '../../../src/spec/artifact-gc.ts';
import { appendStatusEdit } from '../../../src/storage/nodes/chunks/chunked-status.ts';
import { compressNodes, readNodes } from '../../../src/storage/nodes/node-storage.ts';
import { silentLog } from '../../support/log.ts';
import { attachObserver } from '../support.ts';

const key = { namespace: 'team', name: 'wf' };
const [ON_COMPLETION, ON_DELETION] = ['OnWorkflowCompletion', 'OnWorkflowDeletion'];
const s3 = { endpoint: 'minio', bucket: 'b', accessKeySecret: { name: 'login', key: 'id' } };
let cluster: ObjectStore;
beforeEach(() => {
  cluster = new ObjectStore();
});

function startCollector() {
  const collector = new ArtifactCollector({
    cluster,
    getConfig: () => ({}),
    executorImage: 'executor',
    log: silentLog,
  });
  return attachObserver(cluster, collector).stop;
}

const buildArtifact = (name: string, artifactGC?: object): Artifact => ({ name, s3: { key: name }, artifactGC });

async function createCompletedWorkflow(
  artifactGC: WorkflowLevelArtifactGC,
  artifacts: Artifact[],
  isCompressed = false,
) {
  const outputs = { artifacts };
  const nodes = { pod: { id: 'pod', type: 'Pod', outputs }, steps: { id: 'steps', type: 'Steps', outputs } };
  const storedNodes = isCompressed ? { compressedNodes: await compressNodes(JSON.stringify(nodes)) } : { nodes };
  await cluster.create(WORKFLOWS, {
    metadata: { ...key, labels: { [LABEL.completed]: 'true' }, finalizers: [FINALIZER.artifactGC] },
    spec: { artifactGC },
    status: { ...storedNodes, artifactRepositoryRef: { artifactRepository: { s3 } } },
  });
}

function waitForPods(count: number): Promise<Pod[]> {
  return vi.waitFor(async () => {
    const pods = await cluster.list(PODS, {});
    expect(pods).toHaveLength(count);
    return pods;
  });
}

function getArtifactNames({ spec }: Pod): string[] {
  const variables = Object.fromEntries(spec?.containers[0]?.env?.map(({ name, value }) => [name, value]) ?? []);
  return (readTaskFromEnv(variables) as DeleteTask).artifacts.map(({ name }) => name);
}

function completePod(pod: Pod, outcome: object = {}) {
  const terminated = { exitCode: 'failure' in outcome ? 64 : 0, message: JSON.stringify(outcome) };
  const status = { containerStatuses: [{ name: 'main', state: { terminated } }] };
  return cluster.patch(PODS, { ...key, name: pod.metadata.name ?? '' }, { status });
}

function waitForStrategy(strategy: string): Promise<Workflow> {
  return vi.waitUntil(async () => {
    const workflow = await cluster.get(WORKFLOWS, key);
    return workflow?.status?.artifactGCStatus?.strategiesProcessed?.[strategy] && workflow;
  });
}

async function getDeletedNames(workflow: Workflow) {
  return (await readNodes(workflow, { cluster })).pod?.outputs?.artifacts
    ?.filter(({ deleted }) => deleted)
    .map(({ name }) => name);
}

it.each([false, true])(
  'applies each strategy in order, with two replicas (compressed nodes: %s)',
  async (isCompressed) => {
    const createSpy = vi.spyOn(cluster, 'create');
    const artifacts = [
      buildArtifact('a'),
      buildArtifact('on-deletion', { strategy: ON_DELETION }),
      buildArtifact('never', { strategy: 'Never' }),
    ];
    await createCompletedWorkflow({ strategy: ON_COMPLETION }, artifacts, isCompressed);
    startCollector();
    startCollector();

    const [firstPod] = await waitForPods(1);
    expect(getArtifactNames(firstPod)).toEqual(['a']);
    expect(firstPod.spec?.volumes).toContainEqual(
      expect.objectContaining({ secret: expect.objectContaining({ secretName: 'login' }) }),
    );
    await completePod(firstPod);
    const workflow = await waitForStrategy(ON_COMPLETION);
    expect([await getDeletedNames(workflow), workflow.metadata.finalizers]).toEqual([['a'], [FINALIZER.artifactGC]]);
    await waitForPods(0);

    await cluster.delete(WORKFLOWS, key);
    const [secondPod] = await waitForPods(1);
    expect(getArtifactNames(secondPod)).toEqual(['on-deletion']);
    await completePod(secondPod);
    await vi.waitUntil(async () => !(await cluster.get(WORKFLOWS, key)));
    expect(createSpy.mock.settledResults.filter(({ type }) => type === 'fulfilled')).toHaveLength(3);
  },
);

it('deletes the artifacts of a node that only the status chunks hold', async () => {
  await createCompletedWorkflow({ strategy: ON_COMPLETION }, [buildArtifact('a')]);
  const workflow = await cluster.get(WORKFLOWS, key);
  const manifest = { version: 1, uid: workflow.metadata.uid, segments: [] };
  const { metadata } = await appendStatusEdit(cluster, workflow, manifest, { nodes: workflow.status.nodes });
  await cluster.patch(WORKFLOWS, key, { metadata, status: { nodes: null } });
  startCollector();
  const [pod] = await waitForPods(1);
  expect(getArtifactNames(pod)).toEqual(['a']);
  await completePod(pod);
  const updatedWorkflow = await waitForStrategy(ON_COMPLETION);
  expect([await getDeletedNames(updatedWorkflow), updatedWorkflow.metadata.finalizers]).toEqual([['a'], []]);
});

it('continues after a restart, and recreates a deleted pod', async () => {
  await createCompletedWorkflow({ strategy: ON_COMPLETION }, [buildArtifact('a')]);
  const stopCollector = startCollector();
  const [lostPod] = await waitForPods(1);
  await cluster.delete(PODS, { ...key, name: lostPod.metadata.name ?? '' });
  const [pod] = await waitForPods(1);
  await stopCollector();
  await completePod(pod);
  startCollector();
  expect((await waitForStrategy(ON_COMPLETION)).metadata.finalizers ?? []).toEqual([]);
});

it('creates separate pods per identity, with a bounded batch size', async () => {
  const workflowGC = {
    strategy: ON_COMPLETION,
    serviceAccountName: 'workflow-account',
    podMetadata: { labels: { a: '1' } },
    podSpecPatch: 'priorityClassName: low',
  };
  const artifacts = Array.from({ length: 1001 }, (_, index) => buildArtifact(`n${index}`));
  await createCompletedWorkflow(workflowGC, [
    buildArtifact('overridden', { serviceAccountName: 'artifact-account', podMetadata: { labels: { b: '2' } } }),
    ...artifacts,
  ]);
  startCollector();
  const pods = (await waitForPods(3)).sort((left, right) =>
    getArtifactNames(left).join().localeCompare(getArtifactNames(right).join()),
  );
  expect(pods.map((pod) => [getArtifactNames(pod).length, pod.spec?.serviceAccountName])).toEqual([
    [1000, 'workflow-account'],
    [1, 'workflow-account'],
    [1, 'artifact-account'],
  ]);
  expect(pods[2]).toMatchObject({ metadata: { labels: { a: '1', b: '2' } }, spec: { priorityClassName: 'low' } });
});

it('reports a failure, and keeps the finalizer until forceFinalizerRemoval is set', async () => {
  await createCompletedWorkflow({ strategy: ON_COMPLETION }, [buildArtifact('a'), buildArtifact('b')]);
  startCollector();
  await completePod((await waitForPods(1))[0], { failure: { phase: 'Error', message: 'AccessDenied' }, deleted: '01' });
  const workflow = await waitForStrategy(ON_COMPLETION);
  expect([await getDeletedNames(workflow), workflow.metadata.finalizers]).toEqual([['b'], [FINALIZER.artifactGC]]);
  expect(workflow.status?.conditions).toEqual([
    { type: 'ArtifactGCError', status: 'True', message: expect.stringContaining('AccessDenied') },
  ]);

  await cluster.patch(WORKFLOWS, key, { spec: { artifactGC: { forceFinalizerRemoval: true } } });
  await vi.waitUntil(async () => !(await cluster.get(WORKFLOWS, key))?.metadata.finalizers?.length);
});

it('reports a rejected pod', async () => {
  await createCompletedWorkflow({ strategy: ON_COMPLETION }, [buildArtifact('a')]);
  vi.spyOn(cluster, 'create').mockRejectedValue(new ClusterError(403, 'Forbidden', 'no such service account'));
  startCollector();
  expect((await waitForStrategy(ON_COMPLETION)).status?.conditions?.[0]?.message).toContain('no such service account');
});

it('needs the finalizer only if a strategy may delete an artifact', () => {
  const buildTemplate = (strategy: string) => ({ outputs: { artifacts: [buildArtifact('a', { strategy })] } });
  expect(needsArtifactFinalizer({ templates: [buildTemplate('Never'), buildTemplate('')] })).toBe(false);
  expect(needsArtifactFinalizer({ artifactGC: { strategy: ON_DELETION } })).toBe(true);
  expect(needsArtifactFinalizer({}, { stored: buildTemplate(ON_DELETION) })).toBe(true);
  expect(
    needsArtifactFinalizer({ templates: [{ dag: { tasks: [{ name: 't', inline: buildTemplate(ON_COMPLETION) }] } }] }),
  ).toBe(true);
});

it('applies the current defaults to a workflow of version 0.1.0 only if its spec does not require the finalizer', () => {
  const defaults = { artifactGC: { strategy: ON_COMPLETION } };
  const templates = [{ outputs: { artifacts: [buildArtifact('a', { strategy: ON_DELETION })] } }];
  expect(getArtifactGCSpec({ metadata: {}, spec: {} }, defaults).artifactGC).toEqual(defaults.artifactGC);
  expect(getArtifactGCSpec({ metadata: {}, spec: { templates } }, defaults).artifactGC).toBeUndefined();
});

it('deletes an output of version 0.1.0 from the repository bucket instead of the bucket that it names', async () => {
  await createCompletedWorkflow({ strategy: ON_COMPLETION }, [
    { name: 'current', path: '/out', s3: { ...s3, bucket: 'named', key: 'k' } },
    { name: 'old', path: '/out', s3: { bucket: 'named', key: 'k' } },
  ]);
  startCollector();
  const [pod] = await waitForPods(1);
  const variables = Object.fromEntries(pod.spec.containers[0].env.map(({ name, value }) => [name, value]));
  const { artifacts, repository } = readTaskFromEnv(variables) as DeleteTask;
  expect(artifacts.map((artifact) => resolveArtifactLocation(artifact, repository).s3?.bucket)).toEqual(['named', 'b']);
});
