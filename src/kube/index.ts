// Executor code imports api-client.ts and service-account.ts directly, to avoid loading the kubeconfig parser.
import type { Cluster, ClusterError } from '../api/cluster.ts';
import { UserError } from '../api/errors.ts';
import { ApiClient } from './api-client.ts';
import { KubeCluster } from './kube-cluster.ts';
import { loadKubeconfigEndpoint } from './kubeconfig.ts';
import { isInPod, loadInClusterEndpoint, readPodNamespace } from './service-account.ts';
import type { WatchOptions } from './watch.ts';

/** The namespace in which Argo's manifests install its controller and ConfigMap. */
const OUT_OF_CLUSTER_NAMESPACE = 'argo';
const CONNECT_TIMEOUT_MS = 10_000;

export interface Connection {
  cluster: Cluster;
  client: ApiClient;
  /** The controller's own namespace. */
  namespace: string;
  server: string;
}

async function assertReachable(client: ApiClient): Promise<void> {
  try {
    (await client.openStream('/version', CONNECT_TIMEOUT_MS, AbortSignal.timeout(2 * CONNECT_TIMEOUT_MS))).resume();
  } catch (error) {
    const { code, message } = error as ClusterError;
    const prefix = code === 0 ? '' : `the Kubernetes API server at ${client.server} rejected the request: `;
    throw new UserError(prefix + message, { cause: error });
  }
}

/** Uses `KUBECONFIG` if it is set, then the pod's service account, then `~/.kube/config`. */
export async function connectCluster(log?: WatchOptions['log']): Promise<Connection> {
  const { KUBECONFIG } = process.env;
  const usesServiceAccount = !KUBECONFIG && isInPod();
  const endpoint = await (usesServiceAccount ? loadInClusterEndpoint() : loadKubeconfigEndpoint(KUBECONFIG));
  const client = new ApiClient(endpoint);
  await assertReachable(client);
  const namespace = usesServiceAccount ? await readPodNamespace() : OUT_OF_CLUSTER_NAMESPACE;
  return { cluster: new KubeCluster(client, { log }), client, namespace, server: client.server };
}
