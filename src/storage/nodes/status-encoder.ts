// Selects the storage mode for a workflow's nodes and global outputs by their size, and encodes each write.
import type { Logger } from 'pino';
import { getErrorMessage } from '../../api/errors.ts';
import type { Condition, NodeStatus, Outputs, Workflow } from '../../api/index.ts';
import { createMergePatch } from '../../api/json/merge-patch.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { FINALIZER, MANIFEST_ANNOTATION, SUMMARY_ANNOTATION } from '../../api/labels.ts';
import { isPartialStatus, type Nodes, type WorkflowRef } from '../../api/workflow.ts';
import { type ChunkCluster, type ChunkOwner, deleteChunk } from './chunks/chunk-objects.ts';
import { expandChunkedStatus } from './chunks/chunked-status.ts';
import { StatusLogReader } from './chunks/log-reader.ts';
import { StatusLogWriter } from './chunks/log-writer.ts';
import { findManifest, getManifestText, type Manifest, needsDetachedChunks } from './chunks/manifest.ts';
import { UnreadableStatusError } from './errors.ts';
import { compressNodes, MAX_PACKED_LENGTH } from './node-storage.ts';
import { readObjectNodes, type StatusStores } from './object-nodes.ts';
import { buildStatusView, buildViewCondition, indexNodesById, mergeSuspendEdits } from './status-view.ts';

type StatusEncoderOptions = StatusStores & { cluster: ChunkCluster; log: Logger };

/** The session's nodes. The persisted ones do not change during a `decode` or an `encode`. */
interface ReadonlyNodeTable {
  readonly size: number;
  readonly bytes: number;
  getDesiredNode(id: string): NodeStatus | undefined;
  getPersistedNode(id: string): NodeStatus | undefined;
  iterateNodes(changes: NodeStatus[]): Iterable<NodeStatus>;
}

export interface DecodedNodes {
  nodes: Nodes;
  isChunked?: boolean;
  /** `nodes` has only those that a client can edit. */
  isSubset?: boolean;
  /** The object has a summary but no readable log, until the next write creates one from the engine's nodes. */
  isLogMissing?: boolean;
}

export interface StatusChange {
  changes: NodeStatus[];
  outputs: Outputs | null | undefined;
  /** The finalizers that the same write adds. */
  finalizers?: string[];
  availableBytes: number;
}

/** `packed` is compressed or offloaded. In `chunked` mode, `view` is what `status.nodes` holds. */
type NodeStorage = { mode: 'plain' | 'packed' } | { mode: 'chunked'; view: Nodes; manifestText?: string };

export interface EncodedStatus {
  storage: NodeStorage;
  /** For the fields of the status that hold nodes. */
  nodesPatch: object;
  outputs: Outputs | null | undefined;
  annotations: Record<string, string | null>;
  condition?: Condition;
}

const NOT_PACKED = { compressedNodes: null, offloadNodeStatusVersion: null };
const NOT_CHUNKED = { [SUMMARY_ANNOTATION]: null, [MANIFEST_ANNOTATION]: null };

export class StatusEncoder {
  private storage: NodeStorage = { mode: 'plain' };
  /** Has every node that `table` has committed. */
  private logWriter?: StatusLogWriter;
  private loggedOutputs?: Outputs | null;
  private readonly createdChunkIds = new Set<string>();
  private readonly owner: ChunkOwner;
  private readonly table: ReadonlyNodeTable;
  private readonly options: StatusEncoderOptions;

  constructor(owner: WorkflowRef, table: ReadonlyNodeTable, options: StatusEncoderOptions) {
    this.owner = { ...owner };
    this.table = table;
    this.options = options;
  }

  /** Reads the nodes of `workflow`, and makes it the base of the next `encode`. */
  async decode(workflow: Workflow): Promise<DecodedNodes> {
    if (needsDetachedChunks(workflow)) this.owner.isDetached = true;
    const objectNodes = await readObjectNodes(workflow, this.options.persistence);
    const { compressedNodes, offloadNodeStatusVersion, nodes: view = {} } = workflow.status ?? {};
    if (!isPartialStatus(workflow)) {
      this.storage = { mode: compressedNodes || offloadNodeStatusVersion ? 'packed' : 'plain' };
      this.logWriter = undefined;
      return { nodes: objectNodes };
    }
    const manifestText = getManifestText(workflow);
    const isLogCurrent = this.storage.mode === 'chunked' && this.storage.manifestText === manifestText;
    const nodes = isLogCurrent ? undefined : await this.loadLog(workflow);
    this.storage = { mode: 'chunked', view, manifestText: isLogCurrent || nodes ? manifestText : undefined };
    if (nodes) return { nodes, isChunked: true };
    const { table } = this;
    const edits = mergeSuspendEdits(objectNodes, (id) => table.getPersistedNode(id) ?? table.getDesiredNode(id));
    return { nodes: edits, isChunked: true, isSubset: true, isLogMissing: this.storage.manifestText === undefined };
  }

