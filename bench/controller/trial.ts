// Runs one scenario on one system, in a new cluster. Its argument is a TrialConfig; it prints a TrialReport.
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '../../src/api/errors.ts';
import { connectCluster } from '../../src/kube/index.ts';
import { BenchmarkEnvironment } from './environment.ts';
import { ResourceSampler } from './resource-sampler.ts';
import { buildWarmUpBatch, getScenario, type ScenarioResult } from './scenarios.ts';
import { installObjects, startSystem, TEMPORAL_ADDRESS } from './systems.ts';
import { measureTemporalCosts } from './temporal-costs.ts';
import type { TrialConfig, TrialReport } from './trial-config.ts';

const CHECK_INTERVAL_MS = 1000;

const config: TrialConfig = JSON.parse(process.argv[2] ?? '');
const scenario = getScenario(config.scenario);
await installObjects();
const daemons = await startSystem(config);
const pidsByName = Object.fromEntries(Object.entries(daemons).map(([name, { pid }]) => [name, pid]));
const { client: api, cluster } = await connectCluster();
const abortController = new AbortController();
const environment = new BenchmarkEnvironment({ api, cluster }, abortController.signal);
const sampler = new ResourceSampler(api, pidsByName);

/** Awaits `operation`. @throws if a daemon exits first, or after `config.timeoutSeconds`. */
async function superviseDaemons<T>(operation: Promise<T>): Promise<T> {
  const deadlineMs = Date.now() + config.timeoutSeconds * 1000;
  const completion = operation.then((value) => ({ value }));
  while (Date.now() < deadlineMs) {
    const result = await Promise.race([completion, sleep(CHECK_INTERVAL_MS, undefined)]);
    if (result) return result.value;
    for (const [name, daemon] of Object.entries(daemons)) {
      if (!daemon.isRunning) throw new Error(`${name} exited: ${daemon.lastOutput}`);
    }
  }
  throw new Error(`timed out after ${config.timeoutSeconds} s`);
}

async function measureScenario(): Promise<TrialReport> {
  await environment.startNode(scenario.hasRealNode ?? false);
  await superviseDaemons(environment.runBatch(buildWarmUpBatch(scenario)));
  await sampler.waitUntilIdle();
  const [startTime, initialPodCount, getUsage] = [new Date(), environment.node.podCount, await sampler.startSampling()];
  const countCreatedPods = (): number => environment.node.podCount - initialPodCount;
  let result: ScenarioResult;
  try {
    result = await superviseDaemons(scenario.run(environment, config.size, sampler));
  } catch (error) {
    const areAllRunning = Object.values(daemons).every(({ isRunning }) => isRunning);
    return { error: getErrorMessage(error), pods: countCreatedPods(), ...(areAllRunning && (await getUsage())) };
  }
  await sampler.waitUntilIdle();
  const { pods, steps = pods, ...metrics } = result;
  return {
    ...(countCreatedPods() !== pods && { error: `created ${countCreatedPods()} pods, expected ${pods}` }),
    ...metrics,
    pods,
    ...(await getUsage()),
    ...(!config.peer && steps > 0 && (await measureTemporalCosts(TEMPORAL_ADDRESS, { since: startTime, steps }))),
  };
}

const report = await measureScenario().catch((error: unknown): TrialReport => ({ error: getErrorMessage(error) }));
abortController.abort();
// A process writes its CPU profile only on a graceful exit.
for (const daemon of Object.values(daemons)) await daemon.stop(config.nodeFlags ? 'SIGTERM' : 'SIGKILL');
process.stdout.write(JSON.stringify(report), () => process.exit());
