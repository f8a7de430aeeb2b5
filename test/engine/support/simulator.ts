// Simulates the engine's environment: the clock, pods, locks, caches, and the status that the controller would write.

import { RERUN_RESPONSE_PREFIX } from '../../../src/api/labels.ts';
import { DEFAULT_BUDGET } from '../../../src/api/limits/budget.ts';
import { parseYaml } from '../../../src/api/yaml/parse.ts';
import { buildSnapshot, processEvents, startEngine } from '../../../src/engine/index.ts';
import { admitWorkflow } from '../../../src/spec/admit.ts';

export const START_MS = Date.parse('2030-01-02T03:04:05Z');
const POD_DURATION_MS = 1000;
export const cloneJson = (value) => JSON.parse(JSON.stringify(value));

/** Derives a pod's result from its args: `exit N`, `echo TEXT`, `sleep SECONDS`, `out NAME=VALUE` and `evicted`. */
export function interpretPodArgs({ template, capturesResult }) {
  const args = template.container?.args ?? [];
  const getOperands = (command) =>
    args.flatMap((arg) => (arg.startsWith(`${command} `) ? arg.slice(command.length + 1) : []));
  const exitCode = getOperands('exit')[0] ?? '0';
  const afterMs =
    template.daemon && !getOperands('sleep')[0] ? Infinity : Number(getOperands('sleep')[0] ?? 1) * POD_DURATION_MS;
  if (args.includes('evicted')) return { afterMs, phase: 'Error', message: 'evicted', lost: true };
  const outputValues = new Map(getOperands('out').map((pair) => pair.split(/=(.*)/s)));
  const parameters = template.outputs?.parameters?.flatMap(({ valueFrom, ...parameter }) =>
    outputValues.has(parameter.name) ? { ...parameter, value: outputValues.get(parameter.name) } : [],
  );
  const outputs = { exitCode, parameters, result: capturesResult ? getOperands('echo').join('\n') : undefined };
  if (exitCode === '0') return { afterMs, phase: 'Succeeded', outputs };
  return { afterMs, phase: 'Failed', message: `main: Error (exit code ${exitCode})`, outputs };
}

export class Simulation {
  nowMs = START_MS;
  status = { nodes: {} };
  metadata = {};
  /** Every pod that was launched, in order. */
  launchedPods = [];
  /** By node ID. */
  livePods = new Map();
  lockHolders = new Map();
  metrics = [];
  finished = false;
  /** The engine's inputs, as a history segment. */
  recording;
  #pendingEvents = [];
  #lockQueue = [];
  #wakeAtMs;

