import type { NodeStatus } from '../api/index.ts';
import { getShortNodeName, isSelfOrDescendant, listAncestorNames, stripGeneration } from '../api/node-names.ts';
import { isSuperseded } from '../api/status/node-markers.ts';
import { isFailurePhase } from '../api/status/node-phase.ts';

export const GROUP_NODE_TYPES = ['DAG', 'Steps', 'StepGroup', 'TaskGroup'];

export function isHook({ nodeFlag }: NodeStatus): boolean {
  return nodeFlag?.hooked === true;
}

export function isGraph({ type }: NodeStatus): boolean {
  return type === 'Steps' || type === 'DAG';
}

/** The nodes of a status. Ownership derives from their names, and execution order from their `children`. */
export class NodeTree<Node extends NodeStatus = NodeStatus> {
  readonly workflowName: string;
  readonly allNodes: Node[];
  /** Excludes superseded nodes. */
  readonly nodes: Node[];
  private readonly nodesById: Map<string, Node>;
  private readonly nodesByName: Map<string, Node>;
  private readonly owners = new Map<Node, Node>();
  private readonly ownedNodes = new Map<Node, Node[]>();

  constructor(allNodes: Node[], workflowName: string) {
    this.workflowName = workflowName;
    this.allNodes = allNodes;
    this.nodes = allNodes.filter((node) => !isSuperseded(node));
    this.nodesById = new Map(this.nodes.map((node) => [node.id, node]));
    this.nodesByName = new Map(this.nodes.map((node) => [stripGeneration(node.name), node]));
    for (const [name, node] of this.nodesByName) {
      const owner = this.nodesByName.get(
        listAncestorNames(name).find((ancestor) => this.nodesByName.has(ancestor)) ?? '',
      );
      if (!owner) continue;
      this.owners.set(node, owner);
      this.ownedNodes.getOrInsert(owner, []).push(node);
    }
  }

  findByName(name: string): Node | undefined {
    return this.nodesByName.get(stripGeneration(name));
  }

  getShortName({ name }: Pick<NodeStatus, 'name'>): string {
    return getShortNodeName(stripGeneration(name), this.workflowName);
  }

  getOwner(node: Node): Node | undefined {
    return this.owners.get(node);
  }

  /** Returns `node` and its transitive owners, innermost first. */
  getAncestry(node: Node): Node[] {
    const ancestry = [node];
    for (let owner = this.owners.get(node); owner; owner = this.owners.get(owner)) ancestry.push(owner);
    return ancestry;
  }

  /** Returns the steps, tasks, items, attempts, containers and hooks of `owner`. */
  getOwnedNodes(owner: Node): Node[] {
    return this.ownedNodes.get(owner) ?? [];
  }

  getChildren({ children = [] }: Node): Node[] {
    return children.flatMap((id) => this.nodesById.get(id) ?? []);
  }

  /** Returns the step that owns a container or an attempt, and any other node unchanged. */
  getStep(node: Node): Node {
    const owner = this.owners.get(node);
    return owner && (node.type === 'Container' || node.nodeFlag?.retried) ? this.getStep(owner) : node;
  }

  findLastAttempt(node: Node): Node | undefined {
    if (node.type !== 'Retry') return undefined;
    const attempts = this.getOwnedNodes(node).filter(({ nodeFlag }) => nodeFlag?.retried);
    return this.nodesByName.get(`${stripGeneration(node.name)}(${attempts.length - 1})`);
  }

  /** Whether `node` is an attempt that its `retryStrategy` has retried. */
  isOutdatedAttempt(node: Node): boolean {
    return node.nodeFlag?.retried === true && node !== this.findLastAttempt(this.owners.get(node) ?? node);
  }

  /** Whether `node`, or its last attempt, contains steps. */
  isGroup(node: Node): boolean {
    return GROUP_NODE_TYPES.includes((this.findLastAttempt(node) ?? node).type);
  }

  /** Returns the innermost failures under `node`: steps, or groups that contain no failed step. */
  findFailureCauses(node: Node, excludedNodes?: Set<Node>): Node[] {
    if (!isFailurePhase(node.phase) || isHook(node) || excludedNodes?.has(node)) return [];
    if (!this.isGroup(node)) return [node];
    const lastAttempt = this.findLastAttempt(node);
    const candidates = lastAttempt ? [lastAttempt] : this.getOwnedNodes(node);
    const causes = candidates.flatMap((candidate) => this.findFailureCauses(candidate, excludedNodes));
    return causes.length > 0 ? causes : [node];
  }

  /** Returns the nodes that the edge exits: `parent` and its owners, except those that also contain `child`. */
  getExitedNodes(parent: Node, child: Node): Node[] {
    const childName = stripGeneration(child.name);
    return this.getAncestry(parent).filter(({ name }) => !isSelfOrDescendant(childName, stripGeneration(name)));
  }
}
