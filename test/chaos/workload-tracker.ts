// Submits one installation's workflows, runs their pods, and compares the results with the expected ones.
import { setTimeout as sleep } from 'node:timers/promises';
import { retryRequest } from '../../bench/controller/simulated-node.ts';
import { LABEL } from '../../src/api/labels.ts';
import { CONFIG_MAPS, PODS, WORKFLOWS } from '../../src/api/resources.ts';
import { isTerminalPhase } from '../../src/api/status/node-phase.ts';
import { isCompleted } from '../../src/api/workflow.ts';
import { getReservedUntilMs } from '../../src/controller/pods/fencing.ts';
import { readNodes } from '../../src/storage/nodes/node-storage.ts';
import type { KubernetesServer } from './kubernetes-server.ts';
import { ScriptedPods } from './scripted-pods.ts';
import {
  buildLockProbeWorkflow,
  COLLECTED_LABEL,
  computeExpectedResult,
  LIMITS_CONFIG_MAP,
  LOCK_LIMITS,
  NAMESPACE,
  summarizeResult,
} from './workload.ts';

/** Once all faults have recovered, a list whose length is constant for this long counts as stalled. */
const STALL_TIMEOUT_MS = 75_000;

/** Returns the items that remain once the length of `listItems()` is 0, or has stalled. */
export async function waitUntilEmpty(listItems: () => string[] | Promise<string[]>, pollMs = 100): Promise<string[]> {
  for (let [itemCount, sinceMs] = [-1, 0]; ; await sleep(pollMs)) {
    const items = await listItems();
    if (items.length !== itemCount) [itemCount, sinceMs] = [items.length, Date.now()];
    if (itemCount === 0 || Date.now() > sinceMs + STALL_TIMEOUT_MS) return items;
  }
}

export class WorkloadTracker {
  readonly pods: ScriptedPods;
  /** The latest observed workflows, by name. */
  readonly workflows = new Map();
  /** Describes each completed node or workflow whose phase or timestamps changed afterwards. */
  readonly mutatedResults: string[] = [];
  /** By name. Undefined for a workflow that the simulator cannot run. */
  readonly #expectedResults = new Map();
  readonly #finalStates = new Map<string, string>();
  readonly #server: KubernetesServer;
  readonly #signal: AbortSignal;

  constructor(server: KubernetesServer, signal: AbortSignal) {
    this.#server = server;
    this.#signal = signal;
    this.pods = new ScriptedPods(server, signal);
    const onChange = (workflow) => this.#observeWorkflow(workflow);
    const watch = server.cluster.watch(WORKFLOWS, { namespace: NAMESPACE }, { onChange, onRemove() {} });
    signal.addEventListener('abort', () => watch.stop());
  }