  /** Uses the first mode that fits in `availableBytes`. A status never returns to an earlier mode. */
  async encode(change: StatusChange): Promise<EncodedStatus> {
    const { changes, outputs, availableBytes, finalizers } = change;
    if (finalizers?.includes(FINALIZER.artifactGC)) this.owner.isDetached = true;
    if (this.storage.mode === 'chunked') return this.encodeInChunks(change);
    const encodedStatus = await this.encodeInObject(changes, availableBytes - estimateJsonLength(outputs));
    return encodedStatus ? { ...encodedStatus, outputs, annotations: NOT_CHUNKED } : this.encodeInChunks(change);
  }

  /** Call once the write has succeeded. No earlier write can succeed after that, so unlisted chunks are garbage. */
  commit({ storage }: EncodedStatus): void {
    const { cluster, log } = this.options;
    this.storage = storage;
    const manifestText = storage.mode === 'chunked' ? storage.manifestText : undefined;
    if (!manifestText) this.logWriter = undefined;
    for (const chunkId of this.createdChunkIds) {
      if (manifestText?.includes(chunkId)) continue;
      this.createdChunkIds.delete(chunkId);
      deleteChunk(cluster, this.owner, chunkId).catch((error) =>
        log.warn({ ...this.owner, cause: getErrorMessage(error) }, 'cannot delete a replaced status chunk'),
      );
    }
  }

  /** Returns undefined if there is no readable log and `table` has the engine's nodes to create one from. */
  private async loadLog(workflow: Workflow): Promise<Nodes | undefined> {
    this.logWriter = undefined;
    const reader = new StatusLogReader();
    try {
      if (!findManifest(workflow)) throw new UnreadableStatusError('the status is only a summary');
      const { status } = await expandChunkedStatus(workflow, this.options, reader);
      this.logWriter = this.createLogWriter(reader);
      return status?.nodes;
    } catch (error) {
      if (error instanceof UnreadableStatusError && this.table.size > 0) return undefined;
      throw error;
    }
  }

  private createLogWriter(reader?: StatusLogReader): StatusLogWriter {
    this.loggedOutputs = undefined;
    return new StatusLogWriter(this.options.cluster, this.owner, reader?.buildIndex(), this.createdChunkIds);
  }

  private async encodeInObject(
    changes: NodeStatus[],
    availableBytes: number,
  ): Promise<Pick<EncodedStatus, 'storage' | 'nodesPatch'> | undefined> {
    const { table, storage } = this;
    if (table.bytes === 0) return { storage, nodesPatch: {} };
    if (storage.mode === 'plain' && table.bytes <= availableBytes) {
      const patches = changes.flatMap((node) => {
        const patch = createMergePatch(table.getPersistedNode(node.id) ?? {}, node);
        return patch ? [[node.id, patch]] : [];
      });
      return { storage, nodesPatch: patches.length > 0 ? { nodes: Object.fromEntries(patches) } : {} };
    }
    if (availableBytes < 0 || table.bytes > MAX_PACKED_LENGTH) return undefined;
    if (storage.mode === 'packed' && changes.length === 0) return { storage, nodesPatch: {} };
    const json = JSON.stringify(indexNodesById(table.iterateNodes(changes)));
    const compressedNodes = await compressNodes(json);
    const { persistence } = this.options;
    const packedFields =
      compressedNodes.length <= availableBytes
        ? { compressedNodes }
        : persistence && { offloadNodeStatusVersion: await persistence.offloadNodes(this.owner, json) };
    return packedFields && { storage: { mode: 'packed' }, nodesPatch: { ...NOT_PACKED, nodes: null, ...packedFields } };
  }

  private async encodeInChunks({ changes, outputs, availableBytes }: StatusChange): Promise<EncodedStatus> {
    const { table, storage, owner } = this;
    const nodes = [...table.iterateNodes(changes)];
    const writer = this.logWriter ?? this.createLogWriter();
    await writer.putNodes(this.logWriter ? changes : nodes);
    this.logWriter = writer;
    if (outputs !== this.loggedOutputs) await writer.putOutputs(outputs);
    this.loggedOutputs = outputs;
    const view = buildStatusView(nodes, outputs, owner.name, availableBytes);
    const manifest: Manifest = {
      version: 1,
      uid: owner.uid,
      segments: await writer.commit(),
      isViewComplete: view.isComplete,
      isDetached: owner.isDetached,
    };
    const manifestText = JSON.stringify(manifest);
    const previousView =
      'view' in storage ? storage.view : storage.mode === 'plain' ? indexNodesById(table.iterateNodes([])) : {};
    const nodesPatch = createMergePatch(previousView, view.nodes);
    return {
      storage: { mode: 'chunked', view: view.nodes, manifestText },
      nodesPatch: { ...NOT_PACKED, ...(nodesPatch && { nodes: nodesPatch }) },
      outputs: view.outputs ?? null,
      annotations: { [SUMMARY_ANNOTATION]: 'true', [MANIFEST_ANNOTATION]: manifestText },
      condition: buildViewCondition(view.isComplete, nodes.length),
    };
  }
}
