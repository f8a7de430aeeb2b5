// Each node's desired state (from the engine) and persisted state (from the object). A write is their difference.
import { isDeepStrictEqual } from 'node:util';
import type { NodeStatus } from '../../../api/index.ts';
import { estimateJsonLength } from '../../../api/json/size.ts';
import { isTerminalPhase } from '../../../api/status/node-phase.ts';
import type { Nodes } from '../../../api/workflow.ts';
import type { StatusUpdate } from '../../../engine/index.ts';

interface Entry {
  desired?: NodeStatus;
  persisted?: NodeStatus;
  children?: Set<string>;
  bytes: number;
}

export class NodeTable {
  private readonly entries = new Map<string, Entry>();
  private readonly dirtyIds = new Set<string>();
  /** The size of the nodes as JSON, as of the last `takeChanges`. */
  bytes = 0;

  get size(): number {
    return this.entries.size;
  }

  getDesiredNode(id: string): NodeStatus | undefined {
    return this.entries.get(id)?.desired;
  }

  getPersistedNode(id: string): NodeStatus | undefined {
    return this.entries.get(id)?.persisted;
  }

  isCompleted(id: string): boolean {
    return isTerminalPhase((this.getDesiredNode(id) ?? this.getPersistedNode(id))?.phase);
  }

  isResultDurable(id: string): boolean {
    return isTerminalPhase(this.getPersistedNode(id)?.phase);
  }

  apply({ nodes, edges }: Pick<StatusUpdate, 'nodes' | 'edges'>): void {
    for (const node of nodes) this.markDirty(node.id).desired = node;
    for (const [parent, child] of edges) {
      const entry = this.markDirty(parent);
      entry.children ??= new Set();
      entry.children.add(child);
    }
  }

  /** Replaces the persisted nodes. Returns those that a client edited, or whose result the engine does not have. */
  replacePersisted(nodes: Nodes): NodeStatus[] {
    for (const [id, entry] of this.entries) {
      if (entry.persisted && !Object.hasOwn(nodes, id)) this.markDirty(id).persisted = undefined;
    }
    return this.mergePersisted(nodes);
  }

  /** Like `replacePersisted`, for a subset of the persisted nodes. */
  mergePersisted(nodes: Nodes): NodeStatus[] {
    const editedNodes: NodeStatus[] = [];
    for (const [id, node] of Object.entries(nodes)) {
      const entry = this.markDirty(id);
      const { desired: desiredNode, persisted: persistedNode = desiredNode } = entry;
      entry.persisted = node;
      for (const child of node.children ?? []) entry.children = (entry.children ?? new Set<string>()).add(child);
      // Until the engine publishes a restored node, it has the version that the workflow was loaded with.
      const engineNode = desiredNode ?? persistedNode;
      if (!engineNode || isTerminalPhase(engineNode.phase)) continue;
      const isEdited = node.type === 'Suspend' && !hasSameEditableFields(node, persistedNode);
      if (isEdited && desiredNode) entry.desired = { ...desiredNode, message: node.message, outputs: node.outputs };
      if (isEdited || isTerminalPhase(node.phase)) editedNodes.push(node);
    }
    return editedNodes;
  }

  /** Returns the changed nodes as they must be written. Pass them to `commit` or `restore` after the write. */
  takeChanges(): NodeStatus[] {
    const changes: NodeStatus[] = [];
    for (const id of this.dirtyIds) {
      const entry = this.entries.get(id) as Entry;
      const node = getNodeToWrite(entry);
      if (!node) continue;
      const bytes = estimateJsonLength(node) + id.length;
      this.bytes += bytes - entry.bytes;
      entry.bytes = bytes;
      changes.push(node);
    }
    this.dirtyIds.clear();
    return changes;
  }

  commit(changes: NodeStatus[]): void {
    for (const node of changes) (this.entries.get(node.id) as Entry).persisted = node;
  }

  restore(changes: NodeStatus[]): void {
    for (const { id } of changes) this.dirtyIds.add(id);
  }

  /** Yields the persisted nodes with `changes` applied. */
  *iterateNodes(changes: NodeStatus[]): Generator<NodeStatus> {
    const changesById = new Map(changes.map((node) => [node.id, node]));
    for (const [id, { persisted: persistedNode }] of this.entries) {
      const node = changesById.get(id) ?? persistedNode;
      if (node) yield node;
    }
  }

  private markDirty(id: string): Entry {
    this.dirtyIds.add(id);
    return this.entries.getOrInsert(id, { bytes: 0 });
  }
}

/** A node persisted as completed is never overwritten as incomplete: the engine has yet to receive that result. */
function getNodeToWrite({ desired: desiredNode, persisted: persistedNode, children }: Entry): NodeStatus | undefined {
  const node =
    desiredNode && (isTerminalPhase(desiredNode.phase) || !isTerminalPhase(persistedNode?.phase))
      ? desiredNode
      : persistedNode;
  return node && children ? { ...node, children: [...children] } : node;
}

function hasSameEditableFields(node: NodeStatus, oldNode: NodeStatus | undefined): boolean {
  return (node.message ?? '') === (oldNode?.message ?? '') && isDeepStrictEqual(node.outputs, oldNode?.outputs);
}
