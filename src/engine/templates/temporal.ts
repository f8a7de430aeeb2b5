// A Temporal step: starts a workflow, an activity or a Nexus operation, handles its reports, and cancels it.

import type { Outputs } from '../../api/index.ts';
import { parseExactJson, stringifyExactJson } from '../../api/json/large-integers.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { RETRY_ID_ANNOTATION } from '../../api/labels.ts';
import type { TemporalStep } from '../../api/schema/temporal-step.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import {
  type Callee,
  DEFAULT_ACTIVITY_TIMEOUT_MS,
  type TemporalAttempt,
  type TemporalStepReport,
} from '../../api/temporal-step.ts';
import { parseArgoDurationMs } from '../../expr/duration.ts';
import { evaluateJsonPath, evaluateTag } from '../../expr/evaluate.ts';
import { completeNode, stopTemporalStep } from '../lifecycle/completion.ts';
import { enterPhase } from '../lifecycle/hooks.ts';
import { completeCall } from '../lifecycle/memoize.ts';
import { resolveOutputParameters } from '../lifecycle/outputs.ts';
import { addCallToStatus, setTimeoutTimer } from '../lifecycle/start.ts';
import { getTemplate } from '../nodes/calls.ts';
import { shouldStopPods } from '../nodes/cancellation.ts';
import { updateNodeStatus } from '../nodes/nodes.ts';
import { sendRequest } from '../nodes/requests.ts';
import { cancelTimer, setTimer } from '../nodes/timers.ts';
import { chargeUntilCompletion } from '../state/budget.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Request } from '../state/protocol.ts';
import type { Node, NodeResult, TemporalStepState, TransitionContext } from '../state/state.ts';
import { buildTemplateScope } from '../variables/scope.ts';
import { renderDeep, renderText, type Scope } from '../variables/text.ts';
import { buildStoppedPodResult, STOP_GRACE_MS } from './pod.ts';

const PENDING_RECHECK_MS = 5000;

function getStepBody({ state }: TransitionContext, node: Node): TemporalStep {
  return (getTemplate(state, node).plugin?.temporal ?? {}) as TemporalStep;
}

/** Admission reports errors in some inline templates only as warnings, so `step` may be incomplete. */
function resolveCallee(step: TemporalStep, scope: Scope, hasDeadline: boolean): Callee {
  const renderOptional = (value: string | undefined): string | undefined =>
    renderText(String(value ?? ''), scope) || undefined;
  function renderRequired(field: string, value: string | undefined): string {
    const text = renderOptional(value);
    if (!text) throw new WorkflowError(`plugin.temporal.${field} is empty`);
    return text;
  }
  const { workflow, activity, nexus } = step;
  if (nexus) {
    const endpoint = renderRequired('nexus.endpoint', nexus.endpoint);
    const service = renderRequired('nexus.service', nexus.service);
    return { kind: 'nexus', name: renderRequired('nexus.operation', nexus.operation), endpoint, service };
  }
  const taskQueue = renderRequired('taskQueue', step.taskQueue);
  if (!activity) {
    const workflowId = renderOptional(step.workflowId);
    return { kind: 'workflow', name: renderRequired('workflow', workflow), taskQueue, workflowId };
  }
  const heartbeatTimeout = renderOptional(step.heartbeatTimeout);
  const heartbeatTimeoutMs = heartbeatTimeout ? parseArgoDurationMs(heartbeatTimeout) : undefined;
  const timeoutMs = hasDeadline || heartbeatTimeoutMs ? undefined : DEFAULT_ACTIVITY_TIMEOUT_MS;
  return { kind: 'activity', name: renderRequired('activity', activity), taskQueue, heartbeatTimeoutMs, timeoutMs };
}

export function startTemporalStep(context: TransitionContext, node: Node): void {
  const { state } = context;
  addCallToStatus(context, node);
  // For a pod, the kubelet enforces this field.
  const { activeDeadlineSeconds, timeout } = getTemplate(state, node);
  if (activeDeadlineSeconds) setTimeoutTimer(context, node, 'deadline', String(activeDeadlineSeconds));
  const [step, scope] = [getStepBody(context, node), buildTemplateScope(context, node)];
  const attempt: TemporalAttempt = {
    nodeId: node.status.id,
    nodeName: node.publishedName ?? node.status.name,
    retryId: state.workflow.annotations[RETRY_ID_ANNOTATION],
    namespace: renderText(String(step.namespace ?? ''), scope) || undefined,
    callee: resolveCallee(step, scope, Boolean(activeDeadlineSeconds || timeout)),
  };
  chargeUntilCompletion(state, node, estimateJsonLength(attempt));
  const stepState: TemporalStepState = { kind: 'temporal', attempt, isStarted: false, isStopping: false };
  node.work = stepState;
  if (node.status.phase === 'Running') {
    cancelTimer(node, 'pendingDeadline');
    attachStep(context, node, stepState);
  }
  advanceTemporalStep(context, node, stepState);
}

