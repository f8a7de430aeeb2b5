// Version 0.1.0 wrote only a summary of a status that did not fit in the object. If such a workflow must restart, its
// nodes are recovered by running the engine on the events in its Temporal history.
import { setImmediate } from 'node:timers/promises';
import type { Cluster } from '../../api/cluster.ts';
import type { Workflow, WorkflowStatus } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { getIdentity } from '../../api/workflow.ts';
import { buildSnapshot, computeDigest, processEvents, startEngine, type TransitionResult } from '../../engine/index.ts';
import type { HistoryEntry, Segment } from '../../replay/history.ts';
import { StatusTimeline } from '../../replay/status-timeline.ts';
import { appendStatusEdit } from '../../storage/nodes/chunks/chunked-status.ts';
import { UnreadableStatusError } from '../../storage/nodes/errors.ts';
import { mergeSuspendEdits } from '../../storage/nodes/status-view.ts';
import { listPodsOfIncompleteNodes, patchStatus } from './argo-retry.ts';

async function replayStatus(workflow: Workflow, segment: Segment): Promise<WorkflowStatus> {
  const { state, result } = 'start' in segment ? startEngine(segment.start, segment.atMs) : { state: segment.state };
  let hasDiverged = false;
  /** After a digest mismatch, advances every ready node: the engine discards events for nodes that do not exist yet. */
  async function completeTransition({ atMs, decisions }: HistoryEntry, output: TransitionResult): Promise<void> {
    hasDiverged ||= computeDigest(output) !== decisions;
    await setImmediate();
    if (hasDiverged && (output.wakeAtMs ?? Infinity) <= atMs)
      await completeTransition({ atMs }, processEvents(state, [], atMs));
  }
  if (result) await completeTransition(segment, result);
  for (const batch of segment.batches) await completeTransition(batch, processEvents(state, batch.events, batch.atMs));
  const timeline = new StatusTimeline();
  timeline.addUpdate(0, buildSnapshot(state).update);
  return timeline.getWorkflow(workflow, 0).status ?? {};
}

/** Writes a status log for `workflow`. @throws UnreadableStatusError if continuing could repeat a step. */
export async function recoverStatus(cluster: Cluster, workflow: Workflow, segment?: Segment): Promise<void> {
  if (!segment) throw new UnreadableStatusError('Temporal has no history of the workflow');
  const workflowRef = getIdentity(workflow);
  const {
    nodes = {},
    outputs,
    progress,
  } = await replayStatus(workflow, segment).catch((cause) => {
    throw new UnreadableStatusError(`the engine cannot process it: ${cause}`, { cause });
  });
  const editedNodes = mergeSuspendEdits(workflow.status?.nodes ?? {}, (id) => getOwnValue(nodes, id));
  // A result that is not in the history is safe only if its pod still exists.
  const pods = await listPodsOfIncompleteNodes(cluster, workflowRef, nodes);
  const terminatedPods = pods.filter(({ status }) => status?.containerStatuses?.some(({ state }) => state?.terminated));
  const persistedProgress = workflow.status?.progress ?? '0';
  if (Number.parseInt(progress ?? '0', 10) + terminatedPods.length < Number.parseInt(persistedProgress, 10))
    throw new UnreadableStatusError(`its progress ${progress} is behind the workflow's progress ${persistedProgress}`);
  const manifest = { version: 1 as const, uid: workflowRef.uid, segments: [], isViewComplete: false };
  const patch = await appendStatusEdit(cluster, workflow, manifest, { nodes: { ...nodes, ...editedNodes }, outputs });
  await patchStatus(cluster, workflow, patch);
}
