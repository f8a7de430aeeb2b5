// The workflow node: parameters, locks, volumes, the entrypoint, the exit handler, and the final phase.

import type { WorkflowSpec } from '../api/index.ts';
import { estimateJsonLength } from '../api/json/size.ts';
import { findMetadataError } from '../api/metadata/validation.ts';
import { isFailurePhase } from '../api/status/node-phase.ts';
import { formatTimestamp } from '../api/status/timestamp.ts';
import { evaluateToText } from '../expr/evaluate.ts';
import { getLocalScope } from '../spec/library.ts';
import { extendBudget } from './budget-enforcement.ts';
import { completeNode } from './lifecycle/completion.ts';
import { terminateDaemons } from './lifecycle/daemons.ts';
import { startExitHandler } from './lifecycle/hooks.ts';
import { bindParameters, parseValue } from './lifecycle/inputs.ts';
import { acquireLocks } from './lifecycle/locks.ts';
import { startRealtimeMetrics } from './lifecycle/metrics.ts';
import { buildCancelledResult, cancelNode, getCancellationMessage } from './nodes/cancellation.ts';
import { createNode } from './nodes/create.ts';
import { findNode, getNode, getWorkflowNode, updateNodeStatus } from './nodes/nodes.ts';
import { sendRequest } from './nodes/requests.ts';
import { admitWaiters } from './nodes/slots.ts';
import { cancelTimer, setTimer } from './nodes/timers.ts';
import { handleRerunRequests, rejectPendingRerunRequests } from './rerun/requests.ts';
import { omitUnreachedNodes } from './rerun/restore.ts';
import { chargeBytes } from './state/budget.ts';
import { WorkflowError } from './state/errors.ts';
import type { MutableSpecFields, Request } from './state/protocol.ts';
import type { EngineState, Node, NodeResult, TransitionContext, WorkflowNodeState } from './state/state.ts';
import { resolveWorkflowArguments } from './variables/arguments.ts';
import { buildTaskScope } from './variables/scope.ts';
import { createScope } from './variables/source.ts';
import { renderDeep, renderText, type ScopeBuilder } from './variables/text.ts';
import { createParameterSource } from './variables/workflow-variables.ts';

export function advanceWorkflow(context: TransitionContext, node: Node, nodeState: WorkflowNodeState): void {
  const { state } = context;
  const { spec } = state.library;
  function finalizeWorkflow(result: NodeResult): void {
    nodeState.verdict = result;
    nodeState.next = 'dispose';
    node.postponements = undefined;
    deleteWorkflowResources(context, node, result);
  }

  if (nodeState.next === 'parameters') {
    if (node.halt && node.postponements) return finalizeWorkflow(buildCancelledResult(node.halt));
    try {
      if (!bindWorkflowParameters(context, node)) return;
    } catch (error) {
      if (!(error instanceof WorkflowError)) throw error;
      return finalizeWorkflow({ phase: 'Failed', message: error.message });
    }
    addMetadata(context, spec.workflowMetadata);
    nodeState.next = 'locks';
  }
  if (nodeState.next === 'locks') {
    if (!acquireLocks(context, node, spec.synchronization ?? {}, buildTaskScope(context))) {
      if (!node.halt) return;
      // Restored nodes must be stopped even if the locks are not granted.
      if (!findNode(state, state.workflow.name)) return finalizeWorkflow(buildCancelledResult(node.halt));
    }
    markRunning(context, node);
    nodeState.next = 'provision';
  }
  if (nodeState.next === 'provision') {
    if (!(node.halt && node.postponements) && !createWorkflowResources(context, node)) return;
    startEntrypoint(context, node);
    nodeState.next = 'exitHandler';
  }
  if (nodeState.next === 'dispose') return deleteWorkflowResources(context, node, nodeState.verdict as NodeResult);
  node.awaits = 'members';
  const entry = getNode(state, state.workflow.name);
  if (!entry.settled) return;
  if (nodeState.next === 'exitHandler') {
    if (!terminateDaemons(context, node)) return;
    nodeState.next = 'verdict';
    extendBudget(state);
    startExitHandler(context, entry, node);
  }
  if (!node.hooksRunning && terminateDaemons(context, node)) finalizeWorkflow(assessWorkflow(state, nodeState, entry));
}

