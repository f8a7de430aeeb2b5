// Temporal steps on real Temporal with its default limits, and the objects in memory:
//   npm run bench -- temporal-steps --chain 100 --loop 10000 --rounds 3
// It compares a chain of activity steps with a hand-written workflow that calls the same activities, and runs a loop.
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { Command } from 'commander';
import { pino } from 'pino';
import type { Template, Workflow } from '../src/api/index.ts';
import { WORKFLOWS } from '../src/api/resources.ts';
import { isCompleted } from '../src/api/workflow.ts';
import { startController } from '../src/controller/index.ts';
import { ObjectStore } from '../src/local/object-store.ts';
import { startTemporalServer } from '../src/local/temporal/server.ts';
import { DIST_DIRECTORY } from './support/build.ts';
import {
  buildArray,
  computeMedian,
  getSecondsSince,
  parsePositiveInteger,
  roundMeasurement,
} from './support/numbers.ts';

const MAX_CHAIN_RATIO = 1.3;
const TASK_QUEUE = 'team';
/** Temporal's rate limits allow a burst, so each measurement starts after they have refilled. */
const COOLDOWN_MS = 3000;
const PROGRESS_INTERVAL_MS = 10_000;
const options = new Command('npm run bench -- temporal-steps')
  .option('--chain <count>', 'the steps of the chain', parsePositiveInteger, 100)
  .option('--loop <count>', 'the items of the loop', parsePositiveInteger, 10_000)
  .option('--rounds <count>', 'the measurements of each chain', parsePositiveInteger, 3)
  .parse()
  .opts<Record<'chain' | 'loop' | 'rounds', number>>();

const stepTemplate: Template = {
  name: 'increment',
  inputs: { parameters: [{ name: 'value' }] },
  plugin: {
    temporal: {
      activity: 'increment',
      taskQueue: TASK_QUEUE,
      args: ['{{inputs.parameters.value}}'],
    },
  },
};

function buildStep(name: string, value: string): NonNullable<Template['steps']>[number][number] {
  return { name, template: 'increment', arguments: { parameters: [{ name: 'value', value }] } };
}

/** Checks that the workflow succeeds with exactly `callCount` calls of the activity. Returns the seconds that it took. */
async function runWorkflow(name: string, steps: Template['steps'], callCount: number): Promise<number> {
  const { promise, resolve } = Promise.withResolvers<Workflow>();
  const onChange = (workflow: Workflow): void => (isCompleted(workflow) ? resolve(workflow) : undefined);
  const watch = cluster.watch(WORKFLOWS, { namespace: 'bench', name }, { onChange, onRemove(): void {} });
  const [startedMs, callsBefore] = [performance.now(), activityCallCount];
  const spec = { entrypoint: 'main', templates: [{ name: 'main', steps }, stepTemplate] };
  await cluster.create(WORKFLOWS, { metadata: { namespace: 'bench', name }, spec });
  const { status } = await promise;
  const seconds = getSecondsSince(startedMs);
  watch.stop();
  if (status?.phase === 'Succeeded' && activityCallCount - callsBefore === callCount) return seconds;
  throw new Error(`${name} is ${status?.phase} after ${activityCallCount - callsBefore} calls: ${status?.message}`);
}

function runStepChain(name: string, length: number): Promise<number> {
  const getValue = (index: number): string => (index === 0 ? '0' : `{{steps.s${index - 1}.outputs.result}}`);
  return runWorkflow(
    name,
    buildArray(length, (index) => [buildStep(`s${index}`, getValue(index))]),
    length,
  );
}

async function runHandWrittenChain(workflowId: string, length: number): Promise<number> {
  const startedMs = performance.now();
  await client.workflow.execute('runChain', { workflowId, taskQueue: 'hand-written', args: [TASK_QUEUE, length] });
  return getSecondsSince(startedMs);
}

await using cleanups = new AsyncDisposableStack();
const directory = cleanups.use(await mkdtempDisposable(path.join(tmpdir(), 'tiphys-bench-')));
const server = await startTemporalServer({ databaseFile: path.join(directory.path, 'temporal.db') });
cleanups.defer(() => server.stop());
const cluster = new ObjectStore();
const controller = await startController({
  cluster,
  namespace: 'argo',
  executorImage: 'unused',
  temporal: { address: server.address, workflowBundle: path.join(DIST_DIRECTORY, 'workflows.js') },
  temporalSteps: { allowedTaskQueues: [['bench', TASK_QUEUE]] },
  log: pino({ level: 'warn' }),
});
cleanups.defer(() => controller.stop());
const connection = await NativeConnection.connect({ address: server.address });
cleanups.defer(() => connection.close());
const client = new Client({ connection });
let activityCallCount = 0;
async function increment(value: string): Promise<string> {
  activityCallCount++;
  return String(Number(value) + 1);
}
const workflowsPath = path.join(import.meta.dirname, 'support/chain-workflow.ts');
for (const role of [
  { taskQueue: TASK_QUEUE, activities: { increment } },
  { taskQueue: 'hand-written', workflowsPath },
]) {
  const worker = await Worker.create({ connection, ...role });
  const stopped = worker.run();
  cleanups.defer(() => Promise.all([worker.shutdown(), stopped]).then(() => {}));
}

// Warms up both.
await runHandWrittenChain('warm-up', 10);
await runStepChain('warm-up', 10);
const [handWrittenSeconds, stepSeconds]: [number[], number[]] = [[], []];
for (let round = 0; round < options.rounds; round++) {
  await sleep(COOLDOWN_MS);
  handWrittenSeconds.push(await runHandWrittenChain(`chain-${round}`, options.chain));
  await sleep(COOLDOWN_MS);
  stepSeconds.push(await runStepChain(`chain-${round}`, options.chain));
}
const ratio = roundMeasurement(computeMedian(stepSeconds) / computeMedian(handWrittenSeconds));
console.table({
  [`seconds for ${options.chain} activities in a hand-written workflow`]: handWrittenSeconds.join(', '),
  [`seconds for a chain of ${options.chain} steps`]: stepSeconds.join(', '),
  [`ratio of the medians (at most ${MAX_CHAIN_RATIO})`]: ratio,
});
using _progressTimer = setInterval(async () => {
  const workflow = await cluster.get(WORKFLOWS, { namespace: 'bench', name: 'loop' });
  console.error(`loop: ${workflow?.status?.progress} steps succeeded, ${activityCallCount} activity calls in all`);
  const running = Object.values(workflow?.status?.nodes ?? {}).find(
    ({ type, finishedAt }) => type === 'Plugin' && !finishedAt,
  );
  if (running) console.error(`  the oldest incomplete step is ${running.phase}: ${running.message}`);
}, PROGRESS_INTERVAL_MS);
const loopStep = { ...buildStep('item', '{{item}}'), withSequence: { count: options.loop } };
console.table({ [`seconds for a loop of ${options.loop}`]: await runWorkflow('loop', [[loopStep]], options.loop) });
process.exitCode = ratio > MAX_CHAIN_RATIO ? 1 : 0;
