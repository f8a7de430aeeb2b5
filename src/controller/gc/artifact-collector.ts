// Artifact GC. Its only state is in the workflow and the GC pods, so it can restart or run concurrently at any point.

import { hasStatusCode, isAlreadyExists, type Watch } from '../../api/cluster.ts';
import type { Pod, Workflow } from '../../api/index.ts';
import { FINALIZER, LABEL } from '../../api/labels.ts';
import { PODS, WORKFLOWS } from '../../api/resources.ts';
import { getIdentity, getWorkflowByUid } from '../../api/workflow.ts';
import { ARTIFACT_GC_COMPONENT, buildArtifactGCPod } from '../../pod/build/artifact-gc-pod.ts';
import type { Persistence } from '../../storage/database/index.ts';
import { appendStatusEdit, expandChunkedStatus, type StatusPatch } from '../../storage/nodes/chunks/chunked-status.ts';
import { findManifest } from '../../storage/nodes/chunks/manifest.ts';
import { UnreadableStatusError } from '../../storage/nodes/errors.ts';
import { readNodes } from '../../storage/nodes/node-storage.ts';
import { classifyLaunchFailure } from '../shared/launch-failure.ts';
import type { ControllerServices } from '../shared/services.ts';
import { WorkflowQueue } from '../shared/workflow-queue.ts';
import {
  type Batch,
  findDueStrategy,
  getArtifactGCSpec,
  isArtifactDue,
  listCollectableArtifacts,
  planBatches,
} from './artifact-plan.ts';
import { type BatchResult, buildGCStatusPatch, buildNodesPatch, getBatchResult } from './artifact-results.ts';

const MAX_CONCURRENT_WORKFLOWS = 4;

export interface CollectorOptions extends ControllerServices {
  executorImage: string;
  persistence?: Persistence;
}

/** Returns `workflow` unexpanded if its status chunks are lost, so that they do not block its deletion. */
async function expandStatus(options: CollectorOptions, workflow: Workflow): Promise<Workflow> {
  try {
    return await expandChunkedStatus(workflow, options);
  } catch (error) {
    if (!(error instanceof UnreadableStatusError)) throw error;
    const details = { ...getIdentity(workflow), cause: error.message };
    options.log.warn(details, 'cannot read the status chunks; collecting only the artifacts in status.nodes');
    return workflow;
  }
}

/** Creates the pod of `batch` if it is missing. Returns undefined until that pod has completed. */
async function reconcileBatch(
  options: CollectorOptions,
  workflow: Workflow,
  batch: Batch,
): Promise<BatchResult | undefined> {
  const { cluster, getConfig, executorImage } = options;
  const owner = getIdentity(workflow);
  const pod = await cluster.get(PODS, { namespace: owner.namespace, name: batch.request.podName });
  if (pod) return getBatchResult(batch, pod);
  // Another replica may have recorded and deleted this pod, in which case the `resourceVersion` has changed.
  const latestWorkflow = await getWorkflowByUid(cluster, owner);
  if (latestWorkflow?.metadata.resourceVersion !== workflow.metadata.resourceVersion) return undefined;
  try {
    await cluster.create(PODS, buildArtifactGCPod({ owner, config: getConfig(), executorImage }, batch.request));
  } catch (error) {
    if (isAlreadyExists(error)) return undefined;
    const { kind, message } = classifyLaunchFailure(error);
    if (kind === 'waiting') throw error;
    return { batch, deleted: [], failure: `failed to create pod: ${message}` };
  }
  return undefined;
}

async function collectArtifacts(options: CollectorOptions, workflow: Workflow): Promise<void> {
  const { cluster, getConfig, persistence } = options;
  const strategy = findDueStrategy(workflow);
  if (!strategy) return;
  const fullWorkflow = await expandStatus(options, workflow);
  const nodes = await readNodes(fullWorkflow, { persistence });
  const spec = getArtifactGCSpec(workflow, getConfig().workflowDefaults?.spec);
  // A processed strategy is not repeated after a failure, but `forceFinalizerRemoval` may have been set since.
  const isProcessed = workflow.status?.artifactGCStatus?.strategiesProcessed?.[strategy];
  const batches = isProcessed ? [] : planBatches(workflow, spec, nodes, strategy);
  const results: (BatchResult | undefined)[] = [];
  for (const batch of batches) results.push(await reconcileBatch(options, workflow, batch));
  if (!results.every((result) => result !== undefined)) return;

  const deletedItems = results.flatMap((result) => result.deleted);
  for (const { artifact } of deletedItems) artifact.deleted = true;
  const isForced = spec.artifactGC?.forceFinalizerRemoval;
  const isFinished = listCollectableArtifacts(nodes, spec).every((item) => isForced && isArtifactDue(item, strategy));
  if (!isFinished && isProcessed) return;

  const { namespace, name } = getIdentity(workflow);
  const finalizers = workflow.metadata.finalizers?.filter((entry) => !isFinished || entry !== FINALIZER.artifactGC);
  const manifest = fullWorkflow !== workflow && deletedItems.length > 0 && findManifest(workflow);
  try {
    const patch: StatusPatch = manifest
      ? await appendStatusEdit(cluster, workflow, manifest, { nodes, outputs: fullWorkflow.status?.outputs })
      : { status: await buildNodesPatch(workflow, nodes, deletedItems, persistence) };
    const metadata = { ...patch.metadata, resourceVersion: workflow.metadata.resourceVersion, finalizers };
    const status = { ...patch.status, ...buildGCStatusPatch(workflow, strategy, results) };
    await cluster.patch(WORKFLOWS, { namespace, name }, { metadata, status });
  } catch (error) {
    // The conflicting update requeues the workflow.
    if (hasStatusCode(error, 404, 409)) return;
    throw error;
  }
  // A failed pod is retained for its log.
  for (const { batch, failure } of results) {
    if (!failure) await cluster.delete(PODS, { namespace, name: batch.request.podName });
  }
}

export class ArtifactCollector extends WorkflowQueue {
  private readonly podWatch: Watch;

  constructor(options: CollectorOptions) {
    super(options, {
      task: 'artifactGC',
      concurrency: MAX_CONCURRENT_WORKFLOWS,
      findDueMs: (workflow) => (findDueStrategy(workflow) ? 0 : undefined),
      processWorkflow: (workflow) => collectArtifacts(options, workflow),
    });
    // The owner is unknown if the watch missed the pod's deletion, so all workflows are requeued.
    const onChange = (pod?: Pod): void =>
      this.requeue(pod && (pod.metadata.ownerReferences ?? []).map(({ uid }) => uid));
    const query = { namespace: options.watchedNamespace, labelSelector: `${LABEL.component}=${ARTIFACT_GC_COMPONENT}` };
    this.podWatch = options.cluster.watch(PODS, query, { onChange, onRemove: (_key, lastPod) => onChange(lastPod) });
  }

  override stop(): Promise<void> {
    this.podWatch.stop();
    return super.stop();
  }
}
