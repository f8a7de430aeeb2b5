// Starts a template call in this order: inputs, parallelism slot, locks, cache lookup, template body.

import { estimateJsonLength } from '../../api/json/size.ts';
import { MAX_CALL_DEPTH } from '../../api/limits/maximums.ts';
import { isPodBacked } from '../../api/status/node-type.ts';
import { isTemporalStep } from '../../api/temporal-step.ts';
import { resolveTemplate } from '../../spec/library.ts';
import { completeNode, discardUnstartedNode } from '../lifecycle/completion.ts';
import { enterPhase } from '../lifecycle/hooks.ts';
import { bindInputs } from '../lifecycle/inputs.ts';
import { acquireLocks } from '../lifecycle/locks.ts';
import { checkCacheMiss } from '../lifecycle/memoize.ts';
import { addCallToStatus } from '../lifecycle/start.ts';
import { getCall, getNodeType, getTemplate } from '../nodes/calls.ts';
import { buildCancelledResult } from '../nodes/cancellation.ts';
import { sendRequest } from '../nodes/requests.ts';
import { acquireSlot } from '../nodes/slots.ts';
import { chargeBytes } from '../state/budget.ts';
import { WorkflowError } from '../state/errors.ts';
import type { Node, StartingState, TransitionContext } from '../state/state.ts';
import { buildTemplateScope } from '../variables/scope.ts';
import { startGraph } from './graph.ts';
import { startPod } from './pod.ts';
import { startRetry } from './retry.ts';
import { startSuspend } from './suspend.ts';
import { startTemporalStep } from './temporal.ts';

export function advanceStart(context: TransitionContext, node: Node, startingState: StartingState): void {
  // A node that was restored as Running must attach to its pods before they can be stopped.
  if (node.halt && node.status.phase !== 'Running') {
    if (!node.shown) return discardUnstartedNode(context, node);
    return completeNode(context, node, buildCancelledResult(node.halt));
  }
  if (startingState.next === 'inputs') {
    if (node.depth + 1 >= MAX_CALL_DEPTH)
      throw new WorkflowError(`Maximum recursion depth exceeded: the limit is ${MAX_CALL_DEPTH}`);
    if (!loadTemplate(context, node) || !bindInputs(context, node)) return;
    startingState.next = 'locks';
  }
  const { synchronization, memoize } = getTemplate(context.state, node);
  if (startingState.next === 'locks') {
    // Acquire the slot first. Otherwise a sibling that holds the slot and needs the lock would deadlock.
    if (!acquireSlot(context, node, 'graph')) return;
    if (synchronization) {
      addCallToStatus(context, node);
      if (!acquireLocks(context, node, synchronization, buildTemplateScope(context, node))) return;
    }
    startingState.next = 'cache';
  }
  if (startingState.next === 'cache') {
    if (memoize && node.status.phase !== 'Running' && !checkCacheMiss(context, node, memoize)) return;
    startingState.next = 'body';
  }
  startBody(context, node);
}

/** Returns true once the template is available. A `templateRef` that contains a tag is not fetched at admission. */
function loadTemplate(context: TransitionContext, node: Node): boolean {
  const { library } = context.state;
  const { scope, caller } = getCall(node);
  const reference = caller.templateRef;
  if (!reference || (!node.answer && resolveTemplate(library, scope, caller))) return true;
  const result = sendRequest(context, node, 'templates', () => ({ kind: 'loadTemplates', reference }));
  if (!result) return false;
  const addedTemplates = Object.entries(result.stored).filter(([key]) => !Object.hasOwn(library.stored, key));
  chargeBytes(context.state, estimateJsonLength(addedTemplates));
  library.stored = { ...result.stored, ...library.stored };
  context.changedParts.add('templates');
  return true;
}

function startBody(context: TransitionContext, node: Node): void {
  const type = getNodeType(context.state, node);
  if (isPodBacked(type)) {
    if (!acquireSlot(context, node, 'pod')) return;
    return isTemporalStep(getTemplate(context.state, node))
      ? startTemporalStep(context, node)
      : startPod(context, node);
  }
  addCallToStatus(context, node);
  enterPhase(context, node, 'Running');
  if (type === 'Retry') startRetry(context, node);
  else if (type === 'Suspend') startSuspend(context, node);
  else startGraph(context, node);
}
