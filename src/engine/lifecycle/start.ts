// Records a template call on its node, and adds the call to the status.

import type { Inputs } from '../../api/index.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { ANNOTATION } from '../../api/labels.ts';
import { isPodBacked } from '../../api/status/node-type.ts';
import { parseArgoDurationMs } from '../../expr/duration.ts';
import { getNodeType, getTemplate } from '../nodes/calls.ts';
import { addNodeToStatus } from '../nodes/create.ts';
import { scheduleNode, updateNodeStatus } from '../nodes/nodes.ts';
import { estimateTimeMs, setTimer } from '../nodes/timers.ts';
import { chargeUntilCompletion } from '../state/budget.ts';
import type { Call, CallArguments, Node, TimerPurpose, TransitionContext } from '../state/state.ts';
import { buildInputParameters, resolveInputArtifact } from '../variables/input-values.ts';
import { buildTemplateScope } from '../variables/scope.ts';
import { buildInputValue, storeText } from '../variables/shared-values.ts';
import { getFragments, renderText, resolveKnownTags, resolveRemainingTags } from '../variables/text.ts';
import { enterPhase } from './hooks.ts';
import { startRealtimeMetrics } from './metrics.ts';

type UnboundCall = Pick<Call, 'caller' | 'scope'> & { arguments: CallArguments };

export function startCall(context: TransitionContext, node: Node, call: UnboundCall): void {
  const { template, templateRef } = call.caller;
  updateNodeStatus(context, node, { templateName: templateRef ? undefined : template, templateRef });
  const parameters = call.arguments.parameters.map((argument) =>
    argument.value === undefined ? argument : { ...argument, value: storeText(context.state, argument.value) },
  );
  node.call = { ...call, arguments: { ...call.arguments, parameters } };
  chargeUntilCompletion(context.state, node, estimateJsonLength(node.call.arguments));
  node.work = { kind: 'starting', next: 'inputs' };
  // Scheduled instead of started, so that its siblings resolve their fields first: any of them may fail the group.
  scheduleNode(context, node);
}

export function addCallToStatus(context: TransitionContext, node: Node): void {
  const type = getNodeType(context.state, node);
  const { annotations, timeout, pendingTimeout } = getTemplate(context.state, node);
  const displayName = annotations?.[ANNOTATION.displayName];
  const isLeaf = isPodBacked(type) || type === 'Suspend';
  updateNodeStatus(context, node, { inputs: buildStatusInputs(context, node, isLeaf) });
  if (displayName && node.role !== 'attempt')
    updateNodeStatus(context, node, { displayName: renderText(displayName, buildTemplateScope(context, node)) });
  addNodeToStatus(context, node, type);
  if (isPodBacked(type) && timeout) setTimeoutTimer(context, node, 'deadline', timeout);
  if (isPodBacked(type) && pendingTimeout) setTimeoutTimer(context, node, 'pendingDeadline', pendingTimeout);
  if (node.role !== 'attempt') startRealtimeMetrics(context, node);
  if (node.status.phase === 'Pending') enterPhase(context, node, 'Pending');
}

/** Builds `status.inputs`. Unless `isLeaf` is true, the values may contain deferred tags. */
function buildStatusInputs(context: TransitionContext, node: Node, isLeaf: boolean): Inputs | undefined {
  const scope = buildTemplateScope(context, node);
  const parameters = buildInputParameters(context, node, (value) => {
    const fragments = isLeaf ? resolveRemainingTags(value, scope) : getFragments(resolveKnownTags(value, scope));
    return buildInputValue(context, node, fragments);
  });
  const { inputs } = getTemplate(context.state, node);
  const artifacts = inputs?.artifacts?.map((artifact) => resolveInputArtifact(node, artifact, scope));
  return parameters?.length || artifacts?.length ? { parameters, artifacts } : undefined;
}

/** A timeout is relative to `startedAt`, so it includes the wait for a lock or a quota. */
export function setTimeoutTimer(context: TransitionContext, node: Node, purpose: TimerPurpose, duration: string): void {
  const durationMs = parseArgoDurationMs(renderText(duration, buildTemplateScope(context, node)));
  const atMs = estimateTimeMs(context, node.status.startedAt) + durationMs;
  setTimer(context, node, purpose, Math.min(atMs, node.timers?.[purpose] ?? Infinity));
}
