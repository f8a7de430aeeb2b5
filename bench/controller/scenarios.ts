// The scenarios of the controller benchmark.
import { setTimeout as sleep } from 'node:timers/promises';
import type { CronWorkflow, Workflow, WorkflowSpec } from '../../src/api/index.ts';
import { LABEL } from '../../src/api/labels.ts';
import { CONFIG_MAPS, CRON_WORKFLOWS } from '../../src/api/resources.ts';
import { buildArray, computeMedian, roundMeasurement } from '../support/numbers.ts';
import {
  assertSucceeded,
  type Batch,
  type BenchmarkEnvironment,
  COMPLETED_SELECTOR,
  NAMESPACE,
  SECOND_NAMESPACE,
} from './environment.ts';
import type { ResourceSampler } from './resource-sampler.ts';
import {
  buildArtifactWorkflow,
  buildChainWorkflow,
  buildLayeredWorkflow,
  buildLoopWorkflow,
  buildResultChainWorkflow,
  buildSemaphoreLoopWorkflow,
  ONE_STEP_SPEC,
  SUSPEND_SPEC,
} from './specs.ts';
import type { TrialReport } from './trial-config.ts';

const MINUTE_MS = 60_000;
const NEIGHBOUR_INTERVAL_MS = 1000;
/** The time to create each CronWorkflow, and the time to measure idle usage before the scheduled time. */
const [CRON_CREATION_MS, IDLE_BEFORE_SCHEDULE_MS] = [30, 30_000];

export interface ScenarioResult extends TrialReport {
  /** The expected number of pods. */
  pods: number;
  /** The divisor for Temporal's costs. Defaults to `pods`. */
  steps?: number;
}

export interface Scenario {
  /** SIZE is a placeholder for the value of `--size`. */
  description: string;
  size: number;
  /** Otherwise every pod succeeds as soon as it exists. */
  hasRealNode?: true;
  replicas?: number;
  run(environment: BenchmarkEnvironment, size: number, sampler: ResourceSampler): Promise<ScenarioResult>;
}

function createBatchRunner(buildBatch: (size: number) => Batch & { pods: number }): Scenario['run'] {
  return async (environment, size) => ({
    seconds: await environment.runBatch(buildBatch(size)),
    pods: buildBatch(size).pods,
  });
}

function createSingleRunner(buildSpec: (podCount: number) => WorkflowSpec): Scenario['run'] {
  return createBatchRunner((podCount) => ({ count: 1, spec: buildSpec(podCount), pods: podCount }));
}

function buildThrottledLoop(width: number): WorkflowSpec {
  return {
    ...buildLoopWorkflow(width),
    parallelism: 1000,
    podGC: { strategy: 'OnPodCompletion', deleteDelayDuration: '0s' },
  };
}

async function runIdleBatch(
  environment: BenchmarkEnvironment,
  batch: Batch,
  phase: string,
  sampler: ResourceSampler,
): Promise<ScenarioResult> {
  const seconds = await environment.submitBatch(batch, `${LABEL.phase}=${phase}`);
  return { seconds, idleUsage: await sampler.measureIdleUsage(), pods: 0, steps: batch.count };
}

async function runMutexScenario(
  environment: BenchmarkEnvironment,
  count: number,
  sampler: ResourceSampler,
): Promise<ScenarioResult> {
  const spec = { ...SUSPEND_SPEC, synchronization: { mutexes: [{ name: 'shared' }] } };
  await environment.submitBatch({ count: 1, spec }, `${LABEL.phase}=Running`);
  return runIdleBatch(environment, { count, spec }, 'Pending', sampler);
}

async function runSemaphoreScenario(environment: BenchmarkEnvironment, podCount: number): Promise<ScenarioResult> {
  await environment.createObjects(CONFIG_MAPS, [
    { metadata: { namespace: NAMESPACE, name: 'slots' }, data: { slots: '50' } },
  ]);
  return {
    seconds: await environment.runBatch({ count: 1, spec: buildSemaphoreLoopWorkflow(podCount, 'slots') }),
    pods: podCount,
  };
}

/** `seconds` is measured from the scheduled time. */
async function runCronScenario(
  environment: BenchmarkEnvironment,
  count: number,
  sampler: ResourceSampler,
): Promise<ScenarioResult> {
  const readyMs = Date.now() + count * CRON_CREATION_MS + IDLE_BEFORE_SCHEDULE_MS;
  const scheduledTime = new Date(Math.ceil(readyMs / MINUTE_MS) * MINUTE_MS);
  const getElapsedSeconds = (): number => roundMeasurement((Date.now() - scheduledTime.getTime()) / 1000);
  const schedules = [`${scheduledTime.getUTCMinutes()} ${scheduledTime.getUTCHours()} * * *`];
  const crons = buildArray<CronWorkflow>(count, (index) => ({
    metadata: { namespace: NAMESPACE, name: `cron-${index}` },
    spec: { schedules, timezone: 'UTC', workflowSpec: ONE_STEP_SPEC },
  }));
  const delaysSeconds: number[] = [];
  const startCondition = {
    count,
    labelSelector: LABEL.cronWorkflow,
    onMatch: (_: Workflow): unknown => delaysSeconds.push(getElapsedSeconds()),
  };
  const completionCondition = {
    count,
    labelSelector: `${LABEL.cronWorkflow},${COMPLETED_SELECTOR}`,
    onMatch: assertSucceeded,
  };
  let idleUsage: object | undefined;
  await environment.waitForWorkflows(completionCondition, async () => {
    await environment.waitForWorkflows(startCondition, async () => {
      await environment.createObjects(CRON_WORKFLOWS, crons);
      idleUsage = await sampler.measureIdleUsage();
    });
  });
  const delaySeconds = { median: computeMedian(delaysSeconds), max: Math.max(...delaysSeconds) };
  return { seconds: getElapsedSeconds(), delaySeconds, idleUsage, pods: count };
}