  createObject(type, object): Promise<unknown> {
    return retryRequest(() => this.#server.cluster.create(type, object), this.#signal);
  }

  createSemaphore(): Promise<unknown> {
    return this.createObject(CONFIG_MAPS, { metadata: LIMITS_CONFIG_MAP, data: { pool: String(LOCK_LIMITS.pool) } });
  }

  async submit(workflow, expectedResult = undefined): Promise<void> {
    this.#expectedResults.set(workflow.metadata.name, expectedResult);
    await this.createObject(WORKFLOWS, workflow);
  }

  /** The engine's simulator computes the expected result and the pods' scripts, with `interpretPod` if it is set. */
  async submitSimulated(workflow, interpretPod = undefined): Promise<void> {
    const expectedResult = await computeExpectedResult(workflow, interpretPod);
    for (const [name, script] of expectedResult.pods) this.pods.scripts.set(name, script);
    await this.submit(workflow, expectedResult);
  }

  getStatus(name: string) {
    return this.workflows.get(name)?.status ?? {};
  }

  listIncompleteWorkflows(names = [...this.#expectedResults.keys()]): string[] {
    return names.filter((name) => !isCompleted(this.workflows.get(name) ?? { metadata: {} }));
  }

  /** `expectedOutcome` must match `PHASE: MESSAGE`. */
  checkOutcome(name: string, expectedOutcome: RegExp, expectedPodCount: number): string[] {
    const { phase, message } = this.getStatus(name);
    const outcome = [phase, message].filter(Boolean).join(': ');
    const podCount = this.#listPods(name).length;
    if (expectedOutcome.test(outcome) && podCount === expectedPodCount) return [];
    return [`${name} is [${outcome}] with ${podCount} pods, not ${expectedOutcome} with ${expectedPodCount}`];
  }

  /** Compares each completed workflow with the simulator's result. */
  async findResultMismatches(): Promise<string[]> {
    const violations = [];
    for (const [name, expected] of this.#expectedResults) {
      if (!expected || this.listIncompleteWorkflows([name]).length > 0) continue;
      const workflow = this.workflows.get(name);
      const nodes = await readNodes(workflow, { cluster: this.#server.cluster });
      const actual = summarizeResult({ phase: workflow.status.phase, nodes });
      const podNames = this.#listPods(name);
      const differences = [
        ...[...new Set([...expected.result.keys(), ...actual.keys()])]
          .filter((node) => expected.result.get(node) !== actual.get(node))
          .map((node) => `${node} is [${actual.get(node)}], not [${expected.result.get(node)}]`),
        ...podNames.filter((pod) => !expected.pods.has(pod)).map((pod) => `${pod} should not have run`),
        ...[...expected.pods.keys()].filter((pod) => !podNames.includes(pod)).map((pod) => `${pod} never ran`),
      ];
      if (differences.length > 0) violations.push(`${name}: ${differences.join('; ')}`);
    }
    return violations;
  }

  findRepeatedPods(): string[] {
    return [...this.pods.startTimes]
      .filter(([, startTimes]) => startTimes.length > 1)
      .map(([name, startTimes]) => `${name} at ${startTimes.map((timeMs) => new Date(timeMs).toISOString())}`);
  }

  async findLeakedLocks(): Promise<string[]> {
    await this.#server.cluster.patch(CONFIG_MAPS, LIMITS_CONFIG_MAP, { data: { pool: '1' } });
    const probe = buildLockProbeWorkflow();
    await this.createObject(WORKFLOWS, probe);
    await waitUntilEmpty(() => this.listIncompleteWorkflows([probe.metadata.name]));
    const { phase, message } = this.getStatus(probe.metadata.name);
    return phase === 'Succeeded' ? [] : [`probe, which needs every lock, is ${phase}: ${message}`];
  }

  findLeakedPods(): Promise<string[]> {
    const isLeaked = ({ metadata: { finalizers, labels } }) =>
      finalizers?.length || labels[COLLECTED_LABEL] || this.workflows.get(labels[LABEL.workflow]).spec.podGC;
    return waitUntilEmpty(async () => {
      const pods = await this.#server.cluster.list(PODS, { namespace: NAMESPACE });
      return pods
        .filter((pod) => isLeaked(pod) && getReservedUntilMs(pod) < Date.now())
        .map(({ metadata }) => metadata.name);
    }, 1000);
  }

  #listPods(workflowName: string): string[] {
    return [...this.pods.startTimes.keys()].filter((pod) => `${pod}-`.startsWith(`${workflowName}-`));
  }

  #observeWorkflow(workflow): void {
    const { metadata, status = {} } = workflow;
    this.workflows.set(metadata.name, workflow);
    const statuses = [{ ...status, name: `workflow ${metadata.name}` }, ...Object.values(status.nodes ?? {})];
    for (const { name, phase, startedAt, finishedAt } of statuses) {
      const [state, finalState] = [`${phase} from ${startedAt} to ${finishedAt}`, this.#finalStates.get(name)];
      if (finalState && finalState !== state)
        this.mutatedResults.push(`${name} was ${finalState}, and became ${state}`);
      if (finalState || isTerminalPhase(phase)) this.#finalStates.set(name, state);
    }
  }
}
