// Reads the nodes that a Workflow object holds in one of Argo's formats: plain, compressed or offloaded.
import { promisify } from 'node:util';
import { brotliDecompress, gunzip, zstdDecompress } from 'node:zlib';
import { getErrorMessage } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import type { Nodes } from '../../api/workflow.ts';
import type { Persistence } from '../database/index.ts';
import type { ChunkCluster } from './chunks/chunk-objects.ts';
import { UnreadableStatusError } from './errors.ts';

const GZIP_MAGIC = '1f8b';
const ZSTD_MAGIC = '28b52ffd';

export interface StatusStores {
  cluster?: ChunkCluster;
  /** Set if node offloading is configured. */
  persistence?: Persistence;
}

async function decompressBytes(bytes: Buffer): Promise<Buffer> {
  const magic = bytes.toString('hex', 0, 4);
  if (magic.startsWith(GZIP_MAGIC)) return promisify(gunzip)(bytes);
  if (magic === ZSTD_MAGIC) return promisify(zstdDecompress)(bytes);
  return promisify(brotliDecompress)(bytes);
}

/** @throws UnreadableStatusError, or the database's error in an outage. */
export async function readObjectNodes({ metadata, status }: Workflow, persistence?: Persistence): Promise<Nodes> {
  if (status?.compressedNodes) {
    try {
      return JSON.parse((await decompressBytes(Buffer.from(status.compressedNodes, 'base64'))).toString());
    } catch (error) {
      throw new UnreadableStatusError(getErrorMessage(error));
    }
  }
  const version = status?.offloadNodeStatusVersion;
  if (!version) return status?.nodes ?? {};
  if (!persistence)
    throw new UnreadableStatusError('the nodes are offloaded to a database, but `persistence` is not configured');
  const json = await persistence.loadOffloadedNodes(metadata.uid ?? '', version);
  if (json === undefined) throw new UnreadableStatusError(`the database has no nodes of version ${version}`);
  return JSON.parse(json);
}
