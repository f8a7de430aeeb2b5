// Counts Temporal Cloud's billable actions for each step, from real histories. The objects and the pods are simulated:
//   npm run bench -- actions --steps 10
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import type { Client } from '@temporalio/client';
import { pino } from 'pino';
import type { Pod, Template, WorkflowSpec } from '../src/api/index.ts';
import { PODS, WORKFLOWS } from '../src/api/resources.ts';
import { getIdentity, isCompleted } from '../src/api/workflow.ts';
import { startController } from '../src/controller/index.ts';
import { ObjectStore } from '../src/local/object-store.ts';
import { startTemporalServer } from '../src/local/temporal/server.ts';
import { countBillableActions } from './controller/temporal-costs.ts';
import { DIST_DIRECTORY } from './support/build.ts';
import { buildArray, parsePositiveInteger, roundMeasurement } from './support/numbers.ts';

const { values: options } = parseArgs({ options: { steps: { type: 'string', default: '10' } } });
const chainLength = parsePositiveInteger(options.steps);
const LOOP_SIZE = 100 * chainLength;
/** Longer than the controller's long poll and than another replica's fallback delay, so a longer wait costs the same. */
const SLOW_MS = 9000;
/** Exceeds the lag of Temporal's visibility store, and the time that a run takes to close. */
const SETTLE_MS = 4000;

interface Shape {
  main: Omit<Template, 'name'>;
  stepCount: number;
  /** How long each pod is Pending, and then Running. */
  podMs: [pendingMs: number, runningMs: number];
  workflowCount?: number;
  replicaCount?: number;
  spec?: WorkflowSpec;
}

const LEAF_TEMPLATE = { name: 'work', container: { image: 'image', command: ['command'] } };
const CHAIN = {
  main: { steps: buildArray(chainLength, (index) => [{ name: `step-${index}`, template: 'work' }]) },
  stepCount: chainLength,
};
const ONE_STEP = { main: { container: LEAF_TEMPLATE.container }, stepCount: chainLength, workflowCount: chainLength };
const SHAPES: Record<string, Shape> = {
  'a wide loop of instant steps': {
    main: { steps: [[{ name: 'item', template: 'work', withSequence: { count: String(LOOP_SIZE) } }]] },
    stepCount: LOOP_SIZE,
    podMs: [0, 0],
  },
  'a chain of one-second steps': { ...CHAIN, podMs: [500, 500] },
  'workflows of one instant step': { ...ONE_STEP, podMs: [0, 0] },
  'workflows of one long step': { ...ONE_STEP, podMs: [SLOW_MS, SLOW_MS] },
  'a chain of long steps that start at once': { ...CHAIN, podMs: [1000, SLOW_MS] },
  'a chain of long steps that start slowly': { ...CHAIN, podMs: [SLOW_MS, SLOW_MS] },
  'the same, with a deadline': { ...CHAIN, podMs: [SLOW_MS, SLOW_MS], spec: { activeDeadlineSeconds: 86_400 } },
  'the same, with a deadline and two replicas': {
    ...CHAIN,
    podMs: [SLOW_MS, SLOW_MS],
    spec: { activeDeadlineSeconds: 86_400 },
    replicaCount: 2,
  },
};

async function simulatePod(cluster: ObjectStore, pod: Pod, [pendingMs, runningMs]: Shape['podMs']): Promise<void> {
  const setStatus = (phase: string, state: object): Promise<unknown> =>
    cluster.patch(PODS, getIdentity(pod), { status: { phase, containerStatuses: [{ name: 'main', state }] } });
  if (pendingMs > 0) {
    await setStatus('Pending', { waiting: { reason: 'ContainerCreating' } });
    await sleep(pendingMs);
    await setStatus('Running', { waiting: null, running: {} });
    await sleep(runningMs);
  }
  const finishedAt = new Date(Date.now() - 60_000).toISOString();
  await setStatus('Succeeded', { running: null, terminated: { exitCode: 0, reason: 'Completed', finishedAt } });
}

async function sumCosts(client: Client, taskQueue: string): Promise<{ actions: number; bytes: number }> {
  const totals = { actions: 0, bytes: 0 };
  for await (const { workflowId, runId } of client.workflow.list({ query: `TaskQueue = '${taskQueue}'` })) {
    const handle = client.workflow.getHandle(workflowId, runId);
    totals.actions += countBillableActions((await handle.fetchHistory()).events ?? []);
    totals.bytes += (await handle.describe()).historySize ?? 0;
  }
  return totals;
}

async function measureShape(address: string, taskQueue: string, shape: Shape): Promise<object> {
  await using cleanups = new AsyncDisposableStack();
  const { main, spec, stepCount, podMs, workflowCount = 1, replicaCount = 1 } = shape;
  const cluster = new ObjectStore();
  const podUids = new Set<string | undefined>();
  function onChange(pod: Pod): void {
    if (podUids.has(pod.metadata.uid)) return;
    podUids.add(pod.metadata.uid);
    void simulatePod(cluster, pod, podMs);
  }
  cluster.watch(PODS, {}, { onChange, onRemove(): void {} });
  async function startReplica(): Promise<Client> {
    const temporal = { address, taskQueue, workflowBundle: path.join(DIST_DIRECTORY, 'workflows.js') };
    const log = pino({ level: 'error' });
    const controller = await startController({ cluster, temporal, log, namespace: 'argo', executorImage: 'executor' });
    cleanups.defer(controller.stop);
    return controller.temporalClient;
  }
  const client = await startReplica();
  for (let index = 1; index < replicaCount; index++) await startReplica();
  await sleep(SETTLE_MS);
  for (let index = 0; index < workflowCount; index++) {
    await cluster.create(WORKFLOWS, {
      metadata: { namespace: 'bench', name: `workflow-${index}` },
      spec: { ...spec, entrypoint: 'main', templates: [{ ...main, name: 'main' }, LEAF_TEMPLATE] },
    });
  }
  while (!(await cluster.list(WORKFLOWS, {})).every(isCompleted)) await sleep(500);
  if (podUids.size !== stepCount) throw new Error(`created ${podUids.size} pods, expected ${stepCount}`);
  await sleep(SETTLE_MS);
  const { actions, bytes } = await sumCosts(client, taskQueue);
  return { actionsPerStep: roundMeasurement(actions / stepCount), bytesPerStep: roundMeasurement(bytes / stepCount) };
}

const server = await startTemporalServer({});
try {
  const rows = Object.entries(SHAPES).map(async ([name, shape], index) => [
    name,
    await measureShape(server.address, `actions-${index}`, shape),
  ]);
  console.table(Object.fromEntries(await Promise.all(rows)));
} finally {
  await server.stop();
}
