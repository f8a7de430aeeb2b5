// Deletes unused cache entries according to Argo's variables CACHE_GC_PERIOD and CACHE_GC_AFTER_NOT_HIT_DURATION.

import type { Cluster } from '../../api/cluster.ts';
import { getErrorMessage, ignoreStatusCodes, UserError } from '../../api/errors.ts';
import type { ConfigMap } from '../../api/index.ts';
import { LABEL } from '../../api/labels.ts';
import { CONFIG_MAPS } from '../../api/resources.ts';
import { getIdentity } from '../../api/workflow.ts';
import { parseGoDurationMs } from '../../expr/duration.ts';
import { CACHE_TYPE, getLastHitMs } from '../../storage/cache/entries.ts';
import type { ControllerServices } from '../shared/services.ts';
import { WorkQueue } from '../shared/work-queue.ts';

function readDurationMs(environment: NodeJS.ProcessEnv, name: string, defaultValue: string): number {
  try {
    return parseGoDurationMs(environment[name] || defaultValue);
  } catch (error) {
    throw new UserError(`the environment variable ${name} must be a duration such as 1h: ${getErrorMessage(error)}`);
  }
}

async function deleteUnusedEntries(cluster: Cluster, configMap: ConfigMap, cutoffMs: number): Promise<void> {
  const entries = Object.entries(configMap.data ?? {});
  const unusedEntries = entries.filter(([, text]) => getLastHitMs(text) < cutoffMs);
  const identity = getIdentity(configMap);
  if (unusedEntries.length > 0) {
    const metadata = { resourceVersion: configMap.metadata.resourceVersion };
    const data = Object.fromEntries(unusedEntries.map(([key]) => [key, null]));
    await cluster.patch(CONFIG_MAPS, identity, { metadata, data });
  }
  if (unusedEntries.length === entries.length) await cluster.delete(CONFIG_MAPS, identity, { uid: identity.uid });
}

/** As in Argo, a period of 0, the default, disables the collector. */
export function startCacheCollector(services: ControllerServices, environment: NodeJS.ProcessEnv): WorkQueue {
  const { cluster, log, controllerNamespace: namespace } = services;
  const periodMs = readDurationMs(environment, 'CACHE_GC_PERIOD', '0s');
  const maxIdleMs = readDurationMs(environment, 'CACHE_GC_AFTER_NOT_HIT_DURATION', '30s');
  async function collectCaches(): Promise<void> {
    const labelSelector = `${LABEL.configMapType}=${CACHE_TYPE}`;
    for (const configMap of await cluster.list(CONFIG_MAPS, { namespace, labelSelector })) {
      // After a concurrent change of `configMap`, the next period reads it again.
      await deleteUnusedEntries(cluster, configMap, Date.now() - maxIdleMs).catch(ignoreStatusCodes(404, 409));
    }
    queue.addAfter(namespace, periodMs);
  }
  const queue = new WorkQueue(collectCaches, 1, log.child({ task: 'cache gc' }));
  if (periodMs > 0) queue.addAfter(namespace, periodMs);
  return queue;
}