export function isStarting({ work: nodeState }: Node): boolean {
  return nodeState.kind === 'run' && ['parameters', 'locks', 'provision'].includes(nodeState.next);
}

function bindWorkflowParameters(context: TransitionContext, node: Node): boolean {
  const { state } = context;
  const declarations = state.library.spec.arguments?.parameters ?? [];
  const parameters = declarations.map((parameter) => ({ ...parameter, value: parseValue(parameter) }));
  const buildScope: ScopeBuilder = (values) => createScope(context, [createParameterSource(state, values)]);
  const bindings = bindParameters(context, node, parameters, buildScope);
  if (!bindings) return false;
  state.parameters = bindings;
  chargeBytes(state, estimateJsonLength(bindings));
  return true;
}

function addMetadata(context: TransitionContext, metadata: WorkflowSpec['workflowMetadata']): void {
  if (!metadata) return;
  const { state } = context;
  const scope = buildTaskScope(context);
  const computedLabels = Object.entries(metadata.labelsFrom ?? {}).map(([key, { expression = '' }]) => [
    renderText(key, scope),
    evaluateToText(renderText(expression, scope), scope),
  ]);
  const labels = { ...renderDeep(metadata.labels, scope), ...Object.fromEntries(computedLabels) };
  const annotations = renderDeep(metadata.annotations, scope);
  const error = findMetadataError({ labels, annotations });
  if (error) throw new WorkflowError(error);
  state.metadata = {
    ...state.metadata,
    labels: { ...state.metadata.labels, ...labels },
    annotations: { ...state.metadata.annotations, ...annotations },
  };
  context.changedParts.add('metadata');
}

function markRunning(context: TransitionContext, node: Node): void {
  context.state.startedAtMs ??= context.nowMs;
  const startedAt = formatTimestamp(context.state.startedAtMs);
  updateNodeStatus(context, node, { phase: 'Running', startedAt, message: undefined });
  setWorkflowDeadline(context, node);
  startRealtimeMetrics(context, node);
}

function setWorkflowDeadline(context: TransitionContext, node: Node): void {
  const { startedAtMs, controls, library } = context.state;
  const deadlineSeconds = controls.activeDeadlineSeconds ?? library.spec.activeDeadlineSeconds;
  if (node.status.phase !== 'Running' || startedAtMs === undefined) return;
  if (deadlineSeconds === undefined) return cancelTimer(node, 'deadline');
  const deadlineMs = startedAtMs + deadlineSeconds * 1000;
  if (deadlineMs <= context.nowMs) cancelNode(context, node, 'deadline');
  else setTimer(context, node, 'deadline', deadlineMs);
}

/** `library.spec` holds the workflow's own limits as admitted, so a removed limit must be replaced there too. */
function restoreInheritedLimits(context: TransitionContext, fields: MutableSpecFields): void {
  const { state } = context;
  for (const field of ['activeDeadlineSeconds', 'parallelism'] as const) {
    if (state.controls[field] === undefined || fields[field] !== undefined) continue;
    state.library.spec = { ...state.library.spec, [field]: state.inheritedLimits?.[field] };
    context.changedParts.add('templates');
  }
}

export function applyMutableFields(context: TransitionContext, fields: MutableSpecFields): void {
  const node = getWorkflowNode(context.state);
  restoreInheritedLimits(context, fields);
  context.state.controls = fields;
  handleRerunRequests(context, fields.repairs ?? []);
  setWorkflowDeadline(context, node);
  admitWaiters(context, node, 'pod');
  if (fields.shutdown === 'Stop' || fields.shutdown === 'Terminate') cancelNode(context, node, fields.shutdown);
  // Kubeflow Pipelines terminates a workflow with a deadline of 0, even before it has started.
  else if (fields.activeDeadlineSeconds === 0) cancelNode(context, node, 'deadline');
}

