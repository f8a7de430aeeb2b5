// A session writes a status that exceeds its object's size limit to a store that has etcd's limit.
import { randomBytes } from 'node:crypto';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ClusterError } from '../../../src/api/cluster.ts';
import {
  FINALIZER,
  HISTORY_POSITION_ANNOTATION,
  REPLICA_ANNOTATION,
  WRITER_ANNOTATION,
} from '../../../src/api/labels.ts';
import { TASK_RESULTS, WORKFLOWS } from '../../../src/api/resources.ts';
import { createDetachedChunkStore } from '../../../src/controller/gc/detached-chunks.ts';
import { OrphanCollector } from '../../../src/controller/gc/orphan-collector.ts';
import { SessionDriver } from '../../../src/controller/session/driver.ts';
import { SharedResources } from '../../../src/controller/session/shared-resources.ts';
import { getMutableSpecFields } from '../../../src/controller/shared/mutable-spec.ts';
import { generateId, systemClock } from '../../../src/controller/shared/system.ts';
import { appendStatusEdit, expandChunkedStatus } from '../../../src/storage/nodes/chunks/chunked-status.ts';
import { StatusLogReader } from '../../../src/storage/nodes/chunks/log-reader.ts';
import { findManifest } from '../../../src/storage/nodes/chunks/manifest.ts';
import { silentLog } from '../../support/log.ts';
import { SizeLimitedStore } from '../../support/size-limited-store.ts';
import { advanceSeconds, attachObserver, installFakeClock } from '../support.ts';

const MAX_VALUE_LENGTH = 1.5 * 1024 * 1024;
const MAX_BACKOFF_MS = 5000;
const RUNNING_STATUS = { phase: 'Running', startedAt: '2026-01-01T00:00:00Z' };

const generateText = (length: number): string => randomBytes(length).toString('base64').slice(0, length);

function buildNode(id: string, fields = {}) {
  return { id, name: id, displayName: id, type: 'Pod', phase: 'Succeeded', ...fields };
}

function buildResultNodes(count: number, length: number) {
  return Array.from({ length: count }, (_, index) =>
    buildNode(`wf-${index}`, { outputs: { result: generateText(length) } }),
  );
}

/** Skips the backoff between the attempts of a write, by advancing its own time. */
function createFastClock() {
  let offsetMs = 0;
  return {
    now: () => Date.now() + offsetMs,
    setTimer(callback, delayMs) {
      if (delayMs > MAX_BACKOFF_MS) return () => {};
      return systemClock.setTimer(() => {
        offsetMs += Math.max(delayMs, 0);
        callback();
      }, 0);
    },
  };
}

async function createFixture() {
  const cluster = new SizeLimitedStore();
  const { namespace, name, uid } = await cluster.create(WORKFLOWS, { metadata: { name: 'wf' }, spec: {} });
  const workflowRef = { namespace, name, uid };
  const getWorkflow = () => cluster.get(WORKFLOWS, workflowRef);
  const mutableSpec = getMutableSpecFields(await getWorkflow());
  function createSession() {
    const clock = createFastClock();
    const session = new SessionDriver(
      {
        workflowRef,
        mutableSpec,
        sessionId: generateId(),
        replicaId: 'replica',
        position: { epoch: 'e', batchCount: 0 },
      },
      {
        cluster,
        clock,
        log: silentLog,
        resources: new SharedResources(clock),
        signalWorkflow() {},
        createStepExecutor: () => ({ release: () => [] }),
        createLockPort: () => ({ hasParallelismLimit: () => false, takeResyncRequest: () => false }),
      },
      { onCommandsExecuted() {}, onClosed() {} },
    );
    onTestFinished(() => session.dispatch({ kind: 'evicted' }));
    return session;
  }
  const session = createSession();
  await session.open(await getWorkflow(), Date.now());
  return {
    cluster,
    workflowRef,
    getWorkflow,
    getExpandedStatus: async (reader?) => (await expandChunkedStatus(await getWorkflow(), { cluster }, reader)).status,
    listChunks: () => cluster.list(TASK_RESULTS, {}),
    /** The activity has no commands, so it flushes the status before it completes. */
    writeNodes(nodes, { edges = [], outputs = undefined, metadata = undefined } = {}) {
      const update = { status: { ...RUNNING_STATUS, ...(outputs && { outputs }) }, metadata, nodes, edges };
      return session.runActivity({ commands: [], update }, 0);
    },
    restoreSession(nodes) {
      const snapshot = { update: { status: RUNNING_STATUS, nodes, edges: [] }, commands: [], controls: mutableSpec };
      return createSession().runActivity({ commands: [], snapshot }, 0);
    },
  };
}

