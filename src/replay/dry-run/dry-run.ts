// Runs a spec through the engine with recorded results instead of pods. The clock does not advance.
import type { PodReport, PodRequest } from '../../api/attempt.ts';
import type { DAGTask, NodeStatus, Template } from '../../api/index.ts';
import type { TemporalStepRequest } from '../../api/temporal-step.ts';
import type { Command, EngineInput, EngineState, Event, Node, Request, RequestResult } from '../../engine/index.ts';
import { findNodeById, getTemplate, processEvents, startEngine } from '../../engine/index.ts';

/** The parts of a spec that determine a step's result. */
export interface Fingerprint {
  inputs: unknown;
  definition: unknown;
  needsResult?: boolean;
}

export type RecordedResult = NodeStatus & Pick<PodReport, 'lost'>;

export interface ResultProvider {
  /** Returns the recorded node whose result `node` takes. Undefined leaves `node` incomplete. */
  findResult(node: NodeStatus, fingerprint: Fingerprint): RecordedResult | undefined;
  /** Whether `node` was recorded as a memoization cache hit. */
  wasCached(node: NodeStatus): boolean;
  executeRequest(request: Extract<Request, { kind: 'readConfigMaps' | 'loadTemplates' }>): Promise<RequestResult>;
}

/** Removes the fields that would make a step wait for an incomplete step or for a timer. */
function removeLimits<Config extends Pick<Template, 'parallelism' | 'retryStrategy'>>(config: Config): Config {
  const { steps, dag, retryStrategy }: Template = config;
  const updateTask = <Task extends Pick<DAGTask, 'inline'>>(task: Task): Task =>
    task.inline ? { ...task, inline: removeLimits(task.inline) } : task;
  return {
    ...config,
    parallelism: undefined,
    failFast: undefined,
    ...(retryStrategy && { retryStrategy: { ...retryStrategy, backoff: undefined } }),
    ...(steps && { steps: steps.map((group) => group.map(updateTask)) }),
    ...(dag && { dag: { ...dag, failFast: dag.failFast && undefined, tasks: dag.tasks?.map(updateTask) } }),
  };
}

/** Excludes workflow-level scheduling, metadata and pod GC fields, which do not affect the result. */
function computeFingerprint({ template: { inputs, ...template }, workflow, capturesResult }: PodRequest): Fingerprint {
  const templateJson = JSON.stringify(template);
  const volumes = workflow.volumes?.filter(({ name }) => templateJson.includes(`"name":${JSON.stringify(name)}`));
  return { inputs, definition: [templateJson, volumes ?? [], workflow.podSpecPatch], needsResult: capturesResult };
}

/** Returns the engine's state once no recorded result can advance it further. */
export async function dryRunWorkflow(
  input: EngineInput,
  provider: ResultProvider,
  nowMs: number,
): Promise<EngineState> {
  const { templates, templateDefaults } = input.spec;
  const spec = {
    ...removeLimits(input.spec),
    activeDeadlineSeconds: undefined,
    templates: templates?.map(removeLimits),
    templateDefaults: templateDefaults && removeLimits(templateDefaults),
  };
  const stored = Object.fromEntries(Object.entries(input.stored).map(([key, value]) => [key, removeLimits(value)]));
  const started = startEngine({ ...input, spec, stored }, nowMs);
  const { state } = started;

  function findPodlessResult(node: Node, inputs: unknown): NodeStatus | undefined {
    return provider.findResult(node.status, { inputs, definition: getTemplate(state, node) });
  }

  function launchPod(node: Node, pod: PodRequest): Event[] {
    const recorded = provider.findResult(node.status, computeFingerprint(pod));
    if (!recorded) return [];
    const { phase, message, outputs, podIP, lost, hostNodeName, resourcesDuration } = recorded;
    const isDaemon = podIP !== undefined && phase === 'Succeeded';
    const result = isDaemon ? { phase: 'Running', daemonIp: podIP } : { phase, message, outputs, lost };
    const report = { ...result, hostNodeName, resourcesDuration } as PodReport;
    return [{ kind: 'pod', node: node.status.id, report }];
  }

  function startTemporalStep({ status }: Node, { attempt, args }: TemporalStepRequest, outputs: unknown): Event[] {
    const definition = [attempt.namespace, attempt.callee, args, outputs];
    const recorded = provider.findResult(status, { inputs: status.inputs, definition });
    return recorded ? [{ kind: 'recorded', status: { ...recorded, id: status.id } }] : [];
  }

  async function executeRequest(node: Node, request: Exclude<Request, { kind: 'launchPod' }>): Promise<RequestResult> {
    if (request.kind === 'readConfigMaps' || request.kind === 'loadTemplates') return provider.executeRequest(request);
    if (request.kind !== 'readCache') return { kind: 'done' };
    const hit = provider.wasCached(node.status) ? findPodlessResult(node, [node.call?.inputs, request.key]) : undefined;
    return { kind: 'cacheEntry', hit: hit !== undefined, outputs: hit?.outputs };
  }

  async function executeCommand(command: Command): Promise<Event[]> {
    const node = findNodeById(state, command.node) as Node;
    if (command.kind === 'acquireLocks') return [{ kind: 'locksGranted', node: command.node }];
    if (command.kind === 'stopPod') return [{ kind: 'pod', node: command.node, report: { phase: 'Succeeded' } }];
    if (command.kind === 'stopTemporalStep')
      return [{ kind: 'temporalStep', node: command.node, report: { phase: 'Failed' } }];
    if (command.kind !== 'request' || node.awaits !== 'answer') return [];
    const { request } = command;
    if (request.kind === 'launchPod') return launchPod(node, request.pod);
    if (request.kind === 'startTemporalStep') return startTemporalStep(node, request, getTemplate(state, node).outputs);
    return [{ kind: 'answer', node: command.node, answer: await executeRequest(node, request) }];
  }

  function resumeRecordedNode({ id, inputs }: NodeStatus): Event[] {
    const node = findNodeById(state, id);
    const recorded = node?.awaits === 'resume' && findPodlessResult(node, inputs);
    return recorded ? [{ kind: 'recorded', status: { ...recorded, id } }] : [];
  }

  for (let { result } = started; !result.finished;) {
    const commandEvents = await Promise.all(result.commands.map(executeCommand));
    const events = [...commandEvents.flat(), ...result.update.nodes.flatMap(resumeRecordedNode)];
    if (events.length === 0 && result.wakeAtMs !== nowMs) break;
    result = processEvents(state, events, nowMs);
  }
  return state;
}
