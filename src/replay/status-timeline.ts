// Stores every version of a segment's status, so that the Workflow at any frame can be built without the engine.
import type { NodeStatus, Workflow, WorkflowStatus } from '../api/index.ts';
import { applyMergePatch } from '../api/json/merge-patch.ts';
import { setOwnValue } from '../api/json/values.ts';
import { LABEL } from '../api/labels.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import type { StatusUpdate } from '../engine/index.ts';

interface NodeVersion {
  frameIndex: number;
  status?: NodeStatus;
  childCount: number;
}

interface NodeHistory {
  versions: NodeVersion[];
  children: Set<string>;
  /** The most recently built node, including its children. */
  cached?: { version: NodeVersion; node: NodeStatus };
}

export class StatusTimeline {
  private readonly nodeHistories = new Map<string, NodeHistory>();
  private readonly versions: (Pick<StatusUpdate, 'status' | 'metadata'> & { frameIndex: number })[] = [];

  addUpdate(frameIndex: number, { status, metadata, nodes, edges }: StatusUpdate): void {
    const lastVersion = this.versions.at(-1);
    this.versions.push({
      frameIndex,
      status: { ...lastVersion?.status, ...status },
      metadata: metadata ?? lastVersion?.metadata,
    });
    for (const node of nodes) this.getOrAddVersion(node.id, frameIndex).status = node;
    for (const [parent, child] of edges)
      this.getOrAddVersion(parent, frameIndex).childCount = this.getNodeHistory(parent).children.add(child).size;
  }

  getWorkflow(object: Workflow, frameIndex: number): Workflow {
    const version = this.versions.findLast((candidate) => candidate.frameIndex <= frameIndex);
    const status: WorkflowStatus = applyMergePatch({}, version?.status);
    for (const [id, nodeHistory] of this.nodeHistories) {
      const node = buildNodeStatus(nodeHistory, frameIndex);
      if (!node) continue;
      status.nodes ??= {};
      setOwnValue(status.nodes, id, node);
    }
    const { phase = 'Pending' } = status;
    const phaseLabels = { [LABEL.phase]: phase, [LABEL.completed]: String(isTerminalPhase(phase)) };
    const labels = { ...object.metadata.labels, ...version?.metadata?.labels, ...phaseLabels };
    return { ...object, metadata: { ...object.metadata, labels }, status };
  }

  private getNodeHistory(id: string): NodeHistory {
    return this.nodeHistories.getOrInsertComputed(id, () => ({ versions: [], children: new Set() }));
  }

  private getOrAddVersion(id: string, frameIndex: number): NodeVersion {
    const { versions } = this.getNodeHistory(id);
    const lastVersion = versions.at(-1);
    if (lastVersion?.frameIndex !== frameIndex)
      versions.push({ frameIndex, status: lastVersion?.status, childCount: lastVersion?.childCount ?? 0 });
    return versions.at(-1) as NodeVersion;
  }
}

function buildNodeStatus(nodeHistory: NodeHistory, frameIndex: number): NodeStatus | undefined {
  const version = nodeHistory.versions.findLast((candidate) => candidate.frameIndex <= frameIndex);
  if (!version?.status) return undefined;
  if (nodeHistory.cached?.version !== version) {
    const { status, childCount } = version;
    const node = childCount > 0 ? { ...status, children: [...nodeHistory.children].slice(0, childCount) } : status;
    nodeHistory.cached = { version, node };
  }
  return nodeHistory.cached.node;
}
