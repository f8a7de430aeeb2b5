import type { NodeStatus, Workflow } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { compileNodeSelector } from '../../client/selectors.ts';

export interface NodeFilterFlags {
  status?: string[];
  nodeFieldSelector?: string;
}

/** The filter retains the nodes that match the flags, and their enclosing boundary nodes. */
export function createNodeFilter(flags: NodeFilterFlags): (workflow: Workflow) => Workflow {
  const { status: phases, nodeFieldSelector } = flags;
  const isMatch = compileNodeSelector(nodeFieldSelector);
  return (workflow: Workflow): Workflow => {
    if (!phases && !nodeFieldSelector) return workflow;
    const allNodes = workflow.status?.nodes ?? {};
    const isSelected = (node: NodeStatus): boolean => isMatch(node) && phases?.includes(node.phase) !== false;
    const selectedNodes = new Set(Object.values(allNodes).filter(isSelected));
    for (const { boundaryID = '' } of selectedNodes) {
      const boundary = getOwnValue(allNodes, boundaryID);
      if (boundary) selectedNodes.add(boundary);
    }
    const nodes = Object.fromEntries([...selectedNodes].map((node) => [node.id, node]));
    return { ...workflow, status: { ...workflow.status, nodes } };
  };
}
