// Upgrades from the state of a cluster whose controller of version 0.1.0 was killed. record.sh recorded the fixtures.
import { mkdirSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { LABEL } from '../../src/api/labels.ts';
import { defineResourceType, PODS, WORKFLOWS } from '../../src/api/resources.ts';
import { replay } from '../../src/library/index.ts';
import { ObjectStore } from '../../src/local/object-store.ts';
import { startTemporalServer } from '../../src/local/temporal/server.ts';
import { ControllerTestEnvironment, waitUntil, workflowBundle } from '../controller/test-environment.ts';

const FIXTURE_DIRECTORY = path.join(import.meta.dirname, 'fixtures/0.1.0');
const readFixture = (name) => gunzipSync(readFileSync(path.join(FIXTURE_DIRECTORY, name)));
const recordedObjects = JSON.parse(readFixture('objects.json.gz').toString());
const completedObjects = JSON.parse(readFixture('completed-pods.json.gz').toString());

const getResourceType = ({ apiVersion, kind }) => defineResourceType(apiVersion, kind);
const buildKey = (name) => ({ namespace: 'default', name });
const listNodes = (workflow) => Object.values(workflow.status.nodes ?? {});
const findNode = (workflow, displayName) => listNodes(workflow).find((node) => node.displayName === displayName);
const listPhases = (workflow) => Object.fromEntries(listNodes(workflow).map(({ name, phase }) => [name, phase]));

/** Loads the objects from files, because `create` would assign new UIDs. */
function restoreObjectStore(directory) {
  mkdirSync(directory);
  for (const object of recordedObjects) {
    const type = getResourceType(object);
    writeFileSync(path.join(directory, `${type.plural}-${object.metadata.uid}.json`), JSON.stringify({ type, object }));
  }
  return new ObjectStore(directory);
}

/** Gives the running pods the status and the task results that the executor of 0.1.0 produced. */
async function completeRecordedPods(cluster) {
  for (const object of completedObjects.filter(({ kind }) => kind !== 'Pod')) {
    await cluster.create(getResourceType(object), object);
  }
  for (const { metadata, status } of completedObjects.filter(({ kind }) => kind === 'Pod')) {
    await cluster.patch(PODS, buildKey(metadata.name), { status });
  }
}

async function completePod(cluster, name) {
  const { spec, status } = await cluster.get(PODS, buildKey(name));
  if (status.phase === 'Succeeded') return;
  const state = { terminated: { exitCode: 0, reason: 'Completed' } };
  const containerStatuses = spec.containers.map((container) => ({ name: container.name, state }));
  await cluster.patch(PODS, buildKey(name), { status: { phase: 'Succeeded', containerStatuses } });
}

it.concurrent.for([
  { title: 'with their Temporal histories', hasHistories: true },
  { title: 'after Temporal lost their histories', hasHistories: false },
])(
  'completes the workflows in flight $title, and repeats no step',
  { timeout: 120_000 },
  async ({ hasHistories }, { onTestFinished }) => {
    const directory = mkdtempDisposableSync(path.join(tmpdir(), 'tiphys-upgrade-'));
    onTestFinished(() => directory.remove());
    const databaseFile = path.join(directory.path, 'temporal.db');
    if (hasHistories) writeFileSync(databaseFile, readFixture('temporal.db.gz'));
    const server = await startTemporalServer({ databaseFile });
    onTestFinished(() => server.stop());
    const cluster = restoreObjectStore(path.join(directory.path, 'objects'));
    const environment = new ControllerTestEnvironment(server.address, cluster);
    onTestFinished(() => environment.stop());
    environment.shouldCompletePods = false;
    const getWorkflow = (name) => cluster.get(WORKFLOWS, buildKey(name));
    const recordedPodNames = recordedObjects.filter(({ kind }) => kind === 'Pod').map(({ metadata }) => metadata.name);
    const listNewPodNames = () => environment.createdPodNames.filter((name) => !recordedPodNames.includes(name));

    await environment.startController(cluster, { temporal: { address: server.address, workflowBundle } });

    // Resuming proves that the controller is serving workflows, while the holders' pods still block the waiters.
    const approval = findNode(await getWorkflow('suspended'), 'approve');
    await cluster.patch(WORKFLOWS, buildKey('suspended'), {
      status: { nodes: { [approval.id]: { phase: 'Succeeded' } } },
    });
    await waitUntil(() => expect(listNewPodNames()).not.toEqual([]));
    expect(listNewPodNames()).toEqual([expect.stringMatching(/^suspended-echo-/)]);

    await completeRecordedPods(cluster);
    const workflows = await waitUntil(async () => {
      for (const name of listNewPodNames()) await completePod(cluster, name);
      const allWorkflows = await cluster.list(WORKFLOWS, {});
      expect(allWorkflows.filter(({ metadata }) => metadata.labels[LABEL.completed] !== 'true')).toEqual([]);
      return Object.fromEntries(allWorkflows.map((workflow) => [workflow.metadata.name, workflow]));
    });

    const { failed: failedWorkflow, ...inFlightWorkflows } = workflows;
    expect(Object.keys(inFlightWorkflows).sort()).toEqual([
      'holder',
      'outputs',
      'retrying',
      'semaphore',
      'suspended',
      'waiter',
    ]);
    const nodes = Object.values(inFlightWorkflows).flatMap(listNodes);
    expect(nodes.filter(({ phase }) => phase !== 'Succeeded')).toMatchObject([
      { name: 'retrying(0)', phase: 'Failed' },
    ]);
    expect(failedWorkflow.status).toEqual(recordedObjects.find(({ metadata }) => metadata.name === 'failed').status);
    expect(environment.createdPodNames).toHaveLength(new Set(environment.createdPodNames).size);
    expect(
      listNewPodNames()
        .map((name) => name.replace(/-\d+$/, ''))
        .sort(),
    ).toEqual(['outputs-echo', 'semaphore-limited', 'semaphore-limited', 'suspended-echo', 'waiter']);
    expect(findNode(workflows.outputs, 'last').inputs.parameters[0].value).toBe('42 done small tiny lean');
    expect(findNode(workflows.outputs, 'large').outputs).toMatchObject({
      parameters: [{ value: 'small' }, { value: Array.from({ length: 2000 }, (_, index) => index + 1).join() }],
      artifacts: [{ name: 'file', s3: { key: expect.stringMatching(/^outputs\/outputs-produce-\d+\/file\.tgz$/) } }],
    });
  },
);

it('replays a history file to the status that 0.1.0 wrote', async () => {
  const recordedWorkflow = recordedObjects.find(({ metadata }) => metadata.name === 'failed');
  const result = await replay(path.join(FIXTURE_DIRECTORY, 'history.json'));
  expect(result).toMatchObject({ phase: 'Failed', warnings: [] });
  expect(listPhases(result.workflow)).toEqual(listPhases(recordedWorkflow));
  expect(result.node('count').result).toBe('42');
});
