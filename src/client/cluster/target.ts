import { hasStatusCode, type KubeObject, type Query } from '../../api/cluster.ts';
import { UserError } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { buildInstanceQuery, narrowQuery } from '../../api/instance.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { ApiClient } from '../../kube/api-client.ts';
import { KubeCluster } from '../../kube/kube-cluster.ts';
import { loadKubeconfigEndpoint } from '../../kube/kubeconfig.ts';
import { buildQueryPath } from '../../kube/paths.ts';
import { loadInClusterEndpoint, readPodNamespace } from '../../kube/service-account.ts';
import { compareStrings } from '../compare-strings.ts';
import type { ClusterBackend, WorkflowHandle } from '../handle.ts';
import {
  type ClusterTarget,
  LATEST,
  type ListedWorkflow,
  type TargetOptions,
  WorkflowNotFoundError,
  type WorkflowQuery,
} from '../target.ts';
import { ClusterWorkflowHandle } from './handle.ts';

const METADATA_MEDIA_TYPE = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

function sortNewestFirst<T extends KubeObject>(objects: T[]): T[] {
  return objects.sort((a, b) => compareStrings(b.metadata.creationTimestamp ?? '', a.metadata.creationTimestamp ?? ''));
}

function rethrowMissingCrd(error: unknown): never {
  throw hasStatusCode(error, 404) ? new UserError("the cluster has no Workflow CRD: install Argo's CRDs") : error;
}

/** Uses the pod's service account if `kubeconfig` is undefined. */
export async function openClusterTarget(options: TargetOptions, kubeconfig?: string): Promise<ClusterTarget> {
  const endpoint =
    kubeconfig === undefined
      ? { ...(await loadInClusterEndpoint()), context: 'in-cluster', namespace: await readPodNamespace() }
      : await loadKubeconfigEndpoint(kubeconfig, options.context);
  const namespace = options.namespace || process.env.ARGO_NAMESPACE || endpoint.namespace || 'default';
  const client = new ApiClient(endpoint);
  const cluster = new KubeCluster(client);
  const backend: ClusterBackend = { kind: 'cluster', client, cluster };
  const createHandle = (workflow: Workflow): WorkflowHandle => new ClusterWorkflowHandle(backend, workflow);

  function buildQuery({ allNamespaces, labelSelector }: WorkflowQuery): Query {
    const baseQuery = buildInstanceQuery(options.instanceid, allNamespaces ? undefined : namespace);
    return labelSelector ? narrowQuery(baseQuery, labelSelector) : baseQuery;
  }

  async function listWorkflows(query: WorkflowQuery = {}): Promise<ListedWorkflow[]> {
    const workflows = sortNewestFirst(await cluster.list(WORKFLOWS, buildQuery(query)).catch(rethrowMissingCrd));
    return workflows.map((workflow) => ({ workflow, isInterrupted: false, handle: createHandle(workflow) }));
  }

  async function listNames(): Promise<string[]> {
    const path = buildQueryPath(WORKFLOWS, buildQuery({}), {});
    const request = { method: 'GET', path, accept: METADATA_MEDIA_TYPE } as const;
    const { items } = await client.requestJson<{ items: KubeObject[] | null }>(request).catch(rethrowMissingCrd);
    return sortNewestFirst(items ?? []).map(({ metadata }) => metadata.name ?? '');
  }

  async function openWorkflow(requestedName: string): Promise<WorkflowHandle> {
    const name = requestedName === LATEST ? (await listNames())[0] : requestedName;
    const workflow = name === undefined ? undefined : await cluster.get(WORKFLOWS, { namespace, name });
    if (workflow) return createHandle(workflow);
    throw new WorkflowNotFoundError(requestedName, `namespace "${namespace}" of cluster "${endpoint.context}"`);
  }

  const name = `cluster "${endpoint.context}"`;
  const description = `${name}, namespace "${namespace}"`;
  return { ...backend, name, description, namespace, createHandle, listWorkflows, listNames, openWorkflow };
}