/** The controller that started the step may have been replaced before the engine handled its response. */
function attachStep(context: TransitionContext, node: Node, stepState: TemporalStepState): void {
  stepState.isStarted = true;
  context.commands.push({ kind: 'attachTemporalStep', node: node.status.id, attempt: stepState.attempt });
}

export function advanceTemporalStep(context: TransitionContext, node: Node, stepState: TemporalStepState): void {
  function buildRequest(): Request {
    const args = renderDeep([getStepBody(context, node).args ?? []].flat(), buildTemplateScope(context, node));
    return { kind: 'startTemporalStep', attempt: stepState.attempt, args: args.map((arg) => stringifyExactJson(arg)) };
  }
  if (!stepState.isStarted) {
    if (node.halt && !node.answer) return completeNode(context, node, buildStoppedPodResult(node, node.halt));
    if (!sendRequest(context, node, 'done', buildRequest)) return;
    attachStep(context, node, stepState);
  }
  node.awaits = 'callee';
  if (!shouldStopPods(node.halt)) return;
  if (!stepState.isStopping) setTimer(context, node, 'stopGrace', context.nowMs + STOP_GRACE_MS);
  stopTemporalStep(context, node, stepState);
}

/** A started callee may be running although its node is Pending, until the first report gives the node a message. */
export function deferPendingDeadline(context: TransitionContext, node: Node): boolean {
  if (node.work?.kind !== 'temporal' || !node.work.isStarted || node.status.message) return false;
  setTimer(context, node, 'pendingDeadline', context.nowMs + PENDING_RECHECK_MS);
  return true;
}

export function handleTemporalReport(
  context: TransitionContext,
  node: Node,
  stepState: TemporalStepState,
  { phase, message, resultJson }: TemporalStepReport,
): void {
  if (isTerminalPhase(phase)) {
    // A short step is never reported as Running, but hooks that depend on that phase must still fire.
    if (phase !== 'Error' && !stepState.isStopping) enterPhase(context, node, 'Running');
    return completeTemporalStep(context, node, stepState, () => ({
      phase,
      message,
      outputs: resultJson === undefined ? undefined : buildOutputs(context, node, resultJson),
    }));
  }
  if (stepState.isStopping || (phase === 'Pending' && node.status.phase === 'Running')) return;
  updateNodeStatus(context, node, { message });
  if (phase !== 'Running') return;
  cancelTimer(node, 'pendingDeadline');
  enterPhase(context, node, 'Running');
}

/** Call once the callee has closed. `buildResult` is not called for a step that was stopped. */
export function completeTemporalStep(
  context: TransitionContext,
  node: Node,
  stepState: TemporalStepState,
  buildResult: () => NodeResult,
): void {
  const wasStopped = stepState.isStopping;
  // `completeNode` must not cancel the callee, and a cache write must not take the start's response as its own.
  stepState.isStopping = true;
  node.answer = undefined;
  if (wasStopped && node.halt) completeNode(context, node, buildStoppedPodResult(node, node.halt));
  else completeCall(context, node, buildResult());
}

/** An `expression` reads the parsed value as `result`, and its text as `outputs.result`. */
function buildOutputs(context: TransitionContext, node: Node, resultJson: string): Outputs {
  const result: string = resultJson.startsWith('"') ? JSON.parse(resultJson) : resultJson;
  const scope = buildTemplateScope(context, node);
  const variables: Scope['variables'] = {
    listNames: scope.variables.listNames,
    get(name: string): ReturnType<Scope['variables']['get']> {
      if (name === 'result') return parseExactJson(resultJson);
      return name === 'outputs.result' ? result : scope.variables.get(name);
    },
  };
  const parameters = resolveOutputParameters(context, node, scope, ({ jsonPath, expression }) =>
    jsonPath
      ? evaluateJsonPath(resultJson, renderText(jsonPath, scope), scope)
      : evaluateTag(renderText(expression ?? '', scope), { ...scope, variables }),
  );
  return { result, parameters };
}