it('creates no chunks for a status that fits', async () => {
  const { writeNodes, getWorkflow, listChunks } = await createFixture();
  await writeNodes([buildNode('wf')]);
  expect(Object.keys((await getWorkflow()).metadata.annotations)).toEqual([
    HISTORY_POSITION_ANNOTATION,
    REPLICA_ANNOTATION,
    WRITER_ANNOTATION,
  ]);
  expect(await listChunks()).toEqual([]);
});

it('stores values of 1.5 MiB complete and once, omits them from the view, and deletes them with the workflow', async () => {
  const { cluster, workflowRef, writeNodes, getWorkflow, getExpandedStatus, listChunks } = await createFixture();
  const nodes = buildResultNodes(4, MAX_VALUE_LENGTH);
  const largeParameters = nodes.map(({ id, outputs }) => ({ name: id, value: outputs.result }));
  const parameters = [...largeParameters, { name: 'small', value: '1' }];
  await writeNodes(nodes, { outputs: { parameters } });

  expect(await getExpandedStatus()).toMatchObject({
    nodes: { 'wf-0': nodes[0], 'wf-3': nodes[3] },
    outputs: { parameters },
  });
  const { status } = await getWorkflow();
  expect(Object.values(status.nodes)).toEqual(nodes.map((node) => ({ ...node, outputs: {} })));
  expect(status.outputs.parameters).toEqual([
    ...largeParameters.map(({ name }) => ({ name })),
    { name: 'small', value: '1' },
  ]);
  expect(status.conditions[0].message).toContain('values over 4096 characters are omitted');
  expect(cluster.createdBytes).toBeLessThan(4.2 * MAX_VALUE_LENGTH);
  await cluster.delete(WORKFLOWS, workflowRef);
  expect(await listChunks()).toEqual([]);
});

it.for([
  ['markup', '<&>'],
  ['multi-byte text', '漢字語'],
])('stores %s that is larger in etcd than its length suggests', async ([, unit]) => {
  const { writeNodes, getExpandedStatus } = await createFixture();
  const parameters = [{ name: 'text', value: unit.repeat(250_000) }];
  await writeNodes([buildNode('wf')], { outputs: { parameters } });
  expect((await getExpandedStatus()).outputs).toEqual({ parameters });
});

it('writes only what changed in a loop of 100,000 nodes, and leaves no replaced chunk', async () => {
  const { cluster, writeNodes, getWorkflow, getExpandedStatus, listChunks } = await createFixture();
  const items = Array.from({ length: 100_003 }, () => buildNode(`wf-${generateText(12)}`));
  const addItems = (addedItems) => writeNodes(addedItems, { edges: addedItems.map(({ id }) => ['wf', id]) });
  await writeNodes([buildNode('wf', { type: 'Steps', phase: 'Running' })]);
  await addItems(items.slice(0, 100_000));
  const reader = new StatusLogReader();
  await getExpandedStatus(reader);

  for (const item of items.slice(100_000)) {
    cluster.createdBytes = 0;
    await addItems([item]);
    expect(cluster.createdBytes).toBeLessThan(200_000);
  }
  const { nodes } = await getExpandedStatus(reader);
  expect(Object.keys(nodes)).toHaveLength(100_004);
  expect(nodes.wf.children.join()).toBe(items.map(({ id }) => id).join());
  expect(await listChunks()).toHaveLength(findManifest(await getWorkflow()).segments.flat().length);
});

