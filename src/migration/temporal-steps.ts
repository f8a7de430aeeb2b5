// What `tiphys drain` reports about Temporal steps, which Argo can neither start nor take over.
import type { Cluster, KubeObject, Query, ResourceType } from '../api/cluster.ts';
import { ignoreStatusCodes } from '../api/errors.ts';
import type { Workflow } from '../api/index.ts';
import { narrowQuery } from '../api/instance.ts';
import { isRecord } from '../api/json/values.ts';
import { LABEL } from '../api/labels.ts';
import { CLUSTER_WORKFLOW_TEMPLATES, CRON_WORKFLOWS, WORKFLOW_TEMPLATES, WORKFLOWS } from '../api/resources.ts';
import { hasPodCreatedMarker } from '../api/status/node-markers.ts';
import { isTemporalStep } from '../api/temporal-step.ts';
import { readNodes } from '../storage/nodes/node-storage.ts';

function containsTemporalStep(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return (isRecord(value) && isTemporalStep(value)) || Object.values(value).some(containsTemporalStep);
}

export async function hasStartedTemporalStep(workflow: Workflow): Promise<boolean> {
  if (!containsTemporalStep(workflow)) return false;
  // The CLI cannot read offloaded nodes, so any step may have started.
  if (workflow.status?.offloadNodeStatusVersion) return true;
  const nodes = Object.values(await readNodes(workflow));
  return nodes.some((node) => node.type === 'Plugin' && (node.phase === 'Running' || hasPodCreatedMarker(node)));
}

/** Returns the incomplete Workflows, and the templates and CronWorkflows, that have a Temporal step. */
export async function listTemporalStepUsers(cluster: Cluster, instanceQuery: Query): Promise<string[]> {
  const queries: [ResourceType<KubeObject>, Query][] = [
    [WORKFLOWS, narrowQuery(instanceQuery, `${LABEL.completed}!=true`)],
    [CRON_WORKFLOWS, instanceQuery],
    [WORKFLOW_TEMPLATES, { namespace: instanceQuery.namespace }],
    [CLUSTER_WORKFLOW_TEMPLATES, {}],
  ];
  const names: string[] = [];
  for (const [type, query] of queries) {
    const objects = (await cluster.list(type, query).catch(ignoreStatusCodes(403, 404))) ?? [];
    for (const { metadata } of objects.filter(containsTemporalStep))
      names.push(`${type.kind} ${[metadata.namespace, metadata.name].filter(Boolean).join('/')}`);
  }
  return names;
}
