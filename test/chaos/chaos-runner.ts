// Runs mixed workflows while injecting faults, and compares the actual results with the expected ones.
import { setTimeout as sleep } from 'node:timers/promises';
import { WORKFLOWS } from '../../src/api/resources.ts';
import { createRandom } from '../engine/support/generate.ts';
import { createFaults, type FaultName, listOpenWorkflowIds } from './faults.ts';
import { type Scenario, submitLargeValues, submitLockCycle, submitOversizedWorkflow } from './scenarios.ts';
import type { Replica, Stack } from './stack.ts';
import { TemporalStepWorkload } from './temporal-steps.ts';
import { buildBurstWorkflow, buildHeartbeatWorkflow, generateMixedWorkflow } from './workload.ts';
import { WorkloadTracker, waitUntilEmpty } from './workload-tracker.ts';

const PROGRESS_INTERVAL_MS = 10_000;
const MAX_FAULT_DELAY_MS = 1500;
/** The minimum time between a target's recovery and its next fault. */
const FAULT_COOLDOWN_MS = 1500;
const SERVERS_TARGET = 'servers';
const HEARTBEAT_WORKFLOW_COUNT = 6;
const RECOVERY_POD_COUNT = 3;
/** The second installation receives one workflow for every this many. */
const SECONDARY_INTERVAL = 10;
/** Workflows with Temporal steps are submitted once for every this many. */
const TEMPORAL_STEP_INTERVAL = 10;
/** Each scenario is submitted once for every this many workflows. */
const SCENARIO_INTERVAL = 170;
const BURST_WORKFLOWS_PER_RESTART = 50;
const READINESS_TIMEOUT_MS = 10_000;

/** The violation's kind, the workflows' name prefix, and the scenario. */
const SCENARIOS: [string, string, Scenario][] = [
  ['large value violations', 'large', submitLargeValues],
  ['lock cycle violations', 'cycle', submitLockCycle],
  ['oversized workflow violations', 'oversized', submitOversizedWorkflow],
];

function isReady({ healthUrl }: Replica): Promise<boolean> {
  return fetch(healthUrl, { signal: AbortSignal.timeout(READINESS_TIMEOUT_MS) }).then(
    ({ ok }) => ok,
    () => false,
  );
}

export class ChaosRunner {
  readonly #abortController = new AbortController();
  readonly #primaryTracker: WorkloadTracker;
  /** Its workflows and locks have the same namespace and names as the primary's, but different specs. */
  readonly #secondaryTracker: WorkloadTracker;
  readonly #temporalSteps: TemporalStepWorkload;
  readonly #scenarioChecks = new Map(SCENARIOS.map(([kind]) => [kind, [] as (() => string[])[]]));
  #submittedCount = 0;
  private readonly stack: Stack;
  private readonly seed: number;
  private readonly logLine: (line: string) => void;

  constructor(stack: Stack, seed: number, logLine: (line: string) => void) {
    this.stack = stack;
    this.seed = seed;
    this.logLine = logLine;
    this.#primaryTracker = new WorkloadTracker(stack.primary.kubernetes, this.#abortController.signal);
    this.#secondaryTracker = new WorkloadTracker(stack.secondary.kubernetes, this.#abortController.signal);
    this.#temporalSteps = new TemporalStepWorkload(stack, this.#primaryTracker, this.#abortController.signal);
  }

  stop(): void {
    this.#abortController.abort();
  }

