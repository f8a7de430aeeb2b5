// Stores a compressed segment of a status log in WorkflowTaskResult objects, which are deleted with the Workflow.
//
// Argo's CRDs define that kind, and Argo's view and edit roles grant the same access to it as to Workflows.
import { hash, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { zstdCompress, zstdDecompress } from 'node:zlib';
import pLimit from 'p-limit';
import { type Cluster, isAlreadyExists, type ObjectKey } from '../../../api/cluster.ts';
import { CHUNK_OWNER_LABEL, DETACHED_LABEL, LABEL } from '../../../api/labels.ts';
import { buildOwnerReference, TASK_RESULTS, WORKFLOWS } from '../../../api/resources.ts';
import type { WorkflowRef } from '../../../api/workflow.ts';
import { UnreadableStatusError } from '../errors.ts';

/** Under 1 MiB as base64. */
const MAX_CHUNK_BYTES = 700_000;
const MAX_DECOMPRESSED_BYTES = 256 * 1024 * 1024;
const MAX_CONCURRENT_REQUESTS = 4;
const DIGEST_LENGTH = 24;

export type ChunkCluster = Pick<Cluster, 'get' | 'create' | 'delete'>;

export interface ChunkOwner extends WorkflowRef {
  /** The chunks have no owner reference, and the controller deletes them after the Workflow is deleted. */
  isDetached?: boolean;
}

function getChunkKey({ namespace }: WorkflowRef, chunkId: string): ObjectKey {
  return { namespace, name: `tiphys-status-${chunkId}` };
}

function computeDigest(base64: string): string {
  return hash('sha256', base64).slice(0, DIGEST_LENGTH);
}

/**
 * A chunk ID is a digest and a nonce. The digest detects modification, since steps may patch task results. The nonce
 * keeps writers from sharing a chunk, so deleting a replaced chunk cannot race with another writer's use of it.
 */
export async function createSegment(
  cluster: ChunkCluster,
  owner: ChunkOwner,
  text: string,
  createdChunkIds?: Set<string>,
): Promise<{ chunkIds: string[]; compressedBytes: number }> {
  const bytes = await promisify(zstdCompress)(text);
  const indexes = Array(Math.ceil(bytes.length / MAX_CHUNK_BYTES)).keys();
  const ownerReference = { ...buildOwnerReference(WORKFLOWS, owner), blockOwnerDeletion: false };
  const chunkIds = await pLimit(MAX_CONCURRENT_REQUESTS).map(indexes, async (index) => {
    const message = bytes.toString('base64', index * MAX_CHUNK_BYTES, (index + 1) * MAX_CHUNK_BYTES);
    const chunkId = computeDigest(message) + randomBytes(4).toString('hex');
    const metadata = {
      ...getChunkKey(owner, chunkId),
      // The second label excludes the chunk from the watch for progress reports.
      labels: {
        [CHUNK_OWNER_LABEL]: owner.uid,
        [LABEL.reportOutputsCompleted]: 'true',
        ...(owner.isDetached && { [DETACHED_LABEL]: owner.name }),
      },
      ownerReferences: owner.isDetached ? undefined : [ownerReference],
    };
    createdChunkIds?.add(chunkId);
    await cluster.create(TASK_RESULTS, { metadata, message }).catch((error: unknown) => {
      if (!isAlreadyExists(error)) throw error;
    });
    return chunkId;
  });
  return { chunkIds, compressedBytes: bytes.length };
}

/** Returns the compressed segment. @throws UnreadableStatusError if a chunk is missing or modified. */
export async function fetchSegment(cluster: ChunkCluster, owner: WorkflowRef, chunkIds: string[]): Promise<Buffer> {
  const chunks = await pLimit(MAX_CONCURRENT_REQUESTS).map(chunkIds, async (chunkId) => {
    const key = getChunkKey(owner, chunkId);
    const message = (await cluster.get(TASK_RESULTS, key))?.message;
    if (message !== undefined && chunkId.startsWith(computeDigest(message))) return Buffer.from(message, 'base64');
    const cause = message === undefined ? 'deleted' : 'modified';
    throw new UnreadableStatusError(`the WorkflowTaskResult ${key.name}, a chunk of the status, has been ${cause}`);
  });
  return Buffer.concat(chunks);
}

export async function decompressSegment(bytes: Buffer): Promise<string> {
  return (await promisify(zstdDecompress)(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES })).toString();
}

export function deleteChunk(cluster: ChunkCluster, owner: WorkflowRef, chunkId: string): Promise<void> {
  return cluster.delete(TASK_RESULTS, getChunkKey(owner, chunkId));
}
