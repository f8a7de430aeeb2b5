// Runs the chaos test's pods on a simulated node according to their scripts, and records their starts.
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { retryRequest, SimulatedNode } from '../../bench/controller/simulated-node.ts';
import { ANNOTATION, LABEL, PART_COUNTS_ANNOTATION } from '../../src/api/labels.ts';
import { PODS, TASK_RESULTS } from '../../src/api/resources.ts';
import { formatTimestamp } from '../../src/api/status/timestamp.ts';
import { WAIT_CONTAINER } from '../../src/pod/executor-contract.ts';
import { formatPartName, OUTPUT_PART_BYTES } from '../../src/pod/output-parts.ts';
import type { KubernetesServer } from './kubernetes-server.ts';
import { COLLECTED_LABEL, LOCK_LABEL, LOCK_LIMITS, NAMESPACE } from './workload.ts';

/** Pods run this much faster than the simulator's clock. */
const SPEEDUP_FACTOR = 3;
const MAX_TERMINATION_MESSAGE_LENGTH = 4096;
const DEFAULT_SCRIPT = { afterMs: 1000, phase: 'Succeeded', outputs: { exitCode: '0' } };

export class ScriptedPods {
  /** By pod name. A pod without a script succeeds. */
  readonly scripts = new Map();
  /** By pod name. A pod that ran twice has two entries. */
  readonly startTimes = new Map<string, number[]>();
  /** By workflow name. */
  readonly latestStartMs = new Map<string, number>();
  /** Describes each pod that ran while its lock was at its limit. */
  readonly lockViolations: string[] = [];
  /** By workflow name: its pods do not complete before the promise resolves. */
  readonly barriers = new Map<string, Promise<unknown>>();
  /** Emits a workflow's name when one of its pods starts. */
  readonly #podStarts = new EventEmitter();
  readonly #node: SimulatedNode;
  readonly #holders = new Map(Object.keys(LOCK_LIMITS).map((lock) => [lock, new Set<string>()]));
  private readonly server: KubernetesServer;
  private readonly signal: AbortSignal;

  constructor(server: KubernetesServer, signal: AbortSignal) {
    this.server = server;
    this.signal = signal;
    this.#node = new SimulatedNode(server, signal);
    this.#node.watchPods({ namespace: NAMESPACE }, (pod) => this.#runPod(pod));
  }

  /** Call before the workflow is submitted. */
  waitForFirstPod(workflowName: string): Promise<unknown> {
    return once(this.#podStarts, workflowName);
  }

  async #runPod(pod): Promise<void> {
    const { name, uid, labels } = pod.metadata;
    this.startTimes.set(name, [...(this.startTimes.get(name) ?? []), Date.now()]);
    this.latestStartMs.set(labels[LABEL.workflow], Date.now());
    this.#podStarts.emit(labels[LABEL.workflow]);
    const holders = this.#holders.get(labels[LOCK_LABEL]);
    if (holders?.size >= LOCK_LIMITS[labels[LOCK_LABEL]])
      this.lockViolations.push(`${name} ran concurrently with ${[...holders]}`);
    holders?.add(name);

    const { afterMs, phase, outputs } = this.scripts.get(name) ?? DEFAULT_SCRIPT;
    const startedAt = formatTimestamp(Date.now());
    await this.#node.reportPodStatus(pod, 'Running', () => ({ running: { startedAt } }));
    await sleep(afterMs / SPEEDUP_FACTOR);
    await this.barriers.get(labels[LABEL.workflow]);
    holders?.delete(name);
    const timestamps = { startedAt, finishedAt: formatTimestamp(Date.now()) };
    const exitCode = Number(outputs.exitCode);
    const message = await this.#storeOutputs(pod, outputs.parameters);
    await this.#node.reportPodStatus(pod, phase, (container) => ({
      terminated: container === WAIT_CONTAINER ? { ...timestamps, exitCode: 0, message } : { ...timestamps, exitCode },
    }));
    if (labels[COLLECTED_LABEL])
      await retryRequest(() => this.server.cluster.delete(PODS, pod.metadata, { uid }), this.signal);
  }

  /** Stores `parameters` as the executor does, and returns its termination message. */
  async #storeOutputs({ metadata: { namespace, annotations } }, parameters): Promise<string> {
    const message = JSON.stringify({ outputs: { parameters } });
    if (message.length <= MAX_TERMINATION_MESSAGE_LENGTH) return message;
    const nodeId = annotations[ANNOTATION.nodeId];
    const createResult = (metadata, outputs) =>
      retryRequest(
        () => this.server.cluster.create(TASK_RESULTS, { metadata: { namespace, ...metadata }, outputs }),
        this.signal,
      );
    const partCounts = [];
    for (const [key, { value }] of parameters.entries()) {
      const partCount = Math.ceil(value.length / OUTPUT_PART_BYTES);
      for (let index = 0; index < partCount; index++) {
        const result = btoa(value.slice(index * OUTPUT_PART_BYTES, (index + 1) * OUTPUT_PART_BYTES));
        await createResult({ name: formatPartName(nodeId, key, index) }, { result });
      }
      partCounts.push([key, partCount]);
    }
    await createResult(
      { name: nodeId, annotations: { [PART_COUNTS_ANNOTATION]: JSON.stringify(partCounts) } },
      { parameters: parameters.map((parameter) => ({ ...parameter, value: undefined })) },
    );
    return JSON.stringify({ inTaskResult: true });
  }
}
