import { type Cluster, isAlreadyExists, type ObjectKey } from '../../api/cluster.ts';
import type { ConfigMap } from '../../api/index.ts';
import { CONFIG_MAPS } from '../../api/resources.ts';

/** Creates the ConfigMap empty if it does not exist. Replicas may race to do so. */
export async function getOrCreateConfigMap(cluster: Cluster, key: ObjectKey): Promise<ConfigMap> {
  const existingConfigMap = await cluster.get(CONFIG_MAPS, key);
  if (existingConfigMap) return existingConfigMap;
  try {
    return { metadata: await cluster.create(CONFIG_MAPS, { apiVersion: 'v1', kind: 'ConfigMap', metadata: key }) };
  } catch (error) {
    if (isAlreadyExists(error)) return getOrCreateConfigMap(cluster, key);
    throw error;
  }
}
