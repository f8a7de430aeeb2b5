// A suspend template: waits until a client edits its node, or until its duration has elapsed.

import type { NodeStatus, Outputs, Parameter } from '../../api/index.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { parseArgoDurationMs } from '../../expr/duration.ts';
import { completeNode } from '../lifecycle/completion.ts';
import { completeCall } from '../lifecycle/memoize.ts';
import { exportGlobalOutputs } from '../lifecycle/outputs.ts';
import { getTemplate } from '../nodes/calls.ts';
import { buildCancelledResult } from '../nodes/cancellation.ts';
import { updateNodeStatus } from '../nodes/nodes.ts';
import { releaseSlots } from '../nodes/slots.ts';
import { estimateTimeMs, setTimer } from '../nodes/timers.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Node, TransitionContext } from '../state/state.ts';
import { parseJson } from '../variables/json-text.ts';
import { buildTemplateScope } from '../variables/scope.ts';
import { renderDeep, renderText } from '../variables/text.ts';

export function startSuspend(context: TransitionContext, node: Node): void {
  releaseSlots(context, node);
  const { suspend, outputs } = getTemplate(context.state, node);
  const scope = buildTemplateScope(context, node);
  const inputs = node.status.inputs?.parameters?.map(addEnumValues);
  if (inputs) updateNodeStatus(context, node, { inputs: { ...node.status.inputs, parameters: inputs } });
  const parameters = renderDeep(outputs?.parameters ?? [], scope).flatMap((parameter) => {
    if (!parameter.valueFrom?.supplied) return [];
    const inputDefault = inputs?.find(({ name }) => name === parameter.name)?.default;
    return { ...parameter, valueFrom: { default: inputDefault, ...parameter.valueFrom } };
  });
  if (parameters.length > 0 && !node.status.outputs) updateNodeStatus(context, node, { outputs: { parameters } });
  const duration = renderText(suspend?.duration ?? '', scope);
  const startedAtMs = estimateTimeMs(context, node.status.startedAt);
  const resumesAtMs = duration ? startedAtMs + parseArgoDurationMs(duration) : undefined;
  node.work = { kind: 'suspend', resumesAtMs };
  const { pendingEdit } = node;
  node.pendingEdit = undefined;
  if (pendingEdit) handleSuspendEdit(context, node, pendingEdit);
  if (node.work.kind === 'suspend') advanceSuspend(context, node, resumesAtMs);
}

export function advanceSuspend(context: TransitionContext, node: Node, resumesAtMs: number | undefined): void {
  if (node.halt) return completeNode(context, node, buildCancelledResult(node.halt));
  if (resumesAtMs !== undefined && resumesAtMs <= context.nowMs) {
    return completeCall(context, node, { phase: 'Succeeded', outputs: applyOutputDefaults(node.status.outputs) });
  }
  node.awaits = 'resume';
  if (resumesAtMs !== undefined) setTimer(context, node, 'wake', resumesAtMs);
}

/** `argo resume`, `argo stop` with a selector, and `argo node set` all edit the node in the Workflow's status. */
export function handleSuspendEdit(context: TransitionContext, node: Node, edit: NodeStatus): void {
  const { phase, message, outputs } = edit;
  if (isTerminalPhase(phase)) return completeCall(context, node, { phase, message, outputs });
  updateNodeStatus(context, node, { message, outputs });
  exportGlobalOutputs(context, outputs);
}

/** An input whose value is `{"enum": [...]}` becomes a drop-down list in Argo's UI. */
function addEnumValues(parameter: Parameter): Parameter {
  const parsedValue = parseJson(parameter.value ?? '') as { enum?: unknown } | null | undefined;
  const enumValues = Array.isArray(parsedValue?.enum) ? parsedValue.enum.map(String) : [];
  if (enumValues.length === 0) return parameter;
  return { ...parameter, enum: enumValues, default: parameter.default ?? enumValues[0] };
}

function applyOutputDefaults(outputs: Outputs | undefined): Outputs | undefined {
  const parameters = outputs?.parameters?.map(({ valueFrom, ...parameter }) => {
    const value = parameter.value ?? valueFrom?.default;
    if (value !== undefined) return { ...parameter, value };
    const { name } = parameter;
    throw new WorkflowError(`raw output parameter '${name}' has not been set and does not have a default value`);
  });
  return parameters && { parameters };
}
