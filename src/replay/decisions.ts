// Describes the client edits and the engine's decisions in each frame of a replay, in Argo's terms.

import type { PodRequest } from '../api/attempt.ts';
import type { NodeStatus, Outputs } from '../api/index.ts';
import { WORKFLOW_NODE } from '../api/node-names.ts';
import { isSuperseded } from '../api/status/node-markers.ts';
import { stripOmittedPrefix } from '../api/status/node-messages.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import { describeCallee } from '../api/temporal-step.ts';
import type { Command, MutableSpecFields } from '../engine/index.ts';
import type { Replayer, ReplayFrame } from './replayer.ts';

export interface Decision {
  /** The frame index. */
  moment: number;
  /** The node's name. Absent for the workflow itself. */
  node?: string;
  /** The phase that was entered, or a short description such as "create pod". */
  action: string;
  detail?: string;
  pod?: PodRequest;
  outputs?: Outputs;
}

type FrameDecision = Omit<Decision, 'moment'>;

function describeCommand(command: Command): Omit<FrameDecision, 'node'> | undefined {
  if (command.kind === 'stopPod') return { action: 'stop pod', detail: command.podName };
  if (command.kind === 'attachPod') return { action: 'adopt pod', detail: command.podName };
  if (command.kind === 'stopTemporalStep')
    return { action: 'cancel callee', detail: describeCallee(command.attempt.callee) };
  if (command.kind === 'releaseLocks') return { action: 'release lock' };
  if (command.kind === 'acquireLocks')
    return { action: 'request lock', detail: command.locks.map(({ name }) => name).join(', ') || 'parallelism slot' };
  if (command.kind !== 'request') return undefined;
  const { request } = command;
  switch (request.kind) {
    case 'launchPod':
      return { action: 'create pod', detail: request.pod.podName, pod: request.pod };
    case 'startTemporalStep':
      return { action: 'start callee', detail: describeCallee(request.attempt.callee) };
    case 'readConfigMaps':
      return { action: 'read ConfigMap', detail: request.keys.map(({ name, key }) => `${name}/${key}`).join(', ') };
    case 'loadTemplates':
      return { action: 'load template', detail: `${request.reference.name}/${request.reference.template}` };
    case 'readCache':
      return { action: 'read cache', detail: `${request.cache}/${request.key}` };
    case 'writeCache':
      return { action: 'write cache', detail: `${request.cache}/${request.key}` };
    case 'provision':
      return { action: 'create volumes', detail: request.claims.map(({ metadata }) => metadata?.name).join(', ') };
    case 'dispose':
      return { action: 'delete volumes', detail: request.claimNames.join(', ') };
  }
}

function describeClientEdits(previous: MutableSpecFields | undefined, current: MutableSpecFields): FrameDecision[] {
  const edits: string[] = [];
  if (Boolean(previous?.suspend) !== Boolean(current.suspend)) edits.push(current.suspend ? 'suspend' : 'resume');
  if (current.shutdown && current.shutdown !== previous?.shutdown) edits.push(current.shutdown.toLowerCase());
  for (const field of ['parallelism', 'activeDeadlineSeconds'] as const)
    if (previous && previous[field] !== current[field]) edits.push(`${field}: ${current[field] ?? 'none'}`);
  const previousIds = new Set(previous?.repairs?.map(({ id }) => id));
  for (const { id, action, nodes, note } of current.repairs ?? [])
    if (!previousIds.has(id)) edits.push([action, nodes.join(', '), note && `(${note})`].filter(Boolean).join(' '));
  return edits.map((detail) => ({ action: 'client request', detail }));
}

/** Omits a StepGroup, which duplicates its steps, and the initial `Pending` phase, which duplicates "create pod". */
function describeNodeChange(previous: NodeStatus | undefined, node: NodeStatus): FrameDecision | undefined {
  const { name, type, phase, message, outputs } = node;
  if (previous && isSuperseded(node) && !isSuperseded(previous)) return { node: name, action: 'superseded' };
  const hasChanged = phase !== (previous?.phase ?? 'Pending') || (message && message !== previous?.message);
  if (!hasChanged || type === 'StepGroup') return undefined;
  const detail = stripOmittedPrefix(message);
  return { node: name, action: phase, detail, outputs: isTerminalPhase(phase) ? outputs : undefined };
}

/** Returns the workflow-level decisions that precede the nodes' decisions, and those that follow them. */
function describeWorkflowChanges(frame: ReplayFrame, previous?: ReplayFrame): [FrameDecision[], FrameDecision[]] {
  const { phase, message } = frame.status;
  const leading = describeClientEdits(previous?.controls, frame.controls);
  if (frame.isSegmentStart && previous) {
    const action = isTerminalPhase(previous.status.phase ?? undefined) ? 'retry' : 'restart';
    leading.unshift({ action, detail: 'the workflow continues from its status' });
  }
  if (!phase || phase === previous?.status.phase) return [leading, []];
  const phaseChange = { action: phase, detail: message ?? undefined };
  return isTerminalPhase(phase) ? [leading, [phaseChange]] : [[...leading, phaseChange], []];
}

/** Yields each frame's decisions. Completed nodes precede the nodes that their completion started. */
export function* iterateDecisions(replayer: Replayer): Generator<Decision[]> {
  let nodesById = new Map<string, NodeStatus>();
  for (const [frameIndex, frame] of replayer.frames.entries()) {
    const previousNodes = nodesById;
    if (frame.isSegmentStart) nodesById = new Map();
    const ranks = new Map(frame.completedNodeIds.map((id, rank) => [id, rank]));
    const getRank = ({ id }: NodeStatus): number => ranks.get(id) ?? ranks.size;
    const nodeDecisions = frame.nodes
      .toSorted((left, right) => getRank(left) - getRank(right))
      .flatMap((node) => describeNodeChange(previousNodes.get(node.id), node) ?? []);
    for (const node of frame.nodes) nodesById.set(node.id, node);
    const commandDecisions = frame.commands.flatMap((command): FrameDecision[] => {
      const decision = describeCommand(command);
      const node = command.node === WORKFLOW_NODE ? undefined : replayer.getNodeName(command.node, frameIndex);
      return decision ? [{ ...decision, node }] : [];
    });
    const [leading, trailing] = describeWorkflowChanges(frame, replayer.frames[frameIndex - 1]);
    const decisions = [...leading, ...nodeDecisions, ...commandDecisions, ...trailing];
    yield decisions.map((decision) => ({ moment: frameIndex, ...decision }));
  }
}
