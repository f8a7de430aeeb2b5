import type { Cluster } from '../../api/cluster.ts';
import { CHUNK_OWNER_LABEL, DETACHED_LABEL } from '../../api/labels.ts';
import { TASK_RESULTS } from '../../api/resources.ts';
import { getIdentity } from '../../api/workflow.ts';
import { findManifest } from '../../storage/nodes/chunks/manifest.ts';
import type { Dependent, DependentStore } from './orphan-collector.ts';

/** Returns a store of the detached chunks in `namespace`, or in all namespaces if it is undefined. */
export function createDetachedChunkStore(cluster: Cluster, namespace: string | undefined): DependentStore {
  return {
    canHaveDependents: (workflow) => findManifest(workflow)?.isDetached === true,
    async listDependents(): Promise<Dependent[]> {
      const labelSelector = `${CHUNK_OWNER_LABEL},${DETACHED_LABEL}`;
      const chunks = await cluster.list(TASK_RESULTS, { namespace, labelSelector, isMetadataOnly: true });
      return chunks.flatMap((chunk) => {
        const key = getIdentity(chunk);
        const { [DETACHED_LABEL]: name, [CHUNK_OWNER_LABEL]: uid } = chunk.metadata.labels ?? {};
        return name && uid ? { owner: { ...key, name, uid }, delete: () => cluster.delete(TASK_RESULTS, key) } : [];
      });
    },
  };
}
