import type { Pod } from '../api/index.ts';
import { WORKFLOWS } from '../api/resources.ts';
import type { Identity } from '../api/workflow.ts';

export function getPodOwner({ metadata }: Pod): Identity {
  const owner = metadata.ownerReferences?.find(({ kind }) => kind === WORKFLOWS.kind);
  return { namespace: metadata.namespace ?? '', name: owner?.name ?? '', uid: owner?.uid ?? '' };
}
