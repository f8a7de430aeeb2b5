// Reads the outputs that did not fit in a pod's termination message.
import * as z from 'zod/mini';
import type { Cluster } from '../../api/cluster.ts';
import { UserError } from '../../api/errors.ts';
import type { Outputs, Pod, WorkflowTaskResult } from '../../api/index.ts';
import { ANNOTATION, PART_COUNTS_ANNOTATION, POD_UID_ANNOTATION } from '../../api/labels.ts';
import { MAX_VALUE_BYTES } from '../../api/limits/maximums.ts';
import { TASK_RESULTS } from '../../api/resources.ts';
import { formatPartName, OUTPUT_PART_BYTES, type PartCounts, setOutputValue } from '../../pod/output-parts.ts';

/** The controller holds all of a step's outputs in memory before the workflow's budget can be charged. */
const MAX_STEP_OUTPUT_MIB = 256;

const partCountsSchema = z.array(
  z.tuple([
    z.union([z.literal('result'), z.int().check(z.gte(0))]),
    z.int().check(z.gte(1), z.lte(MAX_VALUE_BYTES / OUTPUT_PART_BYTES)),
  ]),
);

/** The step's service account writes the object, so its content is validated. */
function parsePartCounts({ metadata }: WorkflowTaskResult): PartCounts {
  try {
    return partCountsSchema.parse(JSON.parse(metadata.annotations?.[PART_COUNTS_ANNOTATION] ?? '[]'));
  } catch {
    throw new UserError(`WorkflowTaskResult "${metadata.name}" has an invalid ${PART_COUNTS_ANNOTATION} annotation`);
  }
}

/** Returns undefined if the object does not exist, or an earlier pod of the same node wrote it. */
async function findTaskResult(cluster: Cluster, pod: Pod, name: string): Promise<WorkflowTaskResult | undefined> {
  const { namespace, uid } = pod.metadata;
  // Argo's default role can list WorkflowTaskResults, but not get one.
  const [result] = await cluster.list(TASK_RESULTS, { namespace, name });
  return (result?.metadata.annotations?.[POD_UID_ANNOTATION] ?? uid) === uid ? result : undefined;
}

function buildMissingError(name: string): UserError {
  return new UserError(`cannot read the step's outputs: WorkflowTaskResult "${name}" does not exist`);
}

/** @throws UserError if the outputs can never be read, and ClusterError if a later call may succeed. */
export async function fetchTaskResultOutputs(
  cluster: Cluster,
  pod: Pod,
  isRequired: boolean,
): Promise<Outputs | undefined> {
  const nodeId = pod.metadata.annotations?.[ANNOTATION.nodeId] ?? '';
  const result = await findTaskResult(cluster, pod, nodeId);
  if (!result && isRequired) throw buildMissingError(nodeId);
  if (!result) return undefined;
  const outputs = structuredClone(result.outputs ?? {});
  let totalBytes = 0;
  for (const [key, partCount] of parsePartCounts(result)) {
    const partNames = Array.from({ length: partCount }, (_, index) => formatPartName(nodeId, key, index));
    const parts = await Promise.all(
      partNames.map(async (name) => {
        const part = await findTaskResult(cluster, pod, name);
        if (!part?.outputs?.result) throw buildMissingError(name);
        return Buffer.from(part.outputs.result, 'base64');
      }),
    );
    const bytes = Buffer.concat(parts);
    totalBytes += bytes.length;
    if (totalBytes > MAX_STEP_OUTPUT_MIB * 2 ** 20)
      throw new UserError(`the step's outputs exceed ${MAX_STEP_OUTPUT_MIB} MiB in total: pass them as artifacts`);
    setOutputValue(outputs, key, bytes.toString());
  }
  return outputs;
}