  /**
   * `options` configures the environment (`getPodResult`, `handleRequest`, `configMaps`, `templates`, `cache`,
   * `existingPods`), faults (`getDelayMs`, `shouldDuplicate`), the engine's input, and an `onTransition` callback.
   */
  static async start(workflow, options = {}) {
    const manifest = typeof workflow === 'string' ? { metadata: { name: 'wf' }, spec: parseYaml(workflow) } : workflow;
    const fetchTemplate = async (name, clusterScope) =>
      options.templates?.find(
        ({ kind, metadata }) => metadata.name === name && (kind === 'ClusterWorkflowTemplate') === clusterScope,
      );
    const admission = await admitWorkflow(
      { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', ...manifest },
      { fetchTemplate },
    );
    if (!admission.ok) throw new Error(admission.message);
    return new Simulation(admission, options);
  }

  constructor({ workflow, spec, stored: storedTemplates, storedSpec }, options) {
    this.options = { getPodResult: interpretPodArgs, cache: new Map(), getDelayMs: () => 0, ...options };
    this.nowMs = options.nowMs ?? START_MS;
    const { name, namespace = 'team', uid = 'uid-1', labels = {}, annotations = {} } = workflow.metadata;
    this.controls = { suspend: spec.suspend, shutdown: spec.shutdown, repairs: options.repairs };
    this.status.nodes = cloneJson(options.previousStatus?.nodes ?? {});
    const input = {
      workflow: { name, namespace, uid, labels, annotations, creationTimestamp: '2030-01-02T03:04:05Z' },
      spec,
      stored: storedTemplates,
      controls: this.controls,
      admitted: { metadata: {}, storesSpec: storedSpec !== undefined, status: {} },
      repository: options.repository,
      earlier: options.previousStatus,
      inheritedLocks: options.inheritedLocks,
      stubs: options.stubs,
      seed: 'seed',
      policy: { queued: false, budget: DEFAULT_BUDGET, ...options.policy },
    };
    this.recording = { atMs: this.nowMs, start: cloneJson(input), batches: [] };
    const { state, result } = startEngine(cloneJson(input), this.nowMs);
    this.state = state;
    this.#applyResult(result);
  }

  /** Runs until the workflow completes, no event is pending, or `seconds` have elapsed. */
  run(seconds = Infinity) {
    const endMs = this.nowMs + seconds * 1000;
    while (!this.finished) {
      const nextMs = this.#pendingEvents.reduce(
        (earliestMs, { atMs }) => Math.min(earliestMs, atMs),
        this.#wakeAtMs ?? Infinity,
      );
      if (nextMs > endMs || nextMs === Infinity) {
        if (endMs < Infinity) this.nowMs = endMs;
        break;
      }
      this.nowMs = Math.max(this.nowMs, nextMs);
      const dueEvents = this.#pendingEvents.filter(({ atMs }) => atMs <= this.nowMs);
      this.#pendingEvents = this.#pendingEvents.filter(({ atMs }) => atMs > this.nowMs);
      this.send(...dueEvents.flatMap(({ createEvent }) => createEvent() ?? []));
    }
    return this;
  }

  send(...events) {
    this.recording.batches.push({ atMs: this.nowMs, events: cloneJson(events) });
    this.#applyResult(processEvents(this.state, cloneJson(events), this.nowMs));
    return this;
  }

  editSpec(fields) {
    this.controls = { ...this.controls, ...fields };
    return this.send({ kind: 'controls', controls: this.controls });
  }

  /** Simulates `tiphys retry --node` or `tiphys skip`. Returns a function that reads the engine's response. */
  requestRerun(action, displayName, outputs) {
    const requests = this.controls.repairs ?? [];
    const id = `request-${requests.length}`;
    this.editSpec({
      repairs: [...requests, { id, action, nodes: [this.getNode(displayName)?.name ?? displayName], outputs }],
    });
    return () => this.metadata.annotations?.[RERUN_RESPONSE_PREFIX + id];
  }

  /** Simulates `argo resume` or `argo node set`. */
  editNode(displayName, fields) {
    return this.send({ kind: 'recorded', status: { ...this.getNode(displayName), ...fields } });
  }

  getNode(displayName) {
    return Object.values(this.status.nodes).find(
      (node) => node.displayName === displayName || node.name === displayName,
    );
  }

  /** Phases by display name, without the step groups. */
  get phases() {
    const nodes = Object.values(this.status.nodes).filter(({ type }) => type !== 'StepGroup');
    return Object.fromEntries(nodes.map(({ displayName, phase }) => [displayName, phase]));
  }

  getInput(displayName, index = 0) {
    return this.getNode(displayName).inputs.parameters[index].value;
  }

  get snapshot() {
    return buildSnapshot(this.state);
  }

