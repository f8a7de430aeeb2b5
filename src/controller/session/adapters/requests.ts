// Executes the engine's requests, except for `launchPod`.
import type { Cluster, ObjectKey } from '../../../api/cluster.ts';
import { UserError } from '../../../api/errors.ts';
import { getOwnValue } from '../../../api/json/values.ts';
import { LABEL } from '../../../api/labels.ts';
import { CONFIG_MAPS } from '../../../api/resources.ts';
import type { WorkflowRef } from '../../../api/workflow.ts';
import type { RequestResult } from '../../../engine/index.ts';
import { loadReference } from '../../../spec/admit.ts';
import { createTemplateFetcher } from '../../../spec/template-fetcher.ts';
import type { MemoizationCache } from '../../../storage/cache/memoization-cache.ts';
import { classifyLaunchFailure, toRequestResult } from '../../shared/launch-failure.ts';
import type { Effect } from '../machine/protocol.ts';
import { createWorkflowResources, deleteWorkflowResources } from './workflow-resources.ts';

const PARAMETER_TYPE = 'Parameter';

export interface RequestServices {
  cluster: Cluster;
  cache: MemoizationCache;
}

/** A transient error yields a `later` result, and any other error a `refused` result. */
export async function executeRequest(
  { cluster, cache }: RequestServices,
  workflowRef: WorkflowRef,
  { nodeId, request }: Extract<Effect, { kind: 'executeRequest' }>,
): Promise<RequestResult> {
  const { namespace } = workflowRef;
  try {
    switch (request.kind) {
      case 'readConfigMaps': {
        const values = request.keys.map(({ name, key }) => readParameter(cluster, { namespace, name }, key));
        return { kind: 'values', values: await Promise.all(values) };
      }
      case 'loadTemplates': {
        const result = await loadReference(request.reference, createTemplateFetcher(cluster, namespace));
        return result.ok ? { kind: 'templates', stored: result.stored } : { kind: 'refused', message: result.message };
      }
      case 'readCache': {
        const entry = await cache.read({ namespace, name: request.cache }, request.key, request.maxAgeMs);
        return { kind: 'cacheEntry', ...entry };
      }
      case 'writeCache':
        await cache.write({ namespace, name: request.cache }, request.key, nodeId, request.outputs);
        return { kind: 'done' };
      case 'provision':
        await createWorkflowResources(cluster, workflowRef, request);
        return { kind: 'done' };
      case 'dispose':
        await deleteWorkflowResources(cluster, workflowRef, request);
        return { kind: 'done' };
    }
  } catch (error) {
    return toRequestResult(classifyLaunchFailure(error, process.env.TRANSIENT_ERROR_PATTERN));
  }
}

/** As in Argo, the controller reads only ConfigMaps that opt in with a label, because it uses its own permissions. */
async function readParameter(cluster: Cluster, configMapKey: ObjectKey, key: string): Promise<string | null> {
  const configMap = await cluster.get(CONFIG_MAPS, configMapKey);
  if (configMap && configMap.metadata.labels?.[LABEL.configMapType] !== PARAMETER_TYPE) {
    const label = `${LABEL.configMapType}: ${PARAMETER_TYPE}`;
    throw new UserError(`ConfigMap '${configMapKey.name}' needs the label ${label} to be read for parameters`);
  }
  return getOwnValue(configMap?.data, key) ?? null;
}
