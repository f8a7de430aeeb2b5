// A node with the engine state needed to resolve its variables. The engine clears that state when a node completes.
import type { Outputs } from '../api/index.ts';
import type { EngineState, Node, TransitionContext } from '../engine/index.ts';
import { createContext, findNode, findNodeById, isCompleted } from '../engine/index.ts';

export interface NodeView {
  /** For evaluation only: commands and status updates written to it are discarded. */
  context: TransitionContext;
  node: Node;
}

/** The fields that the engine clears when a node completes. */
export interface NodeSnapshot extends Pick<Node, 'call' | 'site' | 'work'> {
  frameIndex: number;
  atMs: number;
  /** The workflow's global outputs, which later nodes may overwrite. */
  outputs?: Outputs;
}

/** Overlays `snapshots` on the node and its ancestors. Returns undefined if a required snapshot is missing. */
export function buildNodeView(
  state: EngineState,
  nowMs: number,
  snapshots: Map<string, NodeSnapshot>,
  nodeId: string,
): NodeView | undefined {
  const restoredNodes = new Map<PropertyKey, Node>();
  for (let node = findNodeById(state, nodeId); node; node = node.owner ? findNode(state, node.owner) : undefined) {
    if (node.role === 'run' || !isCompleted(node)) continue;
    const snapshot = snapshots.get(node.status.id);
    if (!snapshot) return undefined;
    const { call, site, work } = snapshot;
    restoredNodes.set(node.status.name, { ...node, call, site, work });
  }
  // Copying the nodes for each view would make explaining a wide workflow quadratic.
  const nodes = new Proxy(state.nodes, { get: (target, name) => restoredNodes.get(name) ?? Reflect.get(target, name) });
  const stateView = { ...state, nodes };
  const node = findNodeById(stateView, nodeId);
  return node && { context: createContext(stateView, nowMs), node };
}
