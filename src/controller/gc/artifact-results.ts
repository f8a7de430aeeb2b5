// Reads the results of artifact GC pods and builds the status patches that record them.
import type { Pod, Workflow } from '../../api/index.ts';
import { getIdentity, type Nodes } from '../../api/workflow.ts';
import { findTermination, hasFinalPhase } from '../../pod/containers.ts';
import { MAIN_CONTAINER } from '../../pod/executor-contract.ts';
import { findExecutorFailure, parseTaskOutcome } from '../../pod/status/container-results.ts';
import { type GCStrategy, ON_COMPLETION } from '../../spec/artifact-gc.ts';
import type { Persistence } from '../../storage/database/index.ts';
import { compressNodes } from '../../storage/nodes/node-storage.ts';
import type { Batch, CollectableArtifact } from './artifact-plan.ts';

const ERROR_CONDITION = 'ArtifactGCError';

export interface BatchResult {
  batch: Batch;
  deleted: CollectableArtifact[];
  failure?: string;
}

/** Returns undefined until `pod` has completed. */
export function getBatchResult(batch: Batch, pod: Pod): BatchResult | undefined {
  const termination = findTermination(pod, MAIN_CONTAINER);
  if (termination?.exitCode === 0) return { batch, deleted: batch.items };
  if (!termination && !hasFinalPhase(pod)) return undefined;
  const cause =
    findExecutorFailure(pod, MAIN_CONTAINER)?.message ?? pod.status?.message ?? 'the container did not start';
  const deletedFlags = parseTaskOutcome(pod, MAIN_CONTAINER)?.deleted ?? '';
  const deletedItems = batch.items.filter((_, index) => deletedFlags[index] === '1');
  return { batch, deleted: deletedItems, failure: `pod ${pod.metadata.name}: ${cause}` };
}

/** Stores `nodes`, in which `deletedItems` are marked, in the storage mode that `workflow` uses. */
export async function buildNodesPatch(
  workflow: Workflow,
  nodes: Nodes,
  deletedItems: CollectableArtifact[],
  persistence: Persistence | undefined,
): Promise<object> {
  const { compressedNodes, offloadNodeStatusVersion } = workflow.status ?? {};
  if (deletedItems.length === 0) return {};
  if (compressedNodes) return { compressedNodes: await compressNodes(JSON.stringify(nodes)) };
  if (offloadNodeStatusVersion) {
    return { offloadNodeStatusVersion: await persistence?.offloadNodes(getIdentity(workflow), JSON.stringify(nodes)) };
  }
  const changes = deletedItems.map(({ nodeId }) => [
    nodeId,
    { outputs: { artifacts: nodes[nodeId]?.outputs?.artifacts } },
  ]);
  return { nodes: Object.fromEntries(changes) };
}

/** Marks `strategy` as processed, and adds an error condition if one of `results` failed. */
export function buildGCStatusPatch({ status }: Workflow, strategy: GCStrategy, results: BatchResult[]): object {
  const artifactGCStatus = {
    strategiesProcessed: { [ON_COMPLETION]: true, [strategy]: true },
    podsRecouped: Object.fromEntries(results.map(({ batch }) => [batch.request.podName, true])),
  };
  const failure = results.find((result) => result.failure)?.failure;
  if (failure === undefined) return { artifactGCStatus };
  const message = `Artifact Garbage Collection failed for strategy ${strategy}, ${failure}`;
  const otherConditions = (status?.conditions ?? []).filter(({ type }) => type !== ERROR_CONDITION);
  return { artifactGCStatus, conditions: [...otherConditions, { type: ERROR_CONDITION, status: 'True', message }] };
}