  /** Submits `workflowCount` workflows spread over `faults`. Faults of the two replicas and of the servers overlap. */
  async runWithFaults(workflowCount: number, faults: FaultName[]): Promise<void> {
    await Promise.all([this.#primaryTracker.createSemaphore(), this.#secondaryTracker.createSemaphore()]);
    await this.#temporalSteps.startWorker();
    const { replicas } = this.stack.primary;
    const targets = new Map([...replicas, SERVERS_TARGET].map((target) => [target, Promise.resolve()]));
    for (const [index, name] of faults.entries()) {
      const random = createRandom(this.seed * 7919 + index);
      const candidates = name.includes('controller') ? replicas : [SERVERS_TARGET];
      const target = await Promise.race(candidates.map((candidate) => targets.get(candidate).then(() => candidate)));
      await this.#submitWorkflowsUpTo(Math.ceil((workflowCount * (index + 1)) / faults.length));
      await sleep(random.nextInt(MAX_FAULT_DELAY_MS));
      const label = [name, target.name].filter(Boolean).join(': ');
      this.logLine(
        `${index + 1}/${faults.length}: ${label}; ${this.#listIncompleteWorkflows().length} workflows unfinished`,
      );
      const recovery = createFaults(this.stack, target, random)[name]();
      targets.set(
        target,
        recovery.then(() => sleep(FAULT_COOLDOWN_MS)),
      );
    }
    await Promise.all([...targets.values(), this.#submitWorkflowsUpTo(workflowCount)]);
  }

  /** Submits `workflowCount` one-step workflows, in batches that each arrive while a replica starts. */
  async runBurst(workflowCount: number): Promise<void> {
    const { replicas } = this.stack.primary;
    const restartCount =
      workflowCount && Math.max(Math.ceil(workflowCount / BURST_WORKFLOWS_PER_RESTART), replicas.length);
    for (let restartIndex = 0, workflowIndex = 0; restartIndex < restartCount; restartIndex++) {
      const replica = replicas[restartIndex % replicas.length];
      this.logLine(`burst: restart ${restartIndex + 1}/${restartCount}: ${replica.name}`);
      await replica.process.stop(restartIndex % 3 === 0 ? 'SIGKILL' : 'SIGTERM');
      const startPromise = replica.process.start();
      // Spreads the batch over the replica's startup, and submits the remainder without delay.
      for (; workflowIndex < (workflowCount * (restartIndex + 1)) / restartCount; workflowIndex++) {
        await this.#primaryTracker.submitSimulated(buildBurstWorkflow(workflowIndex));
        await Promise.race([startPromise, sleep((3000 * restartCount) / workflowCount)]);
      }
      await startPromise;
    }
  }

  /** Returns the violations by kind. Every list is empty if the guarantees held. */
  async findViolations(): Promise<Record<string, string[]>> {
    const progressTimer = setInterval(
      () => this.logLine(`${this.#listIncompleteWorkflows().length} workflows unfinished`),
      PROGRESS_INTERVAL_MS,
    );
    const stalledWorkflows = await waitUntilEmpty(() => this.#listIncompleteWorkflows());
    clearInterval(progressTimer);
    const listOpenRuns = async () => (await listOpenWorkflowIds(this.stack)).filter((id) => id.startsWith('chaos/'));
    const [leakedLocks, leakedPods, leakedRuns, leakedCallees] =
      stalledWorkflows.length > 0
        ? [[], [], [], []]
        : await Promise.all([
            this.#collectViolations((tracker) => tracker.findLeakedLocks()),
            this.#collectViolations((tracker) => tracker.findLeakedPods()),
            waitUntilEmpty(listOpenRuns, 1000),
            this.#temporalSteps.findLeakedCallees(),
          ]);
    const replicas = [...this.stack.primary.replicas, ...this.stack.secondary.replicas];
    const listUnreadyReplicas = async () =>
      (await Promise.all(replicas.map(async (replica) => ((await isReady(replica)) ? [] : replica.name)))).flat();
    const scenarioViolations = [...this.#scenarioChecks].map(([kind, checks]) => [
      kind,
      checks.flatMap((runCheck) => runCheck()),
    ]);
    return {
      'result mismatches': await this.#primaryTracker.findResultMismatches(),
      'result mismatches in the second installation': await this.#secondaryTracker.findResultMismatches(),
      ...Object.fromEntries(scenarioViolations),
      'result mismatches with Temporal steps': this.#temporalSteps.findResultMismatches(),
      'stalled workflows': stalledWorkflows,
      'duplicate executions': await this.#collectViolations((tracker) => tracker.findRepeatedPods()),
      'callees started twice': this.#temporalSteps.findRepeatedCallees(),
      'results mutated after completion': await this.#collectViolations((tracker) => tracker.mutatedResults),
      'lock limit violations': await this.#collectViolations((tracker) => tracker.pods.lockViolations),
      'leaked locks': leakedLocks,
      'leaked pods': leakedPods,
      'leaked runs': leakedRuns,
      'callees left running': leakedCallees,
      'crashed replicas': replicas.flatMap(({ name, process }) => (process.crashCount ? name : [])),
      'unready replicas': await waitUntilEmpty(listUnreadyReplicas, 1000),
    };
  }

  get calleeCount(): number {
    return this.#temporalSteps.calleeCount;
  }

  get podCount(): number {
    return this.#primaryTracker.pods.startTimes.size + this.#secondaryTracker.pods.startTimes.size;
  }

  /** Injects each fault in isolation, and returns the longest stall of any heartbeat workflow, in seconds. */
  async measureRecoveryTimes(faults: FaultName[]): Promise<[FaultName, number][]> {
    const heartbeatWorkflows = Array.from({ length: HEARTBEAT_WORKFLOW_COUNT }, (_, index) =>
      buildHeartbeatWorkflow(index),
    );
    for (const workflow of heartbeatWorkflows) await this.#primaryTracker.createObject(WORKFLOWS, workflow);
    const names = heartbeatWorkflows.map(({ metadata }) => metadata.name);
    await this.#measureMaxStallSeconds(names, Promise.resolve());
    const { replicas } = this.stack.primary;
    const timings = [];
    for (const [index, name] of faults.entries()) {
      const recovery = createFaults(this.stack, replicas[index % replicas.length], createRandom(this.seed + index))[
        name
      ]();
      timings.push([name, await this.#measureMaxStallSeconds(names, recovery)]);
      this.logLine(`${name}: stalled for ${timings.at(-1)[1]} s`);
    }
    return timings;
  }

  /** Returns the workflows that `violations` name, for debugging. */
  findAffectedWorkflows(violations: string[]): object[] {
    const names = new Set(violations.flatMap((violation) => violation.match(/[a-z]+-\d+(-left|-right)?|probe/g) ?? []));
    return [this.#primaryTracker, this.#secondaryTracker].flatMap(({ workflows }) =>
      [...names].flatMap((name) => workflows.get(name) ?? []),
    );
  }

  async #measureMaxStallSeconds(names: string[], recovery: Promise<unknown>): Promise<number> {
    const podStartTimes = new Map(names.map((name) => [name, new Set()]));
    let [recoveredAtMs, maxStallMs] = [Infinity, 0];
    const recoveryPromise = recovery.then(() => {
      recoveredAtMs = Date.now();
    });
    await waitUntilEmpty(() =>
      names.filter((name) => {
        const latestMs = this.#primaryTracker.pods.latestStartMs.get(name) ?? 0;
        maxStallMs = Math.max(maxStallMs, Date.now() - latestMs);
        if (latestMs > recoveredAtMs) podStartTimes.get(name).add(latestMs);
        return podStartTimes.get(name).size < RECOVERY_POD_COUNT;
      }),
    );
    await recoveryPromise;
    return Math.round(maxStallMs / 100) / 10;
  }

  async #submitWorkflowsUpTo(workflowCount: number): Promise<void> {
    for (; this.#submittedCount < workflowCount; this.#submittedCount++) {
      const index = this.#submittedCount;
      await this.#primaryTracker.submitSimulated(generateMixedWorkflow(this.seed, index));
      if (index % SECONDARY_INTERVAL === 0)
        await this.#secondaryTracker.submitSimulated(generateMixedWorkflow(this.seed + 1, index));
      if (index % TEMPORAL_STEP_INTERVAL === 0) await this.#temporalSteps.submit(index);
      for (const [offset, [kind, prefix, submitScenario]] of SCENARIOS.entries()) {
        if (index % SCENARIO_INTERVAL !== offset * 4) continue;
        this.#scenarioChecks.get(kind).push(await submitScenario(this.#primaryTracker, `${prefix}-${index}`));
      }
    }
  }

  #listIncompleteWorkflows(): string[] {
    return [
      ...this.#primaryTracker.listIncompleteWorkflows(),
      ...this.#secondaryTracker.listIncompleteWorkflows().map((name) => `secondary ${name}`),
    ];
  }

  async #collectViolations(
    findViolations: (tracker: WorkloadTracker) => string[] | Promise<string[]>,
  ): Promise<string[]> {
    const [primaryViolations, secondaryViolations] = await Promise.all([
      findViolations(this.#primaryTracker),
      findViolations(this.#secondaryTracker),
    ]);
    return [...primaryViolations, ...secondaryViolations.map((violation) => `secondary ${violation}`)];
  }
}
