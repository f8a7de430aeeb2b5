// The kinds of object that Tiphys reads and writes through the `Cluster` port.
import type { KubeObject, ResourceType } from './cluster.ts';
import type * as model from './index.ts';

export const ARGO_API_VERSION = 'argoproj.io/v1alpha1';

export function defineResourceType<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  namespaced: boolean = true,
): ResourceType<T> {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced };
}

export function buildOwnerReference(
  { apiVersion, kind }: ResourceType,
  { name, uid }: { name: string; uid: string },
): NonNullable<model.ObjectMeta['ownerReferences']>[number] {
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
}

export const WORKFLOWS = defineResourceType<model.Workflow>(ARGO_API_VERSION, 'Workflow');
export const WORKFLOW_TEMPLATES = defineResourceType<model.WorkflowTemplate>(ARGO_API_VERSION, 'WorkflowTemplate');
export const CLUSTER_WORKFLOW_TEMPLATES = defineResourceType<model.ClusterWorkflowTemplate>(
  ARGO_API_VERSION,
  'ClusterWorkflowTemplate',
  false,
);
export const CRON_WORKFLOWS = defineResourceType<model.CronWorkflow>(ARGO_API_VERSION, 'CronWorkflow');
export const TASK_RESULTS = defineResourceType<model.WorkflowTaskResult>(ARGO_API_VERSION, 'WorkflowTaskResult');
export const PODS = defineResourceType<model.Pod>('v1', 'Pod');
export const CONFIG_MAPS = defineResourceType<model.ConfigMap>('v1', 'ConfigMap');
export const SECRETS = defineResourceType<model.Secret>('v1', 'Secret');
export const SERVICE_ACCOUNTS = defineResourceType<model.ServiceAccount>('v1', 'ServiceAccount');
export const VOLUME_CLAIMS = defineResourceType<model.PersistentVolumeClaim>('v1', 'PersistentVolumeClaim');
export const DISRUPTION_BUDGETS = defineResourceType<model.PodDisruptionBudget>('policy/v1', 'PodDisruptionBudget');
export const EVENTS = defineResourceType<model.Event>('v1', 'Event');
export const NAMESPACES = defineResourceType<model.Namespace>('v1', 'Namespace', false);
export const LEASES = defineResourceType<model.Lease>('coordination.k8s.io/v1', 'Lease');
