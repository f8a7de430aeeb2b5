import { getErrorMessage, UserError } from '../api/errors.ts';
import type { NodeStatus, Workflow } from '../api/index.ts';
import type { Nodes } from '../api/workflow.ts';
import { readNodes } from '../storage/nodes/node-storage.ts';
import { compareStrings } from './compare-strings.ts';

/** A workflow with offloaded nodes is returned unchanged, because a client cannot read the controller's database. */
export async function decompressNodes(workflow: Workflow): Promise<Workflow> {
  const { compressedNodes, ...status } = workflow.status ?? {};
  if (!compressedNodes) return workflow;
  const nodes = await readNodes(workflow).catch((error: unknown): never => {
    throw new UserError(`the compressed nodes of ${workflow.metadata.name} cannot be read: ${getErrorMessage(error)}`);
  });
  return { ...workflow, status: { ...status, nodes } };
}

/** Returns `workflow` unchanged if its nodes are corrupt, so that it does not fail a whole listing. */
export function tryDecompressNodes(workflow: Workflow): Promise<Workflow> {
  return decompressNodes(workflow).catch(() => workflow);
}

export function getOffloadNotice({ metadata, status }: Workflow): string | undefined {
  if (!status?.offloadNodeStatusVersion) return undefined;
  return `the nodes of ${metadata.name} are offloaded to the controller's database, which only Argo Server reads`;
}

/** @throws UserError if the nodes are offloaded. */
export async function getNodes(workflow: Workflow): Promise<Nodes> {
  const notice = getOffloadNotice(workflow);
  if (notice) throw new UserError(notice);
  return (await decompressNodes(workflow)).status?.nodes ?? {};
}

/** Ties within one second are ordered topologically. A cluster returns nodes sorted by ID, which is a hash. */
export function sortByStartTime(nodes: NodeStatus[]): NodeStatus[] {
  const nodesById = new Map(nodes.map((node) => [node.id, node]));
  const parentCounts = new Map<string, number>();
  for (const id of nodes.flatMap((node) => node.children ?? [])) parentCounts.set(id, (parentCounts.get(id) ?? 0) + 1);
  const orderedNodes = new Set(nodes.filter(({ id }) => !parentCounts.has(id)));
  for (const { children } of orderedNodes) {
    for (const id of children ?? []) {
      const [child, remainingParents] = [nodesById.get(id), (parentCounts.get(id) ?? 0) - 1];
      parentCounts.set(id, remainingParents);
      if (child && remainingParents === 0) orderedNodes.add(child);
    }
  }
  return [...new Set([...orderedNodes, ...nodes])].sort((a, b) =>
    compareStrings(a.startedAt || 'never', b.startedAt || 'never'),
  );
}
