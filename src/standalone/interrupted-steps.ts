// A step that was running when the run's process exited becomes an `Error`, and its `retryStrategy` applies.
// Without one it is rerun as by `tiphys retry`: immediately if possible, and otherwise after the workflow completes.
import type { Cluster } from '../api/cluster.ts';
import type { NodeStatus, Pod, Workflow } from '../api/index.ts';
import { ANNOTATION } from '../api/labels.ts';
import { WORKFLOWS } from '../api/resources.ts';
import { isFailurePhase } from '../api/status/node-phase.ts';
import type { WorkflowHandle } from '../client/target.ts';
import { failInterruptedPod, isPodActive, listInterruptedPods } from '../local/kubelet/interrupted-pods.ts';
import { parsePodLayout } from '../pod/layout.ts';
import { buildRerunAnnotation } from '../rerun/annotations.ts';
import { NodeTree } from '../rerun/node-tree.ts';
import { findRetryableFailures } from '../rerun/plan.ts';

const ATTEMPT_SUFFIX = /\(\d+\)(~\d+)?$/;

function getNodeName({ metadata }: Pod): string {
  return metadata.annotations?.[ANNOTATION.nodeName] ?? '';
}

/** Call before the controller starts. Returns the names of the interrupted nodes that have no `retryStrategy`. */
export async function recoverInterruptedSteps(cluster: Cluster, { key }: WorkflowHandle): Promise<string[]> {
  const interruptedPods = await listInterruptedPods(cluster);
  if (interruptedPods.length === 0) return [];
  const workflow = await cluster.get(WORKFLOWS, key);
  const podsToRetry = workflow?.spec?.shutdown
    ? []
    : interruptedPods.filter((pod) => isPodActive(pod) && !ATTEMPT_SUFFIX.test(getNodeName(pod)));
  // A daemon can only restart with its enclosing template, and the other steps may depend on it.
  if (workflow && !podsToRetry.some((pod) => parsePodLayout(pod).daemon)) {
    // Store the requests first, so that the engine applies them before it processes the errors.
    const requests = podsToRetry.map((pod) => {
      const id = `attach-${pod.metadata.uid}`;
      return buildRerunAnnotation(workflow, { id, action: 'retry', nodes: [getNodeName(pod)], note: 'interrupted' });
    });
    await cluster.patch(WORKFLOWS, key, { metadata: { annotations: Object.assign({}, ...requests) } });
  }
  await Promise.all(interruptedPods.map((pod) => failInterruptedPod(cluster, pod)));
  return podsToRetry.map(getNodeName);
}

/** Retries a completed workflow that failed only because `nodeNames` were interrupted. Returns true if it did. */
export async function retryIfOnlyInterrupted(
  handle: WorkflowHandle,
  workflow: Workflow,
  nodeNames: string[],
): Promise<boolean> {
  if (nodeNames.length === 0 || !isFailurePhase(workflow.status?.phase) || workflow.spec?.shutdown) return false;
  const tree = new NodeTree(Object.values(workflow.status?.nodes ?? {}), handle.key.name);
  const interruptedNodes = tree.nodes.filter(({ name, phase }) => nodeNames.includes(name) && isFailurePhase(phase));
  // A lost daemon fails a later StepGroup of its template, even if no step in that group failed.
  const daemonBoundaryIds = new Set(interruptedNodes.flatMap(({ podIP, boundaryID }) => (podIP && boundaryID) || []));
  const isCausedByInterruption = (node: NodeStatus): boolean =>
    interruptedNodes.includes(node) || (node.type === 'StepGroup' && daemonBoundaryIds.has(node.boundaryID ?? ''));
  if (interruptedNodes.length === 0 || !findRetryableFailures(tree).every(isCausedByInterruption)) return false;
  const { planRetry } = await import('../client/rerun/retry.ts');
  return (await planRetry(handle)).apply();
}
