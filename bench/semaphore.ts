// Queues many workflows on one semaphore, with two replicas on real Temporal and the objects in memory:
//   npm run bench -- semaphore --workflows 1000 --limit 10
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import pLimit from 'p-limit';
import { pino } from 'pino';
import type { Workflow } from '../src/api/index.ts';
import { CONFIG_MAPS, WORKFLOWS } from '../src/api/resources.ts';
import { formatWorkflowId, getIdentity } from '../src/api/workflow.ts';
import { startController } from '../src/controller/index.ts';
import { ObjectStore } from '../src/local/object-store.ts';
import { startTemporalServer } from '../src/local/temporal/server.ts';
import { LOCK_WORKFLOW_TYPE } from '../src/temporal/contract.ts';
import { DIST_DIRECTORY } from './support/build.ts';
import { SemaphoreChecker } from './support/semaphore-checker.ts';

const PRIORITY_COUNT = 7;
const MAX_CONCURRENT_SUBMISSIONS = 8;
const { values: options } = parseArgs({
  options: {
    workflows: { type: 'string', default: '1000' },
    limit: { type: 'string', default: '10' },
  },
});
const [workflowCount, limit] = [Number(options.workflows), Number(options.limit)];
const limitsConfigMap = { namespace: 'bench', name: 'limits' };

function buildWorkflow(index: number): Workflow {
  return {
    metadata: { namespace: limitsConfigMap.namespace, name: `waiter-${index}` },
    spec: {
      entrypoint: 'main',
      priority: index % PRIORITY_COUNT,
      synchronization: { semaphores: [{ configMapKeyRef: { name: limitsConfigMap.name, key: 'slots' } }] },
      templates: [{ name: 'main', suspend: {} }],
    },
  };
}

async function measureSecondsUntil(isDone: () => boolean): Promise<number> {
  const startedMs = Date.now();
  while (!isDone()) await sleep(20);
  return (Date.now() - startedMs) / 1000;
}

/** Waits until the Temporal workflow is idle: the status may show it waiting before the lock request is registered. */
async function submitWorkflow(index: number): Promise<void> {
  const workflowRef = getIdentity({ metadata: await cluster.create(WORKFLOWS, buildWorkflow(index)) });
  await measureSecondsUntil(() => checker.waiting.has(workflowRef.name));
  while ((await client.workflow.getHandle(formatWorkflowId(workflowRef)).describe()).raw.pendingWorkflowTask)
    await sleep(200);
}

async function listLockHistorySizes(): Promise<{ events: number; bytes: number }[]> {
  const histories: { events: number; bytes: number }[] = [];
  for await (const { workflowId, runId } of client.workflow.list({ query: `WorkflowType = '${LOCK_WORKFLOW_TYPE}'` })) {
    const { historyLength, historySize = 0 } = await client.workflow.getHandle(workflowId, runId).describe();
    histories.push({ events: historyLength, bytes: historySize });
  }
  return histories;
}

const server = await startTemporalServer();
const client = new Client({ connection: await Connection.connect({ address: server.address }) });
const cluster = new ObjectStore();
const controllerOptions = {
  cluster,
  namespace: 'argo',
  executorImage: 'unused',
  temporal: { address: server.address, workflowBundle: path.join(DIST_DIRECTORY, 'workflows.js') },
  log: pino({ level: 'warn' }),
};
const replicas = [await startController(controllerOptions), await startController(controllerOptions)];
const checker = new SemaphoreChecker(cluster, limitsConfigMap.namespace, limit);

// The limit stays 0 until all workflows are queued, so that the expected order is known.
await cluster.create(CONFIG_MAPS, { metadata: limitsConfigMap, data: { slots: '0' } });
const progressTimer = setInterval(
  () => console.error(`${checker.waiting.size} waiting, ${checker.succeeded.size} succeeded`),
  10_000,
);
const startedMs = Date.now();
await pLimit(MAX_CONCURRENT_SUBMISSIONS).map(Array(workflowCount).keys(), submitWorkflow);
const secondsToQueue = (Date.now() - startedMs) / 1000;
await cluster.patch(CONFIG_MAPS, limitsConfigMap, { data: { slots: String(limit) } });
const secondsToComplete = await measureSecondsUntil(() => checker.succeeded.size === workflowCount);

const histories = await listLockHistorySizes();
console.table({
  workflows: workflowCount,
  'max concurrent holders': checker.maxHolderCount,
  'out of order': checker.outOfOrder.length,
  'seconds to queue': secondsToQueue,
  'seconds to complete': secondsToComplete,
  'lock workflow runs': histories.length,
  'max events per run': Math.max(...histories.map(({ events }) => events)),
  'max bytes per run': Math.max(...histories.map(({ bytes }) => bytes)),
});
clearInterval(progressTimer);
checker.stop();
for (const replica of replicas) await replica.stop();
await client.connection.close();
await server.stop();
process.exitCode = checker.maxHolderCount > limit || checker.outOfOrder.length > 0 ? 1 : 0;