async function runNeighbourScenario(environment: BenchmarkEnvironment, width: number): Promise<ScenarioResult> {
  const neighbourBatch = { count: 1, spec: ONE_STEP_SPEC, namespace: SECOND_NAMESPACE };
  const baselineSeconds = await environment.runBatch(neighbourBatch);
  const loopCompletion = environment.runBatch({ count: 1, spec: buildLoopWorkflow(width) });
  const concurrentSeconds: number[] = [];
  let seconds: number | undefined;
  while (seconds === undefined) {
    concurrentSeconds.push(await environment.runBatch(neighbourBatch));
    seconds = await Promise.race([loopCompletion, sleep(NEIGHBOUR_INTERVAL_MS, undefined)]);
  }
  const neighbourSeconds = {
    baseline: baselineSeconds,
    runs: concurrentSeconds.length,
    median: computeMedian(concurrentSeconds),
    max: Math.max(...concurrentSeconds),
  };
  return { seconds, neighbourSeconds, pods: width + 1 + concurrentSeconds.length };
}

const MANY_DAGS_SCENARIO: Scenario = {
  description: 'SIZE DAGs of 20 tasks',
  size: 100,
  run: createBatchRunner((count) => ({ count, spec: buildLayeredWorkflow(5, 4), pods: count * 20 })),
};

export const SCENARIOS: Record<string, Scenario> = {
  chain: {
    description: 'SIZE sequential steps, on a real node',
    size: 10,
    hasRealNode: true,
    run: createSingleRunner(buildChainWorkflow),
  },
  fan: {
    description: 'SIZE parallel steps, on a real node',
    size: 100,
    hasRealNode: true,
    run: createSingleRunner(buildLoopWorkflow),
  },
  relay: {
    description: "SIZE scripts, each using the last one's result, on a real node",
    size: 10,
    hasRealNode: true,
    run: createSingleRunner(buildResultChainWorkflow),
  },
  cargo: {
    description: 'an artifact of SIZE MiB, half of it random, passed between steps, on a real node',
    size: 400,
    hasRealNode: true,
    run: createBatchRunner((mebibytes) => ({ count: 1, spec: buildArtifactWorkflow(mebibytes), pods: 2 })),
  },
  deep: { description: 'SIZE sequential steps', size: 50, run: createSingleRunner(buildChainWorkflow) },
  fleet: MANY_DAGS_SCENARIO,
  wide: { description: 'one loop of SIZE', size: 5000, run: createSingleRunner(buildLoopWorkflow) },
  burst: {
    description: 'SIZE one-step workflows',
    size: 1000,
    run: createBatchRunner((count) => ({ count, spec: ONE_STEP_SPEC, pods: count })),
  },
  huge: {
    description: 'one loop of SIZE, 1,000 at a time',
    size: 100_000,
    run: createSingleRunner(buildThrottledLoop),
  },
  locked: { description: 'one loop of SIZE, under a semaphore of 50', size: 5000, run: runSemaphoreScenario },
  neighbour: {
    description: "one-step workflows beside another namespace's loop of SIZE",
    size: 10_000,
    run: runNeighbourScenario,
  },
  idle: {
    description: 'nothing, after the warm-up',
    size: 0,
    run: async (_environment, _size, sampler) => ({ idleUsage: await sampler.measureIdleUsage(), pods: 0 }),
  },
  suspended: {
    description: 'SIZE suspended workflows',
    size: 10_000,
    run: (environment, count, sampler) => runIdleBatch(environment, { count, spec: SUSPEND_SPEC }, 'Running', sampler),
  },
  queued: { description: 'SIZE workflows that wait for one mutex', size: 10_000, run: runMutexScenario },
  crons: { description: 'SIZE CronWorkflows that are due in the same minute', size: 1000, run: runCronScenario },
  'two-replicas': {
    ...MANY_DAGS_SCENARIO,
    description: `${MANY_DAGS_SCENARIO.description}, for Tiphys alone`,
    replicas: 2,
  },
  'three-replicas': {
    ...MANY_DAGS_SCENARIO,
    description: `${MANY_DAGS_SCENARIO.description}, for Tiphys alone`,
    replicas: 3,
  },
};

export const GROUPS: Record<string, string[]> = {
  held: ['suspended', 'queued'],
  replicas: ['two-replicas', 'three-replicas'],
};

export const DEFAULT_SCENARIOS = ['chain', 'fan', 'relay', 'cargo', 'deep', 'fleet', 'wide', 'burst'];

export function getScenario(name: string): Scenario {
  const scenario = SCENARIOS[name];
  if (!scenario) throw new Error(`unknown scenario ${name}`);
  return scenario;
}

/** The warm-up pulls images, fills caches and confirms that the controller is ready. */
export function buildWarmUpBatch({ hasRealNode }: Scenario): Batch {
  return hasRealNode ? { count: 1, spec: buildResultChainWorkflow(2) } : { count: 5, spec: ONE_STEP_SPEC };
}
