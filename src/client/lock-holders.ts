import type { Workflow } from '../api/index.ts';
import { LABEL } from '../api/labels.ts';
import { decodeSynchronization } from '../locks/status.ts';
import { tryDecompressNodes } from './nodes.ts';
import type { Target } from './target.ts';

/** A holder can be in another namespace, which the caller may lack permission to list. Local runs share no locks. */
export async function listPossibleLockHolders(target: Target, { status }: Workflow): Promise<Workflow[]> {
  if (target.kind === 'local' || decodeSynchronization(status?.synchronization).awaited.length === 0) return [];
  const labelSelector = `${LABEL.completed}=false`;
  const entries = await target
    .listWorkflows({ labelSelector, allNamespaces: true })
    .catch(() => target.listWorkflows({ labelSelector }))
    .catch(() => []);
  return Promise.all(
    entries.flatMap(({ workflow }) => (workflow.status?.synchronization ? tryDecompressNodes(workflow) : [])),
  );
}
