// Selects the objects of one controller instance.
import type { Query } from './cluster.ts';
import { LABEL } from './labels.ts';

export const CONTROLLER_CONFIG_MAP = 'workflow-controller-configmap';

export function buildInstanceQuery(instanceID: string | undefined, namespace: string | undefined): Query {
  return { namespace, labelSelector: instanceID ? `${LABEL.instanceId}=${instanceID}` : `!${LABEL.instanceId}` };
}

export function narrowQuery(query: Query, ...requirements: string[]): Query {
  return { ...query, labelSelector: [query.labelSelector, ...requirements].filter(Boolean).join(',') };
}
