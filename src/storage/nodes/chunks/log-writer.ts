// Appends to a status log. A write stores what changed, together with the unsealed last segment, which it replaces.
import { setImmediate } from 'node:timers/promises';
import type { NodeStatus, Outputs } from '../../../api/index.ts';
import { type ChunkCluster, type ChunkOwner, createSegment } from './chunk-objects.ts';
import { createTables, type LogIndex } from './log-reader.ts';
import { computeDigest, formatRecord, type Table } from './records.ts';

/** A segment of either size is sealed: it is never rewritten. */
const SEALED_COMPRESSED_BYTES = 128 * 1024;
const SEALED_LENGTH = 4_000_000;
const MAX_BLOCKING_MS = 20;

/** After a failure, repeat the same calls: a record that is already staged or stored is skipped. */
export class StatusLogWriter {
  private readonly cluster: ChunkCluster;
  private readonly owner: ChunkOwner;
  private readonly index: LogIndex;
  private readonly createdChunkIds?: Set<string>;
  /** The lines of the last segment, keyed so that a newer row replaces an older one. */
  private readonly tailLines = new Map<string, string>();
  private tailStringLines: string[] = [];
  private tailLength = 0;
  private tailChunkIds?: string[];
  private isTailStored = true;

  constructor(cluster: ChunkCluster, owner: ChunkOwner, index?: LogIndex, createdChunkIds?: Set<string>) {
    this.cluster = cluster;
    this.owner = owner;
    this.index = index ?? { segments: [], rowDigests: createTables(), children: new Map(), stringIds: new Set() };
    this.createdChunkIds = createdChunkIds;
  }

  async putNodes(nodes: Iterable<NodeStatus>): Promise<void> {
    let yieldAtMs = performance.now() + MAX_BLOCKING_MS;
    for (const { children = [], ...node } of nodes) {
      this.stageRow('nodes', node.id, node);
      this.stageChildren(node.id, children);
      if (this.tailLength >= SEALED_LENGTH) await this.commit();
      if (performance.now() < yieldAtMs) continue;
      await setImmediate();
      yieldAtMs = performance.now() + MAX_BLOCKING_MS;
    }
  }

  deleteNodesExcept(nodes: Record<string, NodeStatus>): void {
    for (const id of this.index.rowDigests.nodes.keys()) {
      if (Object.hasOwn(nodes, id)) continue;
      this.stageRow('nodes', id, null);
      this.stageChildren(id, []);
    }
  }

  async putOutputs(outputs: Outputs | null | undefined): Promise<void> {
    for (const table of ['parameters', 'artifacts'] as const) {
      const items = new Map((outputs?.[table] ?? []).map((item) => [item.name, item]));
      for (const name of new Set([...items.keys(), ...this.index.rowDigests[table].keys()])) {
        this.stageRow(table, name, items.get(name) ?? null);
        if (this.tailLength >= SEALED_LENGTH) await this.commit();
      }
    }
  }

  /** Stores the staged records, and returns the segments for the manifest. */
  async commit(): Promise<string[][]> {
    if (!this.isTailStored) {
      const text = [...this.tailStringLines, ...this.tailLines.values()].join('\n');
      const { chunkIds, compressedBytes } = await createSegment(this.cluster, this.owner, text, this.createdChunkIds);
      this.isTailStored = true;
      this.tailChunkIds = chunkIds;
      if (compressedBytes >= SEALED_COMPRESSED_BYTES || this.tailLength >= SEALED_LENGTH) this.sealTail(chunkIds);
    }
    return [...this.index.segments, ...(this.tailChunkIds ? [this.tailChunkIds] : [])];
  }

  private sealTail(chunkIds: string[]): void {
    this.index.segments.push(chunkIds);
    this.tailChunkIds = undefined;
    this.tailLines.clear();
    this.tailStringLines = [];
    this.tailLength = 0;
  }

  private stageRow(table: Table, key: string, value: object | null): void {
    const line = formatRecord(['row', table, key, value], (stringId, stringLine) => {
      if (this.index.stringIds.has(stringId)) return;
      this.index.stringIds.add(stringId);
      this.tailStringLines.push(stringLine);
      this.tailLength += stringLine.length;
    });
    const digests = this.index.rowDigests[table];
    const digest = value ? computeDigest(line) : undefined;
    if (digests.get(key) === digest) return;
    if (digest) digests.set(key, digest);
    else digests.delete(key);
    this.stageLine(`${table} ${key}`, line);
  }

  private stageChildren(nodeId: string, children: string[]): void {
    const oldChildren = this.index.children.get(nodeId) ?? [];
    let prefixLength = 0;
    while (prefixLength < oldChildren.length && oldChildren[prefixLength] === children[prefixLength]) prefixLength++;
    if (prefixLength === oldChildren.length && prefixLength === children.length) return;
    this.index.children.set(nodeId, children);
    const line = JSON.stringify(['children', nodeId, prefixLength, children.slice(prefixLength)]);
    this.stageLine(`children ${this.tailLines.size}`, line);
  }

  private stageLine(lineKey: string, line: string): void {
    this.tailLength += line.length - (this.tailLines.get(lineKey)?.length ?? 0);
    this.tailLines.set(lineKey, line);
    this.isTailStored = false;
  }
}
