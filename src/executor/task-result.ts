// Reports data that does not fit in a termination message. Requires only Argo's RBAC verbs: create and patch.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, hasStatusCode, isAlreadyExists } from '../api/cluster.ts';
import { isRetryableError } from '../api/errors.ts';
import type { ObjectMeta, Outputs, WorkflowTaskResult } from '../api/index.ts';
import { LABEL, PART_COUNTS_ANNOTATION, POD_UID_ANNOTATION } from '../api/labels.ts';
import { TASK_RESULTS } from '../api/resources.ts';
import { type ReportAddress, TASK_RESULT_FILE_VARIABLE } from '../pod/executor-contract.ts';
import type { PartCounts } from '../pod/output-parts.ts';

const RETRY_DELAYS_MS = [250, 500, 1000, 2000, 4000, 8000, 15_000, 30_000, 30_000, 30_000];

type TaskResultContent = Pick<WorkflowTaskResult, 'outputs' | 'progress'>;

let sharedCluster: Promise<Cluster> | undefined;

export function getPodCluster(): Promise<Cluster> {
  sharedCluster ??= connectToCluster();
  return sharedCluster;
}

async function connectToCluster(): Promise<Cluster> {
  const [{ ApiClient }, { KubeCluster }, { loadInClusterEndpoint }] = await Promise.all([
    import('../kube/api-client.ts'),
    import('../kube/kube-cluster.ts'),
    import('../kube/service-account.ts'),
  ]);
  return new KubeCluster(new ApiClient(await loadInClusterEndpoint()));
}

async function upsertTaskResult(cluster: Cluster, result: WorkflowTaskResult): Promise<void> {
  try {
    await cluster.create(TASK_RESULTS, result);
  } catch (error) {
    if (!isAlreadyExists(error)) throw error;
    const { namespace = '', name = '', labels } = result.metadata;
    // A previous execution of the node may have written outputs that this one lacks.
    const outputs = result.outputs && { result: null, parameters: null, artifacts: null, ...result.outputs };
    const metadata = { ...result.metadata, labels: { [LABEL.reportOutputsCompleted]: null, ...labels } };
    await cluster.patch(TASK_RESULTS, { namespace, name }, { ...result, metadata, outputs });
  }
}

/** Another writer can create or delete the object between the two requests of `upsertTaskResult`. */
function isRetryableWriteError(error: unknown): boolean {
  return isRetryableError(error) || hasStatusCode(error, 404, 409);
}

/** The pod owns the object, so the object is garbage-collected with the pod. */
async function writeTaskResult(metadata: ObjectMeta, content: TaskResultContent, delaysMs: number[]): Promise<void> {
  const { ARGO_POD_NAME: name = '', ARGO_POD_UID: uid = '', [TASK_RESULT_FILE_VARIABLE]: file } = process.env;
  const result: WorkflowTaskResult = {
    apiVersion: TASK_RESULTS.apiVersion,
    kind: TASK_RESULTS.kind,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...(content.outputs && { [LABEL.reportOutputsCompleted]: 'true' }) },
      annotations: { ...metadata.annotations, [POD_UID_ANNOTATION]: uid },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid }],
    },
    ...content,
  };
  if (file) return appendFileSync(file, `${JSON.stringify(result)}\n`);
  const cluster = await getPodCluster();
  for (const delayMs of delaysMs) {
    try {
      return await upsertTaskResult(cluster, result);
    } catch (error) {
      if (!isRetryableWriteError(error)) throw error;
      await sleep(delayMs);
    }
  }
  await upsertTaskResult(cluster, result);
}

/** Not retried, since the next change of `progress` is written again. */
export function writeProgress({ namespace, nodeId, labels }: ReportAddress, progress: string): Promise<void> {
  return writeTaskResult({ namespace, name: nodeId, labels }, { progress }, []);
}

export function writeOutputs(address: ReportAddress, outputs: Outputs, partCounts: PartCounts): Promise<void> {
  const { namespace, nodeId, labels } = address;
  const annotations = { [PART_COUNTS_ANNOTATION]: JSON.stringify(partCounts) };
  return writeTaskResult({ namespace, name: nodeId, labels, annotations }, { outputs }, RETRY_DELAYS_MS);
}

/** A part has no workflow label, so that label selectors for node results do not match it. */
export function writeOutputPart(namespace: string, name: string, base64: string): Promise<void> {
  return writeTaskResult({ namespace, name }, { outputs: { result: base64 } }, RETRY_DELAYS_MS);
}
