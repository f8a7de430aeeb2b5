// Converts the engine's state to the status of the Workflow.
import type { WorkflowStatus } from '../api/index.ts';
import { buildLockCommand, buildLockStatus } from './lifecycle/locks.ts';
import { getPublishedStatus, getWorkflowNode, isCompleted } from './nodes/nodes.ts';
import type { Command, Snapshot, StatusUpdate } from './state/protocol.ts';
import type { EngineState, Node, TransitionContext } from './state/state.ts';

export const ALL_STATUS_PARTS = ['metadata', 'outputs', 'templates', 'locks'] as const;

const QUEUED_MESSAGE = 'Waiting for controller memory that other large workflows are using (--shared-state-mib)';

export function buildStatusUpdate(changes: Omit<TransitionContext, 'nowMs' | 'commands'>): StatusUpdate {
  const { state, changedNodes, edges, changedParts } = changes;
  const workflowNode = getWorkflowNode(state);
  const { phase, message, startedAt, finishedAt, progress, resourcesDuration } = workflowNode.status;
  const status: StatusUpdate['status'] = {
    phase: phase as WorkflowStatus['phase'],
    message: message ?? (state.usage?.isQueued && !isCompleted(workflowNode) ? QUEUED_MESSAGE : null),
    startedAt: startedAt ?? null,
    finishedAt: finishedAt ?? null,
    progress: progress ?? '0/0',
    resourcesDuration: resourcesDuration ?? null,
    persistentVolumeClaims: state.status.persistentVolumeClaims ?? null,
    conditions: buildConditions(state, workflowNode),
  };
  if (changedParts.has('outputs')) status.outputs = state.status.outputs ?? null;
  if (changedParts.has('locks')) status.synchronization = buildLockStatus(state);
  if (changedParts.has('templates')) {
    const { spec, stored } = state.library;
    Object.assign(status, state.admitted.status);
    if (state.admitted.storesSpec) status.storedWorkflowTemplateSpec = spec;
    if (Object.keys(stored).length > 0) status.storedTemplates = stored;
  }
  const metadata = changedParts.has('metadata') ? state.metadata : undefined;
  return { metadata, status, nodes: Array.from(changedNodes, getPublishedStatus), edges };
}

function buildConditions({ podSlots, metricsError }: EngineState, workflowNode: Node): WorkflowStatus['conditions'] {
  const status = podSlots.used > 0 ? 'True' : 'False';
  const conditions: WorkflowStatus['conditions'] = [{ type: 'PodRunning', status }];
  if (metricsError) conditions.push({ type: 'MetricsError', status: 'True', message: metricsError });
  if (isCompleted(workflowNode)) conditions.push({ type: 'Completed', status: 'True' });
  return conditions;
}

export function buildSnapshot(state: EngineState): Snapshot {
  const nodes = Object.values(state.nodes);
  const statusNodes = nodes.filter((node) => node.shown);
  const edges = statusNodes.flatMap(({ status, children }) => children.map((id): [string, string] => [status.id, id]));
  const changedParts = new Set(ALL_STATUS_PARTS);
  const update = buildStatusUpdate({ state, changedNodes: new Set(statusNodes), edges, changedParts });
  return { update, commands: nodes.flatMap((node) => listActiveCommands(state, node)), controls: state.controls };
}

function listActiveCommands(state: EngineState, node: Node): Command[] {
  const commands: Command[] = [];
  const podState = node.work.kind === 'pod' ? node.work : undefined;
  if (podState?.launched) commands.push({ kind: 'attachPod', node: node.status.id, podName: podState.podName });
  if (podState?.stopping) commands.push({ kind: 'stopPod', node: node.status.id, podName: podState.podName });
  if (node.work.kind === 'temporal') {
    const { attempt, isStarted, isStopping } = node.work;
    if (isStarted) commands.push({ kind: 'attachTemporalStep', node: node.status.id, attempt });
    if (isStopping) commands.push({ kind: 'stopTemporalStep', node: node.status.id, attempt });
  }
  if (node.locks) commands.push(buildLockCommand(state, node, node.locks));
  return commands;
}
