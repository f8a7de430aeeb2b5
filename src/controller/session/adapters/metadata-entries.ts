// After the API server rejects a status write, the metadata in it is applied entry by entry.
import type { Logger } from 'pino';
import { type Cluster, hasStatusCode } from '../../../api/cluster.ts';
import { getErrorMessage } from '../../../api/errors.ts';
import { WORKFLOWS } from '../../../api/resources.ts';
import { getWorkflowByUid, type WorkflowRef } from '../../../api/workflow.ts';
import type { AddedMetadata } from '../../../engine/index.ts';

/** Skips and logs only the entries that the API server rejects, such as a label that an admission policy forbids. */
export async function patchMetadataEntries(
  { cluster, log }: { cluster: Cluster; log: Logger },
  workflowRef: WorkflowRef,
  metadata: AddedMetadata,
): Promise<void> {
  async function patchEntry(key: string, change: object): Promise<void> {
    try {
      await cluster.patch(WORKFLOWS, workflowRef, { metadata: { uid: workflowRef.uid, ...change } });
    } catch (error) {
      if (!hasStatusCode(error, 422)) throw error;
      log.warn({ ...workflowRef, key, cause: getErrorMessage(error) }, 'the API server rejected a metadata entry');
    }
  }
  for (const finalizer of metadata.finalizers ?? []) {
    const { resourceVersion, finalizers = [] } = (await getWorkflowByUid(cluster, workflowRef))?.metadata ?? {};
    await patchEntry(finalizer, { resourceVersion, finalizers: [...new Set([...finalizers, finalizer])] });
  }
  for (const field of ['labels', 'annotations'] as const) {
    for (const [key, value] of Object.entries(metadata[field] ?? {}))
      await patchEntry(key, { [field]: { [key]: value } });
  }
}
