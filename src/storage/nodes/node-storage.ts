// A workflow's nodes are stored in its status (plain or compressed), in a database, or in chunks.
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Workflow } from '../../api/index.ts';
import type { Nodes } from '../../api/workflow.ts';
import { expandChunkedStatus } from './chunks/chunked-status.ts';
import { readObjectNodes, type StatusStores } from './object-nodes.ts';

/** Argo's formats hold all nodes in one JSON text, and MySQL's default packet limit is 64 MiB. */
export const MAX_PACKED_LENGTH = 60_000_000;

/** Returns the nodes of `workflow` by ID. Without `cluster`, a chunked status yields only the nodes in its view. */
export async function readNodes(workflow: Workflow, { cluster, persistence }: StatusStores = {}): Promise<Nodes> {
  const expandedWorkflow = cluster ? await expandChunkedStatus(workflow, { cluster, persistence }) : workflow;
  return readObjectNodes(expandedWorkflow, persistence);
}

export async function compressNodes(json: string): Promise<string> {
  return (await promisify(gzip)(json, { level: 3 })).toString('base64');
}
