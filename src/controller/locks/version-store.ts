// Stores the lock manager's latest version in a ConfigMap, where a restore of Temporal's database cannot revert it.
import { type Cluster, hasStatusCode } from '../../api/cluster.ts';
import { CONFIG_MAPS } from '../../api/resources.ts';
import type { StoredLockVersion } from '../../temporal/client/lock-client.ts';
import { getOrCreateConfigMap } from '../shared/config-maps.ts';

/** In the controller's namespace, with one key for each task queue. */
const LOCK_VERSION_CONFIG_MAP = 'tiphys-lock-versions';

export async function readLockVersion(
  cluster: Cluster,
  namespace: string,
  taskQueue: string,
): Promise<StoredLockVersion> {
  const key = { namespace, name: LOCK_VERSION_CONFIG_MAP };
  const { metadata, data } = await getOrCreateConfigMap(cluster, key);
  const storedVersion = Number(data?.[taskQueue]);
  const version = Number.isSafeInteger(storedVersion) ? storedVersion : 0;
  async function advanceVersion(newVersion: number): Promise<void> {
    if (newVersion <= version) return;
    const { resourceVersion } = metadata;
    try {
      await cluster.patch(CONFIG_MAPS, key, {
        metadata: { resourceVersion },
        data: { [taskQueue]: String(newVersion) },
      });
    } catch (error) {
      if (!hasStatusCode(error, 404, 409)) throw error;
      await (await readLockVersion(cluster, namespace, taskQueue)).advanceVersion(newVersion);
    }
  }
  return { version, advanceVersion };
}
