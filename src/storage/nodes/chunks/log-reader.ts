// Reads a status log: the nodes and global outputs of a workflow whose status does not fit in its object.
import pLimit from 'p-limit';
import { ClusterError } from '../../../api/cluster.ts';
import { getErrorMessage } from '../../../api/errors.ts';
import type { Artifact, NodeStatus, Outputs, Parameter, Workflow } from '../../../api/index.ts';
import { setOwnValue } from '../../../api/json/values.ts';
import { WORKFLOWS } from '../../../api/resources.ts';
import { getIdentity } from '../../../api/workflow.ts';
import { UnreadableStatusError } from '../errors.ts';
import { type ChunkCluster, decompressSegment, fetchSegment } from './chunk-objects.ts';
import { getManifestText, type Manifest } from './manifest.ts';
import { computeDigest, parseRecord, type Table } from './records.ts';

const MAX_CONCURRENT_SEGMENTS = 4;

/** The state of a log that a writer needs in order to append only differences. */
export interface LogIndex {
  segments: string[][];
  rowDigests: Record<Table, Map<string, string>>;
  children: Map<string, string[]>;
  stringIds: Set<string>;
}

export function createTables<Value>(): Record<Table, Map<string, Value>> {
  return { nodes: new Map(), parameters: new Map(), artifacts: new Map() };
}

export class StatusLogReader {
  private segments: string[][] = [];
  private readonly rows = createTables<{ value: object; digest: string }>();
  private readonly runSerialized = pLimit(1);
  private readonly children = new Map<string, string[]>();
  private readonly strings = new Map<string, string>();

  /**
   * Applies the segments that are new since the last call. A writer only appends segments, or replaces the last one
   * by a superset, so they can be applied on top of what has been read.
   * @throws ClusterError 409 if `workflow` is outdated, and UnreadableStatusError if its chunks are lost.
   */
  update(cluster: ChunkCluster, workflow: Workflow, manifest: Manifest): Promise<void> {
    return this.runSerialized(() => this.applyNewSegments(cluster, workflow, manifest));
  }

  private async applyNewSegments(cluster: ChunkCluster, workflow: Workflow, manifest: Manifest): Promise<void> {
    const owner = getIdentity(workflow);
    const newSegments = manifest.segments.filter((chunkIds, index) => chunkIds[0] !== this.segments[index]?.[0]);
    try {
      // Newest first, because a running workflow soon replaces its last segment.
      const compressedSegments = await pLimit(MAX_CONCURRENT_SEGMENTS).map(newSegments.toReversed(), (chunkIds) =>
        fetchSegment(cluster, owner, chunkIds),
      );
      for (const bytes of compressedSegments.reverse()) await this.applySegment(bytes);
    } catch (error) {
      if (!(error instanceof UnreadableStatusError)) throw error;
      const latestWorkflow = await cluster.get(WORKFLOWS, owner);
      if (latestWorkflow && getManifestText(latestWorkflow) === getManifestText(workflow)) throw error;
      throw new ClusterError(409, 'Conflict', `workflow "${owner.name}" changed while its status was being read`);
    }
    this.segments = manifest.segments;
  }

  getNodes(): Record<string, NodeStatus> {
    const nodes: Record<string, NodeStatus> = {};
    for (const [id, { value }] of this.rows.nodes) {
      const children = this.children.get(id);
      setOwnValue(nodes, id, (children?.length ? { ...value, children } : value) as NodeStatus);
    }
    return nodes;
  }

  getOutputs(): Outputs | undefined {
    const parameters = Array.from(this.rows.parameters.values(), ({ value }) => value as Parameter);
    const artifacts = Array.from(this.rows.artifacts.values(), ({ value }) => value as Artifact);
    if (parameters.length + artifacts.length === 0) return undefined;
    return { ...(parameters.length > 0 && { parameters }), ...(artifacts.length > 0 && { artifacts }) };
  }

  buildIndex(): LogIndex {
    const rowDigests = createTables<string>();
    for (const table of Object.keys(rowDigests) as Table[])
      for (const [key, { digest }] of this.rows[table]) rowDigests[table].set(key, digest);
    return {
      segments: [...this.segments],
      rowDigests,
      children: new Map(this.children),
      stringIds: new Set(this.strings.keys()),
    };
  }

  private async applySegment(bytes: Buffer): Promise<void> {
    try {
      for (const line of (await decompressSegment(bytes)).split('\n')) this.applyLine(line);
    } catch (error) {
      throw new UnreadableStatusError(`a chunk of the status is corrupt: ${getErrorMessage(error)}`);
    }
  }

  private applyLine(line: string): void {
    const record = parseRecord(line, this.strings);
    if (record[0] === 'string') this.strings.set(record[1], record[2]);
    else if (record[0] === 'children') {
      const [, nodeId, prefixLength, addedIds] = record;
      this.children.set(nodeId, (this.children.get(nodeId) ?? []).slice(0, prefixLength).concat(addedIds));
    } else {
      const [, table, key, value] = record;
      if (value) this.rows[table].set(key, { value, digest: computeDigest(line) });
      else this.rows[table].delete(key);
    }
  }
}
