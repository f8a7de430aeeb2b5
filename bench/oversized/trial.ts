// Runs one scenario on a new controller. Its argument is an OversizedTrialConfig; it prints a TrialReport.
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '../../src/api/errors.ts';
import type { Workflow } from '../../src/api/index.ts';
import { connectCluster } from '../../src/kube/index.ts';
import type { Daemon } from '../../test/chaos/daemon.ts';
import { BenchmarkEnvironment, COMPLETED_SELECTOR, SECOND_NAMESPACE } from '../controller/environment.ts';
import { readMemoryMiB } from '../controller/resource-sampler.ts';
import { ONE_STEP_SPEC } from '../controller/specs.ts';
import { installObjects, startSystem } from '../controller/systems.ts';
import type { TrialReport } from '../controller/trial-config.ts';
import { computeMedian } from '../support/numbers.ts';
import { type OversizedTrialConfig, SCENARIOS, type Scenario } from './scenarios.ts';

const SAMPLE_INTERVAL_MS = 100;
const NEIGHBOUR_INTERVAL_MS = 1000;
const NEIGHBOUR_BATCH = { count: 1, spec: ONE_STEP_SPEC, namespace: SECOND_NAMESPACE };

const { scenarioName, timeoutSeconds, maxMebibytes }: OversizedTrialConfig = JSON.parse(process.argv[2] ?? '');
const { spec, expectedPhase, workflowCount = 1, restartAfterMs } = SCENARIOS[scenarioName] as Scenario;
await installObjects();
const daemons = await startSystem({ scenario: scenarioName, size: workflowCount, replicas: 1, timeoutSeconds });
const controller = daemons.controller as Daemon;
const { client: api, cluster } = await connectCluster();
const abortController = new AbortController();
const environment = new BenchmarkEnvironment({ api, cluster }, abortController.signal);
const neighbourSeconds: number[] = [];
let peakMiB = 0;
let message: string | undefined;

/** @throws if the controller crashes or exceeds `maxMebibytes`, or after `timeoutSeconds`. */
async function superviseController(): Promise<never> {
  for (
    const deadlineMs = Date.now() + timeoutSeconds * 1000;
    Date.now() < deadlineMs;
    await sleep(SAMPLE_INTERVAL_MS)
  ) {
    if (controller.crashCount > 0) throw new Error(`the controller crashed: ${controller.lastOutput}`);
    // An exiting process has no VmHWM.
    if (controller.isRunning) peakMiB = Math.max(peakMiB, readMemoryMiB(controller.pid, 'VmHWM') || 0);
    if (peakMiB > maxMebibytes) throw new Error(`the controller exceeded ${maxMebibytes} MiB`);
  }
  throw new Error(`timed out after ${timeoutSeconds} s`);
}

function checkOutcome({ status }: Workflow): void {
  message = status?.message;
  if (status?.phase !== expectedPhase) throw new Error(`expected ${expectedPhase}, but the phase is ${status?.phase}`);
}

async function restartController(delayMs: number): Promise<void> {
  await sleep(delayMs);
  await controller.stop('SIGKILL');
  await controller.start();
}

async function runScenario(): Promise<TrialReport> {
  await environment.startNode(false);
  await environment.runBatch(NEIGHBOUR_BATCH);
  const completion = environment.submitBatch({ count: workflowCount, spec }, COMPLETED_SELECTOR, checkOutcome);
  // Prevents an unhandled rejection before the loop below awaits it.
  completion.catch(() => {});
  if (restartAfterMs) await restartController(restartAfterMs);
  let seconds: number | undefined;
  while (seconds === undefined) {
    neighbourSeconds.push(await environment.runBatch(NEIGHBOUR_BATCH));
    seconds = await Promise.race([completion, sleep(NEIGHBOUR_INTERVAL_MS, undefined)]);
  }
  return { phase: expectedPhase, seconds };
}

const result = await Promise.race([runScenario(), superviseController()]).catch(
  (error: unknown): TrialReport => ({ error: getErrorMessage(error) }),
);
const neighbourStats = { median: computeMedian(neighbourSeconds), max: Math.max(...neighbourSeconds) };
const report: TrialReport = { ...result, peakMiB, neighbourSeconds: neighbourStats, message };
abortController.abort();
for (const daemon of Object.values(daemons)) await daemon.stop('SIGKILL');
process.stdout.write(JSON.stringify(report), () => process.exit());
