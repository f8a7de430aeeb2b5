// A node that runs in a pod: launches the pod, handles its reports, and stops it.

import type { PodReport } from '../../api/attempt.ts';
import { getPodName } from '../../api/node-names.ts';
import { formatPodRestartMessage } from '../../api/status/node-messages.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { completeNode, stopPod } from '../lifecycle/completion.ts';
import { handleDaemonReady, shouldAwaitDaemonPod } from '../lifecycle/daemons.ts';
import { enterPhase } from '../lifecycle/hooks.ts';
import { completeCall } from '../lifecycle/memoize.ts';
import { addCallToStatus } from '../lifecycle/start.ts';
import { getTemplate } from '../nodes/calls.ts';
import { getCancellationMessage, shouldStopPods } from '../nodes/cancellation.ts';
import { scheduleNode, updateNodeStatus } from '../nodes/nodes.ts';
import { setProgress, setResourcesDuration } from '../nodes/progress.ts';
import { sendRequest } from '../nodes/requests.ts';
import { cancelTimer, setTimer } from '../nodes/timers.ts';
import type { Request } from '../state/protocol.ts';
import type { CancellationReason, Node, NodeResult, PodState, TransitionContext } from '../state/state.ts';
import { createContainerNodes, updateContainerNodes } from './container-set.ts';
import { buildPodRequest } from './pod-request.ts';

/** The timeout for the final report of a stopped pod. A pod on a failed host never sends one. */
export const STOP_GRACE_MS = 10 * 60_000;

export function startPod(context: TransitionContext, node: Node): void {
  addCallToStatus(context, node);
  const podName = getPodName(context.state.workflow, node.status);
  const podState: PodState = { kind: 'pod', podName, launched: node.status.phase === 'Running', stopping: false };
  node.work = podState;
  if (podState.launched) context.commands.push({ kind: 'attachPod', node: node.status.id, podName });
  // A restored daemon with an IP was ready, so its dependents have started, regardless of the pod's next report.
  const { podIP } = node.status;
  if (podState.launched && podIP && getTemplate(context.state, node).daemon) handleDaemonReady(context, node, podIP);
  advancePod(context, node, podState);
}

export function advancePod(context: TransitionContext, node: Node, podState: PodState): void {
  if (!podState.launched) {
    if (node.halt && !node.answer) return completeNode(context, node, buildStoppedPodResult(node, node.halt));
    const buildRequest = (): Request => ({ kind: 'launchPod', pod: buildPodRequest(context, node, podState) });
    if (!sendRequest(context, node, 'done', buildRequest)) return;
    podState.launched = true;
  }
  createContainerNodes(context, node);
  node.awaits = 'pod';
  if (!shouldStopPods(node.halt)) return;
  if (node.halt === 'retired' && !shouldAwaitDaemonPod(context, node))
    return completeNode(context, node, buildStoppedPodResult(node, node.halt));
  if (!podState.stopping) setTimer(context, node, 'stopGrace', context.nowMs + STOP_GRACE_MS);
  stopPod(context, node, podState);
}

export function buildStoppedPodResult(node: Node, reason: CancellationReason): NodeResult {
  if (node.status.daemoned && reason !== 'timeout') return { phase: 'Succeeded' };
  if (reason === 'Stop' || reason === 'Terminate')
    return { phase: 'Failed', message: `workflow shutdown with strategy:  ${reason}` };
  const pendingMessage = reason === 'timeout' && node.status.phase === 'Pending' ? node.status.message : undefined;
  return { phase: 'Failed', message: pendingMessage ? `timeout: ${pendingMessage}` : getCancellationMessage(reason) };
}

export function handlePodReport(context: TransitionContext, node: Node, podState: PodState, report: PodReport): void {
  if (tryRestartPod(context, node, podState, report)) return;
  podState.launched = true;
  node.answer = undefined;
  node.awaits = 'pod';
  createContainerNodes(context, node);
  if (report.hostNodeName) updateNodeStatus(context, node, { hostNodeName: report.hostNodeName });
  if (report.progress) setProgress(context, node, report.progress);
  if (isTerminalPhase(report.phase)) return handlePodCompletion(context, node, podState, report);
  if (shouldStopPods(node.halt) && !podState.stopping) scheduleNode(context, node);
  if (podState.stopping || (report.phase === 'Pending' && node.status.phase === 'Running')) return;
  updateNodeStatus(context, node, { message: report.message });
  updateContainerNodes(context, node, report);
  if (report.phase !== 'Running') return;
  cancelTimer(node, 'pendingDeadline');
  enterPhase(context, node, 'Running');
  if (report.daemonIp) handleDaemonReady(context, node, report.daemonIp);
}

/** Recreates a pod that failed to start, as the same attempt. `maxPodRestarts` does not apply to a missing shim. */
function tryRestartPod(context: TransitionContext, node: Node, podState: PodState, report: PodReport): boolean {
  const { falseStart: preStartFailure, message } = report;
  if (!preStartFailure) return false;
  if (preStartFailure.podUid === podState.replaces) return true;
  const failedPodRestarts = (node.status.failedPodRestarts ?? 0) + 1;
  if (node.halt || node.status.phase !== 'Pending') return false;
  if (!preStartFailure.isShimMissing && failedPodRestarts > (context.state.policy.maxPodRestarts ?? 0)) return false;
  podState.launched = false;
  podState.replaces = preStartFailure.podUid;
  node.answer = undefined;
  if (!preStartFailure.isShimMissing) updateNodeStatus(context, node, { failedPodRestarts });
  updateNodeStatus(context, node, { message: formatPodRestartMessage(preStartFailure.reason, message) });
  scheduleNode(context, node);
  return true;
}

function handlePodCompletion(context: TransitionContext, node: Node, podState: PodState, report: PodReport): void {
  const { phase, message, outputs, resourcesDuration } = report;
  const wasStopped = podState.stopping;
  // The pod has completed, so `completeNode` must not stop it.
  podState.stopping = true;
  if (resourcesDuration) setResourcesDuration(context, node, resourcesDuration);
  if (wasStopped && node.halt)
    return completeNode(context, node, { ...buildStoppedPodResult(node, node.halt), outputs });
  // A short-lived pod is never reported as Running, but hooks that depend on that phase must still fire.
  if (outputs?.exitCode !== undefined) enterPhase(context, node, 'Running');
  if (report.lost) node.lost = true;
  updateContainerNodes(context, node, report);
  const hasDaemonExited = phase === 'Succeeded' && getTemplate(context.state, node).daemon;
  if (hasDaemonExited) completeCall(context, node, { phase: 'Failed', message: 'the daemon ended by itself', outputs });
  else completeCall(context, node, { phase, message, outputs });
}