it('rewrites nothing after a takeover, and rebuilds chunks that were deleted', async () => {
  const { cluster, writeNodes, restoreSession, getExpandedStatus, listChunks } = await createFixture();
  const nodes = buildResultNodes(3, 700_000);
  await writeNodes(nodes);
  cluster.createdBytes = 0;
  await restoreSession(nodes);
  expect(cluster.createdBytes).toBe(0);

  await cluster.delete(TASK_RESULTS, (await listChunks())[0].metadata);
  await expect(getExpandedStatus()).rejects.toThrow(/tiphys-status-\w+, a chunk of the status, has been deleted/);
  await restoreSession(nodes);
  expect(Object.values((await getExpandedStatus()).nodes)).toEqual(nodes);
});

it('detects a chunk that was modified', async () => {
  const { cluster, writeNodes, getExpandedStatus, listChunks } = await createFixture();
  await writeNodes(buildResultNodes(2, 700_000));
  await cluster.patch(TASK_RESULTS, (await listChunks())[0].metadata, { message: 'AAAA' });
  await expect(getExpandedStatus()).rejects.toThrow('has been modified');
});

it('reads a resume from the view, and preserves the values that the view omits', async () => {
  const { cluster, workflowRef, writeNodes, getExpandedStatus } = await createFixture();
  const longParameter = { name: 'long', value: generateText(5000) };
  const suppliedParameter = { name: 'approval', valueFrom: { supplied: {} } };
  const gate = buildNode('gate', {
    type: 'Suspend',
    phase: 'Running',
    outputs: { parameters: [longParameter, suppliedParameter] },
  });
  await writeNodes([...buildResultNodes(2, 700_000), gate]);
  const resolvedParameter = { name: 'approval', value: 'yes' };
  const edit = { phase: 'Succeeded', outputs: { parameters: [{ name: 'long' }, resolvedParameter] } };
  await cluster.patch(WORKFLOWS, workflowRef, { status: { nodes: { gate: edit } } });
  const { events } = await writeNodes([buildNode('other')]);

  const expectedNode = { ...gate, phase: 'Succeeded', outputs: { parameters: [longParameter, resolvedParameter] } };
  expect(events).toEqual([{ kind: 'recorded', status: expectedNode }]);
  expect((await getExpandedStatus()).nodes.gate).toEqual(expectedNode);
});

it('sets the workflow to Error with the cause if a write is permanently rejected', async () => {
  const { cluster, writeNodes, getWorkflow } = await createFixture();
  await writeNodes([buildNode('wf', { phase: 'Running' })]);
  vi.spyOn(cluster, 'create').mockRejectedValue(new ClusterError(403, 'Forbidden', 'workflowtaskresults is forbidden'));
  await writeNodes(buildResultNodes(2, 700_000));
  expect((await getWorkflow()).status).toMatchObject({
    phase: 'Error',
    message: 'cannot write the status: workflowtaskresults is forbidden',
    nodes: { wf: { phase: 'Error' } },
  });
});

it('excludes the chunks of a workflow with artifact GC from a foreground deletion, and deletes them later', async () => {
  const { cluster, workflowRef, writeNodes, getWorkflow, listChunks } = await createFixture();
  const metadata = { finalizers: [FINALIZER.artifactGC] };
  await writeNodes(buildResultNodes(2, 900_000), { metadata });
  // A retry edits the log while the finalizer is absent.
  await cluster.patch(WORKFLOWS, workflowRef, { metadata: { finalizers: null } });
  const workflow = await getWorkflow();
  await appendStatusEdit(cluster, workflow, findManifest(workflow), {
    nodes: { wf: buildNode('wf') },
    outputs: undefined,
  });
  const chunks = await listChunks();
  expect(new Set(chunks.map(({ metadata }) => metadata.ownerReferences))).toEqual(new Set([undefined]));

  installFakeClock('2030-01-01T00:00:00Z');
  const createCollector = () => new OrphanCollector(cluster, createDetachedChunkStore(cluster, undefined), silentLog);
  // This collector observes no Workflow, like that of another instance.
  const otherCollector = createCollector();
  onTestFinished(() => otherCollector.stop());
  attachObserver(cluster, createCollector());
  await advanceSeconds(60);
  expect(await listChunks()).toEqual(chunks);
  await cluster.delete(WORKFLOWS, workflowRef);
  await advanceSeconds(60);
  expect(await listChunks()).toEqual([]);
});
