// Executes a dry run's requests for ConfigMaps and templates, with the user's own credentials.
import type { ConfigMap } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { CONFIG_MAPS } from '../../api/resources.ts';
import type { ResultProvider } from '../../replay/dry-run/dry-run.ts';
import { loadReference } from '../../spec/admit.ts';
import type { FetchTemplate } from '../../spec/template-fetcher.ts';
import type { ObjectClient } from '../handle.ts';

export function createRequestExecutor(
  client: ObjectClient,
  namespace: string,
  fetchTemplate: FetchTemplate,
): ResultProvider['executeRequest'] {
  const configMaps = new Map<string, Promise<ConfigMap | undefined>>();
  async function readValue({ name, key }: { name: string; key: string }): Promise<string | null> {
    const configMap = await configMaps.getOrInsertComputed(name, () => client.get(CONFIG_MAPS, { namespace, name }));
    return getOwnValue(configMap?.data, key) ?? null;
  }
  return async (request) => {
    if (request.kind === 'readConfigMaps')
      return { kind: 'values', values: await Promise.all(request.keys.map(readValue)) };
    const result = await loadReference(request.reference, fetchTemplate);
    return result.ok ? { kind: 'templates', stored: result.stored } : { kind: 'refused', message: result.message };
  };
}