function createWorkflowResources(context: TransitionContext, node: Node): boolean {
  const { state } = context;
  const { volumeClaimTemplates = [], podDisruptionBudget } = state.library.spec;
  if (volumeClaimTemplates.length === 0 && !podDisruptionBudget) return true;
  const scope = buildTaskScope(context);
  const templates = renderDeep(volumeClaimTemplates, scope);
  const getClaimName = (name: string | undefined): string => `${state.workflow.name}-${name}`;
  const claims = templates.map((claim) => ({
    ...claim,
    metadata: { ...claim.metadata, name: getClaimName(claim.metadata?.name) },
  }));
  const buildRequest = (): Request => ({ kind: 'provision', claims, budget: renderDeep(podDisruptionBudget, scope) });
  if (!sendRequest(context, node, 'done', buildRequest)) return false;
  state.status.persistentVolumeClaims = templates.map(({ metadata }) => ({
    name: metadata?.name ?? '',
    persistentVolumeClaim: { claimName: getClaimName(metadata?.name) },
  }));
  return true;
}

function startEntrypoint(context: TransitionContext, node: Node): void {
  const { state } = context;
  const scope = buildTaskScope(context);
  const caller = { template: renderText(state.library.spec.entrypoint ?? '', scope) };
  const call = { caller, scope: getLocalScope(state.library), arguments: resolveWorkflowArguments(state, scope) };
  const options = { name: state.workflow.name, owner: node, caller, templateScope: call.scope };
  createNode(context, { ...options, role: 'entry', work: { kind: 'starting', next: 'inputs' } }).call = call;
}

function assessWorkflow(state: EngineState, { fault: hookError }: WorkflowNodeState, entry: Node): NodeResult {
  const { phase, message } = entry.status;
  if (isFailurePhase(phase)) {
    const { halt: reason } = getWorkflowNode(state);
    const cancellationMessage = reason && getCancellationMessage(reason);
    const isShutdown = reason === 'Stop' || reason === 'Terminate';
    return { phase, message: isShutdown ? cancellationMessage : (message ?? cancellationMessage) };
  }
  const handler = findNode(state, `${entry.status.name}.onExit`)?.status;
  if (isFailurePhase(handler?.phase)) return { phase: handler.phase, message: handler.message };
  return hookError ? { phase: 'Error', message: hookError } : { phase: 'Succeeded' };
}

/** A rejected deletion does not change the result: the resources are deleted with the Workflow that owns them. */
function deleteWorkflowResources(context: TransitionContext, node: Node, result: NodeResult): void {
  const { status, library } = context.state;
  const { volumeClaimGC, podDisruptionBudget } = library.spec;
  const shouldDeleteClaims = result.phase === 'Succeeded' || volumeClaimGC?.strategy === 'OnWorkflowCompletion';
  const claims = shouldDeleteClaims ? (status.persistentVolumeClaims ?? []) : [];
  const claimNames = claims.flatMap((claim) => claim.persistentVolumeClaim?.claimName ?? []);
  const hasBudget = podDisruptionBudget !== undefined;
  if ((claimNames.length > 0 || hasBudget) && node.answer?.kind !== 'refused') {
    if (!sendRequest(context, node, 'done', () => ({ kind: 'dispose', claimNames, budget: hasBudget }))) return;
    if (shouldDeleteClaims) status.persistentVolumeClaims = undefined;
  }
  completeWorkflow(context, result);
}

export function completeWorkflow(context: TransitionContext, result: NodeResult): void {
  const node = getWorkflowNode(context.state);
  updateNodeStatus(context, node, { startedAt: node.status.startedAt ?? formatTimestamp(context.nowMs) });
  rejectPendingRerunRequests(context);
  omitUnreachedNodes(context);
  completeNode(context, node, result);
}
