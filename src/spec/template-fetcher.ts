import { type Cluster, hasStatusCode } from '../api/cluster.ts';
import { CLUSTER_WORKFLOW_TEMPLATES, WORKFLOW_TEMPLATES } from '../api/resources.ts';

/** Returns a WorkflowTemplate in the workflow's namespace or a ClusterWorkflowTemplate; undefined if not found. */
export type FetchTemplate = (name: string, clusterScope: boolean) => Promise<unknown>;

export function createTemplateFetcher(cluster: Pick<Cluster, 'get'>, namespace: string): FetchTemplate {
  return async (name, clusterScope) => {
    if (!clusterScope) return cluster.get(WORKFLOW_TEMPLATES, { namespace, name });
    // A namespaced controller may lack permission to read these, and then treats them as not found.
    return cluster.get(CLUSTER_WORKFLOW_TEMPLATES, { namespace, name }).catch((error) => {
      if (hasStatusCode(error, 403)) return undefined;
      throw error;
    });
  };
}
