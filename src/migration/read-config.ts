import type { Cluster, ObjectKey } from '../api/cluster.ts';
import { getErrorMessage, UserError } from '../api/errors.ts';
import { CONFIG_MAPS } from '../api/resources.ts';
import { type ParsedConfig, parseConfig } from '../spec/config/parse.ts';

/** @throws UserError if the config is invalid. */
export async function readConfig(cluster: Cluster, configMap: ObjectKey): Promise<ParsedConfig> {
  const data = (await cluster.get(CONFIG_MAPS, configMap))?.data;
  try {
    return parseConfig(data);
  } catch (error) {
    throw new UserError(`ConfigMap ${configMap.namespace}/${configMap.name} is invalid: ${getErrorMessage(error)}`);
  }
}