  #applyResult(result) {
    const { commands, update, wakeAtMs, finished } = cloneJson(result);
    const previousNodes = { ...this.status.nodes };
    Object.assign(this.status, update.status);
    Object.assign(this.metadata, update.metadata);
    const { nodes } = this.status;
    for (const node of update.nodes) nodes[node.id] = { ...node, children: nodes[node.id]?.children };
    for (const [parent, child] of update.edges) nodes[parent].children = [...(nodes[parent].children ?? []), child];
    this.#wakeAtMs = wakeAtMs;
    this.finished = finished;
    for (const command of commands) this.#executeCommand(command);
    this.options.onTransition?.(this, previousNodes);
  }

  #scheduleEvent(afterMs, createEvent) {
    this.#pendingEvents.push({ atMs: this.nowMs + afterMs + this.options.getDelayMs(), createEvent });
  }

  #executeCommand(command) {
    const { node } = command;
    if (command.kind === 'request') {
      const result = this.options.handleRequest?.(command.request) ?? this.#handleRequest(node, command.request);
      this.#pendingEvents.push({ atMs: this.nowMs, createEvent: () => ({ kind: 'answer', node, answer: result }) });
    } else if (command.kind === 'attachPod') {
      const pod = this.options.existingPods?.get(node);
      if (pod) this.#runPod(node, pod);
      else
        this.#scheduleEvent(0, () => ({
          kind: 'pod',
          node,
          report: { phase: 'Error', message: 'pod deleted', lost: true },
        }));
    } else if (command.kind === 'stopPod') {
      this.#scheduleEvent(POD_DURATION_MS, () =>
        this.#completePod(node, { phase: 'Failed', outputs: { exitCode: '143' } }),
      );
    } else if (command.kind === 'acquireLocks') {
      this.#lockQueue.push(command);
      this.#grantLocks();
    } else if (command.kind === 'releaseLocks') {
      for (const [lock, holder] of this.lockHolders) if (holder === node) this.lockHolders.delete(lock);
      this.#lockQueue = this.#lockQueue.filter((waiter) => waiter.node !== node);
      this.#grantLocks();
    } else {
      this.metrics.push(command.sample);
    }
  }

  /** Every lock admits one holder. */
  #grantLocks() {
    this.#lockQueue = this.#lockQueue.filter(({ node, locks }) => {
      if (locks.some(({ name }) => this.lockHolders.has(name))) return true;
      for (const { name } of locks) this.lockHolders.set(name, node);
      this.#scheduleEvent(0, () => this.#duplicateRandomly({ kind: 'locksGranted', node }));
      return false;
    });
  }

  #handleRequest(node, request) {
    const { configMaps, cache } = this.options;
    if (request.kind === 'readConfigMaps') {
      return { kind: 'values', values: request.keys.map(({ name, key }) => configMaps?.[name]?.[key] ?? null) };
    }
    if (request.kind === 'readCache')
      return { kind: 'cacheEntry', hit: cache.has(request.key), outputs: cache.get(request.key) };
    if (request.kind === 'writeCache') cache.set(request.key, request.outputs);
    if (request.kind === 'launchPod') {
      if (!this.options.existingPods?.has(node)) this.launchedPods.push({ ...request.pod, atMs: this.nowMs });
      this.#runPod(node, request.pod);
    }
    return { kind: 'done' };
  }

  #runPod(node, pod) {
    const { afterMs = POD_DURATION_MS, pendingMessage, ...finalReport } = this.options.getPodResult(pod);
    this.livePods.set(node, pod);
    if (pendingMessage)
      return this.#scheduleEvent(1, () => ({
        kind: 'pod',
        node,
        report: { phase: 'Pending', message: pendingMessage },
      }));
    const runningReport = {
      phase: 'Running',
      hostNodeName: 'host',
      daemonIp: pod.template.daemon ? '10.0.0.1' : undefined,
    };
    this.#scheduleEvent(1, () => this.#duplicateRandomly({ kind: 'pod', node, report: runningReport }));
    if (afterMs < Infinity) this.#scheduleEvent(afterMs, () => this.#completePod(node, finalReport));
  }

  #completePod(node, report) {
    return this.livePods.delete(node) ? this.#duplicateRandomly({ kind: 'pod', node, report }) : [];
  }

  #duplicateRandomly(event) {
    if (this.options.shouldDuplicate?.()) this.#scheduleEvent(1, () => event);
    return event;
  }
}

export async function simulateWorkflow(workflow, options) {
  return (await Simulation.start(workflow, options)).run();
}
